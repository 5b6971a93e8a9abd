"""What the back office's functions share: who is asking, and the forms of their arguments."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Depends, Path, Request
from pydantic import BaseModel, Field

from portero.accounts.journal.log import POSITION
from portero.accounts.operators import Operator
from portero.accounts.repository import AccountRepository
from portero.accounts.roles import Permission
from portero.auth.services import Services
from portero.errors import BadInput
from portero.server.access import Identity


@dataclass(frozen=True)
class BackOffice:
    """The site, as one operator may use it."""

    services: Services
    who: Identity

    def repository(self, *permissions: Permission) -> AccountRepository:
        self.who.check(*permissions)
        return self.services.repository

    def operator(self, *permissions: Permission) -> Operator:
        return Operator(self.repository(*permissions), self.services.settings, self.who.name)

    def number(self, typed: str) -> str:
        """An account's number as it is stored, from what someone typed to search for it."""
        if not re.fullmatch("[0-9]{0,12}", typed := "".join(typed.split())):
            raise BadInput("an account number has up to 12 digits, and nothing else")
        return typed and self.services.repository.number_of(typed, self.services.settings.dialogue)


async def _of(request: Request) -> BackOffice:
    """The router that the request came through has checked a token or a session."""
    office: BackOffice = request.state.office
    return office


CurrentOffice = Annotated[BackOffice, Depends(_of)]
Number = Annotated[str, Path(pattern="^[0-9]{1,12}$")]
Text = Annotated[str, Field(max_length=256)]
After = Annotated[str, Field(pattern=f"^({POSITION})?$", description="The last page's `next`.")]


class Period(BaseModel):
    since: Text = Field("", description="ISO 8601. Without a zone, the server's is meant.")
    until: Text = Field("", description="The same. A date alone means the end of that day.")

    def seconds(self) -> tuple[float | None, float | None]:
        since, until = _seconds(self.since, 0), _seconds(self.until, 1)
        if since is not None and until is not None and until < since:
            raise BadInput("the period ends before it begins")
        return since, until


def _seconds(written: str, days_after_a_date: int) -> float | None:
    if not written:
        return None
    try:
        moment = datetime.fromisoformat(written)
        is_date = len(written) <= len("2027-01-31")
        return (moment + timedelta(days_after_a_date * is_date)).timestamp()
    except (ValueError, OverflowError):
        raise BadInput(f"{written!r} is no time; write 2027-01-31 or 2027-01-31T09:30") from None
