"""Portero's own recordings: a call's line and all that its verdict rested on, sealed."""

import time
import zlib
from pathlib import Path
from typing import Literal, Self

from pydantic import AliasChoices, Field

from portero.accounts.account import Account
from portero.accounts.keys import Damaged, Keyring
from portero.accounts.record import Details, Record
from portero.accounts.vault import Vault
from portero.auth.call_info import CallInfo
from portero.auth.services import Services
from portero.codecs.audio import FRAME, FRAME_TIME, Audio, to_pcm
from portero.config.settings import ChannelSettings, DecisionSettings, DialogueSettings, Route
from portero.dialogs.actions import Ask, Prompt, Say
from portero.errors import PorteroError
from portero.ivr.call import CallResult
from portero.ivr.lines.line import Hold, Key, Line
from portero.ivr.media import MediaResources
from portero.private_files import new_file

SUFFIX = ".call"
_MAGIC = b"portero call 2\n"
_READABLE = (b"portero call 1\n", _MAGIC)


class Cue(Record):
    """Prompts that began at a frame."""

    frame: int
    prompts: tuple[Prompt, ...]


class Press(Record):
    """A key or a hold that came before a frame."""

    frame: int
    key: str = Field(repr=False)
    way: Literal["rtp", "info", "tone", "hold", "resume"] = "rtp"


class Recording(Record):
    info: CallInfo = Field(validation_alias=AliasChoices("info", "ring"))  # "ring" in format 1
    started: float
    outcome: str
    verdict: Details
    account: str
    pcm: bytes = Field(repr=False)
    presses: tuple[Press, ...]
    cues: tuple[Cue, ...] = Field(repr=False)
    prompts: dict[str, bytes] = Field(repr=False)
    """The PCM of each, by "language/id", as it was then."""
    dialogue: DialogueSettings
    decision: DecisionSettings
    channel: ChannelSettings
    route: Route
    verifiers: tuple[str, ...]
    accounts: tuple[Account, ...]
    """As they were before the call."""
    names: dict[str, bytes] = Field(repr=False)
    normalisations: dict[str, bytes] | None = Field(None, repr=False)
    """What each account's scores needed of the site. Format 1's were for another rule."""

    @property
    def numbers(self) -> list[str]:
        return sorted({self.account, *(account.number for account in self.accounts)} - {""})

    def save(self, folder: Path, vault: Vault) -> None:
        """The name has every account that is in it, so that erasure finds it."""
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self.started))
        path = folder / f"{when}_{self.info.id}{''.join(f'-{n}-' for n in self.numbers)}{SUFFIX}"
        packed = zlib.compress(self.model_dump_json().encode(), 1)
        with new_file(path) as file:
            file.write(_MAGIC + vault.keyring.seal(vault.key_id(), "a recording", packed))

    @classmethod
    def load(cls, path: Path, keyring: Keyring) -> Self:
        try:
            sealed = path.read_bytes()
            if not sealed.startswith(_READABLE):
                raise PorteroError(f"{path}: not a recording that this version of Portero made")
            packed = keyring.open("a recording", sealed[len(_MAGIC) :])
        except OSError as error:
            raise PorteroError(f"{path}: {error.strerror}") from None
        except Damaged as error:
            raise PorteroError(f"{path}: {error}") from None
        return cls.model_validate_json(zlib.decompress(packed))


class Recorder:
    """A line that keeps what comes in on it."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self.play, self.stop_playback, self.transfer = line.play, line.stop_playback, line.transfer
        self._pcm = bytearray()
        self._presses: list[Press] = []

    def receive(self) -> Audio | Key | Hold:
        received, frame = self._line.receive(), len(self._pcm) // (2 * FRAME)
        if isinstance(received, Key):
            self._presses.append(Press(frame=frame, key=received.key, way=received.way))
        elif isinstance(received, Hold):
            way: Literal["hold", "resume"] = "hold" if received is Hold.ON else "resume"
            self._presses.append(Press(frame=frame, key="", way=way))
        else:
            self._pcm += to_pcm(received)
        return received

    def save(self, call: CallResult, services: Services, media: MediaResources) -> None:
        """Unless an account in it has been erased since the call began."""
        settings, repository = services.settings, services.repository
        cues = [
            Cue(frame=round(entry.start / FRAME_TIME), prompts=entry.action.prompts)
            for entry in call.timeline
            if isinstance(entry.action, Ask | Say)
        ]
        prompts = {prompt for cue in cues for prompt in cue.prompts}
        recording = Recording(
            info=call.info,
            started=call.started,
            outcome=call.outcome,
            verdict=call.details,
            account=call.account if repository.account(call.account) else "",
            pcm=bytes(self._pcm),
            presses=tuple(self._presses),
            cues=tuple(cues),
            prompts={"/".join(each): to_pcm(media.prompts.audio(each)) for each in prompts},
            dialogue=settings.dialogue,
            decision=settings.decision,
            channel=settings.channel,
            route=call.route,
            verifiers=services.verifier.names,
            accounts=call.accounts_before,
            names=dict(call.names_found),
            normalisations=dict(call.cohort_used),
        )
        accounts = filter(None, map(repository.account, recording.numbers))
        if settings.recordings.folder and all(each.erased < call.started for each in accounts):
            recording.save(settings.recordings.folder, repository.vault)
