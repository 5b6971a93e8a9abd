"""Running a script's calls, in each language and codec asked for."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from portero.config.fields import split_address
from portero.config.settings import ChannelSettings
from portero.errors import PorteroError
from portero.simulation.loading import load
from portero.simulation.report import Result
from portero.simulation.runner import ScriptRunner
from portero.simulation.script import Script

RunnerMaker = Callable[[Script, Path], ScriptRunner]


def runner_maker(
    mode: Literal["text", "audio", "sip", "remote"], address: str | None = None
) -> RunnerMaker:
    if mode == "text":
        return ScriptRunner
    from portero.simulation.audio import AudioRunner  # slow to import
    from portero.simulation.sip import RemoteRunner, SipRunner

    if mode == "remote":
        try:
            return functools.partial(
                RemoteRunner, address="{}:{}".format(*split_address(str(address)))
            )
        except ValueError as error:
            raise PorteroError(f"--server: {error}") from None
    return AudioRunner if mode == "audio" else SipRunner


@dataclass(frozen=True)
class Matrix:
    languages: tuple[str, ...] = ()
    codecs: tuple[str, ...] = ()

    @classmethod
    def parse(cls, written: str, *, text: bool) -> Self:
        languages, _, codecs = written.replace(" ", "").partition(":")
        if codecs and text:
            raise PorteroError("--matrix: codecs need sound; add --audio or --sip")
        return cls(*(tuple(filter(None, part.split(","))) for part in (languages, codecs)))

    def variants(self, script: Script) -> Iterator[tuple[str, Script]]:
        for code, codec in itertools.product(self.languages or [""], self.codecs or [""]):
            channel = script.channel
            if codec:
                chain = ChannelSettings.model_validate({"codecs": codec}).codecs
                channel = channel.model_copy(update={"codecs": chain})
            changes = {"language": code or script.language, "channel": channel}
            yield ", ".join(filter(None, [code, codec])), script.model_copy(update=changes)


def run(path: Path, make: RunnerMaker, matrix: Matrix) -> Iterator[Result]:
    for variant, script in matrix.variants(load(path)):
        with make(script, path) as runner:
            for number, call in enumerate(script.calls, 1):
                start = time.perf_counter()
                played = runner.play(call)
                name = (call.name or f"call {number}") + (variant and f" ({variant})")
                yield Result.of(
                    path, name, played, runner.settings.dialogue, time.perf_counter() - start
                )
