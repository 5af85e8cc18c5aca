"""Named sub-agents: Markdown files in Claude Code's format. They only narrow, so they need no trust."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.config.home import Home
from yuuki_runtime.extensions.context import ExtensionContext, Offer
from yuuki_runtime.extensions.definitions import Plugin
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.prompt_files import (
    DEPTH,
    EFFORTS,
    Document,
    PromptFolder,
    as_list,
    entries_of,
    folders_of,
    prompt_folders,
    read_document,
    unquoted,
)
from yuuki_runtime.extensions.skills import listing
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.commands import AgentLimits, UsedFile
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.records import Mode, ReasoningLevel
from yuuki_runtime.providers.choice import about_model
from yuuki_runtime.system.places import Places
from yuuki_runtime.tools.aliases import tools_called
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.lookalikes import fold

MAX_NAME_CHARACTERS = 256
MAX_PRELOADED_SKILLS = 32
# What a task gets that names no agent.
PLAIN_AGENT = "general-purpose"

_HEAD = (
    "Named sub-agents. When a task fits one's description, or the user names it as @agent-NAME, "
    "give its name as the task's agent in the delegate tool:"
)
# The tools that come with another, since they do the same work.
_ALONG_WITH = {"edit_file": ("apply_patch",), "shell": ("job",), "apply_patch": ("edit_file", "write_file")}
# Claude Code's tools that Yuuki has nothing like.
_ABSENT = re.compile(
    r"(?i)(Enter|Exit)Worktree|EnterPlanMode|Cron(Create|Delete|List)|Team(Create|Delete)|SendMessage|ToolSearch"
    r"|PowerShell|Monitor|SlashCommand|ListMcpResourcesTool|ReadMcpResourceTool"
)
# The loosest mode that each `permissionMode` leaves. Most leave the parent's as it is.
_MODES: dict[str, Mode] = {"plan": "plan", "ask": "ask"}
_LOOSER_MODES = ("acceptedits", "auto", "bypasspermissions", "full")


@dataclass
class NamedAgent:
    name: str
    description: str = ""
    prompt: str = ""
    limits: AgentLimits | None = None
    file: str = ""
    model: str = ""
    reasoning: ReasoningLevel | None = None
    loosest_mode: Mode = "full"
    may_ask: bool = True
    worktree: bool = False
    skills: Sequence[str] = ()
    # Its own file and its skills', where those have hooks or disallow tools.
    used_files: Sequence[UsedFile] = ()
    # Why it cannot be used. It still takes its name, so that no wider agent runs in its place.
    broken: str = ""
    # What of its file has no effect, and the part of that which the user is told when it starts.
    left_out: list[str] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)

    def warn(self, phrase: str) -> None:
        self.left_out.append(phrase)
        self.surprises.append(phrase)

    @property
    def refusal(self) -> str:
        text = N_("The sub-agent {name} is left out: {path} {error}.")
        return well_formed(text.format(name=self.name, path=self.file, error=self.broken))


def _reader(name: str, prompt: str) -> NamedAgent:
    limits = AgentLimits(name=name, denied=["write_file", "edit_file", "apply_patch"])
    return NamedAgent(name, prompt=prompt, limits=limits, loosest_mode="plan")


_BUILT_IN = (
    NamedAgent(PLAIN_AGENT, limits=AgentLimits(name=PLAIN_AGENT)),
    _reader("Explore", "Search and read, and change nothing. Report what you found, with paths, in place of a plan."),
    _reader("Plan", "Study the code, and change nothing. Answer with a plan in steps, and the files that it touches."),
)


class AgentCatalogue(NamedTuple):
    """`agents` has one for each file, in order of precedence."""

    agents: Sequence[NamedAgent] = ()
    problems: Sequence[str] = ()
    # Files such as a README.
    notes: Sequence[str] = ()

    def by_name(self) -> dict[str, NamedAgent]:
        found: dict[str, NamedAgent] = {}
        for agent in (*self.agents, *_BUILT_IN):
            found.setdefault(_key(agent.name), agent)
        return found

    def find(self, name: str) -> NamedAgent | None:
        """A plugin's agent needs no prefix, unless two have its name."""
        agents, key = self.by_name(), _key(name)
        of_plugins = [agent for its_key, agent in agents.items() if its_key.endswith(f":{key}")]
        return agents.get(key) or (of_plugins[0] if len(of_plugins) == 1 else None)

    def named(self, name: str) -> NamedAgent:
        if not (agent := self.find(name) or self.find(re.sub(r"\A@?(agent-)?", "", name))):
            names = ", ".join(agent.name for agent in self.by_name().values() if not agent.broken)
            raise ToolError(f"There is no sub-agent {name!r}. The sub-agents are: {names}.")
        if agent.broken:
            raise ToolError(str(agent.refusal))
        return agent


