"""The voices that have attacked accounts."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from portero.accounts.watchlist import Attack, Watchlist
from portero.server.back_office.office import BackOffice, CurrentOffice

router = APIRouter(prefix="/watchlist", tags=["watchlist"])

VoiceId = Annotated[str, Path(pattern="^[0-9a-f]{12}$")]


class VoiceView(BaseModel):
    """Without its voiceprint."""

    id: str
    attacks: tuple[Attack, ...]
    expires: float
    listed_by: str
    note: str


class Voices(BaseModel):
    enabled: bool
    items: list[VoiceView]
    next: int | None


class Listing(BaseModel, extra="forbid"):
    note: str = Field("", max_length=500)


@router.get("")
def voices(
    office: CurrentOffice,
    after: Annotated[int, Query(ge=0, description="The last page's `next`.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Voices:
    """The listed ones first, then those that have attacked the most accounts."""
    ranked = sorted(_of(office).voices(), key=lambda it: (not it.listed_by, -len(it.attacks)))
    return Voices(
        enabled=office.services.settings.watchlist.enabled,
        items=[VoiceView(**dict(each)) for each in ranked[after : after + limit]],
        next=after + limit if ranked[after + limit :] else None,
    )


@router.post("/{voice}/list", status_code=204)
def list_voice(office: CurrentOffice, voice: VoiceId, listing: Listing | None = None) -> None:
    """Its later calls go to an agent."""
    _of(office).list_voice(voice, office.who.name, listing.note if listing else "")


@router.post("/{voice}/unlist", status_code=204)
def unlist_voice(office: CurrentOffice, voice: VoiceId) -> None:
    _of(office).unlist_voice(voice, office.who.name)


@router.delete("/{voice}", status_code=204)
def remove_voice(office: CurrentOffice, voice: VoiceId) -> None:
    """Erases its voiceprint."""
    _of(office).remove_voice(voice, office.who.name)


def _of(office: BackOffice) -> Watchlist:
    return Watchlist(office.repository("investigate"), office.services.settings.watchlist.days)
