"""Builds Whisper's encoder as an ONNX graph with 8-bit products, straight from its weights."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from portero.engines.graph import FUSED, Graph
from portero.engines.spectra import Floats
from portero.errors import PorteroError

_WIDTH, _HEADS = 512, 8


def encoder_graph(weights: Path, adapters: Mapping[str, Floats], layers: Sequence[int]) -> bytes:
    """A model from `mel` (1, time, 80) to the given layers' normalised states, side by side."""
    try:
        with safe_open(weights, "numpy") as file:
            return _Encoder(file, adapters).encoder(layers)
    except SafetensorError:
        raise PorteroError(f"{weights}: not the whole of Whisper base; fetch it again") from None


class _Encoder(Graph):
    def __init__(self, file: Any, adapters: Mapping[str, Floats]) -> None:
        super().__init__()
        self._file, self._adapters = file, adapters

    def encoder(self, layers: Sequence[int]) -> bytes:
        x = self._convolution(self._convolution("mel", "conv1", 1), "conv2", 2)
        length = self.op("Shape", x, start=1, end=2)
        positions = self._weight("embed_positions.weight")
        x = self.op("Add", x, self.op("Slice", positions, np.array([0]), length))
        states = []
        for layer in range(max(layers)):
            x = self._layer(x, f"layers.{layer}")
            if layer + 1 in layers:
                states.append(self.op("LayerNormalization", x, np.ones(_WIDTH, np.float32)))
        return self.model("mel", [1, "time", 80], self.op("Concat", *states, axis=-1))

    def _layer(self, x: str, name: str) -> str:
        normal = self._normalised(x, f"{name}.self_attn_layer_norm")
        projections = [self._linear(normal, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attended = self.op("MultiHeadAttention", *projections, domain=FUSED, num_heads=_HEADS)
        x = self.op("Add", x, self._linear(attended, f"{name}.self_attn.out_proj"))
        hidden = self._linear(self._normalised(x, f"{name}.final_layer_norm"), f"{name}.fc1")
        return self.op("Add", x, self._linear(self._gelu(hidden), f"{name}.fc2"))

    def _convolution(self, x: str, name: str, stride: int) -> str:
        """As a product with each three rows side by side, since products can be of 8 bits."""
        padded = self.op("Pad", x, np.array([0, 1, 0, 0, 1, 0]))
        rows = [
            self.op("Slice", padded, *np.array([[start], [stop], [1], [stride]]))
            for start, stop in ((0, -2), (1, -1), (2, sys.maxsize))
        ]
        weight = np.hstack(list(self._weight(f"{name}.weight").transpose(2, 0, 1)))
        windows = self.op("Concat", *rows, axis=-1)
        return self._gelu(self.linear(windows, weight, self._weight(f"{name}.bias")))

    def _linear(self, x: str, name: str) -> str:
        bias = [] if name.endswith("k_proj") else [self._weight(f"{name}.bias")]
        change = self._change(name) if self._adapters else 0
        return self.linear(x, self._weight(f"{name}.weight") + change, *bias)

    def _change(self, name: str) -> Floats:
        """The product of an adapter's two factors. A layer's q, k and v share one adapter."""
        _, layer, *_, part = name.removesuffix("_proj").split(".")
        shared = part in ("q", "k", "v")
        up, down = (
            self._adapters[f"{layer}.{'qkv' if shared else part}.{factor}"].astype(np.float32)
            for factor in ("up", "down")
        )
        change: Floats = (np.split(up, 3)["qkv".index(part)] if shared else up) @ down
        return change

    def _normalised(self, x: str, name: str) -> str:
        weights = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return self.op("LayerNormalization", x, *weights)

    def _gelu(self, x: str) -> str:
        return self.op("Gelu", x, domain=FUSED)

    def _weight(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(f"model.encoder.{name}"), np.float32)
