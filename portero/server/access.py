"""Who may use a route."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from portero.accounts.roles import MEANINGS, PERMISSIONS, Permission, Role
from portero.accounts.staff import Staff
from portero.server.host import Host

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Identity:
    name: str
    """As the audit trail has it."""
    role: Role

    def may(self, permission: Permission) -> bool:
        return permission in PERMISSIONS[self.role]

    def check(self, *permissions: Permission) -> None:
        """Any one of them is enough."""
        if not any(map(self.may, permissions)):
            raise HTTPException(403, f"the role {self.role} may not {MEANINGS[permissions[0]]}")


def identify(host: Host, given: HTTPAuthorizationCredentials | None) -> Identity:
    """The setting `http.token` is an administrator's, and works while the store is away."""
    token, own = given.credentials if given else "", host.services.settings.http.token
    if own and hmac.compare_digest(token.encode(), own.get_secret_value().encode()):
        return Identity("api", "administrator")
    if member := Staff(host.services.repository).by_token(token):
        return Identity(member.signature, member.role)
    raise HTTPException(401, "send the bearer token", {"WWW-Authenticate": "Bearer"})


def requires(host: Host, *permissions: Permission) -> Any:
    """A dependency that refuses a token with none of the permissions, and gives its name."""

    def name(given: Bearer) -> str:
        identity = identify(host, given)
        identity.check(*permissions)
        return identity.name

    return Depends(name)
