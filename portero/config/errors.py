"""The one kind of error that is not a bug."""


class Refusal(Exception):
    """Portero cannot do what was asked. The message says why, and what would mend it."""
