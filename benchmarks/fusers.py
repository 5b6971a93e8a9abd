"""The linear fusion against a small neural network, on each corpus's tuning speakers.

Both are fitted without that corpus.

python -m benchmarks.fusers CORPUS
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from portero.evaluation.calibrating import CONDITIONS, design, fit
from portero.evaluation.rates import Scores
from training.calibration import CORPORA, trials

VERIFIERS = ("campp", "gmm")


def main(root: Path) -> None:
    every = {name: [t for some in trials(root, name).values() for t in some] for name in CORPORA}
    for name, unseen in every.items():
        seen = [trial for other in CORPORA if other != name for trial in every[other]]
        names, genuine = VERIFIERS + CONDITIONS, np.array([trial.genuine for trial in seen])
        network = make_pipeline(
            StandardScaler(),
            MLPClassifier((16,), alpha=0.01, batch_size=512, early_stopping=True, random_state=0),
        )
        network.fit(design(seen, names), genuine)
        linear = fit(seen, VERIFIERS)
        llrs = {
            "linear": [linear.llr(trial.cues) for trial in unseen],
            "network": logit(network.predict_proba(design(unseen, names))[:, 1])
            - logit(genuine.mean()),
        }
        for method, values in llrs.items():
            scores = Scores.of(
                (llr, t.owner, t.caller) for llr, t in zip(values, unseen, strict=True)
            )
            print(
                f"| {name} | {method} | minDCF {scores.min_dcf():.3f} | Cllr {scores.cllr():.3f} |"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
