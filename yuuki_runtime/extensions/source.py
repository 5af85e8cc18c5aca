"""What a source of tools and text is given as a run begins, and what it offers."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.protocol.records import Session
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.tools.base import AnyTool

if TYPE_CHECKING:
    from yuuki_runtime.extensions.definitions import Definitions


@dataclass(slots=True)
class Site:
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
    ask: Callable[[str, list[str]], Awaitable[str | None]]
    # The MCP servers that the host gave, by name. They may hold secrets.
    host_servers: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    # MCP tools' names as their servers spell them, by the names that a model gets.
    own_names: dict[str, str] = field(default_factory=dict)
    # Kept by `definitions_at`. Each run gets a new site.
    definitions: "Definitions | None" = None

    def wants(self, tool: str) -> bool:
        return self.options.tools is None or tool in self.options.tools


class Offer(NamedTuple):
    """Both go into every request, so their order must not depend on timing."""

    tools: Sequence[AnyTool] = ()
    instructions: Sequence[str] = ()
    # Real paths that may be read unasked, also by sandboxed commands. Secrets in them stay secret.
    readable: Sequence[str] = ()


def tools_among(offers: Sequence[Offer], site: Site) -> list[AnyTool]:
    """Those that the session may have. A later one never replaces an earlier one of its name."""
    tools: dict[str, AnyTool] = {}
    for tool in (tool for offer in offers for tool in offer.tools if site.wants(tool.spec.name)):
        if tools.setdefault(tool.spec.name, tool) is not tool:
            site.report(f"A second tool named {tool.spec.name} is left out.")
    return list(tools.values())


class Source(Protocol):
    """One per process. With nothing set up, `offer` looks at a few paths and imports nothing."""

    async def offer(self, site: Site) -> Offer: ...

    async def aclose(self) -> None: ...
