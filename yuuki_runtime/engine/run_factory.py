"""Gives a run its model, tools and policy. Importing this loads all that a first request needs."""

import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from msgspec.structs import replace

from yuuki_runtime.agent.approvals import Approvals
from yuuki_runtime.agent.commands import CommandRunner
from yuuki_runtime.agent.context import Equipment
from yuuki_runtime.agent.fairness import FairModel
from yuuki_runtime.agent.history import History
from yuuki_runtime.agent.inserts import unfilled
from yuuki_runtime.agent.jobs import SessionJobs
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.machine import about_machine
from yuuki_runtime.agent.permissions import Gate, Guard, Toolbox, ToolServices, review
from yuuki_runtime.agent.prompt import about_sandbox, opening
from yuuki_runtime.agent.runner import Runner
from yuuki_runtime.agent.silence import WatchedModel
from yuuki_runtime.agent.window import context_report
from yuuki_runtime.config.ambient import for_child
from yuuki_runtime.config.credentials import credentials_of
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.change_counts import changes_of
from yuuki_runtime.engine.extension_questions import ask_user
from yuuki_runtime.engine.folder_instructions import FolderInstructions
from yuuki_runtime.engine.policy import claude_rules, denied_paths, has_rules, policy_of, session_places
from yuuki_runtime.engine.run_sandboxes import RunSandboxes, writable_folders
from yuuki_runtime.engine.session import Session
from yuuki_runtime.engine.settings import settings_in
from yuuki_runtime.engine.unoffered import unoffered_tools
from yuuki_runtime.engine.used_files import UsedFiles
from yuuki_runtime.extensions.agents import PLAIN_AGENT, Agents, with_mentions
from yuuki_runtime.extensions.context import ExtensionContext, Offer, Source, tools_among
from yuuki_runtime.extensions.languages.source import LanguageServers, ServerRights
from yuuki_runtime.extensions.mcp.source import McpServers
from yuuki_runtime.extensions.memory import Memory
from yuuki_runtime.extensions.packages import REPLACEABLE, PackageTools
from yuuki_runtime.extensions.prompt_files import CommandFiles
from yuuki_runtime.extensions.prompts import SavedPrompt, all_prompts, expansion
from yuuki_runtime.extensions.skills import Skills
from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec, records
from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.protocol.conversation import Briefing, Expansion, ToolSpec, UserTurn, inserts_in
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.needs import ReadPath, Verdict
from yuuki_runtime.protocol.records import Approval, Mode
from yuuki_runtime.protocol.results import ContextReport
from yuuki_runtime.providers.catalogue import LOCAL, key_names
from yuuki_runtime.providers.choice import model_named
from yuuki_runtime.providers.model import Model
from yuuki_runtime.providers.models import Models
from yuuki_runtime.system.environment import Environments, known_path
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.workers import KeptWorkers
from yuuki_runtime.tools.base import AnyTool, Assignment, Emit, ToolResult
from yuuki_runtime.tools.registry import NOT_FOR_SUBAGENTS, TOOLS
from yuuki_runtime.tools.web_search import web_search_with

if TYPE_CHECKING:
    from yuuki_runtime.agent.hooks import Hooks
    from yuuki_runtime.extensions.hooks.sessions import HookSessions
    from yuuki_runtime.policy.policy import Policy
    from yuuki_runtime.policy.rules import Rule
    from yuuki_runtime.sandbox.sandbox import Sandbox


Equip = Callable[[], Awaitable[Equipment]]


