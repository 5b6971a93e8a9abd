"""Whatever a carrier sends, with Kamailio in front and without it."""

import logging
import socket
from contextlib import ExitStack, closing

import pytest
from aiosipua import SipMessage, parse_sdp

from portero.ivr.lines.sip.addresses import free_ports
from portero.simulation.load.phone import SDP, Phone, bound
from tests.lines import Lines, assert_audio_both_ways, proxy_at, status, talk_until
from tests.support import eventually, needs_sip

pytestmark = needs_sip

KEY = "a=crypto:{} AES_CM_128_HMAC_SHA1_80 inline:" + "k" * 40 + "\r\n"


@pytest.fixture(scope="module")
def alone():
    with Lines() as running:
        yield running


@pytest.fixture(scope="module")
def kamailio():
    with Lines(kamailio=True) as running:
        yield running


@pytest.fixture(params=["alone", "kamailio"])
def lines(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "portero")
    return lambda text: eventually(lambda: caplog.text.count(text))


def without_a_session_address(offer):
    address = "c=IN IP4 127.0.0.1\r\n"
    return offer.replace(address, "").replace("a=rtcp", f"{address}a=rtcp")


ODD_OFFERS = {
    "a dead fax line": lambda sdp: without_a_session_address(sdp) + "m=image 0 udptl t38\r\n",
    "video first": lambda sdp: sdp.replace("m=", "m=video 9 RTP/AVP 97\r\nm="),
    "fax first": lambda sdp: sdp.replace("m=", "m=image 9 udptl t38\r\nm="),
    "dead audio first": lambda sdp: sdp.replace("m=", "m=audio 0 RTP/AVP 8\r\nm="),
    "an empty session name": lambda sdp: sdp.replace("s=-", "s="),
    "no times": lambda sdp: sdp.replace("t=0 0\r\n", ""),
    "bare line feeds": lambda sdp: sdp.replace("\r\n", "\n"),
    "unknown codecs first": lambda sdp: sdp.replace("AVP 0", "AVP 4 96 97 0"),
    "long packets": lambda sdp: sdp + "a=ptime:40\r\n",
}


@pytest.mark.parametrize("change", ODD_OFFERS.values(), ids=ODD_OFFERS)
def test_an_odd_offer_is_answered(lines, change):
    phone = Phone(lines.address)
    with lines.call(phone, change(phone.offer())) as (_, call):
        assert_audio_both_ways(phone, call)


def test_an_offer_beside_isup_in_a_multipart_body_is_answered(lines):
    with closing(Phone(lines.address)) as phone:
        parts = {"application/sdp": phone.offer(), "application/isup": "\x01\x00\x49\x00"}
        body = "".join(
            f"--b\r\nContent-Type: {kind}\r\n\r\n{part}\r\n" for kind, part in parts.items()
        )
        answer = phone.ask(
            "INVITE", f"{body}--b--\r\n", "Content-Type: multipart/mixed;boundary=b\r\n"
        )
        assert answer.status_code == 200
        phone.acknowledge(answer)
        assert_audio_both_ways(phone, lines.answered())


@pytest.mark.parametrize("answer_is_good", [True, False])
def test_an_invite_with_no_offer_gets_one(lines, answer_is_good):
    with closing(Phone(lines.address)) as phone:
        offer = phone.ask("INVITE")
        assert {"PCMA", "PCMU"} < {
            each.encoding_name for each in parse_sdp(offer.text).audio.codecs
        }
        answer = phone.offer().replace("101", offer.text.split(" telephone-event/8000")[0][-3:])
        phone.acknowledge(offer, answer if answer_is_good else answer.replace("AVP 0", "AVP 4"))
        if answer_is_good:
            assert_audio_both_ways(phone, lines.answered())
        else:
            talk_until(phone, lambda _: phone.received("BYE"))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("AVP 0", "AVP 4", "none of the codecs PCMA, PCMU"),
        ("c=IN IP4 127.0.0.1", "c=IN IP6 ::1", "no IPv4 address"),
        ("m=audio", "m=video", "no audio"),
        ("RTP/AVP", "RTP/SAVP", "needs SRTP"),
    ],
)
def test_the_log_says_why_an_offer_is_refused(lines, logged, old, new, reason):
    with closing(Phone(lines.address)) as phone:
        assert phone.invite(phone.offer().replace(old, new)) == 488
    assert logged(reason) == 1


