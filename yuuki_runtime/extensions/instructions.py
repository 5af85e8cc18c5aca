"""Instruction files, such as AGENTS.md, CLAUDE.md and rules: which there are, in what order, and when each applies.

Everything here blocks.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Literal, NamedTuple

from yuuki_runtime.config.files import UnusableError, current_version, read_bytes, text_of
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import MAX_FILE_BYTES as MAX_SETTINGS_BYTES
from yuuki_runtime.config.loading import table_of
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.imports import mentions, safe_path, without_comments
from yuuki_runtime.extensions.other_agents import claude_settings_files, users_folder
from yuuki_runtime.extensions.path_rules import PathRule, matcher, read_rule
from yuuki_runtime.extensions.prompt_files import PromptFolder
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.protocol.records import Worktree
from yuuki_runtime.protocol.results import FindingState
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.repository import from_repository_root, repository_root
from yuuki_runtime.system.spelling import as_on_disk

MAX_FILE_BYTES = 256 * KIB
MAX_CHARACTERS = 1_000_000
# As in Claude Code.
MAX_IMPORT_DEPTH = 4
RULES_DEPTH = 8
# In a larger folder, asking for each name costs less than listing it.
_LISTED_NAMES = 200
CODEX_FALLBACK_KEY = "project_doc_fallback_filenames"

# What lies in these is not the project's own.
_DEPENDENCIES = {".git", "node_modules", "site-packages", ".venv", "Pods", ".build"}
# Other agents' files and folders of rules, with the key that holds a rule's patterns.
_STAND_INS = ("GEMINI.md", ".cursorrules", ".github/copilot-instructions.md")
_STAND_IN_RULES = ((".cursor/rules", ".mdc", "globs"), (".github/instructions", ".instructions.md", "applyto"))


class _File(NamedTuple):
    path: str
    author: Literal["the user", "the project"]
    # Its links and imports may not leave this folder. The user's own files have none.
    boundary: str | None
    # Where its patterns start.
    folder: str
    # Of a rule: the key of its patterns.
    key: str = ""
    # Claude Code keeps the comments in its files from the model.
    hides_comments: bool = False
    # In a program or a list of packages, `@` and `<!--` mean something else.
    is_prose: bool = True


class Instructions:
    """One run's view of the files. Each is given once, as a section, and a later one weighs more."""

    def __init__(
        self,
        home: Home,
        places: Places,
        is_denied: Callable[[str], bool],
        worktree: Worktree | None = None,
        *,
        lists_all: bool = False,
    ) -> None:
        """With `lists_all` it also lists folders that only the findings need."""
        self._lists_all, self._worktree = lists_all, worktree
        self._home, self._places, self._is_denied = home, places, is_denied
        self._folders = from_repository_root(places.workspace)
        self.root = self._folders[0]
        self.findings: dict[str, Finding] = {}
        # What would surprise the user.
        self.problems: list[str] = []
        # The file in whose name each text was given, by its real path and by the text itself.
        self._given: dict[str, str] = {}
        self._characters = 0
        self._rules: list[tuple[_File, PathRule]] = []
        self._nested: dict[str, list[str]] = {folder: [] for folder in self._folders}
        self._by_rule: dict[str, list[str]] = {}
        self._has_own = False
        self._essential: set[str] = set()
        self._failure = ""
        self._names = cache(_folded_names)

    def at_start(self) -> list[str]:
        return self.read(self.first_files())

    def first_files(self) -> list[_File]:
        """Those that do not wait for work in a deeper folder."""
        users = [*self._users_files()]
        projects = [[*self._files_in(folder, nested=False)] for folder in self._folders]
        self._has_own = any(_is_main(file.path) for files in projects for file in files)
        self._essential |= {x.path for files in projects for x in files[:1] if _is_main(x.path)}
        for folder, files in zip(self._folders, projects, strict=True):
            files[:0] = self._stand_ins(folder)
        return [file for files in (users, *projects) for file in files]

    def read(self, files: Iterable[_File]) -> list[str]:
        """The sections that always apply. Raises `YuukiError` if a folder's main file cannot be read."""
        sections = [section for file in files for section in self._load(file, "")]
        if self._failure:
            raise YuukiError("bad_settings", self._failure)
        return sections

    def about(self, path: str) -> list[str]:
        """The further sections that apply to work on a file or in a folder, also those that were returned before."""
        if not within(path, self.root):
            return []
        sections, folder = [], self.root
        for name in PurePath(path).relative_to(self.root).parts:
            if (folder := os.path.join(folder, name)) not in self._nested:
                if name in _DEPENDENCIES:
                    return []
                # What is in `.claude` belongs to the folder above.
                if name == ".claude" or not os.path.isdir(folder):
                    break
                self._nested[folder] = self._in_nested(folder)
            sections += self._nested[folder]
        for file, rule in () if os.path.isdir(path) else self._rules:
            if within(path, file.folder) and rule.covers(os.path.relpath(path, file.folder)):
                if file.path not in self._by_rule:
                    self._by_rule[file.path] = self._sections(file, rule.body, _scope(file.folder, rule), 0)
                sections += self._by_rule[file.path]
        return sections

    def is_settled(self, path: str) -> bool:
        """Whether `about` has no file to read and no pattern to match."""
        if os.path.isdir(path):
            return path in self._nested
        return os.path.dirname(path) in self._nested and not self._rules

    def check_rules(self) -> None:
        """Follows the imports of the rules that no path has called for, so that the findings are whole."""
        for file, rule in self._rules:
            if file.path not in self._by_rule:
                self._characters = 0
                self._sections(file, rule.body, _scope(file.folder, rule), 0)

    # Which files there are

    def _users_files(self) -> Iterator[_File]:
        config, user_home, workspace = str(self._home.config), self._places.user_home, self._places.workspace
        if not os.environ.get("YUUKI_HOME"):
            codex, claude = users_folder(".codex", user_home), users_folder(".claude", user_home)
            yield from (_File(path, "the user", None, workspace) for path in self._agents_file(codex))
            for path in self._spelled(claude, "CLAUDE"):
                yield _File(path, "the user", None, workspace, hides_comments=True)
            yield from self._rules_in(_File(f"{claude}/rules", "the user", None, workspace, "paths", True), ".md")
        own = [*self._agents_file(config), *self._spelled(config, "CLAUDE")]
        self._essential.update(own[:1])
        yield from (_File(path, "the user", None, workspace) for path in own)
        if not os.environ.get("YUUKI_HOME"):
            # Claude Code also looks above the repository. Beyond the home folder, others may be able to write.
            for folder in map(str, reversed(PurePath(self.root).parents)):
                if within(folder, user_home) and not self._places.is_own(folder):
                    yield from self._claude_files(folder, folder)

    def _files_in(self, folder: str, *, nested: bool) -> Iterator[_File]:
        root = self._root_of(folder)
        agents = [
            _File(path, "the project", root, folder) for path in self._agents_file(folder) or self._fallback(folder)
        ]
        for file in *agents, *self._claude_files(folder, root):
            if nested and not file.key and _is_a_page(file.path):
                page = file._replace(path=as_on_disk(file.path, folder))
                self._note(page, "left_out", N_("Below the workspace, a name in small letters is taken for a page."))
            else:
                yield file

    def _may_hold(self, folder: str, path: str) -> bool:
        """One listing rules out most of the names that a folder is asked for. The disk decides about the rest."""
        return (names := self._names(folder)) is None or path.partition("/")[0].casefold() in names

    def _holds(self, folder: str, path: str) -> bool:
        return self._may_hold(folder, path) and _exists(f"{folder}/{path}")

    def _spelled(self, folder: str, stem: str) -> list[str]:
        """The file of this name, if there is one."""
        if not self._may_hold(folder, f"{stem}.md"):
            return []
        paths = (os.path.join(folder, name) for name in _spellings(stem))
        return next(([path] for path in paths if _exists(path) and not os.path.isdir(path)), [])

    def _root_of(self, folder: str) -> str:
        """A clone within the workspace is a repository of its own."""
        return self.root if folder in self._folders else repository_root(folder) or self.root

    def _agents_file(self, folder: str) -> list[str]:
        usual = self._spelled(folder, "AGENTS")
        for override in self._spelled(folder, "AGENTS.override"):
            with suppress(OSError):
                if not os.path.getsize(override):
                    self.findings[override] = Finding(override, "instructions", "left_out", [N_("It has no text.")])
                    break
            for path in usual:
                why = N_("{path} takes its place.").format(path=override)
                self.findings.setdefault(path, Finding(path, "instructions", "left_out", [why]))
            return [override]
        return usual

    def _fallback(self, folder: str) -> list[str]:
        """The file that Codex reads where there is no AGENTS.md."""
        return [path for name in self._fallback_names if os.path.isfile(path := f"{folder}/{name}")][:1]

    @cached_property
    def _fallback_names(self) -> Sequence[str]:
        """Of the nearest settings that have any."""
        folders = [f"{folder}/.codex" for folder in reversed(self._folders)]
        folders += [] if os.environ.get("YUUKI_HOME") else [users_folder(".codex", self._places.user_home)]
        for file in filter(_exists, (f"{folder}/config.toml" for folder in folders)):
            # The reader of its servers tells of a broken file.
            with suppress(UnusableError):
                if (names := _fallback_names_in(file, current_version(file, MAX_SETTINGS_BYTES))) is not None:
                    return names
        return ()

    @cached_property
    def _excludes(self) -> list[tuple[str, str]]:
        """The patterns in Claude Code's `claudeMdExcludes`, each with its file."""
        found = []
        for file, roots, folders in claude_settings_files(self._places.workspace, self._worktree):
            from yuuki_runtime.extensions.claude_rules import rules_in

            found += [(os.path.expanduser(pattern), file) for pattern in rules_in(file, roots, folders).excludes]
        return found

    def _excluded_by(self, path: str) -> str | None:
        if not self._excludes or os.path.dirname(path) == str(self._home.config):
            return None
        paths = [path, os.path.realpath(path)]
        if self._worktree and within(path, self.root):
            paths.append(from_repository_root(self._worktree.origin)[0] + path.removeprefix(self.root))
        return next((file for pattern, file in self._excludes if any(matcher(pattern)(x[1:]) for x in paths)), None)

    def _claude_files(self, folder: str, boundary: str) -> Iterator[_File]:
        like = _File("", "the project", boundary, folder, hides_comments=True)
        yield from (like._replace(path=path) for path in self._spelled(folder, "CLAUDE"))
        if self._holds(folder, ".claude"):
            inner = f"{folder}/.claude"
            yield from (like._replace(path=path) for path in self._spelled(inner, "CLAUDE"))
            yield from self._rules_in(like._replace(path=f"{inner}/rules", key="paths"), ".md")
        yield from (like._replace(path=path) for path in self._spelled(folder, "CLAUDE.local"))

    def _stand_ins(self, folder: str, *, covered: bool = False) -> list[_File]:
        """Beside an AGENTS.md or a CLAUDE.md they mostly say the same again."""
        like = _File("", "the project", self._root_of(folder), folder)
        files = [like._replace(path=f"{folder}/{name}") for name in _STAND_INS if self._holds(folder, name)]
        files = [file for file in files if not os.path.isdir(file.path)]
        if not (self._has_own or covered) or self._lists_all:
            for name, ending, key in _STAND_IN_RULES:
                if self._may_hold(folder, name):
                    files += self._rules_in(like._replace(path=f"{folder}/{name}", key=key), ending)
        if not (self._has_own or covered):
            return files
        for file in files:
            self._note(file, "left_out", N_("It is read only where there is no AGENTS.md or CLAUDE.md."))
        return []

    def _rules_in(self, folder: _File, ending: str) -> list[_File]:
        if not _exists(folder.path):
            return []
        # Each file is checked for secrets as it is read.
        found = PromptFolder(folder.path, folder.boundary or "/", lambda path: False)
        paths = found.walk(RULES_DEPTH, self.problems.append, lambda names: False)
        return [folder._replace(path=x) for x in sorted(paths) if x.lower().endswith(ending) and not os.path.isdir(x)]

    def _in_nested(self, folder: str) -> list[str]:
        files = [*self._files_in(folder, nested=True)]
        scope = f"They apply to work in {folder}, where they come before more general ones."
        files[:0] = self._stand_ins(folder, covered=any(_is_main(file.path) for file in files))
        return [section for file in files for section in self._load(file, scope)]

    # What they say

    def _load(self, file: _File, scope: str) -> list[str]:
        """`scope` tells the model where it applies, unless that is everywhere."""
        if settings := self._excluded_by(file.path):
            self._note(file, "left_out", N_("`claudeMdExcludes` in {file} names it.").format(file=settings))
            return []
        try:
            # A rule against reading was never meant for the main files, unless they are links.
            is_plain = file.path in self._essential and not os.path.islink(file.path)
            is_denied = (lambda path: False) if is_plain or not file.boundary else self._is_denied
            real = safe_path(file.path, file.boundary, self._places, is_denied)
        except UnusableError as error:
            return self._refuse(file, error)
        try:
            if not file.key:
                return self._sections(file, _text(file.path), scope, 0)
            rule = read_rule(real if os.path.exists(real) else file.path, file.key)
        except UnusableError as error:
            if file.path in self._essential and os.path.exists(real):
                self._failure = self._failure or N_("{path} {error}.").format(path=file.path, error=error)
            return self._refuse(file, error)
        self._note(file, "on_demand" if scope or not rule.always else "in_force", *rule.detail)
        if rule.always:
            return self._sections(file, rule.body, scope, 0)
        if rule.patterns:
            self._rules.append((file, rule))
        elif rule.description:
            # Cursor leaves it to the model to fetch such a rule.
            return [_section(file, scope, f"Read that file first if your task is about this: {rule.description}")]
        else:
            self._note(file, "left_out", N_("It applies only when you name it in a prompt."))
        return []

    def _sections(self, file: _File, text: str, scope: str, depth: int) -> list[str]:
        """Its own, and then those of what it imports."""
        real, shown = (
            os.path.realpath(file.path),
            without_comments(text) if file.hides_comments and file.is_prose else text,
        )
        if not shown:
            self._note(file, "left_out", N_("It has no text."))
            return []
        state: FindingState = "on_demand" if scope else "in_force"
        # The same words in another folder are about other files, and what is given for one place holds only there.
        keys = real, f"{os.path.dirname(real)}\0{text}"
        if first := next(filter(None, (self._given.get(f"{x}\0{key}") for key in keys for x in ("", scope))), None):
            if first != file.path:
                self._note(file, state, N_("It is given once, as {path}.").format(path=first))
            return []
        if self._characters + len(shown) > MAX_CHARACTERS:
            why = N_("would take the instructions past {limit:,} characters").format(limit=MAX_CHARACTERS)
            return self._refuse(file, UnusableError(why))
        self._characters += len(shown)
        self._given |= {f"{scope}\0{key}": file.path for key in keys}
        if not file.key:
            self.findings.pop(file.path, None)
            self._note(file, state)
        sections = [_section(file, scope, shown)]
        for written, path in mentions(text if file.is_prose else "", os.path.dirname(real), self._places.user_home):
            try:
                sections += self._imported(file, path, scope, depth + 1)
            except UnusableError as error:
                why = N_("The import @{name} in {path} is left out: it {error}.")
                self.problems.append(why.format(name=written, path=file.path, error=error))
                self._note(file, "partly", self.problems[-1])
        return sections

    def _imported(self, by: _File, path: str, scope: str, depth: int) -> list[str]:
        real = safe_path(path, by.boundary, self._places, self._is_denied)
        if any(f"{x}\0{real}" in self._given for x in ("", scope)):
            return []
        if not os.path.exists(real):
            raise UnusableError(N_("does not exist"))
        if depth > MAX_IMPORT_DEPTH:
            raise UnusableError(N_("is more than {limit} imports deep").format(limit=MAX_IMPORT_DEPTH))
        file = by._replace(path=real, key="")
        # A repository's file gains no trust by being named in one of the user's.
        if not by.boundary and within(real, self.root) and not within(self._places.user_home, self.root):
            file = file._replace(author="the project", boundary=self.root)
        is_prose = os.path.splitext(real)[1].lower() in ("", ".md", ".mdc", ".markdown", ".txt")
        return self._sections(file._replace(is_prose=is_prose), _text(real), scope, depth)

    def _refuse(self, file: _File, error: UnusableError) -> list[str]:
        self.problems.append(N_("{path} is left out: it {error}.").format(path=file.path, error=error))
        self._note(file, "left_out", N_("It {error}.").format(error=error))
        return []

    def _note(self, file: _File, state: FindingState, *detail: str) -> None:
        earlier = self.findings[file.path].detail if file.path in self.findings else ()
        kind: Literal["rule", "instructions"] = "rule" if file.key else "instructions"
        self.findings[file.path] = Finding(file.path, kind, state, [*dict.fromkeys((*earlier, *detail))])


