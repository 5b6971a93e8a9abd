"""The recogniser's first stage: the head alone, on Whisper as it comes. Then run `fine_tune`.

python -m training.recogniser CORPUS
"""

import sys
from pathlib import Path

from portero.engines import hub
from training import head
from training.strings import Strings

SHARDS, EPOCHS = 140, 9


def main(root: Path) -> None:
    strings = Strings(root)
    examples = [example for index in range(SHARDS) for example in strings.shard(index)]
    head.train(examples, EPOCHS, hub.WEIGHTS / "head.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
