"""Text to IPA, by eSpeak NG."""

import ctypes
import ctypes.util
import functools
import re

_UTF8, _IPA, _NO_SOUND = 1, 2, 2


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
    library.espeak_Initialize(_NO_SOUND, 0, None, 0)
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    return library


def ipa(text: str, voice: str) -> str:
    if _library().espeak_SetVoiceByName(voice.encode()):
        raise ValueError(f"eSpeak NG has no voice {voice}")
    data = text.encode()
    rest, clauses = ctypes.c_char_p(data), []
    while rest.value:
        clauses.append(_library().espeak_TextToPhonemes(ctypes.byref(rest), _UTF8, _IPA).decode())
    return re.sub(r"\([a-z-]+\)|-", "", " ".join(clauses)).strip()  # (en) marks a foreign word
