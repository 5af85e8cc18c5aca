"""The Markdown files of commands and skills: their folders and their front matter.

The file `commands/review.md` is the prompt `/review`.
"""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Literal, NamedTuple, get_args

from anyio import to_thread

from yuuki_runtime.config.files import UnusableError, current_version, read_bytes, text_of
from yuuki_runtime.config.home import Home
from yuuki_runtime.extensions.context import ExtensionContext, Offer
from yuuki_runtime.extensions.definitions import Plugin
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.imports import safe_path
from yuuki_runtime.extensions.other_agents import users_folder
from yuuki_runtime.extensions.prompts import SavedPrompt
from yuuki_runtime.extensions.templates import Dialect, Template
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.commands import UsedFile
from yuuki_runtime.protocol.conversation import Expansion, Insert, Part, UserTurn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.protocol.records import ReasoningLevel
from yuuki_runtime.providers.choice import about_model
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.repository import from_repository_root
from yuuki_runtime.tools.aliases import tools_called

DEPTH = 3
SUMMARY_CHARACTERS = 100

Kind = Literal["skill", "command", "agent"]
MAX_ENTRIES = 2000
# In a project and in the home folder.
_FOLDERS = {
    "skill": (".yuuki/skills", ".agents/skills", ".claude/skills", ".codex/skills"),
    "command": (".yuuki/commands", ".claude/commands", ".cursor/commands"),
    "agent": (".yuuki/agents", ".claude/agents"),
}
_CODEX_PROMPTS = ".codex/prompts"
_DIALECTS: dict[str, Dialect] = {".codex/skills": "plain", ".cursor/commands": "plain", _CODEX_PROMPTS: "codex"}

MAX_FILE_BYTES = 256 * KIB
MAX_FRONT_CHARACTERS = 16 * KIB
MAX_FIELD_CHARACTERS = 1024
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)

EFFORTS: dict[str, ReasoningLevel] = {level: level for level in get_args(ReasoningLevel)} | {"xhigh": "max"}
_CHOICES = {"effort": tuple(EFFORTS), "context": ("fork", "inline", "inherit"), "shell": ("bash",)}
_READ_KEYS = {"name", "description", "when-to-use", "argument-hint", "arguments", "model", "effort", "context", "agent"}
_READ_KEYS |= {"disable-model-invocation", "user-invocable", "shell", "hooks", "disallowed-tools", "disallowedtools"}
# They describe the file, and no agent acts on them.
_LABELS = {"license", "compatibility", "metadata", "version", "author", "tags"}
_KEYS_LEFT_OUT = {
    "allowed-tools": N_("`allowed-tools` grants nothing, since only your own rules and approvals do"),
    "paths": N_("`paths` is left out, so the model is told of the skill whichever files it works on"),
    "background": N_("`background` is left out, so the run waits for the sub-agent"),
}


class CommandFiles:
    async def offer(self, context: ExtensionContext) -> Offer:
        return Offer()

    async def prompts(self, context: ExtensionContext) -> Sequence[SavedPrompt]:
        problems: list[str] = []
        read = await to_thread.run_sync(_read_commands, await prompt_folders(context, "command"), problems.append)
        for problem in problems + [each.description for each in read if isinstance(each, SavedPrompt)]:
            context.report(problem)
        return [each if isinstance(each, SavedPrompt) else each.prompt(context) for each in read]

    async def aclose(self) -> None:
        pass


class _Command(NamedTuple):
    name: str
    file: "PromptFile"

    def prompt(self, context: ExtensionContext) -> SavedPrompt:
        fields, body = self.file.document.fields, self.file.document.body
        description = fields.get("description") or body.partition("\n")[0].strip("# ")[:SUMMARY_CHARACTERS]
        expand = partial(self.file.use, context)
        return SavedPrompt(self.name, description, expand, "command", self.file.path, fields.get("argument-hint", ""))


def _read_commands(locations: list["PromptFolder"], report: Callable[[str], None]) -> list[_Command | SavedPrompt]:
    """A broken one is a `SavedPrompt` already."""
    found = ((location, path) for location in locations for path in location.walk(DEPTH, report, lambda names: False))
    return [_command(location, path) for location, path in found if path.lower().endswith(".md")]


