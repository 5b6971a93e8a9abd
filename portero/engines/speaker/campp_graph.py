"""Builds CAM++ again from its weights, adapted to the telephone and with 8-bit products.

One thing differs from the original. Its attention looks at the utterance and at each block of
two seconds; here both are the utterance, so that speech of any length needs no padding.
Some exports end in a ReLU, which the model was not trained with; it doubles the errors, and is
left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from portero.engines.graph import Graph
from portero.engines.spectra import Floats
from portero.errors import PorteroError

BLOCKS = ((12, 1), (24, 2), (16, 2))
"""The layers in each dense block, and their dilation."""


class Layer(NamedTuple):
    """A convolution, or with a weight of one dimension, a scale."""

    weight: Floats
    bias: Floats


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


def network_graph(model: Path, adapter: Path | None) -> bytes:
    """A model from `banks` (1, 1, 80, time) to an embedding."""
    try:
        layers = layers_of(model)
        graph = _Network(adapted(layers, np.load(adapter)) if adapter else iter(layers))
        return graph.model("banks", [1, 1, 80, "time"], graph.embedding(graph.front("banks")))
    except (DecodeError, KeyError, ValueError, StopIteration):
        raise PorteroError(f"{model}: not the whole of CAM++; delete it and try again") from None


class _Network(Graph):
    def __init__(self, layers: Iterator[Layer]) -> None:
        super().__init__()
        self._layers = layers

    def front(self, x: str) -> str:
        """Convolutions over frequency and time. From here on, there is a row for each 20 ms."""
        x = self._relu(self._convolution(x))
        for stride in (2, 1, 2, 1):
            inner = self._convolution(self._relu(self._convolution(x, stride)))
            x = self._relu(self.op("Add", inner, self._convolution(x, 2) if stride == 2 else x))
        x = self.op("Reshape", self._relu(self._convolution(x, 2)), np.array([1, 320, -1]))
        x = self.op("Conv", x, *next(self._layers), pads=[2, 2], strides=[2])
        return self._relu(self.op("Transpose", self.op("Squeeze", x, np.array([0]))))

    def embedding(self, x: str) -> str:
        for count, dilation in BLOCKS:
            for _ in range(count):
                x = self.op("Concat", x, self._attended(self._narrowed(x), dilation), axis=1)
            x = self._product(self._relu(self._scaled(x)))
        x = self._relu(x)
        mean = self._mean(x)
        apart = self.op("Sub", x, mean)
        spread = self.op("Sqrt", self._mean(self.op("Mul", apart, apart)))
        return self._scaled(self._exact_product(self.op("Concat", mean, spread, axis=1)))

    def _narrowed(self, x: str) -> str:
        return self._relu(self._product(self._relu(self._scaled(x))))

    def _attended(self, x: str, dilation: int) -> str:
        padded = self.op("Pad", x, np.array([dilation, 0, dilation, 0]))
        before = self.op("Slice", padded, np.array([0]), np.array([-2 * dilation]))
        after = self.op("Slice", padded, np.array([2 * dilation]), np.array([1 << 30]))
        local = self._product(self.op("Concat", before, x, after, axis=1))
        mean = self._mean(x)
        gate = self._exact_product(self._relu(self._exact_product(self.op("Add", mean, mean))))
        return self.op("Mul", local, self.op("Sigmoid", gate))

    def _convolution(self, x: str, stride: int = 1) -> str:
        weight, bias = next(self._layers)
        pads = [weight.shape[2] // 2] * 4
        return self.op("Conv", x, weight, bias, pads=pads, strides=[stride, 1])

    def _product(self, x: str) -> str:
        weight, bias = next(self._layers)
        return self.linear(x, weight.transpose(0, 2, 1).reshape(len(weight), -1), bias)

    def _exact_product(self, x: str) -> str:
        weight, bias = next(self._layers)
        return self.op("Gemm", x, weight[:, :, 0], bias, transB=1)

    def _scaled(self, x: str) -> str:
        weight, bias = next(self._layers)
        return self.op("Add", self.op("Mul", x, weight), bias)

    def _mean(self, x: str) -> str:
        return self.op("ReduceMean", x, axes=[0])

    def _relu(self, x: str) -> str:
        return self.op("Relu", x)
