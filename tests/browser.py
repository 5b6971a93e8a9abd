import os
import subprocess
import tempfile

from tests.support import program

QUIET = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def shown(page):
    """The page as Chromium has built it. It must load without a complaint."""
    with tempfile.TemporaryDirectory() as profile:
        flags = QUIET + ["--no-sandbox"] * (os.geteuid() == 0)
        command = [
            program("chromium"),
            *flags,
            f"--user-data-dir={profile}",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            "--dump-dom",
            page.as_uri(),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert ":CONSOLE" not in done.stderr, done.stderr
    return done.stdout