def _command(location: "PromptFolder", path: str) -> _Command | SavedPrompt:
    relative = path[len(location.folder) + 1 :] or os.path.basename(path)
    prefix = "prompts:" if location.dialect == "codex" else location.prefix
    name = prefix + "-".join(relative[: -len(".md")].replace("/", ":").split())
    try:
        file = prompt_file(location, path)
        if not file.document.body:
            raise UnusableError(N_("has no text"))
    except UnusableError as error:
        return broken("command", name, path, error)
    return _Command(name, file)


def command_findings(locations: list["PromptFolder"], taken: dict[str, str]) -> Iterator[Finding]:
    """`taken` has the files that come first, by their names."""
    for location in locations:
        problems: list[str] = []
        for each in _read_commands([location], problems.append):
            if isinstance(each, SavedPrompt):
                yield Finding(each.origin, "command", "left_out", [each.description])
            else:
                yield each.file.finding("command", taken.setdefault(each.name, each.file.path))
        if problems:
            yield Finding(location.folder, "command", "partly", problems)


class PromptFile(NamedTuple):
    """What skills and commands have in common."""

    location: "PromptFolder"
    path: str
    document: "Document"
    template: Template
    # A skill's real folder.
    folder: str = ""
    disallowed: Sequence[str] = ()

    @property
    def restrictions(self) -> UsedFile | None:
        has_hooks = bool(self.document.stated.get("hooks"))
        # Yuuki's own call of the sub-agent is not what the author means to forbid.
        disallowed = [x for x in self.disallowed if not (self.forks and tools_called(x) == ["delegate"])]
        if not (has_hooks or disallowed):
            return None
        keeps_hooks = has_hooks and not self.forks
        return UsedFile(path=self.path, disallowed=disallowed, has_hooks=has_hooks, keeps_hooks=keeps_hooks)

    @property
    def forks(self) -> bool:
        return self.document.fields.get("context", "").lower() == "fork"

    def _without_effect(self) -> Iterator[str]:
        for key, known in _CHOICES.items():
            if (value := self.document.fields.get(key, "")) and value.lower() not in known:
                problem = N_("`{key}: {value}` is left out, since it is none of {known}")
                yield problem.format(key=key, value=value[:40], known=", ".join(known))
        for written in self.template.near_snippets():
            problem = N_("{snippet} stays text, since a snippet needs a space before its `!`")
            yield problem.format(snippet=written[:100])

    def finding(self, kind: Literal["skill", "command"], first: str, *, for_model: bool = False) -> Finding:
        """`first` is the file that its name calls for."""
        if first != self.path:
            return Finding(self.path, kind, "left_out", [N_("{first} has the same name").format(first=first)])
        keys = [key for key in self.document.fields if key not in _READ_KEYS | _LABELS]
        detail = [_KEYS_LEFT_OUT.get(key) or N_("`{key}` has no effect").format(key=key) for key in keys]
        detail += self._without_effect()
        for key in (key for key in ("model", "effort") if key in self.document.fields):
            if self.forks:
                detail.append(N_("`{key}` is left out, since the sub-agent has its own").format(key=key))
            elif for_model:
                detail.append(N_("`{key}` holds for `/name`, but not when the model loads the skill").format(key=key))
        notes = [] if self.forks else about_model(self.document.fields.get("model", ""))
        return Finding(self.path, kind, "partly" if detail else "on_demand", detail + notes)

    async def use(self, context: ExtensionContext, arguments: str, head: str = "") -> Expansion:
        """Its expansion, after which its restrictions hold in the session."""
        expansion = await self.expansion(context, arguments, head)
        if context.use_file and (restrictions := self.restrictions):
            await context.use_file(context, restrictions)
        return expansion

    async def expansion(self, context: ExtensionContext, arguments: str, head: str = "") -> Expansion:
        """`head` goes before the file's text."""
        fields = self.document.fields
        for unknown in self._without_effect():
            context.report(N_("In the skill or command, {problem}.").format(problem=unknown))
        reasoning = EFFORTS.get(fields.get("effort", "").lower())
        variables = {
            "CLAUDE_SESSION_ID": context.session.id,
            "CLAUDE_PROJECT_DIR": from_repository_root(context.session.workspace)[0],
            "CLAUDE_EFFORT": reasoning or context.session.reasoning or "medium",
            **({"CLAUDE_SKILL_DIR": self.folder} if self.folder else {}),
            **({"CLAUDE_PLUGIN_ROOT": self.location.boundary} if self.location.prefix else {}),
        }
        refusals: list[str] = []
        template = self.template
        if rule := context.rule_against("snippet", "shell"):
            template = template._replace(runs_snippets=False)
            if template.has_snippets():
                problem = N_("The snippets of {path} are not run, because of {rule}.")
                context.report(problem.format(path=self.path, rule=rule.named))
        fill = partial(template.parts, arguments, variables, partial(self._find, context, refusals.append))
        try:
            parts: list[Part] = [head, *await to_thread.run_sync(fill, abandon_on_cancel=True)]
        except UnusableError as error:
            problem = N_("Nothing was run: {path} {error}.").format(path=self.path, error=message_of(error))
            raise YuukiError("bad_settings", problem) from None
        for refusal in refusals:
            context.report(refusal)
        # A sub-agent cannot start another, so it does the work itself.
        if self.forks and context.wants("delegate") and not context.session.parent_tool_id:
            title = os.path.basename(self.folder or self.path)
            assignment = {"title": title} | ({"agent": fields["agent"]} if fields.get("agent") else {})
            task = Insert(tool="delegate", arguments=assignment, subject=title, task=tuple(parts))
            return Expansion((f"A sub-agent was given {title} to carry out. Do not repeat its work.\n\n", task))
        return Expansion(tuple(parts), model=fields.get("model", ""), reasoning=reasoning)

    def _find(
        self, context: ExtensionContext, refuse: Callable[[str], None], name: str, is_callers: bool
    ) -> Insert | None:
        """Rules are left to the policy, which judges the call."""
        places, folders = context.places, [self.folder] if self.folder and not is_callers else []
        folders += [places.workspace, from_repository_root(places.workspace)[0]]
        named = f"{places.user_home}{name[1:]}" if name.startswith("~/") else name
        if not (path := next(filter(os.path.exists, (os.path.join(folder, named) for folder in folders)), None)):
            return None
        # A plugin's text speaks of the project's files too.
        in_project = self.location.prefix and within(os.path.realpath(path), folders[-1])
        boundary = folders[-1] if in_project else self.location.boundary
        try:
            if not is_callers:
                real = safe_path(path, None if boundary == "/" else boundary, places, lambda path: False)
                # As for an import in an instruction file.
                if within(real, folders[-1]) and not within(real, places.workspace):
                    context.included += (real,)
        except UnusableError as error:
            problem = N_("@{name} in {path} is left out, since it {error}.")
            refuse(well_formed(problem.format(name=name, path=self.path, error=message_of(error))))
            return None
        tool, path = "list_files" if os.path.isdir(path) else "read_file", path.removeprefix(f"{places.workspace}/")
        return Insert(tool=tool, arguments={"path": path}, subject=name, written="(not read)")


