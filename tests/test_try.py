"""`portero try` in Chromium."""

import signal
import subprocess
import sys
import urllib.error
import urllib.request

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from portero.codecs.audio import silence
from portero.config.sources import given
from portero.ivr.lines.listener import free_address
from portero.server.trial.site import TrialSite
from tests.browser import converse, opened
from tests.callers import PIN
from tests.sites import RealSpeech, wav


@pytest.fixture
def url(engines, home):
    address = free_address()
    with TrialSite(given({"dialogue": {"languages": ["en"]}}, home), address, engines).running():
        yield f"http://{address}"


@pytest.mark.live
def test_a_newcomer_enrols_and_gets_in_by_keyboard_and_a_friend_fails(url, corpus, neural):
    speak = RealSpeech(corpus)
    with opened(url) as page:
        page.keyboard.type(PIN)
        for voice, outcome, step in [
            ("jackson", "enrolled", "Get in"),
            ("jackson", "granted", "Let a friend try"),
            ("george", "denied", "Explore the whole menu"),
        ]:
            assert (
                converse(page, lambda: page.keyboard.press("Enter"), speak, voice, PIN) == outcome
            )
            assert page.inner_text("label:has(:checked) strong") == step
        denied, granted = page.locator("#verdicts li").all_inner_texts()
        assert "Wrong voice." in denied
        assert granted.startswith("Granted") and "against a threshold" in granted

        page.click("#call")
        page.wait_for_selector("#caption:has-text('To sign in')")
        page.click("#keypad :text('1')")
        page.wait_for_selector("#caption:has-text('account number')")
        page.keyboard.press("Escape")
        page.wait_for_selector("#status:has-text('Ready')")
        assert all(each.startswith(url) for each in page.fetched)


@pytest.mark.live
def test_a_narrow_page_says_what_to_do_about_a_weak_pin_and_a_silent_microphone(url):
    with opened(url, viewport={"width": 320, "height": 640}) as page:
        for pin, advice in [("123456", "too easy to guess"), (PIN, "not muted")]:
            page.keyboard.type(pin)
            page.click("#call")
            page.wait_for_selector(f"#notice:has-text('{advice}')")
        assert page.evaluate("() => document.documentElement.scrollWidth") == 320


@pytest.mark.live
def test_a_pin_is_understood_through_chromiums_own_capture(url, corpus, tmp_path):
    """With its echo cancellation and gain control, which the other tests' microphone skips."""
    speech = np.concatenate([silence(3), RealSpeech(corpus)(PIN, "jackson"), silence(2)])
    (tmp_path / "pin.wav").write_bytes(wav(speech))
    flags = [f"--use-fake-{each}-for-media-stream" for each in ("device", "ui")]
    flags.append(f"--use-file-for-fake-audio-capture={tmp_path / 'pin.wav'}")
    with opened(url, microphone=False, flags=flags) as page:
        page.keyboard.type(PIN)
        page.click("#call")
        page.wait_for_selector("#caption:text-is('Please say it once more.')")


def test_it_says_what_to_do_when_the_microphone_is_refused(url):
    refusing = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream=deny"]
    with opened(url, microphone=False, flags=refusing) as page:
        page.click("#call")
        page.wait_for_selector("#notice:has-text('Allow it for this page')")
        assert page.inner_text("#call") == "Call"


def test_the_command_prints_an_address_that_no_other_site_can_use(home, engines):
    command = [sys.executable, "-m", "portero", "try"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with urllib.request.urlopen(url) as page:
                assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
            for path, headers, status in [
                ("/", {"Host": "rebound.example"}, 403),
                ("/../line.py", {}, 404),
            ]:
                with pytest.raises(urllib.error.HTTPError, match=str(status)):
                    urllib.request.urlopen(urllib.request.Request(url + path, None, headers))
            for origin in ("https://elsewhere.example", "http://127.0.0.1:1", "null"):
                with pytest.raises(InvalidStatus, match="403"):
                    connect(url.replace("http", "ws"), origin=origin, proxy=None).__enter__()
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, list(home.iterdir())) == (0, [])
