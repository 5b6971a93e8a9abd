"""The site's measured false-accept rate, for the overview."""

import time
from concurrent.futures import ThreadPoolExecutor

from portero.auth.services import Services
from portero.engines.speaker.site import ThresholdReport

_LIFE = 60  # seconds


class LatestThreshold:
    """A report on a full cohort takes longer than a page may, so a page shows the last one."""

    def __init__(self, services: Services) -> None:
        self._services, self._thread = services, ThreadPoolExecutor(1)
        self._last = self._next = self._thread.submit(self._measure)

    def get(self) -> tuple[float, ThresholdReport]:
        """With the time of its measurement. An old one is made again, for the next to ask."""
        if self._next.done():
            self._last = self._next
            if self._last.exception() or abs(time.time() - self._last.result()[0]) > _LIFE:
                self._next = self._thread.submit(self._measure)
        return (self._next if self._last.exception() else self._last).result()

    def _measure(self) -> tuple[float, ThresholdReport]:
        services = self._services
        return time.time(), services.cohort.report(services.settings.decision.false_accept_rate)
