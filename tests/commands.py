"""Runs a `portero` command in a process of its own, forked from one that has done the imports.

The suite runs some 250 commands, and most of a short one's time is imports.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])
_PYTHONPATH = os.environ.get("PYTHONPATH")
_LONGEST = 400  # seconds


def run(arguments, cwd=None):
    if os.environ.get("PYTHONPATH") != _PYTHONPATH:  # the test wants other modules
        command = [sys.executable, "-m", "portero", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=_LONGEST, cwd=cwd)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(
            target=_command, args=[arguments, dict(os.environ), cwd or Path.cwd(), outputs]
        )
        process.start()
        process.join(_LONGEST)
        process.kill()
        texts = [each.read_text() for each in outputs]
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _command(arguments, environment, cwd, outputs):
    from portero.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["portero", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave them out
