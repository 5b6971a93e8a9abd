"""How well Portero's own voice check does on a corpus."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portero.auth import cohort
from portero.auth.fusion import PIN_NOT_ASKED, decide, score_voice
from portero.dialogs.verification import ATTEMPTS, UTTERANCES
from portero.engines.speaker.verifier import Claim, SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, pooled
from portero.evaluation.experiment import CLEAN, NOISY, Cell, Experiment, Table
from portero.evaluation.rates import Estimate, Scores, percent
from portero.evaluation.trials import MeasuredSpeaker, Pairing, enrolled, measured, pairings

CODECS = ("alaw", "gsm", "gsm-efr", "g723.1", "g729")
"""Those of the SAFE paper's table."""
SITE = cohort.SIZE
_TITLES = {"campp": "CAM++", "gmm": "built-in"}


def scored(pairs: Sequence[Pairing]) -> Scores:
    """The log-likelihood ratios of tests of 6 s."""
    return Scores.of(
        (pair.claim.llr(pooled(said)), *pair.names)
        for pair in pairs
        for said in _in_groups(pair.caller.tests, 2)
    )


def is_granted(claim: Claim, said: Sequence[SpeakerStats], rate: float) -> bool:
    """An attempt with the right PIN: its voice, then digits, then more of them in doubt."""
    return any(
        decide(PIN_NOT_ASKED, score_voice(claim, said[0], said[1:count], rate), fresh=True).granted
        for count in range(min(len(said), 2), len(said) + 1)
    )


def attempts(pairs: Sequence[Pairing], rate: float) -> Scores:
    """1 for each attempt that is granted, and 0 for the rest."""
    return Scores.of((float(each), *pair.names) for pair in pairs for each in _grants(pair, rate))


def calls(pairs: Sequence[Pairing], rate: float) -> Scores:
    """The same for calls, which have up to three attempts."""
    return Scores.of(
        (float(any(_grants(pair, rate))), *pair.names) for pair in pairs if pair.caller.tests
    )


def _grants(pair: Pairing, rate: float) -> Iterator[bool]:
    for said in _in_groups(pair.caller.tests, UTTERANCES)[:ATTEMPTS]:
        yield is_granted(pair.claim, said, rate)


def _in_groups(tests: Sequence[SpeakerStats], size: int) -> list[Sequence[SpeakerStats]]:
    """A test that is left over is used only if it is the only one."""
    return [tests[at : at + size] for at in range(0, len(tests) - (len(tests) > 1), size)]


def systems(verifier: SpeakerVerifier) -> dict[str, SpeakerVerifier]:
    """Each verifier alone, by its title."""
    return {_TITLES[name]: verifier.only(name) for name in verifier.names}


def headline(experiment: Experiment, rate: float) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    decisions: list[list[Cell]] = []
    curves, histograms = {}, {}
    cases = itertools.product(systems(experiment.verifier).items(), (CLEAN, NOISY), (SITE, 0))
    for (name, verifier), condition, site in cases:
        pairs = list(pairings(verifier, experiment.callers(test=condition), site))
        if not (scores := scored(pairs)).has_both:
            continue
        who: list[Cell] = [name, condition, "the corpus" if site else "one account"]
        tried = attempts(pairs, rate)
        errors = tried.admitted(), tried.refused(), calls(pairs, rate).refused()
        decisions.append([*who, *_counts(tried), *errors])
        figures = map(scores.estimate, (Scores.eer, Scores.min_dcf))
        rows.append([*who, *_counts(scores), *figures, scores.resampled(Scores.cllr)])
        if site:
            title, (accepts, rejects) = f"{name}, {condition}", scores.det()
            curves[title] = accepts.tolist(), rejects.tolist()
            histograms[title] = (
                scores.values[scores.genuine].tolist(),
                scores.values[~scores.genuine].tolist(),
                statistics.median(pair.claim.threshold(rate) for pair in pairs),
            )
    columns = ["Verifier", "Tests", "Site"]
    yield Table(
        f"At the threshold for {percent(rate)}% false accepts",
        "An attempt is up to three tests of 3 s, judged as in a call. A call has up to three"
        " attempts, as far as the speaker's tests go.",
        [
            *columns,
            "Owners' attempts",
            "Impostors' attempts",
            "False accepts an attempt %",
            "Owners refused an attempt %",
            "Owners turned away %",
        ],
        decisions,
        histograms=histograms,
    )
    yield Table(
        "Telling voices apart",
        "Up to 15 s of enrolment and 6 s of other speech, from another occasion where there is one."
        " Impostors are of the owner's sex, where it is known, and have no account.",
        [*columns, "Owners' trials", "Impostors' trials", "EER %", "minDCF", "Cllr"],
        rows,
        curves,
    )


