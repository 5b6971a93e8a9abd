"""portero evaluate, calibrate and bench"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import Codec, Loss, Noise, Snr, channel_flags, complain, progress, tell
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.config.settings import Settings
    from portero.evaluation.study import Study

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
    from portero.config.sources import load
    from portero.evaluation import evaluating, report, voice_tables

    settings = load(decision__false_accept_rate=rate, **channel_flags(codec, noise, snr, loss))
    study, whole = _study(corpus, babble, settings)
    out.mkdir(parents=True, exist_ok=True)
    tables = [
        *voice_tables.headline(study, settings.decision.false_accept_rate),
        voice_tables.by_group(study),
    ]
    if not quick:
        source, speech = background or corpus, []
        if background or background_lang or background_codec:
            speech = evaluating.background_from(source, background_lang, background_codec)
        words = str(background or "this corpus"), background_lang, background_codec
        described = " ".join(filter(None, words))
        tables += evaluating.paper_studies(study, speech, described)
    about: dict[str, object] = {
        "corpus": str(corpus),
        "speakers": len(study.speakers),
        "verifiers": study.verifier.names,
    }
    (out / "report.json").write_text(report.as_json(about, tables))
    (out / "report.html").write_text(report.as_page(about, tables), "utf-8")
    print(*map(report.as_markdown, tables[:2]), sep="\n\n")
    tell(f"\nThe whole report is in {out / 'report.html'} and {out / 'report.json'}.")
    raise typer.Exit(0 if whole else 2)


def calibrate(
    corpus: Corpus,
    out: Annotated[Path, typer.Option(help="A new file.")] = Path("calibration.json"),
    rate: Rate = None,
    babble: Babble = None,
) -> None:
    """Fit a site's own calibration to recordings of its callers.

    Example: portero calibrate recordings --out calibration.json
    """
    from portero.config.sources import load
    from portero.evaluation import site_calibration

    if out.exists():
        raise PorteroError(f"{out}: is there already; name another with --out")
    settings = load(decision__false_accept_rate=rate)
    study, whole = _study(corpus, babble, settings)
    fitted = site_calibration.calibrate(study, settings.decision.false_accept_rate)
    out.write_text(fitted.model_dump_json(indent=2))
    tell(f'To use it, set decision.calibration = "{out.absolute()}".')
    raise typer.Exit(0 if whole else 2)


def bench(
    calls: Annotated[int, typer.Option(min=1, max=500, help="Calls at once.")] = 4,
    seconds: Annotated[
        float, typer.Option(min=5, help="How long to hold them, after 25 s of build-up.")
    ] = 30,
    lines: Annotated[
        int | None, typer.Option(help="The server's lines; as many as calls if left out.")
    ] = None,
) -> None:
    """Measure load and latency, with real calls.

    They go to a throw-away server on loopback. Linux only.

    Example: portero bench --calls 40 --seconds 60
    """
    from portero.simulation.load.bench import bench as run
    from portero.simulation.load.generator import BUSY, RIGHT

    tell(f"Holding {calls} calls; this takes about {seconds + 55:.0f} s.")
    figures = run(calls, seconds, lines or calls)
    print(json.dumps(figures, indent=2))
    assert isinstance(figures["calls"], dict)
    raise typer.Exit(bool(figures["calls"].keys() - {RIGHT, BUSY}))


def _study(corpus: Path, babble: Path | None, settings: "Settings") -> tuple["Study", bool]:
    """And whether every recording could be read."""
    from portero.codecs.channel import Channel
    from portero.engines.speaker.verifier import SpeakerVerifier
    from portero.evaluation import evaluating
    from portero.evaluation.manifest import read_corpus
    from portero.evaluation.study import Study

    listed, usable = read_corpus(corpus), []
    for each in progress(evaluating.readable(listed), "Reading", len(listed)):
        if isinstance(each, PorteroError):
            complain(each)
        else:
            usable.append(each)
    verifier = SpeakerVerifier.load(settings.decision.calibration)
    talk, channel = evaluating.talk_from(babble), Channel.of(settings.channel)
    return Study(usable, verifier, talk, channel, progress), len(usable) == len(listed)
