"""Callers in real rooms: a television behind them, and all that they say besides the number."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portero import Portero
from portero.auth.caller_voice import CallerVoice
from portero.codecs import files
from portero.codecs.audio import RATE, at_level, duration, levels, silence, trimmed
from portero.codecs.channel import Channel
from portero.dialogs.actions import Ask, Expect, Prompt
from portero.dialogs.events import Signal
from portero.engines.recognition import names
from portero.engines.recognition.phones import BLANK, PHONES, phones
from portero.engines.recognition.selection import select
from portero.engines.recognition.spotting import WordSpotter
from portero.engines.recognition.timeline import Timeline
from portero.ivr.turns import AudioTurns
from portero.languages.language import language
from portero.simulation.voices import Splicer
from tests.callers import PIN
from tests.support import json_lines, portero
from tests.test_numbers import LANGUAGES
from tests.test_speech import ASK_PIN, PROMPT_LENGTH, PROMPTS, Room, asked

DIGITS = "93516"
ASK_DIGITS = Ask(
    tuple(Prompt("en", name) for name in ("repeat", *(f"digit_{d}" for d in DIGITS))),
    speech=Expect.NUMBER,
    length=len(DIGITS),
    digits=DIGITS,
    barge_in=False,
    correctable=True,
)
DIGITS_LENGTH = duration(PROMPTS.render(ASK_DIGITS.prompts))


@pytest.fixture
def caller(corpus):
    """Each part is digits, a pause in seconds, or the name of some other words."""
    said = {"no": ("speechcommands", "no"), "words": ("an4", "repeat"), "yes": ("an4", "yes")}

    def recordings(part):
        if part.isdecimal():
            return [f"fsdd/jackson/{digit}_jackson_{n}.flac" for n, digit in enumerate(part)]
        folder, text = said[part]
        rows = (row.split("\t") for row in (corpus / folder / "manifest.tsv").open())
        return [next(f"{folder}/{row[0]}" for row in rows if row[-1].split()[:1] == [text])]

    def pieces(part):
        if not isinstance(part, str):
            return [silence(part)]
        words = (at_level(trimmed(files.read(corpus / path), 30), -24) for path in recordings(part))
        return [piece for word in words for piece in (word, silence(0.1))]

    return lambda *parts: np.concatenate([piece for part in parts for piece in pieces(part)])


@pytest.fixture
def television(corpus):
    def television(audio, down=15, seconds=0, reader=0):
        folder = sorted(corpus.glob("librispeech/*/"))[reader]
        talk = np.concatenate([files.read(path) for path in sorted(folder.glob("*.flac"))[:6]])
        audio = np.pad(audio, (0, seconds * RATE))
        return audio + at_level(talk, -24 - down)[: len(audio)]

    return television


def digits_of(answer):
    if isinstance(answer, Signal):
        return answer
    return next((each.digits for each in answer.recognition.readings), None)


def in_a_file(engines, audio, ask=ASK_PIN):
    return engines.analyse(engines.utterance(audio, language("en")), ask)


def turns_on(line, engines):
    return AudioTurns(line, engines, PROMPTS.render, Channel())


def test_recognize_finds_the_caller_in_front_of_a_television(caller, television, tmp_path):
    for reader, down in enumerate([10, 15, 20]):
        files.write(tmp_path / f"{down}.wav", [television(caller(2, PIN, 2), down, reader=reader)])
    for length in ([], ["--length", 6]):
        printed = portero("recognize", *length, "--json", *tmp_path.glob("*.wav")).stdout
        assert [each["digits"] for each in json_lines(printed)] == [PIN] * 3


def test_the_television_is_no_part_of_what_the_verifier_hears(engines, caller, television):
    audio = television(caller(3, PIN[:3], 2, PIN[3:], 3))
    part, heard = engines.utterance(audio, language("en")).number(6)
    assert heard.readings[0].digits == PIN
    pause = duration(caller(3, PIN[:3]))
    for start, stop in [(0, 2.6), (pause + 0.4, pause + 1.6), (duration(audio) - 2.6, 99)]:
        assert levels(part.audio[round(start * RATE) : round(stop * RATE)]).max() < -90
    ask = replace(ASK_PIN, voice="check")
    alone = in_a_file(engines, caller(PIN), ask).stats.seconds
    assert in_a_file(engines, audio, ask).stats.seconds < 1.3 * alone


def test_a_clean_answer_reaches_the_verifier_untouched(engines, caller):
    utterance = engines.utterance(caller(0.5, PIN, 0.5), language("en"))
    assert utterance.number(6)[0] is utterance


def test_a_voice_that_does_not_say_the_digits_is_not_scored(engines, caller, say, neural):
    """A thief plays the owner's voice, and then says the number in their own."""
    ask, verifier = replace(ASK_PIN, voice="check"), engines.verifier
    owner = verifier.claim(verifier.enrol(verifier.measure(say("jackson", "0123456789" * 2, 9))))
    thief = say("george", PIN, 1)
    for played in (caller(PIN, 0.3), caller("4028", "no", 0.3)):
        evidence = in_a_file(engines, joined := np.concatenate([played, thief]), ask)
        assert digits_of(evidence) == PIN
        assert owner.llr(evidence.stats) < min(0, owner.llr(verifier.measure(joined)) - 1)


