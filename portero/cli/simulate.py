"""portero simulate"""

import json as json_
from pathlib import Path
from typing import Annotated

import typer

from portero.cli.console import Json, complain, tell
from portero.errors import PorteroError


def _schema(wanted: bool) -> None:
    if wanted:
        from portero.simulation.script import Script

        print(json_.dumps(Script.model_json_schema(), indent=2))
        raise typer.Exit


def simulate(
    scripts: Annotated[list[Path], typer.Argument(help="YAML scripts, or folders of them.")],
    audio: Annotated[
        bool, typer.Option("--audio", help="As audio, through the real engines.")
    ] = False,
    sip: Annotated[bool, typer.Option("--sip", help="Over SIP, to a temporary server.")] = False,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Over SIP, to a running server.")
    ] = None,
    matrix: Annotated[
        str, typer.Option(help="Run in every language and codec of, say, es,fr:gsm,g729.")
    ] = "",
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    json: Json = False,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="List the transitions never taken.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show every conversation.")
    ] = False,
    schema: Annotated[
        bool,
        typer.Option("--schema", callback=_schema, is_eager=True, help="Print the JSON schema."),
    ] = False,
) -> None:
    """Run dialogue scripts: as text, unless told otherwise.

    Example: portero simulate examples/scripts --coverage
    """
    from portero.simulation import loading, report, running

    if audio + sip + bool(server) > 1:
        raise typer.BadParameter("choose one of --audio, --sip and --server")
    runner = running.runner_maker(
        "audio" if audio else "sip" if sip else "remote" if server else "text", server
    )
    variants = running.Matrix.parse(matrix, text=not (audio or sip or server))
    results: list[report.Result] = []
    for path in list(loading.find(scripts)):
        try:
            for result in running.run(path, runner, variants):
                results.append(result)
                if json:
                    print(result.json())
                elif result.failure or verbose:
                    print(result.story(), end="\n\n", flush=True)
        except PorteroError as error:
            complain(error)
            results.append(report.Result.refused(path, error))
    if junit:
        report.write_junit(results, junit)
    if coverage:
        (tell if json else print)(report.coverage(results))
    failed = sum(bool(result.failure) for result in results)
    (tell if json else print)(f"{len(results) - failed} passed, {failed} failed")
    raise typer.Exit(2 if any(result.unusable for result in results) else bool(failed))
