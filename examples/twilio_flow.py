"""A Twilio call flow with Portero as one of its steps. See docs/lines.md.

    python twilio_flow.py 8000

Point your number's voice webhook at FLOW_URL/voice. The environment gives:

    FLOW_URL            where Twilio reaches this program, such as https://flow.bank.example
    STREAM_URL          Portero's lines.twilio.url
    PORTERO_API         such as http://127.0.0.1:8080
    PORTERO_KEY         the bearer token of the API
    TWILIO_AUTH_TOKEN
"""

import json
import os
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, quote
from xml.sax.saxutils import quoteattr

from twilio.request_validator import RequestValidator

ASK_ACCOUNT = """
  <Gather action="/verify"><Say>Key in your account number, then press hash.</Say></Gather>"""
# Twilio goes on to <Redirect> when Portero closes the stream.
HAND_OVER = """
  <Connect>
    <Stream url={stream}><Parameter name="conversation" value="{id}"/></Stream>
  </Connect>
  <Redirect>/outcome/{id}</Redirect>"""
GRANTED = "<Enqueue>verified</Enqueue>"
NOT_GRANTED = "<Say>An agent will help you.</Say><Enqueue>help-desk</Enqueue>"


def portero(path: str, body: dict[str, str] | None = None) -> Any:
    request = urllib.request.Request(
        os.environ["PORTERO_API"] + path,
        json.dumps(body).encode() if body else None,
        {
            "Authorization": f"Bearer {os.environ['PORTERO_KEY']}",
            "Content-Type": "application/json",
        },
    )
    with urllib.request.urlopen(request, timeout=5) as response:
        return json.load(response)


def twiml(path: str, call: dict[str, str]) -> str:
    if path == "/voice":
        return ASK_ACCOUNT
    if path == "/verify":  # for Portero's whole menu, send {"purpose": "menu"} and no account
        asked = {"purpose": "verify", "account": call["Digits"], "reference": call["CallSid"]}
        conversation = portero("/conversations", asked)
        return HAND_OVER.format(stream=quoteattr(os.environ["STREAM_URL"]), id=conversation["id"])
    conversation = portero("/conversations/" + quote(path.removeprefix("/outcome/"), ""))
    is_this_call = conversation["reference"] == call["CallSid"]
    return GRANTED if is_this_call and conversation["outcome"] == "granted" else NOT_GRANTED


class Flow(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        form = self.rfile.read(min(int(self.headers["Content-Length"]), 65_536)).decode()
        call = dict(parse_qsl(form, keep_blank_values=True))
        validator = RequestValidator(os.environ["TWILIO_AUTH_TOKEN"])
        signature = self.headers.get("X-Twilio-Signature", "")
        if not validator.validate(os.environ["FLOW_URL"] + self.path, call, signature):
            return self.send_error(403)
        try:
            verbs = twiml(self.path, call)
        except OSError:  # Portero is away, or has refused the request
            verbs = NOT_GRANTED
        self.send_response(200)
        self.send_header("Content-Type", "text/xml")
        self.end_headers()
        self.wfile.write(f"<Response>{verbs}</Response>".encode())
        return None


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Flow).serve_forever()
