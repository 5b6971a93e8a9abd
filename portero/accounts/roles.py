"""What each role may do."""

from typing import Literal, TypeAlias, get_args

Role: TypeAlias = Literal["read-only", "help-desk", "fraud", "administrator", "service"]
Permission: TypeAlias = Literal[
    "read", "export", "assist", "suspend", "investigate", "converse", "administer"
]

PERMISSIONS: dict[Role, frozenset[Permission]] = {
    "read-only": frozenset({"read", "export"}),
    "help-desk": frozenset({"read", "assist", "suspend"}),
    "fraud": frozenset({"read", "export", "suspend", "investigate"}),
    "administrator": frozenset(get_args(Permission)),
    "service": frozenset({"converse"}),
}

MEANINGS: dict[Permission, str] = {
    "read": "see accounts, calls and alerts",
    "export": "export the audit trail",
    "assist": "add, edit and unlock accounts, and issue codes",
    "suspend": "suspend accounts",
    "investigate": "close alerts, resume accounts and use the watchlist",
    "converse": "run conversations",
    "administer": "erase and import accounts, and manage operators",
}
