# yaml-language-server: $schema=../../docs/script.schema.json
# A dialogue that has been fitted to a site.
dialogue:
  languages: [en, es]
  greeting: true
  ask_name: false
  account_length: 6
  attempts: 2
  hash_key: pound
  after_enrolment: service
  keypad_pin: true
route: {service: "sip:bank@service.example"}
accounts:
  - {number: "001001", pin: 402871, voice: tenor}
  - {number: "001002", voice: soprano}

calls:
  - name: no leading zeros, and the PIN by keypad with ten random digits
    steps:
      - expect: greeting
      - press: 1
      - press: 1001#
      - expect: ask_pin_or_keys
      - press: 4028#
      - expect: wrong_length
      - press: 402871
      - repeat
      - expect: repeat_more
      - repeat
    outcome: granted

  - name: a keyed PIN still needs the voice, and two attempts end the call
    voice: soprano
    steps: [press: 1, press: 1001#, press: 402871, repeat, press: 402871, repeat, expect: goodbye]
    outcome: denied

  - name: the voice still needs the PIN
    steps: [press: 1, press: 1001#, press: 593016, repeat]
    outcome: denied

  - name: an enrolment in Spanish, with no name, goes on to the service
    dial: ""
    transfer: fails
    steps:
      - expect: language
      - press: 2
      - press: 2
      - press: 1002#
      - press: $code
      - press: 1
      - expect: key_pin_6
      - press: 938156
      - press: 938156
      - say: 938156
      - say: 938156
      - say: 938156
      - repeat
      - repeat
      - expect: transfer_failed
    outcome: enrolled
