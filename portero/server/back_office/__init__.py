"""Accounts and calls, for the help desk, fraud and audit."""
