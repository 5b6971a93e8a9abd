"""A replay as one self-contained page."""

import base64
import io

import jinja2
import numpy as np
import soundfile

from portero.codecs.audio import RATE, Audio, duration
from portero.dialogs.actions import Verify
from portero.replay.replaying import Replayed
from portero.replay.timeline import of_replay
from portero.replay.transcript import verdict_of, why

_COLUMNS = 900


def page(title: str, replayed: Replayed, *, reveal: bool) -> str:
    call, audio = replayed.call, replayed.audio
    timeline = of_replay(call.timeline, replayed.rules, duration(audio), reveal=reveal)
    seconds = timeline.seconds
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("portero.replay", "."), autoescape=True
    )
    return templates.get_template("page.html").render(
        title=title,
        outcome=call.outcome,
        notes=replayed.notes,
        timeline=timeline,
        waveform=_outline(audio, seconds, _COLUMNS if reveal else min(int(seconds), _COLUMNS)),
        verdicts=[
            (entry, verdict_of(entry), why(entry.details))
            for entry in call.timeline
            if isinstance(entry.action, Verify)
        ],
        sound=_wav(audio) if reveal else None,
    )


def _outline(audio: Audio, seconds: float, columns: int) -> str:
    """An SVG path. With a column a second, the rhythm of the words does not show."""
    padded = np.pad(np.abs(audio), (0, max(round(seconds * RATE) - len(audio), 0)))
    peaks = np.array([part.max() for part in np.array_split(padded, columns)])
    heights, width = 48 * peaks / max(peaks.max(), 1e-3) + 0.3, _COLUMNS / columns
    return "".join(
        f"M{i * width:.1f} {50 - h:.1f}h{width:.1f}v{2 * h:.1f}h-{width:.1f}z"
        for i, h in enumerate(heights)
    )


def _wav(audio: Audio) -> str:
    file = io.BytesIO()
    soundfile.write(file, audio, RATE, format="WAV")
    return base64.b64encode(file.getvalue()).decode()
