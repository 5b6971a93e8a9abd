"""What it takes to build an ONNX graph from a model's weights, with 8-bit products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from portero.engines.spectra import Floats

FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
_LARGEST = 63  # seven bits: with eight, the sums overflow on processors without VNNI


class Graph:
    """Values are known by their names, and each method returns the name of its result."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[Any] = []

    def bytes_in(self, name: str) -> str:
        """A further input, of signed bytes."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.INT8, None))
        return name

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def linear(self, x: str, weight: Floats, *bias: Floats) -> str:
        """The weight has a row for each output."""
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / np.float32(_LARGEST)
        rounded = np.rint(weight.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, rounded, scale, "", *bias, domain=FUSED)

    def model(self, source: str, shape: list[int | str], output: str) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "portero",
            [helper.make_tensor_value_info(source, TensorProto.FLOAT, shape), *self._inputs],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name
