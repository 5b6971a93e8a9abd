"""portero bench"""

import json
from typing import Annotated

import typer

from portero.cli.console import tell


def bench(
    calls: Annotated[int, typer.Option(min=1, max=500, help="Calls at once.")] = 4,
    seconds: Annotated[
        float, typer.Option(min=5, help="How long to hold them, after 25 s of build-up.")
    ] = 30,
    lines: Annotated[
        int | None, typer.Option(help="The server's lines; as many as calls if left out.")
    ] = None,
) -> None:
    """Measure load and latency, with real calls.

    They go to a throw-away server on loopback. Linux only.

    Example: portero bench --calls 40 --seconds 60
    """
    from portero.simulation.load.bench import bench as run
    from portero.simulation.load.generator import BUSY, RIGHT

    tell(f"Holding {calls} calls; this takes about {seconds + 55:.0f} s.")
    figures = run(calls, seconds, lines or calls)
    print(json.dumps(figures, indent=2))
    assert isinstance(figures["calls"], dict)
    raise typer.Exit(bool(figures["calls"].keys() - {RIGHT, BUSY}))
