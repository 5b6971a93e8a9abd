"""The three sentences that open a report."""

from portero.evaluation.experiment import CLEAN, NOISY, Experiment
from portero.evaluation.rates import percent
from portero.evaluation.trials import pairings
from portero.evaluation.voice_tables import SITE, attempts, calls


def summary(experiment: Experiment, rate: float) -> list[str]:
    """Who is turned away, who gets in, and on how much data."""
    pairs = {
        name: list(pairings(experiment.verifier, experiment.callers(test=name), SITE))
        for name in (CLEAN, NOISY)
    }
    clean, noisy = (attempts(each, rate) for each in pairs.values())
    if not (clean.has_both and noisy.has_both):
        return ["These recordings give no trials: it takes two speakers of one sex, with speech."]
    refused, admitted = clean.refused(), clean.admitted()
    speakers = len(experiment.speakers)
    later = sum(len(speaker.occasions) > 1 for speaker in experiment.speakers)
    occasions = (
        f"{later} of the speakers were tested on another occasion than they enrolled"
        if later
        else "all were tested in the sitting in which they enrolled, which flatters the owners"
    )
    return [
        f"Owners were turned away in {percent(refused.value)}% of their attempts"
        f" ({percent(refused.low)} to {percent(refused.high)}%), in"
        f" {percent(noisy.refused().value)}% of those in noise, and in"
        f" {percent(calls(pairs[CLEAN], rate).refused().value)}% of whole calls.",
        f"Impostors who knew the PIN got in with {percent(admitted.value)}% of their attempts"
        f" ({percent(admitted.low)} to {percent(admitted.high)}%), where the setting allows"
        f" {percent(rate)}%.",
        f"This rests on {speakers} speakers, with {clean.genuine.sum()} attempts by owners and"
        f" {(~clean.genuine).sum()} by impostors; {occasions}.",
    ]
