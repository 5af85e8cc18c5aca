"""What a session's servers have for it at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.extensions.definitions import Server as Definition
from yuuki_runtime.extensions.mcp import on_demand
from yuuki_runtime.extensions.mcp.caller import Caller
from yuuki_runtime.extensions.mcp.config import ServerError
from yuuki_runtime.extensions.mcp.pool import Pool, wait_for
from yuuki_runtime.extensions.mcp.prompts import prompts_of
from yuuki_runtime.extensions.mcp.server import Ground, Server
from yuuki_runtime.extensions.mcp.tools import McpTool, tools_of
from yuuki_runtime.extensions.prompts.base import Prompt
from yuuki_runtime.extensions.source import Offer, Site
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.results import ListedMcpServer
from yuuki_runtime.tools.base import FORWARDER

STARTING = "is still starting. Its tools join the first run after it is ready."


@dataclass(frozen=True, slots=True)
class Offering:
    site: Site
    servers: list[Server]
    broken: list[tuple[Definition, ServerError]]
    disabled: list[Definition]

    def offer(self) -> Offer:
        self._report()
        known = [(server, server.catalogue) for server in self.servers if server.catalogue]
        tools = [tool for server in self.servers for tool in self._tools(server)]
        self.site.own_names |= {tool.spec.name: tool.own_name for tool in tools}
        instructions = [
            f"The MCP server {server.name!r} says about its tools:\n{well_formed(catalogue.instructions)}"
            for server, catalogue in known
            if catalogue.instructions
        ]
        # A host that names the session's tools gets exactly those.
        if self.site.wants(FORWARDER) and on_demand.are_too_many(tools, self.site.settings.mcp):
            return Offer(on_demand.stand_ins(tools), instructions)
        return Offer(tools, instructions)

    def prompts(self) -> list[Prompt]:
        return [prompt for server in self.servers for prompt in prompts_of(server, partial(self._new_caller, server))]

    def listed(self) -> list[ListedMcpServer]:
        broken = [ListedMcpServer(x.name, x.file, "failed", problem=_sentence(x, str(why))) for x, why in self.broken]
        disabled = [ListedMcpServer(x.name, x.file, "disabled") for x in self.disabled]
        return KNOWN.redact_value(sorted([*map(self._listed, self.servers), *broken, *disabled], key=lambda x: x.name))

    def _listed(self, server: Server) -> ListedMcpServer:
        stated, catalogue = server.stated, server.catalogue
        return ListedMcpServer(
            stated.name,
            stated.file,
            server.status,
            server.config.transport,
            catalogue.protocol if catalogue else None,
            len(self._tools(server)),
            len(catalogue.prompts) if catalogue else 0,
            _sentence(stated, server.problem) if server.problem else None,
            [_sentence(stated, warning) for warning in self._warnings(server)],
        )

    def _report(self) -> None:
        for stated, error in self.broken:
            self.site.report(_sentence(stated, str(error)))
        for server in self.servers:
            state = server.problem or ("" if server.catalogue else STARTING)
            for text in filter(None, [state, *self._warnings(server)]):
                self.site.report(_sentence(server.stated, text))

    def _tools(self, server: Server) -> list[McpTool]:
        return [tool for name, tool in self._all_tools(server).items() if server.config.offers(name)]

    def _all_tools(self, server: Server) -> dict[str, McpTool]:
        """By the name that the server gives each."""
        tools = tools_of(server, server.catalogue, partial(self._new_caller, server)) if server.catalogue else []
        return {tool.own_name.removeprefix(f"mcp__{server.name}__"): tool for tool in tools}

    def _warnings(self, server: Server) -> list[str]:
        config = server.config
        warnings = [f"has keys that have no effect in Yuuki: {_quoted(config.ignored)}."] if config.ignored else []
        if not server.catalogue:
            return warnings
        # A misspelt name in `disabled_tools` would leave the tool on.
        named = {*(config.enabled_tools or ()), *config.disabled_tools}
        if named and (absent := sorted(named - self._all_tools(server).keys())):
            warnings.append(f"has no tool {_quoted(absent)}, which its `enabled_tools` or `disabled_tools` names.")
        return warnings + server.catalogue.warnings

    def _new_caller(self, server: Server) -> Caller:
        seconds = server.config.tool_timeout_sec or self.site.settings.mcp.call_timeout
        return Caller(self.site.session.id, self.site.ask, seconds)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)[:2000]


def _sentence(stated: Definition, rest: str) -> str:
    return well_formed(f"The MCP server {stated.name!r} (from {stated.file}) {rest}")


async def gather(pool: Pool, site: Site, definitions: Sequence[Definition]) -> Offering:
    """Starts those whose tools are not known yet. The others start with their next call."""
    environment = await site.environment() if definitions else {}
    ground = Ground(site.home, site.session.workspace, environment, site.launcher, site.settings.mcp)
    servers, broken, disabled = pool.take(site.session.id or ground.workspace, definitions, ground)
    for server in servers:
        if server.catalogue is None:
            server.start()
    await wait_for(servers)
    return Offering(site, servers, broken, disabled)
