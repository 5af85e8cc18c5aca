"""Starts a call's processes where its verdict says that they run."""

import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Protocol

from anyio import to_thread
from anyio.abc import ByteStream

from yuuki_runtime.protocol.needs import Verdict
from yuuki_runtime.sandbox.remarks import CommandOutcome, Remarks
from yuuki_runtime.system.exports import Exports
from yuuki_runtime.system.git import find_git, inert_environment, with_readable_names, without_libraries_of
from yuuki_runtime.system.processes import Child, Launcher
from yuuki_runtime.system.pseudo_terminal import VARIABLES, PseudoTerminal
from yuuki_runtime.tools.base import Start, ToolError

if TYPE_CHECKING:
    from yuuki_runtime.sandbox.sandbox import Sandbox

# A Mac has only bash 3.2 in /bin, so a newer one comes first.
BASH_FOLDERS = "/opt/homebrew/bin:/usr/local/bin:/opt/local/bin:/usr/bin:/bin"
_VARIES_BY_VERSION = re.compile(r"[$<>]\(|&>>|\|&")
_NO_BASH = "The command was not run, since there is no bash and another shell would read it differently. Install bash."
_MISREAD = (
    "The command was not run, since this machine's bash 3.2 could misread it. Put the text of a here-document in a "
    "file with write_file instead of inside $(...), as for `git commit -F FILE`, and write `>>FILE 2>&1` for `&>>`."
)


@cache
def find_bash() -> str | None:
    # On some systems, such as NixOS, /bin/sh is the only bash at a fixed path.
    return shutil.which("bash", path=BASH_FOLDERS) or ("/bin/sh" if bash_version("/bin/sh") else None)


@cache
def bash_version(shell: str) -> int:
    """The major version, or 0 for another shell."""
    probe = [shell, "-c", "echo ${BASH_VERSION%%.*}"]
    return int(subprocess.run(probe, env={}, stdin=subprocess.DEVNULL, capture_output=True).stdout.strip() or 0)


def _for_this_version(bash: str, command: str) -> str:
    if bash_version(bash) >= 4:
        return command
    from yuuki_runtime.policy.shell.old_bash import MisreadError, for_old_bash

    try:
        return for_old_bash(command)
    except MisreadError:
        raise ToolError(_MISREAD) from None


class Outbound(Protocol):
    """A call's `Connections`, which need the whole run and so cannot be imported here."""

    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def any_failed(self) -> bool: ...
    @property
    def variables(self) -> dict[str, str]: ...
    def begin(self) -> None: ...
    def as_job(self, emit: Callable[[str], object]) -> None: ...
    def timeout(self, seconds: float | None) -> AbstractContextManager[None]: ...
    def watching(self, child: Child) -> AbstractAsyncContextManager[None]: ...
    async def connect(self, host: str, port: int, url: str) -> ByteStream: ...
    async def granted_ports(self, ports: Collection[int]) -> dict[int, str]: ...
    def tell(self, note: str) -> None: ...


@dataclass(frozen=True, slots=True)
class CommandRunner:
    launcher: Launcher
    workspace: str
    environment: Callable[[], Awaitable[dict[str, str]]]
    sandbox: "Callable[[], Sandbox]"
    verdict: Verdict
    # Tells the user that the sandbox has repaired a repository.
    announce: Callable[[str], object]
    connections: Outbound
    exports: Exports = field(default_factory=Exports)

    @property
    def sandboxed(self) -> bool:
        return self.verdict.sandboxed

    @asynccontextmanager
    async def start(
        self, argv: Sequence[str], *, is_job: bool = False, terminal: PseudoTerminal | None = None, folder: str = ""
    ) -> AsyncIterator[Child]:
        self.connections.begin()
        env = self.exports.added_to(await self.environment())
        if self.sandboxed:
            env = self.connections.variables | env
            # A variable can make a program run code, which must not reach what was opened for this command alone.
            if not (self.verdict.unlocks or self.verdict.opens):
                argv = self.exports.inside_sandbox(argv, with_path=not self.verdict.read_only)
        if terminal:
            env = env | VARIABLES
        if terminal or re.search(r"\bgit\b", argv[-1]):
            env = await with_readable_names(self.launcher, self.workspace, folder, env)
        if self.verdict.read_only:
            # The verdict is about the system's programs, not about ones of the same name that the project ships.
            folders = (folder for folder in env.get("PATH", os.defpath).split(":") if os.path.isabs(folder))
            env = env | {"PATH": ":".join(f for f in folders if not f"{f}/".startswith(f"{self.workspace}/"))}
            if not self.sandboxed:
                env = without_libraries_of(self.workspace, env)
        if self.verdict.inert_git:
            env = await inert_environment(self.launcher, self.workspace, env)
        async with (
            self._start(argv, env, is_job, terminal) as child,
            # Only a sandboxed command's connections are ever put to the user.
            self.connections.watching(child) if self.sandboxed else nullcontext(),
        ):
            yield child

    async def in_bash(self, command: str, folder: str = "") -> list[str]:
        if not (bash := find_bash()):
            raise ToolError(_NO_BASH)
        if _VARIES_BY_VERSION.search(command):
            command = await to_thread.run_sync(_for_this_version, bash, command, abandon_on_cancel=True)
        # The folder is entered inside the sandbox, as the command sees it. With -p that shell reads no start-up file.
        enter = [bash, "-pc", 'cd -- "$1" && shift && exec "$@"', "bash", os.path.join(self.workspace, folder)]
        return [*(enter if folder else ()), bash, "-c", command]

    async def inert_git(self) -> Start:
        env = await inert_environment(self.launcher, self.workspace, await self.environment())
        if not (git := find_git(self.workspace, env)):
            raise ToolError("git is not installed, or not on the PATH.")
        return lambda arguments: self._start([git, *arguments], env)

    def _start(
        self, argv: Sequence[str], env: dict[str, str], is_job: bool = False, terminal: PseudoTerminal | None = None
    ) -> AbstractAsyncContextManager[Child]:
        if self.sandboxed:
            from yuuki_runtime.sandbox.planner import Exceptions
            from yuuki_runtime.sandbox.ports import PortAccess
            from yuuki_runtime.sandbox.sandbox import CommandRequest

            verdict, outbound = self.verdict, self.connections
            request = CommandRequest(
                argv,
                env,
                read_only=verdict.read_only,
                exceptions=Exceptions(verdict.unlocks, verdict.hides, verdict.opens, verdict.protects),
                is_job=is_job,
                options={"terminal": terminal} if terminal else None,
                names_hosts=bool(verdict.hosts),
                announce=self.announce,
                access=PortAccess(outbound.connect, outbound.granted_ports, outbound.tell, self.announce),
            )
            return self.sandbox().start(request)
        return self.launcher.start(argv, self.workspace, env, terminal=terminal)

    async def learn_new_secrets(self) -> None:
        if self.sandboxed:
            await self.sandbox().learn_new_secrets()

    def remarks(self, outcome: CommandOutcome) -> Remarks:
        found = self.sandbox().remarks(outcome, read_only=self.verdict.read_only) if self.sandboxed else Remarks()
        # What the proxy saw is better than a guess from the output.
        cause = None if self.connections.any_failed and not found.half_done else found.cause
        return found._replace(cause=cause, notes=(*self.connections.notes, *found.notes))
