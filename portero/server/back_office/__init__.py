"""The back office: what the help desk, fraud and audit do, as an API and as a console.

Each thing that can be done is one function, which checks its own permission. It is a route of the
API as it stands, and the console calls it.
"""
