"""The call. It joins a `line`, a dialogue, the engines and the accounts.

`turns` makes events of a line's audio and keys, `desk` answers the dialogue's tasks, and `call`
passes messages among the three. `sip` and `server` put calls on the network.
"""
