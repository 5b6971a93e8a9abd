"""The CPU of one whole verification through Python, at a site of 200 voices with full histories.

python -m benchmarks.verification CORPUS [--peers]

The callers are FSDD's speakers, spliced. With `--peers`, each answer also goes to sherpa-onnx's
speaker extractor and to PocketSphinx: `pip install sherpa-onnx pocketsphinx`.
"""

import itertools
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from portero import Conversation, Portero
from portero.accounts.call_accounts import FINGERPRINTS
from portero.accounts.repository import AccountRepository
from portero.auth import cohort
from portero.codecs.audio import RATE, Audio, duration
from portero.codecs.files import read
from portero.engines.freshness import Fingerprinter
from portero.engines.speaker import campp
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.evaluation.manifest import read_corpus
from portero.simulation.load.temporary_site import with_enrolment
from training import reuse

PIN, ROUNDS = "402871", 15
SPEAKERS = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
Peer = Callable[[Audio], object]


class Bench:
    def __init__(self, root: Path) -> None:
        self._root, self._rng = root, np.random.default_rng(0)
        self._takes = Counter[tuple[str, str]]()
        self.cpu: dict[str, float] = {}
        self.heard: list[Audio] = []

    def converse(self, start: Callable[[], Conversation], speaker: str) -> str | None:
        with self.timing("Portero"):
            ask = (talk := start()).ask
        while ask:
            self.heard.append(audio := self._say(ask.digits or PIN, speaker))
            with self.timing("Portero"):
                talk.answer((audio, RATE))
                ask = talk.ask
        return talk.outcome

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        start = time.process_time()
        yield
        self.cpu[name] = self.cpu.get(name, 0) + time.process_time() - start

    def fill(self, home: str) -> None:
        with Portero(home, {}) as site:
            for number, speaker in enumerate(SPEAKERS, 1):
                site.accounts.add(str(number))
                enrol = partial(site.enrol, str(number), pin=PIN, consent="terms")
                assert self.converse(enrol, speaker) == "enrolled"
        repository, verifier = AccountRepository.open(site.settings), SpeakerVerifier.load()
        others = [read(each.path) for each in read_corpus(self._root / "strangers")[: cohort.SIZE]]
        history = [Fingerprinter(each[: 3 * RATE]).fingerprint() for each in others[:FINGERPRINTS]]
        owners = list(repository.accounts())
        accounts = [with_enrolment(each, fingerprints=tuple(history)) for each in owners]
        for number, audio in enumerate(others, 1000):
            voiceprint = verifier.enrol(verifier.measure(audio)).dump()
            accounts.append(
                with_enrolment(accounts[0].but(number=str(number)), voiceprint=voiceprint)
            )
        repository.copy_in(accounts)

    def _say(self, digits: str, speaker: str) -> Audio:
        """No take is used twice."""
        words = []
        for digit in digits:
            take = self._takes[speaker, digit]
            self._takes[speaker, digit] += 1
            words.append(read(self._root / "fsdd" / speaker / f"{digit}_{speaker}_{take}.flac"))
        return reuse.through("ulaw", reuse.spliced(words, self._rng))


def peers() -> dict[str, Peer]:
    import sherpa_onnx  # type: ignore[import-not-found,import-untyped,unused-ignore]

    from benchmarks.sphinx import PocketSphinx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(campp.MODEL.fetch()), num_threads=1)
    extractor, sphinx = sherpa_onnx.SpeakerEmbeddingExtractor(config), PocketSphinx()

    def embedding(audio: Audio) -> object:
        stream = extractor.create_stream()
        stream.accept_waveform(2 * RATE, soxr.resample(audio, RATE, 2 * RATE))
        stream.input_finished()
        return extractor.compute(stream)

    return {"sherpa-onnx": embedding, "PocketSphinx": lambda audio: sphinx(audio, "en", 0)}


def main(root: Path, others: dict[str, Peer]) -> None:
    bench, outcomes, seconds = Bench(root), Counter[str | None](), list[float]()
    with tempfile.TemporaryDirectory() as home:
        bench.fill(home)
        with Portero(home, {}) as site:
            bench.converse(partial(site.verify, "1"), SPEAKERS[0])  # it loads the models
            bench.cpu.clear()
            for _, (number, speaker) in itertools.product(range(ROUNDS), enumerate(SPEAKERS, 1)):
                bench.heard.clear()
                outcomes[bench.converse(partial(site.verify, str(number)), speaker)] += 1
                seconds += map(duration, bench.heard)
                for (name, peer), audio in itertools.product(others.items(), bench.heard):
                    with bench.timing(name):
                        peer(audio)
    count, own = outcomes.total(), bench.cpu["Portero"]
    print(f"{dict(outcomes)}; {len(seconds) / count:.2f} answers of {np.mean(seconds):.1f} s each")
    for name, cpu in bench.cpu.items():
        print(f"{name}: {1000 * cpu / count:.1f} ms of CPU a verification")
    print(f"{count / own:.1f} verifications a second a core")
    if others:
        print(f"{own / sum(bench.cpu[name] for name in others):.2f} of the peers' CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]), peers() if "--peers" in sys.argv else {})
