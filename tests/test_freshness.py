import numpy as np
import pytest

from portero.codecs.audio import at_level
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.engines import freshness
from portero.evaluation.conditions import coloured, room
from tests.callers import PIN


@pytest.mark.parametrize("speaker", ["george", "jackson", "theo"])
def test_reused_audio_is_known_through_a_loudspeaker_and_a_new_take_is_not(say, speaker):
    rng, take = np.random.default_rng(0), say(speaker, PIN, 0)
    heard = [freshness.Fingerprinter(say(speaker, PIN, n)).fingerprint() for n in range(8)]
    again = Channel((codec("gsm"),)).through(
        at_level(room(coloured(np.pad(take, 777), rng), rng), -30)
    )
    assert freshness.Fingerprinter(again).repeats(heard)
    assert not freshness.Fingerprinter(say(speaker, PIN, 8)).repeats(heard)
