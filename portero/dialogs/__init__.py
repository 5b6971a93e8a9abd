"""What is said to a caller and what happens next. No audio, no clock, no I/O.

An event goes in and actions come out; `machine.Dialogue` is the whole interface. The dialogues
themselves are the tables in `opening`, `verification`, `enrolment`, `new_pin` and `pin_change`.
"""