def _key(name: str) -> str:
    return "-".join(fold(name).casefold().split())


class Agents:
    async def offer(self, context: ExtensionContext) -> Offer:
        if context.session.parent_tool_id or not context.wants("delegate"):
            return Offer()
        found = await agent_catalogue(context)
        usable = [agent for agent in found.by_name().values() if agent.file and not agent.broken]
        usable = [agent for agent in usable if not context.rule_against("agent", agent.name)]
        if not usable:
            return Offer()
        text, is_whole = listing(_HEAD, sorted((agent.name, agent.description) for agent in usable))
        if not is_whole:
            problem = N_("There are {count} sub-agents, so the model's list of them is shortened.")
            context.report(problem.format(count=len(usable)))
        return Offer(instructions=[text])

    async def aclose(self) -> None:
        pass


async def agent_catalogue(context: ExtensionContext) -> AgentCatalogue:
    if not (locations := await prompt_folders(context, "agent")):
        return AgentCatalogue()
    found = await to_thread.run_sync(_read_all, locations, abandon_on_cancel=True)
    for problem in (*found.problems, *(agent.refusal for agent in found.agents if agent.broken)):
        context.report(problem)
    for agent in found.agents:
        _add_mcp_names(agent, context.own_names)
    return found


async def with_mentions(text: str, meant: UserTurn | None, context: ExtensionContext) -> UserTurn | None:
    """`meant` is what `text` expands to. It gets a note for each `@agent-NAME`, or `@NAME` where that is no file."""
    # Chinese is written without spaces, so a name may have words right before and after it.
    typed = re.findall(r'(?<![A-Za-z0-9_./@-])@(?:"([^"\n]{1,256}) \(agent\)"|([\w:.-]{1,256})(?![\w:./-]))', text)
    if not typed or not context.wants("delegate"):
        return meant
    found, names = await agent_catalogue(context), dict[str, None]()
    for quoted, word in list(dict.fromkeys(typed))[:50]:
        word = quoted or word.rstrip(".:")
        spellings = (word, re.sub(r"[^\x00-\x7f].*", "", word))
        agent = next(filter(None, (found.find(x) or found.find(x.removeprefix("agent-")) for x in spellings)), None)
        if quoted or word.startswith("agent-"):
            if not agent:
                context.report(N_("There is no sub-agent for @{name}.").format(name=word))
        elif agent and (not agent.file or os.path.lexists(f"{context.session.workspace}/{word}")):
            continue
        if agent:
            names[agent.name] = None
    notes = [f'[The user asks for the sub-agent {name}. Call delegate with agent="{name}".]' for name in names]
    turn = meant or UserTurn(text=text)
    return replace(turn, text="\n\n".join([turn.text, *notes])) if notes else meant


def findings(home: Home, places: Places, plugins: Sequence[Plugin]) -> Iterator[Finding]:
    found = _read_all(folders_of("agent", home, places, plugins))
    chosen = found.by_name()
    for agent in found.agents:
        if agent.broken:
            yield Finding(agent.file, "agent", "left_out", [agent.broken])
        elif (other := chosen[_key(agent.name)]) is not agent:
            yield Finding(agent.file, "agent", "left_out", [N_("{path} has the same name").format(path=other.file)])
        else:
            detail = [*agent.left_out, *about_model(agent.model)]
            yield Finding(agent.file, "agent", "partly" if agent.left_out else "on_demand", detail)
    for path in found.notes:
        yield Finding(path, "agent", "left_out", [N_("it has no front matter, so it is taken for a note")])


