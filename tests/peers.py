"""Stand-ins for Twilio and for an app, written from Twilio's docs and from docs/lines.md."""

import base64
import hashlib
import hmac
import io
import itertools
import json
from collections import deque
from contextlib import suppress

import numpy as np
import soundfile
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from portero.codecs.audio import FRAME, FRAME_TIME, RATE, frames, from_pcm, silence, to_pcm
from portero.ivr.lines.line import HungUp, Key
from portero.simulation import audiosocket
from tests.callers import audio_caller
from tests.sites import ORIGIN, TWILIO_TOKEN, TWILIO_URL

SILENT = silence(FRAME_TIME)
_ULAW = {"samplerate": RATE, "format": "RAW", "subtype": "ULAW"}  # not the server's own codec


class Peer:
    def __init__(self, url, **options):
        self._connection = connect(url, proxy=None, max_queue=None, **options)
        self.socket = self._connection.__enter__()
        self.playing, self.told = deque(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def wait_for_prompt(self):
        while not self.playing:
            self.send_audio(SILENT)
            self.listen(FRAME_TIME)

    def listen(self, seconds):
        with suppress(TimeoutError):
            self.take(self.socket.recv(seconds))

    def until_closed(self):
        """Sends nothing more. Returns the close frame."""
        try:
            while True:
                self.take(self.socket.recv(60))
        except ConnectionClosed as closed:
            return closed.rcvd

    def converse(self, caller):
        """It hurries through prompts and its own speech, and waits for replies in real time."""
        speech = deque()
        with suppress(HungUp, ConnectionClosed):
            while True:
                self.listen(0 if speech or self.playing else FRAME_TIME)
                act = caller(self.playing.popleft() if self.playing else SILENT)
                if isinstance(act, Key):
                    self.press(act.key)
                elif act is not None:
                    speech.extend(frames(np.pad(act, (0, FRAME))))
                self.send_audio(speech.popleft() if speech else SILENT)
        self.socket.close()


class Twilio(Peer):
    STREAM = "MZ" + "1" * 32

    def __init__(self, server, conversation, url=TWILIO_URL, token=TWILIO_TOKEN):
        signature = base64.b64encode(hmac.digest(token.encode(), url.encode(), hashlib.sha1))
        super().__init__(
            f"ws://{server.at.twilio.listen}/twilio",
            additional_headers={"x-twilio-signature": signature.decode()},
        )
        self._sequence, self._chunks = itertools.count(1), itertools.count(1)
        self.socket.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
        self.send(
            "start",
            accountSid="AC" + "2" * 32,
            streamSid=self.STREAM,
            callSid="CA" + "3" * 32,
            tracks=["inbound"],
            mediaFormat={"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
            customParameters={"conversation": conversation} if conversation else {},
        )

    def send(self, event, **fields):
        common = {"sequenceNumber": str(next(self._sequence)), "streamSid": self.STREAM}
        self.socket.send(json.dumps({"event": event, event: fields} | common))

    def send_audio(self, frame):
        soundfile.write(file := io.BytesIO(), frame, **_ULAW)
        chunk, payload = next(self._chunks), base64.b64encode(file.getvalue()).decode()
        self.send(
            "media", track="inbound", chunk=str(chunk), timestamp=str(20 * chunk), payload=payload
        )

    def press(self, key):
        self.send("dtmf", track="inbound_track", digit=key)

    def take(self, text):
        message = json.loads(text)
        assert message["streamSid"] == self.STREAM
        self.told.append(message["event"])
        if message["event"] == "clear":
            self.playing.clear()
        else:
            file = io.BytesIO(base64.b64decode(message["media"]["payload"]))
            self.playing.extend(
                frames(soundfile.read(file, dtype="float32", channels=1, **_ULAW)[0])
            )


class App(Peer):
    def __init__(self, server, conversation, origin=ORIGIN, scheme="ws", **options):
        super().__init__(f"{scheme}://{server.at.browser.listen}", origin=origin, **options)
        self.messages = []
        self.socket.send(json.dumps({"type": "start", "conversation": conversation}))

    def send_audio(self, frame):
        self.socket.send(to_pcm(frame))

    def press(self, key):
        self.socket.send(json.dumps({"type": "key", "key": key}))

    def take(self, message):
        if isinstance(message, bytes):
            self.playing.extend(frames(from_pcm(message)))
            return
        self.messages.append(json.loads(message))
        self.told.append(self.messages[-1]["type"])
        if self.told[-1] == "clear":
            self.playing.clear()


def call(server, line, talk, steps, **more):
    """Make a call on a line. Returns the ids of the prompts that were heard."""
    caller, listening = audio_caller(steps, **more)
    if line == "audiosocket":
        audiosocket.call(server.at.audiosocket.listen, talk["id"], listening)
    else:
        with {"twilio": Twilio, "browser": App}[line](server, talk["id"]) as peer:
            peer.converse(listening)
        listening.finish()
    return caller.all_heard
