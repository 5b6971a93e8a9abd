"""Running a script's calls, in each language and codec asked for."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from portero.config.errors import Refusal
from portero.config.settings import ChannelSettings, split_address
from portero.ivr.scripts.loading import load
from portero.ivr.scripts.report import Result
from portero.ivr.scripts.script import Script
from portero.ivr.scripts.stage import Stage

StageMaker = Callable[[Script, Path], Stage]


def stage_maker(
    mode: Literal["text", "audio", "sip", "remote"], address: str | None = None
) -> StageMaker:
    if mode == "text":
        return Stage
    from portero.ivr.scripts.audio import AudioStage  # slow to import
    from portero.ivr.scripts.sip import RemoteStage, SipStage

    if mode == "remote":
        try:
            return functools.partial(
                RemoteStage, address="{}:{}".format(*split_address(str(address)))
            )
        except ValueError as error:
            raise Refusal(f"--server: {error}") from None
    return AudioStage if mode == "audio" else SipStage


@dataclass(frozen=True)
class Matrix:
    languages: tuple[str, ...] = ()
    codecs: tuple[str, ...] = ()

    @classmethod
    def parse(cls, written: str, *, text: bool) -> Self:
        languages, _, codecs = written.replace(" ", "").partition(":")
        if codecs and text:
            raise Refusal("--matrix: codecs need sound; add --audio or --sip")
        return cls(*(tuple(filter(None, part.split(","))) for part in (languages, codecs)))

    def variants(self, script: Script) -> Iterator[tuple[str, Script]]:
        for code, codec in itertools.product(self.languages or [""], self.codecs or [""]):
            channel = script.channel
            if codec:
                chain = ChannelSettings.model_validate({"codecs": codec}).codecs
                channel = channel.model_copy(update={"codecs": chain})
            changes = {"language": code or script.language, "channel": channel}
            yield ", ".join(filter(None, [code, codec])), script.model_copy(update=changes)


def run(path: Path, make: StageMaker, matrix: Matrix) -> Iterator[Result]:
    for variant, script in matrix.variants(load(path)):
        with make(script, path) as stage:
            for number, call in enumerate(script.calls, 1):
                start = time.perf_counter()
                played = stage.play(call)
                name = (call.name or f"call {number}") + (variant and f" ({variant})")
                yield Result.of(
                    path, name, played, stage.settings.dialogue, time.perf_counter() - start
                )
