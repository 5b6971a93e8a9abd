"""The prompts' audio."""

import difflib
import functools
import threading
from collections.abc import Iterable

import numpy as np

from portero.codecs.audio import FRAME, Audio, at_level, levels, silence, trimmed
from portero.codecs.files import read
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import DIGIT_PROMPTS, Prompt
from portero.errors import PorteroError
from portero.languages.language import Language, language

LEVEL = -20
_GAP = silence(0.2)


def prompt_ids() -> list[str]:
    return [*language("en").texts, *DIGIT_PROMPTS.values()]


def joined(prompts: Iterable[Audio]) -> Audio:
    parts = [part for audio in prompts for part in (_GAP, audio)]
    return np.concatenate([silence(0), *parts[1:]])


class Prompts:
    def __init__(self, settings: DialogueSettings, more: Iterable[str] = ()) -> None:
        """Refuses now a missing prompt, or an operator's file that will not play."""
        self._loaded, self._loading = functools.cache(self._load), threading.Lock()
        self._files = {}
        for code in {*settings.languages, *more}:
            own = language(code, settings.folder)
            self._files[code] = own.recordings()
            _check_names(own)
            for name, path in self._files[code].items():
                if settings.folder and path.is_relative_to(settings.folder):
                    self.audio(Prompt(code, name))

    def audio(self, prompt: Prompt) -> Audio:
        with self._loading:  # or calls that come together would each decode it
            return self._loaded(prompt)

    def render(self, prompts: Iterable[Prompt]) -> Audio:
        return joined(map(self.audio, prompts))

    def _load(self, prompt: Prompt) -> Audio:
        path = self._files[prompt.language][prompt.id]
        audio = read(path, longest=60)
        if levels(audio).max(initial=-100) < -60:
            raise PorteroError(f"{path}: is silent")
        audio = at_level(trimmed(audio), LEVEL)
        return np.pad(audio, (0, -len(audio) % FRAME))


def _check_names(own: Language) -> None:
    ids, files = prompt_ids(), own.recordings()
    for name, path in files.items():
        if name not in ids:
            close = difflib.get_close_matches(name, ids, 1, 0)[0]
            raise PorteroError(f'{path}: no prompt has that id; did you mean "{close}"?')
    if missing := [name for name in ids if name not in files]:
        raise PorteroError(f"{own.folders[0] / 'prompts'}: no recording of {', '.join(missing)}")
