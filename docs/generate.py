"""Writes the pages that come from the code. Run it after changing a table or a setting."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from portero.config.settings import Settings
from portero.config.sources import section_in
from portero.dialogs.machine import TABLES
from portero.dialogs.table import SAME, Table
from portero.simulation.script import Script

_SETTINGS = """# Settings

Portero needs no settings file. If there is one, it is `portero.toml` in the state folder, and
paths in it start from there. A variable such as `PORTERO_SIP__LINES=8` overrides the file, and a
flag overrides both. This page is made by `docs/generate.py`.

| Variable | Meaning |
| --- | --- |
| `PORTERO_HOME` | The state folder; `~/.local/share/portero` if unset. |
| `PORTERO_SETTINGS` | Another settings file. |
| `PORTERO_MODELS` | A folder that is searched for model files before the hub. |
| `XDG_CACHE_HOME`, `HF_HOME` | Where fetched and converted models are kept. |

A table `[dialled."900123456"]` takes the keys of `[route]`, for calls to that number.
"""
_DIALOGUES = """## The dialogues

These are made by `docs/generate.py` from the tables in `portero/dialogs/`. An arrow's label is
the event, then any condition. Questions that are simply asked again are listed under each diagram.
"""


def settings_tables(model: type[BaseModel], name: str = "") -> Iterator[str]:
    sections = {key: section_in(field.annotation) for key, field in model.model_fields.items()}
    if name:
        yield f"\n## [{name}]\n\n| Key | Default | Meaning |\n| --- | --- | --- |"
    for key, field in model.model_fields.items():
        if sections[key] is None and name:
            default = (
                "needed"
                if field.is_required()
                else f"`{json.dumps(field.default, default=lambda _: None)}`"
            )
            yield f"| `{key}` | {default.replace('`null`', 'none')} | {field.description} |"
    for key, section in sections.items():
        if section and key != "dialled":
            yield from settings_tables(section, f"{name}.{key}".lstrip("."))


def diagram(table: Table) -> Iterator[str]:
    yield f"\n### {table.title}\n\n```mermaid\nflowchart TD"
    for row in table.rows:
        sources = row.sources.split()
        for source in ["any"] if len(sources) > 3 or sources == ["*"] else sources:
            if row.destination != SAME:
                yield f'    {source} -- "{row.label}" --> {row.destination}'
    yield "```\n"
    for row in table.rows:
        if row.destination == SAME:
            yield f"- On {row.label}: {', '.join(f'`{name}`' for name in row.sources.split())}"


def pages() -> dict[str, str]:
    architecture = Path(__file__).with_name("architecture.md").read_text()
    prose = architecture.partition("## The dialogues")[0]
    diagrams = (line for table in TABLES for line in diagram(table))
    return {
        "settings.md": "\n".join([_SETTINGS.rstrip(), *settings_tables(Settings), ""]),
        "architecture.md": "\n".join([prose + _DIALOGUES.rstrip(), *diagrams, ""]),
        "script.schema.json": json.dumps(Script.model_json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for page, text in pages().items():
        Path(__file__).with_name(page).write_text(text)
