"""A real softphone calls `portero serve`."""

import random
from concurrent.futures import ThreadPoolExecutor
from select import select

import numpy as np
import pytest

from portero.codecs.audio import at_level, silence
from portero.codecs.files import read
from portero.ivr.lines.line import Hold
from portero.simulation.caller import ScriptContext
from tests.baresip import Baresip
from tests.callers import (
    FROM_THE_CODE,
    FROM_THE_PIN,
    PIN,
    SHORT_CALLS,
    accounts,
    audio_caller,
    enrol_at_home,
    pin_was_understood,
)
from tests.lines import Lines, status
from tests.support import Serving, eventually, needs_sip, portero, program

pytestmark = needs_sip


@pytest.fixture(scope="module", autouse=True)
def installed():
    program("baresip")


class Fsdd:
    """Real speech, spliced, with no take used twice. No shipped model has heard these speakers."""

    def __init__(self, corpus):
        self._folder, self._takes = corpus / "fsdd", {}

    def __call__(self, text, voice, manner=None):
        words = [read(self._next(voice, digit)) for digit in text.replace("name", "706")]
        return at_level(
            np.concatenate([part for word in words for part in (word, silence(0.12))]), -24
        )

    def _next(self, voice, digit):
        left = self._takes.setdefault((voice, digit), random.Random(digit).sample(range(50), 50))
        return self._folder / voice / f"{digit}_{voice}_{left.pop()}.flac"


def test_a_real_voice_enrols_and_gets_in_after_a_restart_and_another_does_not(corpus, neural, home):
    code = portero("accounts", "add", "1001").stdout.strip()
    splicer, notes = Fsdd(corpus), ScriptContext({"1001": code})

    def dial(server, phone, steps, voice="jackson", passed=""):
        caller, listening = audio_caller(steps, voice, notes, splicer)
        phone.call(f"sip:en;account=1001{passed}@{server.address}", listening)
        return caller.all_heard

    with (
        Serving("--log-level", "debug", **SHORT_CALLS) as first,
        Baresip("audio_codecs=PCMA;dtmfmode=info") as phone,
    ):
        dial(first, phone, FROM_THE_CODE, passed=";purpose=enrol")
    assert first.said('"enrolled"')
    with Serving("--log-level", "debug", **SHORT_CALLS) as second, Baresip() as phone:
        assert "granted" in dial(second, phone, FROM_THE_PIN)
        assert "denied" in dial(second, phone, f"{FROM_THE_PIN}, hang up", voice="theo")

    trail = portero("accounts", "show", "1001").stdout
    written = "".join([*first.log, *second.log, trail]).encode()
    written += b"".join(path.read_bytes() for path in home.glob("*.db*"))
    assert not [secret for secret in (PIN, code) if secret.encode() in written]


def test_the_pin_is_understood_over_tls_with_srtp_in_gsm_and_in_long_packets(tls, engines):
    program("kamailio")
    repository = enrol_at_home(accounts(3))
    settings = {f"PORTERO_SIP__TLS__{name.upper()}": path for name, path in tls.items()}

    def dial(account, options, port, parameters=""):
        with Baresip(options) as phone:
            target = f"sip:en;account={account}@127.0.0.1:{port}{parameters}"
            phone.call(target, audio_caller(f"say: {PIN}, hang up")[1])
        assert pin_was_understood(repository, account)
        return phone.log

    with Serving(**settings, **SHORT_CALLS) as server, ThreadPoolExecutor() as pool:
        port = int(server.address.partition(":")[2])
        calls = [
            (1001, "audio_codecs=PCMU;mediaenc=srtp-mand", port + 1, ";transport=tls"),
            (1002, "audio_codecs=GSM", port),
            (1003, "audio_codecs=PCMA;ptime=40", port, ";transport=tcp"),
        ]
        logs = list(pool.map(lambda call: dial(*call), calls))
    assert "SRTP is Enabled" in logs[0]


def test_baresip_cannot_hold_a_token_in_a_referral_and_is_bridged(service, engines):
    enrol_at_home()
    with (
        Serving(PORTERO_ROUTE__SERVICE=service.address, **SHORT_CALLS) as server,
        Baresip() as phone,
    ):
        _, caller = audio_caller(FROM_THE_PIN, until=lambda: select([service.stdout], [], [], 0)[0])
        phone.call(f"sip:en;account=1001@{server.address}", caller)
        assert service.next() == "let in 1001"


def established(phone, lines):
    phone.command("dial", f"sip:en@{lines.address}")
    eventually(lambda: phone.said("CALL_ESTABLISHED"))
    return lines.answered()


def test_baresip_holds_resumes_and_sends_keys_with_srtp():
    with Lines(kamailio=True, srtp="required") as lines, Baresip("mediaenc=srtp-mand") as phone:
        call = established(phone, lines)
        phone.command("hold")
        eventually(lambda: call.holds)
        phone.command("resume")
        eventually(lambda: call.holds == [Hold.ON, Hold.OFF])
        phone.command("sndcode", "1")
        eventually(lambda: call.keys == "1")


def test_a_phone_that_vanishes_frees_the_line_and_nothing_crosses_to_the_next():
    with Lines(lines=1) as lines, Baresip() as gone, Baresip() as phone:
        first = established(gone, lines)
        gone.command("sndcode", "9")
        eventually(lambda: first.keys)
        gone.vanish()
        assert status(lines.address) == 486
        assert eventually(lambda: first.ending, 60) == "the caller vanished"
        second = established(phone, lines)
        phone.command("sndcode", "1")
        assert eventually(lambda: second.keys) == "1"
