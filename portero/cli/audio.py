"""portero recognize, compare, score and channel"""

import csv
import dataclasses
import json as json_
import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from portero.cli.console import (
    CallOption,
    Codec,
    Json,
    Loss,
    Noise,
    SideOption,
    Snr,
    channel_flags,
    complain,
    progress,
)
from portero.errors import PorteroError


def recognize(
    files: Annotated[list[str], typer.Argument(help="Audio files or captures.")],
    lang: Annotated[str, typer.Option(help="en, es, fr, ca, gl or eu.")] = "en",
    length: Annotated[
        int | None, typer.Option(min=1, max=24, help="How many digits to expect.")
    ] = None,
    json: Json = False,
    side: SideOption = None,
    call: CallOption = None,
) -> None:
    """Print the number that is spoken in each file.

    Example: portero recognize --lang es --length 6 --json pin.wav
    """
    from portero.config.sources import load
    from portero.engines.recognition.recogniser import Recogniser
    from portero.evaluation.recognising import recognise_file
    from portero.languages.language import language

    spoken_in = language(lang, load().dialogue.folder)
    recogniser, failed = Recogniser(), False
    for file in progress(files, "Recognising", 0 if sys.stdout.isatty() else len(files)):
        result: dict[str, object] = {"file": file}
        try:
            digits, confidence = recognise_file(
                recogniser, Path(file), spoken_in, length, side, call
            )
            result |= {"digits": digits, "confidence": round(confidence, 3)}
            plain = f"{file}\t{digits or 'no number'}\t{confidence:.2f}"
        except PorteroError as error:
            complain(error)
            result |= {"digits": None, "confidence": 0.0, "error": str(error)}
            plain, failed = f"{file}\terror", True
        print(json_.dumps(result) if json else plain, flush=True)
    raise typer.Exit(2 if failed else 0)


def compare(
    first: Annotated[
        Path, typer.Argument(metavar="A", help="A recording, as if for an enrolment.")
    ],
    second: Annotated[Path, typer.Argument(metavar="B", help="A recording to check against it.")],
    json: Json = False,
) -> None:
    """Say whether two recordings are of one voice. The exit status is 1 if not.

    Example: portero compare monday.wav friday.wav
    """
    from portero import Portero

    with Portero() as portero:
        found = portero.compare(first, second)
    verdict = (
        "the same voice" if found.same else "different voices" if found.llr < 0 else "in doubt"
    )
    plain = f"{verdict}: {found.llr:+.1f} against a threshold of {found.threshold:.1f}"
    print(json_.dumps(dataclasses.asdict(found)) if json else plain)
    raise typer.Exit(not found.same)


def score(
    enrol: Annotated[Path, typer.Argument(help="A table of speaker and path.")],
    trials: Annotated[Path, typer.Argument(help="The same, where the speaker is the claim.")],
    side: SideOption = None,
) -> None:
    """Check voices alone, by the code that calls use. Prints speaker, path, llr and accept.

    Example: portero score enrol.tsv trials.tsv > scores.tsv
    """
    from portero.auth.evidence import Engines
    from portero.config.sources import load
    from portero.evaluation.scoring import Scored, Scorer
    from portero.tables import read_table

    enrolments, claims = (read_table(path, ["speaker", "path"]) for path in (enrol, trials))
    decision, errors = load().decision, list[PorteroError]()

    def note(error: PorteroError) -> None:
        errors.append(error)
        complain(error)

    scorer = Scorer(Engines.load(decision), decision.false_accept_rate, side, note)
    speakers, files = {row["speaker"] for row in enrolments}, {row["path"] for row in claims}
    list(progress(scorer.enrol(enrolments, enrol.parent), "Enrolling", len(speakers)))
    scores: dict[int, Scored] = {}
    for some in progress(scorer.score(claims, trials.parent), "Scoring", len(files)):
        scores |= some
    table = csv.writer(sys.stdout, "excel-tab", lineterminator="\n")
    table.writerow(["speaker", "path", "llr", "accept"])
    for index, row in enumerate(claims):
        llr, accept = scores.get(index, (math.nan, False))
        shown = f"{llr:.3f}" if math.isfinite(llr) else ""
        table.writerow([row["speaker"], row["path"], shown, int(accept)])
    raise typer.Exit(2 if errors else 0)


def channel(
    source: Annotated[Path, typer.Argument(metavar="IN")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="A .wav, .flac, .ogg or .au file.")],
    codec: Codec = None,
    noise: Noise = None,
    snr: Snr = None,
    loss: Loss = None,
    burst: Annotated[
        float | None, typer.Option(help="The mean number of packets lost in a row.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same result.")] = None,
    side: SideOption = None,
) -> None:
    """Pass audio through a simulated telephone channel.

    Example: portero channel in.wav out.wav --codec gsm --loss 0.02
    """
    from portero.codecs import files
    from portero.codecs.audio import level_of
    from portero.codecs.channel import Channel
    from portero.config.settings import Settings
    from portero.config.sources import overridden

    flags = channel_flags(codec, noise, snr, loss) | {
        "channel__burst": burst,
        "channel__seed": seed,
    }
    simulated = Channel.of(overridden(Settings(), flags).channel)
    if target.exists() and source.exists() and target.samefile(source):
        raise PorteroError(f"{target}: that is the input, which would be lost; name another file")
    level = level_of(files.one_side(source, side)) if noise else 0
    files.write(target, simulated.stream(files.one_side(source, side), level))
