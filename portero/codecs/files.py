"""Audio files in and out."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import av
import numpy as np
import soundfile

from portero.codecs.audio import RATE, Audio, Seconds
from portero.errors import BadInput

LONGEST: Seconds = 600
"""The most that is read into memory at once."""

# Asterisk's formats have no header: the extension gives FFmpeg's name and the rate.
_RAW = {
    **dict.fromkeys([".alaw", ".al", ".pcma"], ("alaw", 8000)),
    **dict.fromkeys([".ulaw", ".ul", ".pcmu"], ("mulaw", 8000)),
    **dict.fromkeys([".sln", ".slin", ".raw"], ("s16le", 8000)),
    ".sln16": ("s16le", 16_000),
    ".sln48": ("s16le", 48_000),
    ".gsm": ("gsm", 8000),
    ".g722": ("g722", 16_000),
    ".g729": ("g729", 8000),
}
# No playlists among these: a file must not make FFmpeg open other files or addresses.
_CONTAINERS = "wav,w64,flac,ogg,mp3,mov,aac,matroska,au,aiff,caf,nistsphere,amr,asf"
SUFFIXES = {
    *_RAW,
    *".wav .flac .ogg .opus .mp3 .m4a .aac .webm .au .aiff .sph .amr".split(),  # noqa: SIM905
}


Side: TypeAlias = Literal["left", "right"]


@dataclass(frozen=True)
class InMemory:
    """A file's bytes, read as a path is."""

    data: bytes
    suffix = ""

    def __str__(self) -> str:
        return "the audio"

    def open(self, _: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self.data))


File: TypeAlias = Path | InMemory


def read(path: Path, *, longest: Seconds = LONGEST) -> Audio:
    """A file in which sides do not matter, such as a prompt or a noise."""
    mixed: Audio = read_sides(path, longest=longest).mean(axis=0)
    return mixed


def read_sides(path: File, *, longest: Seconds = LONGEST, cut: bool = False) -> Audio:
    """A row for each side. A longer file is refused or, if `cut`, read no further."""
    parts, samples = [], 0
    for block in blocks(path, math.inf if cut else longest):
        parts.append(block)
        samples += block.shape[1]
        if cut and samples > longest * RATE:
            break
    return np.concatenate(parts, axis=1) if parts else np.zeros((1, 0), np.float32)


def one_side(path: Path, side: Side | None) -> Iterator[Audio]:
    """A file of any length, a few seconds at a time."""
    for block in blocks(path):
        if side is None and differ(block[0], block[-1]):
            raise two_sides(path)
        yield block[-1 if side == "right" else 0]


def differ(left: Audio, right: Audio) -> bool:
    return bool(np.sum((left - right) ** 2) > 0.01 * np.sum(left**2) + 1e-7 * len(left))


def two_sides(path: Path) -> BadInput:
    return BadInput(
        f"{path}: its two sides differ; name the caller's with --side left or --side right"
    )


def blocks(path: File, longest: Seconds = math.inf) -> Iterator[Audio]:
    """The file at 8 kHz, a few seconds at a time, with a row for each side."""
    with _opened(path) as container:
        if not container.streams.audio:
            raise BadInput(f"{path}: has no audio in it")
        stream = container.streams.audio[0]
        if stream.channels > 2:
            raise BadInput(f"{path}: has {stream.channels} channels; Portero reads one or two")
        if _lacks_its_end(path, container.format.name):
            raise BadInput(f"{path}: cut short; copy it again")
        resampler = av.AudioResampler("fltp", rate=RATE, frame_size=4 * RATE)
        samples, promised = 0, _stated_length(stream)
        for frame in _decoded(container, stream, path):
            if max(promised, samples / RATE) > longest:
                raise _too_long(path, longest)
            for out in resampler.resample(frame):
                block = out.to_ndarray().astype(np.float32, copy=False)
                if not np.isfinite(block).all():
                    raise BadInput(f"{path}: some of its samples are not numbers")
                samples += out.samples
                yield block
        if samples / RATE > longest:
            raise _too_long(path, longest)
        if samples / RATE < promised - 0.2:
            raise BadInput(f"{path}: cut short, with {samples / RATE:.1f} s of {promised:.1f} s")


def _too_long(path: File, longest: Seconds) -> BadInput:
    return BadInput(f"{path}: longer than {longest:g} s, the limit here; cut it up first")


def write(path: Path, audio: Iterable[Audio]) -> None:
    """Write in the format that the extension names. A failure leaves an older file as it was."""
    partial = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        with soundfile.SoundFile(partial, "w", RATE, 1) as file:
            for block in audio:
                file.write(np.clip(block, -1, 32767 / 32768))
        partial.replace(path)
    except TypeError:
        raise BadInput(f"{path}: cannot write that format; use .wav, .flac, .ogg or .au") from None
    except (OSError, soundfile.LibsndfileError):
        raise BadInput(
            f"{path}: cannot be written; is its folder there, and open to you?"
        ) from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _opened(path: File) -> Iterator[av.container.InputContainer]:
    raw, rate = _RAW.get(path.suffix.lower(), (None, 0))
    options = {"sample_rate": str(rate)} if raw else {"format_whitelist": _CONTAINERS}
    try:
        with path.open("rb") as file:
            if not file.peek(1):
                raise BadInput(f"{path}: is empty")
            with av.open(file, "r", raw, options, metadata_errors="ignore") as container:
                yield container
    except av.FFmpegError:
        raise BadInput(f"{path}: not audio that Portero can read, or damaged") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def _decoded(
    container: av.container.InputContainer, stream: av.AudioStream, path: File
) -> Iterator[av.AudioFrame | None]:
    try:
        yield from container.decode(stream)
    except av.InvalidDataError:
        raise BadInput(f"{path}: damaged or cut short") from None
    yield None


def _lacks_its_end(path: File, container: str) -> bool:
    """FFmpeg takes a WAV or Ogg file to be as long as whatever is left of it."""
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if container == "wav":
            stated = int.from_bytes(file.read(8)[4:], "little")
            return size < stated < 0x7FFF_0000  # recorders that stream state none, or the most
        if container == "ogg":
            file.seek(max(size - 65_536, 0))
            last_page = file.read().rpartition(b"OggS\0")[2]
            return not (last_page and last_page[0] & 4)
    return False


def _stated_length(stream: av.AudioStream) -> Seconds:
    estimated = stream.container.format.name in ("aac", "amr", "wav")
    if estimated or not stream.duration or not stream.time_base:
        return 0
    return float(stream.duration * stream.time_base)
