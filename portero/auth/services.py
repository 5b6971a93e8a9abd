"""What all the calls of one server share."""

from dataclasses import dataclass
from typing import Self

from portero.accounts.repository import AccountRepository
from portero.auth.cohort import Cohort, CohortSample
from portero.auth.evidence import Engines
from portero.codecs.channel import Channel
from portero.config.settings import Settings
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.errors import PorteroError
from portero.ivr.lines.line import Line
from portero.ivr.prompts import Prompts
from portero.ivr.turns import AudioTurns
from portero.languages.language import language


class Services:
    """What it takes to decide."""

    def __init__(
        self,
        settings: Settings,
        repository: AccountRepository,
        verifier: SpeakerVerifier,
        members: CohortSample | None = None,
    ) -> None:
        self.settings, self.repository, self.verifier = settings, repository, verifier
        self.cohort = Cohort(repository, verifier, members)
        if other := self.cohort.members().pin_lengths - {settings.dialogue.pin_length}:
            raise PorteroError(
                f"dialogue.pin_length: callers have enrolled with PINs of {min(other)} digits,"
                " and could not get in with another length; set it back"
            )


@dataclass(frozen=True)
class MediaResources:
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
