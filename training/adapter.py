"""Adapts CAM++ to bad lines: from degraded speech, it learns to give the clean speech's embedding.

python -m training.adapter CORPUS
"""

import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from portero.codecs.audio import RATE, Audio
from portero.engines.activity import speech_in
from portero.engines.byte_graph import Layer
from portero.engines.speaker import campp
from portero.engines.speaker.campp_graph import BLOCKS, layers_of
from portero.engines.spectra import Floats
from portero.evaluation.conditions import coloured, in_babble
from training import clips, kept, splits
from training.activations import ExactNetwork
from training.augment import Degrader, other_voice

SHARDS, _TAKES = 48, 250
_SOURCES = {"speechcommands": 0.4, "debian": 0.3, "kokoro": 0.3}
_SYNTHETIC = range(300)
_RANK = 8
_FRAMES, _BATCH, _STEPS = 200, 12, 4500
_RATE = 7e-4
_CONTRAST, _SHARPNESS = 0.5, 16  # tuned on the tuning speakers


class Lesson(NamedTuple):
    banks: Floats
    embedding: Floats


def shard(root: Path, index: int) -> list[Lesson]:
    return kept(f"lessons/{index}", lambda: list(_lessons(root, np.random.default_rng(index))))


def _lessons(root: Path, rng: Generator) -> Iterator[Lesson]:
    teacher, talk = ExactNetwork(campp.MODEL.fetch(), adapter=None), _talk(root)
    degrade, voices = Degrader(talk, splits.noises(root, test=False)), _voices(root)
    for source in rng.choice(list(_SOURCES), _TAKES, p=list(_SOURCES.values())):
        own = voices[source][rng.integers(len(voices[source]))]
        joined = np.concatenate([own[index] for index in rng.permutation(len(own))[:7]])
        # A change of pitch makes a new voice, which matters most where the voices are few.
        reach = 0.22 if source == "debian" else 0.1
        take = other_voice(joined, 1 + rng.uniform(-reach, reach * 0.6))[: int(2.8 * RATE)]
        embedding = teacher(speech_in(take).whole)
        shaped = coloured(take, rng) if rng.random() < 0.4 else take
        for heard in (
            in_babble(shaped, talk, rng, rng.uniform(6, 15)),
            degrade(take, rng),
            take if rng.random() < 0.4 else degrade(take, rng, 0.3),
        ):
            yield Lesson(campp.banks(speech_in(heard).whole), embedding)


@functools.cache
def _voices(root: Path) -> dict[str, list[list[Audio]]]:
    return clips.voices(root, _SYNTHETIC)


@functools.cache
def _talk(root: Path) -> list[Audio]:
    """Babble of a few voices would teach the student to ignore just those."""
    rng = np.random.default_rng(0)
    shifted = [other_voice(audio, rng.uniform(0.7, 1.1)) for audio in clips.talk(root)]
    return shifted + [np.concatenate(own) for own in _voices(root)["speechcommands"]] * 3


