"""What a source of tools and text is given as a run begins, and what it offers."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from anyio import to_thread

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.extensions.definitions import Definitions, Scope, scope_of
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.commands import SessionOptions, UsedFile
from yuuki_runtime.protocol.records import Session
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.repository import from_repository_root
from yuuki_runtime.tools.base import AnyTool

if TYPE_CHECKING:
    from yuuki_runtime.extensions.containment import GetSandbox
    from yuuki_runtime.policy.rules import Rule


@dataclass(slots=True)
class ExtensionContext:
    """Each run gets a new one."""

    home: Home
    session: Session
    options: SessionOptions
    settings: Settings
    places: Places
    launcher: Launcher
    # The user's environment, without providers' keys.
    environment: Callable[[], Awaitable[dict[str, str]]]
    # Tells hosts of something broken, by name and file. The same text is told once while a session is open.
    report: Callable[[str], None]
    # Asks a person, with choices. None if they dismiss it or nobody is there.
    ask: Callable[[str, list[str]], Coroutine[Any, Any, str | None]]
    # The MCP servers that the host gave, by name. They may hold secrets.
    host_servers: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    # MCP tools' names as their servers spell them, by the names that a model gets.
    own_names: dict[str, str] = field(default_factory=dict)
    # The server of each of those tools, by the same names.
    servers_of_tools: dict[str, str] = field(default_factory=dict)
    # Makes a sandbox for an MCP server. Not set in `full` mode.
    server_sandbox: "GetSandbox | None" = None
    # Whether a deny or ask rule keeps this path from the model.
    is_denied: Callable[[str], bool] = lambda path: False
    # The deny rules of Claude Code's settings.
    imported_deny: "Sequence[Rule]" = ()
    # The real paths in the repository, outside the workspace, that this run's skills and commands have named.
    included: tuple[str, ...] = ()
    # By their paths. `use_file` adds one, and is not set outside a run.
    used_files: dict[str, UsedFile] = field(default_factory=dict)
    use_file: "Callable[[ExtensionContext, UsedFile], Awaitable[None]] | None" = None
    # The files of those that the model may load.
    skills_with_hooks: Sequence[str] = ()
    # From the repository's root down to the workspace.
    folders: list[str] = field(init=False)
    _definitions: Definitions | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.folders = from_repository_root(self.places.workspace)

    @property
    def scope(self) -> Scope:
        return scope_of(self.home, self.session.workspace, self.session.project, self.session.id)

    async def definitions(self) -> Definitions:
        """Only the trusted ones, found once. A hook or a server is checked again as it starts."""
        if self._definitions is None:
            scope = self.scope
            if self.settings.mcp_servers or scope.has_files:
                from yuuki_runtime.extensions.trust.check import trusted

                self._definitions = await to_thread.run_sync(trusted, scope, self.settings, abandon_on_cancel=True)
            else:
                self._definitions = Definitions()
            for problem in self._definitions.problems:
                self.report(problem)
        return self._definitions

    def rule_against(self, kind: Literal["agent", "skill", "snippet"], name: str) -> "Rule | None":
        """A rule may name a plugin's agent or skill without its prefix."""
        names = name.casefold(), name.casefold().rpartition(":")[2]
        rules = (rule for rule in self.imported_deny if rule.kind == kind)
        return next((rule for rule in rules if any(fnmatchcase(x, rule.pattern.casefold()) for x in names)), None)

    def wants(self, tool: str) -> bool:
        tools, agent = self.options.tools, self.options.agent
        return (tools is None or tool in tools) and (agent is None or agent.has(tool))


class Offer(NamedTuple):
    """Both go into every request, so their order must not depend on timing."""

    tools: Sequence[AnyTool] = ()
    instructions: Sequence[str] = ()
    # Real paths that may be read unasked, also by sandboxed commands. Secrets in them stay secret.
    readable: Sequence[str] = ()


def tools_among(offers: Sequence[Offer], context: ExtensionContext) -> list[AnyTool]:
    """Those that the session may have. A later one never replaces an earlier one of its name."""
    tools: dict[str, AnyTool] = {}
    for tool in (tool for offer in offers for tool in offer.tools if context.wants(tool.spec.name)):
        if tools.setdefault(tool.spec.name, tool) is not tool:
            context.report(N_("A second tool named {name} is left out.").format(name=tool.spec.name))
    return list(tools.values())


class Source(Protocol):
    """One per process. With nothing set up, `offer` looks at a few paths and imports nothing."""

    async def offer(self, context: ExtensionContext) -> Offer: ...

    async def aclose(self) -> None: ...
