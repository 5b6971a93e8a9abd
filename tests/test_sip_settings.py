"""What Portero takes from an INVITE, and which SIP settings it refuses."""

import json

import pytest

from portero.config.settings import Settings
from portero.errors import PorteroError
from portero.ivr.lines.sip import checks, layout
from portero.ivr.lines.sip.call_info import call_info
from portero.ivr.lines.sip.invite import Invite, summarise
from tests.support import needs_sip, program

SITE = Settings(sip={"trusted": "10.0.1.0/24"}, dialled={"900123456": {}, "+442079460000": {}})
PASSED = {"account": "1001", "purpose": "change_pin", "language": "es", "reference": "order 7"}
BY_HEADER = "".join(f"X-Portero-{name}: {value}\r\n" for name, value in PASSED.items())
IN_THE_ADDRESS = "".join(f";{name}={value}" for name, value in PASSED.items()).replace(" ", "%20")


def info(uri="sip:en@x", headers="", source="10.0.1.9"):
    message = f"INVITE {uri} SIP/2.0\r\ni: abc@x\r\n{headers}\r\n".encode()
    return call_info("id", Invite(**json.loads(summarise(message, f"{source}:5060"))), SITE)


@pytest.mark.parametrize(
    "invite",
    [("sip:en@x", BY_HEADER), (f"sip:en@x{IN_THE_ADDRESS}",), (f"sip:en{IN_THE_ADDRESS}@x",)],
)
def test_only_a_trusted_ivr_can_pass_what_it_knows(invite):
    trusted, other = info(*invite), info(*invite, source="10.0.2.9")
    assert {name: getattr(trusted, name) for name in PASSED} == PASSED
    assert not any(getattr(other, name) for name in PASSED)
    assert (other.dialled, other.sip_call_id) == ("en", "abc@x")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("account", "1001%0A"),
        ("account", "1" * 13),
        ("purpose", "erase"),
        ("language", "../en"),
        ("reference", "a%0D%0Ab"),
        ("reference", "x" * 201),
    ],
)
def test_a_bad_value_is_left_out_and_the_log_says_so(caplog, name, value):
    assert not getattr(info(f"sip:en@x;{name}={value}"), name)
    assert f"ignored the {name}: it should be" in caplog.text


@pytest.mark.parametrize(
    ("uri", "to", "route"),
    [
        ("sip:+900123456@x", "", "900123456"),
        ("sip:%2B34900123456@x;user=phone", "", "900123456"),
        ("sip:0034900123456@x", "", "900123456"),
        ("tel:+44-20-7946-0000", "", "+442079460000"),
        ("sip:02079460000@x", "", "+442079460000"),
        ("sip:trunk7@x", "<sip:900123456@x>", "900123456"),
        ("sip:x", "sip:+34900123456@x", "900123456"),
        ("sip:es@x", "<sip:900123456@x>", "es"),
        ("sip:123456@x", "", "123456"),
        ("sip:+34910123456@x", "", "+34910123456"),
    ],
)
def test_the_dialled_number_finds_its_route_in_any_spelling(uri, to, route):
    assert info(uri, f"t: {to}\r\n").dialled == route


@pytest.mark.parametrize(
    "headers",
    [
        "From: <sip:+34600123456@x>;tag=1",
        "f: sip:%2B34600123456@x;tag=1",
        "From: <tel:+34600123456;cpc=ordinary>",
        'From: "<sip:666@x>"\r\n\t<sip:+34600123456;npdi@x;user=phone>',
        "From: <sip:anonymous@x>\r\nP-Asserted-Identity: <sip:+34600123456@x>",
        "From: <sip:666@x>\r\nP-Asserted-Identity: <sip:ana@x>, <tel:+34600123456>",
    ],
)
def test_the_callers_number_is_found_wherever_it_is(headers):
    assert info(headers=f"{headers}\r\n").caller == "+34600123456"


def bridge_to(target):
    return {"dialled": {"1": {"transfer": "bridge", "service": target}}}


@needs_sip
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sip": {"listen": "10.0.0.5:5060", "allow": "10.0.1.0/24"}}, "off loopback. Kamailio"),
        ({"sip": {"lines": 5}}, "over 4. Kamailio"),
        (bridge_to("sip:a@b;transport=tcp"), "over TCP. Kamailio"),
        (bridge_to("sips:a@b"), "UDP or TCP only"),
    ],
)
def test_what_cannot_work_without_kamailio_is_refused(monkeypatch, settings, message):
    monkeypatch.setattr(layout, "find_kamailio", lambda: None)
    with pytest.raises(PorteroError, match=message):
        checks.check_sip(Settings(**settings))


@needs_sip
def test_a_certificate_is_checked_before_kamailio_is_started(tls):
    program("kamailio")
    checks.check_sip(Settings(sip={"tls": tls}))
    with pytest.raises(PorteroError, match="should be a certificate"):
        checks.check_sip(Settings(sip={"tls": tls | {"key": tls["certificate"]}}))
