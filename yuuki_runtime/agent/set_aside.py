"""Shows the user what the sandbox has set aside after a command, and puts it in place if they agree."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from yuuki_runtime.agent.approvals import Subject
from yuuki_runtime.agent.calls import MAX_BLOCKED
from yuuki_runtime.agent.permissions import Gate, Guard
from yuuki_runtime.agent.runner import Runner
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.needs import Need, RunCommand, Verdict, WritePath
from yuuki_runtime.protocol.records import Approval, Blocked, Notice
from yuuki_runtime.sandbox.run_later import (
    REMOVED,
    Content,
    SetAside,
    content_at,
    listed,
    mark_known,
    put,
    told,
    where_kept,
)
from yuuki_runtime.system.processes import OBSERVATION
from yuuki_runtime.system.tracing import stamp_of
from yuuki_runtime.tools.base import Action, ToolResult
from yuuki_runtime.tools.files.diff import diff_display

if TYPE_CHECKING:
    from yuuki_runtime.sandbox.sandbox import Sandbox


@dataclass(frozen=True, slots=True)
class SetAsideGuard:
    """It works inside `outer`, so that undo counts what is put in place as the command's."""

    outer: Guard
    gate: Gate
    runner: Runner
    sandbox: "Callable[[], Sandbox]"

    def __call__(self, need: Need, verdict: Verdict, action: Action) -> Action:
        if action.intent and verdict.sensitive:
            action = replace(action, perform=partial(self._approved_write, action))
        elif isinstance(need, RunCommand) and (verdict.sandboxed or verdict.leaves_sandbox):
            action = replace(action, perform=partial(self._command, action))
        return self.outer(need, verdict, action)

    async def _approved_write(self, action: Action) -> ToolResult:
        """A job or another session's command may be running, and must not be blamed for it."""
        places = self.gate.policy().places
        for intent, content in action.writes:
            if intent.after and (places.runs_later(intent.path) or not places.is_secret(intent.path)):
                await to_thread.run_sync(mark_known, places, intent.path, content)
        return await action.perform()

    async def _command(self, action: Action) -> ToolResult:
        sandbox = self.sandbox()
        # This command may be a commit outside the sandbox.
        await sandbox.check_jobs()
        try:
            result = await action.perform()
            notes = await self._offer(sandbox.set_aside) if sandbox.set_aside else []
        finally:
            if sandbox.set_aside:
                self._tell(where_kept(sandbox.set_aside, self.gate.journal.session.workspace))
                sandbox.set_aside.clear()
        return replace(result, text="\n".join(filter(None, [result.text, *(f"[{well_formed(x)}]" for x in notes)])))

    async def _offer(self, waiting: list[SetAside]) -> list[str]:
        """Takes what it puts in place out of `waiting`."""
        policy, notes = self.gate.policy(), list[str]()
        allowed, asking = list[SetAside](), dict[SetAside, Verdict]()
        for each in {each.path: each for each in waiting if each.content.data is not None}.values():
            verdict = await self.gate.judge("", WritePath(each.path))
            # Otherwise `allow` only says that the path is in the workspace, and not that a rule names it.
            if verdict.decision == "allow" and policy.places.runs_later(each.path):
                allowed.append(each)
            elif verdict.decision != "deny":
                asking[each] = verdict
        if asking and (answer := await self._ask(asking)).status == "allowed":
            allowed += asking
        elif asking and not answer.unattended:
            notes.append("The user declined." + (f" They said: {answer.note}" if answer.note else ""))
        with anyio.CancelScope(shield=True):
            for each in allowed:
                try:
                    if each.content == REMOVED:
                        await to_thread.run_sync(put, each.path, REMOVED)
                    else:
                        await to_thread.run_sync(mark_known, policy.places, each.path, each.content.data or b"")
                        await to_thread.run_sync(put, each.path, each.content)
                        _credit_to_command(each.path)
                    waiting[:] = [other for other in waiting if other.path != each.path]
                except OSError as error:
                    notes.append(f"{each.path} could not be put in place: {error.strerror}.")
        return [where_kept(waiting, policy.places.workspace), *notes] if waiting else notes

    async def _ask(self, asking: dict[SetAside, Verdict]) -> Approval:
        journal, first = self.gate.journal, next(iter(asking))
        call, workspace = journal.acting_call(), journal.session.workspace
        reason = told(
            [*asking],
            workspace,
            of_code=N_(
                "{paths} changed while a command ran, and can make code run later, outside the sandbox. The change"
                " takes effect only if you allow it."
            ),
            of_ignores=N_(
                "{paths} changed while a command ran, which can uncover ignored files. The change takes effect"
                " only if you allow it."
            ),
        )
        diffs = [await to_thread.run_sync(_diff, each, workspace) for each in asking]
        approval = Approval(
            run_id=call.run_id,
            tool_id=call.id,
            status="pending",
            reason=well_formed(reason),
            scopes={"once": N_("these changes only")},
            path=well_formed(first.path),
            diff="".join(diffs),
        )
        about = Subject("", WritePath(first.path), Verdict("ask", reason, sensitive=True), self.gate.policy().places)
        answer = await self.runner.approvals.ask(approval, about)
        if answer.unattended and len(blocked := self.runner.tally.blocked) < MAX_BLOCKED:
            rule = asking[first].rule or "# Only an approval puts it in place."
            part = well_formed(N_("the change to {paths}").format(paths=listed([*asking], workspace)))
            blocked.append(Blocked(tool_id=call.id, name=call.name, rule=well_formed(rule), part=part))
        return answer

    def _tell(self, text: str) -> None:
        self.gate.journal.put(Notice(kind="worktree", text=well_formed(text)))


def _credit_to_command(path: str) -> None:
    """Undo takes a file that has changed since the command's trace for someone else's work."""
    if (seen := OBSERVATION.get()) and seen.trace and (traced := seen.trace[0].get(name := os.fsencode(path))):
        seen.trace[0][name] = traced[0], stamp_of(os.lstat(path))


def _diff(aside: SetAside, workspace: str) -> str:
    old, new, name = content_at(aside.path), aside.content, well_formed(aside.path.removeprefix(f"{workspace}/"))
    diff = diff_display(name, _text(old) if old else None, _text(new)).diff
    if new == REMOVED:
        return f"deleted file {name}\n{diff}"
    return f"new mode {new.mode:o} of {name}\n{diff}" if old and old.mode != new.mode and not new.is_link else diff


def _text(content: Content) -> str:
    return f"A link to {os.fsdecode(content.data or b'')}\n" if content.is_link else os.fsdecode(content.data or b"")
