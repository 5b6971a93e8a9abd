"""What callers really do, on a line with the real engines."""

import shutil
from collections import deque
from pathlib import Path

import numpy as np
import pytest

from portero.codecs import files, tones
from portero.codecs.audio import RATE, at_level, duration, frames, silence
from portero.codecs.channel import Channel
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Ask, Expect, Prompt
from portero.dialogs.events import Keyed, Signal
from portero.engines.recognition import names
from portero.engines.recognition.phones import BLANK, PHONES, phones
from portero.errors import PorteroError
from portero.evaluation.conditions import babble
from portero.evaluation.rates import digit_errors
from portero.ivr.keypad import Keypad
from portero.ivr.lines.line import Key
from portero.ivr.prompts import Prompts
from portero.ivr.turns import AudioTurns
from portero.languages.language import SHIPPED, language
from portero.simulation.voices import Splicer
from tests.callers import PIN
from tests.support import ROOT, json_lines, portero

PROMPTS = Prompts(DialogueSettings())
ASK_PIN = Ask(
    tuple(Prompt("en", name) for name in ("no_number", "ask_pin")), speech=Expect.NUMBER, length=6
)
PROMPT_LENGTH = duration(PROMPTS.render(ASK_PIN.prompts))


class Room:
    """A line on which the caller says what they say, and prompts may come back as echo."""

    def __init__(self, said, echo=0.0, keys=()):
        self._said, self._echo, self._keys = (
            deque(frames(np.pad(said, (0, 160)))),
            echo,
            deque(keys),
        )
        self._playing, self._returning = deque(), deque([silence(0.02)] * 10)
        self.now, self.cut_off = 0, False

    def receive(self):
        if self._keys and self._keys[0][0] <= self.now:
            return Key(*self._keys.popleft()[1:])
        self.now += 0.02
        self._returning.append(self._playing.popleft() if self._playing else silence(0.02))
        return (
            self._said.popleft() if self._said else silence(0.02)
        ) + self._echo * self._returning.popleft()

    def play(self, audio):
        self._playing.extend(frames(audio))

    def stop_playback(self):
        self.cut_off = True
        self._playing.clear()


@pytest.fixture
def speak(corpus):
    def speak(digits=PIN, start=PROMPT_LENGTH + 0.5, pauses=(0.1,), level=-24):
        parts = [silence(start)]
        for index, digit in enumerate(digits):
            word = files.read(corpus / f"fsdd/jackson/{digit}_jackson_{index}.flac")
            parts += [at_level(word, level), silence(pauses[index % len(pauses)])]
        return np.concatenate(parts[:-1])

    return speak


def asked(turns, question):
    turns.prompt(question)
    return turns.listen(question, language("en"))


@pytest.fixture
def ask(engines):
    def ask(line, question=ASK_PIN):
        answer = asked(AudioTurns(line, engines, PROMPTS.render, Channel()), question)
        return (
            answer
            if isinstance(answer, Keyed | Signal)
            else next((r.digits for r in answer.recognition.readings), None)
        )

    return ask


@pytest.mark.parametrize("start", [0.1, 1.5, PROMPT_LENGTH - 0.1, PROMPT_LENGTH])
def test_a_caller_who_starts_during_the_prompt_or_as_it_ends_loses_no_digit(ask, speak, start):
    assert ask(line := Room(speak(start=start))) == PIN
    assert line.cut_off or start > 1.5


def test_the_prompts_echo_does_not_barge_in_and_the_caller_still_can(ask, speak):
    assert ask(line := Room(silence(0), echo=10 ** (-15 / 20))) is Signal.SILENCE
    assert not line.cut_off
    assert ask(line := Room(speak(start=1.5, level=-20), echo=10 ** (-15 / 20))) == PIN
    assert line.cut_off


@pytest.mark.parametrize("decibels", [-15, -25, -40])
def test_echoed_random_digits_are_not_an_answer(ask, decibels):
    prompts = tuple(Prompt("en", name) for name in ("repeat", *(f"digit_{d}" for d in "40287")))
    question = Ask(prompts, speech=Expect.NUMBER, length=5, digits="40287", barge_in=False)
    assert ask(Room(silence(0), echo=10 ** (decibels / 20)), question) is Signal.SILENCE


@pytest.mark.parametrize("pauses", [(0.1, 1.2), (0.1, 0.1, 2), (1.5,)])
def test_long_pauses_between_groups_make_one_pin(ask, speak, pauses):
    assert ask(Room(speak(pauses=pauses))) == PIN


@pytest.mark.parametrize(("pause", "most"), [(0.3, 2), (0.7, 3)])
def test_a_pause_at_each_digit_does_not_cost_a_run_of_the_recogniser(
    engines, ask, speak, monkeypatch, pause, most
):
    runs, run = [], engines.recogniser.posteriors
    monkeypatch.setattr(engines.recogniser, "posteriors", lambda *a: runs.append(a) or run(*a))
    assert ask(line := Room(said := speak(pauses=(pause,)))) == PIN
    assert len(runs) <= most
    assert line.now - duration(said) < 0.3


