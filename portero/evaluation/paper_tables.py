"""The papers' tables of verifiers and of recognition, on a corpus."""

import itertools
from collections.abc import Sequence

import numpy as np

from portero.codecs.audio import Audio
from portero.engines.recognition.recogniser import Recogniser
from portero.evaluation.classic import BackgroundVerifier, CohortVerifier, features
from portero.evaluation.conditions import in_babble
from portero.evaluation.experiment import CLEAN, NOISY, Cell, Experiment, Table
from portero.evaluation.rates import Scores, digit_errors
from portero.evaluation.strings import DigitString, strings
from portero.evaluation.trials import Condition
from portero.languages.language import SHIPPED, language

SNRS = (0, 5, 10, 15, 20)
MOST_STRINGS = 40
IMPOSTORS = 20
_NO_DIGITS = "The corpus has no digits in a language that Portero speaks."


def verifiers(experiment: Experiment, background: Sequence[Audio], described: str) -> Table:
    enrolments = {speaker.name: features(speaker.enrolment) for speaker in experiment.speakers}
    tests = {
        s.name: [features([experiment.channel.through(test)]) for test in s.tests]
        for s in experiment.speakers
    }
    pool = features(background) if background else np.concatenate(list(enrolments.values()))
    methods: dict[str, CohortVerifier | BackgroundVerifier] = {
        "16 tied mixtures, 3 close and 3 far cohort speakers": CohortVerifier(enrolments),
        f"16 mixtures, background model from {described}": BackgroundVerifier(enrolments, pool),
    }
    pairs = [(owner, owner) for owner in experiment.speakers]
    for owner in experiment.speakers:
        alike = [
            other for other in experiment.speakers if other.sex == owner.sex and other is not owner
        ]
        pairs += [(owner, other) for other in alike[:IMPOSTORS]]
    rows: list[list[Cell]] = []
    for name, method in methods.items():
        scores = Scores.of(
            (method.score(owner.name, test, caller.name), owner.name, caller.name)
            for owner, caller in pairs
            for test in tests[caller.name]
        )
        rows.append([name, scores.estimate(Scores.eer) if scores.has_both else None])
    return Table(
        "The papers' verifiers",
        "With their front end, on the same tests as recorded.",
        ["Method", "EER %"],
        rows,
    )


def digits(experiment: Experiment, recogniser: Recogniser) -> Table:
    title = "Digit errors"
    if not (chosen := _strings(experiment)):
        return Table(title, _NO_DIGITS)
    rows: list[list[Cell]] = []
    for name in (CLEAN, NOISY):
        wrong = _wrong(recogniser, chosen, experiment.test_condition(name))
        count = sum(len(each.digits) for each in chosen)
        rows.append([name, count, sum(wrong), sum(wrong) / count, sum(map(bool, wrong))])
    columns = ["Tests", "Digits", "Wrong", "Digits wrong %", "Strings with an error"]
    return Table(title, f"With the length known: {_described(chosen)}.", columns, rows)


def recognition(experiment: Experiment, recogniser: Recogniser, codecs: Sequence[str]) -> Table:
    title, rng = "Recognition by codec and noise", np.random.default_rng(0)
    if not (chosen := _strings(experiment)):
        return Table(title, _NO_DIGITS)

    def wrong(codec: str, snr: int) -> float:
        errors = _wrong(
            recogniser, chosen, lambda a: in_babble(a, experiment.talk, rng, snr, codec)
        )
        return sum(errors) / sum(len(each.digits) for each in chosen)

    rows: list[list[Cell]] = [
        [name, *(wrong(name, snr) for snr in SNRS)]
        for name in experiment.progress(codecs, title, len(codecs))
    ]
    note = f"Digits wrong in babble, with the length known: {_described(chosen)}."
    return Table(title, note, ["Codec", *(f"{snr} dB %" for snr in SNRS)], rows)


def _strings(experiment: Experiment) -> list[DigitString]:
    """From each speaker in turn."""
    rounds = itertools.zip_longest(*map(strings, experiment.by_speaker.values()))
    every = filter(None, itertools.chain.from_iterable(rounds))
    known = {folder.name for folder in SHIPPED.iterdir()}
    return list(itertools.islice((each for each in every if each.language in known), MOST_STRINGS))


def _wrong(
    recogniser: Recogniser, chosen: Sequence[DigitString], condition: Condition
) -> list[int]:
    errors = []
    for each in chosen:
        posteriors = recogniser.posteriors(condition(each.audio()), each.language)
        grammar = language(each.language).grammar
        readings = recogniser.read(posteriors, grammar, len(each.digits)).readings
        errors.append(digit_errors(each.digits, readings[0].digits if readings else None))
    return errors


def _described(chosen: Sequence[DigitString]) -> str:
    return f"{len(chosen)} strings, {sum(len(each.parts) > 1 for each in chosen)} of them spliced"
