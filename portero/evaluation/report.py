"""An evaluation's tables: as text, as JSON, and as one self-contained page."""

import base64
import io
import json
from collections.abc import Sequence

import jinja2
import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from portero.evaluation.experiment import Cell, Table
from portero.evaluation.rates import Estimate, percent

_TICKS = np.array([0.0002, 0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8])


def shown(cell: Cell, column: str) -> tuple[str, str]:
    """The value, and its interval if it has one."""
    number = percent if column.endswith("%") else "{:.2f}".format
    if isinstance(cell, Estimate):
        low, high = number(cell.low), number(cell.high)
        return number(cell.value), f"{low} to {high}" if low != high else ""
    if isinstance(cell, float):
        return number(cell), ""
    return "-" if cell is None else str(cell), ""


def as_markdown(table: Table) -> str:
    cells = [
        [
            " ".join(filter(None, [value, span and f"({span})"]))
            for value, span in map(shown, row, table.columns)
        ]
        for row in table.rows
    ]
    lines = [
        f"| {' | '.join(row)} |" for row in (table.columns, ["---"] * len(table.columns), *cells)
    ]
    return "\n".join([f"## {table.title}", "", table.note, "", *(lines if cells else [])])


def as_json(about: dict[str, object], tables: Sequence[Table]) -> str:
    """Shares are from 0 to 1, whatever the column's unit on the page."""
    results = {
        table.title: [
            {
                name.removesuffix(" %"): cell._asdict() if isinstance(cell, Estimate) else cell
                for name, cell in zip(table.columns, row, strict=True)
            }
            for row in table.rows
        ]
        for table in tables
    }
    return json.dumps(about | {"tables": results}, indent=2)


def as_page(about: dict[str, object], tables: Sequence[Table]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("portero.evaluation", "."), autoescape=True
    )
    return templates.get_template("report.html").render(
        about=about, tables=tables, shown=shown, det=_det, histograms=_histograms
    )


def _det(table: Table) -> str:
    figure = Figure((7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    for name, rates in table.curves.items():
        axes.plot(
            *(ndtri(np.clip(each, _TICKS[0], _TICKS[-1])) for each in rates),
            label=name,
            marker="." * (len(rates[0]) < 30),
        )
    labels = [f"{100 * tick:g}" for tick in _TICKS]
    axes.set_xticks(ndtri(_TICKS), labels)
    axes.set_yticks(ndtri(_TICKS), labels)
    axes.set(xlabel="False accepts, %", ylabel="False rejects, %")
    axes.grid(alpha=0.3)
    axes.legend()
    return _embedded(figure)


def _histograms(table: Table) -> str:
    rows = len(table.histograms) // 2 or 1
    figure = Figure((9, 2.6 * rows), layout="constrained")
    for axes, (name, (owners, impostors, threshold)) in zip(
        np.ravel(figure.subplots(rows, 2)), table.histograms.items(), strict=False
    ):
        axes.hist(impostors, 40, density=True, alpha=0.6, label="impostors", color="#b3402e")
        axes.hist(owners, 25, density=True, alpha=0.6, label="owners", color="#2c7a4b")
        axes.axvline(threshold, color="black", label="median threshold")
        axes.set(title=name, xlabel="Log-likelihood ratio", yticks=[])
    figure.axes[0].legend()
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
