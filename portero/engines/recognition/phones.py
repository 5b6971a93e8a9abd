"""The sounds that the recogniser tells apart, shared by all languages.

Sounds that only an accent or a wide band would separate count as one phone.
"""

import re

_SPELLINGS = {
    "a": "a ɑ æ ɐ",
    "e": "e ɛ",
    "i": "i",
    "ɪ": "ɪ ᵻ ɨ",
    "o": "o ɔ ɒ",
    "u": "u ʊ ʉ ɵ",
    "ə": "ə ʌ ɜ ɤ",
    "y": "y ɥ ʏ",
    "ø": "ø œ",
    "ɑ̃": "ɑ̃ ã",
    "ɛ̃": "ɛ̃ œ̃",
    "ɔ̃": "ɔ̃ õ",
    "p": "p",
    "b": "b β",
    "t": "t",
    "d": "d ð",
    "k": "k c",
    "g": "g ɡ ɣ ɟ",
    "f": "f",
    "v": "v ʋ",
    "θ": "θ",
    "s": "s",
    "z": "z",
    "ʃ": "ʃ ɕ ʂ",
    "ʒ": "ʒ ʑ ʐ",
    "h": "h x ç χ ɦ",
    "m": "m ɱ",
    "n": "n ŋ",
    "l": "l ɫ ɭ",
    "r": "r ɾ",
    "ʁ": "ʁ ʀ",
    "ɹ": "ɹ",
    "j": "j ʎ ʝ",
    "w": "w",
}
_PAIRS = {
    "aɪ": "a i",
    "eɪ": "e i",
    "ɔɪ": "o i",
    "oɪ": "o i",
    "əʊ": "o u",
    "ɚ": "ə ɹ",
    "ɲ": "n j",
}

BLANK = 0
PHONES = ("", *_SPELLINGS)

_IDS = {
    spelling: (PHONES.index(phone),)
    for phone, spellings in _SPELLINGS.items()
    for spelling in spellings.split()
} | {spelling: tuple(map(PHONES.index, pair.split())) for spelling, pair in _PAIRS.items()}
_SOUND = re.compile("|".join(sorted(_IDS, key=len, reverse=True)))


def phones(ipa: str) -> tuple[int, ...]:
    """The phones of an IPA string. Stress, length and other marks are passed over."""
    return tuple(phone for sound in _SOUND.findall(ipa) for phone in _IDS[sound])
