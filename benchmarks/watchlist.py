"""How often a listed voice is found, and how often another voice is taken for one.

Each population is split at random into a site's accounts, listed voices and other callers, and is
judged by a calibration that was fitted without it.

python -m benchmarks.watchlist CORPUS
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from portero.auth.watchlist_check import VoiceSet
from portero.engines.speaker.calibration import REFERENCE_RATE
from portero.engines.speaker.voiceprint import pooled
from training.calibration import fit, with_calibration
from training.populations import POPULATIONS, corpus_of, sittings

_SPLITS = 40
_SIZES = {"librispeech": (60, 100), "arabic": (10, 10), "mandarin": (10, 12), "an4": (15, 15)}
"""Accounts, and listed voices."""


def measure(root: Path, name: str, accounts: int, listed: int) -> tuple[list[bool], list[bool]]:
    verifier = with_calibration(
        "campp", fit(root, "campp", [p for p in POPULATIONS if corpus_of(p) != name])
    )
    across_days = name == "librispeech"
    everyone = sittings(root, name) + (sittings(root, "strangers") if across_days else [])
    first = {each.speaker: each for each in reversed(everyone)}
    members = {who: verifier.member(verifier.enrol(*each.takes)) for who, each in first.items()}
    rng, found, mistaken = np.random.default_rng(0), list[bool](), list[bool]()
    pairs = Counter[str]()
    for _ in range(_SPLITS):
        speakers = rng.permutation(sorted(first)).tolist()
        site = verifier.site({who: members[who] for who in speakers[:accounts]})
        chosen = speakers[accounts : accounts + listed]
        voices = VoiceSet.of(
            verifier,
            {who: verifier.enrol(pooled(first[who].attempts["clean"][0])) for who in chosen},
        )
        for sitting in everyone:
            for attempt in sitting.attempts["clean"]:
                match = voices.find(pooled(attempt), site, REFERENCE_RATE)
                if sitting.speaker not in chosen:
                    mistaken.append(match is not None)
                    pairs.update([" and ".join(sorted([match, sitting.speaker]))] if match else [])
                elif sitting is not first[sitting.speaker]:
                    found.append(match == sitting.speaker)
    print("Most often mistaken:", pairs.most_common(2), file=sys.stderr)
    return found, mistaken


if __name__ == "__main__":
    for population, sizes in _SIZES.items():
        hits, false_matches = measure(Path(sys.argv[1]), population, *sizes)
        cells = (f"{sum(each)} of {len(each)}" for each in (hits, false_matches))
        print(f"| {population} | {sizes[0]} | {sizes[1]} | {' | '.join(cells)} |", flush=True)
