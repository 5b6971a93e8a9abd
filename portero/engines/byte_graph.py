"""An ONNX graph whose values stay 8-bit from one convolution to the next.

Values go by batch, time, frequency and channel. Each channel has its own step, which ONNX Runtime's
operators do not allow for, so the steps are folded into the weights.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from portero.engines.graph import FUSED, Graph
from portero.engines.spectra import Floats

_ONE, _ZERO = np.array(1, np.float32), np.array(0, np.uint8)


class Layer(NamedTuple):
    """A convolution, or with a weight of one dimension, a scale."""

    weight: Floats
    bias: Floats


@dataclass(frozen=True)
class Scale:
    """For each channel, a byte stands for `step * (byte - zero)`."""

    step: Floats
    zero: Floats

    @classmethod
    def of(cls, reach: Floats, *, signed: bool = False) -> Self:
        """To round to one that is not signed is also a ReLU."""
        return cls(np.divide(reach, 127 if signed else 255), np.full_like(reach, 128 * signed))

    def of_first(self) -> tuple[Floats, NDArray[np.uint8]]:
        """The first channel's step and zero, as an operator takes them."""
        return np.array(self.step[0]), np.array(self.zero[0], np.uint8)


@dataclass(frozen=True)
class Bytes:
    name: str
    scale: Scale


class ByteGraph(Graph):
    def rounded(self, source: str, layer: Layer, out: Scale, **attributes: list[int]) -> Bytes:
        """The first convolution, in floating point. Its input has the channel second."""
        weight, bias = layer.weight / out.step[:, None, None, None], layer.bias / out.step
        steps = self.op("Conv", source, weight, bias + out.zero, **attributes)
        steps = self.op("Transpose", steps, perm=[0, 2, 3, 1])
        return Bytes(self.op("QuantizeLinear", steps, _ONE, _ZERO), out)

    def convolution(
        self,
        x: Bytes,
        layer: Layer,
        usual: Floats,
        out: Scale,
        gate: str = "",
        **attributes: list[int],
    ) -> Bytes:
        """`usual` is the mean of each input channel. `gate` has a factor for each output channel.

        It pads with the byte 0, so a signed input may not be padded.
        """
        weight = layer.weight * x.scale.step[:, None, None]
        rounded, step = _in_bytes(weight)
        # Most of what rounding the weights does is to shift the mean, and the bias undoes that.
        lost = (weight / step[:, None, None, None] - rounded).sum(axis=(2, 3))
        bias = layer.bias / step + lost @ (usual / x.scale.step)
        bias -= rounded.sum(axis=(2, 3)) @ x.scale.zero
        gain = self.op("Mul", gate, step / out.step) if gate else step / out.step
        name = self.op(
            "QLinearConv",
            *(x.name, _ONE, _ZERO),
            *(rounded, gain, np.array(0, np.int8)),
            *(_ONE, np.array(out.zero[0], np.uint8)),
            np.rint(bias).astype(np.int32),
            channels_last=1,
            domain=FUSED,
            **attributes,
        )
        return Bytes(name, out)

    def rectified(self, x: Bytes, layer: Layer) -> Bytes:
        """A scale and then a ReLU, which come to a limit on each channel's bytes."""
        step = layer.weight * x.scale.step
        knee = x.scale.zero - layer.bias / step
        limit = np.rint(knee).clip(0, 255)
        name = self.op("Max", x.name, np.where(step > 0, limit, 0).astype(np.uint8))
        if (step < 0).any():
            name = self.op("Min", name, np.where(step < 0, limit, 255).astype(np.uint8))
        # The knee falls between two bytes. Be exact on the side where the channel mostly is.
        return Bytes(name, Scale(step, np.where(layer.bias > 0, knee, limit)))

    def added(self, first: Bytes, second: Bytes, out: Scale) -> Bytes:
        """The three scales must be in one proportion in all channels."""
        terms = first.name, *first.scale.of_first(), second.name, *second.scale.of_first()
        return Bytes(self.op("QLinearAdd", *terms, *out.of_first(), domain=FUSED), out)

    def joined(self, first: Bytes, second: Bytes) -> Bytes:
        a, b = first.scale, second.scale
        scale = Scale(np.append(a.step, b.step), np.append(a.zero, b.zero))
        return Bytes(self.op("Concat", first.name, second.name, axis=3), scale)

    def mean(self, x: Bytes) -> Bytes:
        """Over time."""
        same = _ONE, _ZERO
        name = self.op(
            "QLinearGlobalAveragePool", x.name, *same, *same, channels_last=1, domain=FUSED
        )
        return Bytes(name, x.scale)

    def rows(self, x: Bytes) -> str:
        """The bytes as floats, with a row for each frame."""
        return self.op("Flatten", self.op("Cast", x.name, to=TensorProto.FLOAT), axis=3)


def _in_bytes(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Also the step of each output channel.

    A processor without VNNI adds the products of two neighbouring channels in 16 bits, so no such
    pair of weights may add up to more than 128.
    """
    largest = np.abs(np.hstack([weight, weight[:, ::2] + weight[:, 1::2]])).max(axis=(1, 2, 3))
    step = np.maximum(largest, 1e-12) / 127
    return np.rint(weight / step[:, None, None, None]).astype(np.int8), step
