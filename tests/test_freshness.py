import base64
from pathlib import Path

import numpy as np
import pytest

from portero.codecs.audio import RATE, at_level, silence
from portero.codecs.files import read
from portero.engines.freshness import Fingerprinter, is_fresh
from portero.evaluation.conditions import coloured, room
from portero.languages.language import SHIPPED, language
from portero.simulation.audio import AudioRunner
from portero.simulation.runner import ScriptRunner
from portero.simulation.voices import Splicer
from tests.callers import GET_IN, PIN, TO_THE_PIN, play, runner
from training.reuse import at_tempo, resampled, spliced, through

SPEAKERS = ["george", "jackson", "theo"]

# What release 0.1.0 stored of the first six seconds of the English alto voice.
FORMAT_1 = base64.b64decode(
    "AAD6HxPifGeh/G9n5M5zrTnmAwA8I8ByBxlkzkLkLiXDnHPMBgA4BwDwPoHjnhfA+FeU8zwzCQB8Hw/D+Hcdxnz2My"
    "0545/IDADI+H4/h8fw+P4/UfbliVnfDwCD4eHw+Hg+PweZOfDO+XKwEgAGY8Gdrc7WZnnx2vyt4xndZgDgOCeB8PwY"
    "j5vwfE85nPY8aQDnPEck4x5noeQ4xxHwPS4jbADyXBOE8rwLwewcbxnNPieIbwDg+jwPg+D6H4/Hy/C8rwr7cgCDwP"
    "j8Pw7P4fccPB6fPyvW0gCh4zPPDwxcxHPI5gPJjjA81QBg4nOODjo8OHHhyYccHjU42AAD456sfoLwr8Mfgf4Z/F7q"
    "2wAfwZgY8Z+D/jvjWWjo7FPHNQEtHjI+H54GHjPPjRPmN+V1OAEODmOPEweqFxWPxPHuMPI8kgE8j5nzPgj5rjqTz1"
    "w+TzndlQF4jjHGfB/D8D6P8fEnR8z4mAHwHgcQ8I/D8MZ9H0nMcN4DmwHgOE8ZxnGP4fh9Ok4xwPg+ngHA+H4Pi+D4"
    "ng+KeD4eP6Dw9QE8x5jyHcP8eGcZ8dzD4jwn+AF6HhHiPg8D8H7Hi/D+mfX4+wHzPE8B6D1PSeA8LzOw6p8D/gHiOY"
    "8xwHBOc4pxL3OY4xzHAQLmOEcBwHgXMcV5nwHmcY8ZBALgOA8DwXjOA8HxDoeEeI6jBwLgPA8i4DgPCca4jgeHcR4N"
)


def fingerprints(utterances):
    return [Fingerprinter(audio).fingerprint() for audio in utterances]


@pytest.fixture
def earlier_calls(say):
    """Takes 0 to 9 of every digit."""
    return lambda speaker: fingerprints(
        say(speaker, digits, take) for take in range(10) for digits in (PIN, "3569")
    )


@pytest.fixture
def cut(corpus):
    def cut(speaker, digits, takes):
        paths = (
            f"fsdd/{speaker}/{d}_{speaker}_{t}.flac" for d, t in zip(digits, takes, strict=True)
        )
        return spliced(
            [at_level(read(corpus / each), -26) for each in paths], np.random.default_rng(0)
        )

    return cut


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_digits_cut_from_earlier_calls_are_known_in_a_new_order(earlier_calls, cut, speaker):
    heard, answer = earlier_calls(speaker), cut(speaker, "91740", [3, 0, 8, 5, 1])
    disguises = {
        "amr": answer,
        "gsm": resampled(answer, 1.05),
        "opus": resampled(answer, 0.95),
        "g726": at_tempo(answer, 1.05),
        "ulaw": at_tempo(answer, 0.95),
    }
    for codec, audio in disguises.items():
        assert Fingerprinter(through(codec, audio)).repeats(heard), codec


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_an_owner_who_says_the_same_pin_again_and_again_is_fresh(say, speaker):
    heard = []
    for take in range(25):
        said = Fingerprinter(say(speaker, PIN, take))
        assert not said.repeats(heard), take
        heard.append(said.fingerprint())


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_new_digits_do_not_hide_old_ones(earlier_calls, cut, speaker):
    answer = cut(speaker, "91740", [3, 20, 8, 21, 1])
    assert Fingerprinter(through("ulaw", answer)).repeats(earlier_calls(speaker))


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_a_playback_is_known_through_a_loudspeaker(say, earlier_calls, speaker):
    rng = np.random.default_rng(0)
    played = at_level(room(coloured(np.pad(say(speaker, PIN, 0), 777), rng), rng), -30)
    assert Fingerprinter(through("gsm", played)).repeats(earlier_calls(speaker))


