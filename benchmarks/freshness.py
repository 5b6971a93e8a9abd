"""The freshness check on real takes, of speakers that it was not tuned on.

python -m benchmarks.freshness CORPUS
"""

import itertools
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from portero.accounts.call_accounts import FINGERPRINTS
from portero.codecs.audio import Audio, at_level
from portero.engines.freshness import Fingerprinter, is_fresh
from portero.evaluation.conditions import coloured, in_babble, room
from portero.evaluation.manifest import Recording
from training import reuse

FULL = 5 + FINGERPRINTS
_SET_THE_THRESHOLD = "george"
_OWNERS_LINES = ("ulaw", "gsm", "ulaw", "g729", "ulaw", "amr")
_THIEVES_LINES = ("alaw", "opus", "gsm", "amr", "g729", "amr-4.75")
_CHANGES: dict[str, Callable[[Audio, float], Audio]] = {
    "at its own speed": lambda audio, _: audio,
    "resampled": reuse.resampled,
    "at another tempo": reuse.at_tempo,
}


class Bench:
    def __init__(self, root: Path) -> None:
        self._rng, self._talk = np.random.default_rng(0), reuse.talk(root, tuning=False)
        # Other people's speech, to make a history of full size.
        self._filling = [
            Fingerprinter(part).fingerprint()
            for each in self._talk
            for part in np.array_split(each, 3)
        ]
        self.refused: dict[str, list[bool]] = defaultdict(list)
        self.times: list[float] = []

    def account(self, corpus: str, recordings: Sequence[Recording], line: str) -> None:
        """The history is all that the speaker recorded, less what is said anew in the trial."""
        said = reuse.utterances(recordings, self._rng)
        heard = [Fingerprinter(reuse.through(line, each.audio)) for each in said]
        history = [each.fingerprint() for each in heard]
        self._honest(corpus, said, heard, history)
        if sum(len(each.words) for each in said) >= reuse.PIN + reuse.STRING:
            ways = list(itertools.product(_THIEVES_LINES, _CHANGES))
            for way in self._rng.permutation(len(ways))[: len(said) // 3]:
                self._reordered(corpus, said, history, *ways[way])
        if corpus == "fsdd":
            for _ in range(4):
                self._harder(said, history)
                self._partly_old(said, history, line)
            full, start = history + self._filling[: FULL - len(history)], time.process_time()
            Fingerprinter(said[0].audio).repeats(full)
            self.times.append(time.process_time() - start)

    def _honest(
        self,
        corpus: str,
        said: Sequence[reuse.Said],
        heard: Sequence[Fingerprinter],
        history: Sequence[bytes],
    ) -> None:
        """An attempt is a PIN and two strings; in connected speech, any three numbers."""
        numbers = [index for index, each in enumerate(said) if len(each.words) >= 4]
        pins = [index for index in numbers if said[index].is_pin] or numbers[::3]
        strings = [index for index in numbers if index not in pins]
        for place, pin in enumerate(pins):
            attempt = [pin, *(strings * 2)[2 * place % max(len(strings), 1) :][:2]]
            others = [each for index, each in enumerate(history) if index not in attempt]
            sizes = {"all": others, "half": others[::2], "five": others[:: -(-len(others) // 5)]}
            sizes["among strangers', five"] = sizes["five"] + self._filling
            for size, some in sizes.items():
                if size not in ("half", "five") or corpus == "fsdd":
                    refused = not is_fresh([heard[index].reuse(some) for index in attempt])
                    self.refused[f"Honest attempts, {corpus}, {size} of the takes"].append(refused)

    def _reordered(
        self, corpus: str, said: Sequence[reuse.Said], history: list[bytes], line: str, change: str
    ) -> None:
        speed, words = reuse.speed(self._rng), reuse.reordered(said, 11, self._rng)
        audios = (
            _CHANGES[change](reuse.spliced(some, self._rng), speed)
            for some in (words[: reuse.PIN], words[reuse.PIN :])
        )
        found = [Fingerprinter(reuse.through(line, each)).reuse(history) for each in audios]
        for group in ("all", f"in {corpus}", f"through {line}", change):
            self.refused[f"Five old digits, {group}"].append(not is_fresh(found[1:]))
            self.refused[f"A PIN and five digits, all old, {group}"].append(not is_fresh(found))

    def _harder(self, said: Sequence[reuse.Said], history: list[bytes]) -> None:
        rng = self._rng
        words = reuse.reordered(said, reuse.STRING, rng)
        audio = reuse.spliced(words, rng)
        ways = {
            "each at its own speed": reuse.spliced(
                [reuse.resampled(word, reuse.speed(rng)) for word in words], rng
            ),
            "resampled by 10%": reuse.resampled(audio, rng.choice([0.9, 1.1])),
            "in babble at 20 dB": in_babble(audio, self._talk, rng, 20, "ulaw"),
            "in babble at 10 dB": in_babble(audio, self._talk, rng, 10, "ulaw"),
            "through a loudspeaker": at_level(room(coloured(audio, rng), rng), -26),
        }
        for way, changed in ways.items():
            known = self._is_known(changed, "gsm", history)
            self.refused[f"Five old digits {way}, then GSM"].append(known)

    def _partly_old(self, said: Sequence[reuse.Said], history: list[bytes], line: str) -> None:
        """The last string is held back from the history, to give the new digits."""
        for old, through in itertools.product(range(1, reuse.STRING), (line, "amr-4.75")):
            words = [*reuse.reordered(said[:-1], old, self._rng), *said[-1].words[old:]]
            audio = reuse.spliced([words[i] for i in self._rng.permutation(len(words))], self._rng)
            name = "the owner's line" if through == line else through
            known = self._is_known(audio, through, history[:-1])
            self.refused[f"{old} of five digits old, through {name}"].append(known)

    def _is_known(self, audio: Audio, line: str, history: Sequence[bytes]) -> bool:
        return Fingerprinter(reuse.through(line, audio)).repeats(history)


def main(root: Path) -> None:
    bench, lines = Bench(root), itertools.cycle(_OWNERS_LINES)
    for corpus in reuse.CORPORA:
        for recordings in reuse.speakers(root, corpus, tuning=False):
            if recordings[0].speaker == _SET_THE_THRESHOLD:
                continue
            for line in itertools.islice(lines, 3 if corpus == "fsdd" else 1):
                bench.account(corpus, recordings, line)
    for name, refused in sorted(bench.refused.items()):
        print(f"| {name} | {sum(refused)} of {len(refused)} | {np.mean(refused):.1%} |")
    print(f"A PIN against {FULL} fingerprints: {1000 * np.median(bench.times):.0f} ms of CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
