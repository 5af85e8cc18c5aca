"""A response's calls, each from its verdict to its record. Neighbouring reads run together; all else in order."""

import dataclasses
import logging
import os
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import anyio
from anyio.lowlevel import checkpoint_if_cancelled
from msgspec.structs import replace

from yuuki_runtime.agent.approvals import Subject
from yuuki_runtime.agent.context import RunContext
from yuuki_runtime.agent.inserts import fill_result
from yuuki_runtime.agent.lifecycle import end_call, keep_ending, keep_result
from yuuki_runtime.agent.permissions import Prepared
from yuuki_runtime.agent.request import PendingCall
from yuuki_runtime.config.redaction import PLACEHOLDER
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import Call, CallResult, Sight
from yuuki_runtime.protocol.displays import CommandDisplay, DiffDisplay, PlanDisplay
from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.needs import (
    AskUser,
    CallHost,
    CallOut,
    FetchUrl,
    LeavePlanMode,
    Need,
    ReadPath,
    RunCommand,
    SessionNeed,
    ShowPlan,
    WritePath,
    WritePaths,
)
from yuuki_runtime.protocol.records import Access, Approval, Blocked, Mode, Plan, Question, ToolCall, ToolStatus
from yuuki_runtime.system.processes import SupervisorLostError
from yuuki_runtime.system.suspension import wait_while_owner_is_suspended
from yuuki_runtime.tools.base import OutcomeUnknownError, ToolError, ToolResult

QUOTED_CHARACTERS = 500
CONCURRENT_CALLS = 8
MAX_STEPS = 10

MAX_BLOCKED = 100

# It is known by its text, since that is all that a recording keeps of an error.
HELD_BACK = (
    "Nothing was written yet: there are instructions for this path that you had not seen. You have them now. "
    "Send the call again, changed if they ask for that."
)
AFTER_HELD_BACK = N_("Not run: an earlier write of this response was held back. Send this call again after that one.")


async def run_calls(ctx: RunContext, calls: list[PendingCall]) -> None:
    try:
        for concurrent, grouped in groupby(calls, lambda pending: pending.call.name in ctx.equipment.tools.concurrent):
            group = list(grouped)
            if concurrent and len(group) > 1:
                await _run_together(ctx, group)
            else:
                for pending in group:
                    await checkpoint_if_cancelled()
                    await (attempt := _Attempt(ctx, pending)).run()
                    if attempt.is_held_back:
                        skip_calls(ctx, calls, AFTER_HELD_BACK)
                        return
    finally:
        skip_calls(ctx, calls, N_("Not run: the run was stopped before this call started."))


async def _run_each(ctx: RunContext, queue: Iterator[PendingCall]) -> None:
    for pending in queue:
        await checkpoint_if_cancelled()
        await _Attempt(ctx, pending).run()


async def _run_together(ctx: RunContext, group: list[PendingCall]) -> None:
    queue = iter(group)
    try:
        async with anyio.create_task_group() as workers:
            for _ in group[:CONCURRENT_CALLS]:
                workers.start_soon(_run_each, ctx, queue)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def skip_calls(ctx: RunContext, calls: list[PendingCall], why: str) -> None:
    for call, record, _ in calls:
        if record.id in ctx.journal.open:
            end_call(ctx.journal, record, call.id, "not_run", why)


