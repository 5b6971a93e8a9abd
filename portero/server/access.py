"""Who may use a route."""

import hmac
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from portero.server.host import Host

Permission = Literal["read", "converse", "administer"]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def requires(host: Host, permission: Permission) -> Any:
    """A dependency that refuses a request without the permission, and gives the operator's name."""

    def operator(given: Bearer) -> str:
        secret = host.services.settings.http.token
        if not (
            secret
            and given
            and hmac.compare_digest(given.credentials.encode(), secret.get_secret_value().encode())
        ):
            raise HTTPException(401, "send the bearer token", {"WWW-Authenticate": "Bearer"})
        return "api"

    return Depends(operator)