def prompt_file(location: "PromptFolder", path: str, folder: str = "") -> PromptFile:
    """Raises `UnusableError`."""
    fields, body, stated = document = read_document(location.resolve(path))
    listed = stated.get("arguments")
    if isinstance(listed, list):
        names = [str(each.get("name", "") if isinstance(each, dict) else each) for each in listed]
    else:
        names = re.findall(r"[\w-]+", fields.get("arguments", ""))
    template = Template(body, location.dialect, [name for name in names if name and not name.isdigit()])
    template.check()
    disallowed = entries_of(stated.get("disallowed-tools", stated.get("disallowedtools", "")), "disallowed-tools")
    return PromptFile(location, path, document, template, folder, disallowed)


class PromptFolder(NamedTuple):
    """A folder of skills or commands."""

    folder: str
    # Links may not leave this folder.
    boundary: str
    is_secret: Callable[[str], bool]
    # A plugin's name and a colon, which go before each name. Its `boundary` is its root.
    prefix: str = ""
    dialect: Dialect = "claude"

    def placed(self, text: str) -> str:
        return text.replace("${CLAUDE_PLUGIN_ROOT}", self.boundary) if self.prefix else text

    def resolve(self, path: str) -> str:
        real = os.path.realpath(path)
        if not within(real, self.boundary):
            raise UnusableError(N_("is a link out of {boundary}").format(boundary=self.boundary))
        if self.is_secret(real):
            raise UnusableError(N_("leads to a file that may hold secrets"))
        if well_formed(path + real) != path + real:
            raise UnusableError(N_("has a path that is not UTF-8"))
        return real

    def walk(self, depth: int, report: Callable[[str], None], is_leaf: Callable[[list[str]], bool]) -> list[str]:
        """The paths below it, in a fixed order. Folders whose names satisfy `is_leaf` are listed but not entered."""
        if os.path.isfile(self.folder):
            return [self.folder]
        paths: list[str] = []
        seen: set[str] = set()
        folders = [(self.folder, 0)]
        for folder, level in folders:
            try:
                if (real := self.resolve(folder)) in seen:
                    continue
                seen.add(real)
                names = sorted(name for name in os.listdir(real) if name[0] != "." and name != "node_modules")
            except (UnusableError, OSError) as error:
                cause = (
                    N_("cannot be read: {reason}").format(reason=error.strerror)
                    if isinstance(error, OSError)
                    else error
                )
                report(well_formed(N_("{folder} is left out, since it {cause}.").format(folder=folder, cause=cause)))
                continue
            paths += (inner := [f"{folder}/{name}" for name in names])
            if len(paths) > MAX_ENTRIES:
                report(
                    N_("Only the first {max_entries} entries below {folder} are looked at.").format(
                        max_entries=MAX_ENTRIES, folder=self.folder
                    )
                )
                break
            if level < depth and not ((level or self.prefix) and is_leaf(names)):
                # A link to a folder that has moved is entered too, so that it gets reported.
                folders += [(path, level + 1) for path in inner if os.path.isdir(path) or _is_lost_folder(path)]
        return paths[:MAX_ENTRIES]


