"""Figures that take other heads than the shipped one. Each is trained here, in a few minutes.

python -m benchmarks.retrained CORPUS rotation    the Debian voices, left out in turn
python -m benchmarks.retrained CORPUS codecs      training through one codec, or through many
"""

import sys
from pathlib import Path

from benchmarks.recognition import STRINGS, drawn, held_out_talk, portero, run, sets, voices_of
from portero.engines.recognition.recogniser import Recogniser
from training import WORK, head
from training.strings import Example, Strings

# The voices that a head does not train on, and their folders in the corpus of numbers.
_ROTATION = [
    (
        {"tuxpaint-es", "tuxpaint-ca", "asterisk-fr"},
        ["es/tuxpaint-es", "ca/tuxpaint-ca", "fr/june"],
    ),
    (
        {"asterisk-es", "asterisk-en", "tuxpaint-fr", "tuxpaint-fr2"},
        ["es/allison", "fr/tuxpaint-fr", "fr/tuxpaint-fr2"],
    ),
]


def trained(name: str, examples: list[Example], epochs: int) -> Recogniser:
    if not (path := WORK / f"head-{name}.onnx").exists():
        head.train(examples, epochs, path)
    return Recogniser(path, adapters=None)


def rotation(root: Path) -> None:
    strings, talk = Strings(root), held_out_talk(root)
    examples = [example for index in range(60) for example in strings.shard(index)]
    for fold, (voices, folders) in enumerate(_ROTATION):
        hear = portero(
            trained(f"rotation-{fold}", [e for e in examples if e.voice not in voices], 3)
        )
        for folder in folders:
            spoken = drawn(voices_of(root, folder), STRINGS)
            print(
                f"| {folder} | {run(hear, spoken)[0]:.1%} | {run(hear, spoken, talk)[0]:.1%} |",
                flush=True,
            )


def codecs(root: Path) -> None:
    spoken, talk = [each for some in sets(root).values() for each in some[:8]], held_out_talk(root)
    for name, strings in (("gsm", Strings(root, {"gsm": 1})), ("many", Strings(root))):
        hear = portero(
            trained(name, [example for index in range(8) for example in strings.shard(index)], 10)
        )
        wrong = {
            codec: run(hear, spoken, talk, codec)[0]
            for codec in ("gsm", "alaw", "amr-5.9", "g723.1", "g729")
        }
        print(
            f"| {name} |", *(f"{codec} {share:.1%} |" for codec, share in wrong.items()), flush=True
        )


if __name__ == "__main__":
    {"rotation": rotation, "codecs": codecs}[sys.argv[2]](Path(sys.argv[1]))
