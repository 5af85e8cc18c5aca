"""Records one attempt at a response while it streams, and the calls that it makes."""

import weakref
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from yuuki_runtime.agent.context import RunContext
from yuuki_runtime.agent.non_answers import NonAnswer, non_answer
from yuuki_runtime.config.redaction import redact_unfinished
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import AssistantTurn, Block, Call, CallResult, Reasoning, Text
from yuuki_runtime.protocol.records import ContextFill, Message, Notice, ToolCall, Usage
from yuuki_runtime.providers.model import Answer

MAX_NAME_CHARACTERS = 128


class PendingCall(NamedTuple):
    call: Call
    record: ToolCall


class Response:
    """Its message is born with the first text, so a request that fails outright leaves no empty message."""

    def __init__(self, ctx: RunContext, *, shown: bool) -> None:
        self._shown = shown
        self._ctx = ctx
        self._journal = ctx.journal
        self._mode = ctx.journal.session.mode
        self._notice: Notice | None = None
        self.message: Message | None = None
        self.non_answer: NonAnswer | None = None
        # A cycle would keep every piece of the answer until the collector next ran.
        self.answer = Answer(weakref.proxy(self))

    def stream(self, field: Literal["text", "reasoning"], text: str) -> None:
        if not self._shown:
            return
        if self.message is None:
            self.message = self._journal.put(self._blank())
        self._journal.stream(self.message, field, text)

    def progress(self, text: str, done: int | None = None, total: int | None = None) -> None:
        if self._notice is None or self._notice.text != text:
            self._notice = Notice(kind="progress", text=text, run_id=self._ctx.run.id)
        self._notice = self._journal.put(replace(self._notice, done=done, total=total))

    def finish(self) -> list[PendingCall]:
        """The message and its calls share a transaction, so that no stored call lacks a result."""
        blocks: list[Block] = []
        calls: dict[str, tuple[Call, dict[str, Any] | None]] = {}
        for block in (draft.block() for draft in self.answer.drafts):
            if isinstance(block, Call):
                # With the answer cut short, no arguments means that they had not arrived yet.
                arguments = _arguments(block.arguments.strip() or ("{}" if self.answer.finish == "stop" else ""))
                usable_id = block.id if block.id and block.id not in calls else f"call_{self._journal.seq}_{len(calls)}"
                name = block.name[:MAX_NAME_CHARACTERS] or "unnamed"
                block = replace(block, id=usable_id, name=name, malformed=arguments is None)
                calls[block.id] = block, arguments
            blocks.append(block)
        if self.answer.finish == "stop" and not calls and self._ctx.equipment.checks_answers:
            self.non_answer = non_answer(self.answer.text)
        if self.non_answer:
            # A model that is shown its own markup tends to write more of it.
            blocks = [Text(text=self.non_answer.prose)]
        self._close("complete" if self.answer.finish == "stop" and not self.non_answer else "partial", blocks)
        return [PendingCall(call, self._record(call, arguments)) for call, arguments in calls.values()]

    def abandon(self, *, was_served: bool) -> None:
        """Keep the text of a response that did not end. Its calls are dropped, since any may be half a call."""
        blocks = [draft.block() for draft in self.answer.drafts if draft.kind != "call"]
        if blocks and isinstance(last := blocks[-1], Text | Reasoning):
            blocks[-1] = replace(last, text=redact_unfinished(last.text))
        if self._shown and (self.message or self.answer.usage):
            self._close("partial", blocks)
        elif was_served or self.answer.drafts or self.answer.usage:
            self._ctx.spend(self._ctx.equipment.model.name, self.answer.usage or Usage(unreported=1))

    def _blank(self) -> Message:
        model = self._ctx.equipment.model.name
        return Message(
            run_id=self._ctx.run.id, role="assistant", status="streaming", text="", reasoning="", model=model
        )

    def _close(self, status: str, blocks: list[Block]) -> None:
        equipment, usage = self._ctx.equipment, self.answer.usage or Usage(unreported=1)
        self._ctx.spend(equipment.model.name, usage)
        tokens = usage.input + (usage.output or 0) if usage.input else 0
        if tokens:
            self._ctx.note_context(ContextFill(tokens=tokens, window=equipment.model.context_window))
        turn = AssistantTurn(
            model=equipment.model.name, blocks=blocks, tokens=tokens, prefix=equipment.prefix, mode=self._mode
        )
        message = self.message or self._blank()
        self.message = self._journal.change(
            message, turn, status=status, usage=usage, refusal=self.answer.refusal or None
        )

    def _record(self, call: Call, arguments: dict[str, Any] | None) -> ToolCall:
        record = ToolCall(run_id=self._ctx.run.id, name=call.name, status="pending", input=arguments, output="")
        return self._journal.put(record, CallResult(call_id=call.id, name=call.name))


def _arguments(text: str) -> dict[str, Any] | None:
    try:
        arguments = codec.decode_object(text)
    except msgspec.DecodeError:
        return None
    return arguments if codec.is_shallow(arguments) else None
