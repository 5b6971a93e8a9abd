"""The network that turns Whisper's states into phones, and its training."""

import itertools
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from portero.engines.recognition.phones import PHONES
from portero.engines.recognition.recogniser import LANGUAGES
from training.strings import Example

_WIDTH, _BLOCKS = 224, 4
_BATCH_FRAMES = 2000
# No real Galician or Basque is trained on, so languages with much the same sounds stand in.
_STANDS_FOR = {
    "es": ["es", "es", "es", "gl", "eu"],
    "it": ["es", "ca", "gl", "eu"],
    "el": ["es", "gl", "eu"],
    "ro": ["ca", "eu", ""],
    "": list(LANGUAGES),
}


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.language = nn.Embedding(len(LANGUAGES), _WIDTH)
        nn.init.zeros_(self.language.weight)
        self.around = nn.Conv2d(_WIDTH, _WIDTH, (1, 5), padding=(0, 2), groups=_WIDTH)
        self.within = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, _WIDTH),
        )

    def forward(self, x: Tensor, language: Tensor) -> Tensor:
        # In two dimensions, with channels last, PyTorch has a far faster kernel for this.
        around = self.around(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return x + _thinned(
            self.within(around + self.language(language)[:, None]), 0.1 * self.training
        )


class Head(nn.Module):
    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(sample.mean(0))
        self.scale = nn.Buffer(1 / sample.std(0))
        self.enter = nn.Linear(sample.shape[1], _WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(_BLOCKS))
        self.leave = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, len(PHONES)))

    def forward(self, states: Tensor, language: Tensor) -> Tensor:
        x = self.enter(_thinned((states - self.mean) * self.scale, 0.2 * self.training))
        if self.training:
            x = x * (torch.rand(*x.shape[:2], 1) > 0.06)
        for block in self.blocks:
            x = block(x, language)
        return functional.log_softmax(self.leave(x), -1)


def load(path: Path) -> Head:
    """The head that `export` wrote. It keeps products' weights transposed, and in order."""
    graph = onnx.load(path).graph
    weights = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    products = (weights[node.input[1]].T for node in graph.node if node.op_type == "MatMul")
    head = Head(torch.rand(2, len(weights["mean"])))
    head.load_state_dict(
        {name: weights[name] if name in weights else next(products) for name in head.state_dict()}
    )
    return head


def _thinned(x: Tensor, share: float) -> Tensor:
    """Dropout of whole channels, which is cheaper, and harder to undo from the frames beside."""
    return x * ((torch.rand(len(x), 1, x.shape[2]) > share) / (1 - share)) if share else x


def train(examples: Sequence[Example], epochs: int, output: Path) -> None:
    torch.manual_seed(0)
    rng = random.Random(0)
    head = Head(torch.tensor(np.concatenate([each.states for each in examples[::50]])).float())
    batches = [list(_batches(examples, rng)) for _ in range(epochs)]
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2.5e-3, sum(map(len, batches)), pct_start=0.1
    )
    for epoch, ones in enumerate(batches, 1):
        losses = []
        for batch in ones:
            loss = _loss(head, batch, rng)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(head.parameters(), 2)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch} of {epochs}: loss {np.mean(losses):.3f}", flush=True)
        export(head, output)


def _batches(examples: Sequence[Example], rng: random.Random) -> Iterator[list[Example]]:
    batches: list[list[Example]] = [[]]
    for example in sorted(examples, key=lambda each: len(each.states) + rng.uniform(0, 4)):
        if len(example.states) * len(batches[-1]) > _BATCH_FRAMES:
            batches.append([])
        batches[-1].append(example)
    yield from rng.sample(batches, len(batches))


def _loss(head: Head, batch: Sequence[Example], rng: random.Random) -> Tensor:
    longest = max(len(each.states) for each in batch)
    states = [
        np.pad(each.states, ((0, longest - len(each.states)), (0, 0)), "edge") for each in batch
    ]
    said = list(itertools.chain.from_iterable(each.phones for each in batch))
    told = torch.tensor([told_language(each.language, rng) for each in batch])
    return functional.ctc_loss(
        head(torch.from_numpy(np.stack(states)).float(), told).transpose(0, 1),
        torch.tensor(said, dtype=torch.long),
        torch.tensor([len(each.states) for each in batch]),
        torch.tensor([len(each.phones) for each in batch]),
        reduction="sum",
        zero_infinity=True,
    ) / (_BATCH_FRAMES / 4)


def told_language(language: str, rng: random.Random) -> int:
    """Now and then no language, so that the head also works for one that it does not know."""
    told = rng.choice(_STANDS_FOR.get(language, [language]))
    return LANGUAGES.index(told) if told in LANGUAGES and rng.random() > 0.1 else 0


def export(head: Head, output: Path) -> None:
    torch.onnx.export(
        head.eval(),
        (torch.zeros(1, 50, len(head.mean)), torch.tensor([0])),
        output,
        input_names=["states", "language"],
        dynamic_axes={"states": {1: "time"}},
        dynamo=False,
    )
    head.train()