@pytest.mark.parametrize("pause", [0.2, 0.26, 0.32, 0.38, 0.44, 0.5])
def test_the_faint_start_of_a_last_digit_does_not_end_the_turn(ask, pause):
    splicer = Splicer(language("en"), Path())
    parts = [silence(PROMPT_LENGTH), splicer("59301", "alto"), silence(pause), splicer("6", "alto")]
    assert ask(line := Room(said := np.concatenate(parts))) == "593016"
    assert line.now > duration(said) - 0.2


@pytest.mark.parametrize("level", [-14, -49])
def test_a_loud_caller_and_a_quiet_one_are_both_heard(ask, speak, level):
    assert ask(Room(speak(level=level))) == PIN


def test_a_complete_number_ends_the_turn_early_and_too_few_digits_are_reported(ask, speak):
    ask(line := Room(said := speak()))
    assert line.now - duration(said) < 0.35
    assert ask(Room(speak("4028"))) == "4028"


def test_voices_behind_the_caller_do_not_keep_the_turn_open(ask, speak, corpus):
    talk = [files.read(path) for path in sorted(corpus.glob("librispeech/*/*-0000.flac"))]
    said = speak()
    right, waits = 0, []
    for seed in range(7):  # in such babble a digit of his is misheard about one time in four
        behind = at_level(babble(talk, 40 * RATE, np.random.default_rng(seed), voices=4), -36)
        right += ask(line := Room(np.pad(said, (0, len(behind) - len(said))) + behind)) == PIN
        waits.append(line.now - duration(said))
    assert right >= 4
    assert np.median(waits) < 1
    assert max(waits) < 6


def test_a_noise_does_not_cut_the_prompt_off(ask, corpus):
    bark = at_level(files.read(corpus / "noise/dog-bark/1-30344-A.flac"), -20)
    assert ask(line := Room(bark)) is Signal.SILENCE
    assert not line.cut_off


def test_a_hash_after_a_full_entry_does_not_answer_the_next_question(engines):
    keys = [(0.2 * n, key) for n, key in enumerate(f"{PIN}#{PIN}#")]
    turns = AudioTurns(Room(silence(0), keys=keys), engines, PROMPTS.render, Channel())
    answers = [asked(turns, Ask(ASK_PIN.prompts, keys=6)) for _ in range(2)]
    assert answers == [Keyed(PIN)] * 2


def test_a_key_does_not_cut_the_consent_notice_short(ask):
    notice = Ask((Prompt("en", "consent"),), keys=1, barge_in=False)
    assert ask(line := Room(silence(0), keys=[(1, "1"), (2, "2")]), notice) == Keyed("2")
    assert not line.cut_off
    assert line.now >= duration(PROMPTS.render(notice.prompts)) - 0.05


def test_recognize_reads_real_speech_however_quiet_and_however_padded(corpus, tmp_path):
    audio = files.read(corpus / "formats/an4/pcm16-16k.wav")
    files.write(tmp_path / "quiet.wav", [audio / 18])
    files.write(tmp_path / "padded.wav", [silence(20), audio, silence(40)])
    results = json_lines(
        portero(
            "recognize", "--lang", "en", "--json", "quiet.wav", "padded.wav", cwd=tmp_path
        ).stdout
    )
    assert [(each["file"], each["digits"]) for each in results] == [
        ("quiet.wav", "6615064"),
        ("padded.wav", "6615064"),
    ]
    assert all(0.8 < each["confidence"] <= 1 for each in results)


def test_what_is_not_a_number_is_never_six_digits(corpus, tmp_path):
    made = {
        "silence": silence(3),
        "empty": silence(0),
        "hum": tones.chord([50, 100, 150], 3),
        "keys": np.concatenate([part for key in PIN for part in (tones.tone(key), silence(0.1))]),
        "music": np.concatenate(
            [tones.chord([220 * 2 ** (n / 12), 440], 0.3) for n in (0, 4, 7, 12, 7, 4, 0)]
        ),
    }
    for name, audio in made.items():
        files.write(tmp_path / f"{name}.wav", [audio])
    others = [*corpus.glob("noise/[b-p]*/*.flac"), *corpus.glob("librispeech/*/*-0002.flac")]
    results = json_lines(
        portero("recognize", "--length", 6, "--json", *tmp_path.glob("*.wav"), *others).stdout
    )
    assert [each for each in results if each["digits"] is not None] == []