def test_the_log_says_that_srtp_is_required(logged):
    with Lines(srtp="required") as lines:
        assert status(lines.address) == 488
        assert logged('sip.srtp is "required"') == 1


def test_srtp_is_on_by_default_only_behind_kamailio(lines):
    phone = Phone(lines.address)
    with closing(phone):
        answer = phone.invite(phone.offer().replace("AVP", "SAVP") + KEY.format(1))
        assert answer == (200 if lines.listener.proxy else 488)
        if answer == 200:
            lines.answered()


def test_a_refused_new_offer_leaves_the_call_as_it_was(lines):
    with lines.call() as (phone, call):
        fax = phone.offer().partition("m=")[0] + "m=audio 0 RTP/AVP 0\r\nm=image 9 udptl t38\r\n"
        assert phone.invite(fax) == 488
        assert_audio_both_ways(phone, call)


def test_an_ack_with_no_tag_and_a_contact_that_is_no_sip_address_do_no_harm(lines):
    with lines.call() as (phone, call):
        with closing(Phone(lines.address)) as other:
            other.contact = "tel:1"
            assert other.invite() == 400
        tagged, phone.to_header = phone.to_header, phone.to_header.partition(";tag")[0]
        assert phone.ask("OPTIONS").status_code == 200
        phone.request("ACK")
        phone.to_header = tagged
        assert_audio_both_ways(phone, call)


