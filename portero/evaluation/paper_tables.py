"""The papers' tables of verifiers and of recognition, on a corpus."""

import itertools
from collections.abc import Sequence

import numpy as np

from portero.codecs.audio import Audio
from portero.engines.recognition.recogniser import Recogniser
from portero.evaluation.classic import BackgroundVerifier, CohortVerifier, features
from portero.evaluation.conditions import in_babble
from portero.evaluation.rates import Scores, digit_errors
from portero.evaluation.strings import strings
from portero.evaluation.study import Cell, Study, Table
from portero.languages.language import language

SNRS = (0, 5, 10, 15, 20)
MOST_STRINGS = 40
IMPOSTORS = 20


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
    pairs = [(owner, owner) for owner in study.speakers]
    for owner in study.speakers:
        alike = [other for other in study.speakers if other.sex == owner.sex and other is not owner]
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
            posteriors = recogniser.posteriors(
                in_babble(audio, study.talk, rng, snr, codec), spoken.language
            )
            recognition = recogniser.read(
                posteriors, language(spoken.language).grammar, len(spoken.digits)
            )
            errors += digit_errors(
                spoken.digits, recognition.readings[0].digits if recognition.readings else None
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