async def prompt_folders(context: ExtensionContext, kind: Kind) -> list[PromptFolder]:
    return _folders_in(context.folders, kind, context.home, context.places, (await context.definitions()).plugins)


def folders_of(kind: Kind, home: Home, places: Places, plugins: Sequence[Plugin]) -> list[PromptFolder]:
    return _folders_in(from_repository_root(places.workspace), kind, home, places, plugins)


def _folders_in(
    project: Sequence[str], kind: Kind, home: Home, places: Places, plugins: Sequence[Plugin]
) -> list[PromptFolder]:
    """Those that exist: the project's from the workspace upwards, then the user's, then plugins'."""
    users: dict[str, str] = {f"{home.config}/{kind}s": ""}
    if not os.environ.get("YUUKI_HOME"):
        for name in (*_FOLDERS[kind], *[_CODEX_PROMPTS] * (kind == "command")):
            parent, inner = name.split("/")
            users[f"{users_folder(parent, places.user_home)}/{inner}"] = name
    projects = {
        path: name for top in project[::-1] for name in _FOLDERS[kind] if (path := f"{top}/{name}") not in users
    }
    # The user's may lie in Yuuki's own folder, all of which is otherwise secret.
    is_secret = replace(places, own=()).is_secret
    locations = [
        PromptFolder(folder, boundary, secret, dialect=_DIALECTS.get(name, "claude"))
        for folders, boundary, secret in ((projects, project[0], places.is_secret), (users, "/", is_secret))
        for folder, name in folders.items()
        if _exists(folder)
    ]
    for plugin in plugins:
        root, folders = os.path.realpath(plugin.root), getattr(plugin, f"{kind}s")
        locations += [PromptFolder(folder, root, is_secret, f"{plugin.name}:") for folder in folders]
    return locations


def _is_lost_folder(path: str) -> bool:
    return not path.lower().endswith(".md") and not os.path.exists(path)


def _exists(folder: str) -> bool:
    # Unlike `isdir` it raises nothing inside, which is most of the cost. The slash asks for a folder.
    return os.access(f"{folder}/", os.F_OK)


def broken(kind: Kind, name: str, path: str, error: UnusableError) -> SavedPrompt:
    """Its description says what is wrong. Invoking it fails, since the bare `/name` would only puzzle the model."""
    text = (
        N_("The skill {name} is left out: {path} {error}.")
        if kind == "skill"
        else N_("The command {name} is left out: {path} {error}.")
    )
    problem = well_formed(text.format(name=name, path=path, error=error))

    async def fail(arguments: str) -> UserTurn:
        raise YuukiError("bad_settings", problem)

    return SavedPrompt(name, problem, fail, kind, path, broken=True)


