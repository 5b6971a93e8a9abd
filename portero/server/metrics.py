"""What Prometheus can read. No label holds an account or a caller."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from portero.auth.conversation import Output, TaskDone
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Verify
from portero.engines.speaker.site import ThresholdReport
from portero.ivr.call import CallResult


@dataclass(frozen=True)
class Tally:
    """What is counted of a call, or of one step of a stored conversation."""

    outcome: str | None
    verdicts: list[tuple[str, Seconds]]

    @classmethod
    def of_call(cls, call: CallResult) -> Self:
        verdicts = (each for each in call.timeline if isinstance(each.action, Verify))
        return cls(call.outcome, [(str(each.event), each.took) for each in verdicts])

    @classmethod
    def of_step(cls, outputs: Sequence[Output], outcome: str | None) -> Self:
        tasks = (each for each in outputs if isinstance(each, TaskDone))
        verdicts = (each for each in tasks if isinstance(each.task, Verify))
        return cls(outcome, [(str(each.event), each.took) for each in verdicts])


class Metrics:
    def __init__(self) -> None:
        self.registry = into = CollectorRegistry()
        ProcessCollector(registry=into)
        self.lines = Gauge("portero_lines", "Lines that can take a call.", registry=into)
        self.busy = Gauge("portero_lines_busy", "Lines with a call on them.", registry=into)
        self.processes = Gauge("portero_processes", "Processes that run calls.", registry=into)
        self.behind = Gauge("portero_calls_behind", "Calls that are kept waiting.", registry=into)
        self.webhook_events = Gauge(
            "portero_webhook_events", "Events not yet delivered.", ["state"], registry=into
        )
        self._threshold = Gauge("portero_threshold", "The cosine to get in.", registry=into)
        self._trials = Gauge("portero_threshold_trials", "Impostor trials.", registry=into)
        self._false_accepts = Gauge(
            "portero_false_accept_rate",
            "Estimated, with its 95% interval.",
            ["bound"],
            registry=into,
        )
        self._calls = Counter(
            "portero_calls", "Calls and conversations ended.", ["outcome"], registry=into
        )
        self._verdicts = Counter("portero_verdicts", "Verdicts.", ["verdict"], registry=into)
        self._delay = Histogram(
            "portero_verdict_seconds",
            "From the end of a turn to its verdict.",
            buckets=(0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1),
            registry=into,
        )

    def show_threshold(self, report: ThresholdReport) -> None:
        self._threshold.set(report.threshold)
        self._trials.set(report.trials)
        rates = {"low": report.low, "estimate": report.false_accept_rate, "high": report.high}
        for bound, rate in rates.items():
            self._false_accepts.labels(bound).set(rate)

    def count(self, tally: Tally) -> None:
        if tally.outcome:
            self._calls.labels(tally.outcome).inc()
        for verdict, took in tally.verdicts:
            self._verdicts.labels(verdict).inc()
            self._delay.observe(took)
