"""Builds Whisper's encoder as an ONNX graph with 8-bit products, straight from its weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open

from portero.config.errors import Refusal

_WIDTH, _HEADS = 512, 8
_LARGEST = 63  # seven bits: with eight, the sums overflow on processors without VNNI
_FUSED = "com.microsoft"


def encoder_graph(weights: Path, layers: Sequence[int]) -> bytes:
    """A model from `mel` (1, 80, time) to the given layers' normalised states, side by side."""
    try:
        with safe_open(weights, "numpy") as file:
            return _Graph(file).encoder(layers)
    except SafetensorError:
        raise Refusal(f"{weights}: not the whole of Whisper base; fetch it again") from None


class _Graph:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def encoder(self, layers: Sequence[int]) -> bytes:
        x = self._convolution(self._convolution("mel", "conv1", 1), "conv2", 2)
        x = self._op("Transpose", x, perm=[0, 2, 1])
        length = self._op("Shape", x, start=1, end=2)
        positions = self._weight("embed_positions.weight")
        x = self._op("Add", x, self._op("Slice", positions, np.array([0]), length))
        states = []
        for layer in range(max(layers)):
            x = self._layer(x, f"layers.{layer}")
            if layer + 1 in layers:
                states.append(self._op("LayerNormalization", x, np.ones(_WIDTH, np.float32)))
        output = self._op("Concat", *states, axis=-1)
        graph = helper.make_graph(
            self._nodes,
            "whisper-encoder",
            [helper.make_tensor_value_info("mel", TensorProto.FLOAT, [1, 80, "time"])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        )

    def _layer(self, x: str, name: str) -> str:
        normal = self._normalised(x, f"{name}.self_attn_layer_norm")
        projections = [self._linear(normal, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attended = self._op("MultiHeadAttention", *projections, domain=_FUSED, num_heads=_HEADS)
        x = self._op("Add", x, self._linear(attended, f"{name}.self_attn.out_proj"))
        hidden = self._linear(self._normalised(x, f"{name}.final_layer_norm"), f"{name}.fc1")
        return self._op("Add", x, self._linear(self._gelu(hidden), f"{name}.fc2"))

    def _convolution(self, x: str, name: str, stride: int) -> str:
        weights = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return self._gelu(self._op("Conv", x, *weights, pads=[1, 1], strides=[stride]))

    def _linear(self, x: str, name: str) -> str:
        weight = self._weight(f"{name}.weight").T
        scale = np.abs(weight).max(axis=0) / np.float32(_LARGEST)
        rounded = np.rint(weight / scale).astype(np.int8)
        bias = [] if name.endswith("k_proj") else [self._weight(f"{name}.bias")]
        return self._op("DynamicQuantizeMatMul", x, rounded, scale, "", *bias, domain=_FUSED)

    def _normalised(self, x: str, name: str) -> str:
        weights = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return self._op("LayerNormalization", x, *weights)

    def _gelu(self, x: str) -> str:
        return self._op("Gelu", x, domain=_FUSED)

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._file.get_tensor(f"model.encoder.{name}"), np.float32)

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name
