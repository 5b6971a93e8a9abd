"""The time that the API's routes take, on a temporary site.

python -m benchmarks.http_routes
"""

import http.client
import io
import json
import secrets
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from portero.codecs.audio import RATE, Audio
from portero.config.sources import given
from portero.ivr.lines.listener import free_address
from portero.languages.language import language
from portero.server.server import Server
from portero.simulation.voices import Splicer

PIN, ROUNDS = "402871", 9


def wav(audio: Audio, rate: int = RATE, channels: int = 1) -> bytes:
    sides = np.tile(soxr.resample(audio, RATE, rate)[:, None], channels)
    soundfile.write(file := io.BytesIO(), sides, rate, format="WAV")
    return file.getvalue()


def measure(address: str, token: str) -> dict[str, list[tuple[float, float]]]:
    times, speak = defaultdict(list), Splicer(language("en"), Path())
    connection = http.client.HTTPConnection(address)

    def ask(name: str, route: str, body: dict[str, str] | bytes | None = None) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        method, path = route.split()
        start, used = time.perf_counter(), time.process_time()
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        with connection.getresponse() as response:
            reply = response.read()
        took = time.perf_counter() - start, time.process_time() - used
        times[f"{name or route} ({response.status})"].append(took)
        return json.loads(reply) if reply[:1] == b"{" else None

    for number in map(str, range(1001, 1001 + ROUNDS)):
        ask("", "POST /accounts", {"number": number})
        verify = {"purpose": "verify", "account": number}
        for request in (verify | {"purpose": "enrol", "pin": PIN, "consent": "terms"}, verify):
            talk = ask("", "POST /conversations", request)
            route = f"POST /conversations/{talk['id']}/audio"
            while question := talk["ask"]:
                audio = wav(speak(question["digits"] or PIN, "alto"))
                talk = ask(f"{request['purpose']}: {question['kind']}", route, audio)
        ask("a repeated answer", route, audio)
        ask("GET /conversations/{id}", f"GET /conversations/{talk['id']}")
        route = f"POST /conversations/{ask('', 'POST /conversations', verify)['id']}/audio"
        ask("12 MB that is not audio", route, secrets.token_bytes(12_000_000))
        long = np.pad(np.resize(speak(PIN, "alto"), 28 * RATE), 15 * RATE)
        ask("58 s of stereo at 48 kHz, 28 s of it speech", route, wav(long, 48_000, 2))
        for path in ("/health", "/ready", "/metrics", "/.well-known/jwks.json", "/openapi.json"):
            ask("", f"GET {path}")
        ask("DELETE /accounts/{number}", f"DELETE /accounts/{number}")
    return times


def main() -> None:
    address, token = free_address(), secrets.token_hex(16)
    values = {"http": {"listen": address, "token": token}, "lines": {"sip": False}}
    with tempfile.TemporaryDirectory() as home, Server(given(values, Path(home))).running():
        for name, times in measure(address, token).items():
            wall, processor = 1000 * np.median(times, axis=0)
            print(f"{wall:7.1f} ms, {processor:6.1f} ms of CPU, median of {len(times):2}  {name}")


if __name__ == "__main__":
    main()
