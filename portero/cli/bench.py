"""portero bench"""

import json
from typing import Annotated, Literal

import typer

from portero.cli.console import tell


def bench(
    line: Annotated[
        Literal["sip", "audiosocket", "twilio", "browser", "http"],
        typer.Option(help="How the callers reach it. `http` is the API, as fast as it goes."),
    ] = "sip",
    calls: Annotated[int, typer.Option(min=1, max=500, help="Calls, or clients, at once.")] = 4,
    seconds: Annotated[
        float, typer.Option(min=5, help="How long to hold them, after the build-up.")
    ] = 30,
    lines: Annotated[
        int | None, typer.Option(min=1, help="The server's lines; as many as calls if left out.")
    ] = None,
    cores: Annotated[
        int | None,
        typer.Option(min=1, help="Keep the server to so many cores, and the callers to the rest."),
    ] = None,
) -> None:
    """Measure load and latency, with real calls.

    They go to a throw-away server on loopback. Linux only.

    Example: portero bench --line audiosocket --calls 40 --seconds 60
    """
    from portero.simulation.load.bench import bench_api, bench_calls
    from portero.simulation.load.generator import BUSY, RIGHT

    tell(
        f"Holding {calls} calls; this takes about {seconds + (15 if line == 'http' else 60):.0f} s."
    )
    if line == "http":
        figures = bench_api(calls, seconds, cores or 0)
    else:
        figures = bench_calls(line, calls, seconds, lines or calls, cores or 0)
    print(json.dumps(figures, indent=2))
    assert isinstance(figures["calls"], dict)
    raise typer.Exit(bool(figures["calls"].keys() - {RIGHT, BUSY}))
