"""What it takes to talk on a line. All the calls of one process share it."""

from dataclasses import dataclass
from typing import Self

from portero.auth.evidence import Engines
from portero.codecs.channel import Channel
from portero.config.settings import Settings
from portero.ivr.lines.line import Line
from portero.ivr.prompts import Prompts
from portero.ivr.turns import AudioTurns
from portero.languages.language import language


@dataclass(frozen=True)
class MediaResources:
    engines: Engines
    prompts: Prompts
    channel: Channel

    @classmethod
    def of(cls, settings: Settings, engines: Engines | None = None) -> Self:
        prompts, channel = (
            Prompts(settings.dialogue, settings.languages),
            Channel.of(settings.channel),
        )
        engines = engines or Engines.load(settings.decision)
        for code in settings.languages:
            engines.recogniser.prepare(language(code, settings.dialogue.folder).grammar)
        return cls(engines, prompts, channel)

    def turns(self, line: Line) -> AudioTurns:
        return AudioTurns(line, self.engines, self.prompts.render, self.channel)
