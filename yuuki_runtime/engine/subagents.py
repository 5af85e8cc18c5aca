"""Child sessions that work for one call of their parent, with no more rights than it has. None outlives that call."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import NamedTuple, get_args

import anyio
from anyio.lowlevel import checkpoint_if_cancelled
from msgspec.structs import replace

from yuuki_runtime.agent.approvals import Approvals, Relay
from yuuki_runtime.agent.calls import MAX_BLOCKED
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.permissions import Gate
from yuuki_runtime.agent.runner import Runner, Task
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.session import Session
from yuuki_runtime.engine.settings import settings_in
from yuuki_runtime.engine.worktrees.git import GitError, git_in
from yuuki_runtime.engine.worktrees.making import new_worktree
from yuuki_runtime.engine.worktrees.release import has_changes
from yuuki_runtime.extensions.agents import PLAIN_AGENT, NamedAgent, agent_catalogue
from yuuki_runtime.extensions.context import ExtensionContext
from yuuki_runtime.extensions.skills import skill_catalogue
from yuuki_runtime.language import N_
from yuuki_runtime.policy.concerns import denied_by
from yuuki_runtime.protocol import records
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.commands import Patterns, SessionOptions
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.displays import Agent, AgentsDisplay
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.needs import ReadPath
from yuuki_runtime.protocol.records import Message, Mode, Run, Worktree, decode_record
from yuuki_runtime.providers.choice import model_named
from yuuki_runtime.store import options, queries
from yuuki_runtime.tools.base import Assignment, Emit, ToolError, ToolResult

TITLE_CHARACTERS = 60
_ROLE = (
    "You are a sub-agent. Another agent wrote the prompt, and gets only your final message, so make that complete. "
    "Others may be working in this project too: keep to your task. In plan mode, give the plan as that message."
)
_OWN_BRANCH = "You have a git worktree and branch of your own. Commit your changes, so that they can be merged."

# A cancel waits for this too.
LOOK_SECONDS = 3

PER_RUN = 32


class _Ending(NamedTuple):
    title: str
    summary: str
    text: str = ""
    completed: bool = False


class _Child(NamedTuple):
    journal: Journal
    runner: Runner
    run: Run
    own_worktree: Worktree | None


class Delegation:
    def __init__(
        self,
        context: ExtensionContext,
        gate: Gate,
        session: Session,
        new_runner: Callable[[Session, Approvals], Runner],
    ) -> None:
        assert session.journal and session.runner
        self._context, self._gate = context, gate
        self._home, self._session, self._new_runner = context.home, session, new_runner
        # By the names that the tasks use.
        self._named: dict[str, NamedAgent] = {}
        self._journal, self._runner = session.journal, session.runner
        self._call = self._journal.acting_call()
        self._agents: dict[str, Agent] = {}
        self._endings: list[_Ending] = []
        # Git cannot add two worktrees at once.
        self._starting = anyio.Lock()

    async def run(self, tasks: Sequence[Assignment], emit: Emit) -> ToolResult:
        tally = self._runner.tally
        if tally.children + len(tasks) > PER_RUN:
            raise ToolError(f"A run may start {PER_RUN} sub-agents, and has started {tally.children}. Do it yourself.")
        if names := dict.fromkeys(task.agent for task in tasks if task.agent.strip()):
            catalogue = await agent_catalogue(self._context)
            self._named = {name: catalogue.named(name.strip()) for name in names}
        for task in tasks:
            name = self._named[task.agent].name if task.agent in self._named else PLAIN_AGENT
            if rule := self._context.rule_against("agent", name):
                raise ToolError(f"No sub-agent was started. {denied_by(rule).reason}")
        self._named = {name: await self._prepared(agent) for name, agent in self._named.items()}
        tasks = [_as_named(task, self._named.get(task.agent), self._journal.session.mode) for task in tasks]
        tally.children += len(tasks)
        self._endings = [_Ending(_title_of(task), "not started.") for task in tasks]
        try:
            async with anyio.create_task_group() as group:
                for index, task in enumerate(tasks):
                    group.start_soon(self._see_through, index, task)
            await checkpoint_if_cancelled()
        except BaseException:
            # Some may have finished, and the model should not have to ask them again.
            emit(_report(self._endings))
            raise
        failed = not any(ending.completed for ending in self._endings)
        return ToolResult(_report(self._endings), self._display(), failed)

    async def _prepared(self, agent: NamedAgent) -> NamedAgent:
        """With its model's full name, and its skills in its prompt. The user is told of what it lacks."""
        context, parent = self._context, self._journal.session
        assert parent.model
        model, problem = model_named(agent.model, parent.model, context.settings, self._home)
        parts, problems, used = [agent.prompt], [*agent.surprises, problem], [*agent.used_files]
        catalogue = await skill_catalogue(context) if agent.skills else None
        skills = {skill.name: skill for skill in catalogue.skills if skill.is_offered(context)} if catalogue else {}
        for name in agent.skills:
            skill = skills.get(f"{agent.name.rpartition(':')[0]}:{name}") or skills.get(name)
            if skill and context.wants("skill") and await self._gate.allows("skill", ReadPath(skill.file)):
                parts.append(await skill.loaded(context))
                used += filter(None, [skill.source.restrictions])
            else:
                problems.append(N_("there is no skill {name} that the model may load").format(name=name[:100]))
        if any(problems):
            text = N_("The sub-agent {name}, in {path}: {problems}.")
            listed = N_("; ").join(filter(None, problems))
            context.report(well_formed(text.format(name=agent.name, path=agent.file, problems=listed)))
        return dataclasses.replace(agent, model=model, prompt="\n\n".join(filter(None, parts)), used_files=used)

    async def _see_through(self, index: int, task: Assignment) -> None:
        try:
            async with self._starting:
                child = await self._start(task)
        except YuukiError as error:
            self._endings[index] = _Ending(_title_of(task), f"not started. {error.message}")
            return
        try:
            await child.runner.finished.wait()
        finally:
            with anyio.CancelScope(shield=True):
                self._endings[index] = await self._finish(child)

    async def _start(self, task: Assignment) -> _Child:
        async with AsyncExitStack() as stack:
            place = None
            if task.worktree:
                if self._journal.session.mode == "plan":
                    raise YuukiError("worktree_failed", "No worktree may be made in plan mode.")
                place = await stack.enter_async_context(new_worktree(self._home, self._journal.session.workspace))
            await checkpoint_if_cancelled()
            # A cancel in here would leave a child running that nobody waits for.
            with anyio.CancelScope(shield=True):
                child = await self._create(task, place)
                await stack.aclose()
        return child

    async def _create(self, task: Assignment, place: tuple[Worktree, str] | None) -> _Child:
        inherited, parent = await self._session.options(), self._journal.session
        agent = self._named.get(task.agent) or NamedAgent("")
        inherited = replace(inherited, used_files=[*self._context.used_files.values(), *agent.used_files])
        settings = settings_in(self._home, parent.workspace, parent.project).settings
        async with self._session.create_child() as (session, journal):
            # Nothing waits from here on, so the child has the newest mode and shares a transaction with the display.
            record = _child_session(self._journal.session, self._call.id, task, agent)
            worktree = place and replace(place[0], origin=parent.project)
            if place:
                record = replace(record, workspace=place[1], worktree=worktree)
            journal.put(record)
            journal.batch().add(options.save(session.id, _child_options(inherited, settings, parent, record, agent)))
            relay = Relay(journal, self._journal, self._runner.approvals, self._call)
            runner = self._new_runner(session, relay if agent.may_ask else Approvals(journal, lambda: False))
            prompt = Task(task.prompt, UserTurn(text=task.prompt), budget=self._runner.budget)
            run = session.submit(prompt, lambda _: runner)
            child = _Child(journal, runner, run, worktree)
            branch = worktree.branch if worktree else None
            shown = Agent(session_id=session.id, run_id=run.id, title=record.title, status="running", branch=branch)
            self._show(replace(shown, name=agent.name or None))
        return child

    async def _finish(self, child: _Child) -> _Ending:
        if not child.runner.finished.is_set():
            if self._runner.stopped_as == "interrupted":
                child.runner.interrupt()
            else:
                child.runner.cancel()
            await child.runner.finished.wait()
        with suppress(YuukiError):
            run, _ = await child.journal.find(Run, child.run.id)
            blocked = self._runner.tally.blocked
            blocked += [replace(call, tool_id=self._call.id) for call in run.blocked][: MAX_BLOCKED - len(blocked)]
            self._show(replace(self._agents[run.session_id], status=run.status))
            return await _ending_of(child, run)
        return _Ending(child.journal.session.title, "outcome unknown, since the store failed.")

    def _show(self, agent: Agent) -> None:
        self._agents[agent.session_id] = agent
        self._journal.change(self._call, display=self._display())

    def _display(self) -> AgentsDisplay:
        return AgentsDisplay(agents=list(self._agents.values()))