def _read_all(locations: Sequence[PromptFolder]) -> AgentCatalogue:
    agents, problems, notes = list[NamedAgent](), list[str](), list[str]()
    for location in locations:
        for path in location.walk(DEPTH, problems.append, lambda names: False):
            if not path.lower().endswith(".md"):
                continue
            agent = NamedAgent(location.prefix + os.path.basename(path)[: -len(".md")], file=path)
            try:
                document = read_document(location.resolve(path))
                if not document.fields and not re.search(r"(?im)^\s*(description|tools)\s*:", document.body[:2000]):
                    notes.append(path)
                    continue
                _fill(agent, document, location)
            except UnusableError as error:
                agent.broken = message_of(error)
            agents.append(agent)
    return AgentCatalogue(agents, problems, notes)


def _fill(agent: NamedAgent, document: Document, location: PromptFolder) -> None:
    """Takes each key out of `stated` as it uses it, so that what remains can be reported."""
    stated = {key.replace("-", ""): value for key, value in document.stated.items()}
    spelled = {key.replace("-", ""): key for key in document.stated}

    def text(key: str) -> str:
        if not isinstance(value := stated.pop(key, ""), str):
            raise UnusableError(N_("needs one value for `{key}`").format(key=spelled[key]))
        return unquoted(value.strip())

    if name := re.sub(r"[\s/:]+", "-", unicodedata.normalize("NFC", text("name"))):
        agent.name = location.prefix + name[:MAX_NAME_CHARACTERS]
    # Claude Code writes a description on one line, with `\n` for each line break.
    description = text("description").replace("\\n", " ")
    if not description:
        raise UnusableError(N_("needs a `description` in front matter between two `---` lines"))
    if swallowed := re.search(r"(?im)^\s*(tools|disallowed.?tools|permission.?mode)\s*:", description):
        raise UnusableError(N_("has `{key}` inside its description; start its line with it").format(key=swallowed[1]))
    agent.description, agent.prompt = " ".join(description.split()), location.placed(document.body)
    agent.model = text("model")

    turns = unicodedata.normalize("NFKC", text("maxturns"))
    if turns and not re.fullmatch(r"0*[1-9][0-9]{0,8}", turns):
        raise UnusableError(N_("needs a whole number above 0 for `maxTurns`, not {value!r}").format(value=turns[:40]))
    # Claude Code ignores `allowed-tools` here, but whoever wrote it meant a limit.
    key = "tools" if "tools" in stated else "allowedtools"
    tools = _allowed(entries_of(stated.pop(key), spelled[key]), agent) if key in stated else None
    denied = _denied(entries_of(stated.pop("disallowedtools", ""), "disallowedTools"), agent)
    agent.limits = AgentLimits(name=agent.name, tools=tools, denied=denied, max_rounds=int(turns) if turns else None)
    agent.skills = list(dict.fromkeys(entries_of(stated.pop("skills", ""), "skills")))
    if agent.skills[MAX_PRELOADED_SKILLS:]:
        agent.skills = agent.skills[:MAX_PRELOADED_SKILLS]
        agent.warn(N_("only the first {count} of `skills` are loaded").format(count=MAX_PRELOADED_SKILLS))
    _take_mode(agent, text("permissionmode"))

    if (effort := text("effort").lower()) in EFFORTS:
        agent.reasoning = EFFORTS[effort]
    elif effort:
        agent.left_out.append(N_("`{key}` has no effect in Yuuki").format(key=f"effort: {effort[:40]}"))
    if (isolation := text("isolation").lower()) not in ("", "none", "worktree"):
        raise UnusableError(N_("needs `worktree` for `isolation`, not {value!r}").format(value=isolation[:40]))
    agent.worktree = isolation == "worktree"
    servers = stated.pop("mcpservers", "")
    if isinstance(servers, dict) or not all(isinstance(server, str) for server in as_list(servers)):
        agent.warn(N_("the servers that `mcpServers` defines are not started; put them in .mcp.json"))
    if stated.pop("hooks", None):
        agent.used_files = [UsedFile(path=agent.file, has_hooks=True, keeps_hooks=True, is_agent=True)]
    for key in stated:
        # A slip in one of these names would leave the agent more tools than was meant.
        near = ("tools", "allowedtools", "disallowedtools") if tools is None else ("disallowedtools",)
        if key != "allowedtools" and get_close_matches(key, near, cutoff=0.8):
            raise UnusableError(N_("has `{key}`; write `tools` or `disallowedTools`").format(key=spelled[key]))
        phrase = N_("`{key}` has no effect in Yuuki").format(key=well_formed(spelled[key][:60]))
        (agent.warn if key == "memory" else agent.left_out.append)(phrase)


