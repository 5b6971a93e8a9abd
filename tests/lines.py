"""Real SIP workers and Kamailio with no dialogue behind them, and the phones that call them.

They start in under a second and load no model, so tests of signalling and media use them.
"""

import os
import queue
import signal
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
from aiosipua import parse_sdp, stringify_uri

from portero.codecs.audio import FRAME, FRAME_TIME, RATE, frames, silence
from portero.codecs.catalogue import codec
from portero.codecs.tones import ToneDetector
from portero.config.sip import SipSettings
from portero.ivr.keypad import Keypad
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.sip.inbound import InboundLine
from portero.ivr.lines.sip.listener import SipListener
from portero.ivr.lines.sip.sip_line import SipLine
from portero.simulation.load.phone import Phone, bound, response_to
from tests.support import available, eventually, program

GREETING_PITCH = 400


def tone(pitch, seconds):
    return (0.2 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * RATE)) / RATE)).astype("f")


def seconds_of(pitch, audio):
    """For how long a tone of that pitch sounds in it."""
    spectra = np.abs(np.fft.rfft(np.reshape(audio[: len(audio) // FRAME * FRAME], (-1, FRAME))))
    loud = spectra.max(axis=1) > 8
    return FRAME_TIME * np.sum(loud & (spectra.argmax(axis=1) == round(pitch * FRAME_TIME)))


class Answered:
    """A call as the server sees it."""

    def __init__(self, invite):
        self.invite, self.keys, self.frames, self.holds = invite, "", [silence(0)], []
        self.handover = self.transferred = self.ending = None
        self.goes_on = True
        self._keypad, self._tones = Keypad(), ToneDetector()

    def press(self, key):
        if self._keypad.is_new(key, len(self.frames) * FRAME_TIME):
            self.keys += key.key

    def hear(self, frame):
        if key := self._tones(frame):
            self.press(Key(key, "tone"))
        self.frames.append(0 * frame if self._tones.sounding else frame)

    @property
    def audio(self):
        return np.concatenate(self.frames)

    def transfer(self, target, headers=None, *, bridge=False):
        self.handover = SimpleNamespace(target=target, headers=lambda: headers or {}, bridge=bridge)
        self.goes_on = False

    def hang_up(self):
        self.goes_on = False


class Lines:
    """Answers each call with a long tone, and notes what comes."""

    def __init__(self, *, kamailio=False, **settings):
        if kamailio:
            program("kamailio")
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        self.settings = SipSettings(listen=self.address, kamailio=kamailio, **settings)
        self.listener = SipListener(self.settings, b"", self._serve)
        self._running = self.listener.running()
        self._answered = queue.SimpleQueue()

    def __enter__(self):
        self._running.__enter__()
        return self

    def __exit__(self, *_):
        self._running.__exit__(None, None, None)

    def answered(self):
        return self._answered.get(timeout=20)

    @contextmanager
    def call(self, phone=None, *invite):
        """The phone and the server's side of a call, which is over afterwards."""
        phone = phone or Phone(self.address)
        try:
            assert phone.invite(*invite) == 200
            yield phone, (answered := self.answered())
        finally:
            phone.close()
        eventually(lambda: answered.ending is not None)

    def _serve(self, sock, invite, dial):
        with SipLine(sock) as line:
            self._answered.put(call := Answered(invite))
            inbound = InboundLine(line, dial, invite.caller)
            line.play(tone(GREETING_PITCH, 30))
            with suppress(HungUp):
                while call.goes_on:
                    match line.receive():
                        case Key() as key:
                            call.press(key)
                        case Hold() as hold:
                            call.holds.append(hold)
                        case frame:
                            call.hear(frame)
                line.stop_playback()
                call.transferred = call.handover and inbound.transfer(call.handover)
        call.ending = line.ending


def talk(phone, audio):
    """Send it in real time. Returns what was heard meanwhile."""
    heard, start = [silence(0)], time.monotonic()
    with suppress(HungUp):
        for index, frame in enumerate(frames(audio), 1):
            phone.speak(frame)
            heard += [each for _, each in phone.listen()]
            time.sleep(max(start + index * FRAME_TIME - time.monotonic(), 0))
    return np.concatenate(heard)


def talk_until(phone, condition, pitch=0):
    """Send a tone, or silence, until the condition holds of all that has been heard."""
    heard = silence(0)
    for _ in range(200):
        if condition(heard):
            return heard
        heard = np.concatenate([heard, talk(phone, tone(pitch, 0.1))])
    raise AssertionError("it never happened")


def assert_audio_both_ways(phone, call, pitch=1000):
    talk_until(
        phone,
        lambda heard: min(seconds_of(GREETING_PITCH, heard), seconds_of(pitch, call.audio)) > 0.1,
        pitch,
    )


def status(address, *invite):
    with closing(Phone(address)) as phone:
        return phone.invite(*invite)


class BehindNat(Phone):
    def offer(self, direction="sendrecv"):
        self.unreachable = bound()
        return super().offer(direction, self.unreachable.getsockname()[1])


class OtherCodec(Phone):
    def __init__(self, name, payload_type, *arguments, **more):
        super().__init__(*arguments, **more)
        self._type = payload_type
        self._encode, self._decode = available(name).encoder(), codec(name).decoder()

    def offer(self):
        return super().offer().replace("RTP/AVP 0", f"RTP/AVP {self._type}")

    def speak(self, audio):
        for packet in self._encode(audio):
            self.send(self._type, self.stamp, packet)
            self.stamp += FRAME

    def decoded(self, kind, payload):
        return self._decode(payload) if kind == self._type else None


class Pbx(Phone):
    def respond(self, request):
        return response_to(request, 202 if request.method == "REFER" else 200, "OK")

    def notify(self, status):
        state = "terminated" if status >= 200 else "active;expires=60"
        headers = (
            f"Event: refer\r\nSubscription-State: {state}\r\nContent-Type: message/sipfrag\r\n"
        )
        self.ask("NOTIFY", f"SIP/2.0 {status} Status\r\n", headers)


class Target(Phone):
    """A phone that Portero calls. It answers while it listens."""

    def __init__(self, host="127.0.0.1"):
        super().__init__("127.0.0.1:9")
        self.sip, self.events = bound(host), []
        self.uri = "sip:bank@{}:{}".format(*self.sip.getsockname())

    def respond(self, request):
        response = response_to(request, 200, "OK")
        if request.method == "INVITE":
            self.far_media = parse_sdp(request.text).rtp_address
            response.set_header("To", f"{request.get_header('To')};tag=1")
            response.set_header("Contact", f"<{self.uri}>")
            response.content_type, response.text = "application/sdp", self.offer()
            self._follow(request, response)
        return response

    def decoded(self, kind, payload):
        self.events += payload[:1] if kind >= 96 else []
        return super().decoded(kind, payload)

    def _follow(self, invite, response):
        """So that its own requests go back into the call."""
        self.from_header, self.to_header = map(response.get_header, ("To", "From"))
        self.call_id, self.target = invite.call_id, stringify_uri(invite.contact[0].uri)
        self.routes, self.server = (
            invite.headers.get("Record-Route"),
            (invite.via[0].host, invite.via[0].port),
        )


@contextmanager
def proxy_at(address, folder, *arguments):
    """A Kamailio of the test's own, with the configuration that the arguments name."""
    command = [program("kamailio"), "-DD", "-E", "-Y", folder, "-l", f"udp:{address}", *arguments]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            with closing(Phone(address)) as phone:
                assert phone.ask("OPTIONS").status_code == 200
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
