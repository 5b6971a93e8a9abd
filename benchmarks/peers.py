"""Whisper as a peer, held to digits as far as it can be."""

import re
from typing import Any

import soxr
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from portero.codecs.audio import RATE, Audio


class Whisper:
    """Whisper base as published, with its decoder held to numerals until it has enough."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._processor: Any = WhisperProcessor.from_pretrained("openai/whisper-base")
        self._model: Any = WhisperForConditionalGeneration.from_pretrained("openai/whisper-base")
        tokenizer = self._processor.tokenizer
        texts = {token: tokenizer.decode([token]) for token in range(tokenizer.vocab_size)}
        self._texts = {
            t: text for t, text in texts.items() if re.fullmatch(r" ?[0-9]+|[,.-]", text)
        }

    def __call__(self, audio: Audio, code: str, length: int) -> str:
        features = self._processor(
            soxr.resample(audio, RATE, 16_000), sampling_rate=16_000, return_tensors="pt"
        )
        start = ["<|startoftranscript|>", f"<|{code}|>", "<|transcribe|>", "<|notimestamps|>"]
        tokens, allowed, digits = (
            self._processor.tokenizer.convert_tokens_to_ids(start),
            list(self._texts),
            "",
        )
        with torch.inference_mode():
            encoded, past = self._model.get_encoder()(features.input_features), None
            for _ in range(3 * length):
                step = self._model(
                    encoder_outputs=encoded,
                    decoder_input_ids=torch.tensor([tokens]),
                    past_key_values=past,
                    use_cache=True,
                )
                tokens, past = [allowed[step.logits[0, -1, allowed].argmax()]], step.past_key_values
                digits += re.sub(r"\D", "", self._texts[tokens[0]])
                if len(digits) >= length:
                    break
        return digits[:length]
