import os
import select
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from portero.accounts.repository import AccountRepository
from portero.codecs import files
from portero.codecs.audio import at_level, silence
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.config.settings import DecisionSettings
from portero.engines import hub
from portero.engines.recognition import whisper
from portero.ivr.lines.sip.addresses import free_ports
from portero.simulation import audio
from tests.callers import seed_digits
from tests.support import ROOT, SHARED, Clock, RedisServer, needs_sip, portero, program

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

if (SHARED / "models").is_dir():
    os.environ["PORTERO_MODELS"] = str(SHARED / "models")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if needs_sip.mark in item.iter_markers():
            item.add_marker("live")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch) -> Path:
    for name in [name for name in os.environ if name.startswith("PORTERO_")]:
        if name != "PORTERO_MODELS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PORTERO_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def seeded_digits(monkeypatch):
    seed_digits(monkeypatch)


@pytest.fixture(scope="session")
def corpus() -> Path:
    if not (SHARED / "corpus").is_dir():
        pytest.skip("the speech corpus is not beside the project")
    return SHARED / "corpus"


@pytest.fixture(scope="session")
def engines():
    return audio.engines(DecisionSettings())


@pytest.fixture
def neural(engines):
    if "campp" not in engines.verifier.names:
        pytest.skip("CAM++ is not on this machine")


@pytest.fixture
def without_campp(engines, tmp_path, monkeypatch):
    """Whisper is ready, as `engines` has seen to, and the hub is out of reach."""
    cache = tmp_path / "cache" / "portero"
    cache.mkdir(parents=True)
    (cache / whisper.GRAPH).symlink_to(hub.cache() / whisper.GRAPH)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("PORTERO_MODELS", raising=False)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def tls(tmp_path):
    """A self-signed certificate for loopback, and its key."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        f" -keyout {key} -out {certificate}"
    )
    subprocess.run([program("openssl"), *making.split()], check=True, capture_output=True)
    return {"key": str(key), "certificate": str(certificate)}


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def repository(request, monkeypatch, clock):
    """The same tests run on both stores. Commands that a test runs see the same one."""
    from portero.config.sources import load

    if request.param == "redis":
        monkeypatch.setenv("PORTERO_STORE__REDIS", request.getfixturevalue("redis").url)
    return AccountRepository.open(load(), clock)


@pytest.fixture
def service(tmp_path):
    """The example service, with this site's public key."""
    (tmp_path / "portero.pem").write_text(portero("keys", "public").stdout)
    command = [
        sys.executable,
        ROOT / "examples/service.py",
        tmp_path / "portero.pem",
        str(*free_ports(1)),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.address = process.stdout.readline().split()[-1]
        process.next = lambda: (
            select.select([process.stdout], [], [], 30)[0] and process.stdout.readline().strip()
        )
        yield process
        process.kill()


@pytest.fixture
def say(corpus):
    """Real speech, spliced from one take of each digit."""

    def say(speaker, digits, take, through="alaw"):
        words = [
            files.read(corpus / f"fsdd/{speaker}/{digit}_{speaker}_{take}.flac") for digit in digits
        ]
        audio = at_level(
            np.concatenate([part for word in words for part in (silence(0.1), word)]), -26
        )
        return Channel((codec(through),)).through(audio)

    return say
