"""The model and the tools of one run, played from its take. A subclass says when each step is due."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import msgspec

from yuuki_runtime.agent.context import Equipment, Tally
from yuuki_runtime.agent.hooks import Hooks
from yuuki_runtime.agent.permissions import Prepared
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.protocol.conversation import ToolSpec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.hooks import Occasion, Ruling
from yuuki_runtime.providers.model import Answer, Draft, Request
from yuuki_runtime.replay import entries as e
from yuuki_runtime.replay.recording import Cue, Take
from yuuki_runtime.replay.values import error_of, rebuild, rebuild_prepared
from yuuki_runtime.tools.base import Emit, ToolError, ToolResult

Write = Callable[[Any, str], None]


def not_recorded(message: str) -> YuukiError:
    return YuukiError("not_recorded", message)


class Player(ABC):
    specs: Sequence[ToolSpec] = ()
    concurrent: Collection[str] = ()
    name = e.NO_MODEL
    context_window: int | None = None

    def __init__(self, take: Take, tally: Tally) -> None:
        self.take, self._tally = take, tally
        self.requests = deque(take.requests)
        self._rulings = list(take.rulings)
        self.calls = {number: deque(cues) for number, cues in take.calls.items()}

    @abstractmethod
    async def due(self, cue: Cue) -> None:
        """Wait until the step may happen."""

    @abstractmethod
    async def hold(self) -> None:
        """Wait for the cancel that the recording has here. Returns if none can come."""

    @abstractmethod
    def departed(self, message: str) -> None:
        """The run has asked for something that the recording does not have."""

    async def stream(self, step: e.Streamed, write: Write) -> None:
        write(step.field, step.text)

    async def equip(self) -> Equipment:
        opening = await self._play(deque(self.take.opening), lambda field, text: None)
        assert isinstance(opening, e.Equipped)
        self.name, self.context_window = opening.model, opening.window
        hooks = Hooks(opening.hooks, self._consult) if opening.hooks else None
        settings = msgspec.convert(opening.limits, Settings)
        return Equipment(self, self, "", settings, pause=self.pause, hooks=hooks, checks_answers=opening.checks_answers)

    async def _consult(self, occasion: Occasion) -> Ruling:
        """Where the recording has no ruling, as for a steer that it does not know, no hook has anything to say."""
        for cue in self._rulings:
            step = cue.step
            assert isinstance(step, e.Ruled)
            if (step.event, step.name, step.input) == (occasion.event, occasion.tool, occasion.input):
                self._rulings.remove(cue)
                await self._play(deque([cue]), lambda field, text: None)
                return step.ruling or Ruling()
        return Ruling()

    async def pause(self, seconds: float) -> None:
        await (self.due(self.requests[0][0]) if self.requests else self.hold())

    async def respond(self, request: Request, answer: Answer) -> None:
        def end(step: e.Outcome) -> None:
            assert isinstance(step, e.Responded)
            answer.drafts += [Draft("call", [call.arguments], name=call.name) for call in step.calls]
            answer.finish, answer.refusal, answer.usage = step.finish, step.refusal, step.usage

        if not self.requests:
            raise not_recorded(self._lacks(f"response {len(self.take.requests) + 1} for this run"))
        await self._play(deque(self.requests.popleft()), answer.write, end)

    async def prepare(self, name: str, arguments: dict[str, Any], emit: Emit, *more: Any, **named: Any) -> Prepared:
        """A call is known by what it asks for, so calls may come in any order or at once."""
        for cues in self.calls.values():
            if cues and isinstance(call := cues[0].step, e.Called) and (call.name, call.input) == (name, arguments):
                await self.due(cues.popleft())
                verdict = await self._play(cues, lambda field, text: emit(text))
                assert isinstance(verdict, e.Judged)
                return rebuild_prepared(verdict.prepared or {}, partial(self._perform, name, cues, emit))
        raise ToolError(self._lacks(f"call of {name} with these arguments"))

    async def _perform(self, name: str, cues: deque[Cue], emit: Emit) -> ToolResult:
        if not cues:
            raise ToolError(self._lacks(f"result for this call of {name}, which was not run then"))
        returned = await self._play(cues, lambda field, text: emit(text), self._count_delegated)
        assert isinstance(returned, e.Returned)
        result: ToolResult = rebuild(ToolResult, returned.result or {})
        return result

    def _count_delegated(self, step: e.Outcome) -> None:
        if isinstance(step, e.Returned) and (after := step.delegated):
            self._tally.delegated, self._tally.delegated_rounds = after.usage, after.rounds
            self._tally.blocked = [*after.blocked]

    async def _play(
        self, cues: deque[Cue], write: Write, end: Callable[[e.Outcome], None] = lambda step: None
    ) -> e.Outcome:
        """Up to the next outcome. What never ended in the recording ends only with a cancel."""
        while cues:
            await self.due(cue := cues.popleft())
            if isinstance(step := cue.step, e.Streamed) and step.text:
                await self.stream(step, write)
            elif isinstance(step, e.Outcome):
                end(step)
                if step.fault:
                    raise error_of(step.fault)
                if not step.stopped:
                    return step
                break
        await self.hold()
        raise not_recorded(self._lacks("more for this run, which was stopped here"))

    def _lacks(self, what: str) -> str:
        self.departed(message := f"The recording has no {what}.")
        return message
