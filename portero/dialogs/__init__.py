"""What is said to a caller and what happens next. No audio, no clock, no I/O.

An event goes in and actions come out; `machine.Dialogue` is the whole interface. The tables in
`opening`, `verification`, `enrolment` and `pin_change` are the dialogues themselves.
"""
