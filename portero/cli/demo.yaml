accounts:
  - number: 1001

calls:
  - name: The owner enrols
    patient: true
    steps:
      - {press: 2, interrupt: true}
      - {press: 1001#, interrupt: true}
      - {press: $code, interrupt: true}
      - press: 1
      - say: name
      - {press: 402871, interrupt: true}
      - {press: 402871, interrupt: true}
      - say: 402871
      - say: 402871
      - say: 402871
      - repeat
      - repeat
    outcome: enrolled

  - name: The owner gets in
    patient: true
    steps:
      - &get_in {press: 1, interrupt: true}
      - &account {press: 1001#, interrupt: true}
      - say: 402871
      - repeat
    outcome: granted

  - name: Another voice has the right PIN
    voice: soprano
    patient: true
    steps: [*get_in, *account, say: 402871, repeat, hang up]
    outcome: denied

  - name: The owner has the wrong PIN
    patient: true
    steps: [*get_in, *account, say: 593016, repeat, hang up]
    outcome: denied

  - name: The owner changes the PIN
    patient: true
    steps:
      - {press: 3, interrupt: true}
      - *account
      - say: 402871
      - repeat
      - {press: 1, interrupt: true}
      - {press: 938156, interrupt: true}
      - {press: 938156, interrupt: true}
      - say: 938156
      - say: 938156
      - say: 938156
    outcome: pin_changed

  - name: The new PIN opens the door
    patient: true
    steps: [*get_in, *account, say: 938156, repeat]
    outcome: granted

  - name: The old PIN does not
    patient: true
    steps: [*get_in, *account, say: 402871, repeat, hang up]
    outcome: denied