@pytest.mark.parametrize(
    "voice",
    ["es/gcompris-es", "fr/gcompris-fr", "ca/gcompris-ca", "gl/childsplay-gl", "eu/gcompris-eu"],
)
def test_a_real_voice_that_no_model_has_heard_is_understood_in_its_language(engines, corpus, voice):
    words = [files.read(corpus / f"numbers/{voice}/{number}.flac") for number in (0, 5, 12, 7, 3)]
    audio = np.concatenate([part for word in words for part in (word, silence(0.1))])
    _, heard = engines.utterance(audio, language(voice[:2])).number(6)
    allowed = voice.startswith("eu")  # her "hiru" is heard as "zero": see docs/recognition.md
    assert digit_errors("051273", heard.readings[0].digits) <= allowed


def test_a_name_is_found_unless_it_is_unknown_or_close_to_another(engines, corpus):
    def said(first, second, take):
        words = [
            files.read(corpus / f"fsdd/george/{digit}_george_{take}.flac")
            for digit in (first, second)
        ]
        return engines.recogniser.posteriors(np.concatenate([words[0], silence(0.1), words[1]]))

    known = {f"{a}{b}": names.spelling(said(a, b, 1)) for a, b in ("70", "74", "53")}
    assert names.identify(said(7, 0, 2), known) == "70"
    assert names.identify(said(6, 1, 2), known) is None
    assert names.identify(said(7, 0, 2), known | {"twin": known["70"]}) is None
    assert (
        names.identify(said(7, 0, 2), known | {str(n): known["53"] for n in range(100, 200)})
        is None
    )


def test_a_seventh_language_is_a_folder(tmp_path, home):
    """Asturian, with the Spanish recordings standing in for its own."""
    shutil.copytree(
        SHIPPED / "es",
        folder := tmp_path / "languages/ast",
        ignore=shutil.ignore_patterns("*.toml"),
    )
    (folder / "prompts.toml").write_text('[prompts]\nask_pin = "Diga\'l so PIN."')
    words = "cero unu dos tres cuatro cinco seis siete ocho nueve"
    sounds = "θeɾo uno dos tɾes kwatɾo θinko seis sjete otʃo nweβe"
    digits = " | ".join(f"{word} {n}" for n, word in enumerate(words.split()))
    (folder / "numbers.toml").write_text(
        f'[rules]\ngroup = "<digit>"\ndigit = "{digits}"\n[words]\n'
        + "\n".join(map('{} = "{}"'.format, words.split(), sounds.split()))
    )
    script = tmp_path / "ast.yaml"
    script.write_text(
        "language: ast\ndialogue: {folder: languages}\n"
        + (ROOT / "examples/scripts/get-in.yaml").read_text()
    )
    assert "Diga'l so PIN." in portero("simulate", script, "--audio", "--verbose").stdout
    (folder / "prompts/goodbye.opus").unlink()
    assert "no recording of goodbye" in portero("simulate", script, "--audio", status=2).stderr


def test_an_operators_recording_replaces_a_prompt(corpus, tmp_path):
    (folder := tmp_path / "en/prompts").mkdir(parents=True)
    shutil.copy(corpus / "formats/an4/mpeg.mp3", folder / "Goodbye.MP3")
    own = Prompts(DialogueSettings(folder=tmp_path))
    assert (
        duration(own.audio(Prompt("en", "goodbye")))
        > duration(PROMPTS.audio(Prompt("en", "goodbye"))) + 0.5
    )
    assert np.array_equal(own.audio(Prompt("en", "menu")), PROMPTS.audio(Prompt("en", "menu")))
    (folder / "Goodbye.MP3").rename(folder / "godbye.mp3")
    with pytest.raises(PorteroError, match='did you mean "goodbye"'):
        Prompts(DialogueSettings(folder=tmp_path))


def test_a_press_that_comes_two_ways_counts_once_even_after_one_way_missed_another():
    keypad = Keypad()
    presses = [Key("1"), Key("0"), Key("0", "tone"), Key("0"), Key("0", "tone"), Key("1")]
    assert [each.key for each in presses if keypad.is_new(each, 5)] == list("1001")


def is_whole(engines, code, words, doubtful=None):
    """From posteriors that spell the words. One of them may be hardly likelier than silence."""
    grammar, rows = language(code).grammar, []
    for index, word in enumerate(words.split()):
        for phone in (*phones(grammar.words[word][0]), BLANK, BLANK):
            rows.append(row := np.full(len(PHONES), -12, np.float32))
            row[BLANK], row[phone] = (-2 if index == doubtful else -12), 0
    heard = engines.recogniser.read(np.array(rows), grammar, 6, quick=True)
    assert len(heard.readings[0].digits) == 6
    return heard.complete


@pytest.mark.parametrize(
    ("code", "words", "short"),
    [
        ("en", "four zero oh two eight seven", 2),
        ("fr", "un quatre zéro deux huit sept", 0),
        ("ca", "quatre zero dos vuit set u", 5),
    ],
)
def test_a_short_word_makes_a_pin_whole_only_if_it_is_heard_well(engines, code, words, short):
    assert is_whole(engines, code, words)
    assert not is_whole(engines, code, words, doubtful=short)
