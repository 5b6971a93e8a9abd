"""portero operators"""

from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer

from portero.accounts.roles import Role
from portero.cli.console import Json, open_repository, tell, whoami

if TYPE_CHECKING:
    from portero.accounts.staff import Staff

app = typer.Typer(
    help="Who may use the console and the HTTP API.",
    epilog="Example: portero operators add admin --role administrator",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="The audit trail will show it.")]


def _staff() -> "Staff":
    from portero.accounts.staff import Staff

    return Staff(open_repository()[0], whoami())


@app.command()
def add(
    name: Name,
    role: Annotated[Role, typer.Option(help="What it may do.")],
    token: Annotated[bool, typer.Option("--token", help="For a program, not a person.")] = False,
) -> None:
    """Print a person's temporary password for the console, or a program's API token.

    Example: portero operators add admin --role administrator
    """
    secret = _staff().add(name, role, "token" if token else "person")
    what = "API token" if token else "password, to be changed at the first sign-in at /console"
    tell(f"This is {name}'s {what}. It cannot be shown again.")
    print(secret)


@app.command("list")
def list_(json: Json = False) -> None:
    """List the people and the tokens.

    Example: portero operators list
    """
    if not json:
        print(f"{'name':24} {'kind':7} {'role':14} state")
    for it in _staff():
        row = f"{it.name:24} {it.kind:7} {it.role:14} {it.state}"
        print(dumps(it.model_dump(exclude={"secret"}) | {"state": it.state}) if json else row)


@app.command()
def set_role(name: Name, role: Annotated[Role, typer.Argument(help="The new one.")]) -> None:
    """Change a role. It holds from the next request.

    Example: portero operators set-role admin read-only
    """
    _staff().set_role(name, role)
    tell(f"The role of {name} is now {role}.")


@app.command()
def reset(name: Name) -> None:
    """Print a new temporary password or token, in place of a lost or revoked one.

    Example: portero operators reset admin
    """
    print(_staff().reset(name))


@app.command()
def revoke(name: Name) -> None:
    """Stop a password or a token at once, and end its sessions.

    Example: portero operators revoke admin
    """
    _staff().revoke(name)
    tell(f"{name} is revoked.")
