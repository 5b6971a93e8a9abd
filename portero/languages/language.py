"""A language is a folder: `numbers.toml`, `prompts.toml`, and a recording of each prompt."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from portero.errors import PorteroError
from portero.languages.grammar import Grammar
from portero.tables import read_text

SHIPPED = Path(__file__).parent


@dataclass(frozen=True)
class Language:
    code: str
    folders: tuple[Path, ...]
    """The operator's folder, if there is one, before the shipped one."""

    @functools.cached_property
    def grammar(self) -> Grammar:
        path, tables = self._toml("numbers.toml")
        try:
            return Grammar(tables["rules"], tables["words"], tables.get("fillers", {}))
        except KeyError as error:
            raise PorteroError(f"{path}: the table [{error.args[0]}] is missing") from None
        except (ValueError, AttributeError) as error:
            raise PorteroError(f"{path}: {error}") from None

    @functools.cached_property
    def texts(self) -> dict[str, str]:
        """What each prompt says, by its id."""
        return dict(self._toml("prompts.toml")[1].get("prompts", {}))

    def recordings(self) -> dict[str, Path]:
        """Each prompt's file, by its id."""
        return {
            path.stem.lower(): path
            for folder in reversed(self.folders)
            for path in sorted(folder.glob("prompts/[!.]*"))
        }

    def _toml(self, name: str) -> tuple[Path, dict[str, Any]]:
        paths = [folder / name for folder in self.folders]
        path = next((path for path in paths if path.exists()), paths[0])
        try:
            return path, tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise PorteroError(f"{path}: {error}") from None


@functools.cache
def language(code: str, own: Path | None = None) -> Language:
    """The language of that code, from the operator's own folder or among those shipped."""
    if own and not own.is_dir():
        raise PorteroError(f"{own}: no such folder; check the setting dialogue.folder")
    there = [path for root in filter(None, [own, SHIPPED]) for path in root.glob("[!._]*/")]
    folders = tuple(path for path in there if path.name.lower() == code.lower())
    if not folders:
        known = ", ".join(sorted({path.name for path in there}))
        raise PorteroError(f'unknown language "{code}"; choose from {known}')
    return Language(code.lower(), folders)