def known_by(engines, audio):
    return CallerVoice(engines.verifier, lambda: engines.verifier.measure(audio))


@pytest.mark.parametrize("order", [1, -1])
def test_a_number_in_a_second_voice_as_loud_is_left_out_of_a_later_answer(
    engines, caller, say, neural, order
):
    parts = [caller(DIGITS), silence(0.4), at_level(say("george", "27048", 1), -24)]
    utterance = engines.utterance(np.concatenate(parts[::order]), language("en"))
    ask = replace(ASK_DIGITS, voice="check")
    assert len(digits_of(engines.analyse(utterance, ask)) or "") != len(DIGITS)
    evidence = engines.analyse(utterance, ask, caller=known_by(engines, caller(PIN)))
    assert digits_of(evidence) == DIGITS
    assert evidence.stats.seconds < 1.1 * in_a_file(engines, caller(DIGITS), ask).stats.seconds


def test_the_first_voice_lends_no_score_to_a_second_that_says_the_digits(
    engines, caller, say, neural
):
    """A thief has played the owner's PIN, and plays more of the owner before their own answer."""
    ask, verifier = replace(ASK_DIGITS, voice="check"), engines.verifier
    owner = verifier.claim(verifier.enrol(verifier.measure(say("jackson", "0123456789" * 2, 9))))
    thief = at_level(say("george", DIGITS, 1), -24)
    for played in (caller("27048", 0.4), caller("93", 0.4), caller("27", "no", 0.4)):
        utterance = engines.utterance(np.concatenate([played, thief]), language("en"))
        evidence = engines.analyse(utterance, ask, caller=known_by(engines, caller(PIN)))
        assert digits_of(evidence) != DIGITS or owner.llr(evidence.stats) < 0


@pytest.mark.parametrize("parts", [("935162",), (PIN, 0.5, DIGITS), ("93572", "no", DIGITS)])
def test_one_voice_is_heard_the_same_with_an_earlier_answer(engines, caller, parts):
    utterance = engines.utterance(caller(*parts), language("en"))
    known = engines.analyse(utterance, ASK_DIGITS, caller=known_by(engines, caller(PIN)))
    assert digits_of(known) == digits_of(engines.analyse(utterance, ASK_DIGITS))


def test_a_program_that_brings_whole_answers_has_the_second_voice_left_out_too(engines, neural):
    speak = Splicer(language("en"), Path(), seed=3)
    with Portero() as site:
        site.accounts.add("1001")
        talk = site.enrol("1001", pin=PIN, consent="terms-1")
        talk.answer((speak(PIN, "alto"), RATE))
        while ask := talk.ask:
            beside = [silence(0.4), speak("7359", "bass")] * (ask.kind == "pin")
            talk.answer((np.concatenate([speak(ask.digits or PIN, "alto"), *beside]), RATE))
    assert talk.outcome == "enrolled"


def test_a_plain_answer_costs_no_comparison_of_voices(engines, caller):
    voice = CallerVoice(engines.verifier, lambda: pytest.fail("the earlier answer was measured"))
    utterance = engines.utterance(caller(DIGITS), language("en"))
    assert digits_of(engines.analyse(utterance, ASK_DIGITS, caller=voice)) == DIGITS


def test_after_an_answer_a_voice_as_loud_neither_cuts_a_prompt_off_nor_holds_the_turn_open(
    engines, caller, television, neural
):
    talk = np.concatenate([silence(1.6), television(silence(22), down=0)])
    asked(turns_on(unknown := Room(talk[: 3 * RATE]), engines), ASK_PIN)
    assert unknown.cut_off
    turns = turns_on(line := Room(np.concatenate([caller(PROMPT_LENGTH, PIN), talk])), engines)
    assert digits_of(asked(turns, ASK_PIN)) == PIN
    start = line.now
    assert digits_of(asked(turns, ASK_PIN)) in (Signal.SILENCE, None)
    assert not line.cut_off
    assert line.now - start < PROMPT_LENGTH + 8


def test_a_digit_from_the_television_does_not_complete_a_number(engines, caller, television, say):
    other = at_level(say("george", PIN[5], 1), -42)
    audio = television(np.concatenate([caller(2, PIN[:5]), other, silence(2)]), 18)
    assert digits_of(in_a_file(engines, audio)) == PIN[:5]


def test_a_name_is_found_in_front_of_a_television(engines, caller, television):
    ask = Ask((), speech=Expect.NAME)
    known = {
        name: names.spelling(in_a_file(engines, caller(name), ask).posteriors)
        for name in ("704", "539")
    }
    evidence = in_a_file(engines, television(caller(2, "704", 2), 20), ask)
    assert names.identify(evidence.posteriors, known) == "704"


