"""Runs the hooks that apply to an occasion, in order, and makes one ruling of their answers."""

import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import anyio
import msgspec
from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.extensions.containment import HOW_TO_LEAVE, GetSandbox, is_contained, own_files, without_project
from yuuki_runtime.extensions.context import ExtensionContext
from yuuki_runtime.extensions.definitions import GUARDS, Hook
from yuuki_runtime.extensions.hooks import claude_format, env_file
from yuuki_runtime.extensions.trust import guards
from yuuki_runtime.extensions.trust.check import waiting_notice
from yuuki_runtime.language import N_, joined
from yuuki_runtime.policy.covered import TOO_MANY, Hidden, to_hide
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.hooks import Occasion, Ruling
from yuuki_runtime.protocol.needs import Opening
from yuuki_runtime.sandbox.run_later import where_kept
from yuuki_runtime.system.exports import Exports
from yuuki_runtime.system.processes import READ_BYTES, StartOptions, SupervisorLostError

if TYPE_CHECKING:
    from yuuki_runtime.policy.policy import Policy
    from yuuki_runtime.sandbox.sandbox import Sandbox

_DID = {
    "ask": N_("{hook} asks: {reason}"),
    "block": N_("{hook} blocks: {reason}"),
    "halt": N_("{hook} ends the run: {reason}"),
}
QUOTED_CHARACTERS = 2000
# Their plain output is for the model.
_ADD_CONTEXT = ("UserPromptSubmit", "SessionStart")
_DECIDE_NOTHING = ("SessionStart", "SessionEnd", "SubagentStart", "Notification")

# Enough for an `updatedInput` that holds a whole file.
MAX_OUTPUT_BYTES = 8 * 1024 * 1024

MAX_CHARACTERS = 10_000
_MAY_NOT_ALLOW = N_(
    "Allow. This does not count: only your own hook can allow, outside the sandbox, without `if`, and not for a"
    " paired device."
)


class _HookError(Exception):
    """The hook gave no answer. The message completes a sentence about it."""


