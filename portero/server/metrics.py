"""What Prometheus can read. No label holds an account or a caller."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from portero.dialogs.actions import Verify
from portero.ivr.call import CallResult


class Metrics:
    def __init__(self) -> None:
        self.registry = into = CollectorRegistry()
        ProcessCollector(registry=into)
        self.lines = Gauge("portero_lines", "Lines that can take a call.", registry=into)
        self.busy = Gauge("portero_lines_busy", "Lines with a call on them.", registry=into)
        self._calls = Counter("portero_calls", "Calls ended.", ["outcome"], registry=into)
        self._verdicts = Counter("portero_verdicts", "Verdicts.", ["verdict"], registry=into)
        self._delay = Histogram(
            "portero_verdict_seconds",
            "From the end of a turn to its verdict.",
            buckets=(0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1),
            registry=into,
        )

    def count(self, call: CallResult) -> None:
        self._calls.labels(call.outcome).inc()
        for entry in call.timeline:
            if isinstance(entry.action, Verify):
                self._verdicts.labels(entry.event).inc()
                self._delay.observe(entry.took)
