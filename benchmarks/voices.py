"""The voice check on the test speakers of each corpus, calibrated without that corpus.

python -m benchmarks.voices CORPUS
"""

import itertools
import sys
from pathlib import Path

import numpy as np

from benchmarks.recognition import held_out_talk
from portero.auth import cohort
from portero.codecs.channel import Channel
from portero.engines.speaker.calibration import Fusion
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import Voiceprint, pooled
from portero.evaluation import report, voice_tables
from portero.evaluation.calibrating import Trial
from portero.evaluation.manifest import read_corpus
from portero.evaluation.study import CLEAN, NOISY, Study
from portero.evaluation.trials import Pairing, pairings
from training import calibration, clips


def main(root: Path) -> None:
    voices = SpeakerVerifier.load()
    others = accounts(root, voices)
    for corpus in (*calibration.CORPORA, "fsdd"):
        voices.calibration = calibration.calibration(root, set(calibration.CORPORA) - {corpus})
        if corpus != "fsdd":
            for name, fusion in voices.calibration.fusions.items():
                rates = tuning_false_accepts(calibration.trials(root, corpus), fusion)
                print(f"{corpus}'s tuning speakers, {name}: false accepts {rates}")
        if corpus == "speechocean762":  # its children say too little for a test of their own
            continue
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
                pairings(voices, callers, cohort.SIZE, others[: cohort.SIZE - len(callers)])
            )
            print(f"A full site, {condition}: {summary(pairs)}")
            pairs = list(pairings(voices, callers, 0, others[-cohort.SIZE :]))
            print(f"A full site of Speech Commands alone, {condition}: {summary(pairs)}\n")


def tuning_false_accepts(trials: dict[tuple[str, str], list[Trial]], fusion: Fusion) -> str:
    """What the margins were set by."""
    rates = {}
    for (pair, some), site in itertools.product(trials.items(), ("no cohort", "a cohort")):
        cues = [
            t.cues for t in some if not t.genuine and bool(t.cues["site"]) == (site == "a cohort")
        ]
        passed = [fusion.llr(each) >= fusion.threshold(0.001, each["site"]) for each in cues]
        rates[f"enrolled {pair[0]}, tested {pair[1]}, {site}"] = float(np.mean(passed))
    worst = max(rates, key=rates.__getitem__)
    return f"{np.mean(list(rates.values())):.3%} on average, and {rates[worst]:.2%} {worst}"


def accounts(root: Path, voices: SpeakerVerifier) -> list[Voiceprint]:
    """Of people who are in no trial: the tuning speakers, and then any of Speech Commands."""
    known = [
        voices.enrol(pooled(caller.enrolment))
        for corpus in calibration.CORPORA
        for caller in calibration.callers(root, corpus)["clean", "clean"]
    ]
    commands = map(np.concatenate, clips.voices(root, range(0))["speechcommands"][: cohort.SIZE])
    return known + [voices.enrol(voices.for_enrolment(own, voices.sample(own))) for own in commands]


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