def _title_of(task: Assignment) -> str:
    return " ".join((task.title.strip() or task.prompt).split())[:TITLE_CHARACTERS]


def _as_named(task: Assignment, agent: NamedAgent | None, mode: Mode) -> Assignment:
    """The name is in the title, which is what every host shows of a sub-agent."""
    if not agent:
        return task
    # An agent that can change nothing needs no worktree to be kept apart.
    isolated = agent.worktree and "plan" not in (mode, agent.loosest_mode)
    return replace(task, title=f"{agent.name}: {_title_of(task)}", worktree=task.worktree or isolated)


def _child_session(parent: records.Session, call_id: str, task: Assignment, agent: NamedAgent) -> records.Session:
    return records.Session(
        title=_title_of(task),
        workspace=parent.workspace,
        model=agent.model or parent.model,
        mode=min(parent.mode, agent.loosest_mode, key=get_args(Mode).index),
        reasoning=agent.reasoning or parent.reasoning,
        activity="idle",
        parent_id=parent.id,
        parent_tool_id=call_id,
        worktree=parent.worktree,
    )


def _child_options(
    options: SessionOptions, settings: Settings, parent: records.Session, child: records.Session, agent: NamedAgent
) -> SessionOptions:
    instructions, rules = [options.instructions, _ROLE, agent.prompt], options.rules
    if child.worktree and child.worktree != parent.worktree:
        instructions.append(_OWN_BRANCH)
        copy = child.worktree.path
        original = parent.workspace.removesuffix(child.workspace.removeprefix(copy))

        def in_copy(*patterns: str) -> list[str]:
            """Otherwise a worktree would be a way around a rule that names a file by its absolute path."""
            whole = (os.path.expanduser(pattern) for pattern in patterns)
            return [copy + path.removeprefix(original) for path in whole if f"{path}/".startswith(f"{original}/")]

        def extended(kind: str) -> Patterns:
            own: Patterns = getattr(options.rules, kind)
            users = getattr(settings.rules, kind)
            read, write = in_copy(*own.read, *users.read), in_copy(*own.write, *users.write)
            return replace(own, read=[*own.read, *read], write=[*own.write, *write])

        rules = replace(rules, ask=extended("ask"), deny=extended("deny"))
    return replace(options, instructions="\n\n".join(filter(None, instructions)), rules=rules, agent=agent.limits)


