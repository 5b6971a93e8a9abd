"""Two recordings, and no account."""

from dataclasses import dataclass

import numpy as np

from portero.auth.evidence import Engines
from portero.auth.fusion import PIN_NOT_ASKED, decide
from portero.auth.services import Services
from portero.auth.voice_check import VoiceCheck
from portero.codecs.audio import RATE, Audio, duration
from portero.codecs.files import LONGEST
from portero.codecs.utterances import AudioSource, name_of, read_utterance
from portero.engines.activity import condensed
from portero.engines.recognition.recogniser import best_phones
from portero.engines.speaker.voiceprint import SpeakerStats, pooled
from portero.errors import BadInput

_MOST_SPEECH = 60 * RATE  # samples; more would not change a score
_TAKE = 3 * RATE  # as in a call, which is what the prior was set for
_EXCERPT = 5 * RATE  # enough to tell speech from noise
_FEWEST_PHONES = 1.2  # a second


@dataclass(frozen=True)
class Comparison:
    same: bool
    """Whether the second would pass as the first's voice, at the site's false-accept rate."""
    llr: float
    """The log-likelihood ratio of one voice against two, in nats."""
    threshold: float


def compare(
    services: Services, engines: Engines, first: AudioSource, second: AudioSource
) -> Comparison:
    def measured(source: AudioSource, *, enrolling: bool) -> SpeakerStats:
        stats = free_speech(engines, read_utterance(source, LONGEST), enrolling=enrolling)
        if not stats.summaries:
            raise BadInput(f"{name_of(source)}: has no speech in it")
        return stats

    services.cohort.refresh()
    scores = VoiceCheck(services).compare(
        measured(first, enrolling=True), measured(second, enrolling=False)
    )
    return Comparison(
        decide(PIN_NOT_ASKED, scores, fresh=True).granted, scores.together, scores.threshold
    )


def free_speech(engines: Engines, audio: Audio, *, enrolling: bool = False) -> SpeakerStats:
    """Of any words, at any length. Empty if the audio is not speech."""
    sound = condensed(audio)
    excerpt = sound[max(len(sound) - _EXCERPT, 0) // 2 :][:_EXCERPT]
    phones = best_phones(engines.recogniser.posteriors(excerpt))
    if len(phones) < max(_FEWEST_PHONES * duration(excerpt), 2):
        return pooled([])
    if len(audio) > _MOST_SPEECH:
        audio = sound[:_MOST_SPEECH]
    verifier = engines.verifier
    if not enrolling:
        return verifier.measure(audio)
    count = round(min(len(sound), _MOST_SPEECH) / _TAKE)
    takes = np.array_split(sound[:_MOST_SPEECH], count) if count > 1 else [audio]
    return pooled(verifier.for_enrolment(take, verifier.measure(take)) for take in takes)
