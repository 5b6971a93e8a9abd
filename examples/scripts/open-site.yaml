# yaml-language-server: $schema=../../docs/script.schema.json
# The SAFE paper's short call, on a site that hands calls on.
dialogue: {open_enrolment: true, random_digits: in-doubt, by_name: true}
route: {service: "sip:bank@service.example", agent: "sip:help@service.example"}
accounts:
  - {number: 1001, pin: 402871, voice: alto, phone: "+34910000001"}

calls:
  - name: the caller's number picks the account
    from: "+34910000001"
    steps: [press: 1, expect: ask_pin, say: 402871]
    outcome: granted

  - name: so does a name, and then the transfer fails
    transfer: fails
    steps: [press: 1, expect: ask_name, say: name, say: 402871, expect: transfer_failed]
    outcome: granted

  - name: an unknown name is asked for a number, and wants an agent
    voice: bass
    steps: [press: 1, say: name, expect: ask_account, press: 0, expect: to_agent]
    outcome: agent

  - name: anyone may enrol
    voice: bass
    steps:
      - press: 2
      - press: "#"
      - press: 1
      - say: name
      - press: 938156
      - press: 938156
      - say: 938156
      - say: 938156
      - say: 938156
      - repeat
      - repeat
      - expect: your_account
    outcome: enrolled

  - name: and erase their voiceprint again
    voice: bass
    steps: [press: 3, press: $account#, say: 938156, repeat, press: 9, press: 1]
    outcome: erased
