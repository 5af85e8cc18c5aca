"""Starts a call's processes where its verdict says that they run."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from yuuki_runtime.protocol.needs import Verdict
from yuuki_runtime.system.git import find_git, inert_environment, without_libraries_of
from yuuki_runtime.system.processes import Child, Launcher
from yuuki_runtime.system.sandbox.blame import Outcome, Remarks
from yuuki_runtime.tools.base import Start, ToolError

if TYPE_CHECKING:
    from yuuki_runtime.system.sandbox.sandbox import Sandbox


@dataclass(frozen=True, slots=True)
class Commands:
    launcher: Launcher
    workspace: str
    environment: Callable[[], Awaitable[dict[str, str]]]
    sandbox: "Callable[[], Sandbox]"
    verdict: Verdict

    @property
    def sandboxed(self) -> bool:
        return self.verdict.sandboxed

    @asynccontextmanager
    async def start(self, argv: Sequence[str]) -> AsyncIterator[Child]:
        env = await self.environment()
        if self.verdict.read_only:
            # The verdict is about the system's programs, not about ones of the same name that the project ships.
            folders = (folder for folder in env.get("PATH", os.defpath).split(":") if os.path.isabs(folder))
            env = env | {"PATH": ":".join(f for f in folders if not f"{f}/".startswith(f"{self.workspace}/"))}
            if not self.sandboxed:
                env = without_libraries_of(self.workspace, env)
        if self.verdict.inert_git:
            env = await inert_environment(self.launcher, self.workspace, env)
        async with self._start(argv, env) as child:
            yield child

    async def inert_git(self) -> Start:
        env = await inert_environment(self.launcher, self.workspace, await self.environment())
        if not (git := find_git(self.workspace, env)):
            raise ToolError("git is not installed, or not on the PATH.")
        return lambda arguments: self._start([git, *arguments], env)

    def _start(self, argv: Sequence[str], env: dict[str, str]) -> AbstractAsyncContextManager[Child]:
        if self.sandboxed:
            return self.sandbox().start(argv, env, read_only=self.verdict.read_only, unlocks=self.verdict.unlocks)
        return self.launcher.start(argv, self.workspace, env)

    def remarks(self, outcome: Outcome) -> Remarks:
        return self.sandbox().remarks(outcome, read_only=self.verdict.read_only) if self.sandboxed else Remarks()
