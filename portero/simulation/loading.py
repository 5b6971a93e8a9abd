"""Scripts from YAML, with every value read as text, so that 012345 keeps its zero."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml
from pydantic import ValidationError

from portero.config.sources import explained
from portero.errors import PorteroError
from portero.simulation.script import Script
from portero.tables import read_text

LARGEST = 2_000_000
"""Bytes."""
MOST_VALUES, DEEPEST = 300_000, 10

Place = tuple[str, ...]


def find(places: Iterable[Path]) -> Iterator[Path]:
    for place in places:
        inside = sorted(p for p in place.rglob("[!.]*") if p.suffix.lower() in (".yaml", ".yml"))
        if place.is_dir() and not inside:
            raise PorteroError(f"{place}: has no scripts (*.yaml) in it")
        yield from inside or [place]


def load(path: Path) -> Script:
    lines: dict[Place, int] = {}
    try:
        root = yaml.compose(read_text(path, LARGEST), yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise PorteroError(f"{path}:1: not a script; it needs `calls:`, as in docs/scripts.md")
        script = Script.model_validate(_plain(root, (), lines), context=path.parent)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = '; put "*" in quotes' if "alias" in (error.context or "") else ""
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


def _plain(node: yaml.Node, place: Place, lines: dict[Place, int]) -> object:
    lines.setdefault(place, node.start_mark.line + 1)
    if len(lines) > MOST_VALUES or len(place) > DEEPEST:
        problem = f"over {MOST_VALUES} values, or nested more than {DEEPEST} deep"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, str(n)), lines) for n, item in enumerate(node.value)]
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
