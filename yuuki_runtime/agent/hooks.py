"""What the user's hooks do to one run. A run without hooks never loads this."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Protocol

from anyio.lowlevel import checkpoint_if_cancelled
from msgspec.structs import replace

from yuuki_runtime.agent.approvals import Approvals
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import waiting_steers
from yuuki_runtime.agent.permissions import Prepared
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_, edited, joined
from yuuki_runtime.protocol.conversation import AssistantTurn, UserTurn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.hooks import BACKGROUND, Consult, Occasion, Ruling
from yuuki_runtime.protocol.records import Message, Notice, Question, Record, Run, Steer, ToolCall, record_id
from yuuki_runtime.protocol.wording import NO, YES, agrees
from yuuki_runtime.tools.base import FORWARDER, ToolError

MAX_CONTINUATIONS = 5
QUOTED_CHARACTERS = 200
_BLOCKS = ("block", "halt")


class HookedRun(Protocol):
    """What hooks need of a run's context."""

    @property
    def run(self) -> Run: ...

    @property
    def journal(self) -> Journal: ...

    @property
    def approvals(self) -> Approvals: ...


@dataclass(slots=True)
class Hooks:
    """`events` are those that have a hook."""

    events: Collection[str]
    consult: Consult
    _continuations: int = 0
    _passed_steers: set[str] = field(default_factory=set)

    async def begin(self, ctx: HookedRun) -> None:
        """At the start of each run. `consult` knows whether the session has already begun."""
        if ctx.journal.session.parent_tool_id:
            await _tell_model(ctx, await self.ruling(ctx, "SubagentStart"))
        elif "SessionStart" in self.events:
            history = await ctx.journal.history()
            is_resumed = history.last_answer() or history.SUMMARY in history.visible()
            await self._start(ctx, "resume" if is_resumed else "startup")

    async def allows_compaction(self, ctx: HookedRun) -> bool:
        """One that the user asked for fails if a hook objects."""
        manual = ctx.run.kind == "compaction"
        ruling = await self.ruling(ctx, "PreCompact", subject="manual" if manual else "auto")
        if ruling.decision in _BLOCKS and manual:
            raise YuukiError("blocked_by_hook", N_("A hook ended the run. {reason}").format(reason=ruling.reason))
        return ruling.decision not in _BLOCKS

    async def after_compaction(self, ctx: HookedRun) -> None:
        await self._start(ctx, "compact")

    async def before_request(self, ctx: HookedRun) -> None:
        for text in (await self.ruling(ctx, BACKGROUND)).context:
            _add_reminder(ctx, text)
        await self.screen_steers(ctx)

    async def _start(self, ctx: HookedRun, source: str) -> None:
        await _tell_model(ctx, await self.ruling(ctx, "SessionStart", subject=source))

    async def screen_prompts(self, ctx: HookedRun) -> None:
        """Every prompt that the model has not answered, since an earlier run may have ended before its hooks did."""
        if "UserPromptSubmit" not in self.events:
            return
        journal, stored = ctx.journal, (await ctx.journal.history()).stored
        unanswered = list(takewhile(lambda pos: not isinstance(stored[pos], AssistantTurn), reversed(stored)))
        for pos in reversed(unanswered):
            message, turn = await journal.find(Record, record_id(journal.session_id, pos))
            if not (isinstance(message, Message) and isinstance(turn, UserTurn)):
                continue
            if (await journal.find(Run, message.run_id))[0].kind != "prompt":
                continue
            ruling = await self._screen(ctx, turn.text if message.cut else message.text)
            if ruling.decision not in _BLOCKS:
                _add_context(ctx, ruling)
                continue
            journal.change(message, removed="dropped")
            if message.run_id in (ctx.run.id, ctx.run.retry_of):
                raise YuukiError(
                    "blocked_by_hook",
                    N_("A hook blocked the prompt, so it was not sent. {reason}").format(reason=ruling.reason),
                )

    async def screen_steers(self, ctx: HookedRun) -> None:
        while held := [steer for steer in waiting_steers(ctx.journal, ctx.run) if self.holds_back(steer)]:
            ruling = await self._screen(ctx, ctx.journal.waiting_text[held[0].id])
            # It may have been withdrawn meanwhile.
            if held[0].id in ctx.journal.open and ruling.decision in _BLOCKS:
                ctx.journal.change(held[0], status="handed_back")
            elif held[0].id in ctx.journal.open:
                self._passed_steers.add(held[0].id)
                _add_context(ctx, ruling)

    async def _screen(self, ctx: HookedRun, prompt: str) -> Ruling:
        """A prompt has no approval, so a guard that leaves it to the user puts a question."""
        ruling = await self.ruling(ctx, "UserPromptSubmit", text=prompt)
        if ruling.decision != "ask":
            return ruling
        start = prompt if len(prompt) <= QUOTED_CHARACTERS else f"{prompt[:QUOTED_CHARACTERS]}…"
        text = N_("{reason} Send this to the model?\n{prompt}").format(reason=ruling.reason, prompt=start)
        question = Question(run_id=ctx.run.id, tool_id=None, status="pending", text=text, choices=[YES, NO])
        if agrees((await ctx.approvals.ask(question)).answer):
            return replace(ruling, decision="pass")
        remedy = N_("To send prompts without being asked, remove that hook or make it a `command` hook.")
        return replace(ruling, decision="block", reason=joined(" ", [ruling.reason, remedy]))

    def holds_back(self, steer: Steer) -> bool:
        return "UserPromptSubmit" in self.events and steer.id not in self._passed_steers

    async def objects_to_stopping(self, ctx: HookedRun, answer: str) -> bool:
        if await self._sends_back(ctx, answer):
            return True
        if ctx.approvals.is_attended and not any(run.status == "queued" for run in ctx.journal.open_of(Run)):
            await self.ruling(ctx, "Notification", subject="idle_prompt", text=N_("Yuuki is waiting for your input."))
        return False

    async def _sends_back(self, ctx: HookedRun, answer: str) -> bool:
        event = "SubagentStop" if ctx.journal.session.parent_tool_id else "Stop"
        ruling = await self.ruling(ctx, event, text=answer, again=self._continuations > 0)
        if ruling.decision != "block":
            return False
        if self._continuations == MAX_CONTINUATIONS:
            _note(
                ctx,
                N_("Stop hooks have sent the model back {max_continuations} times, so the run ends regardless.").format(
                    max_continuations=MAX_CONTINUATIONS
                ),
            )
            return False
        self._continuations += 1
        _note(
            ctx,
            N_("The model goes on."),
            "\n".join([f"[A hook says that you are not done:]\n{ruling.reason}", *ruling.context]),
        )
        return True

    def around(self, ctx: HookedRun, call: ToolCall) -> "CallHooks":
        return CallHooks(self, ctx, call)

    async def ruling(self, ctx: HookedRun, event: Any, **facts: Any) -> Ruling:
        if event not in self.events:
            return Ruling()
        # A hook has effects, so what it is told of must be on record first.
        await ctx.journal.stored()
        await checkpoint_if_cancelled()
        ruling = await self.consult(Occasion(event=event, mode=ctx.journal.session.mode, **facts))
        for text in ruling.notes:
            _note(ctx, text)
        return ruling


