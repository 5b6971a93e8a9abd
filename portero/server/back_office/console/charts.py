"""The numbers behind the overview's charts. The templates draw them as SVG."""

import itertools
from dataclasses import dataclass
from datetime import date

from portero.server.back_office.overview import Totals

_LABELS = 6


@dataclass(frozen=True)
class Column:
    """Its measures are in per cent of the chart."""

    day: date
    totals: Totals
    left: float
    parts: list[tuple[str, float, float]]
    """A class, the top and the height of each."""
    labelled: bool


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    width: float
    """Of one day."""
    top: int
    """The calls that the whole height stands for. It is even, for a line at half of it."""


def columns(days: dict[date, Totals]) -> Chart:
    most = max(totals.calls for totals in days.values())
    round_numbers = (each * 10**power for power in itertools.count() for each in (2, 4, 6, 8, 10))
    top, width = next(each for each in round_numbers if each >= most), 100 / len(days)
    every = -(-len(days) // _LABELS)

    def column(index: int, day: date, totals: Totals) -> Column:
        granted, denied = (totals.outcomes.get(name, 0) for name in ("granted", "denied"))
        counts = {"granted": granted, "denied": denied, "other": totals.calls - granted - denied}
        tops = itertools.accumulate(counts.values())
        parts = [
            (name, 100 - 100 * reached / top, 100 * count / top)
            for (name, count), reached in zip(counts.items(), tops, strict=True)
            if count
        ]
        return Column(day, totals, index * width, parts, index % every == every // 2)

    return Chart([column(index, *each) for index, each in enumerate(days.items())], width, top)