@pytest.mark.parametrize(
    "parts",
    [
        ("4029", "no", PIN),
        ("402", 0.4, PIN),
        (PIN, 0.5, PIN),
        ("402876", 0.3, "no", PIN),
        ("words", 0.3, PIN, "yes"),
    ],
)
def test_the_last_number_counts_and_no_more_than_three_are_tested(engines, caller, parts):
    evidence = in_a_file(engines, caller(*parts))
    assert digits_of(evidence) == PIN
    assert len(evidence.recognition.readings) <= 3


@pytest.mark.parametrize("parts", [("402876", "no"), ("4029", "no", "71"), (PIN + "5",)])
def test_what_is_not_plainly_six_digits_is_not_taken_for_a_pin(engines, caller, parts):
    assert len(digits_of(in_a_file(engines, caller(*parts))) or "") != 6


@pytest.mark.parametrize(("reader", "down"), [(0, 15), (1, 20), (2, 15)])
def test_a_television_neither_cuts_the_prompt_off_nor_holds_the_turn_open(
    engines, caller, television, reader, down
):
    said = caller(PROMPT_LENGTH + 1, PIN)
    line = Room(television(said, down, 15, reader))
    assert digits_of(asked(turns_on(line, engines), ASK_PIN)) == PIN
    assert not line.cut_off
    assert line.now - duration(said) < 1


def test_a_caller_can_still_interrupt_in_front_of_a_television(engines, caller, television):
    line = Room(television(caller(0.8, PIN), seconds=5))
    assert digits_of(asked(turns_on(line, engines), ASK_PIN)) == PIN
    assert line.cut_off


def test_a_television_alone_is_no_answer(engines, television):
    line = Room(television(silence(0), seconds=20))
    assert digits_of(asked(turns_on(line, engines), ASK_PIN)) in (Signal.SILENCE, None)
    assert not line.cut_off
    assert line.now < PROMPT_LENGTH + 8


def after_the_pin(engines, caller, first, *trailing):
    """The answer to the random digits, which the caller gives once they have been played."""
    pin = caller(PROMPT_LENGTH, first)
    more = np.pad(caller(0.5, *trailing), (0, 9 * RATE))[: round((DIGITS_LENGTH + 1.3) * RATE)]
    turns = turns_on(line := Room(np.concatenate([pin, more, caller(DIGITS)])), engines)
    assert digits_of(asked(turns, ASK_PIN)) == first
    answer = digits_of(asked(turns, ASK_DIGITS))
    assert not line.cut_off
    return answer


@pytest.mark.parametrize("trailing", [PIN, PIN[:3], "yes"])
def test_what_trails_a_pin_is_no_part_of_the_next_answer(engines, caller, trailing):
    assert after_the_pin(engines, caller, PIN, trailing) == DIGITS


@pytest.mark.parametrize("parts", [("402876", "no", PIN), ("402876", "no"), ("402874", "02871")])
def test_a_correction_that_comes_after_the_turn_takes_the_pin_back(engines, caller, parts):
    assert after_the_pin(engines, caller, *parts) is Signal.CORRECTED


def test_a_caller_who_starts_again_is_heard_to_the_end(engines, caller):
    line = Room(caller(PROMPT_LENGTH, PIN[:3], 0.4, PIN[:3], 0.3, PIN[3:]))
    assert digits_of(asked(turns_on(line, engines), ASK_PIN)) == PIN


def test_a_caller_may_say_the_digits_along_with_the_prompt(engines, caller):
    line = Room(caller(DIGITS_LENGTH - 1.5, DIGITS))
    assert digits_of(asked(turns_on(line, engines), ASK_DIGITS)) == DIGITS
    assert not line.cut_off


def selected(code, words):
    """From posteriors that spell the words without fault, and audio that is loud throughout."""
    grammar = language(code).grammar
    ways = grammar.words | grammar.fillers | grammar.corrections
    rows = [row for word in words for row in (*phones(ways[word][0]), BLANK, BLANK)]
    posteriors = np.where(np.eye(len(PHONES))[rows], 0, -12).astype(np.float32)
    timeline = Timeline(np.resize(np.float32([0.1, -0.1]), (len(rows) * 320,)))
    return select(WordSpotter(grammar)(posteriors), timeline, grammar, 6, final=True).digits


@pytest.mark.parametrize("code", LANGUAGES)
@settings(max_examples=25)
@given(pin=st.text("0123456789", min_size=6, max_size=6), data=st.data())
def test_every_language_has_words_to_hesitate_and_to_correct(code, pin, data):
    grammar = language(code).grammar
    filler = data.draw(st.sampled_from([w for w in grammar.fillers if w not in ("eh", "euh")]))
    correction = data.draw(st.sampled_from(list(grammar.corrections)))
    at, said = data.draw(st.integers(0, 6)), grammar.spell(pin)
    assert selected(code, [*said[:at], filler, *said[at:]]) == pin
    assert selected(code, [*grammar.spell("7391"), correction, *said]) == pin
    assert selected(code, [*said, correction]) == ""
