import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from portero.languages.grammar import Grammar
from portero.languages.language import language

LANGUAGES = ["en", "es", "fr", "ca", "gl", "eu"]
numbers = st.integers(1, 8).flatmap(lambda size: st.integers(0, 10**size - 1))


def readings(code, text):
    return language(code).grammar.readings(text.split())


def spelt(number, speller):
    """By num2words, less the plurals and hyphens that are written and not heard."""
    text = re.sub("[-,]", " ", num2words(number, lang=speller))
    return re.sub(r"\b(vingt|cent|million)s\b", r"\1", text) if speller[:2] == "fr" else text


@pytest.mark.parametrize("speller", ["en", "es", "fr", "fr_BE", "fr_CH", "ca"])
@given(groups=st.lists(numbers, min_size=1, max_size=3))
def test_a_grammar_reads_what_an_independent_speller_writes(speller, groups):
    text = " ".join(spelt(group, speller) for group in groups)
    assert "".join(map(str, groups)) in readings(speller[:2], text), text


@pytest.mark.parametrize("code", LANGUAGES)
@given(seed=st.integers())
def test_a_grammar_reads_whatever_it_can_say(code, seed):
    grammar = language(code).grammar
    words, digits = grammar.sample(random.Random(seed))
    assert grammar.readings(words)[digits] == 1


@pytest.mark.parametrize("code", LANGUAGES)
@given(digits=st.text("0123456789", min_size=4, max_size=8))
def test_digit_by_digit_is_complete_at_the_last_digit_and_not_before(code, digits):
    grammar = language(code).grammar
    words = grammar.spell(digits)
    assert grammar.readings(words) == {digits: len(digits)}
    assert grammar.is_complete(words, len(digits))
    assert not grammar.is_complete(words[:-1], len(digits))


@pytest.mark.parametrize(
    ("code", "text", "digits"),
    [
        ("en", "oh oh seven", "007"),
        ("en", "double five triple one", "55111"),
        ("en", "um nineteen hundred and five please", "1905"),
        ("fr", "quatre vingt dix", "90"),
        ("fr", "nonante septante", "9070"),
        ("ca", "huitanta huit díhuit", "8818"),
        ("gl", "douscentos trinta e dous mil corenta", "232040"),
        ("eu", "hogeita hamar", "30"),
        ("eu", "laurogeita hemezortzi", "98"),
        ("eu", "bi milioi hirurehun eta bost mila eta hamaika", "2305011"),
        ("eu", "mila bederatziehun eta laurogeita lau", "1984"),
    ],
)
def test_the_plainest_reading(code, text, digits):
    found = readings(code, text)
    assert min(found, key=found.get) == digits


def test_where_words_allow_two_strings_both_are_offered():
    assert readings("fr", "quatre vingt dix") == {"90": 1, "8010": 2, "42010": 3}


@pytest.mark.parametrize(
    "text", ["one two three four twenty", "twenty one thirty four", "two hundred thousand"]
)
def test_six_digits_that_may_go_on_are_not_complete(text):
    assert any(len(digits) == 6 for digits in readings("en", text))
    assert not language("en").grammar.is_complete(text.split(), 6)


@pytest.mark.parametrize(
    ("group", "fault"), [("<digit> | <group> one", "themselves"), ("uno 1", '"uno"')]
)
def test_a_faulty_grammar_is_refused(group, fault):
    with pytest.raises(ValueError, match=fault):
        Grammar({"group": group, "digit": "one 1"}, {"one": "wʌn"}, {})
