"""A language's number grammar: which digits a run of words can stand for.

A rule is a list of alternatives, and an alternative is a list of tokens. `<name>` is another
rule, digits are written to the result, and anything else is a word that the caller says
(`word?` may be left out). A number is one `group` or more, so "oh seven, forty two" is 0, 7, 42.
The rule `correction`, if there is one, lists the words with which a caller takes a number back.
"""

import functools
import graphlib
import heapq
import random
from collections.abc import Iterator, Mapping, Sequence

Tokens = tuple[str, ...]
Steps = dict[str, list[tuple[str, Tokens]]]
"""For each word that may come next: the digits written before it, and the tokens left after."""
Parses = dict[tuple[str, Tokens], int]
"""The digits so far and the tokens left, with the number of groups begun."""

_END = ""
_MOST_PARSES = 400  # a long run of words like "twenty one" has exponentially many


class Grammar:
    """Number words, their pronunciations in IPA, and the rules that turn them into digits."""

    def __init__(
        self, rules: Mapping[str, str], words: Mapping[str, str], fillers: Mapping[str, str]
    ) -> None:
        self.rules = {
            f"<{name}>": [tuple(way.split()) for way in _alternatives(text)]
            for name, text in rules.items()
        }
        self.words = {word: _alternatives(text) for word, text in words.items()}
        self.fillers = {phrase: _alternatives(text) for phrase, text in fillers.items()}
        self._steps = functools.cache(self._steps_anew)
        self._widths = functools.cache(self._widths_anew)
        self._parse = functools.lru_cache(512)(self._parse_anew)  # rival runs share their starts
        self._check()
        taken_back = {word for way in self.rules.get("<correction>", ()) for word in way}
        self.corrections = {word: self.words.pop(word) for word in sorted(taken_back)}
        self.digit_words = {
            word: digit
            for word, steps in self._steps(("<digit>",)).items()
            for digit, _ in self._advance(dict.fromkeys(steps, 1), _END)
        }

    def readings(self, words: Sequence[str]) -> dict[str, int]:
        """Every digit string that the words can mean, with the fewest groups that it takes."""
        return self._finished(self._parse(tuple(words)))

    def is_complete(self, words: Sequence[str], length: int) -> bool:
        """Whether the words plainly make so many digits, and more words could not make others.

        "Twenty" may yet become "twenty one", and "twenty one" is not plainly three digits.
        """
        underway = self._parse(tuple(words))
        readings = self._finished(underway)
        if not readings or len(min(readings, key=readings.__getitem__)) != length:
            return False
        return not any(
            length - len(digits + written) in self._widths(rest)
            for digits, tokens in underway
            for word, steps in self._steps(tokens).items()
            for written, rest in steps
            if word != _END
        )

    def spell(self, digits: str) -> list[str]:
        """The plainest way to say the digits: one by one."""
        names = {digit: word for word, digit in reversed(self.digit_words.items())}
        return [names[digit] for digit in digits]

    def sample(self, rng: random.Random, rule: str = "<group>") -> tuple[list[str], str]:
        """A random way through a rule: its words and its digits."""
        words, digits = list[str](), ""
        for token in rng.choice(self.rules[rule]):
            if token in self.rules:
                more_words, more_digits = self.sample(rng, token)
                words, digits = words + more_words, digits + more_digits
            elif token.isdigit():
                digits += token
            elif not token.endswith("?") or rng.random() < 0.5:
                words.append(token.rstrip("?"))
        return words, digits

    def _parse_anew(self, words: Tokens) -> Parses:
        if not words:
            return {}
        before = self._parse(words[:-1])
        if words[-1] in self.fillers:
            return before
        starts = self._finished(before) if set(words[:-1]) - set(self.fillers) else {"": 0}
        new_groups: Parses = {(digits, ("<group>",)): n + 1 for digits, n in starts.items()}
        after = self._advance(before | new_groups, words[-1])
        return dict(heapq.nsmallest(_MOST_PARSES, after.items(), lambda parse: parse[1]))

    def _finished(self, underway: Parses) -> dict[str, int]:
        return {digits: groups for (digits, _), groups in self._advance(underway, _END).items()}

    def _advance(self, underway: Parses, word: str) -> Parses:
        after: Parses = {}
        for (digits, tokens), groups in underway.items():
            for written, rest in self._steps(tokens).get(word, ()):
                state = (digits + written, rest)
                after[state] = min(groups, after.get(state, groups))
        return after

    def _steps_anew(self, tokens: Tokens) -> Steps:
        steps: Steps = {}
        for word, written, rest in self._next_words(tokens, ""):
            steps.setdefault(word, []).append((written, rest))
        return steps

    def _widths_anew(self, tokens: Tokens) -> set[int]:
        """How many digits the tokens can write."""
        widths = {0}
        for token in tokens:
            own = {len(token) if token.isdigit() else 0}
            if token in self.rules:
                own = {width for way in self.rules[token] for width in self._widths(way)}
            widths = {before + width for before in widths for width in own}
        return widths

    def _next_words(self, tokens: Tokens, written: str) -> Iterator[tuple[str, str, Tokens]]:
        if not tokens:
            yield _END, written, ()
            return
        first, rest = tokens[0], tokens[1:]
        if first in self.rules:
            for way in self.rules[first]:
                yield from self._next_words(way + rest, written)
        elif first.isdigit():
            yield from self._next_words(rest, written + first)
        else:
            yield first.rstrip("?"), written, rest
            if first.endswith("?"):
                yield from self._next_words(rest, written)

    def _check(self) -> None:
        for name in ("<group>", "<digit>"):
            if name not in self.rules:
                raise ValueError(f"the rule {name} is missing")
        uses = {name: {token for way in ways for token in way} for name, ways in self.rules.items()}
        for name, tokens in uses.items():
            for token in tokens:
                if not (token in self.rules or token.isdigit() or token.rstrip("?") in self.words):
                    raise ValueError(f'{name} uses "{token}", which is neither a rule nor a word')
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"rules may not use themselves: {' → '.join(error.args[1])}") from None


def _alternatives(text: str) -> list[str]:
    return [way.strip() for way in text.split("|")]
