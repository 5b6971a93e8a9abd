"""What the commands share: messages, progress, and the options that several have."""

import getpass
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

if TYPE_CHECKING:
    from portero.accounts.repository import AccountRepository
    from portero.config.settings import Settings

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
SideOption = Annotated[
    Literal["left", "right"] | None,
    typer.Option("--side", help="The caller's side of stereo files."),
]
CallOption = Annotated[
    int | None, typer.Option("--call", min=1, help="Which call of a capture, from 1.")
]
Codec = Annotated[
    list[str] | None,
    typer.Option(
        "--codec", help="Such as gsm, g729 or amr-5.9. Give several, or gsm+alaw, for a chain."
    ),
]
Noise = Annotated[Path | None, typer.Option(help="An audio file of noise to add.")]
Snr = Annotated[float | None, typer.Option(help="The signal-to-noise ratio in dB; 20 if left out.")]
Loss = Annotated[float | None, typer.Option(help="The share of packets lost, such as 0.05.")]


def channel_flags(
    codec: list[str] | None, noise: Path | None, snr: float | None, loss: float | None
) -> dict[str, object]:
    if snr is not None and noise is None:
        raise typer.BadParameter("it needs --noise FILE", param_hint="--snr")
    return {
        "channel__codecs": "+".join(codec) if codec else None,
        "channel__noise": noise and noise.absolute(),
        "channel__snr": snr,
        "channel__loss": loss,
    }


def tell(message: object) -> None:
    print(message, file=sys.stderr)


def complain(error: object) -> None:
    tell(f"portero: {error}")


def progress(items: Iterable[T], doing: str, total: int) -> Iterable[T]:
    """A bar on standard error, if someone is watching it."""
    if total < 2 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, doing, total, leave=False, delay=0.5)


def open_repository() -> tuple["AccountRepository", "Settings"]:
    from portero.accounts.repository import AccountRepository
    from portero.config.sources import load

    settings = load()
    return AccountRepository.open(settings), settings


def whoami() -> str:
    return f"operator {os.environ.get('SUDO_USER') or getpass.getuser()}"
