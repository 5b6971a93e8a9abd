"""What all the calls of one server share."""

from dataclasses import dataclass
from typing import Self

from portero.accounts.book import Book
from portero.codecs.channel import Channel
from portero.config.errors import Refusal
from portero.config.language import language
from portero.config.settings import Settings
from portero.engines.voices import Voices
from portero.ivr.line import Line
from portero.ivr.prompts import Prompts
from portero.ivr.roster import Members, Roster
from portero.ivr.turns import AudioTurns
from portero.ivr.utterance import Engines


class Site:
    """What it takes to decide."""

    def __init__(
        self, settings: Settings, book: Book, voices: Voices, members: Members | None = None
    ) -> None:
        self.settings, self.book, self.voices = settings, book, voices
        self.roster = Roster(book, voices, members)
        if other := self.roster.members().pin_lengths - {settings.dialogue.pin_length}:
            raise Refusal(
                f"dialogue.pin_length: callers have enrolled with PINs of {min(other)} digits,"
                " and could not get in with another length; set it back"
            )


@dataclass(frozen=True)
class Booth:
    """What it takes to talk on a line."""

    engines: Engines
    prompts: Prompts
    channel: Channel

    @classmethod
    def of(cls, settings: Settings, engines: Engines | None = None) -> Self:
        routes = [settings.route, *settings.dialled.values()]
        routed = [route.language for route in routes if route.language]
        prompts, channel = Prompts(settings.dialogue, routed), Channel.of(settings.channel)
        engines = engines or Engines.load(settings.decision)
        for code in {*settings.dialogue.languages, *routed}:
            engines.recogniser.prepare(language(code, settings.dialogue.folder).grammar)
        return cls(engines, prompts, channel)

    def turns(self, line: Line) -> AudioTurns:
        return AudioTurns(line, self.engines, self.prompts.render, self.channel)
