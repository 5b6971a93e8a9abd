"""portero evaluate and calibrate"""

import datetime
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import (
    Codec,
    Loss,
    Noise,
    SideOption,
    Snr,
    channel_flags,
    complain,
    progress,
    tell,
)
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.config.settings import Settings
    from portero.evaluation.experiment import Experiment

Corpus = Annotated[
    Path, typer.Argument(help="A manifest, or a folder with a folder for each speaker.")
]
Babble = Annotated[
    Path | None, typer.Option(help="A corpus to make babble of; else it is synthetic.")
]
Rate = Annotated[
    float | None, typer.Option(help="The false-accept rate; else that of the settings.")
]


def evaluate(
    corpus: Corpus,
    out: Annotated[Path, typer.Option(help="The folder for report.html and report.json.")] = Path(
        "report"
    ),
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the papers' tables.")] = False,
    rate: Rate = None,
    babble: Babble = None,
    background: Annotated[
        Path | None, typer.Option(help="A corpus for the SAFE paper's background model.")
    ] = None,
    background_lang: Annotated[str, typer.Option(help="Train it on this language alone.")] = "",
    background_codec: Annotated[str, typer.Option(help="Train it through this codec.")] = "",
    codec: Codec = None,
    noise: Noise = None,
    snr: Snr = None,
    loss: Loss = None,
) -> None:
    """Measure error rates on a corpus. --codec, --noise and --loss apply to the tests.

    Example: portero evaluate recordings/manifest.tsv --out report
    """
    from importlib.metadata import version

    from portero.config.sources import load
    from portero.engines.recognition.recogniser import Recogniser
    from portero.evaluation import evaluating, report
    from portero.evaluation.summary import summary

    settings = load(decision__false_accept_rate=rate, **channel_flags(codec, noise, snr, loss))
    experiment, whole = _experiment(corpus, babble, settings)
    out.mkdir(parents=True, exist_ok=True)
    rate, recogniser = settings.decision.false_accept_rate, Recogniser()
    sentences, tables = (
        summary(experiment, rate),
        list(evaluating.own_tables(experiment, recogniser, rate)),
    )
    if not quick:
        source, speech = background or corpus, []
        if background or background_lang or background_codec:
            speech = evaluating.background_from(source, background_lang, background_codec)
        words = str(background or "this corpus"), background_lang, background_codec
        described = " ".join(filter(None, words))
        tables += evaluating.papers_tables(experiment, recogniser, speech, described)
    about: dict[str, object] = {
        "corpus": str(corpus),
        "version": version("portero"),
        "date": datetime.date.today().isoformat(),
        "summary": sentences,
        "speakers": len(experiment.speakers),
        "verifiers": experiment.verifier.names,
    }
    (out / "report.json").write_text(report.as_json(about, tables))
    (out / "report.html").write_text(report.as_page(about, tables), "utf-8")
    print(" ".join(sentences), *map(report.as_markdown, tables[:4]), sep="\n\n")
    tell(f"\nThe whole report is in {out / 'report.html'} and {out / 'report.json'}.")
    raise typer.Exit(0 if whole else 2)


def calibrate(
    calls: Annotated[Path, typer.Argument(help="A folder with an audio file for each past call.")],
    out: Annotated[Path, typer.Option(help="A new file.")] = Path("calibration.json"),
    side: SideOption = None,
) -> None:
    """Seed a new site's threshold from past calls. They need no labels.

    The seed serves until the site has accounts enough to measure its own.

    Example: portero calibrate past-calls --out calibration.json
    """
    import joblib

    from portero.auth.evidence import Engines
    from portero.config.settings import DecisionSettings
    from portero.evaluation import seeding

    if out.exists() or not out.parent.is_dir():
        raise PorteroError(f"{out}: must be a new file in a folder that exists; change --out")
    paths, engines, measured = seeding.past_calls(calls), Engines.load(DecisionSettings()), []
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        results = pool.map(functools.partial(seeding.measure, engines, side), paths)
        for result in progress(results, "Listening", len(paths)):
            if isinstance(result, PorteroError):
                complain(result)
            else:
                measured.append(result)
    seeds, whole = seeding.seed(engines.verifier, measured), len(measured) == len(paths)
    out.write_text(seeds.model_dump_json(indent=2) + "\n")
    tell(f"Found {seeds.seeds[engines.verifier.names[0]].voices} voices in {len(measured)} calls.")
    tell(f'To use it, set decision.calibration = "{out.absolute()}".')
    raise typer.Exit(0 if whole else 2)


def _experiment(
    corpus: Path, babble: Path | None, settings: "Settings"
) -> tuple["Experiment", bool]:
    """The experiment, and whether every recording could be read."""
    from portero.codecs.channel import Channel
    from portero.engines.speaker.verifier import SpeakerVerifier
    from portero.evaluation import evaluating
    from portero.evaluation.experiment import Experiment
    from portero.evaluation.manifest import read_corpus

    listed, usable = read_corpus(corpus), []
    for each in progress(evaluating.readable(listed), "Reading", len(listed)):
        if isinstance(each, PorteroError):
            complain(each)
        else:
            usable.append(each)
    verifier = SpeakerVerifier.load(settings.decision.calibration)
    talk, channel = evaluating.talk_from(babble), Channel.of(settings.channel)
    return Experiment(usable, verifier, talk, channel, progress), len(usable) == len(listed)
