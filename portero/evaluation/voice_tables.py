"""How well Portero's own voice check does on a corpus."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portero.auth.fusion import PIN_NOT_ASKED, decide, score_voice
from portero.dialogs.verification import ATTEMPTS, UTTERANCES
from portero.engines.speaker.verifier import Claim, SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.evaluation.rates import Scores
from portero.evaluation.study import CLEAN, NOISY, Cell, Study, Table
from portero.evaluation.trials import Caller, Pairing, enrolled, measured, pairings

CODECS = ("alaw", "gsm", "gsm-efr", "g723.1", "g729")
"""Those of the SAFE paper's table."""
SITE = 200


def scored(pairs: Sequence[Pairing]) -> Scores:
    return Scores.of((p.claim.llr(test), *p.names) for p in pairs for test in p.caller.tests)


def accepted(pairs: Sequence[Pairing], rate: float) -> Scores:
    """1 for a test that meets its account's threshold by itself."""
    return Scores.of(
        (
            float(
                decide(PIN_NOT_ASKED, score_voice(pair.claim, test, [], rate), fresh=True).granted
            ),
            *pair.names,
        )
        for pair in pairs
        for test in pair.caller.tests
    )


def is_granted(claim: Claim, said: Sequence[SpeakerStats], rate: float) -> bool:
    """An attempt with the right PIN: its voice, then digits, then more of them in doubt."""
    return any(
        decide(PIN_NOT_ASKED, score_voice(claim, said[0], said[1:count], rate), fresh=True).granted
        for count in range(2, len(said) + 1)
    )


def calls(pairs: Sequence[Pairing], rate: float) -> Scores:
    """1 for a grant: each of an impostor's attempts, and an owner's whole call."""
    trials = []
    for pair in pairs:
        tests = pair.caller.tests
        attempts = [tests[at : at + UTTERANCES] for at in range(0, len(tests) - 1, UTTERANCES)]
        grants = [is_granted(pair.claim, said, rate) for said in attempts[:ATTEMPTS]]
        trials += [
            (float(g), *pair.names) for g in ([any(grants)] if pair.genuine and grants else grants)
        ]
    return Scores.of(trials)


def systems(verifier: SpeakerVerifier) -> dict[str, SpeakerVerifier]:
    both = {"both verifiers": verifier} if len(verifier.names) > 1 else {}
    return both | {"built-in alone": verifier.only("gmm")}


def headline(study: Study, rate: float) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    decisions: list[list[Cell]] = []
    curves, histograms = {}, {}
    for (system, verifier), condition in itertools.product(
        systems(study.verifier).items(), (CLEAN, NOISY)
    ):
        for site in (SITE, 0):
            pairs = list(pairings(verifier, study.callers(test=condition), site))
            if not (scores := scored(pairs)).has_both:
                continue
            threshold = statistics.median(pair.claim.threshold(rate) for pair in pairs)
            names: list[Cell] = [system, condition, "the corpus" if site else "one account"]
            counts = [int(scores.genuine.sum()), int((~scores.genuine).sum())]
            rows.append(
                [*names, *counts, *map(scores.estimate, (Scores.eer, Scores.min_dcf, Scores.cllr))]
            )
            decisions.append(
                [*names, *_errors(accepted(pairs, rate)), *_errors(calls(pairs, rate))]
            )
            if site:
                accepts, rejects = scores.det()
                curves[f"{system}, {condition}"] = accepts.tolist(), rejects.tolist()
                sides = (scores.values[side].tolist() for side in (scores.genuine, ~scores.genuine))
                histograms[f"{system}, {condition}"] = next(sides), next(sides), threshold
    who = ["Verifiers", "Tests", "Site"]
    yield Table(
        "Telling voices apart",
        "Up to 9 s of enrolment and 3 s of other speech, from another occasion where there is one."
        " Impostors are of the owner's sex, where it is known, and have no account.",
        [*who, "Owners' trials", "Impostors' trials", "EER %", "minDCF", "Cllr"],
        rows,
        curves,
    )
    yield Table(
        f"At the threshold for {rate:.2%} false accepts",
        "An attempt is up to three tests, added up as in a call. An owner has up to three attempts,"
        " as far as their tests go.",
        [
            *who,
            "False accepts on 3 s %",
            "Owners not accepted on 3 s %",
            "False accepts an attempt %",
            "Owners turned away %",
        ],
        decisions,
        histograms=histograms,
    )


def _errors(scores: Scores) -> list[Cell]:
    if not scores.has_both:
        return [None, None]
    return [
        scores.estimate(lambda s: s.false_accepts(0.5)),
        scores.estimate(lambda s: s.false_rejects(0.5)),
    ]


def by_codec(study: Study, codecs: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [enrolment, *(_eer(study.verifier, study.callers(enrolment, test)) for test in codecs)]
        for enrolment in codecs
    ]
    return Table(
        "Enrolment codec by test codec",
        "Equal error rate.",
        ["Enrolled through", *(f"{name} %" for name in codecs)],
        rows,
    )


def by_group(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for kind in ("sex", "language"):
        for group in sorted({getattr(speaker, kind) for speaker in study.speakers} - {""}):
            callers = [each for each in study.callers() if getattr(each.speaker, kind) == group]
            rows.append([f"{kind}: {group}", len(callers), _eer(study.verifier, callers)])
    return Table(
        "Sex and language",
        "Within each group, as recorded." if rows else "The corpus gives neither.",
        ["Group", "Speakers", "EER %"],
        rows,
    )


def by_occasions(study: Study) -> Table:
    """The same speakers and tests in every row: those who have the most occasions."""
    counts = sorted((len(speaker.occasions) for speaker in study.speakers), reverse=True)
    most = min(counts[3] - 1, 3)
    chosen = [speaker for speaker in study.speakers if len(speaker.occasions) > most]
    samples = [
        [enrolled(study.verifier, own[:3], study.condition(CLEAN)) for own in s.occasions[:most]]
        for s in chosen
    ]
    callers = [
        Caller(s, [], measured(study.verifier, s.occasions[-1], study.channel.through))
        for s in chosen
        if most
    ]
    rows: list[list[Cell]] = []
    for count in range(1, most + 1):
        trained = [
            replace(c, enrolment=list(itertools.chain(*own[:count])))
            for c, own in zip(callers, samples, strict=True)
        ]
        rows.append([count, len(trained), _eer(study.verifier, trained, site=0)])
    note = (
        "Three takes from each; tested on the last occasion."
        if rows
        else "Too few speakers were recorded on two occasions."
    )
    return Table("Occasions of training", note, ["Occasions", "Speakers", "EER %"], rows)


def _eer(verifier: SpeakerVerifier, callers: Sequence[Caller], site: int = SITE) -> Cell:
    scores = scored(list(pairings(verifier, callers, site)))
    return scores.estimate(Scores.eer) if scores.has_both else None
