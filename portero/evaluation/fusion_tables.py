"""The paper's fusion rules side by side, and its sweep over alpha, on a corpus."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from portero.engines.recognition.recogniser import Recogniser, candidates
from portero.engines.spectra import Floats
from portero.evaluation import rules
from portero.evaluation.classic import CohortVerifier, features
from portero.evaluation.paper_tables import IMPOSTORS
from portero.evaluation.rates import Numbers
from portero.evaluation.speakers import TAKES, takes
from portero.evaluation.strings import DigitString, strings
from portero.evaluation.study import FEWEST_SPEAKERS, Cell, Study, Table
from portero.languages.language import language

_NOT_HEARD = 30.0  # nats: the utterance score of digits that are nowhere in the search
_ALPHAS = np.linspace(0, 1, 21).tolist()

Errors = tuple[float, float]
"""False accepts and false rejects."""


@dataclass(frozen=True)
class _Take:
    digits: str
    features: Floats
    costs: dict[str, float]

    def utterance_score(self, pin: str) -> float:
        """Against the closest competitor."""
        worst = min(self.costs.values(), default=0) + _NOT_HEARD
        rival = min((cost for digits, cost in self.costs.items() if digits != pin), default=worst)
        return rival - self.costs.get(pin, worst)


class _Trials(NamedTuple):
    scores: Numbers
    """The speaker's and the utterance's."""
    owners: NDArray[np.int_]
    genuine: rules.Decisions

    def thresholds(self, owner: int) -> list[float]:
        own, genuine = self.scores[self.owners == owner], self.genuine[self.owners == owner]
        return [rules.speaker_threshold(each[genuine], each[~genuine]) for each in own.T]

    def errors(self, accepted: rules.Decisions) -> Errors:
        return float(accepted[~self.genuine].mean()), float(1 - accepted[self.genuine].mean())


def fusion_rules(study: Study, recogniser: Recogniser) -> Iterator[Table]:
    enrolments, said = _material(study, recogniser)
    if len(enrolments) < FEWEST_SPEAKERS:
        note = "Too few speakers have two strings of digits, and other speech to enrol on."
        yield Table("Fusion rules", note)
        return
    verifier = CohortVerifier(enrolments)
    training, test = (
        _pin_trials(verifier, {name: own[half::2] for name, own in said.items()}) for half in (0, 1)
    )
    thresholds = np.array([training.thresholds(owner) for owner in range(len(enrolments))])
    known, smooth = (
        rules.smoothed(each.scores, thresholds[each.owners]) for each in (training, test)
    )
    perceptrons = (rules.train_perceptron(known, training.genuine, alpha) for alpha in _ALPHAS)
    sweeps = {
        "Algebraic": [test.errors(rules.algebraic(smooth, alpha) > 0) for alpha in _ALPHAS],
        "Perceptron": [test.errors(rules.perceptron(smooth, each) > 0.5) for each in perceptrons],
    }
    rows: list[list[Cell]] = [
        ["Speaker alone", None, *test.errors(smooth[:, 0] >= 0.5)],
        ["Utterance alone", None, *test.errors(smooth[:, 1] >= 0.5)],
        ["Permissive", None, *test.errors(rules.permissive(smooth))],
        ["Restrictive", None, *test.errors(rules.restrictive(smooth))],
    ]
    for name, sweep in sweeps.items():
        best = int(np.argmin(np.sum(sweep, axis=1)))
        rows.append([f"{name}, at its best alpha on these trials", _ALPHAS[best], *sweep[best]])
    note = (
        "The cohort GMM and the utterance score, with thresholds per speaker from other strings."
        f" {len(enrolments)} speakers; half of the impostors know the PIN."
    )
    yield Table("Fusion rules", note, ["Rule", "Alpha", "False accepts %", "False rejects %"], rows)
    yield _sweep(sweeps)


def _sweep(sweeps: dict[str, list[Errors]]) -> Table:
    columns = [f"{name}: false {kind} %" for name in sweeps for kind in ("accepts", "rejects")]
    rows = [[alpha, *a, *b] for alpha, a, b in zip(_ALPHAS, *sweeps.values(), strict=True)]
    curves = {name: ([a for a, _ in each], [r for _, r in each]) for name, each in sweeps.items()}
    return Table("The sweep over alpha", "On the same trials.", ["Alpha", *columns], rows, curves)


def _material(
    study: Study, recogniser: Recogniser
) -> tuple[dict[str, Floats], dict[str, list[_Take]]]:
    """By speaker: an enrolment, and strings of digits from other recordings."""

    def heard(string: DigitString) -> _Take:
        audio = study.channel.through(string.audio())
        posteriors = recogniser.posteriors(audio, string.language)
        found = candidates(posteriors, language(string.language).grammar, None)
        return _Take(string.digits, features([audio]), found.costs if found else {})

    enrolments, said, everyone = {}, {}, study.by_speaker.items()
    for name, recordings in study.progress(everyone, "Fusion rules", len(everyone)):
        own = list(itertools.islice(strings(recordings), 6))
        used = {part for string in own for part in string.parts}
        rest = list(itertools.islice(takes([r for r in recordings if r not in used]), 2 * TAKES))
        if len(own) >= 2 and rest:
            enrolments[name], said[name] = features(rest), list(map(heard, own))
    return enrolments, said


def _pin_trials(verifier: CohortVerifier, said: dict[str, list[_Take]]) -> _Trials:
    names, trials = list(said), []
    for index, owner in enumerate(names):
        callers = (names[index:] + names[:index])[: IMPOSTORS + 1]
        for place, caller in enumerate(callers):
            for take in said[caller]:
                pin = take.digits if place % 2 == 0 else said[owner][0].digits
                voice = verifier.score(owner, take.features, caller)
                trials.append((voice, take.utterance_score(pin), index, place))
    table = np.array(trials)
    return _Trials(table[:, :2], table[:, 2].astype(int), table[:, 3] == 0)
