"""Portero's own recordings: a call's line and all that its verdict rested on, sealed."""

import time
import zlib
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from portero.accounts.account import Account
from portero.accounts.keys import Damaged, Keyring
from portero.accounts.record import Details, Record
from portero.accounts.vault import Vault
from portero.auth.services import MediaResources, Services
from portero.codecs.audio import FRAME, FRAME_TIME, Audio, to_pcm
from portero.config.settings import ChannelSettings, DecisionSettings, DialogueSettings, Route
from portero.dialogs.actions import Ask, FindName, Prompt, Say
from portero.dialogs.events import Found
from portero.errors import PorteroError
from portero.ivr.call import Call
from portero.ivr.lines.line import CallInfo, Hold, Key, Line
from portero.private_files import new_file

SUFFIX = ".call"
_MAGIC = b"portero call 1\n"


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
    ring: CallInfo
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
    neighbours: dict[str, bytes] = Field(repr=False)
    """The mean of the cohort about each account. It is nobody's voiceprint."""

    @property
    def numbers(self) -> list[str]:
        return sorted({self.account, *(account.number for account in self.accounts)} - {""})

    def save(self, folder: Path, vault: Vault) -> None:
        """The name has every account that is in it, so that erasure finds it."""
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self.started))
        path = folder / f"{when}_{self.ring.id}{''.join(f'-{n}-' for n in self.numbers)}{SUFFIX}"
        packed = zlib.compress(self.model_dump_json().encode(), 1)
        with new_file(path) as file:
            file.write(_MAGIC + vault.keyring.seal(vault.key_id(), "a recording", packed))

    @classmethod
    def load(cls, path: Path, keyring: Keyring) -> Self:
        try:
            sealed = path.read_bytes()
            if not sealed.startswith(_MAGIC):
                raise PorteroError(f"{path}: not a recording that this version of Portero made")
            packed = keyring.open("a recording", sealed.removeprefix(_MAGIC))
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

    def recording(self, call: Call, site: Services, media: MediaResources) -> Recording:
        memory, desk = call.dialogue.state, call.desk
        tied = memory.tied_account
        cues = [
            Cue(frame=round(moment.start / FRAME_TIME), prompts=moment.action.prompts)
            for moment in call.timeline
            if isinstance(moment.action, Ask | Say)
        ]
        found = [
            m.event.account
            for m in call.timeline
            if isinstance(m.event, Found) and isinstance(m.action, FindName)
        ]
        accounts = {tied: site.repository.account(tied)} | desk.as_found
        prompts = {prompt for cue in cues for prompt in cue.prompts}
        return Recording(
            ring=call.ring,
            started=call.started,
            outcome=memory.outcome,
            verdict=desk.details,
            account=memory.account if site.repository.account(memory.account) else "",
            pcm=bytes(self._pcm),
            presses=tuple(self._presses),
            cues=tuple(cues),
            prompts={"/".join(each): to_pcm(media.prompts.audio(each)) for each in prompts},
            dialogue=site.settings.dialogue,
            decision=site.settings.decision,
            channel=site.settings.channel,
            route=memory.route,
            verifiers=media.engines.verifier.names,
            accounts=tuple(filter(None, accounts.values())),
            names={number: desk.members.names[number] for number in found},
            neighbours={number: each.dump() for number, each in desk.neighbours.items()},
        )
