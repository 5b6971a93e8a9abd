"""The fusion paper's table on a corpus: its rules side by side, and Portero's own below them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from portero.auth.fusion import decide, score_voice
from portero.codecs.audio import Audio
from portero.config.settings import DecisionSettings
from portero.engines.recognition.recogniser import Recogniser, candidates
from portero.engines.spectra import Floats
from portero.evaluation import rules, sessions
from portero.evaluation.classic import CohortVerifier, features
from portero.evaluation.experiment import FEWEST_SPEAKERS, Cell, Experiment, Table
from portero.evaluation.rates import Numbers
from portero.evaluation.sessions import Sessions, sessions_of
from portero.evaluation.strings import DigitString
from portero.evaluation.trials import MeasuredSpeaker, enrolled, pairings
from portero.languages.language import language

_TITLE = "Fusion rules"
_NOT_HEARD = 30.0  # nats: the utterance score of digits that are nowhere in the search
_ALPHAS = np.linspace(0, 1, 21).tolist()
_MOST_SPEAKERS = 60


class _Errors(NamedTuple):
    false_accepts: float
    false_rejects: float
    informed_accepts: float
    """False accepts if each impostor's number had been the owner's."""


@dataclass(frozen=True)
class _Take:
    digits: str
    audio: Audio
    features: Floats
    costs: Mapping[str, float]
    """Of every number that the search found, of any length."""
    readings: Mapping[str, float]
    """What a call would have heard, asking for a number of this length."""

    def utterance_score(self, number: str) -> float:
        """Against the closest competitor."""
        worst = min(self.costs.values(), default=0) + _NOT_HEARD
        rival = min((cost for each, cost in self.costs.items() if each != number), default=worst)
        return rival - self.costs.get(number, worst)


class _Trials(NamedTuple):
    scores: Numbers
    """The speaker's, the utterance's, and the utterance's for the number that was really said."""
    owners: NDArray[np.int_]
    genuine: rules.Decisions

    def thresholds(self, owner: int) -> list[float]:
        own, genuine = self.scores[self.owners == owner], self.genuine[self.owners == owner]
        return [rules.speaker_threshold(each[genuine], each[~genuine]) for each in own.T[:2]]

    def smoothed(self, thresholds: Numbers) -> Numbers:
        """As said, and then as if every caller had said the owner's number."""
        scores = np.stack([self.scores[:, [0, 1]], self.scores[:, [0, 2]]])
        return rules.smoothed(scores, thresholds[self.owners]).reshape(-1, 2)


def fusion_rules(experiment: Experiment, recogniser: Recogniser) -> Iterator[Table]:
    found = (
        (speaker.name, sessions_of(experiment.by_speaker[speaker.name], index))
        for index, speaker in enumerate(experiment.speakers[:_MOST_SPEAKERS])
    )
    said = {name: own for name, own in found if own}
    if len(said) < FEWEST_SPEAKERS:
        yield Table(
            _TITLE,
            f"The corpus is too small: {len(said)} of its speakers say two numbers or more in a"
            f" language that Portero knows, and at least {FEWEST_SPEAKERS} must.",
        )
        return
    training, tests = {}, {}
    for name, own in experiment.progress(said.items(), _TITLE, len(said)):
        training[name] = [_heard(each, each.audio(), recogniser) for each in own.training]
        tests[name] = [
            _heard(each, experiment.channel.through(each.audio()), recogniser) for each in own.tests
        ]
    enrolments = {
        name: [*(take.audio for take in training[name]), *own.other_training]
        for name, own in said.items()
    }
    rows, sweeps = _papers_rules(enrolments, training, tests)
    rows += _porteros_rule(experiment, said, enrolments, tests)
    columns = ["False accepts %", "False rejects %", "False accepts with the right number %"]
    yield Table(_TITLE, _note(said), ["Rule", "Alpha", *columns], rows)
    yield _sweep(sweeps)


def _heard(string: DigitString, audio: Audio, recogniser: Recogniser) -> _Take:
    posteriors = recogniser.posteriors(audio, string.language)
    grammar = language(string.language).grammar
    found = candidates(posteriors, grammar, None)
    readings = dict(recogniser.read(posteriors, grammar, len(string.digits)).readings)
    return _Take(string.digits, audio, features([audio]), found.costs if found else {}, readings)


def _papers_rules(
    enrolments: Mapping[str, Sequence[Audio]],
    training: Mapping[str, Sequence[_Take]],
    tests: Mapping[str, Sequence[_Take]],
) -> tuple[list[list[Cell]], dict[str, list[_Errors]]]:
    verifier = CohortVerifier({name: features(own) for name, own in enrolments.items()})
    numbers = {name: own[0].digits for name, own in tests.items()}
    known, test = _trials(verifier, numbers, training, None), _trials(verifier, numbers, tests, 1)
    thresholds = np.array([known.thresholds(owner) for owner in range(len(numbers))])
    taught, smooth = known.smoothed(thresholds)[: len(known.genuine)], test.smoothed(thresholds)

    def errors(accepted: rules.Decisions) -> _Errors:
        return _errors(test.genuine, *accepted.reshape(2, -1))

    perceptrons = (rules.train_perceptron(taught, known.genuine, alpha) for alpha in _ALPHAS)
    sweeps = {
        "Algebraic": [errors(rules.algebraic(smooth, alpha) > 0) for alpha in _ALPHAS],
        "Perceptron": [errors(rules.perceptron(smooth, each) > 0.5) for each in perceptrons],
    }
    rows: list[list[Cell]] = [
        ["Speaker alone", None, *errors(smooth[:, 0] >= 0.5)],
        ["Utterance alone", None, *errors(smooth[:, 1] >= 0.5)],
        ["Permissive", None, *errors(rules.permissive(smooth))],
        ["Restrictive", None, *errors(rules.restrictive(smooth))],
    ]
    for name, sweep in sweeps.items():
        best = int(np.argmin([each.false_accepts + each.false_rejects for each in sweep]))
        rows.append([f"{name}, at its best alpha on these trials", _ALPHAS[best], *sweep[best]])
    return rows, sweeps