class _Finished(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class _UnhiddenError(_HookError):
    """The hook could read what a rule covers, and tell the model."""


class _Reach(NamedTuple):
    """How a hook's sandbox differs from the session's usual."""

    opens: Sequence[Opening] = ()
    hides: Sequence[str] = ()


class _Answer(NamedTuple):
    """`context` is for the model, and `message` for a person."""

    decision: Literal["pass", "ask", "block", "halt"] = "pass"
    reason: str = ""
    context: str = ""
    message: str = ""
    updated_input: dict[str, Any] | None = None
    allows: bool = False


class _Permission(msgspec.Struct, rename="camel"):
    behavior: Literal["allow", "deny", "ask"]
    message: str | None = None
    interrupt: bool = False
    updated_input: dict[str, Any] | None = None


class _Common(msgspec.Struct, rename="camel"):
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    additional_context: str | None = None
    updated_input: dict[str, Any] | None = None


class _Specific(_Common, rename="camel"):
    decision: _Permission | str | None = None


class _Output(_Common, rename="camel"):
    """Scripts often put the specific fields at the top, and a deny must not be lost for that."""

    goes_on: bool | None = msgspec.field(name="continue", default=None)
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["approve", "allow", "continue", "block", "deny", "ask"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


_DECODER = msgspec.json.Decoder(_Output)


@dataclass(frozen=True, slots=True)
class HookRunner:
    """Runs hooks with what one run was given. `transcripts` brings those up to date, and gives their fields."""

    context: ExtensionContext
    get_sandbox: GetSandbox
    policy: "Callable[[], Policy]"
    transcripts: Callable[[], Awaitable[dict[str, str]]]
    exports: Exports
    by_device: Callable[[], bool]
    # Of a sub-agent: its id and its type.
    agent: dict[str, str] = field(default_factory=dict)

    async def run(
        self, hooks: list[Hook], occasion: Occasion, defer: Callable[[Hook, Occasion], None] | None
    ) -> Ruling:
        """`defer` takes those that run in the background. Without it, they run like the others."""
        context, ruling, ran, has_failed = self.context, Ruling(), set(), False
        told = claude_format.payload(occasion, context.session)
        for hook in hooks:
            same = hook.command, *(hook.args or ()), hook.plugin_root, hook.in_background, hook.above
            if same in ran or not claude_format.applies(hook, occasion, told, context.own_names.get(occasion.tool)):
                continue
            if not hook.is_in_use():
                continue
            if not await self._may_run(hook, ruling):
                has_failed = True
                continue
            ran.add(same)
            if hook.in_background and defer:
                defer(hook, occasion)
                continue
            try:
                answer = await self._answer(hook, occasion, told)
            except _HookError as error:
                ruling.notes.append(error.args[0])
                has_failed = True
                if hook.event in GUARDS and isinstance(error, _UnhiddenError):
                    _stand_in(ruling, hook, error.args[0])
                elif hook.event in GUARDS:
                    return replace(ruling, decision="block", reason=ruling.notes[-1])
                continue
            _add(ruling, answer, _who(hook))
            # One objection settles a guard. Other hooks have work of their own to do, such as formatting.
            if ruling.decision == "halt" or (ruling.decision == "block" and hook.event in GUARDS):
                break
            if answer.updated_input:
                occasion = replace(occasion, input=claude_format.our_input(occasion, answer.updated_input))
                ruling.input, told = occasion.input, claude_format.payload(occasion, context.session)
                call = codec.encode(ruling.input).decode()[:QUOTED_CHARACTERS]
                ruling.notes.append(N_("{who} changed the call to: {call}").format(who=_who(hook), call=call))
        # The hook that failed might have denied it.
        return replace(ruling, allows=ruling.allows and ruling.decision == "pass" and not has_failed)

    async def _may_run(self, hook: Hook, ruling: Ruling) -> bool:
        if hook.out_of_order:
            _stand_in(ruling, hook, hook.out_of_order)
            return False
        # The model may have rewritten the script since the run began, and a hook may run outside the sandbox.
        if await to_thread.run_sync(hook.still_trusted, abandon_on_cancel=True):
            return True
        scope, label = self.context.scope, N_("the {event} hook in {file}").format(event=hook.event, file=hook.file)
        self.context.report(waiting_notice([label], scope))
        # Otherwise editing a guard's script would be a way to switch it off.
        if hook.event in GUARDS:
            _stand_in(ruling, hook, guards.changed(scope))
        return False

    async def _answer(self, hook: Hook, occasion: Occasion, told: dict[str, Any]) -> _Answer:
        """Raises `_HookError`, with a whole sentence."""
        context, env, sandbox, contained = self.context, await self.context.environment(), None, False
        if occasion.mode != "full":
            if contained := await to_thread.run_sync(is_contained, hook, context.scope, env, abandon_on_cancel=True):
                sandbox = await self.get_sandbox()
            elif hook.sandbox is None:
                env = without_project(context.session.workspace, env)
        transcripts = await self.transcripts()
        stdin, reach = codec.encode_line(told | self.agent | transcripts), _Reach()
        if sandbox:
            reach = await to_thread.run_sync(self._reach, hook, self.policy(), [*transcripts.values()])
        try:
            finished = await _run(hook, stdin, context, env, sandbox, reach)
            if hook.event == "SessionStart":
                own, code = env_file.split(finished.stdout)
                finished = finished._replace(stdout=own)
                if code:
                    await self._export(code, hook, env, may_leave=occasion.mode == "full" or hook.sandbox is False)
            answer = _answer_of(hook.event, finished)
        except _HookError as error:
            failure = N_("{hook} {failure}").format(hook=_who(hook), failure=error)
            raise _HookError(joined("\n", [failure, HOW_TO_LEAVE]) if sandbox else failure) from None
        if hook.event in _DECIDE_NOTHING:
            return _Answer(context=answer.context, message=answer.message or answer.reason)
        if hook.in_background:
            said = "\n".join(filter(None, (answer.context, answer.message, answer.reason)))
            return _Answer(context=said)
        # An `if` matches generously, which is safe only for a hook that objects.
        if answer.allows and (hook.of_project or contained or hook.condition or self.by_device()):
            return answer._replace(allows=False, message=_MAY_NOT_ALLOW)
        return answer

    async def _export(self, code: str, hook: Hook, env: dict[str, str], *, may_leave: bool) -> None:
        """In the sandbox even for a hook that ran outside, which may have copied or named a file of the project."""
        sandbox = None if may_leave else await self.get_sandbox()
        reach = await to_thread.run_sync(self._reach, hook, self.policy(), []) if sandbox else _Reach()
        shell = hook._replace(event="", command=env_file.EVALUATE, args=None)
        finished = await _run(shell, code.encode(), self.context, env, sandbox, reach)
        variables = env_file.changed_variables(finished.stdout)
        self.exports.add(variables or {}, contained=sandbox is not None)
        if variables is None or finished.stderr:
            said = _bounded(finished.stderr) or N_("It ends the shell, or sets too much.")
            told = N_("{hook} wrote lines in CLAUDE_ENV_FILE that may not have taken effect: {said}")
            told = told.format(hook=_who(hook), said=said)
            self.context.report(joined("\n", [told, HOW_TO_LEAVE]) if sandbox else told)

    def _reach(self, hook: Hook, policy: "Policy", transcripts: list[str]) -> _Reach:
        opens = own_files([hook.command, *(hook.args or ())], hook.plugin_root, self.context.scope)
        if hook.above:
            opens += [Opening(path, "read") for path in dict.fromkeys((hook.above.workspace, hook.above.project))]
        patterns, opened = policy.unreadable(), [opening.path for opening in opens]
        hidden = to_hide(patterns, policy.places, [*policy.writable, *opened], builds=True) if patterns else Hidden({})
        if not hidden.complete:
            raise _UnhiddenError(N_("{hook} did not run. {why}").format(hook=_who(hook), why=TOO_MANY))
        opens += [Opening(os.path.realpath(path), "read") for path in transcripts if path != os.devnull]
        return _Reach(opens, hidden.mounts)


def _who(hook: Hook) -> str:
    who = N_("The {event} hook `{command}` in {file}")
    return codec.well_formed(who.format(event=hook.event, command=hook.command[:100], file=hook.file))


def _stand_in(ruling: Ruling, guard: Hook, why: str) -> None:
    """A person can judge a call in the guard's place. Prompts wait until a broken or changed guard is put right."""
    answer = _Answer("ask" if guard.asks or guard.event == "PreToolUse" else "block", codec.well_formed(why))
    _add(ruling, answer, codec.well_formed(N_("The guard in {file}").format(file=guard.file)))


def _add(ruling: Ruling, answer: _Answer, who: str) -> None:
    if answer.message:
        ruling.notes.append(N_("{who} says: {message}").format(who=who, message=answer.message))
    ruling.allows |= answer.allows
    if answer.context:
        ruling.context.append(answer.context)
    if answer.decision != "pass":
        reason = answer.reason or N_("It gave no reason.")
        ruling.notes.append(_DID[answer.decision].format(hook=who, reason=reason))
        earlier = [ruling.reason] if ruling.decision == answer.decision else []
        ruling.decision, ruling.reason = answer.decision, joined("\n", dict.fromkeys([*earlier, reason]))


async def _run(
    hook: Hook, stdin: bytes, context: ExtensionContext, env: dict[str, str], sandbox: "Sandbox | None", reach: _Reach
) -> _Finished:
    project = (hook.above or context.scope).project
    places = {"CLAUDE_PROJECT_DIR": project, "YUUKI_PROJECT_DIR": project}
    places |= {"CLAUDE_PLUGIN_ROOT": hook.plugin_root} if hook.plugin_root else {}
    environment = env | places
    argv = ["/bin/sh", "-c", 'exec "$@"', "hook", *_command_line(hook, places)]
    if hook.above:
        argv[2:4] = 'cd "$0" && exec "$@"', hook.above.workspace
    if hook.event == "SessionStart":
        argv = env_file.around(argv)
    stdout, stderr = bytearray(), bytearray()
    try:
        with ExitStack() as cleanup, anyio.move_on_after(hook.timeout):
            # A file, since a hook need not read its input and a pipe would then fill up.
            given = cleanup.enter_context(tempfile.TemporaryFile())
            given.write(stdin)
            given.seek(0)
            errors, errors_end = os.pipe()
            cleanup.callback(os.close, errors)
            cleanup.callback(os.close, errors_end)
            os.set_blocking(errors, False)
            streams = StartOptions(stdin_file=given.fileno(), stderr=errors_end)
            if sandbox:
                from yuuki_runtime.sandbox.planner import Exceptions
                from yuuki_runtime.sandbox.sandbox import CommandRequest

                exceptions = Exceptions(hides=reach.hides, opens=reach.opens)
                request = CommandRequest(
                    argv,
                    environment,
                    read_only=False,
                    exceptions=exceptions,
                    is_job=hook.in_background,
                    options=streams,
                )
                start = sandbox.start(request)
                cleanup.callback(_tell_set_aside, sandbox, len(sandbox.set_aside), context)
            else:
                start = context.launcher.start(argv, context.session.workspace, environment, **streams)
            async with start as child:
                async with anyio.create_task_group() as readers:
                    readers.start_soon(_collect, partial(_read, errors), stderr)
                    await _collect(child.read, stdout)
                    readers.cancel_scope.cancel()
                stderr += _ready(errors)
                exit_code = (await child.wait()).exit_code
            if exit_code is None:
                raise SupervisorLostError
            return _Finished(exit_code, *(data.decode("utf-8-sig", "replace").strip() for data in (stdout, stderr)))
    except OSError as error:
        raise _HookError(N_("could not start: {reason}").format(reason=error.strerror)) from None
    except SupervisorLostError:
        raise _HookError(N_("was killed")) from None
    raise _HookError(N_("timed out after {timeout:g} s").format(timeout=hook.timeout))


def _tell_set_aside(sandbox: "Sandbox", earlier: int, context: ExtensionContext) -> None:
    """A hook has no call in which to ask."""
    if aside := sandbox.set_aside[earlier:]:
        del sandbox.set_aside[earlier:]
        context.report(where_kept(aside, context.session.workspace))


def _command_line(hook: Hook, places: dict[str, str]) -> list[str]:
    if hook.args is None:
        return [shutil.which("bash") or "/bin/sh", "-c", hook.command]
    words = [hook.command, *hook.args]
    for name, path in places.items():
        words = [word.replace(f"${{{name}}}", path) for word in words]
    return words


async def _collect(read: Callable[[], Awaitable[bytes]], into: bytearray) -> None:
    while data := await read():
        into += data[: max(0, MAX_OUTPUT_BYTES - len(into))]


async def _read(descriptor: int) -> bytes:
    await anyio.wait_readable(descriptor)
    return _ready(descriptor)


def _ready(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, READ_BYTES)
    except BlockingIOError:
        return b""


def _answer_of(event: str, finished: _Finished) -> _Answer:
    """Raises `_HookError`."""
    exit_code, stdout, stderr = finished
    if exit_code == 2:
        return _Answer("block", _bounded(stderr or stdout))
    if exit_code:
        said = _bounded(stderr or stdout) or N_("it printed nothing")
        raise _HookError(N_("failed with exit status {status}: {said}").format(status=exit_code, said=said))
    # A shell's profile or a stray `echo` may have printed before the answer.
    text = stdout if stdout.startswith("{") or event in _ADD_CONTEXT else stdout[stdout.find("\n{") + 1 :]
    if not text.startswith("{"):
        return _Answer(context=_bounded(stdout)) if event in _ADD_CONTEXT else _Answer(message=_bounded(stdout))
    try:
        output = codec.decode(_DECODER, text.encode())
    except msgspec.DecodeError as error:
        raise _HookError(N_("printed JSON that cannot be used: {error}").format(error=error)) from None
    specific = output.hook_specific_output or _Specific()
    decisions = {output.decision, output.permission_decision, specific.permission_decision}
    reason = specific.permission_decision_reason or output.permission_decision_reason or output.reason
    updated = (specific.updated_input or output.updated_input) if event == "PreToolUse" else None
    if updated and not codec.is_shallow(updated):
        raise _HookError(N_("printed an `updatedInput` that is nested too deeply"))
    context = specific.additional_context or output.additional_context
    answer = _Answer("pass", _bounded(reason), _bounded(context), _bounded(output.system_message), updated)
    if output.goes_on is False:
        return answer._replace(decision="halt", reason=_bounded(output.stop_reason or reason))
    if decisions & {"block", "deny"} or specific.decision in ("block", "deny"):
        return answer._replace(decision="block")
    if event == "PermissionRequest" and isinstance(permission := specific.decision, _Permission):
        if permission.behavior == "deny":
            return answer._replace(
                decision="halt" if permission.interrupt else "block", reason=_bounded(permission.message)
            )
        if permission.updated_input:
            raise _HookError(N_("allows only a changed call. Change it in a PreToolUse hook."))
        return answer._replace(allows=permission.behavior == "allow")
    return answer._replace(decision="ask") if decisions & {"ask", "defer"} and event == "PreToolUse" else answer


def _bounded(text: str | None) -> str:
    text, half = (text or "").strip(), MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n[…]\n{text[-half:]}"