class CallHooks:
    """The hooks before and after one call. What they have for the model follows the call's own output."""

    def __init__(self, hooks: Hooks, ctx: HookedRun, call: ToolCall) -> None:
        self._hooks, self._ctx, self._call = hooks, ctx, call
        self._ruling = Ruling()
        self.remarks: list[str] = []
        self.run_after = "PostToolUse" in hooks.events
        self.run_after_failure = "PostToolUseFailure" in hooks.events

    async def before(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments for the policy to judge, unless there is now a `denial`."""
        await self._ask("PreToolUse", input=arguments)
        if self._ruling.input is None:
            return arguments
        self.remarks.append("[A hook changed this call's arguments.]")
        return {**arguments, "arguments": self._ruling.input} if self._call.name == FORWARDER else self._ruling.input

    @property
    def denial(self) -> str | None:
        if self._ruling.decision not in _BLOCKS:
            return None
        return N_("Denied by a hook: {reason}").format(reason=self._ruling.reason)

    def tightened(self, prepared: Prepared) -> Prepared:
        verdict = prepared.verdict
        if self._ruling.decision != "ask" or verdict.decision == "deny":
            return prepared
        reasons = joined(" ", [self._ruling.reason, *([verdict.reason] if verdict.decision == "ask" else [])])
        reason = edited(N_("A hook asks: {reason}").format(reason=reasons), str.strip)
        # No grant is on offer, since none would keep the hook from asking again.
        remedy = "# " + N_("No setting lifts what a hook asks. {reason}").format(
            reason=edited(self._ruling.reason, lambda text: " ".join(text.split())[:1000])
        )
        asks = replace(verdict, decision="ask", reason=reason, rule=remedy, grants=())
        return prepared._replace(verdict=asks)

    async def permits(self, arguments: dict[str, Any]) -> bool:
        """Before a person is asked. If not, there may now be a `denial`."""
        await self._ask("PermissionRequest", input=arguments)
        return self._ruling.allows and not self.denial

    async def after_failure(self, arguments: dict[str, Any], error: str) -> None:
        await self._ask("PostToolUseFailure", input=arguments, text=error)
        if self._ruling.decision in _BLOCKS:
            self.remarks.append(_from_hook(self._ruling.reason))

    async def after(self, arguments: dict[str, Any], output: str) -> None:
        await self._ask("PostToolUse", input=arguments, text=output)
        if self._ruling.decision in _BLOCKS:
            self.remarks.append(f"[The call took effect, but a hook objects:]\n{self._ruling.reason}")

    def raise_if_halted(self) -> None:
        if self._ruling.decision == "halt":
            raise YuukiError("blocked_by_hook", N_("A hook ended the run. {reason}").format(reason=self._ruling.reason))

    async def _ask(self, event: str, input: dict[str, Any], **facts: Any) -> None:
        tool = self._call.name
        # A guard on a tool must hold however that tool is reached.
        if tool == FORWARDER and isinstance(inner := input.get("arguments") or {}, dict):
            tool, input = str(input.get("name")), inner
        self._ruling = await self._hooks.ruling(
            self._ctx, event, tool=tool, tool_id=self._call.id, input=input, **facts
        )
        if tool == "apply_patch":
            await self._ask_per_file(event, (self._ruling.input or input).get("patch"), **facts)
        self.remarks += map(_from_hook, self._ruling.context)

    async def _ask_per_file(self, event: str, patch: object, **facts: Any) -> None:
        """Hooks for edits and writes hear of each file of a patch, and the strictest ruling holds."""
        from yuuki_runtime.tools.files.patches import parse_patch

        try:
            files = parse_patch(patch) if isinstance(patch, str) else []
        except ToolError:
            # The tool refuses it too.
            return
        allowed: list[bool] = []
        for file in files:
            # A formatter would fail on a file that is gone.
            is_gone = event == "PostToolUse" and (file.action == "Delete" or bool(file.moved_to))
            for tool, input in file.as_calls()[int(is_gone) :]:
                whole = self._ruling
                if whole.decision == "halt" or (whole.decision == "block" and event == "PreToolUse"):
                    return
                one = await self._hooks.ruling(self._ctx, event, tool=tool, tool_id=self._call.id, input=input, **facts)
                allowed.append(one.allows)
                if one.input not in (None, input) and one.decision not in _BLOCKS:
                    why = (
                        f"It changes the call for {input['path']}, which a patch cannot take. Use {tool} for that file."
                    )
                    one = replace(one, decision="block", reason=why)
                decision = max(whole.decision, one.decision, key=("pass", "ask", *_BLOCKS).index)
                reason = joined("\n", dict.fromkeys(each.reason for each in (whole, one) if each.decision == decision))
                context = list(dict.fromkeys([*whole.context, *one.context]))
                self._ruling = replace(whole, decision=decision, reason=reason, context=context)
        self._ruling.allows |= bool(allowed) and all(allowed)


async def _tell_model(ctx: HookedRun, ruling: Ruling) -> None:
    """Only what it cannot still see, since a session may be resumed many times a day."""
    for text in ruling.context:
        visible = (await ctx.journal.history()).visible().values()
        if not any(isinstance(turn, UserTurn) and turn.text == _from_hook(KNOWN.redact(text)) for turn in visible):
            _add_reminder(ctx, text)


def _from_hook(text: str) -> str:
    return f"[From a hook:]\n{text}"


def _add_reminder(ctx: HookedRun, text: str) -> None:
    notice = Notice(kind="hook", text=N_("A hook told the model: {text}").format(text=text), run_id=ctx.run.id)
    ctx.journal.put(notice, UserTurn(text=_from_hook(text), reminder=True))


def _add_context(ctx: HookedRun, ruling: Ruling) -> None:
    for text in ruling.context:
        _note(ctx, N_("A hook added to the prompt: {text}").format(text=text), _from_hook(text))


def _note(ctx: HookedRun, text: str, for_model: str | None = None) -> None:
    ctx.journal.put(Notice(kind="hook", text=text, run_id=ctx.run.id), UserTurn(text=for_model) if for_model else None)
