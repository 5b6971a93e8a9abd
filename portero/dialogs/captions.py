"""Prompts as text."""

from collections.abc import Iterable

from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Prompt
from portero.languages.language import language


def caption(prompts: Iterable[Prompt], rules: DialogueSettings) -> str:
    return " ".join(
        each.digit
        or language(each.language, rules.folder, rules.hash_key).texts.get(each.id, each.id)
        for each in prompts
    )
