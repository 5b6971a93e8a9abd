"""The papers' methods and tables, on a corpus."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from portero.codecs.audio import Audio
from portero.config.language import language
from portero.engines.recogniser import Recogniser, candidates
from portero.engines.spectra import Floats
from portero.evaluation import rules
from portero.evaluation.classic import BackgroundVerifier, CohortVerifier, features
from portero.evaluation.conditions import in_babble
from portero.evaluation.rates import Numbers, Scores, digit_errors
from portero.evaluation.speakers import TAKES, takes
from portero.evaluation.strings import Spoken, strings
from portero.evaluation.study import Cell, Study, Table

SNRS = (0, 5, 10, 15, 20)
MOST_STRINGS = 40
_IMPOSTORS = 20
_NOT_HEARD = 30.0  # nats: the utterance score of digits that are nowhere in the search
_ALPHAS = np.linspace(0, 1, 21)


def verifiers(study: Study, background: Sequence[Audio], described: str) -> Table:
    enrolments = {speaker.name: features(speaker.enrolment) for speaker in study.speakers}
    tests = {
        s.name: [features([study.channel.through(test)]) for test in s.tests]
        for s in study.speakers
    }
    pool = features(background) if background else np.concatenate(list(enrolments.values()))
    methods: dict[str, CohortVerifier | BackgroundVerifier] = {
        "16 tied mixtures, 3 close and 3 far cohort speakers": CohortVerifier(enrolments),
        f"16 mixtures, background model from {described}": BackgroundVerifier(enrolments, pool),
    }
    rows: list[list[Cell]] = []
    for name, method in methods.items():
        scores = Scores.of(
            (method.score(owner.name, test, caller.name), owner.name, caller.name)
            for owner in study.speakers
            for caller in [
                owner,
                *[s for s in study.speakers if s.sex == owner.sex and s is not owner][:_IMPOSTORS],
            ]
            for test in tests[caller.name]
        )
        rows.append([name, scores.estimate(Scores.eer) if scores.has_both else None])
    return Table(
        "The papers' verifiers",
        "With their front end, on the same tests as recorded.",
        ["Method", "EER %"],
        rows,
    )


def recognition(study: Study, recogniser: Recogniser, codecs: Sequence[str]) -> Table:
    rounds = itertools.zip_longest(*map(strings, study.by_speaker.values()))
    chosen = list(
        itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), MOST_STRINGS)
    )
    title = "Recognition by codec and noise"
    if not chosen:
        return Table(title, "The corpus has no digits.")
    audios, rng = [each.audio() for each in chosen], np.random.default_rng(0)

    def wrong(codec: str, snr: int) -> float:
        errors = 0
        for spoken, audio in zip(chosen, audios, strict=True):
            sounds = recogniser.sounds(
                in_babble(audio, study.talk, rng, snr, codec), spoken.language
            )
            hearing = recogniser.read(sounds, language(spoken.language).grammar, len(spoken.digits))
            errors += digit_errors(
                spoken.digits, hearing.readings[0].digits if hearing.readings else None
            )
        return errors / sum(len(each.digits) for each in chosen)

    rows: list[list[Cell]] = [
        [name, *(wrong(name, snr) for snr in SNRS)]
        for name in study.progress(codecs, title, len(codecs))
    ]
    spliced = sum(len(each.parts) > 1 for each in chosen)
    note = (
        f"Digits wrong in babble, with the length known: {len(chosen)} strings, {spliced} of them"
        " spliced."
    )
    return Table(title, note, ["Codec", *(f"{snr} dB %" for snr in SNRS)], rows)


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


def fusion_rules(study: Study, recogniser: Recogniser) -> Iterator[Table]:
    def heard(spoken: Spoken) -> _Take:
        audio = study.channel.through(spoken.audio())
        found = candidates(
            recogniser.sounds(audio, spoken.language), language(spoken.language).grammar, None
        )
        return _Take(spoken.digits, features([audio]), found.costs if found else {})

    enrolments, training, testing = {}, {}, {}
    for name, recordings in study.progress(
        study.by_speaker.items(), "Fusion rules", len(study.by_speaker)
    ):
        own = list(itertools.islice(strings(recordings), 6))
        used = {part for spoken in own for part in spoken.parts}
        rest = list(
            itertools.islice(takes([each for each in recordings if each not in used]), 2 * TAKES)
        )
        if len(own) >= 2 and rest:
            enrolments[name] = features(rest)
            training[name], testing[name] = (
                [heard(s) for s in own[::2]],
                [heard(s) for s in own[1::2]],
            )
    if len(enrolments) < 4:
        yield Table(
            "Fusion rules",
            "Too few speakers have two strings of digits, and other speech to enrol on.",
        )
        return

    verifier = CohortVerifier(enrolments)
    (trained_on, owners, truth), (scores, claimed, genuine) = (
        _pin_trials(verifier, each) for each in (training, testing)
    )
    thresholds = np.array(
        [
            [
                rules.speaker_threshold(
                    column[(owners == o) & truth], column[(owners == o) & ~truth]
                )
                for column in trained_on.T
            ]
            for o in range(len(enrolments))
        ]
    )
    smooth, trained_on = (
        rules.smoothed(scores, thresholds[claimed]),
        rules.smoothed(trained_on, thresholds[owners]),
    )

    def errors(accepted: rules.Decisions) -> tuple[float, float]:
        return float(accepted[~genuine].mean()), float(1 - accepted[genuine].mean())

    sweeps = {
        "Algebraic": [errors(rules.algebraic(smooth, alpha) > 0) for alpha in _ALPHAS],
        "Perceptron": [
            errors(rules.perceptron(smooth, rules.train_perceptron(trained_on, truth, alpha)) > 0.5)
            for alpha in _ALPHAS
        ],
    }
    rows: list[list[Cell]] = [
        ["Speaker alone", None, *errors(smooth[:, 0] >= 0.5)],
        ["Utterance alone", None, *errors(smooth[:, 1] >= 0.5)],
        ["Permissive", None, *errors(rules.permissive(smooth))],
        ["Restrictive", None, *errors(rules.restrictive(smooth))],
    ]
    for name, sweep in sweeps.items():
        best = int(np.argmin(np.sum(sweep, axis=1)))
        rows.append(
            [f"{name}, at its best alpha on these trials", float(_ALPHAS[best]), *sweep[best]]
        )
    note = (
        "The cohort GMM and the utterance score, with thresholds per speaker from other strings."
        f" {len(enrolments)} speakers; half of the impostors know the PIN."
    )
    yield Table("Fusion rules", note, ["Rule", "Alpha", "False accepts %", "False rejects %"], rows)
    columns = [f"{name}: false {kind} %" for name in sweeps for kind in ("accepts", "rejects")]
    swept: list[list[Cell]] = [
        [float(alpha), *a, *b] for alpha, a, b in zip(_ALPHAS, *sweeps.values(), strict=True)
    ]
    curves = {
        name: ([a for a, _ in sweep], [r for _, r in sweep]) for name, sweep in sweeps.items()
    }
    yield Table("The sweep over alpha", "On the same trials.", ["Alpha", *columns], swept, curves)


def _pin_trials(
    verifier: CohortVerifier, said: dict[str, list[_Take]]
) -> tuple[Numbers, np.typing.NDArray[np.int_], rules.Decisions]:
    """Each trial's two scores, its owner's index, and whether the caller is the owner."""
    names, trials = list(said), []
    for index, owner in enumerate(names):
        callers = (names[index:] + names[:index])[: _IMPOSTORS + 1]
        for place, caller in enumerate(callers):
            for take in said[caller]:
                pin = take.digits if place % 2 == 0 else said[owner][0].digits
                trials.append(
                    (
                        verifier.score(owner, take.features, caller),
                        take.utterance_score(pin),
                        index,
                        place,
                    )
                )
    table = np.array(trials)
    return table[:, :2], table[:, 2].astype(int), table[:, 3] == 0
