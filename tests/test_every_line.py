"""One account of real speech, through every way in; and the examples of the other end."""

import http.server
import json
import re
import runpy
import signal
import subprocess
import sys
import threading
import urllib.parse
import urllib.request
from functools import partial
from xml.etree import ElementTree

import pytest
from twilio.request_validator import RequestValidator

from portero.config.sources import load
from portero.ivr.lines.listener import free_address
from portero.ivr.lines.sip.addresses import free_ports
from portero.server.trial.line import PAGE
from portero.simulation.load.phone import Phone
from tests.browser import converse, opened
from tests.callers import PIN, ring
from tests.peers import App, call
from tests.sites import SECRET, TWILIO_TOKEN, TWILIO_URL, Api, RealSpeech, site, synthetic
from tests.support import ROOT, eventually, needs_sip


def serving(handler):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    return server


def with_real_speech(api, speak, calls):
    """The owner gets in by each call, and another voice with the right PIN by none."""
    api.enrol(speak, "jackson")
    for make in calls:
        for voice in ("jackson", "george"):
            make(voice)
            api("POST /accounts/1001/unlock")  # so that the voice alone is what keeps them out
    trail = api("GET /accounts/1001/audit")[1]
    verdicts = [each for each in trail if each["event"] in ("granted", "denied")]
    assert [each["event"] for each in verdicts] == ["granted", "denied"] * len(calls)
    assert all("voice" in each["details"]["reason"] for each in verdicts[1::2]), verdicts


@needs_sip
def test_a_voice_enrols_over_http_and_gets_in_on_every_line(engines, corpus, neural):
    speak, sip = RealSpeech(corpus), f"127.0.0.1:{free_ports(1)[0]}"
    bank = serving(partial(http.server.SimpleHTTPRequestHandler, directory=PAGE))
    settings = {
        "sip": {"listen": sip, "trusted": ["127.0.0.1/32"]},
        "lines": {"browser": {"origins": [bank.url]}},
    }
    with bank, site(engines, **settings) as server, opened(f"{bank.url}/call.js") as page:

        def by_sip(voice):
            phone = Phone(sip)
            assert phone.invite(headers="X-Portero-Account: 1001\r\n") == 200
            ring(sip, f"say: {PIN}, repeat", phone, voice=voice, splicer=speak)
            eventually(lambda: not server.calls())

        def by_stand_in(line, voice):
            call(
                server, line, server.api.start(), f"say: {PIN}, repeat", voice=voice, splicer=speak
            )

        def by_browser(voice):
            dial = "async ([url, id]) => { (await import('/call.js')).call(url, id, () => {}) }"
            start = [f"ws://{server.at.browser.listen}", {"conversation": server.api.start()["id"]}]
            page.mouse.click(1, 1)  # a page may play sound only after a click
            converse(page, lambda: page.evaluate(dial, start), speak, voice, PIN)

        stand_ins = [partial(by_stand_in, line) for line in ("audiosocket", "twilio")]
        with_real_speech(server.api, speak, [by_sip, *stand_ins, by_browser])
        bank.shutdown()


def test_the_twilio_example_branches_on_the_outcome(engines, neural, monkeypatch):
    speak = synthetic()
    flow = serving(runpy.run_path(ROOT / "examples/twilio_flow.py")["Flow"])

    def fetch(path, **form):
        form = {"CallSid": "CA1"} | form
        signature = RequestValidator(TWILIO_TOKEN).compute_signature(flow.url + path, form)
        request = urllib.request.Request(
            flow.url + path,
            urllib.parse.urlencode(form).encode(),
            {"X-Twilio-Signature": signature},
        )
        with urllib.request.urlopen(request) as response:
            return ElementTree.parse(response)

    with flow, site(engines) as server:
        for name, value in {
            "FLOW_URL": flow.url,
            "STREAM_URL": TWILIO_URL,
            "PORTERO_API": f"http://{server.api.address}",
            "PORTERO_KEY": SECRET,
            "TWILIO_AUTH_TOKEN": TWILIO_TOKEN,
        }.items():
            monkeypatch.setenv(name, value)
        server.api.enrol(speak, "alto")
        gathered = fetch("/voice").find("Gather").get("action")
        assert fetch(gathered, Digits="*").findtext("Enqueue") == "help-desk"
        twiml = fetch(gathered, Digits="1001")
        assert twiml.find("Connect/Stream").get("url") == TWILIO_URL
        talk = {"id": twiml.find("Connect/Stream/Parameter[@name='conversation']").get("value")}
        then = twiml.findtext("Redirect")
        assert fetch(then).findtext("Enqueue") == "help-desk"
        call(server, "twilio", talk, f"say: {PIN}, repeat", splicer=speak)
        assert fetch(then).findtext("Enqueue") == "verified"
        assert fetch(then, CallSid="CA2").findtext("Enqueue") == "help-desk"
        flow.shutdown()


def test_the_api_takes_the_requests_of_the_example_dialplan(engines):
    bodies = re.findall(r"Set\(REQUEST=(.*)\)", (ROOT / "examples/extensions.conf").read_text())
    with site(engines) as server:
        requests = [json.loads(re.sub(r"\$\{\w+}", "1001", body)) for body in bodies]
        assert [server.api("POST /conversations", each)[0] for each in requests] == [201, 201]


@pytest.mark.live
def test_the_page_about_the_api_needs_no_internet(engines):
    with site(engines) as server, opened(f"http://{server.api.address}/docs") as page:
        page.wait_for_selector("[data-path='/conversations/{id}/audio']")
        assert all(url.startswith(f"http://{server.api.address}/") for url in page.fetched)


def test_serve_runs_without_sip_and_lets_a_call_finish_after_sigterm(home, engines):
    api = Api(free_address())
    (home / "portero.toml").write_text(
        f'[http]\nlisten = "{api.address}"\ntoken = "{SECRET}"\n'
        f'[lines.browser]\nlisten = "{free_address()}"\norigins = []\n'
    )
    command = [sys.executable, "-m", "portero", "serve", "--no-sip"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if "ready" in line)
            assert "10 browser lines" in ready and "sip:" not in ready
            process.at, talk = load().lines, api.start()
            with App(process, talk["id"], origin=None) as peer:
                peer.wait_for_prompt()
                process.send_signal(signal.SIGTERM)
                assert "1 calls to finish" in next(x for x in process.stderr if "stopping" in x)
                assert api("GET /ready")[0] == 503
                peer.press("0")
                eventually(lambda: peer.listen(0.1) or peer.told.count("prompt") == 2)
            assert process.wait(60) == 0
        finally:
            process.kill()