def padding(size):
    return "".join(f"X-Padding-{n}: {'x' * 83}\r\n" for n in range(size // 100))


def test_a_large_invite_is_trimmed_by_kamailio_up_to_a_limit(kamailio):
    with kamailio.call(None, "", padding(15_000)) as (phone, call):
        assert_audio_both_ways(phone, call)
    assert status(kamailio.address, "", padding(17_000)) == 513


def test_without_kamailio_a_large_invite_gets_513(alone, logged):
    assert status(alone.address, "", padding(5000)) == 513
    assert logged("over 3,999 bytes")


OUT_OF_BOUNDS = {
    "keys": ("a=crypto:1\r\n" * 70, SDP, 488),
    "ptime": ("a=ptime:4294967\r\n", SDP, 488),
    "ptime with no colon": ("a=ptime 4294967\r\n", SDP, 488),
    "a null": ("a=x:\0\r\n", SDP, 400),
    "a hidden header": ("", f"Allow: ACK\rX-Portero-Source: 10.0.0.1\r\n{SDP}", 400),
    "multipart": ("", f"{SDP}c:\r\n multipart/related;boundary=b\r\n", 415),
}


@pytest.mark.parametrize(("more", "headers", "refusal"), OUT_OF_BOUNDS.values(), ids=OUT_OF_BOUNDS)
def test_kamailio_passes_on_no_offer_that_is_out_of_bounds(kamailio, more, headers, refusal):
    with closing(Phone(kamailio.address)) as phone:
        assert phone.ask("INVITE", phone.offer() + more, headers).status_code == refusal
    with kamailio.call() as (phone, call):
        for method in ("INVITE", "UPDATE"):
            answer = phone.ask(method, phone.offer() + more, headers)
            assert (answer.status_code, answer.get_header("Server")) == (refusal, "Portero")
        assert_audio_both_ways(phone, call)


@pytest.mark.parametrize("method", ["INVITE", "UPDATE"])
def test_a_session_timer_is_refreshed(lines, method):
    timer = "Supported: timer\r\nSession-Expires: 90;refresher=uac\r\n"
    with lines.call(None, "", timer) as (phone, call):
        body, kind = (phone.offer(), SDP) if method == "INVITE" else ("", "")
        answer = phone.ask(method, body, timer + kind)
        assert answer.get_header("Session-Expires") == "90;refresher=uac"
        if body:
            phone.acknowledge(answer)
        assert_audio_both_ways(phone, call)
    assert not call.holds


class TcpSocket(socket.socket):
    """Stands in for a phone's UDP socket. On loopback, each read is one message."""

    def sendto(self, message, _):
        self.sendall(message.replace(b"SIP/2.0/UDP", b"SIP/2.0/TCP", message[:4] != b"SIP/"))

    def recvfrom(self, size):
        head = self.recv(size, socket.MSG_PEEK).partition(b"\r\n\r\n")[0]
        return self.recv(len(head) + 4 + SipMessage.parse(head).content_length), None


@pytest.mark.parametrize("scheme", ["sip", "sips"])
def test_a_call_over_tcp_is_answered_and_hung_up(kamailio, scheme):
    class OverTcp(Phone):
        def request(self, *arguments):
            self.target = self.target.replace("sip:en", f"{scheme}:en")
            self.contact = self.contact.replace("sip:", f"{scheme}:")
            return super().request(*arguments)

    phone = OverTcp(kamailio.address)
    phone.sip = TcpSocket()
    phone.sip.connect(phone.server)
    phone.sip.setblocking(False)
    with kamailio.call(phone) as (_, call):
        assert_audio_both_ways(phone, call)
        call.hang_up()
        talk_until(phone, lambda _: phone.received("BYE"))


@pytest.mark.parametrize("behind_kamailio", [False, True])
def test_options_says_whether_the_host_takes_calls(behind_kamailio):
    with Lines(kamailio=behind_kamailio) as lines, closing(Phone(lines.address)) as phone:
        phone.max_forwards = 0
        assert phone.ask("OPTIONS").status_code == 200
        lines.listener.drain()
        eventually(lambda: phone.ask("OPTIONS").status_code == 503)
        assert status(lines.address) == 486


@pytest.mark.parametrize("count", [4, 10])
def test_when_all_lines_are_busy_a_caller_gets_busy_and_a_freed_line_is_used(count):
    with Lines(kamailio=count > 4, lines=count) as lines, ExitStack() as stack:
        phones = [stack.enter_context(closing(Phone(lines.address))) for _ in range(count)]
        assert [phone.invite() for phone in phones] == [200] * count
        assert status(lines.address) == 486
        phones[0].ask("BYE")
        assert status(lines.address) == 200


@pytest.mark.parametrize("behind_kamailio", [False, True])
def test_only_the_networks_allowed_may_call(behind_kamailio):
    with Lines(kamailio=behind_kamailio, allow="127.0.0.2/32") as lines:
        assert status(lines.address) == 403


def test_a_caller_cannot_name_another_source_address(lines):
    with lines.call(None, "", "X-Portero-Source: 10.0.0.1\r\n") as (_, call):
        assert call.invite.address == "127.0.0.1"


def test_a_caller_cannot_make_portero_dial_out(lines):
    with lines.call() as (phone, call), bound() as target:
        refer_to = "Refer-To: <sip:x@{}:{}>\r\n".format(*target.getsockname())
        assert phone.ask("REFER", headers=refer_to).status_code == 403
        assert_audio_both_ways(phone, call)
        with pytest.raises(BlockingIOError):
            target.recv(100)


REGISTRAR = """#!KAMAILIO
loadmodule "tm.so"
loadmodule "sl.so"
loadmodule "pv.so"
loadmodule "textops.so"
loadmodule "auth.so"
loadmodule "usrloc.so"
loadmodule "registrar.so"
request_route {
    if (is_method("OPTIONS")) {
        sl_send_reply("200", "OK");
    } else if (!is_method("REGISTER")) {
        lookup("location");
        t_relay();
    } else if (pv_www_authenticate("pbx", "open sesame", "0")) {
        save("location");
    } else {
        www_challenge("pbx", "1");
    }
}
"""


@pytest.mark.parametrize("behind_kamailio", [False, True])
def test_it_registers_with_digest_and_is_called_through_the_pbx(tmp_path, logged, behind_kamailio):
    pbx = f"127.0.0.1:{free_ports(1)[0]}"
    (tmp_path / "pbx.cfg").write_text(REGISTRAR)
    account = {"uri": f"sip:en@{pbx}", "registrar": f"sip:{pbx}"}
    account |= {"user": "en", "password": "open sesame"}
    with (
        proxy_at(pbx, tmp_path, "-f", tmp_path / "pbx.cfg"),
        Lines(kamailio=behind_kamailio, registration=account) as lines,
    ):
        logged("registration: 200")
        with lines.call(Phone(pbx)) as (phone, call):
            assert_audio_both_ways(phone, call)
