from pathlib import Path

from portero.codecs.channel import Channel
from portero.evaluation.experiment import Experiment
from portero.evaluation.fusion_tables import fusion_rules
from portero.evaluation.manifest import Recording, read_corpus
from portero.evaluation.sessions import sessions_of


def first_speakers(folder, count):
    recordings = read_corpus(folder)
    names = sorted({each.speaker for each in recordings})[:count]
    return [each for each in recordings if each.speaker in names]


def test_a_speaker_enrols_on_the_first_occasion_of_their_own_number():
    calls = [
        Recording(Path(f"{day}-{take}.wav"), "ana", "es", occasion=day, digits="36104827")
        for day in "54321"
        for take in range(4)
    ][4:]
    own = sessions_of(calls, 0)
    assert (own.repeats, len(own.tests)) == ("recorded", 12)
    assert [each.parts[0].occasion for each in own.training] == ["1"] * 4


def test_single_digits_are_spliced_into_repeats_of_one_number_with_no_take_twice(corpus):
    own = sessions_of(first_speakers(corpus / "fsdd", 1), 0)
    said = [*own.training, *own.tests]
    assert (own.repeats, len(own.training), len(own.tests)) == ("spliced", 4, 12)
    assert {"".join(part.digits for part in each.parts) for each in said} == {said[0].digits}
    assert len({part for each in said for part in each.parts}) == 16 * 8


def test_the_table_says_that_an4_is_too_small_and_its_rules_still_tell_speakers_apart(
    corpus, engines, neural
):
    experiment = Experiment(first_speakers(corpus / "an4", 6), engines.verifier, [], Channel())
    table, sweep = fusion_rules(experiment, engines.recogniser)
    assert "too small for the paper's protocol" in table.note
    rows = {name: errors for name, _, *errors in table.rows}
    false_accepts, false_rejects, with_the_number = rows["Utterance alone"]
    # One of the five has an enrolment take misheard, so the paper's threshold takes anyone for her.
    assert max(false_accepts, false_rejects) < 0.25 < 0.8 < with_the_number
    assert max(rows["Portero's rule, on a whole attempt"]) < 0.2
    assert len(sweep.rows) == 21


def test_digits_in_a_language_that_portero_lacks_give_a_reason_and_no_figures(corpus, engines):
    experiment = Experiment(first_speakers(corpus / "arabic", 4), engines.verifier, [], Channel())
    (table,) = fusion_rules(experiment, engines.recogniser)
    assert "a language that Portero knows" in table.note
    assert not table.rows
