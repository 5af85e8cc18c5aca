"""The approval that a verdict calls for, and what its answer means for the call."""

from msgspec.structs import replace

from yuuki_runtime.agent.approvals import Subject
from yuuki_runtime.agent.context import RunContext
from yuuki_runtime.agent.toolbox import Prepared
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.displays import DiffDisplay
from yuuki_runtime.protocol.needs import CallOut, FetchUrl, LeavePlanMode, ReadPath, RunCommand, WritePath
from yuuki_runtime.protocol.records import Approval, Blocked, ToolCall

MAX_BLOCKED = 100


def _approval(call: ToolCall, prepared: Prepared) -> Approval:
    need, verdict, action = prepared
    preview = action and action.preview
    scopes = {"once": "this call only"}
    if verdict.grants:
        granted = "; ".join(f"{grant.kind} {grant.pattern}" for grant in verdict.grants)
        scopes |= {"session": f"in this session: {granted}", "project": f"in this workspace, from now on: {granted}"}
    return Approval(
        run_id=call.run_id,
        tool_id=call.id,
        status="pending",
        reason=codec.well_formed(verdict.reason),
        scopes=scopes,
        grants=list(verdict.grants),
        leaves_sandbox=verdict.leaves_sandbox,
        sandboxed=verdict.sandboxed,
        risk=verdict.risk,
        command=need.command if isinstance(need, RunCommand) else None,
        path=codec.well_formed(need.path) if isinstance(need, ReadPath | WritePath) else None,
        diff=preview.diff if isinstance(preview, DiffDisplay) else None,
        url=need.url if isinstance(need, FetchUrl) else None,
        text=need.plan if isinstance(need, LeavePlanMode) else need.arguments if isinstance(need, CallOut) else None,
    )


async def refusal(ctx: RunContext, call: ToolCall, prepared: Prepared) -> str | None:
    """What the model is told if the call may not run, or None if it may."""
    verdict, journal = prepared.verdict, ctx.journal
    if verdict.risk:
        ctx.spend(verdict.risk.model, verdict.risk.usage)
    if prepared.action is None:
        return f"Denied: {verdict.reason}"
    if verdict.decision == "allow":
        if verdict.risk:
            journal.put(replace(_approval(call, prepared), status="allowed", scope="once", unattended=True))
        return None
    if journal.current(call).status == "pending":
        journal.change(call, status="waiting", display=prepared.action.preview)
    answer = await ctx.approvals.ask(_approval(call, prepared), Subject(call.name, prepared.need, verdict))
    if answer.status == "allowed":
        return None
    if not answer.unattended:
        return "The user denied this call." + (f" They said: {answer.note}" if answer.note else "")
    if len(ctx.tally.blocked) < MAX_BLOCKED:
        ctx.tally.blocked.append(Blocked(tool_id=call.id, name=call.name, rule=codec.well_formed(verdict.rule)))
    return f"Denied: this call needs approval, and nobody is there to give it. {verdict.reason}"