async def _ending_of(child: _Child, run: Run) -> _Ending:
    journal, worktree, failure = child.journal, child.own_worktree, child.runner.failure
    lines = await journal.store.database.run(queries.lines_from, journal.session_id, "message", run.pos)
    messages = (message for message in map(decode_record, reversed(lines)) if isinstance(message, Message))
    last = next((message for message in messages if message.role == "assistant" and not message.removed), None)
    text, completed = (last.text or last.refusal or "") if last else "", run.status == "completed"
    cause = failure.message if failure else run.reason
    facts = [f"{run.status} ({cause})." if cause else f"{run.status}."]
    if run.blocked:
        names = ", ".join(dict.fromkeys(call.name for call in run.blocked))
        facts.append(f"Calls of {names} were denied, since nobody could approve them.")
    if worktree:
        facts.append(await _work_in(worktree))
    if not completed:
        facts.append("What it had already done was not undone.")
        # Its markup would invite the parent's model to write the same.
        text = f"[Its last words, not a final answer]\n{text}" if text and run.reason != "no_answer" else ""
    return _Ending(journal.session.title, " ".join(facts), text, completed)


async def _work_in(worktree: Worktree) -> str:
    branch, path = worktree.branch, worktree.path
    with anyio.move_on_after(LOOK_SECONDS), suppress(GitError, OSError, YuukiError):
        async with git_in(path) as git:
            commits = int(await git("rev-list", "--count", f"{worktree.base}..refs/heads/{branch}", "--"))
            strayed = await git(
                "rev-list", "--max-count=1", "HEAD", "--not", worktree.base, f"refs/heads/{branch}", "--"
            )
            changed = await has_changes(git, path)
        made = f"{commits} commit{'s' * (commits > 1)}, not merged" if commits else "no commits"
        elsewhere = f" Its worktree is at {strayed[:12]}, which is not on that branch." if strayed else ""
        left = "uncommitted changes" if changed else "no uncommitted changes"
        return f"Its branch {branch} has {made}.{elsewhere} It left {left} in {path}."
    return f"Its worktree {path}, on the branch {branch}, could not be checked for commits or changes."


def _report(endings: Sequence[_Ending]) -> str:
    """The summaries come first, where cutting a long output cannot lose one."""
    numbered = list(enumerate(endings, 1))
    summaries = "\n".join(f"{number}. {ending.title}: {ending.summary}" for number, ending in numbered)
    return "\n\n".join([summaries, *(f"--- From {number} ---\n{end.text}" for number, end in numbered if end.text)])