def _take_mode(agent: NamedAgent, written: str) -> None:
    mode = re.sub(r"[\W_]", "", written).lower()
    agent.loosest_mode, agent.may_ask = _MODES.get(mode, "full"), mode != "dontask"
    if mode in _LOOSER_MODES:
        phrase = N_("`permissionMode: {mode}` has no effect, since a sub-agent never has more rights than its parent")
        agent.left_out.append(phrase.format(mode=written))
    elif mode not in (*_MODES, "", "default", "manual", "dontask"):
        raise UnusableError(N_("has the unknown `permissionMode` {value!r}").format(value=written[:40]))


def _add_mcp_names(agent: NamedAgent, own_names: Mapping[str, str]) -> None:
    """A file names MCP tools as their servers do, which may not be as a model gets them."""
    if not (limits := agent.limits):
        return

    def offered_as(pattern: str) -> list[str]:
        if not pattern.startswith("mcp__"):
            return []
        return [name for name, own in own_names.items() if fnmatchcase(own, pattern) or fnmatchcase(name, pattern)]

    found = {pattern: offered_as(pattern) for pattern in limits.tools or () if pattern.startswith("mcp__")}
    tools = limits.tools and limits.tools | {name: [] for names in found.values() for name in names}
    denied = [*limits.denied, *(name for pattern in limits.denied for name in offered_as(pattern))]
    agent.limits = replace(limits, tools=tools, denied=denied)
    # A plugin's server has two spellings, of which one is enough.
    met = {pattern for pattern in found if any(map(found.get, tools_called(pattern)))}
    unmet = found.keys() - {each for pattern in met for each in tools_called(pattern)}
    agent.surprises += [N_("no MCP server offers `{tool}`").format(tool=x[:100]) for x in sorted(unmet)]


def _tools_named(name: str) -> list[str]:
    """The tool itself comes first."""
    return [each for tool in tools_called(name) for each in (tool, *_ALONG_WITH.get(tool, ()))]


def _allowed(entries: Sequence[str], agent: NamedAgent) -> dict[str, list[tuple[str, str]]] | None:
    from yuuki_runtime.extensions.claude_rules import UnsupportedRuleError, translated_rule

    if "*" in entries:
        return None
    whole, narrowed = dict[str, None](), dict[str, list[tuple[str, str]]]()
    for entry in entries:
        name, bracket, inside = (part.strip() for part in entry.partition("("))
        try:
            if not (tools := _tools_named(name)):
                raise UnsupportedRuleError(N_("Yuuki has no such tool"))
            if tools[0] == "delegate":
                agent.left_out.append(N_("`{tool}` is left out: a sub-agent starts no others").format(tool=name))
            elif not bracket or inside == "*)":
                whole |= dict.fromkeys(tools)
            elif inside == ")":
                raise UnsupportedRuleError(N_("a rule is written Tool or Tool(pattern)"))
            else:
                patterns = list(translated_rule(entry, ["."], ["."]))
                for tool in tools:
                    narrowed.setdefault(tool, []).extend(patterns)
        except UnsupportedRuleError as error:
            agent.warn(N_("`{tool}` in `{key}` is left out ({why})").format(tool=entry[:100], key="tools", why=error))
    if entries and not (whole or narrowed):
        raise UnusableError(
            N_("names no tool that it can have in Yuuki: {names}").format(names=", ".join(entries)[:200])
        )
    if not entries:
        agent.warn(N_("`tools` is empty, so it has no tools"))
    # Reading or stopping a job needs no pattern, and what is typed into one is judged as `shell`.
    return narrowed | {tool: [] for tool in (*whole, *narrowed.keys() & {"job"})}


def _denied(entries: Sequence[str], agent: NamedAgent) -> list[str]:
    denied: list[str] = []
    for entry in entries:
        name, bracket, _inside = entry.partition("(")
        denied += (tools := ["*"] if name == "*" else _tools_named(name.strip()))
        # It may be a slip for a tool that the agent would then keep.
        if not (tools or _ABSENT.fullmatch(name.strip())):
            raise UnusableError(N_("has the unknown tool `{tool}` in `disallowedTools`").format(tool=entry[:100]))
        if tools and bracket:
            phrase = N_("`{tool}` in `disallowedTools` takes away the whole tool, as in Claude Code")
            agent.warn(phrase.format(tool=entry[:100]))
    return list(dict.fromkeys(denied))
