"""The voice check on the test speakers of each corpus, calibrated without that corpus.

python -m benchmarks.voices CORPUS
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.recognition import held_out_talk
from portero.codecs.channel import Channel
from portero.engines.voiceprint import Voiceprint, pooled
from portero.engines.voices import Voices
from portero.evaluation import report, voice_tables
from portero.evaluation.manifest import read_corpus
from portero.evaluation.study import CLEAN, NOISY, Study
from portero.evaluation.trials import Pairing, pairings
from portero.ivr import roster
from training import calibration, clips


def main(root: Path) -> None:
    voices = Voices.load()
    others = accounts(root, voices)
    for corpus in (*calibration.CORPORA[:3], "fsdd"):
        voices.calibration = calibration.calibration(root, set(calibration.CORPORA) - {corpus})
        recordings = (
            read_corpus(root / corpus)
            if corpus == "fsdd"
            else calibration.recordings(root, corpus, "test")
        )
        talk = clips.talk(root) if corpus == "librispeech" else held_out_talk(root)
        study = Study(recordings, voices, talk, Channel())
        print(f"# {corpus}: {len(study.speakers)} speakers\n")
        for table in voice_tables.headline(study, 0.001):
            print(report.as_markdown(table), end="\n\n", flush=True)
        for condition in (CLEAN, NOISY):
            callers = study.callers(test=condition)
            pairs = list(
                pairings(voices, callers, roster.SIZE, others[: roster.SIZE - len(callers)])
            )
            print(f"A full site, {condition}: {summary(pairs)}\n")


def accounts(root: Path, voices: Voices) -> list[Voiceprint]:
    """Of people who are in no trial: the tuning speakers, and then any of Speech Commands."""
    known = [
        voices.enrol(pooled(caller.enrolment))
        for corpus in calibration.CORPORA
        for caller in calibration.callers(root, corpus)["clean", "clean"]
    ]
    commands = clips.voices(root, range(0))["speechcommands"][: roster.SIZE - len(known)]
    return known + [voices.enrol(voices.sample(np.concatenate(own))) for own in commands]


def summary(pairs: list[Pairing]) -> str:
    scores, whole = voice_tables.scored(pairs), voice_tables.calls(pairs, 0.001)
    accepted = voice_tables.accepted(pairs, 0.001)
    return (
        f"EER {scores.eer():.1%}; false accepts {accepted.false_accepts(0.5):.2%} on 3 s and"
        f" {whole.false_accepts(0.5):.2%} an attempt; owners refused"
        f" {accepted.false_rejects(0.5):.0%} on 3 s and {whole.false_rejects(0.5):.0%} a call"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
