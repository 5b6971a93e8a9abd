"""A real softphone, driven by a scripted caller."""

import json
import re
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from portero.codecs import files
from portero.codecs.audio import RATE, frames, from_pcm, silence
from portero.ivr.lines.line import HungUp, Key
from portero.ivr.lines.sip.addresses import free_ports
from tests.support import eventually, listening, program

# It has no STUN, TURN or ICE module loaded, and no name to look up.
CONFIG = """
sip_listen 127.0.0.1:0
net_interface 127.0.0.1
audio_source aufile,{folder}/quiet.wav
audio_player aubridge,nothing
audio_alert aubridge,nothing
ausrc_srate 8000
ausrc_channels 1
module_path /usr/lib/baresip/modules
module g711.so
module gsm.so
module srtp.so
module aufile.so
module aubridge.so
module sndfile.so
module_tmp account.so
module_app menu.so
module_app ctrl_tcp.so
ctrl_tcp_listen 127.0.0.1:{port}
snd_path {folder}
"""
QUIET = silence(60)  # baresip hangs up at the end of a file


class Baresip:
    def __init__(self, options="audio_codecs=PCMU"):
        self._options = options
        self.events = ""

    def __enter__(self):
        self._temporary = tempfile.TemporaryDirectory()
        self._folder, port = Path(self._temporary.name), free_ports(1)[0]
        files.write(self._folder / "quiet.wav", [QUIET])
        (self._folder / "config").write_text(CONFIG.format(folder=self._folder, port=port))
        (self._folder / "accounts").write_text(f"<sip:caller@127.0.0.1>;regint=0;{self._options}\n")
        with (self._folder / "log").open("w") as log:
            command = [program("baresip"), "-4", "-f", self._folder]
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        eventually(lambda: listening(port))
        self._control = socket.create_connection(("127.0.0.1", port))
        self._control.setblocking(False)
        return self

    def __exit__(self, *_):
        self._control.close()
        self._process.kill()
        self._process.wait()
        self.log = (self._folder / "log").read_text(errors="replace")
        print(re.sub(r"\s*\[0:.*", "", self.log)[-3000:])
        self._temporary.cleanup()

    def command(self, command, parameters=""):
        message = json.dumps({"command": command, "params": str(parameters)})
        self._control.sendall(f"{len(message)}:{message},".encode())

    def vanish(self):
        self._process.kill()

    def said(self, text):
        with suppress(BlockingIOError):
            self.events += self._control.recv(65536).decode()
        return text in self.events

    def call(self, target, audio_caller):
        """Make the call, and act as the scripted caller does until one end hangs up."""
        self.command("dial", target)
        self.converse(audio_caller)

    def converse(self, audio_caller):
        dump = eventually(lambda: max(self._folder.glob("dump-*-dec.wav"), default=None))
        with dump.open("rb") as heard, suppress(HungUp):
            eventually(lambda: dump.stat().st_size > 44)
            every = int.from_bytes(heard.read(44)[24:28], "little") // RATE
            pcm, closed = b"", False
            while not closed:
                closed = self.said("CALL_CLOSED")
                pcm += heard.read()
                whole = len(pcm) // (320 * every) * 320 * every
                for frame in frames(from_pcm(pcm[:whole])[::every]):
                    self._do(audio_caller(frame))
                pcm = pcm[whole:]
                time.sleep(0.02)
        audio_caller.finish()
        self.command("hangup")
        eventually(lambda: self.said("CALL_CLOSED"))
        self.events = ""
        for each in self._folder.glob("dump-*"):
            each.unlink()
        files.write(self._folder / "quiet.wav", [QUIET])

    def _do(self, act):
        if isinstance(act, Key):
            self.command("sndcode", act.key)
        elif isinstance(act, np.ndarray):
            files.write(self._folder / "quiet.wav", [act, QUIET])
            self.command("ausrc", f"aufile,{self._folder}/quiet.wav")
