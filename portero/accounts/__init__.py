"""Accounts and everything else that is kept.

From the bottom up: a `store` of bytes (SQLite or Redis), the `vault` that seals them, the
`repository` of typed records, and the rules for `operators` and for calls.
"""
