"""Equips a run with its model, tools and policy. Importing this loads all that a first request needs."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from yuuki_runtime.agent.commands import Commands
from yuuki_runtime.agent.context import Equipment
from yuuki_runtime.agent.gate import Gate
from yuuki_runtime.agent.instructions import instruction_files
from yuuki_runtime.agent.jobs import SessionJobs
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.prompt import system_prompt
from yuuki_runtime.agent.review import review
from yuuki_runtime.agent.runner import Runner
from yuuki_runtime.agent.toolbox import Guard, Toolbox, Workbench
from yuuki_runtime.config.ambient import for_child
from yuuki_runtime.config.credentials import credentials_of
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.live import LiveSession
from yuuki_runtime.engine.permissions import claude_rules, policy_of, session_places
from yuuki_runtime.engine.settings import resolve_workspace, settings_in
from yuuki_runtime.engine.site import ask, report
from yuuki_runtime.engine.sources import all_sources
from yuuki_runtime.engine.unstored import FORGOTTEN
from yuuki_runtime.extensions.definitions import definitions_at
from yuuki_runtime.extensions.mcp.source import McpServers
from yuuki_runtime.extensions.prompts.base import Prompt, all_prompts, expansion
from yuuki_runtime.extensions.source import Offer, Site, tools_among
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.protocol.records import Mode, Session
from yuuki_runtime.providers.catalogue import key_names
from yuuki_runtime.providers.models import Models
from yuuki_runtime.system.environment import Environments
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.tools.base import Assignment, Emit, ToolResult
from yuuki_runtime.tools.registry import NOT_FOR_SUBAGENTS, TOOLS

if TYPE_CHECKING:
    from yuuki_runtime.agent.hooks import Hooks
    from yuuki_runtime.policy.policy import Policy
    from yuuki_runtime.system.sandbox.sandbox import Sandbox, Sandboxes


class Outfitter:
    def __init__(self, home: Home) -> None:
        self.launcher = Launcher()
        self._home = home
        self.credentials = credentials_of(home)
        self.models = Models(home, self.launcher, self.credentials)
        self.mcp = McpServers()
        self._sources = all_sources(self.mcp)
        self._environments = Environments(self.launcher, for_child)
        self._sandboxes: Sandboxes | None = None

    def runner(self, live: LiveSession, journal: Journal, attended: Callable[[], bool]) -> Runner:
        jobs = SessionJobs(journal, partial(live.sessions.hold_during, live, background=True))
        return Runner(journal, lambda: self.equip(live, journal), attended, jobs)

    async def aclose(self) -> None:
        for source in self._sources:
            await source.aclose()
        await self.models.aclose()
        if self._sandboxes:
            await self._sandboxes.aclose()
        self.launcher.close()

    async def equip(self, live: LiveSession, journal: Journal) -> Equipment:
        session, runner, options = journal.session, live.runner, await live.options()
        assert runner and runner.active and session.model
        effective = settings_in(self._home, session.workspace, session.project)
        imported = claude_rules(session.workspace, session.worktree)
        settings, places = effective.settings, imported.guarded_in(session_places(self._home, session, options))
        for problem in imported.problems:
            report(live, journal, problem)
        model = self.models.get(session.model, settings)

        @cache
        def policy_in(mode: Mode) -> "Policy":
            return policy_of(effective, places, mode, options, imported)

        reviewer = None
        if settings.review:
            judge = self.models.get(settings.review.model or session.model, settings)
            reviewer = partial(review, judge, settings.review.allow_low_risk, session.workspace)
        gate = Gate(
            journal, lambda: policy_in(journal.session.mode), self._has_sandbox, reviewer, runner.is_directed_by_device
        )
        given = live.given
        environment = partial(self._environments.for_command, given.env, key_names(settings), session.workspace)
        hosts = partial(report, live, journal), partial(ask, live, journal)
        servers = given.mcp_servers
        if live.sessions.unstored.take_loss(live.id):
            report(live, journal, FORGOTTEN)
        site = Site(
            self._home, session, options, settings, places, self.launcher, environment, *hosts, host_servers=servers
        )
        offers = [Offer(TOOLS), *[await source.offer(site) for source in self._sources]]
        # A sub-agent's prompt is a model's words, which must not call up what only the user may.
        if not live.parent:
            places = places.opening(path for offer in offers for path in offer.readable)
        sandbox = partial(self._sandbox, live, places, settings)
        commands = partial(Commands, self.launcher, session.workspace, environment, sandbox)
        guard = cache(partial(self._undo_guard, journal, places))
        delegate = partial(self._delegate, live)
        bench = Workbench(
            Path(session.workspace),
            self.launcher,
            live.seen_files,
            runner.jobs,
            commands,
            guard,
            self.models.network,
            delegate,
        )
        # A sub-agent's prompt is a model's, and some prompts are for people only.
        if not live.parent:
            await runner.expand_prompt(lambda text: expansion(text, self._sources, site))
        tools = tools_among(offers, site)
        if live.parent:
            tools = [tool for tool in tools if tool.spec.name not in NOT_FOR_SUBAGENTS]
        elif desk := live.sessions.desk_of(live):
            tools = list({tool.spec.name: tool for tool in (*tools, *desk.tools(journal))}.values())
        instructions = [
            *instruction_files(self._home.config, session.workspace, places.is_secret, site.report),
            *(text for offer in offers for text in offer.instructions),
            options.instructions,
        ]
        toolbox, system = Toolbox(tools, gate, bench), KNOWN.redact(system_prompt(session, instructions))
        prefix = zlib.crc32(system.encode() + codec.encode(toolbox.specs))
        settings = replace(settings, budget=settings.budget.within(options.budget))
        return Equipment(model, toolbox, system, settings, prefix, hooks=await self._hooks(site, live))

    async def prompts(self, site: Site) -> dict[str, Prompt]:
        """What `/name` can call for."""
        return await all_prompts(self._sources, site)

    def site_without_run(
        self,
        session: Session,
        options: SessionOptions,
        report: Callable[[str], None],
        env: Mapping[str, str],
        servers: Mapping[str, dict[str, Any]],
    ) -> Site:
        """Nobody can be asked anything."""

        async def nobody(text: str, choices: list[str]) -> None:
            return None

        settings = settings_in(self._home, session.workspace, session.project).settings
        environment = partial(self._environments.for_command, env, key_names(settings), session.workspace)
        places = session_places(self._home, session, options)
        return Site(
            self._home,
            session,
            options,
            settings,
            places,
            self.launcher,
            environment,
            report,
            nobody,
            host_servers=servers,
        )

    async def _delegate(self, live: LiveSession, tasks: Sequence[Assignment], emit: Emit) -> ToolResult:
        from yuuki_runtime.engine.subagents.delegation import Delegation

        return await Delegation(self, self._home, live).run(tasks, emit)

    async def _hooks(self, site: Site, live: LiveSession) -> "Hooks | None":
        # A sub-agent's prompt and answer are not the user's, but its calls are guarded like any other.
        hooks = [x for x in (await definitions_at(site)).hooks if not live.parent or x.event.endswith("ToolUse")]
        if not hooks:
            return None
        from yuuki_runtime.agent.hooks import Hooks
        from yuuki_runtime.extensions.hooks.panel import consult

        return Hooks({hook.event for hook in hooks}, partial(consult, hooks, site))

    def _undo_guard(self, journal: Journal, places: Places) -> Guard:
        from yuuki_runtime.agent.undo.guard import UndoGuard

        return UndoGuard(journal, places, self.launcher)

    async def _has_sandbox(self) -> bool:
        from yuuki_runtime.system.sandbox.sandbox import Sandboxes

        self._sandboxes = self._sandboxes or Sandboxes(self.launcher, str(self._home.data))
        return await self._sandboxes.available()

    def _sandbox(self, live: LiveSession, places: Places, settings: Settings) -> "Sandbox":
        from yuuki_runtime.system.sandbox.sandbox import Confinement

        assert self._sandboxes
        writable = tuple(resolve_workspace(places.workspace, path) for path in settings.sandbox.writable)
        confinement = Confinement(places, writable, settings.sandbox.network)
        if confinement not in live.sandboxes:
            live.sandboxes[confinement] = self._sandboxes.create(live.id, confinement)
        return live.sandboxes[confinement]
