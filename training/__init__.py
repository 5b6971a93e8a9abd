"""Recipes for the weights, prompts and voices that the package ships. See docs/training.md."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from portero.engines import hub  # noqa: F401 (it turns off the telemetry of the libraries it loads)

T = TypeVar("T")

WORK = Path(__file__).parent.parent / "build" / "training"
"""Where recipes keep what is slow to make. A step whose output is here is not run again."""


def kept(name: str, make: Callable[[], T]) -> T:
    path = WORK / f"{name}.pickle"
    if not path.exists():
        made = pickle.dumps(make())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(made)
    value: T = pickle.loads(path.read_bytes())
    return value
