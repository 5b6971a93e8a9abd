# yaml-language-server: $schema=../../docs/script.schema.json
accounts:
  - {number: 1001, pin: 402871, voice: alto}

calls:
  - name: the owner gets in
    steps:
      - expect: menu
      - press: 1
      - expect: ask_account
      - press: 1001#
      - expect: ask_pin
      - say: 402871
      - expect: repeat
      - repeat
      - expect: granted
    outcome: granted

  - name: another voice with the right PIN does not
    voice: soprano
    steps:
      - {press: 1, interrupt: true}
      - say: 1001
      - say: 402871
      - repeat
      - expect: denied
      - hang up
    outcome: denied
