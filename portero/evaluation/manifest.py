"""A corpus: recordings, and what is known about each."""

from dataclasses import dataclass
from pathlib import Path

from portero.codecs.files import SUFFIXES
from portero.errors import PorteroError
from portero.tables import read_table


@dataclass(frozen=True)
class Recording:
    path: Path
    speaker: str
    language: str = ""
    sex: str = ""
    occasion: str = ""
    digits: str = ""
    text: str = ""


def read_corpus(source: Path) -> list[Recording]:
    """From a manifest, a folder with a `manifest.tsv`, or a folder with a folder per speaker."""
    if (source / "manifest.tsv").is_file():
        source /= "manifest.tsv"
    if source.is_dir():
        recordings = [
            Recording(path, parts[0], occasion=parts[1] if len(parts) > 2 else "")
            for path in sorted(source.glob("*/**/*"))
            if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
            for parts in [path.relative_to(source).parts]
        ]
    else:
        recordings = [
            Recording(
                source.parent / row["path"],
                row["speaker"],
                row["lang"].lower(),
                row["gender"][:1].lower(),
                row["session"],
                row["digits"],
                row["text"],
            )
            for row in read_table(source, ["path", "speaker"])
        ]
    if not recordings:
        raise PorteroError(
            f"{source}: no recordings; give a manifest, or a folder for each speaker"
        )
    return recordings
