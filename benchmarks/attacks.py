"""Playbacks, near misses and borrowed PINs, on real speech spliced from FSDD's test speakers.

python -m benchmarks.attacks CORPUS
"""

import itertools
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.recognition import held_out_talk
from portero.codecs.audio import Audio, at_level, silence
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.codecs.files import read
from portero.engines import freshness
from portero.engines.recognition.recogniser import Recogniser
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, pooled
from portero.evaluation.conditions import coloured, in_babble, room
from portero.evaluation.trials import enrolled, measured
from portero.evaluation.voice_tables import is_granted, systems
from portero.languages.language import language
from training import splits

SPEAKERS, PINS, TAKES = ("george", "jackson", "theo"), ("402871", "593016", "810749"), 40


class Bench:
    def __init__(self, root: Path) -> None:
        self._folder, self._recogniser = root / "fsdd", Recogniser()
        self.rng, self.talk = np.random.default_rng(0), held_out_talk(root)
        self.shares: dict[str, list[bool]] = defaultdict(list)

    def say(self, speaker: str, digits: str, take: int) -> Audio:
        """With pauses that never vary, which is the hardest case for the freshness check."""
        words = (
            read(self._folder / speaker / f"{digit}_{speaker}_{take}.flac") for digit in digits
        )
        return at_level(
            np.concatenate([part for word in words for part in (silence(0.1), word)]), -26
        )

    def random_digits(self) -> str:
        return "".join(self.rng.permutation(list("0123456789"))[:5])

    def is_heard(self, pin: str, audio: Audio) -> bool:
        posteriors = self._recogniser.posteriors(audio, "en")
        return pin in dict(
            self._recogniser.read(posteriors, language("en").grammar, len(pin)).readings
        )

    def playbacks(self, speaker: str, pin: str) -> None:
        takes = [self.say(speaker, pin, take) for take in range(TAKES)]
        fingerprinters = [
            freshness.Fingerprinter(Channel((codec("ulaw"),)).through(take)) for take in takes
        ]
        prints = [fingerprinter.fingerprint() for fingerprinter in fingerprinters]
        for index, take in enumerate(takes):
            others = prints[:index] + prints[index + 1 :]
            self.shares["honest takes refused as reused audio"].append(
                fingerprinters[index].repeats(others)
            )
            late = np.pad(take, (int(self.rng.integers(2000)), 800))
            copies = {
                "through AMR at 4.75": Channel((codec("amr-4.75"),)).through(late),
                "in babble at 10 dB, then GSM": in_babble(late, self.talk, self.rng),
                "through a loudspeaker and a room": Channel((codec("gsm"),)).through(
                    at_level(room(coloured(late, self.rng), self.rng), -26)
                ),
            }
            for how, copy in copies.items():
                refused = freshness.Fingerprinter(copy).repeats(prints)
                self.shares[f"playbacks refused, {how}"].append(refused)
                stopped = refused or not self.is_heard(pin, copy)
                self.shares[f"playbacks refused or not heard as the PIN, {how}"].append(stopped)

    def near_misses(self, speaker: str, pin: str) -> None:
        for take in range(TAKES):
            place = take % len(pin)
            said = (
                pin[:place]
                + self.rng.choice([d for d in "0123456789" if d != pin[place]])
                + pin[place + 1 :]
            )
            audio = self.say(speaker, said, take)
            for how, heard in (("clean", audio), ("noisy", in_babble(audio, self.talk, self.rng))):
                self.shares[f"a PIN one digit off taken for the PIN, {how}"].append(
                    self.is_heard(pin, heard)
                )

    def attempts(self, verifier: SpeakerVerifier, pin: str) -> None:
        """Everyone says the same PIN, through GSM."""
        line = Channel((codec("gsm"),))

        def takes(speaker: str, first: int, *texts: str) -> list[Audio]:
            return [self.say(speaker, text, first + n) for n, text in enumerate(texts)]

        def samples(speaker: str, first: int, *texts: str) -> list[SpeakerStats]:
            return measured(verifier, takes(speaker, first, *texts), line.through)

        texts = pin, pin, pin, "70492", "15836"
        enrolments = {
            s: pooled(enrolled(verifier, takes(s, 0, *texts), line.through)) for s in SPEAKERS
        }
        tries = {
            s: [
                samples(s, n, pin, self.random_digits(), self.random_digits())
                for n in range(5, 47, 6)
            ]
            for s in SPEAKERS
        }
        for (system, some), owner in itertools.product(systems(verifier).items(), SPEAKERS):
            claim = some.claim(some.enrol(enrolments[owner]))
            for caller in SPEAKERS:
                for own, said in zip(tries[owner], tries[caller], strict=True):
                    who = "owners" if caller == owner else "impostors with the PIN"
                    self.shares[f"{who} granted, {system}"].append(is_granted(claim, said, 0.001))
                    if caller != owner:
                        borrowed = is_granted(claim, [own[0], *said[1:]], 0.001)
                        self.shares[
                            f"the owner's PIN with another's digits granted, {system}"
                        ].append(borrowed)


def main(root: Path) -> None:
    assert all(splits.part("fsdd", speaker) == "test" for speaker in SPEAKERS)
    bench, verifier = Bench(root), SpeakerVerifier.load()
    for pin in PINS:
        bench.attempts(verifier, pin)
        for speaker in SPEAKERS:
            bench.playbacks(speaker, pin)
            bench.near_misses(speaker, pin)
    for name, happened in sorted(bench.shares.items()):
        print(f"| {name} | {sum(happened)} of {len(happened)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
