"""PocketSphinx, as a peer."""

import pocketsphinx
import soxr

from portero.codecs.audio import RATE, Audio, to_pcm
from portero.languages.language import language


class PocketSphinx:
    """English alone, with a loop of digits."""

    def __init__(self) -> None:
        self._digits = {
            w: d for w, d in language("en").grammar.digit_words.items() if w != "nought"
        }
        self._decoder = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")
        loop = f"#JSGF V1.0; grammar g; public <s> = ({'|'.join(self._digits)})+;"
        self._decoder.add_jsgf_string("digits", loop)
        self._decoder.activate_search("digits")

    def __call__(self, audio: Audio, code: str, length: int) -> str:
        self._decoder.start_utt()
        self._decoder.process_raw(to_pcm(soxr.resample(audio, RATE, 16_000)), full_utt=True)
        self._decoder.end_utt()
        heard = self._decoder.hyp()
        return "".join(self._digits[word] for word in heard.hypstr.split()) if heard else ""