def findings(home: Home, places: Places, is_denied: Callable[[str], bool], files: Iterable[str]) -> list[Finding]:
    """`files` are those that lie deeper in the repository, which a run finds only when it works there."""
    instructions = Instructions(home, places, is_denied, lists_all=True)
    with suppress(YuukiError):
        instructions.at_start()
    for folder in sorted({re.split(r"/\.(?:claude|cursor|github)/|/[^/]*\Z", file)[0] for file in files}):
        instructions.about(folder)
    instructions.check_rules()
    return [*instructions.findings.values()]


def _section(file: _File, scope: str, text: str) -> str:
    return well_formed(f"Instructions from {file.author}, in {file.path}:\n{scope and f'({scope})'}\n{text}")


def _scope(folder: str, rule: PathRule) -> str:
    return f"They apply to these files in {folder}: {', '.join(rule.patterns)}"


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK, follow_symlinks=False)


@lru_cache
def _spellings(stem: str) -> Sequence[str]:
    return [f"{each}.{suffix}" for each in (stem, stem.lower(), stem.capitalize()) for suffix in ("md", "MD")]


def _folded_names(folder: str) -> set[str] | None:
    """None if the folder is large, or may be entered but not listed."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name.casefold() for entry in islice(entries, _LISTED_NAMES)]
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except OSError:
        return None
    return set(names) if len(names) < _LISTED_NAMES else None


@lru_cache(maxsize=16)
def _fallback_names_in(file: str, version: object) -> Sequence[str] | None:
    if not isinstance(names := table_of(read_bytes(file)).get(CODEX_FALLBACK_KEY), list):
        return None
    # A CLAUDE.md is read anyway, and in Claude Code's way.
    return [name for name in names if isinstance(name, str) and "\0" not in name and not _is_main(name)]


def _is_main(path: str) -> bool:
    return os.path.basename(path).lower() in ("agents.md", "agents.override.md", "claude.md")


def _is_a_page(path: str) -> bool:
    """Such as `docs/agents.md`, which a Mac's disk also finds as `AGENTS.md`."""
    folder, name = os.path.split(path)
    try:
        names = [each for each in os.listdir(folder) if each.lower() == name.lower()]
    except OSError:
        return False
    return names in (["agents.md"], ["claude.md"])


def _text(path: str) -> str:
    return _read(path, current_version(path, MAX_FILE_BYTES))


@lru_cache(maxsize=256)
def _read(path: str, version: object) -> str:
    return text_of(read_bytes(path)).strip()
