# yaml-language-server: $schema=../../docs/script.schema.json
# A number that is only for enrolling and for using codes has no menu.
route: {purpose: enrol}
accounts:
  - {number: 1001, pin: 402871, phone: "+34910000001"}

calls:
  - name: with a code and the PIN, an owner who is often refused adds an occasion
    from: "+34910000001"
    steps:
      - operator: add-occasion 1001
      - expect: key_code
      - press: $code
      - {say: 402871, voice: bass}
      - {repeat: true, voice: bass}
      - expect: denied
      - say: 402871
      - repeat
      - expect: enrolled
    outcome: enrolled
