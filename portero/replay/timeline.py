"""What timeline.html shows of a call, from a replay or from the outline that the journal keeps."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from portero.accounts.journal.calls import OutlineEntry
from portero.codecs.audio import Seconds
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Ask
from portero.dialogs.events import name_of
from portero.ivr.call import TimelineEntry
from portero.replay.transcript import TranscriptLine, outline_transcript, transcript

Answer = Literal["keys", "speech", "silence"]
_ANSWERS: dict[str, Answer] = {"keyed": "keys", "heard": "speech", "no_number": "speech"}


@dataclass(frozen=True)
class Turn:
    """A question, until its answer was over."""

    start: Seconds
    end: Seconds
    step: str
    answer: Answer


@dataclass(frozen=True)
class Timeline:
    seconds: Seconds
    turns: list[Turn]
    lines: list[TranscriptLine]


def of_replay(
    entries: Sequence[TimelineEntry], rules: DialogueSettings, seconds: Seconds, *, reveal: bool
) -> Timeline:
    turns = [
        Turn(each.start, each.end, each.step, _ANSWERS.get(name_of(each.event), "silence"))
        for each in entries
        if isinstance(each.action, Ask)
    ]
    return _timeline(seconds, turns, list(transcript(entries, rules, reveal=reveal)))


def of_outline(outline: Sequence[OutlineEntry], language: str, rules: DialogueSettings) -> Timeline:
    turns = [
        Turn(start, end, step, _ANSWERS.get(answer, "silence"))
        for (start, step, asker, _), (end, _, kind, answer) in itertools.pairwise(outline)
        if (asker, kind) == ("portero", "caller") and answer not in ("done", "refused")
    ]
    return _timeline(0, turns, list(outline_transcript(outline, language, rules)))


def _timeline(seconds: Seconds, turns: list[Turn], lines: list[TranscriptLine]) -> Timeline:
    seconds = max(seconds, 1, *(line.time for line in lines))
    return Timeline(seconds, turns, lines)
