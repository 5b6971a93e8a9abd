"""Where settings come from: one TOML file, then the environment, then the command line."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from portero.config.errors import Refusal
from portero.config.settings import Settings

_Override = tuple[str, str, object]  # where it came from, its key, its value


def home() -> Path:
    """The state folder."""
    return Path(os.environ.get("PORTERO_HOME") or "~/.local/share/portero").expanduser()


def settings_file() -> Path:
    return Path(os.environ.get("PORTERO_SETTINGS") or home() / "portero.toml")


def load(**flags: object) -> Settings:
    """The file's settings, then the environment's, then those given as `sip__lines=8`."""
    path = settings_file()
    try:
        there = path.exists() or os.environ.get("PORTERO_SETTINGS")
        values = tomllib.loads(path.read_text("utf-8-sig")) if there else {}
    except (OSError, ValueError) as error:
        raise Refusal(f"{path}: {getattr(error, 'strerror', error)}") from None
    overrides: list[_Override] = [
        (name, name.removeprefix("PORTERO_").lower(), value)
        for name, value in os.environ.items()
        if name.startswith("PORTERO_") and "__" in name
    ]
    return _checked(values, path, overrides + _from_flags(flags))


def overridden(settings: Settings, flags: Mapping[str, object]) -> Settings:
    return _checked(settings.model_dump(exclude_unset=True), Path(), _from_flags(flags))


def _from_flags(flags: Mapping[str, object]) -> list[_Override]:
    return [("command line", key, value) for key, value in flags.items() if value is not None]


def _checked(values: dict[str, Any], path: Path, overrides: list[_Override]) -> Settings:
    origins: dict[tuple[str, ...], str] = {}
    for origin, key, value in overrides:
        *sections, last = place = tuple(key.split("__"))
        table = values
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise Refusal(f"{origin}: {section} is a single setting, not a section")
        table[last] = value
        origins |= {place[: depth + 1]: origin for depth in range(len(place))}
    try:
        return Settings.model_validate(values, context=path.parent.absolute())
    except ValidationError as error:
        place, problem = explained(error, Settings)
        source = origins.get(tuple(key for key in place if not key.isdigit()), path)
        raise Refusal(f"{source}: {'.'.join(place)}: {problem}") from None


def explained(error: ValidationError, model: type[BaseModel]) -> tuple[tuple[str, ...], str]:
    """Where the first fault is, and what would be right. Never the value, which may be secret."""
    faults = error.errors()
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    place = tuple(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        return place, fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    for key in place[:-1]:
        if key in model.model_fields:
            model = section_in(model.model_fields[key].annotation) or model
    known = list(model.model_fields)
    if close := difflib.get_close_matches(place[-1].lower(), known, 1):
        return place, f'unknown key; did you mean "{close[0]}"?'
    return place, f"unknown key; choose from {', '.join(known)}"


def section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
