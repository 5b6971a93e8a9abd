# yaml-language-server: $schema=../../docs/script.schema.json
# Every way to go wrong, and to go on. Some steps can only be simulated as text.
accounts:
  - {number: 1001, pin: 402871}
  - {number: 1002}

calls:
  - name: slips on the way in
    dial: ""
    steps:
      - expect: language
      - press: 9
      - expect: wrong_key
      - press: 1
      - press: 0
      - expect: no_agent
      - press: 1
      - press: "#"
      - say: good morning
      - expect: no_number
      - press: 10*
      - say: one thousand and one
      - say: 4028
      - expect: wrong_length
      - press: 402871#
      - expect: speak_instead
      - say: forty twenty eight seventy one
      - say: pardon
      - say: 11111
      - expect: wrong_digits
      - {repeat: true, manner: unsure}
      - expect: repeat_more
      - repeat
    outcome: granted

  - name: the star key repeats the same digits, but not for ever
    steps: [press: 1, press: 1001#, say: 402871, press: "*", press: "*", press: "*", expect: goodbye]
    outcome: incomplete

  - name: silence ends the call
    steps: [silence, expect: no_input, silence, silence, expect: goodbye]
    outcome: incomplete

  - name: a PIN that the caller takes back is asked for again
    steps: [press: 1, press: 1001#, say: 402876, correct, expect: ask_pin, say: 402871, repeat]
    outcome: granted

  - name: a fault is never a grant
    steps: [press: 1, press: 1001#, say: 402871, fault, expect: apology]
    outcome: fault

  - name: a bad code, then no consent
    voice: tenor
    steps:
      - press: 2
      - press: 1002#
      - press: 123#
      - press: 1234567890
      - expect: bad_code
      - press: 1002#
      - press: $code
      - press: 5
      - press: 2
      - expect: not_saved
    outcome: incomplete

  - name: slips in an enrolment, which a new code then overtakes
    voice: tenor
    steps:
      - press: 2
      - press: 1002#
      - press: $code
      - press: 1
      - {say: name, manner: quiet}
      - expect: too_quiet
      - say: name
      - press: 93#
      - press: 123456
      - expect: weak_pin
      - press: 938156
      - press: 938157
      - expect: pins_differ
      - press: 938156
      - press: 938156
      - say: sorry
      - say: 938165
      - expect: not_the_pin
      - say: 938156
      - {say: 938156, manner: quiet}
      - {say: 938156, voice: bass}
      - expect: other_voice
      - say: 938156
      - say: 938156
      - say: what
      - say: 11111
      - repeat
      - {repeat: true, voice: bass}
      - operator: code 1002
      - repeat
      - expect: not_saved
    outcome: incomplete

  - name: second thoughts about erasing
    steps: [press: 3, press: 1001#, say: 402871, repeat, press: 5, press: 9, press: 2]
    outcome: incomplete

  - name: the account is erased during a PIN change
    steps:
      - press: 3
      - press: 1001#
      - say: 402871
      - repeat
      - press: 1
      - press: 938156
      - press: 938156
      - say: 938156
      - say: 938156
      - operator: erase 1001
      - say: 938156
      - expect: not_saved
    outcome: incomplete