def test_a_pin_and_digits_that_are_each_too_faint_to_know_are_known_together(cut):
    heard = fingerprints(
        through("gsm", cut("theo", digits, [take] * len(digits)))
        for take in range(10)
        for digits in (PIN, "3569")
    )

    def attempt(first):
        said = (cut("theo", text, range(first, first + len(text))) for text in (PIN, "91740"))
        return [Fingerprinter(through("amr-4.75", each)).reuse(heard) for each in said]

    old = attempt(1)
    assert all(is_fresh([each]) for each in old)
    assert not is_fresh(old)
    assert is_fresh(attempt(20))


def test_digits_that_are_stored_many_times_over_are_still_known(cut):
    heard = fingerprints(
        cut("theo", digits, [0] * 5) for digits in ("01234", "43210", "20413", "31042")
    )
    assert Fingerprinter(through("alaw", cut("theo", "14203", [0] * 5))).repeats(heard)


def test_a_fingerprint_of_format_1_still_knows_its_audio():
    seconds = np.split(read(SHIPPED / "en/voices/alto.opus")[: 12 * RATE], 12)
    others = fingerprints([np.concatenate(seconds[6:])])
    assert Fingerprinter(through("gsm", np.concatenate(seconds[:6]))).repeats([*others, FORMAT_1])
    assert not Fingerprinter(np.concatenate(seconds[6:])).repeats([FORMAT_1])


@pytest.mark.parametrize("seconds", [0, 0.005, 0.03, 0.25, 2, 40])
@pytest.mark.parametrize("level", [0, 0.1])
def test_any_audio_has_a_small_fingerprint_that_matches_no_speech(seconds, level):
    speech = Fingerprinter(Splicer(language("en"), Path())(PIN, "bass"))
    noise = np.random.default_rng(0).normal(0, level, len(silence(seconds))).astype(np.float32)
    odd = Fingerprinter(noise)
    assert len(odd.fingerprint()) <= 1024
    assert not odd.repeats([speech.fingerprint(), FORMAT_1])
    assert not speech.repeats([odd.fingerprint()])


@pytest.mark.parametrize("voice", ["alto", "bass"])
def test_a_scripted_voice_stays_fresh_call_after_call(voice):
    heard = []
    for seed in range(40):
        said = Fingerprinter(Splicer(language("en"), Path(), seed)(PIN, voice))
        assert not said.repeats(heard), seed
        heard.append(said.fingerprint())


@pytest.mark.parametrize("kind", [ScriptRunner, AudioRunner])
def test_a_thief_who_splices_the_owners_digits_is_denied(kind, request):
    if kind is AudioRunner:
        request.getfixturevalue("engines")
    with runner(kind=kind) as site:
        play(site, GET_IN)
        stolen = f"{TO_THE_PIN}, {{say: {PIN}, manner: spliced}}, {{repeat: true, manner: spliced}}"
        assert (
            play(site, f"{stolen}, expect: denied, hang up", "denied").details["reason"] == "replay"
        )
        play(site, GET_IN)