class Document(NamedTuple):
    """Each field is one line of text. Keys are in lower case, with hyphens."""

    fields: dict[str, str]
    body: str
    # The fields whole, as texts, lists and tables. They are cached, so must not be changed.
    stated: Mapping[str, object] = {}

    def flag(self, key: str, default: bool) -> bool:
        if (value := self.fields.get(key, "").lower()) and value not in _FLAGS:
            raise UnusableError(N_("needs true or false for `{key}`, not {value!r}").format(key=key, value=value[:40]))
        return _FLAGS.get(value, default)


def read_document(path: str) -> Document:
    return _read(path, current_version(path, MAX_FILE_BYTES))


@lru_cache(maxsize=512)
def _read(path: str, version: object) -> Document:
    text = text_of(read_bytes(path))
    if not (opening := re.match(r"\s*---+[^\S\n]*\n", text)):
        return Document({}, text.strip())
    if not (closing := re.compile(r"(?m)^(?:---+|\.\.\.)[^\S\n]*$").search(text, opening.end())):
        raise UnusableError(N_("has no `---` line to end its front matter"))
    front = text[opening.end() : closing.start()]
    if len(front) > MAX_FRONT_CHARACTERS:
        raise UnusableError(N_("has more than 16 KiB of front matter"))
    stated = _mapping(front) or _entry_by_entry(front, first_line=opening[0].count("\n") + 1)
    stated = {key.lower().replace("_", "-"): value for key, value in stated.items()}
    return Document({key: _line(value) for key, value in stated.items()}, text[closing.end() :].strip(), stated)


def _mapping(text: str) -> dict[str, object] | None:
    import yaml

    # This loader makes only strings, lists and dicts, so `name: 2048` and `name: no` stay names.
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # YAML reads past a full-width colon, and takes all up to the next plain one for the key.
        if isinstance(value := yaml.load(text, yaml.BaseLoader), dict) and not any("：" in key for key in value):
            return value
    return None


def _entry_by_entry(front: str, first_line: int) -> dict[str, object]:
    """Other agents accept `description: Use when: asked` and `argument-hint: [a] [b]`, which are not YAML."""
    stated: dict[str, object] = {}
    # A description's examples are often not indented, though lines such as `user: Hello` in them are no keys.
    examples = r"(?s)\n?<example>(?:(?!<example>).)*?</example>"
    front = re.sub(examples, lambda found: found[0].replace("\n", "\n "), front)
    front = re.sub(r"(?m)^(?=</?examples>|Examples?:\s*<example)", " ", front)
    for entry in re.finditer(r"(?m)^[^\S\n]*[^\s#].*(?:\n(?:[ \t-].*|$))*", front):
        if parsed := _mapping(entry[0]):
            stated |= parsed
        elif plain := re.fullmatch(r"(?s)([\w-]+)\s*[:：]\s*(?:[>|][+-]?\s*\n)?(.*)", entry[0]):
            stated[plain[1]] = plain[2]
        else:
            line = first_line + front.count("\n", 0, entry.start())
            raise UnusableError(N_("has no `key: value` on line {line}, in its front matter").format(line=line))
    return stated


def _line(value: object) -> str:
    if isinstance(value, list):
        # As in `argument-hint: [message]`, where no list is meant.
        value = f"[{', '.join(item for item in value[:20] if isinstance(item, str))}]"
    line = " ".join(value.split()) if isinstance(value, str) else ""
    return unquoted(line)[:MAX_FIELD_CHARACTERS]


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def entries_of(value: object, key: str) -> list[str]:
    """Of a list, or of a text with commas or spaces between them. What is in brackets stays whole."""
    if not all(isinstance(item, str) for item in as_list(value)):
        raise UnusableError(N_("needs a list of names for `{key}`").format(key=key))
    entries = []
    for item in as_list(value):
        plain = well_formed(unicodedata.normalize("NFKC", str(item)))
        entries += re.findall(r"""[^\s,、;()\[\]"'“”‘’]+(?: *\((?:\([^()]*\)|[^()])*+\)?)?""", plain)
    return [entry for entry in entries if entry != "-"]


def unquoted(value: str) -> str:
    """A word processor or an input method curls the quotes around a value."""
    return well_formed(re.sub(r"\A[“‘]([^“”‘’]*)[”’]\Z", r"\1", value))
