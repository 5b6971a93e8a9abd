"""What is known of a call before it is answered."""

from dataclasses import dataclass, field

from portero.config.settings import Purpose

LONGEST_REFERENCE = 200


@dataclass(frozen=True)
class CallInfo:
    id: str
    dialled: str = ""
    caller: str = ""
    address: str = ""
    sip_call_id: str = ""

    # Only a trusted program may set these.
    account: str = field(default="", repr=False)
    purpose: Purpose | None = None
    language: str = ""
    reference: str = ""
    """The program's own name for the call."""

    @property
    def references(self) -> dict[str, str]:
        """The names by which other systems know the call."""
        names = {"reference": self.reference, "sip_call_id": self.sip_call_id}
        return {key: name for key, name in names.items() if name}
