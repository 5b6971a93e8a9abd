"""A script played as audio, through the real engines, faster than real time."""

import functools
from pathlib import Path

import numpy as np

from portero.codecs.audio import RATE
from portero.codecs.channel import Channel
from portero.config.errors import Refusal
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Prompt
from portero.dialogs.memory import Outcome
from portero.ivr.call import Call
from portero.ivr.prompts import Prompts, prompt_ids
from portero.ivr.scripts.actor import Actor
from portero.ivr.scripts.handset import Handset, ScriptLine
from portero.ivr.scripts.script import Script, Step
from portero.ivr.scripts.stage import Stage
from portero.ivr.scripts.voices import Splicer
from portero.ivr.site import Booth, Site
from portero.ivr.spotter import Spotter
from portero.ivr.utterance import Engines, Spoken, Utterance

engines = functools.cache(Engines.load)


class AudioStage(Stage):
    title = "as audio"

    def __init__(self, script: Script, path: Path) -> None:
        super().__init__(script, path)
        self.channel = Channel.of(script.channel)
        self.splicer = Splicer(self.language, path.parent, script.channel.seed)
        self.spotter = spotter_for(self.settings.dialogue, self.language.code)
        voices = {step.voice or call.voice for call in script.calls for step in call.steps}
        try:
            for voice in voices:
                self.splicer.clips(voice)
        except Refusal as error:
            raise Refusal(f"{path}: {error}") from None

    def cannot(self, step: Step) -> str | None:
        if step.say and step.say != "name" and not step.say.replace(" ", "").isdecimal():
            return "the voices can say only digits and `name` (use `play` with a file)"
        if step.play and not step.play.is_file():
            return f"there is no file {step.play}"
        return "this step is make-believe" if step.fault or step.manner == "unsure" else None

    def _open(self) -> Site:
        self.booth = Booth.of(self.settings, engines(self.settings.decision))
        return Site(self.settings, self.book, self.booth.engines.voices)

    def _connect(self, actor: Actor) -> tuple[Outcome, Call | None]:
        handset = Handset(actor, self.spotter, self.splicer)
        line = ScriptLine(handset, transfers=actor.call.transfer == "works")
        ended = self._run(actor, self.booth.turns(line))
        handset.finish()
        return ended

    def _utterance(self, said: str, voice: str) -> Utterance:
        audio = self.channel.through(np.pad(self.splicer(said, voice), RATE // 4))
        return Spoken(audio, self.booth.engines, self.language, None)


@functools.cache
def spotter_for(rules: DialogueSettings, code: str) -> Spotter:
    wanted = [Prompt(code, name) for name in prompt_ids()]
    return Spotter(
        Prompts(rules), [*wanted, *(Prompt(each, "language") for each in rules.languages)]
    )