class _Attempt:
    def __init__(self, ctx: RunContext, pending: PendingCall) -> None:
        self._ctx = ctx
        self._journal = ctx.journal
        self._call, self._record, self._note = pending
        self._started = self._is_filling = self.is_held_back = False
        self._hooks = ctx.equipment.hooks and ctx.equipment.hooks.around(ctx, self._record)

    async def run(self) -> None:
        try:
            await self._steps()
        except ToolError as error:
            self.is_held_back = str(error) == HELD_BACK
            self._end("failed", message_of(error))
        except OSError as error:
            self._end("failed", os_error_text(error))
        except OutcomeUnknownError as error:
            self._end("unknown", message_of(error))
        except SupervisorLostError:
            self._end("unknown", N_("[Outcome unknown: the process that watched this command was killed.]"))
        except SystemExit as error:
            # asyncio would let it out of the loop, past every session.
            self._end("failed", f"The tool exited: {error!r}. What it had already done was not undone.")
        except YuukiError as error:
            # As when a hook ends the run at a skill's snippet.
            if self._is_filling:
                self._end("failed", error.message)
            raise
        except Exception as error:
            logging.exception("The tool %s crashed", self._call.name)
            self._end("unknown" if self._started else "failed", f"The tool crashed: {error!r}")
        except BaseException:
            if self._started:
                self._end("cancelled", N_("[Cancelled while running. What it had already done was not undone.]"))
            raise
        if self._hooks:
            self._hooks.raise_if_halted()

    async def _steps(self) -> None:
        """A call has one step, unless its result asks to go on with other arguments, as after a redirect."""
        arguments, hooks = self._arguments(), self._hooks
        # A host's call has no id.
        sights = self._sights if self._call.id else None
        for _ in range(MAX_STEPS):
            await wait_while_owner_is_suspended()
            if hooks:
                arguments = await hooks.before(arguments)
                if hooks.denial:
                    self._end("denied", hooks.denial)
                    return
            prepared = await self._ctx.equipment.tools.prepare(self._call.name, arguments, self._emit, sights)
            await checkpoint_if_cancelled()
            judged = hooks.tightened(prepared) if hooks else prepared
            if why := await self._refusal(arguments, judged, by_hook=judged is not prepared):
                self._end("denied", why)
                return
            try:
                result = await self._perform(prepared)
            except (ToolError, OSError) as error:
                result = ToolResult(
                    os_error_text(error) if isinstance(error, OSError) else message_of(error), failed=True
                )
                if not (hooks and hooks.run_after_failure):
                    raise
            if result.usage:
                self._ctx.spend(self._ctx.equipment.model.name, result.usage)
            if result.parts:
                self._is_filling = True
                text, images = await fill_result(self._ctx, result.parts, make_call)
                result = dataclasses.replace(result, text=text, images=images)
            if result.again is None:
                await self._finish(arguments, result)
                return
            self._emit(result.text)
            arguments = result.again
        raise ToolError(f"Gave up after {MAX_STEPS} steps.")

    async def _refusal(self, arguments: dict[str, Any], prepared: Prepared, *, by_hook: bool) -> str | None:
        """Hooks answer an approval before a person does, but cannot allow what only a person may."""
        if (hooks := self._hooks) and prepared.action and prepared.verdict.decision == "ask":
            permitted = await hooks.permits(arguments)
            if hooks.denial:
                return hooks.denial
            if permitted and not (by_hook or prepared.verdict.sensitive or isinstance(prepared.need, LeavePlanMode)):
                if risk := prepared.verdict.risk:
                    self._ctx.spend(risk.model, risk.usage)
                approval = approval_of(self._record, prepared)
                note = N_("A hook allowed it.")
                self._journal.put(replace(approval, status="allowed", scope="once", unattended=True, note=note))
                return None
        return await _refusal(self._ctx, self._record, prepared, by_hook=by_hook)

    async def _finish(self, arguments: dict[str, Any], result: ToolResult) -> None:
        sights = {"sight": result.sight, "more_sights": result.more_sights}
        if result.failed and self._hooks and self._hooks.run_after_failure:
            output = self._journal.current(self._record).output + result.text
            if isinstance(result.display, CommandDisplay) and result.display.exit_code:
                output = f"Exit code {result.display.exit_code}\n{output}"
            keep_ending(self._journal, self._record, self._call.id, result.text, failed=True, display=result.display)
            try:
                await self._hooks.after_failure(arguments, output)
            finally:
                self._end("failed", result.text, display=result.display, images=result.images, **sights)
            return
        if result.failed or not (self._hooks and self._hooks.run_after):
            status: ToolStatus = "failed" if result.failed else "succeeded"
            self._end(status, result.text, display=result.display, images=result.images, **sights)
            return
        # The call has had its effect, also if a crash or a cancel lands on its hook.
        output = self._journal.current(self._record).output + result.text
        keep_result(self._journal, self._record, self._call.id, result.text, result.images, display=result.display)
        try:
            await self._hooks.after(arguments, output)
        finally:
            if self._hooks.remarks and result.text.endswith("\n"):
                # A line break always follows the result, and recordings hold what the model got.
                self._hooks.remarks[0] = f"\n{self._hooks.remarks[0]}"
            self._end("succeeded", "", images=result.images, **sights)

    def _arguments(self) -> dict[str, Any]:
        if self._record.input is None:
            quoted = self._call.arguments[:QUOTED_CHARACTERS]
            raise ToolError(f"The arguments are not a valid JSON object. Send the call again. They began: {quoted}")
        # The record's copy may have been redacted, or cut to fit a line.
        altered = self._record.cut or PLACEHOLDER.encode() in codec.encode(self._record.input)
        return codec.decode_object(self._call.arguments) if altered else self._record.input

    async def _sights(self, path: str) -> list[Sight]:
        return (await self._journal.history()).sights(path)

    def _emit(self, text: str) -> None:
        if text:
            self._journal.stream(self._record, "output", text)

    async def _perform(self, prepared: Prepared) -> ToolResult:
        need, verdict, action = prepared[:3]
        assert action
        await checkpoint_if_cancelled()
        if action.intent or (isinstance(need, RunCommand) and not verdict.read_only):
            self._ctx.tally.shared.may_have_written = True
        has_effects = not isinstance(need, ReadPath | SessionNeed)
        intent = CallResult(call_id=self._call.id, name=self._call.name, intent=action.intent, harmless=not has_effects)
        intent = replace(intent, more_intents=tuple(write.intent for write in action.more_writes))
        shown: dict[str, Any] = {
            "display": action.preview,
            "answered_by": "host" if isinstance(need, CallHost) else None,
        }
        self._journal.change(self._record, intent, sync=has_effects, status="running", **shown)
        if has_effects:
            await self._journal.stored()
            await checkpoint_if_cancelled()
        self._started = True
        if isinstance(need, SessionNeed):
            return await _carry_out(self._ctx, self._record, need)
        # A cancel inside a write would leave a written file on record as cancelled.
        with anyio.CancelScope(shield=action.intent is not None):
            result = await action.perform()
        return result  # noqa: RET504

    def _end(self, status: ToolStatus, text: str, **fields: Any) -> None:
        if self._record.id in self._journal.open:
            remarks = (*(self._hooks.remarks if self._hooks else ()), self._note)
            end_call(self._journal, self._record, self._call.id, status, text, remarks=remarks, **fields)


