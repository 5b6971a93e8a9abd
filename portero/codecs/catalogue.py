"""The codecs that a simulated channel can use, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from portero.codecs.audio import Audio, to_pcm
from portero.codecs.bcg729 import G729
from portero.codecs.ffmpeg import Decoder, Encoder
from portero.codecs.gsm import GsmEncoder
from portero.errors import PorteroError


@dataclass(frozen=True)
class Codec:
    """Makers of the two ends. An encoder takes 20 ms at a time, and gives any finished packets."""

    encoder: Callable[[], Callable[[Audio], list[bytes]]]
    decoder: Callable[[], Callable[[bytes], Audio]]


def _amr(bit_rate: int) -> Codec:
    return Codec(
        partial(Encoder, "libopencore_amrnb", bit_rate), partial(Decoder, "libopencore_amrnb")
    )


def _g726(bits: int) -> Codec:
    return Codec(
        partial(Encoder, "g726", 8000 * bits, size=20 * bits), partial(Decoder, "g726", bits=bits)
    )


def _g729_encoder() -> Callable[[Audio], list[bytes]]:
    stream = G729()
    return lambda audio: [stream.encode(to_pcm(audio))]


CODECS = {
    "alaw": Codec(partial(Encoder, "pcm_alaw"), partial(Decoder, "pcm_alaw")),
    "ulaw": Codec(partial(Encoder, "pcm_mulaw"), partial(Decoder, "pcm_mulaw")),
    "gsm": Codec(GsmEncoder, partial(Decoder, "gsm")),
    "gsm-efr": _amr(12_200),  # AMR's top rate is the same algorithm
    "amr": _amr(12_200),
    **{
        f"amr-{rate / 1000:g}": _amr(rate)
        for rate in (4750, 5150, 5900, 6700, 7400, 7950, 10_200, 12_200)
    },
    "g729": Codec(_g729_encoder, partial(Decoder, "g729")),
    "g723.1": Codec(partial(Encoder, "g723_1", 6300), partial(Decoder, "g723_1")),
    "g726": _g726(4),
    **{f"g726-{8 * bits}": _g726(bits) for bits in (2, 3, 4, 5)},
    "g722": Codec(partial(Encoder, "g722", rate=16_000), partial(Decoder, "g722", 16_000)),
    "opus": Codec(partial(Encoder, "libopus", 16_000), partial(Decoder, "libopus", 48_000)),
}
_OTHER_NAMES = {
    "pcma": "alaw",
    "g711a": "alaw",
    "pcmu": "ulaw",
    "mulaw": "ulaw",
    "g711u": "ulaw",
    "g711": "ulaw",
    "gsm-fr": "gsm",
    "amr-nb": "amr",
    "g723": "g723.1",
}
_NO_FREE_ENCODER = {"gsm-hr": "GSM half rate", "g723.1-5.3": "G.723.1 at 5.3 kbit/s"}


def codec(name: str) -> Codec:
    key = name.strip().lower().replace("g.7", "g7").replace("_", "-")
    key = _OTHER_NAMES.get(key, key)
    if key in _NO_FREE_ENCODER:
        raise PorteroError(
            f"{_NO_FREE_ENCODER[key]} has no free encoder, so it cannot be simulated"
        )
    if key not in CODECS:
        raise PorteroError(f'unknown codec "{name}"; choose from {", ".join(CODECS)}')
    return CODECS[key]
