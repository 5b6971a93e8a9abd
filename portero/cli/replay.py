"""portero replay"""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import (
    CallOption,
    Codec,
    Loss,
    Noise,
    SideOption,
    Snr,
    channel_flags,
    complain,
    open_repository,
    whoami,
)
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.accounts.repository import AccountRepository


def replay(
    file: Annotated[
        Path | None, typer.Argument(help="A .call recording, an audio file or a capture.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="List Portero's own recordings.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write a page here too.")] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show PINs, keys and audio.")] = False,
    account: Annotated[str, typer.Option(help="The recording begins at this account's PIN.")] = "",
    lang: Annotated[str | None, typer.Option(help="The recording has no language menu.")] = None,
    side: SideOption = None,
    call: CallOption = None,
    codec: Codec = None,
    noise: Noise = None,
    snr: Snr = None,
    loss: Loss = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as decision.false_accept_rate=0.01."),
    ] = None,
) -> None:
    """Show why a recorded call ended as it did.

    It is run through the dialogue again, and no account is changed.

    Example: portero replay call.wav --account 1001 --lang es
    """
    from portero.replay import replaying
    from portero.replay.transcript import transcript

    repository, settings = open_repository()
    if list_:
        _list(repository, settings.recordings.folder)
        return
    if file is None:
        raise typer.BadParameter("name a file, or use --list")
    changes = channel_flags(codec, noise, snr, loss) | {"route__language": lang}
    for key, _, value in (each.partition("=") for each in set_ or ()):
        changes[key.replace(".", "__")] = value
    if html and html.exists() and html.samefile(file):
        raise PorteroError(f"{html}: that is the recording, which would be lost; name another file")
    replayed = replaying.replay(file, repository, settings, changes, account, side, call)
    replaying.note(repository, whoami(), replayed, reveal=reveal)
    print(*transcript(replayed.call.timeline, replayed.rules, reveal=reveal), sep="\n")
    print("", *replayed.notes, sep="\n")
    if html:
        from portero.replay import page

        text = page.page(file.name, replayed, reveal=reveal)
        html.touch(0o600)
        html.chmod(0o600)  # it may have been there already, and may now hold a PIN
        html.write_text(text, "utf-8")


def _list(repository: "AccountRepository", folder: Path | None) -> None:
    from portero.replay.recording import SUFFIX, Recording

    if folder is None:
        raise PorteroError("no calls are recorded; name a folder in the setting recordings.folder")
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            it = Recording.load(path, repository.vault.keyring)
        except PorteroError as error:
            complain(error)
        else:
            print(
                f"{datetime.fromtimestamp(it.started):%Y-%m-%d %H:%M:%S}  {it.account or '-':12}"
                f" {it.outcome:11} {path}"
            )
