"""The `portero` command."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from portero.cli import (
    accounts,
    audio,
    bench,
    demo,
    doctor,
    evaluate,
    keys,
    operators,
    replay,
    serve,
    simulate,
    try_,
)
from portero.cli.console import complain
from portero.errors import PorteroError

app = typer.Typer(
    help="The doorkeeper of a telephone service: checks a spoken PIN, and whose voice it is.",
    epilog="Start with: portero demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # it would print local variables, and so PINs
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command("try")(try_.try_)
for command in (
    serve.serve,
    simulate.simulate,
    replay.replay,
    audio.recognize,
    audio.compare,
    audio.score,
    audio.channel,
    evaluate.evaluate,
    evaluate.calibrate,
    bench.bench,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(accounts.app, name="accounts")
app.add_typer(keys.app, name="keys")
app.add_typer(operators.app, name="operators")


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("portero"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print it and stop.")
    ] = False,
) -> None:
    logging.basicConfig(format="portero: %(message)s")


def main() -> None:
    # Calls are what runs side by side. Threads inside numpy would only spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # a last collection would take a sixth of a quick command's time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="portero")
    except PorteroError as error:
        complain(error)
        sys.exit(2)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(2)