def approval_of(call: ToolCall, prepared: Prepared) -> Approval:
    need, verdict, action = prepared[:3]
    preview = action and action.preview
    scopes = {"once": N_("this call only")}
    if verdict.grants:
        granted = "; ".join(f"{grant.kind} {grant.pattern}" for grant in verdict.grants)
        scopes |= {
            "session": N_("in this session: {granted}").format(granted=granted),
            "project": N_("in this workspace, from now on: {granted}").format(granted=granted),
        }
        scopes |= (
            {"user": N_("in every workspace, from now on: {granted}").format(granted=granted)}
            if verdict.everywhere
            else {}
        )
    return Approval(
        run_id=call.run_id,
        tool_id=call.id,
        status="pending",
        reason=codec.well_formed(_reason(prepared)),
        scopes=scopes,
        kind="plan" if isinstance(need, LeavePlanMode) else None,
        access=_access(need) if isinstance(need, RunCommand) else None,
        grants=list(verdict.grants),
        wider=list(verdict.wider) if verdict.grants else [],
        leaves_sandbox=verdict.leaves_sandbox,
        sandboxed=verdict.sandboxed,
        risk=verdict.risk,
        command=need.line if isinstance(need, RunCommand) else None,
        path=_path(need),
        diff=preview.diff if isinstance(preview, DiffDisplay) else None,
        url=need.url if isinstance(need, FetchUrl) else None,
        text=need.plan if isinstance(need, LeavePlanMode) else need.arguments if isinstance(need, CallOut) else None,
    )


def _reason(prepared: Prepared) -> str:
    _, verdict, action, places = prepared
    if action and places and any(places.is_secret(write.intent.path) for write in action.writes):
        text = N_("{reason} Yuuki keeps no copy of a secret file, so a change to one cannot be undone.")
        return text.format(reason=verdict.reason)
    return verdict.reason


