"""SIPp as the caller. It cannot listen, so its whole side of a call is a capture made before."""

import struct
import subprocess

import dpkt
import numpy as np

from portero.codecs.audio import frames, silence
from portero.simulation.load.phone import Phone
from tests.support import program

_HEADERS = """Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
From: <sip:sipp@[local_ip]>;tag=1
To: <sip:en@[remote_ip]>[peer_tag_param]
Call-ID: [call_id]
Max-Forwards: 70
Contact: <sip:sipp@[local_ip]:[local_port]>"""
_OFFER = """v=0
o=- 1 {version} IN IP4 [local_ip]
s=-
c=IN IP4 {address}
t=0 0
m=audio [media_port+{moved}] RTP/AVP 0 101
a=rtpmap:101 telephone-event/8000
a={direction}"""


class CapturingPhone(Phone):
    """Writes down the packets that a phone would send."""

    def __init__(self):
        super().__init__("127.0.0.1:9")
        self.close()
        self.now, self.packets = 0, []

    def send(self, kind, stamp, payload):
        header = struct.pack("!BBHII", 0x80, kind, len(self.packets) + 1, stamp, 1)
        self.packets.append((self.now, header + payload))

    def say(self, audio):
        for frame in frames(np.pad(audio, (0, 159))):
            self.speak(frame)
            self.now += 0.02

    def key(self, keys):
        for each in keys:
            self.press(each)
            self.say(silence(0.4))

    def save(self, path):
        with path.open("wb") as file:
            writer = dpkt.pcap.Writer(file)
            for time, rtp in self.packets:
                udp = dpkt.udp.UDP(sport=4000, dport=4000, ulen=8 + len(rtp), data=rtp)
                ip = dpkt.ip.IP(p=dpkt.ip.IP_PROTO_UDP, data=udp)
                writer.writepkt(dpkt.ethernet.Ethernet(data=ip), 1 + time)
        return path


class Scenario:
    def __init__(self, **first_offer):
        self._steps, self._sequence = [], 0
        self.offer(**first_offer)

    def offer(self, direction="sendrecv", late=0, address="[media_ip]", moved=0):
        body = _OFFER.format(
            version=self._sequence + 1, direction=direction, address=address, moved=moved
        )
        self._ask("INVITE", body, "application/sdp").pause(late)
        self._send("ACK")
        return self

    def info(self, keys):
        for key in keys:
            self._ask("INFO", f"Signal={key}\nDuration=100", "application/dtmf-relay").pause(0.3)
        return self

    def play(self, capture, seconds):
        self._steps.append(f'<nop><action><exec play_pcap_audio="{capture}"/></action></nop>')
        return self.pause(seconds)

    def pause(self, seconds):
        if seconds:
            self._steps.append(f'<pause milliseconds="{round(1000 * seconds)}"/>')
        return self

    def run(self, address, folder):
        """Ends with a BYE, unless Portero has hung up by then."""
        self._ask("BYE")
        path = folder / f"{id(self)}.xml"
        path.write_text(
            f'<?xml version="1.0"?><scenario name="a">{"".join(self._steps)}</scenario>'
        )
        options = "-m 1 -aa -i 127.0.0.1 -mi 127.0.0.1 -ci 127.0.0.1 -bind_local -nostdin"
        command = [program("sipp"), "-sf", path, *options.split(), address]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=90)
        assert done.returncode in (0, 1), done.stderr

    def _ask(self, method, body="", kind=""):
        self._sequence += 1
        self._send(method, body, kind)
        routes = ' rrs="true"' * (self._sequence == 1)
        self._steps.append(f'<recv response="100" optional="true"/><recv response="200"{routes}/>')
        return self

    def _send(self, method, body="", kind=""):
        first = "sip:en@[remote_ip]:[remote_port] SIP/2.0"
        lines = [
            f"{method} " + ("[next_url] SIP/2.0\n[routes]" if self._steps else first),
            _HEADERS,
            f"CSeq: {self._sequence} {method}",
            *([f"Content-Type: {kind}"] if kind else []),
            f"Content-Length: [len]\n\n{body}",
        ]
        self._steps.append("<send><![CDATA[\n{}\n]]></send>\n".format("\n".join(lines)))
