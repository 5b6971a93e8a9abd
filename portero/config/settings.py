"""All the settings together. docs/settings.md is made from their descriptions."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from portero.config.fields import Names, Place, Section, SipUri
from portero.config.http import HttpSettings, Webhook
from portero.config.lines import LinesSettings
from portero.config.sip import SipSettings
from portero.config.store import RecordingSettings, StoreSettings
from portero.errors import PorteroError

Purpose = Literal["verify", "enrol", "change_pin"]
_Country = Annotated[str, StringConstraints(pattern="^[A-Za-z]{2}$", to_upper=True)]


class ChannelSettings(Section):
    codecs: Names = Field((), description="Codecs that the caller's audio goes through, in order.")
    noise: Place | None = Field(None, description="An audio file of noise to add.")
    snr: float = Field(20, ge=-20, le=100, description="The signal-to-noise ratio, in dB.")
    loss: float = Field(0, ge=0, lt=1, description="The share of packets lost.")
    burst: float = Field(1, ge=1, le=100, description="The mean number of packets lost in a row.")
    seed: int = Field(0, ge=0, description="The same seed gives the same noise and losses.")


class DialogueSettings(Section):
    languages: Names = Field(
        ("en", "es", "fr", "ca", "gl", "eu"),
        min_length=1,
        max_length=9,
        description="The language menu, in order. With one language there is no menu.",
    )
    folder: Place | None = Field(
        None, description="A folder of your own languages and prompt recordings."
    )
    pin_length: int = Field(6, ge=4, le=8, description="The digits in every PIN of the site.")
    random_digits: Literal["always", "in-doubt"] = Field(
        "always", description="When a caller repeats random digits after the PIN."
    )
    open_enrolment: bool = Field(False, description="Let anyone enrol and be given an account.")
    ask_name: bool = Field(
        True, description="Ask for the name at enrolment. `by_name` always does."
    )
    greeting: bool = Field(False, description="Begin each call with the prompt `greeting`.")
    account_length: int | None = Field(
        None,
        ge=1,
        le=12,
        description="The digits in every account, so that leading zeros may be left out.",
    )
    attempts: int = Field(3, ge=1, le=5, description="The attempts in one call.")
    hash_key: Literal["hash", "pound"] = Field("hash", description="What English prompts call `#`.")
    after_enrolment: Literal["goodbye", "service"] = Field(
        "goodbye", description="Hang up, or go on to `route.service` with a token."
    )
    keypad_pin: bool = Field(
        False, description="Let callers key their PIN. They then repeat ten random digits or more."
    )
    country: _Country | None = Field(
        None,
        description="Such as ES or US, for phone numbers written without their country.",
    )
    by_name: bool = Field(
        False, description="Let callers say their name. It shows which names are enrolled."
    )


class DecisionSettings(Section):
    false_accept_rate: float = Field(
        0.001, ge=1e-6, le=0.05, description="For an impostor of the same sex who knows the PIN."
    )
    calibration: Place | None = Field(
        None, description="A seed from `portero calibrate`, for a site with few accounts."
    )
    learning: bool = Field(True, description="Let confident grants update the voiceprint.")


class WatchlistSettings(Section):
    enabled: bool = Field(
        False, description="Keep the voiceprints of impostors, who have not consented."
    )
    days: float = Field(
        90, gt=0, le=3650, description="How long one is kept after its last attack."
    )


class Route(Section):
    service: SipUri | None = Field(None, description="Where a granted call goes.")
    agent: SipUri | None = Field(None, description="Where a caller goes who cannot get in.")
    language: str | None = Field(None, description="Skip the language menu.")
    purpose: Purpose | None = Field(
        None, description="Skip the main menu: `verify`, `enrol` or `change_pin`."
    )
    transfer: Literal["refer", "bridge"] = Field(
        "refer", description="`bridge` keeps the call here, and the token from the caller's side."
    )


class ServerSettings(Section):
    processes: int | None = Field(
        None, ge=1, le=256, description="The processes that run calls. One a core if left out."
    )


def default_home() -> Path:
    return Path(os.environ.get("PORTERO_HOME") or "~/.local/share/portero").expanduser()


class Settings(Section):
    home: Path = Field(default_factory=default_home)
    """The state folder. The settings file is found through it, and so cannot set it."""
    dialogue: DialogueSettings = Field(default_factory=DialogueSettings)
    decision: DecisionSettings = Field(default_factory=DecisionSettings)
    watchlist: WatchlistSettings = Field(default_factory=WatchlistSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    sip: SipSettings = Field(default_factory=SipSettings)
    lines: LinesSettings = Field(default_factory=LinesSettings)
    route: Route = Field(default_factory=Route)
    dialled: dict[str, Route] = Field({}, description="Routes for particular dialled numbers.")
    channel: ChannelSettings = Field(default_factory=ChannelSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    recordings: RecordingSettings = Field(default_factory=RecordingSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    webhook: Webhook | None = None

    @property
    def languages(self) -> set[str]:
        """Those of the menu, and any that a route names."""
        routed = (route.language for route in (self.route, *self.dialled.values()))
        return {*self.dialogue.languages, *filter(None, routed)}

    def route_for(self, dialled: str) -> Route:
        """The general route, overlaid with the dialled number's. `sip:es@…` is Spanish."""
        own = self.dialled.get(dialled, Route()).model_dump(exclude_unset=True)
        named = {"language": dialled} if dialled in self.dialogue.languages else {}
        return self.route.model_copy(update=named | own)

    def check_secrets(self) -> None:
        """Only a server needs these, so other commands can run where they are not set."""
        registration, hook = self.sip.registration, self.webhook
        missing = {
            "webhook.secret": hook and not hook.secret,
            "lines.twilio.auth_token": self.lines.twilio and not self.lines.twilio.auth_token,
            "sip.registration.password": registration and not registration.password,
        }
        for key in filter(missing.get, missing):
            variable = "PORTERO_" + key.upper().replace(".", "__")
            raise PorteroError(f"{key} is not set; put it in the settings file or in {variable}")
