"""Are the prompts intelligible? Whisper small, which had no part in making them, writes them down.

python -m benchmarks.prompts [LANGUAGE...]
"""

import difflib
import re
import sys
import unicodedata

import numpy as np
import soxr
from transformers import pipeline

from portero.codecs.audio import RATE, duration, silence
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import DIGIT_PROMPTS, Prompt
from portero.dialogs.captions import caption
from portero.ivr.prompts import Prompts
from portero.languages.language import language


def letters(text: str, code: str) -> str:
    spelt = re.sub(r"\d", lambda digit: language(code).grammar.spell(digit[0])[0], text)
    return re.sub("[^a-z]", "", unicodedata.normalize("NFD", spelt.lower()))


def main(codes: list[str]) -> None:
    rules = DialogueSettings()
    prompts, whisper = (
        Prompts(rules),
        pipeline("automatic-speech-recognition", "openai/whisper-small"),
    )
    for code in codes or rules.languages:
        batches: list[list[Prompt]] = [[Prompt(code, DIGIT_PROMPTS[d]) for d in "4028715936"], []]
        for name in language(code).texts:
            if duration(prompts.render([*batches[-1], Prompt(code, name)])) > 26:
                batches.append([])
            batches[-1].append(Prompt(code, name))
        found = total = 0
        for batch in batches:
            audio = soxr.resample(
                np.concatenate([prompts.render(batch), silence(0.3)]), RATE, 16_000
            )
            heard = whisper(
                audio, generate_kwargs={"language": code, "num_beams": 1, "max_new_tokens": 200}
            )["text"]
            print(heard, file=sys.stderr)
            said = letters(caption(batch, rules), code)
            matcher = difflib.SequenceMatcher(None, said, letters(heard, code), autojunk=False)
            found, total = (
                found + sum(block.size for block in matcher.get_matching_blocks()),
                total + len(said),
            )
        print(f"| {code} | {found / total:.1%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
