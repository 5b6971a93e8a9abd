"""Plays the caller's part in one call of a script, whatever carries the sound."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from portero.dialogs.actions import Prompt, digits_in
from portero.dialogs.state import Outcome
from portero.simulation.script import ScriptedCall, Step

_MISHEARD = ("no_input", "no_number", "wrong_length", "wrong_digits", "not_the_pin", "too_short")


@dataclass(frozen=True)
class Failure:
    line: int
    message: str


@dataclass
class ScriptContext:
    """What the calls of a script hand on to one another."""

    codes: dict[str, str] = field(default_factory=dict)
    """By account, the latest last."""
    account: str = ""
    """The last that was keyed, or that Portero gave out."""

    @property
    def code(self) -> str:
        return self.codes.get(self.account) or next(reversed(self.codes.values()), "")


class ScriptedCaller:
    def __init__(
        self, call: ScriptedCall, context: ScriptContext, run_directive: Callable[[Step], None]
    ) -> None:
        """`run_directive` does the steps that move the clock or act as the operator."""
        self.call, self._context, self._run_directive = call, context, run_directive
        self._steps = deque(call.steps)
        self._heard: list[str] = []
        self._prompted = ""
        self._last: Step | None = None
        self._ran_out = False
        self.failure: Failure | None = None
        self.told: list[Sequence[Prompt] | Step] = []
        """Both sides of the call, as the caller knows them."""
        while self._steps and self._steps[0].kind in ("wait", "operator"):
            run_directive(self._steps.popleft())

    @property
    def interrupts_next(self) -> bool:
        answers = (step for step in self._steps if step.kind not in ("expect", "wait", "operator"))
        return next((step.interrupt for step in answers), False)

    @property
    def all_heard(self) -> list[str]:
        return [prompt.id for told in self.told if not isinstance(told, Step) for prompt in told]

    def hear(self, prompts: Sequence[Prompt]) -> None:
        self._prompted += digits_in(prompts)
        self._heard += [prompt.id for prompt in prompts]
        self.told.append(prompts)
        if "your_account" in self._heard:
            digits = self._prompted
            self._context.account = digits[: len(digits) // 2]  # it is said twice

    def answer(self) -> Step | None:
        """The answer to what has been heard, with its blanks filled in. None means hang up."""
        if (step := self._again() or self._next()) is None:
            self._ran_out = True
            return None
        self._last = step
        if step.repeat and not self._prompted:
            self._fail(step, f"there are no digits to repeat in: {self._said()}")
            return None
        if step.repeat:
            step = step.model_copy(update={"say": self._prompted, "repeat": False})
        if step.press:
            keys = step.press.replace("$code", self._context.code)
            keys = keys.replace("$account", self._context.account)
            if "key_account" in self._heard or keys.rstrip("#") in self._context.codes:
                self._context.account = keys.rstrip("#")
            step = step.model_copy(update={"press": keys.replace(" ", "")})
        self._heard, self._prompted = [], ""
        self.told.append(step)
        voiced = step.model_copy(update={"voice": step.voice or self.call.voice})
        return None if step.hang_up else voiced

    def finish(self, outcome: Outcome) -> None:
        if (step := self._next()) and not step.hang_up:
            self._fail(step, f"the call had ended, {outcome}, before this step")
        if not self.failure and outcome != self.call.outcome:
            hint = "; the steps ran out before the last question" * self._ran_out
            message = f"the outcome was {outcome}, not {self.call.outcome}{hint}"
            self.failure = Failure(self.call.line, message)

    def _again(self) -> Step | None:
        """The last answer, if Portero wants it again and no step is written for that.

        Whether more digits are needed cannot be foreseen with a real voice, so `repeat` gives them.
        """
        first, last = next(iter(self._heard), None), self._last
        coming = self._steps[0] if self._steps else None
        if not last or (coming and coming.expect == first):
            return None
        if first == "repeat_more":
            return last if last.repeat and not (coming and coming.repeat) else None
        return last if self.call.patient and first in _MISHEARD else None

    def _next(self) -> Step | None:
        while self._steps and not self.failure:
            step = self._steps.popleft()
            if step.kind in ("wait", "operator"):
                self._run_directive(step)
            elif step.kind != "expect":
                return step
            elif step.expect not in self._heard:
                self._fail(step, f"expected {step.expect}, but heard: {self._said()}")
        return None

    def _fail(self, step: Step, message: str) -> None:
        self.failure = Failure(step.line, message)

    def _said(self) -> str:
        return " ".join(self._heard) or "nothing"
