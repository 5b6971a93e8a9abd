"""Where settings come from: one TOML file, then the environment, then the command line."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError, create_model

from portero.config.settings import Settings, default_home
from portero.errors import PorteroError

_PREFIX, _NESTED = "PORTERO_", "__"

Values = dict[str, Any]


def settings_file(home: Path) -> Path:
    return Path(os.environ.get("PORTERO_SETTINGS") or home / "portero.toml")


def load(home: Path | None = None, /, **flags: object) -> Settings:
    """The file's settings, then the environment's, then those given as `sip__lines=8`."""
    home = home or default_home()
    path = settings_file(home)
    values = _merged(_from_file(path), _from_environment())
    return _validated(values | {"home": home}, flags, path)


def given(settings: Settings | Mapping[str, Any], home: Path | None) -> Settings:
    """A program's own settings, in place of the file and the environment."""
    values = settings.model_dump(exclude_unset=True) if isinstance(settings, Settings) else settings
    return _validated({**values, **({"home": home} if home else {})}, {}, Path("settings"))


def overridden(settings: Settings, flags: Mapping[str, object]) -> Settings:
    return _validated(settings.model_dump(exclude_unset=True), flags, Path())


def _from_file(path: Path) -> Values:
    if not path.exists() and not os.environ.get("PORTERO_SETTINGS"):
        return {}
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PorteroError(f"{path}: {getattr(error, 'strerror', error)}") from None
    except RecursionError:
        raise PorteroError(f"{path}: nested too deeply to be settings") from None
    if "home" in values:
        raise PorteroError(f"{path}: home: set the state folder with PORTERO_HOME")
    return values


def _from_environment() -> Values:
    if not (names := _variables()):
        return {}
    from pydantic_settings import BaseSettings, EnvSettingsSource  # slow to import

    # Every section that is named counts, so that a misspelt one is reported and not ignored.
    sections: Values = {
        name.removeprefix(_PREFIX).split(_NESTED)[0].lower(): dict[str, Any] for name in names
    }
    model = create_model(
        "Environment", __base__=BaseSettings, __cls_kwargs__={"enable_decoding": False}, **sections
    )
    return EnvSettingsSource(model, env_prefix=_PREFIX, env_nested_delimiter=_NESTED)()


def _variables() -> list[str]:
    return [name for name in os.environ if name.startswith(_PREFIX) and _NESTED in name]


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _validated(values: Values, flags: Mapping[str, object], path: Path) -> Settings:
    given = {key: value for key, value in flags.items() if value is not None}
    for key, value in given.items():
        for part in reversed(key.split(_NESTED)):
            value = {part: value}
        values = _merged(values, value)
    try:
        return Settings.model_validate(values, context=path.parent.absolute())
    except ValidationError as error:
        place, problem = explained(error, Settings)
    key = _NESTED.join(part for part in place if not part.isdigit())
    origins = ["command line" for name in given if name.startswith(key)]
    origins += [name for name in _variables() if name.startswith(_PREFIX + key.upper())]
    raise PorteroError(f"{next(iter(origins), path)}: {'.'.join(place)}: {problem}")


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
