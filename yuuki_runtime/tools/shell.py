import os
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Annotated

import anyio
import msgspec
from msgspec import Meta

from yuuki_runtime.config.redaction import PLACEHOLDER
from yuuki_runtime.protocol.displays import CommandDisplay
from yuuki_runtime.protocol.needs import RunCommand
from yuuki_runtime.sandbox.remarks import CommandOutcome, Remarks
from yuuki_runtime.system.processes import OBSERVATION, ProcessExit
from yuuki_runtime.system.pseudo_terminal import PseudoTerminal
from yuuki_runtime.tools.base import (
    HIDDEN_KEY,
    Action,
    Arguments,
    Emit,
    ToolContext,
    ToolError,
    ToolResult,
    staged_tool,
)
from yuuki_runtime.tools.console import Console
from yuuki_runtime.tools.job import job_result

# Linux refuses a longer argument.
MAX_COMMAND_BYTES = 128 * 1024 - 1
DEFAULT_SECONDS = 120
# A job's start returns after the first of these, or after the second in silence once it has printed.
JOB_START_SECONDS, JOB_QUIET_SECONDS = 2.0, 0.5
# The silence after which a command in a terminal is taken to wait for input, though it shows no prompt.
TTY_QUIET_SECONDS = 5.0

_Names = Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(max_length=20)]


class ExtraAccess(Arguments, frozen=True):
    hosts: _Names = msgspec.field(default_factory=list)
    read: _Names = msgspec.field(default_factory=list)
    write: _Names = msgspec.field(default_factory=list)


class ShellArgs(Arguments, frozen=True):
    command: Annotated[str, Meta(min_length=1)]
    cwd: Annotated[str, Meta(description="The folder to run it in.")] = ""
    timeout: Annotated[float, Meta(ge=0, le=86_400, description="Seconds; 120 unless in the background.")] = 0
    background: Annotated[bool, Meta(description="For a server or long work; follow it with the job tool.")] = False
    tty: Annotated[
        bool, Meta(description="For a REPL, debugger or prompt: returns when it waits; type with the job tool.")
    ] = False
    access: Annotated[
        ExtraAccess, Meta(description="Ask the user for hosts, folders or a hidden file such as .env, in the sandbox.")
    ] = msgspec.field(default_factory=ExtraAccess)
    unsandboxed: Annotated[bool, Meta(description="Ask to leave the sandbox. Only if access cannot do.")] = False

    @property
    def seconds(self) -> float | None:
        """After which it is ended. A session in a terminal lasts, and its `timeout` only limits the call."""
        if self.background:
            return self.timeout or None
        return None if self.tty else self.timeout or DEFAULT_SECONDS