def _path(need: Need) -> str | None:
    """Of several files, the folder that holds them all."""
    if isinstance(need, WritePaths):
        return codec.well_formed(os.path.commonpath([path for _, path in need.writes]))
    return codec.well_formed(need.path) if isinstance(need, ReadPath | WritePath) else None


def _access(need: RunCommand) -> Access | None:
    hosts, read, write = ([*map(codec.well_formed, each)] for each in (need.hosts, need.read, need.write))
    return Access(hosts=hosts, read=read, write=write) if hosts or read or write else None


async def _refusal(ctx: RunContext, call: ToolCall, prepared: Prepared, *, by_hook: bool = False) -> str | None:
    """What the model is told if the call may not run, or None if it may."""
    verdict, journal = prepared.verdict, ctx.journal
    if verdict.risk:
        ctx.spend(verdict.risk.model, verdict.risk.usage)
    if prepared.action is None:
        return N_("Denied: {reason}").format(reason=verdict.reason)
    if verdict.decision == "allow":
        if verdict.risk:
            journal.put(replace(approval_of(call, prepared), status="allowed", scope="once", unattended=True))
        return None
    if journal.current(call).status == "pending":
        journal.change(call, status="waiting", display=prepared.action.preview)
    about = Subject(call.name, prepared.need, verdict, prepared.places, None if by_hook else ctx.equipment.allows)
    answer = await ctx.approvals.ask(approval_of(call, prepared), about)
    if answer.status == "allowed":
        return None
    if not answer.unattended:
        return N_("The user denied this call.") + (
            N_(" They said: {note}").format(note=answer.note) if answer.note else ""
        )
    if len(ctx.tally.blocked) < MAX_BLOCKED:
        ctx.tally.blocked.append(Blocked(tool_id=call.id, name=call.name, rule=codec.well_formed(verdict.rule)))
    return N_("Denied: this call needs approval, and nobody is there to give it. {reason}").format(
        reason=verdict.reason
    )


async def _carry_out(ctx: RunContext, call: ToolCall, need: SessionNeed) -> ToolResult:
    """A call that is about the session itself."""
    journal = ctx.journal
    if isinstance(need, AskUser):
        question = Question(
            run_id=call.run_id, tool_id=call.id, status="pending", text=need.question, choices=need.choices
        )
        question = await ctx.approvals.ask(question)
        if question.answer is not None:
            return ToolResult(f"The user answered: {question.answer}")
        who = "Nobody is there to answer" if question.unattended else "The user chose not to answer"
        return ToolResult(f"{who}. Use your best judgement, and say what you assumed.", failed=True)
    if isinstance(need, ShowPlan):
        plan = ctx.tally.plan or Plan(run_id=call.run_id, items=[])
        ctx.tally.plan = journal.put(replace(plan, items=need.items))
        return ToolResult("The plan is updated.", PlanDisplay(items=need.items))
    # Approving a plan is no consent to run commands with the user's full rights.
    mode: Mode = "auto" if ctx.equipment.settings.mode == "auto" else "ask"
    journal.change(journal.session, mode=mode)
    return ToolResult(f"The user approved the plan, and the session is now in {mode} mode. Carry it out.")


async def call_for_host(name: str, arguments: dict[str, Any], ctx: RunContext) -> None:
    """A host's own call is a run without a model, so it queues, asks, cancels and rewinds like any other."""
    if hooks := ctx.equipment.hooks:
        await hooks.begin(ctx)
    await make_call(ctx, name, arguments)


async def make_call(ctx: RunContext, name: str, arguments: dict[str, Any]) -> ToolCall:
    # With no id, the history gives the result to the model as the user's words, since the model made no call.
    call = Call(id="", name=name, arguments=codec.encode(arguments).decode())
    record = ToolCall(run_id=ctx.run.id, name=name, status="pending", input=arguments, output="")
    record = ctx.journal.put(record, CallResult(call_id="", name=name))
    await run_calls(ctx, [PendingCall(call, record)])
    return record
