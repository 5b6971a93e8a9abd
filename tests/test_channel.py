import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from portero.codecs import files, tones
from portero.codecs.audio import (
    FRAME,
    RATE,
    at_level,
    frames,
    from_pcm,
    level_of,
    silence,
    speech_level,
)
from portero.codecs.catalogue import CODECS, codec
from portero.codecs.channel import Channel
from portero.errors import PorteroError
from portero.languages.language import SHIPPED
from tests.support import available, portero, program

SPEECH = at_level(files.read(SHIPPED / "en/prompts/menu.opus"), -22)[: 150 * FRAME]
NOISE = np.random.default_rng(0).standard_normal(RATE, np.float32)


def likeness(a, b):
    """The best correlation, at up to 20 ms of delay either way."""
    size = min(len(a), len(b))
    return (
        np.correlate(a[:size], b[FRAME : size - FRAME]).max()
        / np.linalg.norm(a[:size])
        / np.linalg.norm(b[:size])
    )


def elsewhere(name, packets, path):
    """Decoded by other code than encoded it: SoX's own, or the system's FFmpeg."""
    data = b"".join(packets)
    path.write_bytes(b"#!AMR\n" + data if "amr" in name or "efr" in name else data)
    if name in ("alaw", "ulaw", "gsm"):
        kind = {"alaw": "al", "ulaw": "ul"}.get(name, name)
        command = [program("sox"), "-t", kind, "-r", "8000", "-c", "1", path, "-t", "s16", "-"]
    else:
        form = {"g729": ["g729"], "g723.1": ["g723_1"], "g722": ["g722"]}.get(name, ["amr"])
        if name.startswith("g726"):
            form = ["g726", "-sample_rate", "8000", "-code_size", str(int(name[5:] or 32) // 8)]
        command = [program("ffmpeg"), "-f", *form, "-i", path, "-ar", "8000", "-f", "s16le", "-"]
    return from_pcm(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("name", sorted(CODECS.keys() - {"opus"}))
def test_an_independent_decoder_hears_what_the_channel_gives(name, tmp_path):
    encode = available(name).encoder()
    packets = [packet for frame in frames(SPEECH) for packet in encode(frame)]
    through = Channel((codec(name),)).through(SPEECH)
    assert likeness(through, elsewhere(name, packets, tmp_path / "coded")) > 0.9
    assert likeness(through, SPEECH) > 0.7
    assert not np.array_equal(through, SPEECH)


def test_ffmpegs_own_opus_decoder_hears_what_libopus_does():
    from portero.codecs.ffmpeg import Decoder

    encode, decode = codec("opus").encoder(), Decoder("opus", 48_000)
    decoded = np.concatenate(
        [decode(packet) for frame in frames(SPEECH) for packet in encode(frame)]
    )
    assert likeness(decoded, Channel((codec("opus"),)).through(SPEECH)) > 0.9


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["gsm", "g723.1", "g726-24", "g722", "alaw"]), max_size=3),
    st.lists(st.integers(0, 6000), max_size=5),
)
def test_how_audio_is_cut_into_blocks_changes_nothing(names, cuts):
    channel, audio = Channel(tuple(map(codec, names)), NOISE, loss=0.1), SPEECH[:6000]
    streamed = np.concatenate(
        list(channel.stream(np.split(audio, sorted(cuts)), speech_level(audio)))
    )
    assert len(streamed) == len(audio)
    assert np.array_equal(streamed, channel.through(audio))


@pytest.mark.parametrize("snr", [0, 10, 25])
def test_noise_is_added_at_the_ratio_asked(snr):
    added = Channel(noise=NOISE, snr=snr).through(SPEECH) - SPEECH
    assert speech_level(SPEECH) - speech_level(added) == pytest.approx(snr, abs=0.3)


@pytest.mark.parametrize("burst", [1, 4])
def test_packets_are_lost_at_the_rate_and_in_the_bursts_asked(burst):
    audio = np.tile(NOISE / 10, 300)
    lost = (frames(Channel(loss=0.1, burst=burst).through(audio)) != frames(audio)).any(axis=1)
    assert lost.mean() == pytest.approx(0.1, abs=0.02)
    assert lost.sum() / (np.diff(lost.astype(int)) == 1).sum() == pytest.approx(burst, rel=0.2)


@pytest.mark.parametrize("name", ["ulaw", "gsm", "g729"])
def test_tones_come_through_a_codec_as_one_key_each(name):
    keys = tones.KEYS + "11"
    audio = np.concatenate(
        [part for key in keys for part in (tones.tone(key, 0.07), silence(0.063))]
    )
    heard = map(tones.ToneDetector(), frames(Channel((available(name),)).through(audio)))
    assert "".join(filter(None, heard)) == keys


def test_speech_is_never_taken_for_a_key(corpus):
    for path in sorted(corpus.glob("an4/*/*.flac"))[::4]:
        assert not any(map(tones.ToneDetector(), frames(files.read(path)))), path


def test_the_command_is_seeded_and_chains_codecs(tmp_path):
    files.write(source := tmp_path / "in.wav", [SPEECH])
    outputs = []
    for seed in (1, 1, 2):
        portero(
            "channel",
            source,
            tmp_path / "out.wav",
            "--codec",
            "GSM+G.711a",
            "--loss",
            0.2,
            "--seed",
            seed,
        )
        outputs.append((tmp_path / "out.wav").read_bytes())
    assert outputs[0] == outputs[1] != outputs[2]


@pytest.mark.parametrize(
    ("name", "message"), [("gsm-hr", "no free encoder"), ("gms", "choose from")]
)
def test_a_codec_that_is_not_there_is_never_replaced_by_another(tmp_path, name, message):
    files.write(tmp_path / "in.wav", [SPEECH])
    assert (
        message
        in portero(
            "channel", tmp_path / "in.wav", tmp_path / "out.wav", "--codec", name, status=2
        ).stderr
    )
    assert not (tmp_path / "out.wav").exists()


def test_a_long_file_goes_through_in_the_memory_of_a_few_seconds(tmp_path):
    files.write(source := tmp_path / "long.wav", [SPEECH] * 240)
    tracemalloc.start()
    level = level_of(files.one_side(source, None))
    files.write(
        tmp_path / "out.wav", Channel(noise=NOISE).stream(files.one_side(source, None), level)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000  # the whole is 23 MB
    assert soundfile.info(tmp_path / "out.wav").duration == 720
    with pytest.raises(PorteroError, match="longer than 600 s"):
        files.read(source)
