# yaml-language-server: $schema=../../docs/script.schema.json
accounts:
  - number: 1001  # with no PIN, it is waiting for its code

calls:
  - name: enrol
    steps:
      - press: 2
      - press: 1001#
      - press: $code
      - expect: consent
      - press: 1
      - say: name
      - press: 070492
      - press: 070492
      - expect: say_new_pin
      - say: 070492
      - say: 070492
      - say: 070492
      - repeat
      - repeat
      - expect: enrolled
    outcome: enrolled

  - name: change the PIN
    steps:
      - press: 3
      - press: 1001#
      - say: 070492
      - repeat
      - expect: change_menu
      - press: 1
      - press: 938156
      - press: 938156
      - say: 938156
      - say: 938156
      - say: 938156
    outcome: pin_changed

  - name: the old PIN no longer opens, and the new one does
    steps:
      - press: 1
      - press: 1001#
      - say: 070492
      - repeat
      - expect: denied
      - say: 938156
      - repeat
    outcome: granted

  - name: a recording of the PIN is refused
    steps:
      - press: 1
      - press: 1001#
      - {say: 938156, manner: replayed}
      - repeat
      - expect: denied
    outcome: denied