def _runs_command(args: ShellArgs, ctx: ToolContext) -> RunCommand:
    if "\0" in args.command:
        raise ToolError("A command cannot hold a NUL character.")
    if len(args.command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError("The command is longer than 128 KiB. Put it in a file with write_file and run that.")
    if PLACEHOLDER in args.command:
        raise ToolError(f"The command was not run. {HIDDEN_KEY}")
    access, folder = args.access, args.cwd and ctx.shown_folder(str(ctx.resolve(args.cwd)))
    read, write = (tuple(str(ctx.resolve(path)) for path in paths) for paths in (access.read, access.write))
    return RunCommand(args.command, args.unsandboxed, tuple(access.hosts), read, write, cwd=folder)


@staged_tool(_runs_command)
async def shell(args: ShellArgs, ctx: ToolContext) -> Action:
    """Run a bash command in the workspace and return its output and exit status. Each call is a new shell, with no
    stdin unless tty. Whatever it leaves running is ended when it returns. The system prompt says whether it
    runs in a sandbox, and what that allows."""
    need = _runs_command(args, ctx)
    if need.cwd and not os.path.isdir(ctx.resolve(args.cwd)):
        raise ToolError(f"The command was not run: cwd {args.cwd!r} is not a folder. It starts at {ctx.workspace}.")
    argv = await ctx.commands.in_bash(args.command, need.cwd)
    preview = CommandDisplay(command=need.line, sandboxed=ctx.commands.sandboxed)
    console = Console(need, sandboxed=ctx.commands.sandboxed, has_terminal=args.tty)

    async def in_foreground() -> ToolResult:
        ending, remarks = await _execute(argv, args, ctx, console, ctx.emit)
        display = msgspec.structs.replace(preview, exit_code=ending.exit_code, timed_out=ending.exit_code is None)
        status = [f"[Exit status {ending.exit_code}]"] if ending.exit_code else []
        text = "\n".join(_notes(args, ending, remarks) + status)
        return ToolResult(text, display, failed=ending.exit_code != 0 or remarks.half_done)

    async def in_background() -> ToolResult:
        number = ctx.jobs.start(need.line, partial(_job, argv, args, ctx, console), console)
        if args.background:
            await console.settle(JOB_START_SECONDS, quiet=JOB_QUIET_SECONDS, or_listening=True)
        else:
            await console.settle(min(args.timeout or TTY_QUIET_SECONDS, TTY_QUIET_SECONDS))
            if console.tail:
                rest = (args.timeout or DEFAULT_SECONDS) - TTY_QUIET_SECONDS
                await console.settle(rest, quiet=TTY_QUIET_SECONDS)
        result = await job_result(number, ctx)
        assert isinstance(result.display, CommandDisplay)
        exit_code = result.display.exit_code
        return replace(result, display=msgspec.structs.replace(preview, exit_code=exit_code), failed=bool(exit_code))

    return Action(in_background if args.background or args.tty else in_foreground, preview)


async def _job(argv: list[str], args: ShellArgs, ctx: ToolContext, console: Console, emit: Emit) -> int | None:
    # It outlives its call, and with that the call's interest in it.
    OBSERVATION.set(None)
    ctx.commands.connections.as_job(emit)
    try:
        ending, remarks = await _execute(argv, args, ctx, console, emit)
    finally:
        console.has_ended = True
    emit("".join(f"\n{note}" for note in _notes(args, ending, remarks)))
    return ending.exit_code


async def _execute(
    argv: list[str], args: ShellArgs, ctx: ToolContext, console: Console, emit: Emit
) -> tuple[ProcessExit, Remarks]:
    is_job, folder = args.background or args.tty, console.need.cwd
    before_output = ctx.commands.learn_new_secrets if is_job else None
    with closing(PseudoTerminal()) if args.tty else nullcontext() as console.terminal:
        async with ctx.commands.start(argv, is_job=is_job, terminal=console.terminal, folder=folder) as child:
            try:
                with ctx.commands.connections.timeout(args.seconds):
                    await console.relay(child, emit, before_output)
            finally:
                # What it printed before a timeout or a cancel is part of the record.
                with anyio.CancelScope(shield=True):
                    await child.stop()
                    await console.relay(child, emit, before_output)
            ending = await child.wait()
    if not ctx.commands.sandboxed and ctx.temp and (note := ctx.temp.left_behind(args.command)):
        return ending, Remarks(notes=(note,))
    return ending, ctx.commands.remarks(CommandOutcome(args.command, console.tail, ending.exit_code))


def _notes(args: ShellArgs, ending: ProcessExit, remarks: Remarks) -> list[str]:
    notes = [f"[{note}]" for note in remarks.notes]
    if remarks.cause:
        notes.append(f"[{remarks.cause} If nothing narrower will do, run it again with unsandboxed=true.]")
    if ending.exit_code is None:
        return [*notes, f"[Timed out after {args.seconds:g} s and was ended. Pass a larger timeout if it needs one.]"]
    if ending.ended:
        notes.append(f"[It left {ending.ended} process(es) running; they were ended. Use background=true to keep one.]")
    return notes
