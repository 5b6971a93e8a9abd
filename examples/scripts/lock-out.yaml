# yaml-language-server: $schema=../../docs/script.schema.json
accounts:
  - {number: 1001, pin: 402871}

calls:
  - name: three wrong PINs end the call
    steps:
      - press: 1
      - press: 1001#
      - &wrong {say: 593016}
      - repeat
      - *wrong
      - repeat
      - *wrong
      - repeat
      - expect: goodbye
    outcome: denied

  - name: two more lock the account, even for the right PIN
    steps: [press: 1, press: 1001#, *wrong, repeat, *wrong, repeat, say: 402871, repeat]
    outcome: denied

  - name: the lock runs out
    steps: [wait: 2m, press: 1, press: 1001#, say: 402871, repeat]
    outcome: granted

  - name: a forgotten PIN takes a code and the owner's voice
    steps:
      - operator: reset-pin 1001
      - press: 2
      - press: 1001#
      - press: $code
      - {repeat: true, voice: tenor}
      - expect: denied
      - repeat
      - expect: key_pin_6
      - press: 938156
      - press: 938156
      - say: 938156
      - say: 938156
      - say: 938156
    outcome: pin_changed
