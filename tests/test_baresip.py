"""A real softphone calls `portero serve`."""

import random
import time
from contextlib import closing

import numpy as np
import pytest

from portero.codecs.audio import at_level, silence
from portero.codecs.files import read
from portero.simulation.caller import ScriptContext
from portero.simulation.load.phone import Phone
from tests.baresip import Baresip
from tests.callers import GET_IN, PIN, audio_caller, enrol_at_home
from tests.support import Serving, eventually, needs_sip, portero, program

pytestmark = needs_sip

NEW_PIN = "938156"


class Fsdd:
    """Real speech, spliced, with no take used twice. No shipped model has heard these speakers."""

    def __init__(self, corpus):
        self._folder, self._takes = corpus / "fsdd", {}

    def __call__(self, text, voice, manner=None):
        words = [read(self._next(voice, digit)) for digit in ("706" if text == "name" else text)]
        return at_level(
            np.concatenate([part for word in words for part in (word, silence(0.12))]), -24
        )

    def _next(self, voice, digit):
        left = self._takes.setdefault((voice, digit), random.Random(digit).sample(range(50), 50))
        return self._folder / voice / f"{digit}_{voice}_{left.pop()}.flac"


def now(keys):
    return f"{{press: {keys}, interrupt: true}}"


def test_a_real_voice_enrols_gets_in_changes_its_pin_and_outlives_a_restart(corpus, neural, home):
    code = portero("accounts", "add", "1001").stdout.strip()
    splicer, notes = Fsdd(corpus), ScriptContext({"1001": code})

    def dial(server, phone, steps, voice="jackson"):
        caller, listening = audio_caller(steps, voice, notes, splicer)
        phone.call(f"sip:en@{server.address}", listening)
        return caller.all_heard

    def owner_hears(prompt, *call):
        """The digits are random, and a real voice is now and then left in doubt."""
        return any(prompt in dial(*call) for _ in range(2))

    choose = "{0}, {0}, say: {1}, say: {1}, say: {1}".format
    with Serving("--log-level", "debug") as first:
        with Baresip("audio_codecs=PCMA") as phone:
            enrol = (
                f"{now(2)}, {now('1001#')}, {now('$code')}, {now(1)}, say: name,"
                f" {choose(now(PIN), PIN)}"
            )
            assert "enrolled" in dial(first, phone, f"{enrol}, repeat, repeat")
            assert owner_hears("granted", first, phone, GET_IN)
            assert "denied" in dial(first, phone, f"{GET_IN}, hang up", voice="theo")
        with Baresip("audio_codecs=PCMU;dtmfmode=info") as phone:
            change = (
                f"{now(3)}, {now('1001#')}, say: {PIN}, repeat, {now(1)},"
                f" {choose(now(NEW_PIN), NEW_PIN)}"
            )
            assert owner_hears("pin_changed", first, phone, change)
    with Serving("--log-level", "debug") as second, Baresip() as phone:
        both = f"{GET_IN}, expect: denied, say: {NEW_PIN}, repeat"
        assert owner_hears("granted", second, phone, both)

    trail = portero("accounts", "show", "1001").stdout
    assert "wrong_voice" in trail
    written = "".join([*first.log, *second.log, trail]).encode() + b"".join(
        p.read_bytes() for p in home.glob("*.db*")
    )
    assert not [secret for secret in (PIN, NEW_PIN, code) if secret.encode() in written]


def test_srtp_over_tls_through_kamailio(tls, engines):
    program("kamailio")
    enrol_at_home()
    settings = {f"PORTERO_SIP__TLS__{name.upper()}": path for name, path in tls.items()}
    with Serving(PORTERO_SIP__SRTP="required", **settings) as server:
        host, port = server.address.split(":")
        with Baresip("audio_codecs=PCMU;mediaenc=srtp-mand") as phone:
            caller, listening = audio_caller(GET_IN)
            phone.call(f"sip:en@{host}:{int(port) + 1};transport=tls", listening)
        assert "granted" in caller.all_heard
        assert "SRTP is Enabled" in phone.log
        with Baresip() as phone:
            phone.order("dial", f"sip:en@{server.address}")
            eventually(lambda: phone.said("CALL_CLOSED"))
            assert not phone.said("CALL_ESTABLISHED")


def test_baresip_cannot_hold_a_token_in_a_referral_and_is_bridged(service, engines):
    enrol_at_home()
    with Serving(PORTERO_ROUTE__SERVICE=service.address) as server, Baresip() as phone:
        phone.call(f"sip:en@{server.address}", audio_caller(GET_IN)[1])
        assert service.next() == "let in 1001"


@pytest.mark.parametrize("options", ["audio_codecs=GSM", "audio_codecs=PCMA;ptime=40"])
def test_another_codec_or_longer_packets(engines, options):
    enrol_at_home()
    with Serving() as server, Baresip(options) as phone:
        caller, listening = audio_caller(GET_IN)
        phone.call(f"sip:en@{server.address}", listening)
    assert "granted" in caller.all_heard


def test_after_hold_and_resume_the_question_is_asked_again(engines):
    with Serving("--log-level", "debug") as server, Baresip() as phone:
        phone.order("dial", f"sip:en@{server.address}")
        eventually(lambda: phone.said("CALL_ESTABLISHED"))
        time.sleep(1)
        phone.order("hold")
        time.sleep(15)
        assert not server.said("menu: ")
        phone.order("resume")
        eventually(lambda: server.said("menu: <Signal.RESTART"))
        time.sleep(1)
        phone.order("sndcode", "1")
        eventually(lambda: server.said("menu: Keyed"))


def test_an_intruders_burst_presses_no_key_hears_nothing_and_ends_the_call(engines):
    with Serving("--log-level", "debug") as server, Baresip() as phone:
        phone.order("dial", f"sip:en@{server.address}")
        eventually(lambda: phone.said("CALL_ESTABLISHED"))
        time.sleep(1)
        [worker] = server.children("sip.worker")
        intruder = Phone(server.address)
        for port in {each.laddr.port for each in worker.net_connections("udp")}:
            intruder.far_media = ("127.0.0.1", port)
            for _ in range(30):
                intruder.speak(silence(0.02))
            intruder.press("2")
        eventually(lambda: server.said("incomplete: the media came from another address"))
        assert not list(intruder.listen())
        assert not server.said("Keyed")


def test_a_phone_that_vanishes_frees_the_line_and_nothing_crosses_to_the_next(engines):
    with Serving("--lines", 1) as server, Baresip() as gone, Baresip() as phone:
        target = f"sip:en@{server.address}"
        gone.order("dial", target)
        eventually(lambda: gone.said("CALL_ESTABLISHED"))
        for key in "199":
            time.sleep(0.5)
            gone.order("sndcode", key)
        time.sleep(0.5)
        gone.vanish()
        with closing(Phone(server.address)) as second:
            assert second.invite() == 486
        eventually(lambda: server.said("the caller vanished"), 60)
        for steps, heard in (("press: 1, hang up", ["menu", "ask_account"]), ("hang up", ["menu"])):
            caller, listening = audio_caller(steps)
            phone.call(target, listening)
            assert caller.all_heard == heard
