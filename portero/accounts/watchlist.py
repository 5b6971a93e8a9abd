"""The voices that have attacked accounts, and those of them that an analyst has listed."""

import secrets
from collections.abc import Iterator

from pydantic import Field

from portero.accounts.layout import WATCHLIST
from portero.accounts.record import DAY, Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.errors import BadInput

MOST_VOICES = 1000
_VOICES, _VERSION = WATCHLIST + "voice/", WATCHLIST + "version"


class Attack(Record):
    time: float
    account: str
    call: str


class WatchedVoice(Record):
    id: str
    voiceprint: bytes = Field(repr=False)
    attacks: tuple[Attack, ...]
    """The latest on each account, of up to 100 accounts."""
    expires: float
    listed_by: str = ""
    """Empty unless it is listed."""
    note: str = ""


class Watchlist:
    def __init__(self, repository: AccountRepository, days: float) -> None:
        """A voice is kept for `days` after its last attack, or after it was listed."""
        self._repository, self._life = repository, days * DAY

    def voices(self) -> list[WatchedVoice]:
        """The latest attacker first."""
        now = self._repository.clock()
        live = (each for each in self._stored() if now < each.expires)
        return sorted(live, key=lambda each: -each.attacks[-1].time)

    def version(self) -> bytes | None:
        """It changes whenever a voice does."""
        return next((sealed for _, sealed in self._repository.vault.sealed(_VERSION)), None)

    def note_attack(self, known: str | None, voiceprint: bytes, account: str, call: str) -> str:
        """Link it to a known voice, or keep a new one. Returns the voice's id."""

        def note(transaction: Transaction) -> str:
            attack, expires = (
                Attack(time=transaction.now, account=account, call=call),
                transaction.now + self._life,
            )
            voice = _read(transaction, known) if known else None
            voice = voice or WatchedVoice(
                id=secrets.token_hex(6), voiceprint=voiceprint, attacks=(), expires=0
            )
            earlier = [each for each in voice.attacks if each.account != account][-99:]
            _write(transaction, voice.id, voice.but(attacks=(*earlier, attack), expires=expires))
            return voice.id

        return self._repository.write(call, note)

    def list_voice(self, id: str, by: str, note: str = "") -> None:
        """Its later calls go to an agent."""
        if len(note) > 500:
            raise BadInput("a note may have up to 500 characters")
        expires = self._repository.clock() + self._life
        self._change(id, by, "voice_listed", {"listed_by": by, "note": note, "expires": expires})

    def unlist_voice(self, id: str, by: str) -> None:
        self._change(id, by, "voice_unlisted", {"listed_by": "", "note": ""})

    def remove_voice(self, id: str, by: str) -> None:
        self._change(id, by, "voice_removed", None)

    def expire(self) -> None:
        """Drop the voices that are past their time, and any beyond the limit."""
        time = self._repository.site_time()
        ranked = sorted(self._stored(), key=lambda each: (not each.listed_by, -each.expires))
        gone = [
            each.id
            for place, each in enumerate(ranked)
            if time.has_passed(each.expires, 0) or place >= MOST_VOICES
        ]

        def remove(transaction: Transaction) -> None:
            for id in gone:
                _write(transaction, id, None)

        self._repository.write("expiry", remove)

    def _stored(self) -> Iterator[WatchedVoice]:
        return (
            WatchedVoice.model_validate_json(value)
            for _, value in self._repository.vault.items(_VOICES)
        )

    def _change(self, id: str, by: str, event: str, changes: dict[str, object] | None) -> None:
        def change(transaction: Transaction) -> None:
            if (voice := _read(transaction, id)) is None:
                raise BadInput("that voice is not on the watchlist; it may have expired")
            _write(transaction, id, None if changes is None else voice.but(**changes))
            transaction.note(event, "", voice=id)

        self._repository.write(by, change)


def _read(transaction: Transaction, id: str) -> WatchedVoice | None:
    value = transaction.entries.get(_VOICES + id)
    return WatchedVoice.model_validate_json(value) if value else None


def _write(transaction: Transaction, id: str, voice: WatchedVoice | None) -> None:
    transaction.entries.put(_VOICES + id, voice.model_dump_json().encode() if voice else None)
    transaction.entries.put(_VERSION, secrets.token_bytes(8))
