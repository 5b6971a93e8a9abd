"""A whole evaluation, from a corpus to its tables."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from portero.codecs.audio import Audio, duration
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.codecs.files import read
from portero.engines.recognition.recogniser import Recogniser
from portero.errors import PorteroError
from portero.evaluation import fusion_tables, paper_tables, voice_tables
from portero.evaluation.experiment import Experiment, Table
from portero.evaluation.manifest import Recording, read_corpus
from portero.evaluation.speakers import takes
from portero.languages.language import SHIPPED

log = logging.getLogger(__name__)

_MOST_TAKES = 400  # of babble, or for a background model


def readable(recordings: Sequence[Recording]) -> Iterator[Recording | PorteroError]:
    for recording in recordings:
        try:
            read(recording.path)
        except PorteroError as error:
            yield error
        else:
            yield recording


def talk_from(corpus: Path | None) -> list[Audio]:
    """Speech to make babble of. With no corpus, it is the synthetic prompts."""
    if corpus:
        return list(itertools.islice(takes(read_corpus(corpus)), _MOST_TAKES))
    prompts = map(read, sorted(SHIPPED.glob("*/prompts/[a-c]*")))
    return [audio for audio in prompts if duration(audio) > 2]


def background_from(corpus: Path, language: str, through: str) -> list[Audio]:
    recordings = [each for each in read_corpus(corpus) if language in ("", each.language)]
    channel = Channel((codec(through),) if through else ())
    if not (speech := list(map(channel.through, itertools.islice(takes(recordings), _MOST_TAKES)))):
        raise PorteroError(
            f"{corpus}: has no speech{language and ' in ' + language} for a background model"
        )
    return speech


def own_tables(experiment: Experiment, recogniser: Recogniser, rate: float) -> Iterator[Table]:
    yield from voice_tables.headline(experiment, rate)
    yield voice_tables.thresholds(experiment, rate)
    yield paper_tables.digits(experiment, recogniser)
    yield voice_tables.by_group(experiment)


def papers_tables(
    experiment: Experiment, recogniser: Recogniser, background: Sequence[Audio], described: str
) -> Iterator[Table]:
    codecs = list(filter(_available, voice_tables.CODECS))
    yield paper_tables.verifiers(experiment, background, described)
    yield from fusion_tables.fusion_rules(experiment, recogniser)
    yield voice_tables.by_codec(experiment, codecs)
    yield paper_tables.recognition(experiment, recogniser, codecs)
    yield voice_tables.by_occasions(experiment)


def _available(name: str) -> bool:
    try:
        return bool(codec(name).encoder())
    except PorteroError as error:
        log.warning("%s is left out of the tables: %s", name, error)
        return False
