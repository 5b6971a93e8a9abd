"""False accepts and refused owners by population and size of site, and a second occasion's gain.

Each corpus is judged by a calibration that was fitted without it.

python -m benchmarks.voices CORPUS [campp|gmm]
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from portero.auth.fusion import PIN_NOT_ASKED, decide, score_voice
from portero.engines.speaker.calibration import REFERENCE_RATE
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.evaluation.voice_tables import is_granted
from training.calibration import fit, with_calibration
from training.populations import CONDITIONS, POPULATIONS, corpus_of
from training.sites import Owner, Population

SITES = (1, 2, 5, 10, 20, 60, 200)
Counts = dict[str, list[bool]]


def count(population: Population, owners: Iterable[Owner]) -> Counts:
    """Whether each trial was granted: on 6 s, as a whole attempt, and by the end of a call."""
    counts: Counts = defaultdict(list)
    occasions = np.array([each.occasion for each in population.callers])
    for owner, condition in itertools.product(owners, CONDITIONS):
        claim, said = owner.claim, population.attempts[condition]
        threshold = claim.normalisation.threshold
        on_6s = population.scores(claim, condition) >= threshold
        # No attempt is granted unless its two or three utterances together pass.
        whole = on_6s | (population.scores(claim, condition, 3) >= threshold)
        for index in np.flatnonzero(whole & (owner.genuine | owner.impostors)):
            whole[index] = is_granted(claim, said[index], REFERENCE_RATE)
        counts["impostor, 6 s"] += on_6s[owner.impostors].tolist()
        counts["impostor"] += whole[owner.impostors].tolist()
        counts[f"{condition}, 6 s"] += on_6s[owner.genuine].tolist()
        counts[condition] += whole[owner.genuine].tolist()
        for occasion in set(occasions[owner.genuine]):
            counts[f"{condition} call"].append(whole[owner.genuine & (occasions == occasion)].any())
    return counts


def refused(granted: list[bool]) -> str:
    return f"{1 - np.mean(granted):.1%}"


def by_site(title: str, population: Population) -> None:
    sizes = sorted({min(size, population.largest_site()) for size in SITES})
    for size in sizes:
        counts = count(population, population.owners(size))
        cells = [
            f"{len(counts['clean'])}, {len(counts['impostor'])}",
            *(f"{np.mean(counts[key]):.2%}" for key in ("impostor, 6 s", "impostor")),
            *(f"{refused(counts[f'{c}, 6 s'])}, {refused(counts[c])}" for c in CONDITIONS),
            refused(counts["clean call"]),
        ]
        print(f"| {title} | {size} | {' | '.join(cells)} |", flush=True)


def second_occasion(population: Population, verifier: SpeakerVerifier, size: int) -> None:
    """Owners add one attempt from a second chapter, and call from a third."""
    before, after = [], []
    could_add: Counts = defaultdict(list)
    occasions = np.array([each.occasion for each in population.callers])
    for owner in population.owners(size):
        for index in np.flatnonzero(owner.genuine | owner.impostors)[:: 1 + (size > 1)]:
            pin, *answers = population.attempts["clean"][index]
            scores = score_voice(owner.claim, pin, answers, REFERENCE_RATE)
            verdict = decide(PIN_NOT_ASKED, scores, fresh=True, lenient=True)
            could_add["owner" if owner.genuine[index] else "impostor"].append(verdict.granted)
        for occasion in sorted(set(occasions[owner.genuine])):
            added = owner.genuine & (occasions == occasion)
            if (later := owner.genuine & ~added).any():
                takes = population.attempts["clean"][int(added.argmax())]
                before.append(replace(owner, genuine=later))
                grown = owner.voiceprint.with_occasion_of(verifier.enrol(*takes))
                claim = verifier.claim(grown, owner.site, owner.account)
                after.append(replace(owner, genuine=later, claim=claim))
    for name, owners in (("one occasion", before), ("two", after)):
        counts = count(population, owners)
        print(
            f"At a site of {size}, with {name}: refused {refused(counts['clean'])} clean and"
            f" {refused(counts['noisy'])} noisy; {np.mean(counts['impostor']):.2%} false accepts"
        )
    print(
        f"With the code and the PIN, {np.mean(could_add['owner']):.1%} of owners' attempts"
        f" could add one, and {np.mean(could_add['impostor']):.1%} of impostors'"
    )


def among_strangers(population: Population, strangers: Population) -> None:
    """The owner's impostors share a room and a microphone with few others at the site."""
    for size in (1, 5, 20):
        counts = count(population, population.owners(size, strangers.members[:180]))
        print(f"With {size} among 180 strangers: {np.mean(counts['impostor']):.2%} false accepts")


def main(root: Path, name: str = "campp") -> None:
    print(
        "| Population | Accounts | Attempts: owners', impostors' | False accepts: 6 s | An attempt"
        " | Refused, clean: 6 s, an attempt | Noisy | Another codec | A clean call |"
    )
    for title in POPULATIONS:
        others = [each for each in POPULATIONS if corpus_of(each) != corpus_of(title)]
        verifier = with_calibration(name, fit(root, name, others))
        by_site(title, population := Population(root, title, verifier))
        if title == "an4":
            among_strangers(population, Population(root, "strangers", verifier))
        if population.has_occasions:
            for size in (1, 20):
                second_occasion(population, verifier, size)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
