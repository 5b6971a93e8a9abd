"""portero try"""

import signal
import tempfile
import threading
from pathlib import Path
from typing import Annotated

import typer

from portero.cli.console import tell


def try_(
    lang: Annotated[str, typer.Option(help="Of the prompts: en, es, fr, ca, gl or eu.")] = "en",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="A free one if left out.")
    ] = None,
) -> None:
    """Try it with your own voice, in a browser.

    The site is on loopback and in memory. Your settings and accounts are not touched.

    Example: portero try --lang es
    """
    from portero.config.sources import given
    from portero.ivr.lines.listener import free_address
    from portero.server.trial.site import TrialSite

    address, stopping = f"127.0.0.1:{port}" if port else free_address(), threading.Event()
    with tempfile.TemporaryDirectory() as home:
        site = TrialSite(given({"dialogue": {"languages": [lang]}}, Path(home)), address)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        with site.running():
            tell("Open this address in a browser. Ctrl-C stops the site, and forgets your voice.")
            print(f"http://{address}", flush=True)
            while not stopping.wait(0.5):
                pass
