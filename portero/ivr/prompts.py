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
from portero.languages.language import SHIPPED, Language, language

LEVEL = -20
_GAP = silence(0.2)


def prompt_ids(settings: DialogueSettings | None = None) -> list[str]:
    """All of them, or those that a site's dialogue can play."""
    used = (
        {"greeting": settings.greeting, "ask_pin_or_keys": settings.keypad_pin} if settings else {}
    )
    return [
        name for name in (*language("en").texts, *DIGIT_PROMPTS.values()) if used.get(name, True)
    ]


def joined(prompts: Iterable[Audio]) -> Audio:
    parts = [part for audio in prompts for part in (_GAP, audio)]
    return np.concatenate([silence(0), *parts[1:]])


class Prompts:
    def __init__(self, settings: DialogueSettings, more: Iterable[str] = ()) -> None:
        """Refuses now a missing prompt, or an operator's file that will not play."""
        self._loaded, self._loading = functools.cache(self._load), threading.Lock()
        self._files = {}
        for code in {*settings.languages, *more}:
            own = language(code, settings.folder, settings.hash_key)
            self._files[code] = own.recordings()
            _check(own, settings)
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


def _check(own: Language, settings: DialogueSettings) -> None:
    ids, files, folder = prompt_ids(), own.recordings(), own.folders[0]
    for name in {*files, *own.texts} - {*ids}:
        close = difflib.get_close_matches(name, ids, 1, 0)[0]
        place = files.get(name) or f"{folder / 'prompts.toml'}: {name}"
        raise PorteroError(f'{place}: no prompt has that id; did you mean "{close}"?')
    if missing := [name for name in prompt_ids(settings) if name not in files]:
        raise PorteroError(f"{folder / 'prompts'}: no recording of {', '.join(missing)}")
    for name, path in files.items():
        shipped = (
            language(own.code, None, settings.hash_key) if path.is_relative_to(SHIPPED) else own
        )
        if own.texts.get(name) != shipped.texts.get(name):
            raise PorteroError(
                f"{folder / 'prompts.toml'}: {name} has a new text, but callers would hear the old"
                f" one; record it as {folder / 'prompts' / name}.wav"
            )
