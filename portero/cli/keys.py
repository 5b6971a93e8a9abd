"""portero keys"""

import typer

from portero.cli.console import open_repository, tell, whoami
from portero.cli.store import reporting_damage

app = typer.Typer(
    help="The sealing keys, and the key that checks tokens.",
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
    repository.write(whoami(), lambda transaction: transaction.note("key_added", "", key=key_id))
    tell(f"The key {key_id} is now in {repository.vault.keyring.path}.")


@app.command()
def rotate() -> None:
    """Seal the whole store with the newest key. Calls go on meanwhile.

    Example: portero keys rotate
    """
    repository, _ = open_repository()
    with reporting_damage() as on_damage:
        count, key_id = repository.vault.rotate(on_damage), repository.vault.key_id()
        repository.write(
            whoami(), lambda transaction: transaction.note("key_rotated", "", key=key_id)
        )
        tell(f"Sealed {count} entries again. Old backups and recordings still need the old keys.")
        repository.vault.store.scrub(120)


@app.command()
def public() -> None:
    """Print the public key that checks the tokens of granted calls.

    Example: portero keys public > portero.pem
    """
    from portero.auth.token import public_key

    print(public_key(open_repository()[0]), end="")
