"""portero replay"""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import (
    Codec,
    Loss,
    Noise,
    SideOption,
    Snr,
    channel_flags,
    complain,
    open_book,
    whoami,
)
from portero.config.errors import Refusal

if TYPE_CHECKING:
    from portero.accounts.book import Book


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
    call: Annotated[
        int | None, typer.Option(min=1, help="Which call of a capture, from 1.")
    ] = None,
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
    from portero.ivr.replay import page, replaying
    from portero.ivr.transcript import transcript

    book, settings = open_book()
    if list_:
        _list(book, settings.recordings.folder)
        return
    if file is None:
        raise typer.BadParameter("name a file, or use --list")
    changes = channel_flags(codec, noise, snr, loss) | {"route__language": lang}
    for key, _, value in (each.partition("=") for each in set_ or ()):
        changes[key.replace(".", "__")] = value
    if html and html.exists() and html.samefile(file):
        raise Refusal(f"{html}: that is the recording, which would be lost; name another file")
    replayed = replaying.replay(file, book, settings, changes, account, side, call)
    replaying.note(book, whoami(), replayed, reveal=reveal)
    print(*transcript(replayed.call.moments, replayed.rules, reveal=reveal), sep="\n")
    print("", *replayed.notes, sep="\n")
    if html:
        text = page.page(file.name, replayed, reveal=reveal)
        html.touch(0o600)
        html.write_text(text, "utf-8")


def _list(book: "Book", folder: Path | None) -> None:
    from portero.ivr.recording import SUFFIX, Recording

    if folder is None:
        raise Refusal("no calls are recorded; name a folder in the setting recordings.folder")
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            it = Recording.load(path, book.vault.keyring)
        except Refusal as error:
            complain(error)
        else:
            print(
                f"{datetime.fromtimestamp(it.started):%Y-%m-%d %H:%M:%S}  {it.account or '-':12}"
                f" {it.outcome:11} {path}"
            )
