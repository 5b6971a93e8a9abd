"""A server in the test's own process, with its API and every line that needs no pjsua2."""

import io
import itertools
import json
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from portero.codecs import files
from portero.codecs.audio import RATE, at_level, silence
from portero.config.settings import default_home
from portero.config.sources import given
from portero.ivr.lines.listener import free_address
from portero.languages.language import language
from portero.server.server import Server
from portero.simulation.voices import Splicer
from tests.callers import PIN

SECRET = "a secret of at least 24 characters"
TWILIO_URL, TWILIO_TOKEN = "wss://voice.bank.example/twilio", "12345"
ORIGIN = "http://localhost"


def wav(audio):
    soundfile.write(file := io.BytesIO(), audio, RATE, format="WAV")
    return file.getvalue()


class Api:
    def __init__(self, address):
        self.address, self.bearer = address, SECRET

    def __call__(self, route, body=None, bearer=None, **headers):
        """Returns the status and the reply. A body that is not bytes goes as JSON."""
        method, path = route.split()
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        headers = {
            "Authorization": f"Bearer {self.bearer if bearer is None else bearer}",
            "Content_Type": "application/json",
        } | headers
        request = urllib.request.Request(
            f"http://{self.address}{path}",
            body,
            {name.replace("_", "-"): value for name, value in headers.items()},
            method=method,
        )
        try:
            response = urllib.request.urlopen(request, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read().decode()
            return response.status, json.loads(text) if text[:1] in ("{", "[") else text

    def start(self, purpose="verify", **fields):
        account = {} if purpose == "menu" else {"account": "1001"}
        status, talk = self("POST /conversations", {"purpose": purpose} | account | fields)
        assert status == 201, talk
        return talk

    def read(self, talk):
        return self(f"GET /conversations/{talk['id']}")[1]

    def answer(self, talk, audio, **headers):
        status, talk = self(f"POST /conversations/{talk['id']}/audio", wav(audio), **headers)
        assert status == 200, talk
        return talk

    def converse(self, talk, speak, voice, pin=PIN):
        while ask := talk["ask"]:
            talk = self.answer(talk, speak(ask["digits"] or pin, voice))
        return talk

    def enrol(self, speak, voice):
        assert self("POST /accounts", {"number": "1001"})[0] == 201
        talk = self.converse(self.start("enrol", pin=PIN, consent="terms-1"), speak, voice)
        assert talk["outcome"] == "enrolled"

    def events(self):
        return [entry["event"] for entry in self("GET /accounts/1001/audit")[1]]


@contextmanager
def site(engines, calls=10, **more):
    lines = {
        "sip": "sip" in more,
        "audiosocket": {"listen": free_address(), "calls": calls},
        "twilio": {"listen": free_address(), "url": TWILIO_URL, "auth_token": TWILIO_TOKEN},
        "browser": {"listen": free_address(), "origins": [ORIGIN], "calls": calls},
    }
    for name, changes in more.pop("lines", {}).items():
        lines[name] |= changes
    values = {"http": {"listen": free_address(), "token": SECRET}, "lines": lines} | more
    server = Server(settings := given(values, default_home()), engines)
    server.api, server.at = Api(settings.http.listen), settings.lines
    with server.running():
        yield server


def synthetic():
    """The shipped voices, for tests that must run with no corpus."""
    return Splicer(language("en"), Path(), seed=1)


class RealSpeech:
    """Digits spliced from FSDD, with no take used twice. It stands in for a `Splicer`."""

    def __init__(self, corpus):
        self._folder, self._takes = corpus / "fsdd", defaultdict(itertools.count)

    def __call__(self, digits, speaker, manner=None):
        names = [f"{digit}_{speaker}_{next(self._takes[speaker, digit])}.flac" for digit in digits]
        words = [files.read(self._folder / speaker / name) for name in names]
        spliced = np.concatenate([part for word in words for part in (silence(0.12), word)])
        return at_level(spliced, -24)
