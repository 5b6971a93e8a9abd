"""Signalling and media as phones in the field send them. The calls run side by side."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from portero.codecs import tones
from portero.codecs.audio import FRAME, frames, levels, silence
from portero.codecs.catalogue import codec
from portero.evaluation.phone import Phone, bound
from tests.callers import GET_IN, PIN, enrol_at_home, ring
from tests.support import Serving, available, eventually, needs_sip, program

pytestmark = needs_sip


class LosesFirstKeyPacket(Phone):
    def press(self, key):
        super().press(key, first=1)


class Tones(Phone):
    sounding = ()

    def press(self, key):
        self.sounding = list(frames(tones.tone(key, 0.16)))

    def speak(self, audio):
        super().speak(self.sounding.pop(0) if self.sounding else audio)


class TonesAndEvents(Tones):
    def press(self, key):
        Tones.press(self, key)
        Phone.press(self, key)


class Info(Phone):
    def press(self, key):
        self.request(
            "INFO", f"Signal={key}\r\nDuration=100\r\n", "Content-Type: application/dtmf-relay\r\n"
        )


class Packets(Phone):
    size, waiting = 240, silence(0)

    def speak(self, audio):
        self.waiting = np.concatenate([self.waiting, audio])
        while len(self.waiting) >= self.size:
            packet, self.waiting = np.split(self.waiting, [self.size])
            super().speak(packet)


class ShortPackets(Packets):
    size = 80


class LongPackets(Packets):
    size = 320


class NothingInSilence(Phone):
    def speak(self, audio):
        if audio.any():
            super().speak(audio)
        else:
            self.stamp += len(audio)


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


def accounts(count):
    return f"accounts: [{', '.join(f'{{number: {1001 + n}, pin: {PIN}}}' for n in range(count))}]"


@pytest.mark.parametrize(
    "phones",
    [
        (LosesFirstKeyPacket, Tones, TonesAndEvents, Info),
        (ShortPackets, Packets, LongPackets, NothingInSilence),
        (BehindNat, LateAck, G729, G722),
    ],
    ids=["keys", "packets", "signalling"],
)
def test_each_kind_of_phone_gets_in(engines, phones):
    if G729 in phones:
        available("g729")
    enrol_at_home(accounts(len(phones)))
    with Serving() as server, ThreadPoolExecutor(4) as pool:
        calls = [
            pool.submit(
                ring,
                server.address,
                f"expect: menu, press: 1, press: {1001 + n}#, say: {PIN}, repeat",
                kind(server.address),
            )
            for n, kind in enumerate(phones)
        ]
        for kind, call in zip(phones, calls, strict=True):
            assert call.result()[0] == "menu", kind
            assert "granted" in call.result(), kind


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


def test_a_caller_who_vanishes_frees_the_line_and_nothing_crosses_to_the_next(engines):
    with Serving("--lines", 1) as server:
        gone = Phone(server.address)
        gone.invite()
        for key in "199":
            gone.press(key)
            idle(gone, 0.3)
        with closing(Phone(server.address)) as second:
            assert second.invite() == 486
        eventually(lambda: server.said("the caller vanished"), 60)
        assert ring(server.address, "press: 1, hang up") == ["menu", "ask_account"]
        assert ring(server.address, "hang up") == ["menu"]


def test_a_caller_cannot_make_portero_dial_out(engines):
    with Serving() as server, closing(Phone(server.address)) as phone, bound() as target:
        phone.invite()
        idle(phone, 0.3)
        refer_to = "Refer-To: <sip:x@{}:{}>\r\n".format(*target.getsockname())
        assert phone.ask("REFER", headers=refer_to).startswith("SIP/2.0 403")
        assert levels(idle(phone, 1)).max() > -30
        with pytest.raises(BlockingIOError):
            target.recv(100)


SCENARIO = """<?xml version="1.0"?><scenario name="keys">
<send retrans="500"><![CDATA[
INVITE sip:en@[remote_ip]:[remote_port] SIP/2.0
{headers}CSeq: 1 INVITE
Content-Type: application/sdp
Content-Length: [len]

v=0
o=- 1 1 IN IP4 [local_ip]
s=-
c=IN IP4 [media_ip]
t=0 0
m=audio [media_port] RTP/AVP 8 101
a=rtpmap:101 telephone-event/8000
]]></send>
<recv response="100" optional="true"/><recv response="200"/>
<send><![CDATA[
ACK sip:en@[remote_ip]:[remote_port] SIP/2.0
{headers}CSeq: 1 ACK
Content-Length: 0
]]></send>
<pause milliseconds="1500"/>
<nop><action><exec play_pcap_audio="{capture}"/></action></nop>
<pause milliseconds="6000"/>
<send retrans="500"><![CDATA[
BYE sip:en@[remote_ip]:[remote_port] SIP/2.0
{headers}CSeq: 2 BYE
Content-Length: 0
]]></send>
<recv response="200"/></scenario>"""
HEADERS = """Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
From: <sip:sipp@[local_ip]>;tag=1
To: <sip:en@[remote_ip]>[peer_tag_param]
Call-ID: [call_id]
Contact: <sip:sipp@[local_ip]:[local_port]>
"""


def test_sipps_key_press_with_three_end_packets_is_one_digit(engines, corpus, tmp_path):
    capture = corpus / "formats/sipp/dtmf_2833_1.pcap"
    (tmp_path / "keys.xml").write_text(SCENARIO.format(headers=HEADERS, capture=capture))
    with Serving("--log-level", "debug") as server:
        options = (
            "-sf keys.xml -m 1 -i 127.0.0.1 -mi 127.0.0.1 -ci 127.0.0.1 -bind_local -nostdin"
            f" {server.address}"
        )
        subprocess.run(
            [program("sipp"), *options.split()],
            cwd=tmp_path,
            check=True,
            capture_output=True,
            timeout=60,
        )
        eventually(lambda: server.said("incomplete"))
    assert server.said("Keyed") == server.said("menu: Keyed") == 1
