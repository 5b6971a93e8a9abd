"""The prefixes of the store's keys. docs/data.md says what each holds."""

ACCOUNTS, AUDIT, CALLS, OUTBOX = "account/", "audit/", "call/", "outbox/"
SECRETS, SOURCES = "secret/", "source/"
ENROLLED, PHONES = "enrolled/", "phone/"
CONVERSATIONS, CONVERSATIONS_OF = "conversation/", "conversation-of/"
CONVERSATIONS_DUE = "conversation-due/"
ERASING, CLOCK = "erasing/", "clock"
JOURNAL, JOURNAL_INDEX, FALSE_ACCEPTS = "journal/", "journal-index/", "false-accepts/"
STAFF, SESSIONS, WATCHLIST = "staff/", "session/", "watch/"

INDEXES = (ENROLLED, PHONES)
"""Can be made again from the accounts."""
SHORT_LIVED = (
    *(CONVERSATIONS, CONVERSATIONS_OF, CONVERSATIONS_DUE),
    *(SOURCES, ERASING, CLOCK, WATCHLIST, JOURNAL_INDEX, SESSIONS),
)
"""Left out of backups: of no use in another store or at a later time, or not to be kept so long."""
