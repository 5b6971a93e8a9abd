"""A script played as audio, through the real engines, faster than real time."""

import functools
import itertools
from pathlib import Path

import numpy as np

from portero.auth.evidence import Engines, Evidence
from portero.auth.services import Services
from portero.codecs.audio import RATE
from portero.codecs.channel import Channel
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Ask, Prompt
from portero.dialogs.opening import language_offers
from portero.dialogs.state import Outcome
from portero.errors import PorteroError
from portero.ivr.call import CallResult
from portero.ivr.media import MediaResources
from portero.ivr.prompts import Prompts, prompt_ids
from portero.languages.language import Language, language
from portero.replay.spotter import Spotter
from portero.simulation.audio_caller import AudioCaller, ScriptLine
from portero.simulation.caller import ScriptedCaller
from portero.simulation.runner import ScriptRunner
from portero.simulation.script import Script, Step
from portero.simulation.voices import Splicer

engines = functools.cache(Engines.load)


class AudioRunner(ScriptRunner):
    title = "as audio"
    is_seeded = True

    def __init__(self, script: Script, path: Path) -> None:
        super().__init__(script, path)
        self.channel = Channel.of(script.channel)
        self.splicer = self._new_splicer(self.language)
        self._splicers = {self.language.code: self.splicer}
        voices = {
            step.voice or script.voice_of(call) for call in script.calls for step in call.steps
        }
        try:
            for voice in voices:
                self.splicer.clips(voice)
        except PorteroError as error:
            raise PorteroError(f"{path}: {error}") from None

    def cannot(self, step: Step) -> str | None:
        if step.say and step.say != "name" and not step.say.replace(" ", "").isdecimal():
            return "the voices can say only digits and `name` (use `play` with a file)"
        if step.play and not step.play.is_file():
            return f"there is no file {step.play}"
        return (
            "this step can only be simulated as text"
            if step.fault or step.correct or step.manner == "unsure"
            else None
        )

    def audio_caller(self, caller: ScriptedCaller) -> AudioCaller:
        """Who speaks and listens in the language that the call dials or picks from the menu."""
        rules = self.settings.dialogue
        code = self.settings.route_for(self._dialled(caller)).language
        menu = {str(key): each for key, each in enumerate(rules.languages, 1)}
        picked = (
            menu[step.press[0]]
            for step in caller.call.steps
            if step.press and step.press[0] in menu
        )
        codes = [code] if code else [rules.languages[0], *itertools.islice(picked, len(menu) > 1)]
        own = self._new_splicer(language(codes[-1], rules.folder))
        return AudioCaller(
            caller, spotter_for(rules, *codes), self._splicers.setdefault(codes[-1], own)
        )

    def _new_splicer(self, spoken_in: Language) -> Splicer:
        return Splicer(
            spoken_in, self.path.parent, self.script.channel.seed if self.is_seeded else None
        )

    def _open(self) -> Services:
        self.media = MediaResources.of(self.settings, engines(self.settings.decision))
        return Services(self.settings, self.repository, self.media.engines.verifier)

    def _connect(self, caller: ScriptedCaller) -> tuple[Outcome, CallResult | None]:
        audio_caller = self.audio_caller(caller)
        line = ScriptLine(audio_caller, transfers=caller.call.transfer == "works")
        ended = self._run(caller, self.media.turns(line))
        audio_caller.finish()
        return ended

    def _evidence(self, said: str, voice: str) -> Evidence:
        audio = self.channel.through(np.pad(self.splicer(said, voice), RATE // 4))
        utterance = self.media.engines.utterance(audio, self.language)
        return self.media.engines.analyse(utterance, Ask((), voice="enrol"))


@functools.cache
def spotter_for(rules: DialogueSettings, *codes: str) -> Spotter:
    """Of every prompt in those languages, and of the language menu."""
    wanted = [Prompt(code, name) for code in codes for name in prompt_ids(rules)]
    return Spotter(Prompts(rules, codes), [*wanted, *language_offers(rules)])
