"""Takes a call from its name and arguments to a verdict and an action. Every call comes through here."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from yuuki_runtime.agent.commands import Commands
from yuuki_runtime.agent.gate import Gate
from yuuki_runtime.config.redaction import PLACEHOLDER
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import ToolSpec
from yuuki_runtime.protocol.needs import CallOut, Need, Verdict
from yuuki_runtime.system.network import Network
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.tools.base import (
    HIDDEN_KEY,
    Action,
    AnyTool,
    Delegate,
    Emit,
    Forwarded,
    Jobs,
    Sights,
    ToolContext,
    ToolError,
)

# Wraps an action so that what it changes can be undone.
Guard = Callable[[Need, Verdict, Action], Action]


class Prepared(NamedTuple):
    """A call that has had no effect yet. A refused one has no action."""

    need: Need
    verdict: Verdict
    action: Action | None


class Tools(Protocol):
    """The seam between the loop and the world. Calls of the `concurrent` tools may run together."""

    specs: Sequence[ToolSpec]
    concurrent: Collection[str]

    async def prepare(self, name: str, arguments: dict[str, Any], emit: Emit, sights: Sights | None) -> Prepared:
        """Raises `ToolError` for a call that cannot work."""


@dataclass(frozen=True, slots=True)
class Workbench:
    """What a session's calls work with."""

    workspace: Path
    launcher: Launcher
    seen: dict[str, str]
    jobs: Jobs
    commands: Callable[[Verdict], Commands]
    guard: Callable[[], Guard]
    network: Network
    delegate: Delegate


class Toolbox:
    def __init__(self, tools: Sequence[AnyTool], gate: Gate, bench: Workbench) -> None:
        self.specs: Sequence[ToolSpec] = [tool.spec for tool in tools]
        self.concurrent: Collection[str] = {tool.spec.name for tool in tools if tool.concurrent}
        self._tools = {tool.spec.name: tool for tool in tools}
        self._gate = gate
        self._bench = bench

    async def prepare(self, name: str, arguments: dict[str, Any], emit: Emit, sights: Sights | None) -> Prepared:
        tool, bench, policy = self._tools.get(name), self._bench, self._gate.policy()
        if tool is None:
            raise ToolError(f"There is no tool named {name!r}. The tools are: {', '.join(self._tools)}.")
        args = tool.parse(arguments)
        if isinstance(args, Forwarded):
            tool, arguments = args
            name, args = tool.spec.name, tool.parse(arguments)
        ctx = ToolContext(bench.workspace, bench.launcher, bench.jobs, bench.seen, emit, sights)
        ctx.network, ctx.delegate = bench.network, bench.delegate
        need = tool.need(args, ctx)
        # Another program's tool may write files too.
        if isinstance(need, CallOut) and not tool.concurrent and PLACEHOLDER in codec.encode(arguments).decode():
            raise ToolError(f"The call was not made. {HIDDEN_KEY}")
        verdict = await self._gate.judge(name, need)
        if verdict.decision == "deny":
            return Prepared(need, verdict, None)
        commands = bench.commands(verdict)
        # A file can hold a secret that only the login shell tells of.
        await commands.environment()
        ctx.may_read, ctx.commands = self._gate.readable(policy, need), commands
        action = await tool.prepare(args, ctx)
        # A concurrent tool only reads, and the guard could not tell its call from its neighbours.
        harmless = tool.concurrent and isinstance(need, CallOut)
        return Prepared(need, verdict, action if harmless else bench.guard()(need, verdict, action))
