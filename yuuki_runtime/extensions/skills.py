"""Skills: folders of instructions, by the Agent Skills convention, that the model or `/name` loads when needed."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from anyio import to_thread

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.config.home import Home
from yuuki_runtime.extensions.context import ExtensionContext, Offer
from yuuki_runtime.extensions.definitions import Plugin
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.prompt_files import (
    DEPTH,
    PromptFile,
    PromptFolder,
    broken,
    command_findings,
    folders_of,
    prompt_file,
    prompt_folders,
)
from yuuki_runtime.extensions.prompts import SavedPrompt
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import Expansion, as_written, inserts_in
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.needs import Need, ReadPath
from yuuki_runtime.system.places import Places
from yuuki_runtime.tools.base import AnyTool, Arguments, ToolContext, ToolError, ToolResult, tool

LISTED_FILES, LISTED_FOLDERS = 40, 40

MAX_NAME_CHARACTERS = 64

LISTING_CHARACTERS = 24_000
_HEAD = "Skills are instructions for particular tasks. If one fits the task, first load it with the skill tool:"
_NOT_RUN = "\n\n[The commands written as !`command` above have not been run. Run those whose output you need.]"


class Skills:
    async def offer(self, context: ExtensionContext) -> Offer:
        if not (catalogue := await skill_catalogue(context)):
            return Offer()
        readable = [folder for skill in catalogue.skills for folder in skill.readable]
        chosen = [skill for skill in catalogue.skills if skill.is_offered(context)]
        if not chosen or not context.wants("skill"):
            return Offer(readable=readable)
        context.skills_with_hooks = [x.source.path for x in chosen if x.source.document.stated.get("hooks")]
        return Offer([_skill_tool(chosen, context)], [_listing(chosen, context.report)], readable=readable)

    async def prompts(self, context: ExtensionContext) -> Sequence[SavedPrompt]:
        if not (catalogue := await skill_catalogue(context)):
            return ()
        return [*(skill.prompt(context) for skill in catalogue.skills if skill.for_user), *catalogue.broken]

    async def aclose(self) -> None:
        pass


async def skill_catalogue(context: ExtensionContext) -> "_Catalogue | None":
    if not (locations := await prompt_folders(context, "skill")):
        return None
    catalogue = await to_thread.run_sync(_read_catalogue, locations, abandon_on_cancel=True)
    for problem in catalogue.problems:
        context.report(problem)
    return catalogue


@dataclass(frozen=True, slots=True)
class Skill:
    """All paths are real."""

    name: str
    description: str
    argument_hint: str
    source: PromptFile
    file: str
    folder: str
    # What its instructions may need to read.
    readable: tuple[str, ...]
    for_model: bool
    for_user: bool

    def is_offered(self, context: ExtensionContext) -> bool:
        """Whether the model may load it."""
        return self.for_model and not context.rule_against("skill", self.name)

    def prompt(self, context: ExtensionContext) -> SavedPrompt:
        expand = partial(self.use, context, lead="Follow this skill now; it is already loaded. ")
        return SavedPrompt(self.name, self.description, expand, "skill", self.file, self.argument_hint)

    async def use(self, context: ExtensionContext, arguments: str, lead: str = "") -> Expansion:
        return await self.source.use(context, arguments, await self._head(lead))

    async def _head(self, lead: str = "") -> str:
        files = await to_thread.run_sync(self._files, abandon_on_cancel=True)
        head = f"{lead}The skill {self.name}. Paths in it are relative to {self.folder}."
        head += well_formed(f" Its files: {', '.join(files[:LISTED_FILES])}") if files else ""
        head += ", and more" if files[LISTED_FILES:] else ""
        return f"{head}\n\n"

    async def loaded(self, context: ExtensionContext) -> str:
        """For instructions that are given before any call can be made."""
        parts = (await self.source.expansion(context, "", await self._head())).parts
        return as_written(parts) + _NOT_RUN * bool(inserts_in(parts))

    def _files(self) -> list[str]:
        files: list[str] = []
        for folder, inner, names in islice(os.walk(self.folder), LISTED_FOLDERS):
            inner[:] = sorted(name for name in inner if name[0] != "." and name not in ("node_modules", "__pycache__"))
            paths = (f"{folder}/{name}" for name in sorted(names) if name[0] != ".")
            files += (os.path.relpath(path, self.folder) for path in paths if path != self.file)
        return files


class _Catalogue(NamedTuple):
    """`skills` are in order of name."""

    skills: list[Skill]
    broken: list[SavedPrompt]
    problems: list[str]
    # Those whose name an earlier one has.
    hidden: list[Skill]


def _read_catalogue(locations: list[PromptFolder]) -> _Catalogue:
    """Of two skills with one name, that of the earlier folder counts. It blocks."""
    found, skills = _Catalogue([], [], [], []), dict[str, Skill]()
    for location in locations:
        for path in filter(_is_skill_file, location.walk(DEPTH, found.problems.append, _is_skill_folder)):
            folder_name = os.path.basename(os.path.dirname(path))
            try:
                skill = _skill(location, path, folder_name)
                if skills.setdefault(skill.name, skill) is not skill:
                    found.hidden.append(skill)
            except UnusableError as error:
                found.broken.append(broken("skill", location.prefix + folder_name, path, error))
                found.problems.append(found.broken[-1].description)
    return found._replace(skills=[skills[name] for name in sorted(skills)])


def findings(home: Home, places: Places, plugins: Sequence[Plugin]) -> Iterator[Finding]:
    """Of both kinds, since a skill takes the name of a command."""
    first: dict[str, str] = {}
    for_user: dict[str, str] = {}
    for location in folders_of("skill", home, places, plugins):
        found = _read_catalogue([location])
        for skill in (*found.skills, *found.hidden):
            path = first.setdefault(skill.name, skill.source.path)
            yield skill.source.finding("skill", path, for_model=skill.for_model)
            if skill.for_user and first[skill.name] == skill.source.path:
                for_user[skill.name] = skill.source.path
        yield from (Finding(each.origin, "skill", "left_out", [each.description]) for each in found.broken)
        of_files = {each.description for each in found.broken}
        if others := [problem for problem in found.problems if problem not in of_files]:
            yield Finding(location.folder, "skill", "partly", others)
    yield from command_findings(folders_of("command", home, places, plugins), for_user)


def _is_skill_file(path: str) -> bool:
    return os.path.basename(path).lower() == "skill.md"


def _is_skill_folder(names: list[str]) -> bool:
    return any(map(_is_skill_file, names))


def _skill(location: PromptFolder, path: str, folder_name: str) -> Skill:
    file, folder = location.resolve(path), location.resolve(os.path.dirname(path))
    source = prompt_file(location, path, folder)
    fields, body, _stated = document = source.document
    if not fields.get("description"):
        raise UnusableError(N_("needs a `description` in front matter between two `---` lines"))
    # The convention wants a lower-case name that is also the folder's. Many skills stray, and work elsewhere.
    name = re.sub(r"[\s/]+", "-", unicodedata.normalize("NFC", fields.get("name") or folder_name))
    if len(name) > MAX_NAME_CHARACTERS:
        raise UnusableError(
            N_("has a name of more than {max_name_characters} characters").format(
                max_name_characters=MAX_NAME_CHARACTERS
            )
        )
    uses_plugin = location.prefix and "${CLAUDE_PLUGIN_ROOT}" in body
    return Skill(
        name=location.prefix + name,
        description=" ".join(filter(None, [fields["description"], fields.get("when-to-use")])),
        argument_hint=fields.get("argument-hint", ""),
        source=source,
        file=file,
        folder=folder,
        readable=(location.boundary if uses_plugin else folder, file),
        for_model=not document.flag("disable-model-invocation", default=False),
        for_user=document.flag("user-invocable", default=True),
    )


class SkillArgs(Arguments, frozen=True):
    name: str
    arguments: str = ""


def _listing(skills: Sequence[Skill], report: Callable[[str], None]) -> str:
    text, is_whole = listing(_HEAD, [(skill.name, skill.description) for skill in skills])
    if not is_whole:
        report(
            N_("There are {count} skills, so the model's list of them is shortened. `/name` reaches them all.").format(
                count=len(skills)
            )
        )
    return text


def listing(head: str, described: Sequence[tuple[str, str]]) -> tuple[str, bool]:
    """The list, and whether it is whole. Descriptions are shortened, the longest first, before a name is left out."""
    for width in LISTING_CHARACTERS, 512, 256, 128, 64, 0:
        lines = (f"- {name}: {description[:width]}".rstrip(": ") for name, description in described)
        if len(text := "\n".join([head, *lines])) <= LISTING_CHARACTERS:
            break
    return f"{text}\n"[: LISTING_CHARACTERS + 1].rpartition("\n")[0], width == LISTING_CHARACTERS


def _skill_tool(skills: Sequence[Skill], context: ExtensionContext) -> AnyTool:
    by_name = {each.name: each for each in skills}

    def named(args: SkillArgs) -> Skill:
        if found := by_name.get(args.name.strip().removeprefix("/")):
            return found
        raise ToolError(f"There is no skill {args.name!r} that you can load. The skills are: {', '.join(by_name)}.")

    def reads_it(args: SkillArgs, ctx: ToolContext) -> Need:
        return ReadPath(named(args).file)

    # It is not concurrent, since a skill's snippets may have effects.
    @tool(reads_it)
    async def skill(args: SkillArgs, ctx: ToolContext) -> ToolResult:
        """Load one of the listed skills, and then follow its instructions."""
        try:
            parts = (await named(args).use(context, args.arguments)).parts
        except YuukiError as error:
            raise ToolError(error.message) from None
        return ToolResult("", parts=parts) if inserts_in(parts) else ToolResult(as_written(parts))

    return skill