class RunFactory:
    """`may_ask` says whether anyone can answer a session's approvals. The last two are the observer's."""

    def __init__(
        self,
        home: Home,
        may_ask: Callable[[str], bool],
        around_equip: Callable[[Session, Equip], Awaitable[Equipment]],
        settled: Callable[[Approval], None],
    ) -> None:
        self.launcher = Launcher()
        self.models = Models(home, self.launcher, credentials_of(home))
        self.mcp = McpServers()
        self._workers = KeptWorkers(self.launcher)
        self._ending = anyio.Semaphore(1, fast_acquire=True)
        self._home = home
        self._may_ask = may_ask
        self._around_equip = around_equip
        self._settled = settled
        # In the order that a model sees them.
        self._sources: list[Source] = [Skills(), Agents(), CommandFiles(), Memory(), PackageTools(), self.mcp]
        self._languages = LanguageServers()
        self._environments = Environments(self.launcher, for_child)
        self._sandboxes = RunSandboxes(home, self.launcher)
        self._hook_sessions: HookSessions | None = None

    def runner(self, session: Session, approvals: Approvals | None = None) -> Runner:
        journal = session.journal
        assert journal
        return Runner(
            journal,
            partial(self._around_equip, session, partial(self._equip, session, journal)),
            approvals or Approvals(journal, partial(self._may_ask, session.id), self._settled),
            SessionJobs(journal, session.run_job),
            session.parent.runner if session.parent else None,
            # A sub-agent's changes count in its parent's run.
            None if session.parent else partial(changes_of, journal),
            self._workers.release,
        )

    async def wait_for_hooks(self) -> None:
        if self._hook_sessions:
            await self._hook_sessions.wait()

    async def aclose(self) -> None:
        if self._hook_sessions:
            await self._hook_sessions.aclose()
        for source in self._sources:
            await source.aclose()
        await self._languages.aclose()
        await self.models.aclose()
        await credentials_of(self._home).cancel_reads()
        await self._sandboxes.aclose()
        await self._workers.aclose()
        self.launcher.close()

    async def _equip(self, session: Session, journal: Journal) -> Equipment:
        record, runner = journal.session, session.runner
        assert runner and runner.active and record.model
        effective = settings_in(self._home, record.workspace, record.project)
        imported = claude_rules(record.workspace, record.worktree)
        # Only now, since this waits behind the prompt's commit.
        options = await session.options()
        settings, places = effective.settings, imported.guarded_in(session_places(self._home, record, options))
        for problem in imported.problems:
            session.report(journal, problem)
        model = await self._model(runner, record.model, settings, record.reasoning)

        @cache
        def policy_in(mode: Mode, included: tuple[str, ...], disallowed: "tuple[Rule, ...]") -> "Policy":
            rules = imported._replace(deny=[*imported.deny, *disallowed])
            return policy_of(effective, places.opening((*places.readable, *included)), mode, options, rules)

        gate = self._gate(
            journal, runner, settings, lambda: policy_in(journal.session.mode, context.included, used.deny)
        )
        given = session.use_setup(journal)
        environment = partial(self._environments.for_command, given.env, key_names(settings), record.workspace)
        hosts = partial(session.report, journal), partial(ask_user, session, journal)
        servers = given.mcp_servers
        context = ExtensionContext(
            self._home, record, options, settings, places, self.launcher, environment, *hosts, host_servers=servers
        )
        context.is_denied = denied_paths(effective, places, record.mode, options, imported)
        context.imported_deny = imported.deny
        used = UsedFiles(context, journal, runner.active)
        context.use_file = used.use
        if record.mode != "full":
            context.server_sandbox = partial(self._sandboxes.for_server, places, settings)
        offers, replaced = await self._offers(context, record.model)
        code, code_news = await self._languages.equip(context, self._server_rights(context, gate.policy), given.env)
        if "code" not in replaced:
            offers.append(code)
        # A sub-agent's prompt is a model's words, which must not call up what only the user may.
        if not session.parent:
            places = places.opening(path for offer in offers for path in offer.readable)
        sandbox = partial(self._sandboxes.of_session, session, places, settings)

        def commands(verdict: Verdict, announce: Callable[[str], object]) -> CommandRunner:
            from yuuki_runtime.agent.connections import Connections

            connections = Connections(gate, runner, self.models.network, str(self._home.data), verdict)
            return CommandRunner(
                self.launcher, record.workspace, environment, sandbox, verdict, announce, connections, session.exports
            )

        guard = cache(partial(self._guard, gate, session, sandbox, places, settings))
        delegate = partial(self._delegate, context, gate, session)
        files = FolderInstructions(context)
        services = ToolServices(
            Path(record.workspace),
            self.launcher,
            self._workers,
            session.seen_files,
            runner.jobs,
            commands,
            guard,
            self.models.network,
            delegate,
            code_news,
            partial(files.before_call, journal),
        )
        # A sub-agent's prompt is a model's, and some prompts are for people only.
        meant = Expansion() if session.parent else await self._expand_prompt(runner, context)
        name, unmet = model_named(meant.model, record.model, settings, self._home)
        if unmet:
            context.report(N_("In the skill or command, {problem}.").format(problem=unmet))
        if name != record.model or meant.reasoning:
            model = await self._model(runner, name, settings, meant.reasoning or record.reasoning)
        tools = tools_among(offers, context)
        if session.parent:
            tools = [tool for tool in tools if tool.spec.name not in NOT_FOR_SUBAGENTS]
        elif of_host := session.host_tools(journal, given.tools):
            tools = list({tool.spec.name: tool for tool in (*tools, *of_host)}.values())
            replaced |= {tool.spec.name for tool in of_host}
        unoffered = unoffered_tools(name, options, replaced)
        has_shell = any(tool.spec.name == "shell" for tool in tools) and runner.active.kind != "tool"
        about = await self._about_sandbox(journal, settings) if has_shell else ""
        instructions = [about, *await _instructions(context, files, offers)]
        await files.resume(journal, session.parent.journal if session.parent else None)
        toolbox, system = Toolbox(tools, gate, services, unoffered), KNOWN.redact(opening(record.workspace))
        ruled = has_rules(settings, options, imported)
        machine = await _machine_facts(gate, runner.active, tools, given.env if has_shell else None, ruled=ruled)
        briefing = KNOWN.redact_value(Briefing(machine=machine, instructions=tuple(filter(None, instructions))))
        prefix = zlib.crc32(system.encode() + codec.encode(toolbox.specs))
        settings = replace(settings, budget=settings.budget.within(options.budget))
        if session.parent and options.agent and options.agent.max_rounds:
            settings = replace(settings, max_rounds=min(settings.max_rounds, options.agent.max_rounds))
        return Equipment(
            model,
            toolbox,
            system,
            settings,
            prefix,
            briefing,
            pause=runner.provider_wait.pause,
            hooks=await self._hooks(context, used, session, gate, places),
            allows=gate.allows,
            prompt_parts=meant.parts if inserts_in(meant.parts) else (),
            reached=files.reached,
            catch_up=partial(files.catch_up, journal),
            tell_of_jobs=partial(runner.jobs.tell_endings, runner.active.id),
        )

    async def _model(
        self, runner: Runner, name: str, settings: Settings, reasoning: records.ReasoningLevel | None
    ) -> Model:
        if runner.active and runner.active.kind != "tool":
            await self.models.find_window(name, settings)
        model = self.models.get(name, settings, reasoning)
        # The embedded model reports its own progress.
        if not name.startswith(f"{LOCAL}/"):
            model = WatchedModel(model, runner.provider_wait, settings.idle_timeout)
        return FairModel(model, self._ending)

    def _gate(self, journal: Journal, runner: Runner, settings: Settings, policy: "Callable[[], Policy]") -> Gate:
        record, reviewer = journal.session, None
        assert runner.active and record.model
        if settings.review:
            judge = self.models.get(settings.review.model or record.model, settings)
            reviewer = partial(review, judge, settings.review.allow_low_risk, record.workspace)
        typed = runner.active.kind == "tool" and runner.active.text.startswith("!")
        return Gate(journal, policy, self._sandboxes.available, reviewer, runner.is_directed_by_device, typed)

    def _server_rights(self, context: ExtensionContext, policy: "Callable[[], Policy]") -> ServerRights:
        offline = partial(self._sandboxes.for_server, context.places, context.settings, network=False)
        return ServerRights(
            policy, offline, self._sandboxes.available, partial(self._may_start_servers, context.session)
        )

    async def _offers(self, context: ExtensionContext, model: str) -> tuple[list[Offer], set[str]]:
        """Yuuki's own tools and those of extensions, and the names of its own that an extension has taken."""
        offers = [await source.offer(context) for source in self._sources]
        replaced = {tool.spec.name for offer in offers for tool in offer.tools if tool.spec.name in REPLACEABLE}
        own = [tool for tool in TOOLS if tool.spec.name not in replaced]
        if "web_search" not in replaced and (search := self.models.searcher(model, context.settings)):
            own.append(web_search_with(search))
        return [Offer(own), *offers], replaced

    async def prompts(self, context: ExtensionContext) -> dict[str, SavedPrompt]:
        """What `/name` can call for."""
        return await all_prompts(self._sources, context)

    async def context_report(
        self,
        context: ExtensionContext,
        model: str | None,
        history: History,
        env: Mapping[str, str],
        of_host: Sequence[ToolSpec],
    ) -> ContextReport:
        """Gathers what `_equip` would give the next run, but starts none."""
        record, options, settings = context.session, context.options, context.settings
        model = model or record.model or settings.model
        if not model:
            raise YuukiError("no_model", N_("Choose a model first: what fills the window depends on it."))
        offers, replaced = await self._offers(context, model)
        if "code" not in replaced:
            effective = settings_in(self._home, record.workspace, record.project)
            imported = claude_rules(record.workspace, record.worktree)
            policy = partial(policy_of, effective, context.places, record.mode, options, imported)
            offers.append((await self._languages.equip(context, self._server_rights(context, policy), env))[0])
        left_out = unoffered_tools(model, options, replaced | {spec.name for spec in of_host})
        left_out |= set(NOT_FOR_SUBAGENTS if record.parent_tool_id else ())
        specs = {x.spec.name: x.spec for x in tools_among(offers, context) if x.spec.name not in left_out}
        specs |= {spec.name: spec for spec in of_host}
        tools = [(spec, context.servers_of_tools.get(name, "")) for name, spec in specs.items()]
        sections = await _instructions(context, FolderInstructions(context), offers)
        if "shell" in specs and not history.briefings():
            sections.append(about_sandbox(settings.sandbox, exists=True))
        window = self.models.get(model, settings).context_window
        return context_report(opening(record.workspace), KNOWN.redact_value(sections), tools, history, window)

    def context_without_run(
        self,
        record: records.Session,
        options: SessionOptions,
        report: Callable[[str], None],
        env: Mapping[str, str],
        servers: Mapping[str, dict[str, Any]],
    ) -> ExtensionContext:
        """Nobody can be asked anything."""

        async def nobody(text: str, choices: list[str]) -> None:
            return None

        effective = settings_in(self._home, record.workspace, record.project)
        settings, imported = effective.settings, claude_rules(record.workspace, record.worktree)
        environment = partial(self._environments.for_command, env, key_names(settings), record.workspace)
        places = session_places(self._home, record, options)
        return ExtensionContext(
            self._home,
            record,
            options,
            settings,
            places,
            self.launcher,
            environment,
            report,
            nobody,
            host_servers=servers,
            server_sandbox=None if record.mode == "full" else partial(self._sandboxes.for_server, places, settings),
            is_denied=denied_paths(effective, places, record.mode, options, imported),
            imported_deny=imported.deny,
        )

    async def _expand_prompt(self, runner: Runner, context: ExtensionContext) -> Expansion:
        meant = None

        async def expanded(text: str) -> UserTurn | None:
            nonlocal meant
            meant = await expansion(text, self._sources, context)
            return await with_mentions(text, unfilled(meant) if meant else None, context)

        await runner.expand_prompt(expanded)
        return meant or Expansion()

    async def _delegate(
        self, context: ExtensionContext, gate: Gate, session: Session, tasks: Sequence[Assignment], emit: Emit
    ) -> ToolResult:
        from yuuki_runtime.engine.subagents import Delegation

        return await Delegation(context, gate, session, self.runner).run(tasks, emit)

    async def _hooks(
        self, context: ExtensionContext, used: UsedFiles, session: Session, gate: Gate, places: Places
    ) -> "Hooks | None":
        hooks = [*(await context.definitions()).hooks, *await used.hooks(context)]
        runner, settings = session.runner, context.settings
        if not (hooks or (self._hook_sessions and session.id in self._hook_sessions.open)):
            return None
        from yuuki_runtime.agent.hooks import Hooks
        from yuuki_runtime.extensions.hooks.runner import HookRunner
        from yuuki_runtime.extensions.hooks.sessions import HookSessions

        async def get_sandbox() -> "Sandbox | None":
            return self._sandboxes.of_session(session, places, settings) if await self._sandboxes.available() else None

        assert runner
        self._hook_sessions = self._hook_sessions or HookSessions()
        kept = self._hook_sessions.of(gate.journal.store, context.session)
        name = context.options.agent.name if context.options.agent else PLAIN_AGENT
        agent = {"agent_id": session.id, "agent_type": name} if session.parent else {}
        runs = HookRunner(
            context, get_sandbox, gate.policy, kept.transcripts, session.exports, runner.is_directed_by_device, agent
        )
        events = kept.equip(
            hooks, runs, partial(self._sandboxes.new, places, settings), follows_clear=session.follows_clear
        )
        session.when_ended(kept.end)
        runner.approvals.on_waiting = partial(kept.notify, gate.journal)
        return Hooks(events, kept.consult)

    def _guard(
        self, gate: Gate, session: Session, sandbox: "Callable[[], Sandbox]", places: Places, settings: Settings
    ) -> Guard:
        from yuuki_runtime.agent.set_aside import SetAsideGuard
        from yuuki_runtime.undo.contents import capped
        from yuuki_runtime.undo.guard import UndoGuard

        assert session.runner
        writable, network = writable_folders(places, settings), bool(settings.sandbox.network)
        guard = UndoGuard(
            gate.journal, places, session.seen_files, writable, network=network, max_bytes=settings.undo.max_bytes
        )
        return SetAsideGuard(capped(guard, gate.journal, settings.undo.max_bytes), gate, session.runner, sandbox)

    async def _about_sandbox(self, journal: Journal, settings: Settings) -> str:
        in_full = ((await journal.history()).first_mode() or journal.session.mode) == "full"
        return about_sandbox(settings.sandbox, exists=None if in_full else await self._sandboxes.expected())

    async def _may_start_servers(self, record: records.Session) -> bool:
        return record.mode == "full" or await self._sandboxes.expected()


