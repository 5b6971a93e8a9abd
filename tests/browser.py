import json
import os
import subprocess
import tempfile
from contextlib import contextmanager

from portero.codecs.audio import RATE
from tests.support import program

QUIET = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def shown(page):
    """The page as Chromium has built it. It must load without a complaint."""
    with tempfile.TemporaryDirectory() as profile:
        flags = QUIET + ["--no-sandbox"] * (os.geteuid() == 0)
        command = [
            program("chromium"),
            *flags,
            f"--user-data-dir={profile}",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            "--dump-dom",
            page.as_uri(),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert ":CONSOLE" not in done.stderr, done.stderr
    return done.stdout


# Chromium's own fake microphone plays one file, which could not answer random digits. This one is
# a real audio stream that plays what the test says, so all after `getUserMedia` is the page's own.
_MICROPHONE = f"""
navigator.mediaDevices.getUserMedia = async () => {{
  await window.room?.close();
  const context = (window.room = new AudioContext({{ sampleRate: {RATE} }}));
  const microphone = context.createMediaStreamDestination();
  window.say = (samples) => {{
    const buffer = new AudioBuffer({{ length: samples.length, sampleRate: {RATE} }});
    buffer.copyToChannel(Float32Array.from(samples), 0);
    const source = new AudioBufferSourceNode(context, {{ buffer }});
    source.connect(microphone);
    source.start();
  }};
  return microphone.stream;
}};
"""
# Counts the prompts, and keeps the last message of each type.
_WIRETAP = """
window.last = {}, window.prompts = 0;
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    last = {};
    this.addEventListener("close", () => (last.closed = true));
    this.addEventListener("message", ({ data }) => {
      if (typeof data === "string") last[JSON.parse(data).type] = JSON.parse(data);
      else prompts++, (last.over = performance.now() + data.byteLength / 16);
    });
  }
};
"""


@contextmanager
def opened(url, *, microphone=True, flags=(), **options):
    """A page in Chromium, which can reach only loopback. Its scripts must not fail."""
    from playwright.sync_api import sync_playwright

    flags = [*QUIET, *flags, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        page, errors = browser.new_page(**options), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.fetched = []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.add_init_script(_WIRETAP + _MICROPHONE * microphone)
        page.goto(url)
        yield page
        browser.close()
    assert not errors


def converse(page, dial, speak, voice, pin):
    """Call with `dial`, and answer each question aloud when it ends. Returns the outcome."""
    heard = page.evaluate("() => (last = {}, prompts)")
    dial()
    while True:
        asked = f"prompts > {heard} && performance.now() > last.over + 300"
        page.wait_for_function(f"() => last.closed || {asked}", polling=100)
        heard, last = page.evaluate("() => [prompts, last]")
        if "closed" in last:
            return last["ended"]["outcome"]
        if last["prompt"]["digits"] or last["prompt"]["text"].endswith(_ASKS_FOR_PIN):
            speech = speak(last["prompt"]["digits"] or pin, voice)
            page.evaluate("(text) => say(JSON.parse(text))", json.dumps(speech.tolist()))


_ASKS_FOR_PIN = ("say your PIN.", "new PIN aloud.", "once more.")
