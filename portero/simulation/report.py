"""What came of scripts: for people, for CI, and as coverage of the dialogues."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Verify
from portero.dialogs.captions import caption
from portero.dialogs.machine import TABLES
from portero.dialogs.table import Row
from portero.errors import PorteroError
from portero.replay.transcript import verdict_of, why
from portero.simulation.runner import Played
from portero.simulation.script import Step


@dataclass(frozen=True)
class Result:
    path: Path
    name: str
    failure: str = ""
    outcome: str = ""
    conversation: Sequence[str] = ()
    taken: frozenset[Row] = field(default_factory=frozenset)
    seconds: float = 0
    unusable: bool = False
    """The script could not be run at all."""

    @classmethod
    def of(
        cls, path: Path, name: str, played: Played, rules: DialogueSettings, seconds: float
    ) -> Self:
        failure = played.caller.failure
        return cls(
            path,
            name,
            f"{path}:{failure.line}: {failure.message}" if failure else "",
            played.outcome,
            list(_conversation(played, rules)),
            frozenset(played.call.transitions if played.call else ()),
            seconds,
        )

    @classmethod
    def refused(cls, path: Path, error: PorteroError) -> Self:
        return cls(path, "script", str(error), unusable=True)

    def story(self) -> str:
        heading = f"{'FAILED' if self.failure else 'passed'}  {self.path}: {self.name}"
        return "\n".join(
            [heading, *self.conversation, *([f"  >>> {self.failure}"] if self.failure else [])]
        )

    def json(self) -> str:
        return json.dumps(
            {
                "script": str(self.path),
                "call": self.name,
                "passed": not self.failure,
                "outcome": self.outcome,
                "failure": self.failure or None,
                "seconds": round(self.seconds, 3),
            }
        )


def _conversation(played: Played, rules: DialogueSettings) -> Iterator[str]:
    for told in played.caller.told:
        if isinstance(told, Step):
            what = told.press or told.say or told.play or ""
            yield f"  {told.line:4}  caller   {told.kind.replace('_', ' ')} {what}".rstrip()
        elif told:
            ids = " ".join(prompt.id for prompt in told if not prompt.digit)
            yield f"        portero  {caption(told, rules)}  ({ids})"
    for entry in played.call.timeline if played.call else ():
        if isinstance(entry.action, Verify):
            yield f"        verdict  {verdict_of(entry)}: {why(entry.details)}"


def coverage(results: Sequence[Result]) -> str:
    taken = {row for result in results for row in result.taken}
    lines = []
    for table in (each for each in TABLES if each.scriptable):
        missed = [row for row in table.rows if row not in taken]
        lines.append(
            f"{table.title}: {len(table.rows) - len(missed)} of {len(table.rows)} transitions taken"
        )
        lines += [f"  never: {row}" for row in missed]
    return "\n".join(lines)


def write_junit(results: Sequence[Result], path: Path) -> None:
    errors = sum(result.unusable for result in results)
    failures = sum(bool(result.failure) for result in results) - errors
    suite = ElementTree.Element(
        "testsuite",
        name="portero",
        tests=str(len(results)),
        failures=str(failures),
        errors=str(errors),
    )
    for result in results:
        names = {"classname": _legal(str(result.path)), "name": _legal(result.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
        if result.failure:
            kind = "error" if result.unusable else "failure"
            ElementTree.SubElement(case, kind, message=_legal(result.failure)).text = _legal(
                result.story()
            )
    ElementTree.ElementTree(suite).write(path, "utf-8", xml_declaration=True)


def _legal(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f]", "?", text)