def _counts(scores: Scores) -> list[Cell]:
    return [int(scores.genuine.sum()), int((~scores.genuine).sum())]


def thresholds(experiment: Experiment, rate: float) -> Table:
    rows: list[list[Cell]] = []
    for name, verifier in systems(experiment.verifier).items():
        callers = (caller for caller in experiment.callers() if caller.enrolment)
        accounts = {each.speaker.name: (verifier.enrol(*each.enrolment), "") for each in callers}
        report = cohort.site_of(verifier, accounts).report(rate)
        estimate = Estimate(report.false_accept_rate, report.low, report.high)
        rows.append(
            [
                name,
                report.threshold,
                report.voices,
                report.trials,
                report.measured,
                estimate,
            ]
        )
    return Table(
        "The site's threshold",
        "What `portero doctor` would say of a site at which these speakers had enrolled. It is"
        " worked out from their enrolments alone.",
        ["Verifier", "Cosine", "Voices", "Trials", "Measured %", "Estimated false accepts %"],
        rows,
    )


def by_codec(experiment: Experiment, codecs: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [
            enrolment,
            *(_eer(experiment.verifier, experiment.callers(enrolment, test)) for test in codecs),
        ]
        for enrolment in codecs
    ]
    return Table(
        "Enrolment codec by test codec",
        "Equal error rate.",
        ["Enrolled through", *(f"{name} %" for name in codecs)],
        rows,
    )


def by_group(experiment: Experiment) -> Table:
    rows: list[list[Cell]] = []
    for kind in ("sex", "language"):
        for group in sorted({getattr(speaker, kind) for speaker in experiment.speakers} - {""}):
            callers = [
                each for each in experiment.callers() if getattr(each.speaker, kind) == group
            ]
            rows.append([f"{kind}: {group}", len(callers), _eer(experiment.verifier, callers)])
    return Table(
        "Sex and language",
        "Within each group, as recorded." if rows else "The corpus gives neither.",
        ["Group", "Speakers", "EER %"],
        rows,
    )


def by_occasions(experiment: Experiment) -> Table:
    """The same speakers and tests in every row: those who have the most occasions."""
    counts = sorted((len(speaker.occasions) for speaker in experiment.speakers), reverse=True)
    most = min(counts[3] - 1, 3)
    chosen = [speaker for speaker in experiment.speakers if len(speaker.occasions) > most]
    samples = [
        [
            enrolled(experiment.verifier, own[:3], experiment.condition(CLEAN))
            for own in s.occasions[:most]
        ]
        for s in chosen
    ]
    callers = [
        MeasuredSpeaker(
            s, [], measured(experiment.verifier, s.occasions[-1], experiment.channel.through)
        )
        for s in chosen
        if most
    ]
    rows: list[list[Cell]] = []
    for count in range(1, most + 1):
        trained = [
            replace(c, enrolment=list(itertools.chain(*own[:count])))
            for c, own in zip(callers, samples, strict=True)
        ]
        rows.append([count, len(trained), _eer(experiment.verifier, trained, site=0)])
    note = (
        "Three takes from each; tested on the last occasion."
        if rows
        else "Too few speakers were recorded on two occasions."
    )
    return Table("Occasions of training", note, ["Occasions", "Speakers", "EER %"], rows)


def _eer(verifier: SpeakerVerifier, callers: Sequence[MeasuredSpeaker], site: int = SITE) -> Cell:
    scores = scored(list(pairings(verifier, callers, site)))
    return scores.estimate(Scores.eer) if scores.has_both else None
