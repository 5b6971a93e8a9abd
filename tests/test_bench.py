"""`portero bench`, and the callers that it puts on each line. No figure of speed is asserted."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from portero.codecs.audio import FRAME_TIME, silence
from portero.engines.vad import level
from portero.simulation.load.stream_phones import PHONES
from tests.sites import site
from tests.support import eventually, needs_sip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bench needs Linux")


def bench(*options):
    """Its status says whether every outcome was right, which a busy machine can change."""
    command = [sys.executable, "-m", "portero", "bench", "--seconds=5", "--calls=1", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.stdout, done.stderr
    figures = json.loads(done.stdout)
    assert done.returncode == bool(figures["calls"].keys() - {"right", "turned away as busy"})
    assert not [each for each in figures["calls"] if each.startswith("not answered")]
    return figures


@needs_sip
def test_it_holds_a_sip_call_and_measures_the_server(engines):
    figures = bench()
    assert figures["answer_after_last_digit_ms"]["median"] > 0
    assert figures["server_mb"] > 100


@pytest.mark.live
def test_it_verifies_over_http(neural):
    assert bench("--line=http")["calls"]["right"] > 0


@pytest.mark.parametrize("line", PHONES)
def test_its_callers_hear_the_menu_and_are_heard(engines, line):
    def hears_a_voice():
        for _ in range(5):
            phone.speak(silence(FRAME_TIME))
        return any(level(frame) > -40 for _, frame in list(phone.listen()))

    with site(engines) as server:
        talk = server.api.start("menu", language="en")
        with closing(PHONES[line](server.at, talk["id"])) as phone:
            eventually(hears_a_voice)
            assert server.calls() == 1
        assert eventually(lambda: server.api.read(talk)["outcome"]) == "incomplete"
