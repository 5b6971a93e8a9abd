"""The voice check on the test speakers of each corpus, calibrated without that corpus.

python -m benchmarks.voices CORPUS
"""

import sys
from pathlib import Path

from benchmarks.recognition import held_out_talk
from portero.codecs.channel import Channel
from portero.engines.voices import Voices
from portero.evaluation import report, voice_tables
from portero.evaluation.manifest import read_corpus
from portero.evaluation.study import Study
from training import calibration, clips


def main(root: Path) -> None:
    voices = Voices.load()
    for corpus in (*calibration.CORPORA[:3], "fsdd"):
        voices.calibration = calibration.calibration(root, set(calibration.CORPORA) - {corpus})
        recordings = (
            read_corpus(root / corpus)
            if corpus == "fsdd"
            else calibration.recordings(root, corpus, "test")
        )
        talk = clips.talk(root) if corpus == "librispeech" else held_out_talk(root)
        study = Study(recordings, voices, talk, Channel())
        print(f"# {corpus}: {len(study.speakers)} speakers\n")
        for table in voice_tables.headline(study, 0.001):
            print(report.as_markdown(table), end="\n\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
