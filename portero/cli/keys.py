"""portero keys"""

import json
from typing import Annotated

import typer

from portero.cli.console import open_repository, tell, whoami
from portero.cli.store import reporting_damage

app = typer.Typer(
    help="The keys that seal the store, and those that sign tokens.",
    epilog="Example: portero keys public",
    no_args_is_help=True,
)


@app.command()
def add() -> None:
    """Add a sealing key to the key file. Copy the file to every host, then rotate.

    Example: portero keys add && portero keys rotate
    """
    repository, _ = open_repository()
    key_id = repository.vault.keyring.add()
    repository.note(whoami(), "key_added", key=key_id)
    tell(f"The key {key_id} is now in {repository.vault.keyring.path}.")


@app.command()
def rotate() -> None:
    """Seal the whole store with the newest key. Calls go on meanwhile.

    Example: portero keys rotate
    """
    repository, _ = open_repository()
    with reporting_damage() as on_damage:
        count, key_id = repository.vault.rotate(on_damage), repository.vault.key_id()
        repository.note(whoami(), "key_rotated", key=key_id)
        tell(f"Sealed {count} entries again. Old backups and recordings still need the old keys.")
        repository.vault.store.scrub(120)


@app.command()
def public(
    jwks: Annotated[bool, typer.Option("--jwks", help="Print every published key.")] = False,
) -> None:
    """Print the public key that checks the tokens of granted calls.

    Example: portero keys public > portero.pem
    """
    from portero.auth import token

    repository, _ = open_repository()
    print(json.dumps(token.key_set(repository)) if jwks else token.public_key(repository).strip())


@app.command()
def add_signing() -> None:
    """Publish the next key for tokens, and print it. It signs nothing yet.

    Example: portero keys add-signing > next.pem
    """
    from portero.auth import token

    print(token.add_key(open_repository()[0], whoami()), end="")
    tell("Once your services know this key, run `portero keys rotate-signing`.")


@app.command()
def rotate_signing() -> None:
    """Sign tokens with the next key, on every host. If none was added, a new one is made.

    Example: portero keys rotate-signing
    """
    from portero.auth import token

    key_id = token.rotate_key(open_repository()[0], whoami())
    tell(
        f"The key {key_id} now signs. The last one is published for {token.OVERLAP // 60} minutes"
        " more. Make a backup, since older ones lack the new key."
    )
