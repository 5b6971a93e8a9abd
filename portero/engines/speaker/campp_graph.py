"""Builds CAM++ again from its weights, adapted to the telephone and in 8 bits.

One thing differs from the original. Its attention looks at the utterance and at each block of
two seconds; here both are the utterance, so that speech of any length needs no padding.
Some exports end in a ReLU, which the model was not trained with; it doubles the errors, and is
left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from portero.engines.byte_graph import ByteGraph, Bytes, Layer, Scale
from portero.engines.spectra import Floats
from portero.errors import PorteroError

BLOCKS = ((12, 1), (24, 2), (16, 2))
"""The layers in each dense block, and their dilation."""


def layers_of(model: Path) -> list[Layer]:
    """In the order that they run."""
    graph = onnx.load(model).graph
    arrays = {each.name: each for each in graph.initializer}
    arrays |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    layers = []
    for node in graph.node:
        if node.op_type in ("Conv", "BatchNormalization"):
            weight, *rest = (numpy_helper.to_array(arrays[name]) for name in node.input[1:])
            bias = rest[0] if rest else np.zeros(len(weight), np.float32)
            if node.op_type == "BatchNormalization":
                weight = weight / np.sqrt(rest[2] + np.float32(1e-5))
                bias = bias - rest[1] * weight
            layers.append(Layer(weight, bias))
    return layers


def adapted(layers: Sequence[Layer], adapter: Mapping[str, Floats]) -> Iterator[Layer]:
    """An adapter holds a change to each bias, and to each weight as a product of two factors."""
    for index, (weight, bias) in enumerate(layers):
        up, down, shift = (
            adapter[f"{index}.{part}"].astype(np.float32) for part in ("up", "down", "shift")
        )
        yield Layer(weight + (up @ down).reshape(weight.shape), bias + shift)


def network_graph(model: Path, adapter: Path, activations: Path) -> bytes:
    """A model from `banks` (1, 1, time, 80) to an embedding."""
    try:
        graph = _Network(adapted(layers_of(model), np.load(adapter)), np.load(activations))
        return graph.model("banks", [1, 1, "time", 80], graph.embedding(graph.front("banks")))
    except (DecodeError, KeyError, ValueError, StopIteration):
        raise PorteroError(f"{model}: not the whole of CAM++; delete it and try again") from None


class _Network(ByteGraph):
    def __init__(self, layers: Iterator[Layer], activations: Mapping[str, Floats]) -> None:
        """`activations` has each convolution's mean input and the reach of its output, in order."""
        super().__init__()
        self._layers = layers
        self._means, self._reaches = (
            iter([each.astype(np.float32) for key, each in activations.items() if kind in key])
            for kind in ("mean", "reach")
        )

    def front(self, banks: str) -> Bytes:
        """Convolutions over time and frequency. From here on, there is a row for each 20 ms."""
        weight, bias = next(self._layers)
        x = self.rounded(banks, Layer(weight.mT, bias), self._scale(), pads=[1] * 4)
        for _ in range(2):
            reach = next(self._reaches)
            term, total = Scale.of(reach, signed=True), Scale.of(reach)
            for stride in (2, 1):
                inner = self._square(self._square(x, self._scale(), stride), term)
                x = self.added(inner, self._square(x, term, 2) if stride == 2 else x, total)
        x = self._square(x, self._scale(), 2)
        weight, bias = next(self._layers)
        layer = Layer(weight.reshape(128, 32, 10, 5).mT, bias)
        return self._through(x, layer, self._scale(), pads=[2, 0, 2, 0], strides=[2, 1])

    def embedding(self, x: Bytes) -> str:
        for block, (count, dilation) in enumerate(BLOCKS, 1):
            for _ in range(count):
                x = self.joined(x, self._attended(self._mixed(x, self._scale()), dilation))
            x = self._mixed(x, self._scale(signed=block < len(BLOCKS)))
        rows = self.rows(x)
        mean = self.op("ReduceMean", rows, axes=[0])
        apart = self.op("Sub", rows, mean)
        spread = self.op("Sqrt", self.op("ReduceMean", self.op("Mul", apart, apart), axes=[0]))
        pooled = self._exact(self.op("Concat", mean, spread, axis=1), np.tile(x.scale.step, 2))
        weight, bias = next(self._layers)
        return self.op("Add", self.op("Mul", pooled, weight), bias)

    def _mixed(self, x: Bytes, out: Scale) -> Bytes:
        x = self.rectified(x, next(self._layers))
        weight, bias = next(self._layers)
        return self._through(x, Layer(weight[..., None], bias), out)

    def _attended(self, x: Bytes, dilation: int) -> Bytes:
        weight, bias = next(self._layers)
        hidden = self.op("Relu", self._exact(self.rows(self.mean(x)), 2 * x.scale.step))
        return self.convolution(
            x,
            Layer(weight[..., None], bias),
            next(self._means),
            self._scale(signed=True),
            gate=self.op("Squeeze", self.op("Sigmoid", self._exact(hidden))),
            pads=[dilation, 0, dilation, 0],
            dilations=[dilation, 1],
        )

    def _square(self, x: Bytes, out: Scale, stride: int = 1) -> Bytes:
        weight, bias = next(self._layers)
        pads = [weight.shape[2] // 2] * 4
        return self._through(x, Layer(weight.mT, bias), out, pads=pads, strides=[1, stride])

    def _through(self, x: Bytes, layer: Layer, out: Scale, **attributes: list[int]) -> Bytes:
        return self.convolution(x, layer, next(self._means), out, "", **attributes)

    def _exact(self, x: str, step: Floats | float = 1) -> str:
        weight, bias = next(self._layers)
        return self.op("Gemm", x, weight[:, :, 0] * step, bias, transB=1)

    def _scale(self, *, signed: bool = False) -> Scale:
        return Scale.of(next(self._reaches), signed=signed)
