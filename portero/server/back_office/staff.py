"""The people who use the console, and the API's tokens."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel

from portero.accounts.roles import Role
from portero.accounts.staff import NAME, Kind, Staff
from portero.errors import PorteroError
from portero.server.back_office.office import BackOffice, CurrentOffice

router = APIRouter(prefix="/operators", tags=["operators"])

Name = Annotated[str, Path(pattern=f"^{NAME}$")]


class OperatorToAdd(BaseModel, extra="forbid"):
    name: str
    role: Role
    kind: Kind = "person"


class OperatorView(BaseModel):
    name: str
    role: Role
    kind: Kind
    created: float
    revoked: float | None
    state: str


class NewRole(BaseModel, extra="forbid"):
    role: Role


class IssuedSecret(BaseModel):
    name: str
    kind: Kind
    secret: str
    """A token, or a temporary password. It cannot be read again."""


@router.get("")
def operators(office: CurrentOffice) -> list[OperatorView]:
    return [OperatorView(**dict(member), state=member.state) for member in _staff(office)]


@router.post("", status_code=201)
def add_operator(office: CurrentOffice, new: OperatorToAdd) -> IssuedSecret:
    secret = _staff(office).add(new.name, new.role, new.kind)
    return IssuedSecret(name=new.name, kind=new.kind, secret=secret)


@router.patch("/{name}", status_code=204)
def set_role(office: CurrentOffice, name: Name, new: NewRole) -> None:
    _for_another(office, name)[0].set_role(name, new.role)


@router.post("/{name}/reset")
def reset(office: CurrentOffice, name: Name) -> IssuedSecret:
    """A new secret, in place of a lost or revoked one."""
    staff, kind = _for_another(office, name)
    return IssuedSecret(name=name, kind=kind, secret=staff.reset(name))


@router.delete("/{name}", status_code=204)
def revoke(office: CurrentOffice, name: Name) -> None:
    """It holds at once, on every host, for sessions too."""
    _for_another(office, name)[0].revoke(name)


def _staff(office: BackOffice) -> Staff:
    return Staff(office.repository("administer"), office.who.name)


def _for_another(office: BackOffice, name: str) -> tuple[Staff, Kind]:
    """An administrator cannot shut themselves out by a slip."""
    if (member := (staff := _staff(office)).get(name)) is None:
        raise HTTPException(404, f"there is no operator or token {name}")
    if member.signature == office.who.name:
        raise PorteroError("that is you; ask another administrator, or use `portero operators`")
    return staff, member.kind
