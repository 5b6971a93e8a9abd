"""Signalling and media that need a caller who both listens and bends the rules."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from portero.codecs.audio import FRAME, FRAME_TIME, levels, silence
from portero.codecs.catalogue import codec
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.sip.process import WorkerProcess
from portero.ivr.lines.sip.worker_config import WorkerConfig
from portero.simulation.load.phone import Phone, bound
from tests.callers import GET_IN, PIN, accounts, enrol_at_home, ring
from tests.support import Serving, available, eventually, needs_sip

pytestmark = needs_sip


class BehindNat(Phone):
    def offer(self):
        self.unreachable = bound()
        return super().offer(port=self.unreachable.getsockname()[1])


class LateAck(Phone):
    def invite(self):
        status = super().invite(acknowledge=False)
        time.sleep(2)
        self.request("ACK")
        return status


class G729(Phone):
    def offer(self):
        self.encode, self.decode = codec("g729").encoder(), codec("g729").decoder()
        return super().offer().replace("RTP/AVP 0", "RTP/AVP 18")

    def speak(self, audio):
        self.send(18, self.stamp, *self.encode(audio))
        self.stamp += FRAME

    def decoded(self, kind, payload):
        return self.decode(payload) if kind == 18 else None


class G722(Phone):
    def offer(self):
        self.encode, self.decode = codec("g722").encoder(), codec("g722").decoder()
        return super().offer().replace("RTP/AVP 0", "RTP/AVP 9")

    def speak(self, audio):
        for packet in self.encode(audio):
            self.send(9, self.stamp, packet)
            self.stamp += FRAME

    def decoded(self, kind, payload):
        return self.decode(payload) if kind == 9 else None


def test_phones_behind_nat_with_a_late_ack_or_another_codec_hear_the_first_word_and_get_in(engines):
    available("g729")
    phones = (BehindNat, LateAck, G729, G722)
    enrol_at_home(accounts(len(phones)))
    attempts = f"say: {PIN}, repeat, " * 3  # G.729 can leave a voice in doubt
    with Serving() as server, ThreadPoolExecutor(4) as pool:
        calls = [
            pool.submit(
                ring,
                server.address,
                f"expect: menu, press: 1, press: {1001 + n}#, {attempts}",
                kind(server.address),
            )
            for n, kind in enumerate(phones)
        ]
        for kind, call in zip(phones, calls, strict=True):
            assert call.result()[0] == "menu", kind
            assert "granted" in call.result(), kind


def test_late_packets_cost_no_audio():
    sent = np.random.default_rng(0).choice(np.float32([-0.2, 0.2]), (400, FRAME))
    [port] = free_ports(1)
    worker = WorkerProcess(WorkerConfig(port=port, allow=["127.0.0.1"]), 1)
    worker.start()
    with closing(Phone(f"127.0.0.1:{port}")) as phone, ThreadPoolExecutor() as pool:
        phone.invite()
        worker.lines[0].answer()
        heard = pool.submit(lambda: [worker.lines[0].receive() for _ in range(len(sent) + 50)])
        start = time.monotonic()
        for index, frame in enumerate(sent):
            due = start + index * FRAME_TIME + 0.12 * (index % 100 == 50)
            time.sleep(max(due - time.monotonic(), 0))
            phone.speak(frame)
        windows = sliding_window_view(np.concatenate(heard.result()), FRAME)
    worker.stop()
    likeness = (windows @ sent.T).max(axis=0) / np.sum(sent**2, axis=1)
    assert np.mean(likeness > 0.7) > 0.99


def idle(phone, seconds):
    """Send silence. Returns what was heard."""
    heard = [silence(0)]
    for _ in range(round(seconds * 50)):
        phone.speak(silence(0.02))
        heard += [frame for _, frame in phone.listen()]
        time.sleep(0.02)
    return np.concatenate(heard)


def test_hold_pauses_the_time_outs_and_resuming_on_another_port_asks_again(engines):
    enrol_at_home()
    with Serving() as server:
        phone = Phone(server.address)
        phone.invite()
        idle(phone, 1)
        assert phone.invite(phone.offer("sendonly")) == 200
        idle(phone, 20)
        phone.move()
        assert phone.invite() == 200
        heard = ring(
            server.address, f"expect: menu, press: 1, press: 1001#, say: {PIN}, repeat", phone
        )
    assert heard[0] == "menu"
    assert "granted" in heard


def test_media_from_another_address_ends_the_call_with_no_grant(engines):
    class Hijacked(Phone):
        def press(self, key):
            super().press(key)
            if key == "#":
                self.move()

    enrol_at_home()
    with Serving() as server:
        assert "granted" not in ring(server.address, GET_IN, Hijacked(server.address))
        eventually(lambda: server.said("incomplete: the media came from another address"))


def test_a_caller_cannot_make_portero_dial_out(engines):
    with Serving() as server, closing(Phone(server.address)) as phone, bound() as target:
        phone.invite()
        idle(phone, 0.3)
        refer_to = "Refer-To: <sip:x@{}:{}>\r\n".format(*target.getsockname())
        assert phone.ask("REFER", headers=refer_to).startswith("SIP/2.0 403")
        assert levels(idle(phone, 1)).max() > -30
        with pytest.raises(BlockingIOError):
            target.recv(100)
