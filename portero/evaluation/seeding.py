"""A seed for a new site's threshold, from past calls that nobody has labelled."""

from collections.abc import Iterable
from pathlib import Path

from portero.accounts.repository import shuffled
from portero.auth.comparison import free_speech
from portero.auth.evidence import Engines
from portero.codecs.files import SUFFIXES, Side
from portero.engines.speaker.calibration import Seed, SeedFile
from portero.engines.speaker.threshold import SiteTrials
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.errors import PorteroError
from portero.evaluation.manifest import read_corpus
from portero.replay.recorded_call import read_call

MOST_CALLS = 400
FEWEST_VOICES = 8


def past_calls(source: Path) -> list[Path]:
    """A fair sample of the audio files in a folder and those below it, or in a manifest."""
    if source.is_dir():
        found = (path for path in source.rglob("[!.]*") if path.suffix.lower() in SUFFIXES)
        paths = [path for path in found if path.is_file()]
    else:
        paths = [each.path for each in read_corpus(source)]
    if not paths:
        raise PorteroError(f"{source}: has no audio files; give a folder with a file for each call")
    return sorted(paths, key=lambda path: (shuffled(path.name), path))[:MOST_CALLS]


def measure(engines: Engines, side: Side | None, path: Path) -> SpeakerStats | PorteroError:
    try:
        return free_speech(engines, read_call(path, side, cut=True).caller, enrolling=True)
    except PorteroError as error:
        return error


def seed(verifier: SpeakerVerifier, calls: Iterable[SpeakerStats]) -> SeedFile:
    """Each call stands for an account. Calls that sound like one person's count once."""
    members = [verifier.member(verifier.enrol(stats)) for stats in calls if stats.summaries]
    seeds = {}
    for place, (name, backend) in enumerate(verifier.backends.items()):
        trials = SiteTrials(backend, {str(n): each.models[place] for n, each in enumerate(members)})
        seeds[name] = Seed(
            model=backend.verifier.model,
            voices=len(trials.accounts),
            level=round(trials.level_for_first_account(), 4),
        )
    if (voices := seeds[verifier.names[0]].voices) < FEWEST_VOICES:
        raise PorteroError(
            f"{len(members)} calls have speech, and {voices} different voices in them say 3 s or"
            f" more; a seed needs {FEWEST_VOICES}. Add calls, or go on without one"
        )
    return SeedFile(seeds=seeds)
