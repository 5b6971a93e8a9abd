"""The recogniser's second stage: low-rank adapters in Whisper's encoder, trained with the head.

python -m training.fine_tune CORPUS

It starts from the head that `training.recogniser` has written, and replaces it.
"""

import itertools
import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from portero.engines import hub
from portero.engines.recognition import whisper
from training import head
from training.scenes import Scene, scenes

STEPS = 2750
_BATCH, _POOL = 8, 12  # scenes in a batch, and batches that are sorted by length together
_RANK, _HEADS = 16, 8
_ADAPTER_RATE, _HEAD_RATE, _WARM_UP = 8e-4, 2e-4, 30
_AVERAGING = 0.992  # the weights that are kept are a running mean over the steps
# Of the change is kept. All of it did worse on the tuning voices of the other languages.
_SHARE = 0.7

Weights = dict[str, Tensor]


class Adapted(nn.Module):
    """One of Whisper's products, with a low-rank change that starts at nothing."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self._weight, self._bias = weight.bfloat16(), bias.bfloat16()
        self.down = nn.Parameter(torch.randn(_RANK, weight.shape[1]) / weight.shape[1] ** 0.5)
        self.up = nn.Parameter(torch.zeros(len(weight), _RANK))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1).bfloat16()
        plain = functional.linear(rows, self._weight, self._bias)
        changed = torch.addmm(plain, rows @ self.down.bfloat16().T, self.up.bfloat16().T)
        return changed.unflatten(0, x.shape[:2])


class Layer(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self._weights = weights | {"self_attn.k_proj.bias": torch.zeros(512)}
        qkv = zip(*(self._pair(f"self_attn.{part}_proj") for part in "qkv"), strict=True)
        self.qkv = Adapted(*map(torch.cat, qkv))
        self.out = Adapted(*self._pair("self_attn.out_proj"))
        self.fc1, self.fc2 = Adapted(*self._pair("fc1")), Adapted(*self._pair("fc2"))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        qkv = self.qkv(self._normalised(x, "self_attn_layer_norm"))
        q, k, v = qkv.unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4).float()
        attended = functional.scaled_dot_product_attention(q, k, v, mask)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.fc2(functional.gelu(self.fc1(self._normalised(x, "final_layer_norm"))))

    def _normalised(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._pair(name))

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


class Network(nn.Module):
    def __init__(self, start: Path) -> None:
        super().__init__()
        every = {
            name: torch.tensor(each) for name, each in load_file(whisper.MODEL.fetch()).items()
        }
        self._whisper = _under(every, "model.encoder.")
        self.layers = nn.ModuleList(
            Layer(_under(self._whisper, f"layers.{n}.")) for n in range(max(whisper.LAYERS))
        )
        self.head = head.load(start)

    def forward(self, mel: Tensor, lengths: Tensor, language: Tensor) -> Tensor:
        """`lengths` are in rows of the result."""
        x = mel
        for name, stride in (("conv1", 1), ("conv2", 2)):
            weight, bias = self._whisper[f"{name}.weight"], self._whisper[f"{name}.bias"]
            x = functional.gelu(functional.conv1d(x, weight, bias, stride, padding=1))
        x = (x.transpose(1, 2) + self._whisper["embed_positions.weight"][: x.shape[2]]).contiguous()
        mask = (torch.arange(x.shape[1]) < 2 * lengths[:, None])[:, None, None]
        states = []
        for number, layer in enumerate(self.layers, 1):
            x = layer(x, mask)
            if number in whisper.LAYERS:
                states.append(functional.layer_norm(x, x.shape[-1:]))
        return self.head(torch.cat(states, 2).unflatten(1, (-1, 2)).mean(2), language)


def _under(weights: Weights, prefix: str) -> Weights:
    return {
        name.removeprefix(prefix): each.float()
        for name, each in weights.items()
        if name.startswith(prefix)
    }


def _batches(endless: Iterator[Scene], rng: random.Random) -> Iterator[Sequence[Scene]]:
    while True:
        pool = sorted(itertools.islice(endless, _BATCH * _POOL), key=lambda each: each.mel.size)
        yield from (pool[n * _BATCH :][:_BATCH] for n in rng.sample(range(_POOL), _POOL))


def _loss(network: Network, batch: Sequence[Scene], rng: random.Random) -> Tensor:
    longest = -(-max(each.mel.shape[1] for each in batch) // 16) * 16  # few shapes, few kernels
    mel = [np.pad(each.mel, ((0, 0), (0, longest - each.mel.shape[1])), "edge") for each in batch]
    lengths = torch.tensor([each.mel.shape[1] // 4 for each in batch])
    told = torch.tensor([head.told_language(each.language, rng) for each in batch])
    return functional.ctc_loss(
        network(torch.from_numpy(np.stack(mel)), lengths, told).transpose(0, 1),
        torch.tensor([phone for each in batch for phone in each.phones], dtype=torch.long),
        lengths,
        torch.tensor([len(each.phones) for each in batch]),
        reduction="sum",
        zero_infinity=True,
    ) / (25 * _BATCH)


def _save(network: Network, start: Weights, folder: Path) -> None:
    """`start` is the head before this stage."""
    tuned = network.head.state_dict()
    network.head.load_state_dict({name: start[name].lerp(tuned[name], _SHARE) for name in start})
    adapters = {
        name: each * _SHARE if name.endswith("up") else each
        for name, each in network.layers.state_dict().items()
    }
    np.savez(folder / "encoder.npz", **{name: each.half() for name, each in adapters.items()})
    head.export(network.head, folder / "head.onnx")


def train(root: Path, folder: Path) -> None:
    torch.manual_seed(0)
    rng = random.Random(0)
    network, mean = (Network(hub.WEIGHTS / "head.onnx") for _ in range(2))
    mean.load_state_dict(network.state_dict())
    start = {name: each.clone() for name, each in network.head.state_dict().items()}
    groups = [
        {"params": network.layers.parameters(), "lr": _ADAPTER_RATE},
        {"params": network.head.parameters(), "lr": _HEAD_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / _WARM_UP, 1, (400 / (step + 1)) ** 0.5)
    )
    average, losses = get_ema_multi_avg_fn(_AVERAGING), []
    batches = _batches(scenes(root, np.random.default_rng(0)), rng)
    for step, batch in enumerate(itertools.islice(batches, STEPS), 1):
        loss = _loss(network, batch, rng)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        average(list(mean.parameters()), list(network.parameters()), step)
        losses.append(loss.item())
        if step % 50 == 0:
            print(f"step {step} of {STEPS}: loss {np.mean(losses[-50:]):.3f}", flush=True)
    _save(mean, start, folder)


if __name__ == "__main__":
    train(Path(sys.argv[1]), hub.WEIGHTS)
