"""portero demo"""

import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Annotated

import typer

from portero.cli.console import tell

_SCRIPT = Path(__file__).with_name("demo.yaml")
# The script's calls, by their place in it. Those of one round are made side by side.
_ROUNDS = ([0], [1, 2, 3, 4], [5, 6])
_COLOURS = {"portero": "dim", "caller": "cyan", "verdict": "bold"}
_NEXT = """
Now try it with your own voice. It needs a browser, and no softphone:
  {portero} try"""


def demo(lang: Annotated[str, typer.Option(help="en, es, fr, ca, gl or eu.")] = "en") -> None:
    """Make real calls to a temporary server.

    It listens on loopback, and the callers have synthetic voices. The calls are SIP, or
    AudioSocket where pjsua2 is not installed.

    Example: portero demo --lang es
    """
    from rich.console import Console

    from portero.ivr.lines.sip.process import has_pjsua2
    from portero.replay.transcript import transcript
    from portero.simulation.audiosocket import AudioSocketRunner
    from portero.simulation.loading import load
    from portero.simulation.sip import SipRunner

    script = load(_SCRIPT).model_copy(update={"language": lang})
    console, wrong = Console(highlight=False, markup=False, soft_wrap=True), 0
    runner = (SipRunner if has_pjsua2() else AudioSocketRunner)(script, _SCRIPT)
    with runner, ThreadPoolExecutor(4) as pool:
        pace = "in real time, about two minutes in all" if has_pjsua2() else "faster than real time"
        tell(f"A server is answering at {runner.address}. The calls run {runner.title}, {pace}.")
        for calls in ([script.calls[index] for index in indices] for indices in _ROUNDS):
            tell(f"\nCalling: {'; '.join(call.name for call in calls)} ...")
            for future in as_completed([pool.submit(runner.play, call) for call in calls]):
                played = future.result()
                assert played.call
                console.print(f"\n── {played.caller.call.name} ──", style="bold")
                for remark in transcript(
                    played.call.timeline, runner.settings.dialogue, reveal=True
                ):
                    console.print(str(remark), style=_COLOURS[remark.who])
                if failure := played.caller.failure:
                    console.print(f"✗ {failure.message}", style="bold red")
                    wrong += 1
                else:
                    console.print(f"✓ {played.outcome}, as it should be", style="bold green")
    print(f"\n{len(script.calls) - wrong} of {len(script.calls)} calls ended as they should.")
    print(_NEXT.format(portero=sys.argv[0] if Path(sys.argv[0]).stem == "portero" else "portero"))
    raise typer.Exit(bool(wrong))
