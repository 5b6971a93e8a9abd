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
_LARGEST = 1_000_000  # bytes, of a TOML file


@dataclass(frozen=True)
class Language:
    code: str
    folders: tuple[Path, ...]
    """The operator's folder, if there is one, before the shipped one."""

    @functools.cached_property
    def grammar(self) -> Grammar:
        path = (self._files("numbers.toml") or [self.folders[0] / "numbers.toml"])[0]
        tables = _toml(path)
        try:
            return Grammar(tables["rules"], tables["words"], tables.get("fillers", {}))
        except KeyError as error:
            raise PorteroError(f"{path}: the table [{error.args[0]}] is missing") from None
        except (ValueError, AttributeError) as error:
            raise PorteroError(f"{path}: {error}") from None

    @functools.cached_property
    def texts(self) -> dict[str, str]:
        """What each prompt says, by its id."""
        texts: dict[str, str] = {}
        for path in reversed(self._files("prompts.toml")):
            own = _toml(path).get("prompts", {})
            if not (isinstance(own, dict) and all(isinstance(each, str) for each in own.values())):
                raise PorteroError(
                    f'{path}: [prompts] should have lines such as goodbye = "Goodbye."'
                )
            texts |= own
        return texts

    def recordings(self) -> dict[str, Path]:
        """Each prompt's file, by its id."""
        return {
            path.stem.lower(): path
            for folder in reversed(self.folders)
            for path in sorted(folder.glob("prompts/[!.]*"))
        }

    def _files(self, name: str) -> list[Path]:
        return [folder / name for folder in self.folders if (folder / name).exists()]


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, _LARGEST))
    except tomllib.TOMLDecodeError as error:
        raise PorteroError(f"{path}: {error}") from None
    except RecursionError:
        raise PorteroError(f"{path}: nested too deeply") from None


@functools.cache
def language(code: str, own: Path | None = None, variant: str = "") -> Language:
    """The language of that code, from the operator's own folder or among those shipped.

    A `variant` is a folder inside it, such as `pound`, whose prompts come first.
    """
    if own and not own.is_dir():
        raise PorteroError(f"{own}: no such folder; check the setting dialogue.folder")
    there = [path for root in filter(None, [own, SHIPPED]) for path in root.glob("[!._]*/")]
    folders = tuple(path for path in there if path.name.lower() == code.lower())
    if not folders:
        known = ", ".join(sorted({path.name for path in there}))
        raise PorteroError(f'unknown language "{code}"; choose from {known}')
    both = (each for folder in folders for each in (folder / variant, folder) if each.is_dir())
    return Language(code.lower(), tuple(dict.fromkeys(both)))