async def _machine_facts(
    gate: Gate, run: records.Run, tools: Sequence[AnyTool], env: Mapping[str, str] | None, *, ruled: bool
) -> str:
    """They are found once for a session. `env` is None for a model without a shell."""
    if told := (await gate.journal.history()).briefings():
        return next(iter(told.values())).machine
    if run.kind == "tool":
        return ""
    workspace = gate.journal.session.workspace
    may_name = await _may_name(gate, workspace, tools, ruled=ruled)
    return await about_machine(workspace, None if env is None else known_path(env, workspace), may_name)


async def _may_name(
    gate: Gate, workspace: str, tools: Sequence[AnyTool], *, ruled: bool
) -> Callable[[str], bool] | None:
    """Which files the prompt may name, or None if the model may not look. Only rules make it load the policy."""
    if not any(tool.spec.name == "read_file" for tool in tools):
        return None
    if not ruled:
        return lambda path: True
    need = ReadPath(workspace)
    return gate.readable(gate.policy(), need) if await gate.allows("read_file", need) else None


async def _instructions(context: ExtensionContext, files: FolderInstructions, offers: Sequence[Offer]) -> list[str]:
    return [
        *await files.at_start(),
        *(text for offer in offers for text in offer.instructions),
        context.options.instructions,
    ]
