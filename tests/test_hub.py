"""Downloads, against a stand-in for the hub on loopback."""

import hashlib
import http.server
import os
import subprocess
import sys
import threading

import pytest

from portero.engines.hub import built, cache
from portero.engines.recognition import whisper
from portero.engines.speaker import campp
from portero.errors import PorteroError
from portero.private_files import new_file
from tests.support import program

WEIGHTS = os.urandom(300_000)
DIGEST = hashlib.sha256(WEIGHTS).hexdigest()
FETCH = f"""
from portero.engines.hub import Model
print(Model("The model", "some/one", "{"a" * 40}", "model.onnx", "{DIGEST}").fetch())
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        for name, value in {
            "X-Repo-Commit": "a" * 40,
            "ETag": DIGEST,
            "Content-Length": len(WEIGHTS),
        }.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)
        self.wfile.flush()
        self.server.sent.set()
        if len(self.server.body) < len(WEIGHTS):
            self.rfile.read(1)  # and there it stalls

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.body, server.requests, server.sent = (
            200,
            WEIGHTS,
            0,
            threading.Event(),
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def fetch():
    return subprocess.run([sys.executable, "-c", FETCH], capture_output=True, text=True)


def fetched():
    with open(fetch().stdout.strip(), "rb") as file:  # noqa: PTH123
        return file.read()


def test_a_model_is_fetched_once(hub):
    assert fetched() == WEIGHTS
    before = hub.requests
    assert fetched() == WEIGHTS
    assert hub.requests == before


def test_an_interrupted_download_is_done_again(hub):
    hub.body = WEIGHTS[:100_000]
    with subprocess.Popen([sys.executable, "-c", FETCH], stderr=subprocess.DEVNULL) as first:
        assert hub.sent.wait(60)
        first.kill()
    hub.body = WEIGHTS
    assert fetched() == WEIGHTS


def test_a_damaged_download_is_never_used(hub):
    hub.body = WEIGHTS[::-1]
    assert "arrived damaged" in fetch().stderr
    hub.body = WEIGHTS
    assert fetched() == WEIGHTS


def test_a_refusal_says_where_to_put_the_file(hub):
    hub.status = 403
    assert "in the folder PORTERO_MODELS" in fetch().stderr


def test_the_models_folder_comes_before_the_hub(hub, tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(b"my own")
    monkeypatch.setenv("PORTERO_MODELS", str(tmp_path))
    assert fetched() == b"my own"
    assert hub.requests == 0


def test_an_interrupted_conversion_is_done_again(engines, tmp_path, monkeypatch):
    whole, source = (cache() / whisper.GRAPH).stat().st_size, whisper.MODEL.fetch()
    (tmp_path / source.name).symlink_to(source)
    monkeypatch.setenv("PORTERO_MODELS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with monkeypatch.context() as failing:
        failing.setattr(os, "fsync", lambda _: sys.exit())
        with pytest.raises(SystemExit):
            whisper.Encoder()
    assert not (cache() / whisper.GRAPH).exists()
    whisper.Encoder()
    assert (cache() / whisper.GRAPH).stat().st_size == whole  # its last bits vary with BLAS


def test_half_a_copy_of_whisper_is_refused(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"\x10" + bytes(99))
    monkeypatch.setenv("PORTERO_MODELS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(PorteroError, match="fetch it again"):
        whisper.Encoder()


def test_half_a_copy_of_campp_is_refused(neural, tmp_path, monkeypatch):
    (half := tmp_path / "half.onnx").write_bytes(campp.MODEL.fetch().read_bytes()[:9_000_000])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(PorteroError, match="not the whole of CAM"):
        campp.Network(half)


def test_what_a_killed_conversion_left_is_removed_and_a_running_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache().mkdir()
    (cache() / "graph.4242.partial").write_bytes(b"half")
    with new_file(cache() / "other.onnx") as running:
        running.write(bytes(100_000))
        built("graph.onnx", lambda: b"whole")
    assert sorted(path.name for path in cache().iterdir()) == ["graph.onnx", "other.onnx"]


def test_a_forked_process_uses_the_models_and_learns_of_an_enrolment_in_another(engines):
    program = """
import os, numpy
from portero.accounts.repository import AccountRepository
from portero.auth.cohort import Cohort
from portero.auth.evidence import Engines
from portero.config.settings import Settings
from portero.engines import cores
from portero.accounts.vault import Vault
cores.keep_to_one()
engines = Engines.load(Settings().decision)
noise = numpy.random.default_rng(0).normal(0, 0.1, 9000).astype("f")
def run():
    return engines.recogniser.posteriors(noise).tobytes(), engines.verifier.measure(noise).dump()
cohort = Cohort(AccountRepository(Vault.in_memory()), engines.verifier)
expected, sample = run(), cohort.sample
if not os.fork():
    Cohort(AccountRepository(Vault.in_memory()), engines.verifier).stale()
    os._exit(run() != expected)
assert os.wait()[1] == 0
cohort.refresh()
assert cohort.sample is not sample
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_a_warm_run_opens_no_connection_and_leaves_no_telemetry(engines, tmp_path, monkeypatch):
    for name in [name for name in os.environ if "TELEMETRY" in name or name == "CI"]:
        monkeypatch.delenv(name)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "portero").symlink_to(cache())
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # where CAM++ is absent, it is not asked for
    # No socket can be made, so that nothing leaves the machine even if this test fails.
    traced = ["-f", "-qq", "--seccomp-bpf", "-e", "trace=socket", "-e", "inject=socket:error=EPERM"]
    before, trace = set(tmp_path.rglob("*")), tmp_path / "trace"
    run = (
        "from portero.auth.evidence import Engines; from portero.config.settings import Settings;"
        "Engines.load(Settings().decision)"
    )
    subprocess.run([program("strace"), *traced, "-o", trace, sys.executable, "-c", run], check=True)
    assert "AF_INET" not in trace.read_text()
    assert set(tmp_path.rglob("*")) - before == {trace}