def _trials(
    verifier: CohortVerifier,
    numbers: Mapping[str, str],
    said: Mapping[str, Sequence[_Take]],
    impostors_takes: int | None,
) -> _Trials:
    """Each owner's takes, and so many of each of the next 19 speakers', who say their own."""
    names, trials = list(said), []
    for index, owner in enumerate(names):
        for caller in (names[index:] + names[:index])[: sessions.SPEAKERS]:
            for take in said[caller][: None if caller == owner else impostors_takes]:
                own = take.utterance_score(take.digits)
                claimed = own if caller == owner else take.utterance_score(numbers[owner])
                voice = verifier.score(owner, take.features, caller)
                trials.append((voice, claimed, own, index, caller == owner))
    table = np.array(trials)
    return _Trials(table[:, :3], table[:, 3].astype(int), table[:, 4] == 1)


def _porteros_rule(
    experiment: Experiment,
    said: Mapping[str, Sessions],
    enrolments: Mapping[str, Sequence[Audio]],
    tests: Mapping[str, Sequence[_Take]],
) -> Iterator[list[Cell]]:
    """At the default setting, and at a site of the other speakers."""
    verifier, rate = experiment.verifier, DecisionSettings().false_accept_rate
    callers = [
        MeasuredSpeaker(
            speaker,
            enrolled(verifier, enrolments[speaker.name], lambda audio: audio),
            [verifier.measure(take.audio) for take in tests[speaker.name]],
        )
        for speaker in experiment.speakers
        if speaker.name in said
    ]
    answers = {
        name: [verifier.measure(experiment.channel.through(each)) for each in own.answers]
        for name, own in said.items()
    }
    pairs = list(pairings(verifier, callers, len(callers)))
    for title, whole in (("the number alone", False), ("a whole attempt", True)):
        trials = []
        for pair in pairs:
            owner, caller = pair.names
            # A whole attempt has one answer, and a second if the voice is in doubt.
            rounds = [answers[caller][:1], answers[caller]] if whole else [[]]
            for take, stats in zip(tests[caller], pair.caller.tests, strict=True):
                voices = [score_voice(pair.claim, stats, some, rate) for some in rounds]
                numbers = take.digits if pair.genuine else tests[owner][0].digits, take.digits
                granted = (
                    any(decide(take.readings.get(n), each, fresh=True).granted for each in voices)
                    for n in numbers
                )
                trials.append((pair.genuine, *granted))
        yield [f"Portero's rule, on {title}", None, *_errors(*np.array(trials).T)]


def _errors(
    genuine: rules.Decisions, accepted: rules.Decisions, informed: rules.Decisions
) -> _Errors:
    shares = accepted[~genuine], ~accepted[genuine], informed[~genuine]
    return _Errors(*(float(each.mean()) for each in shares))


def _note(said: Mapping[str, Sessions]) -> str:
    repeats = Counter(own.repeats for own in said.values())
    tests = sum(len(own.tests) for own in said.values())
    sentences = [
        f"{len(said)} speakers and {tests} tests of owners. Each speaker has a number, and"
        " impostors say their own; the last column counts theirs as the right one. The paper's best"
        " rule has 2.9% false accepts and 2.7% false rejects."
    ]
    if repeats["spliced"]:
        sentences.append(f"The numbers of {repeats['spliced']} speakers are spliced from digits.")
    if repeats["none"] or len(said) < sessions.SPEAKERS or tests < sessions.TESTS * len(said):
        sentences.append(
            f"The corpus is too small for the paper's protocol, in which {sessions.SPEAKERS}"
            f" speakers each enrol on {sessions.TRAINING} repeats of their number and are tested on"
            f" {sessions.TESTS} more."
        )
    if repeats["none"]:
        sentences.append(
            f"{repeats['none']} speakers repeat no number, so they enrol on other speech, and each"
            " of their tests counts as their number."
        )
    return " ".join(sentences)


def _sweep(sweeps: dict[str, list[_Errors]]) -> Table:
    columns = [f"{name}: false {kind} %" for name in sweeps for kind in ("accepts", "rejects")]
    rows = [[alpha, *a[:2], *b[:2]] for alpha, a, b in zip(_ALPHAS, *sweeps.values(), strict=True)]
    curves = {name: ([e[0] for e in each], [e[1] for e in each]) for name, each in sweeps.items()}
    return Table("The sweep over alpha", "On the same trials.", ["Alpha", *columns], rows, curves)
