"""Every command and API route, on a usual input and on ten times as much.

python -m benchmarks.commands CORPUS
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np

from portero.codecs import files
from portero.codecs.audio import silence
from portero.evaluation.manifest import read_corpus
from portero.simulation.audio import AudioRunner
from portero.simulation.load import generator, temporary_site

_ACCOUNTS = 1000
_CALL = f"{{steps: [press: 1, press: 1001#, say: {generator.PIN}, repeat], outcome: granted}}"
# `{n}` is the number of the run, for what cannot be done twice.
_COMMANDS = """
    --help
    doctor
    accounts add 7{n}
    accounts code 70
    accounts reset-pin 1000
    accounts unlock 1000
    accounts show 1000
    accounts edit 1000 --label {n}
    operators add desk{n} --role help-desk
    accounts erase 101{n}
    accounts list
    accounts backup {n}.backup
    accounts restore 0.backup
    accounts import new{n}.csv
    keys public
    keys add
    keys rotate
    recognize --length 6 {pins}
    compare pin.wav minutes.wav
    score enrol.tsv trials.tsv
    channel minutes.wav out.wav --codec gsm
    replay call.wav --account 1000 --lang en
    simulate text.yaml
    simulate audio.yaml --audio
    evaluate corpus.tsv --quick
    calibrate calls --out {n}.json
"""
_ONCE = ("rotate", "evaluate", "calibrate", "--audio", "score")
_ROUTES = """
    GET /health, GET /ready, GET /metrics, GET /token-key, GET /openapi.json, GET /accounts,
    GET /accounts/1000, GET /accounts/1000/audit, GET /calls/0123456789abcdef, POST /accounts,
    POST /accounts/70/code, POST /accounts/1000/reset-pin, POST /accounts/1000/unlock,
    DELETE /accounts/102{n}
"""

times: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])


@contextmanager
def timed(name: str, scale: int) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[name][scale > 1].append(time.perf_counter() - start)


def prepare(root: Path, runner: AudioRunner, scale: int) -> None:
    """In the working folder, which is the site's home too."""
    repository = temporary_site.copies(runner.repository, Path(), _ACCOUNTS * scale)
    repository.write(
        "", lambda transaction: [transaction.note("attempt", "1000") for _ in range(100 * scale)]
    )
    for run in range(3):
        numbers = (f"8{run}{n:06}" for n in range(_ACCOUNTS * scale))
        Path(f"new{run}.csv").write_text("\n".join(["account", *numbers]))
    pin = runner.splicer(generator.PIN, "alto")
    files.write(Path("pin.wav"), [pin])
    files.write(Path("minutes.wav"), [np.resize(pin, len(silence(59)))] * scale)
    files.write(Path("call.wav"), [silence(24 * scale), pin, silence(3), pin])
    for name, calls in (("text", 100 * scale), ("audio", scale)):
        head = f"accounts: [{{number: 1001, pin: {generator.PIN}}}]\ncalls:\n"
        Path(f"{name}.yaml").write_text(head + f"- {_CALL}\n" * calls)

    Path("calls").mkdir()
    for each in read_corpus(root / "strangers")[: 20 * scale]:
        shutil.copy(each.path, "calls")

    by_speaker = defaultdict(list)
    for each in read_corpus(root / "an4"):
        by_speaker[each.speaker].append(f"{each.speaker}\t{each.path}")
    own = list(by_speaker.values())
    tables = {
        "enrol": [row for rows in own[: 5 * scale] for row in rows[:3]],
        "trials": [row for rows in own[: 5 * scale] for row in rows[3:7]],
        "corpus": [row for rows in own[: 24 if scale == 1 else None] for row in rows],
    }
    for name, rows in tables.items():
        Path(f"{name}.tsv").write_text("\n".join(["speaker\tpath", *rows]))


def commands(scale: int) -> None:
    for command in map(str.strip, _COMMANDS.strip().splitlines()):
        for run in range(1 if any(word in _ONCE for word in command.split()) else 3):
            words = command.format(n=run, pins="pin.wav " * scale).split()
            with timed(command, scale):
                program = [sys.executable, "-m", "portero", *words]
                subprocess.run(program, check=True, capture_output=True)


def routes(scale: int) -> None:
    server = temporary_site.TemporaryServer(Path(), ["sip"], 4)
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
    start = time.perf_counter()
    with server.running():
        times["serve, with the API, until ready"][scale > 1].append(time.perf_counter() - start)
        connection = server.connect()
        for route in map(str.strip, _ROUTES.split(",")):
            for run in range(9):
                method, path = route.format(n=run).split()
                with timed(route, scale):
                    connection.request(method, path, json.dumps({"number": f"6{run}"}), headers)
                    with connection.getresponse() as response:
                        response.read()
                assert response.status < 300 or "calls" in path, route


def main(root: Path) -> None:
    with AudioRunner(generator.SCRIPT, Path("bench")) as runner:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as home, chdir(home):
                os.environ["PORTERO_HOME"] = home
                with timed("Python itself, for comparison", scale):
                    subprocess.run([sys.executable, "-c", ""], check=True)
                prepare(root, runner, scale)
                commands(scale)
                routes(scale)
    for name, sizes in times.items():
        medians = (f"{1000 * statistics.median(each):.0f} ms" for each in sizes)
        print(f"| {name} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