class Adapted(nn.Module):
    """A frozen layer, with a change of low rank."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.weight, self.bias = torch.tensor(layer.weight), torch.tensor(layer.bias)
        rows, columns = len(layer.weight), layer.weight[0].size
        rank = min(_RANK * (2 if self.weight.ndim == 4 else 1), columns)
        # Each row changes in proportion to its size, so one learning rate suits all.
        self.size = self.weight.reshape(rows, -1).norm(dim=1, keepdim=True)
        self.up = nn.Parameter(torch.zeros(rows, rank))
        self.down = nn.Parameter(torch.randn(rank, columns) / columns**0.5)
        self.shift = nn.Parameter(torch.zeros(rows))
        if columns == 1:
            nn.init.ones_(self.down)

    def factors(self) -> dict[str, Tensor]:
        return {"up": self.up * self.size * 0.5, "down": self.down, "shift": self.shift * 0.3}

    def merged(self) -> tuple[Tensor, Tensor]:
        up, down, shift = self.factors().values()
        return self.weight + (up @ down).view_as(self.weight), self.bias + shift

    def forward(self, x: Tensor) -> Tensor:
        """Along the last axis. Unmerged, so that no gradient of the whole weight is worked out."""
        if self.weight.ndim == 1:
            weight, bias = self.merged()
            return torch.addcmul(bias.to(x.dtype), x, weight.to(x.dtype))
        up, down, shift = self.factors().values()
        return functional.linear(x, self.weight.flatten(1), self.bias + shift) + x @ down.T @ up.T


class Student(nn.Module):
    """The network of `campp_graph`, on a batch."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.layers = [Adapted(layer) for layer in layers]
        self.registered = nn.ModuleList(self.layers)

    def forward(self, x: Tensor) -> Tensor:
        layers = iter(self.layers)

        def convolved(x: Tensor, stride: int = 1) -> Tensor:
            weight, bias = next(layers).merged()
            return functional.conv2d(x, weight, bias, (stride, 1), weight.shape[2] // 2)

        def through(x: Tensor) -> Tensor:
            result: Tensor = next(layers)(x)
            return result

        x = convolved(x).relu_().contiguous(memory_format=torch.channels_last)
        for stride in (2, 1, 2, 1):
            inner = convolved(convolved(x, stride).relu_())
            x = (inner + (convolved(x, 2) if stride == 2 else x)).relu_()
        x = convolved(x, 2).relu_().flatten(1, 2)
        x = functional.conv1d(x, *next(layers).merged(), 2, 2).relu_().mT.contiguous()
        for count, dilation in BLOCKS:
            for _ in range(count):
                narrow = through(through(x).relu_()).relu_()
                local = functional.conv1d(narrow.mT, *next(layers).merged(), 1, dilation, dilation)
                gate = through(through(2 * narrow.mean(1, keepdim=True)).relu_()).sigmoid()
                x = torch.cat([x, local.mT * gate], 2)
            x = through(through(x).relu_())
        x = x.relu()
        return through(through(torch.cat([x.mean(1), (x.var(1, correction=0) + 1e-8).sqrt()], 1)))

    def save(self, path: Path) -> None:
        factors = {
            f"{index}.{part}": value.detach().half().numpy()
            for index, layer in enumerate(self.layers)
            for part, value in layer.factors().items()
        }
        np.savez_compressed(path, allow_pickle=False, **factors)


def train(lessons: Sequence[Lesson], output: Path) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng, student = np.random.default_rng(0), Student(layers_of(campp.MODEL.fetch()))
    # The last layers stay as they are: they would learn these few voices by heart.
    student.registered[-3:].requires_grad_(False)
    optimiser = torch.optim.Adam(student.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, _STEPS, pct_start=0.05)
    order = np.resize(rng.permutation(len(lessons)), (_STEPS, _BATCH))
    everyone, losses = torch.tensor(np.stack([each.embedding for each in lessons[::6]])), []
    for step, chosen in enumerate(order, 1):
        batch = [lessons[index] for index in chosen]
        heard = torch.tensor(np.stack([campp.picture(_cropped(each.banks, rng)) for each in batch]))
        wanted = torch.tensor(np.stack([each.embedding for each in batch]))
        with torch.autocast("cpu", torch.bfloat16):
            given = student(heard)
        loss = _loss(functional.normalize(given.float()), wanted, everyone)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 50 == 0:
            print(f"step {step}: loss {np.mean(losses[-50:]):.4f}", flush=True)
            student.save(output)


def _loss(given: Tensor, wanted: Tensor, everyone: Tensor) -> Tensor:
    """By likeness alone, doubt would pull every voice towards the mean, and so towards the others.

    So the student must also pick the take out from all the rest, as the teacher does.
    """
    choices, right = ((_SHARPNESS * each @ everyone.T).log_softmax(1) for each in (given, wanted))
    confusion = functional.kl_div(choices, right, reduction="batchmean", log_target=True)
    return 1 - (given * wanted).sum(1).mean() + _CONTRAST * confusion


def _cropped(banks: Floats, rng: Generator) -> Floats:
    start = rng.integers(max(len(banks) - _FRAMES, 0) + 1)
    return np.resize(banks[start:], (_FRAMES, banks.shape[1]))


if __name__ == "__main__":
    every = [each for index in range(SHARDS) for each in shard(Path(sys.argv[1]), index)]
    train(every, campp.ADAPTER)
