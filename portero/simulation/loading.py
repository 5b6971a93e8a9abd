"""Scripts from YAML, with every value read as text, so that 012345 keeps its zero."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from portero.config.sources import explained
from portero.errors import PorteroError
from portero.simulation.script import Script, ScriptedAccount, ScriptedCall
from portero.tables import read_text

LARGEST = 2_000_000
"""Bytes."""
MOST_VALUES, LONGEST_LIST, DEEPEST = 300_000, 50_000, 10
MOST_KEYS, LONGEST_VALUE = 100, 5000
_TOO_MUCH = (
    f"over {MOST_VALUES} values or {LONGEST_LIST} in a list, or nested more than {DEEPEST} deep"
)

Place = tuple[str, ...]


class _ToFirstFault(Script):
    """Only the first is reported, and finding thousands would take seconds."""

    accounts: tuple[ScriptedAccount, ...] = Field((), fail_fast=True)
    calls: list[ScriptedCall] = Field(min_length=1, fail_fast=True)


def find(places: Iterable[Path]) -> Iterator[Path]:
    for place in places:
        inside = sorted(p for p in place.rglob("[!.]*") if p.suffix.lower() in (".yaml", ".yml"))
        if place.is_dir() and not inside:
            raise PorteroError(f"{place}: has no scripts (*.yaml) in it")
        yield from inside or [place]


def load(path: Path) -> Script:
    lines: dict[Place, int] = {}
    try:
        text = read_text(path, LARGEST)
        _check_size(text)
        root = yaml.compose(text, yaml.CBaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise PorteroError(f"{path}:1: not a script; it needs `calls:`, as in docs/scripts.md")
        script = _ToFirstFault.model_validate(_plain(root, (), lines), context=path.parent)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = '; put "*" in quotes' if "alias" in (error.context or "") else ""
        if "cannot start any token" in str(error.problem):
            hint = "; indent with spaces and not tabs, and put unusual text in quotes"
        raise PorteroError(f"{path}:{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise PorteroError(f"{path}: not YAML that Portero can read") from None
    except ValidationError as error:
        place, problem = explained(error, Script)
        known = (place[:size] for size in range(len(place), -1, -1))
        name = "".join(itertools.islice((f"{p}: " for p in reversed(place) if not p.isdigit()), 1))
        raise PorteroError(
            f"{path}:{next(lines[p] for p in known if p in lines)}: {name}{problem}"
        ) from None
    for number, call in enumerate(script.calls):
        call._line = lines["calls", str(number), "outcome"]
        for index, step in enumerate(call.steps):
            step._line = lines["calls", str(number), "steps", str(index)]
    return script


def _check_size(text: str) -> None:
    """Before anything is built. The composer recurses in C, where depth is a crash."""
    sizes, values = [0], 0  # of the lists and mappings that are open
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.NodeEvent):
            sizes[-1], values = sizes[-1] + 1, values + 1
        if isinstance(event, yaml.CollectionStartEvent):
            sizes.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            sizes.pop()
        # Keys are counted here too, hence twice as many.
        if sizes[-1] > LONGEST_LIST or values > 2 * MOST_VALUES or len(sizes) > DEEPEST + 2:
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem=_TOO_MUCH, problem_mark=mark)


def _plain(node: yaml.Node, place: Place, lines: dict[Place, int]) -> object:
    lines.setdefault(place, node.start_mark.line + 1)
    if len(lines) > MOST_VALUES or len(place) > DEEPEST:
        raise yaml.MarkedYAMLError(problem=_TOO_MUCH, problem_mark=node.start_mark)  # by aliases
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, str(n)), lines) for n, item in enumerate(node.value)]
    if len(node.value) > (MOST_KEYS if isinstance(node, yaml.MappingNode) else LONGEST_VALUE):
        problem = f"over {MOST_KEYS} keys in one place, or {LONGEST_VALUE} characters in a value"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
    if not isinstance(node, yaml.MappingNode):
        return node.value
    values = {}
    for key, value in node.value:
        name = str(key.value).lower().replace(" ", "_") if isinstance(key, yaml.ScalarNode) else "?"
        if name in values:
            raise yaml.MarkedYAMLError(
                problem=f"{name} is there twice", problem_mark=key.start_mark
            )
        lines[*place, name] = key.start_mark.line + 1
        values[name] = _plain(value, (*place, name), lines)
    return values
