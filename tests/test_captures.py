"""However a call was captured, it holds the same audio and keys."""

import random
import struct

import dpkt
import numpy as np
import pytest

from portero.codecs.audio import RATE, silence
from portero.errors import PorteroError
from portero.replay.recorded_call import read_call
from tests.captures import ETHERNET, datagrams, ip, over_udp, udp, write_capture
from tests.support import SHARED

NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, 2 * RATE).astype(np.float32)
CALL = list(datagrams(NOISE, silence(0.5), {20: "1", 40: "0", 50: "0", 70: "#"}))


def assert_is_the_call(path):
    recorded = read_call(path)
    assert (recorded.info.dialled, recorded.info.caller) == ("en", "601")
    assert "".join(key.key for _, key in recorded.keys) == "100#"
    assert np.allclose(recorded.caller[: len(NOISE)], NOISE, atol=0.01)


def tunnel(protocol, header):
    return 1, lambda packet: ETHERNET + ip(protocol, header + packet)


def udp_tunnel(port, header):
    return 1, lambda packet: ETHERNET + ip(17, udp(port, header + packet))


def link(number, header):
    return number, header.__add__


LINKS = {
    "ethernet": link(1, ETHERNET),
    "two vlans": link(1, bytes(12) + bytes.fromhex("88a80007 81000008 0800")),
    "mpls": link(1, bytes(12) + bytes.fromhex("8847 00001140")),
    "pppoe": link(1, bytes(12) + bytes.fromhex("8864 110000010000 0021")),
    "raw": link(101, b""),
    "sll": link(113, bytes(14) + b"\x08\x00"),
    "sll2": link(276, b"\x08\x00" + bytes(18)),
    "ip in ip": tunnel(4, b""),
    "gre": tunnel(47, bytes.fromhex("20000800 00000001")),
    "erspan": tunnel(47, bytes.fromhex("100088be") + bytes(12) + ETHERNET),
    "vxlan": udp_tunnel(4789, b"\x08" + bytes(7) + ETHERNET),
    "geneve": udp_tunnel(6081, b"\x01" + bytes(11) + ETHERNET),
    "gtp": udp_tunnel(2152, bytes.fromhex("34ff0000 00000001 00000085 01100100")),
    "tzsp": udp_tunnel(37008, bytes.fromhex("01000001 00 0a01ff 01") + ETHERNET),
}


@pytest.mark.parametrize("kind", LINKS)
def test_on_any_link_and_in_any_tunnel(tmp_path, kind):
    assert_is_the_call(write_capture(tmp_path / "call.pcap", CALL, *LINKS[kind]))


@pytest.mark.parametrize("name", ["call.pcapng", "call.wav", "call"])
def test_under_any_name(tmp_path, name):
    assert_is_the_call(write_capture(tmp_path / name, CALL))


def test_with_repeated_and_reordered_packets(tmp_path):
    rng = random.Random(0)
    late = [each._replace(time=each.time + 0.05 * (rng.random() < 0.1)) for each in CALL[3:]]
    assert_is_the_call(
        write_capture(tmp_path / "call.pcap", CALL[:3] + late + rng.sample(late, 50))
    )


def in_fragments(datagram):
    """The last comes first."""
    whole = udp(datagram.port, datagram.payload)
    return [
        ip(17, whole[at : at + 96], datagram.from_caller, offset=at // 8, mf=at + 96 < len(whole))
        for at in reversed(range(0, len(whole), 96))
    ]


def with_sip_in_tcp_segments(datagram):
    """Out of order, and one of them twice."""
    if datagram.port != 5060:
        return over_udp(datagram)
    segments = [
        dpkt.tcp.TCP(sport=5060, dport=5060, seq=at, data=datagram.payload[at : at + 200])
        for at in (0, 400, 200, 200)
    ]
    return [ip(6, bytes(segment), datagram.from_caller) for segment in segments]


@pytest.mark.parametrize("carry", [in_fragments, with_sip_in_tcp_segments])
def test_in_pieces(tmp_path, carry):
    assert_is_the_call(write_capture(tmp_path / "call.pcap", CALL, carry=carry))


def restamped(datagram, change):
    stamp = (int.from_bytes(datagram.payload[4:8]) + change) % 2**32
    return datagram._replace(
        payload=datagram.payload[:4] + stamp.to_bytes(4) + datagram.payload[8:]
    )


@pytest.mark.parametrize("jump", [-400_000, -800, 4000, 2**31 - 9000])
def test_when_the_timestamps_jump(tmp_path, jump):
    packets = [restamped(each, jump) if each.time > 1.3 else each for each in CALL]
    assert_is_the_call(write_capture(tmp_path / "call.pcap", packets))


def test_when_the_end_packets_of_a_key_are_restamped(tmp_path):
    ends = [each for each in CALL if each.payload[1] == 96]
    again = [restamped(each, step) for each in ends for step in (160, 320)]
    assert_is_the_call(write_capture(tmp_path / "call.pcap", CALL + again))


@pytest.mark.parametrize("name", ["call.pcap", "call.pcapng"])
def test_with_its_last_packet_cut(tmp_path, caplog, name):
    path = write_capture(tmp_path / name, [*CALL, CALL[2]._replace(time=3)])
    path.write_bytes(path.read_bytes()[:-50])
    assert_is_the_call(path)
    assert caplog.text.count("cut short") == 1


@pytest.mark.parametrize(("name", "at"), [("call.pcap", 32), ("call.pcapng", 4)])
def test_a_capture_that_claims_gigabytes_is_refused(tmp_path, name, at):
    data = write_capture(path := tmp_path / name, CALL).read_bytes()
    path.write_bytes(data[:at] + struct.pack("I", 4_000_000_000) + data[at + 4 :])
    with pytest.raises(PorteroError, match=r"claims 3?,?[\d,]{11,} bytes"):
        read_call(path)


@pytest.mark.parametrize(
    ("name", "kind", "carry"),
    [
        ("call.pcap", "ethernet", with_sip_in_tcp_segments),
        ("call.pcapng", "erspan", over_udp),
        ("call.pcap", "gtp", in_fragments),
    ],
)
def test_a_damaged_capture_is_read_or_refused(tmp_path, name, kind, carry):
    path = write_capture(tmp_path / name, CALL[:8] + CALL[22:26], *LINKS[kind], carry)
    data, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(data[: rng.choice([len(data), rng.randrange(20, len(data))])])
        for _ in range(rng.randrange(1, 30)):
            damaged[rng.randrange(4, len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(damaged)
        try:
            assert len(read_call(path, call=1).caller) < 601 * RATE
        except PorteroError:
            refused += 1
    assert 0 < refused < 300


def test_captures_from_the_field_hold_what_the_plain_one_does():
    if not (folder := SHARED / "cases/captures").is_dir():
        pytest.skip("the field captures are not beside the project")
    plain = read_call(folder / "plain.pcap").caller[: 4 * RATE]
    for path in folder.iterdir():
        recorded = read_call(path, call=1)
        keys = "".join(key.key for _, key in recorded.keys)
        assert keys == "437915" or np.array_equal(recorded.caller[: 4 * RATE], plain), path.name
