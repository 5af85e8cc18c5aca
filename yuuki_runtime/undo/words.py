"""What a command's own words say that it will change. They are read just before it starts, and this blocks."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile
from pathlib import Path

import msgspec

from yuuki_runtime.policy.shell.effects import Effects, Step, effects_of
from yuuki_runtime.policy.shell.expansion import Unknown
from yuuki_runtime.policy.shell.git import GitCall
from yuuki_runtime.policy.shell.programs import FILE_PROGRAMS, starts_of_find
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.regenerable import is_regenerable
from yuuki_runtime.system.spelling import as_on_disk
from yuuki_runtime.system.tracing import paths_below, status_of
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.disk import open_regular

MAX_MOVED_PATHS = 20_000

_PYTHON, _C = (".py", ".pyi"), (".c", ".h", ".cc", ".cpp", ".hpp", ".m", ".mm")
_WEB = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".css", ".scss", ".html", ".json")
# By program: the words with which it rewrites files, and the files that it takes from a folder.
_FORMATTERS = {
    **dict.fromkeys(("black", "isort"), ("", _PYTHON)),
    **dict.fromkeys(("autopep8", "yapf"), ("-i|--in-place", _PYTHON)),
    **dict.fromkeys(("gofmt", "goimports", "gofumpt"), ("-w", (".go",))),
    "ruff": ("format|--fix", _PYTHON),
    "prettier": ("-w|--write", (*_WEB, ".md", ".yaml", ".yml")),
    "eslint": ("--fix", _WEB),
    "biome": ("--write", _WEB),
    "deno": ("fmt", _WEB),
    "go": ("fmt", (".go",)),
    "cargo": ("fmt", (".rs",)),
    "rustfmt": ("", (".rs",)),
    "clang-format": ("-i", _C),
    "swiftformat": ("", (".swift",)),
    "swift-format": ("-i|--in-place", (".swift",)),
    "rubocop": ("-[aA]|--autocorrect(-all)?", (".rb",)),
    "shfmt": ("-w", (".sh",)),
    "stylua": ("", (".lua",)),
    "dart": ("format", (".dart",)),
    "zig": ("fmt", (".zig",)),
    "terraform": ("fmt", (".tf",)),
}
_ONLY_CHECKS = re.compile(r"--(check(-only)?|diff|dry-run|lint|help|version)|-check")
# By program: the file that it keeps for itself, and the one that it edits when told to add or remove a package.
_PACKAGE_FILES = {
    "npm": ("package-lock.json", "package.json"),
    "pnpm": ("pnpm-lock.yaml", "package.json"),
    "yarn": ("yarn.lock", "package.json"),
    "bun": ("bun.lock", "package.json"),
    "uv": ("uv.lock", "pyproject.toml"),
    "poetry": ("poetry.lock", "pyproject.toml"),
    "cargo": ("Cargo.lock", "Cargo.toml"),
    "go": ("go.sum", "go.mod"),
    "bundle": ("Gemfile.lock", "Gemfile"),
}
_CHANGES_PACKAGES = {"add", "remove", "rm", "install", "i", "uninstall", "get", "mod", "lock", "sync", "update"}
_TAKE_AN_OUTPUT = {"cc", "gcc", "g++", "clang", "clang++", "rustc", "swiftc", "go", "curl", "sort", "pandoc"}
# Options whose value is the next word.
_VALUES = {
    "sed": "-[nEr]*[ef]|--expression|--file",
    "perl": "-[a-zA-Z]*[eE]",
    "touch": "-[rdt]",
    "truncate": "-[rs]",
    "mkdir": "-m",
    "install": "-[mogt]",
    **dict.fromkeys(("cp", "mv", "ln"), "-[tS]"),
    **dict.fromkeys(_FORMATTERS, "--(config|(extend-)?(exclude|ignore)(-path)?|skip)"),
}
# These build or run native code, unless a word of theirs says that they rewrite sources.
_NATIVE = {
    *("cc", "c++", "gcc", "g++", "clang", "clang++", "make", "gmake", "cmake", "ctest", "ninja", "meson", "bazel"),
    *("cargo", "swift", "zig"),
}
_REWRITES = re.compile(r"fmt|format|fix|gen")
_DEBUGS = re.compile(r"(?i)\b(gdb|lldb|[sl]trace|valgrind|rr|dlv|perf|py-spy|proot|sudo)\b|[alt]san|sanitiz")
_GIT_CHECKS_OUT = {
    "checkout",
    "switch",
    "restore",
    "reset",
    "stash",
    "merge",
    "pull",
    "rebase",
    "cherry-pick",
    "revert",
}
_GIT_STAGES = {"add", "stage", "commit", "update-index"}
_GIT_STAYS_LOCAL = {*_GIT_CHECKS_OUT - {"pull"}, *_GIT_STAGES, "rm", "mv", "clean", "apply", "branch", "tag"}


class Words(msgspec.Struct, omit_defaults=True):
    """Paths are absolute, and bytes since they are stored."""

    # Each is written or removed. The value says whether it was there when the command started.
    named: dict[bytes, bool] = {}
    # Each is removed with all that is in it, or with the names that fit one of the patterns.
    removed: dict[bytes, list[bytes]] = {}
    # Where a file will be once it is moved, and what it will be known by there.
    moved: dict[bytes, int] = {}
    # Each destination's source, for `mv` and for `cp`.
    sources: dict[bytes, bytes] = {}
    copied: dict[bytes, bytes] = {}
    modes: set[bytes] = set()
    # The endings of the files that a formatter takes from each folder.
    formatted: dict[bytes, list[bytes]] = {}
    # Git writes files from its own data, and the command puts no file of the workspace into that.
    checks_out: bool = False
    cleaned: set[bytes] = set()
    # All of its programs do nothing but change the paths above, or git's data.
    plain: bool = False

    def destroys(self) -> list[str]:
        whole = (path for path, patterns in self.removed.items() if not patterns)
        files = (path for path, there in self.named.items() if there and not os.path.isdir(path))
        # Cleaning spares `.git`, so what git holds needs no copy.
        inside = (path + b"/" + name for path in self.cleaned for name in _names_in(path) if name != b".git")
        cleaned = *inside, *filter(os.path.isfile, self.cleaned)
        return [os.fsdecode(path) for path in {*files, *whole, *self.copied, *cleaned}]

    def paths(self) -> set[bytes]:
        return {*self.named, *self.removed, *self.modes, *self.formatted, *self.cleaned}

    def look_again(self, since: int) -> None:
        """Forget the files that someone has changed from `since` on, since the snapshot may have missed that."""
        for path in list(self.named):
            status = status_of(path)
            self.named[path] = bool(status)
            if status and status.st_ctime_ns > since and not os.path.isdir(path):
                del self.named[path]


def _names_in(folder: bytes) -> list[bytes]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def identity(status: os.stat_result) -> int:
    """A rename keeps it. A folder's size and time move with its entries, so they are no part of it."""
    return hash(
        (status.st_ino,) if stat.S_ISDIR(status.st_mode) else (status.st_ino, status.st_size, status.st_mtime_ns)
    )


def words_of(command: str, places: Places, cwd: str = "") -> tuple[Words, Effects]:
    effects, words = effects_of(command, places, cwd=cwd), Words()
    for readings in _readings(effects):
        # A `cd` before it may or may not have held. Only a folder in which alone its words mean something counts.
        apt = [each for each in readings if any(map(os.path.lexists, each.paths()))] or readings
        if len(apt) == 1 or not any(os.path.lexists(path) for each in apt for path in each.paths()):
            for reading in apt:
                # What an earlier `mv` brings to a source is moved on.
                for place, source in reading.sources.items():
                    below = (
                        (path, known) for path, known in words.moved.items() if (path + b"/").startswith(source + b"/")
                    )
                    reading.moved |= {place + path[len(source) :]: known for path, known in below}
                for field in ("named", "removed", "moved", "copied", "modes", "formatted", "cleaned"):
                    getattr(words, field).update(getattr(reading, field))
    gits = {call.name for call in effects.git_calls}
    words.checks_out = bool(gits & _GIT_CHECKS_OUT) and not gits & _GIT_STAGES
    words.plain = not effects.doubt and all(map(_is_plain, effects.steps))
    return words, effects


def _readings(effects: Effects) -> list[list[Words]]:
    """For each program and each redirection, what it does in each folder that it may run in."""
    calls = [(call.argv, call.folder) for call in effects.calls if call.argv[0] != ">"]
    redirected = (os.path.split(touch.path) for touch in effects.touches if touch.use == "redirected")
    calls += (((">", name), folder) for folder, name in redirected)
    moves = any(argv[0] in ("cd", "pushd") for argv in effects.launched)
    found: dict[object, list[Words]] = {}
    for argv, folder in dict.fromkeys(calls):
        found.setdefault(argv if moves else (argv, folder), []).append(_Reading(folder, argv).words)
    return list(found.values())


def _is_plain(step: Step) -> bool:
    if not step.unproven:
        return True
    program, arguments = os.path.basename(step.argv[0]), step.argv[1:]
    if any(isinstance(word, Unknown) for word in step.argv):
        return False
    if program == "git":
        return GitCall.of(arguments, "").name in _GIT_STAYS_LOCAL
    return program in FILE_PROGRAMS or program in ("sed", "sleep") or _formats(program, arguments)


def _formats(program: str, arguments: Sequence[str]) -> bool:
    if program not in _FORMATTERS or any(map(_ONLY_CHECKS.fullmatch, arguments)):
        return False
    switch = _FORMATTERS[program][0]
    return not switch or any(re.fullmatch(switch, word) for word in arguments)


class _Reading:
    """One simple command in one folder."""

    def __init__(self, folder: str, argv: Sequence[str]) -> None:
        self.words, self._folder = Words(), folder
        self._read(os.path.basename(argv[0]), argv[1:])

    def _read(self, program: str, arguments: Sequence[str]) -> None:
        options, operands = _split(program, arguments)
        recursive = any(re.fullmatch(r"-[a-zA-Z]*[rRa][a-zA-Z]*|--(recursive|archive)", word) for word in options)
        if program == ">":
            self._name(arguments, follow=True)
        elif program in ("tee", "touch", "truncate"):
            self._name(operands, follow=True)
        elif program in ("rm", "rmdir", "unlink", "mkdir"):
            self._name(operands)
            for path in self._paths(operands) if program != "mkdir" else ():
                if (program == "rm" and recursive) or os.path.islink(path) or not _names_in(path):
                    self.words.removed[path] = []
        elif program == "chmod":
            self.words.modes.update(x for x in self._paths(operands, follow=True) if recursive or not os.path.isdir(x))
        elif program in ("sed", "perl") and any(re.match(r"-[a-zA-Z0]*i|--in-place", word) for word in options):
            # Unless an option gives the script, the first operand does. On macOS an empty one follows `-i`.
            given = any(re.fullmatch(_VALUES[program], word) or word.startswith("--expression=") for word in options)
            self._name([word for word in operands if word][not given :])
        elif program in ("cp", "mv", "ln", "install"):
            self._carry(program, arguments, operands)
        elif program == "dd":
            self._name([word[3:] for word in operands if type(word) is str and word.startswith("of=")], follow=True)
        elif program == "find" and "-delete" in arguments and not {"!", "-not"} & {*arguments}:
            if patterns := [os.fsencode(value) for word, value in pairwise(arguments) if word == "-name"]:
                self.words.removed |= dict.fromkeys(self._paths(starts_of_find(arguments)), patterns)
        elif program == "git":
            call = GitCall.of(arguments, self._folder)
            self._folder = call.folder
            if call.name in ("rm", "mv") and "--cached" not in arguments:
                self._read(call.name, call.arguments)
            elif call.name == "clean":
                self.words.cleaned.update(self._paths(_split("", call.arguments)[1] or ["."]))
        elif _formats(program, arguments):
            self._format(program, [word.removesuffix("...") if word.endswith("/...") else word for word in operands])
        elif program in _PACKAGE_FILES and operands[:1] and operands[0] in _CHANGES_PACKAGES:
            self._name(_PACKAGE_FILES[program][: 2 if operands[1:] else 1])
        elif program in _TAKE_AN_OUTPUT:
            self._name([value for word, value in pairwise(arguments) if word in ("-o", "--output")], follow=True)

    def _paths(self, words: Sequence[str], *, follow: bool = False) -> Iterator[bytes]:
        for word in words:
            if word and not isinstance(word, Unknown) and len(word) < 4096:
                folder, name = os.path.split(path := os.path.join(self._folder, word))
                whole = follow or name in ("", ".", "..")
                yield os.fsencode(os.path.realpath(path) if whole else os.path.join(os.path.realpath(folder), name))

    def _name(self, words: Sequence[str], *, follow: bool = False) -> None:
        paths = (path for path in self._paths(words, follow=follow) if not within(os.fsdecode(path), "/dev"))
        self.words.named |= {path: os.path.lexists(path) for path in paths}

    def _format(self, program: str, operands: Sequence[str]) -> None:
        there = [word for word in operands if os.path.exists(os.path.join(self._folder, word))]
        self._name([word for word in there if os.path.isfile(os.path.join(self._folder, word))], follow=True)
        for path in filter(os.path.isdir, self._paths(there or ["."], follow=True)):
            self.words.formatted[path] = [ending.encode() for ending in _FORMATTERS[program][1]]

    def _carry(self, program: str, arguments: Sequence[str], operands: Sequence[str]) -> None:
        into = [value for word, value in pairwise(arguments) if word == "-t"]
        *sources, target = [*operands, *into] or [""]
        if not target or isinstance(target, Unknown):
            return
        whole = os.path.normpath(os.path.join(self._folder, target))
        # Under another spelling, it may be the very folder that is being renamed.
        is_folder = os.path.isdir(whole) and not (
            program == "mv" and as_on_disk(whole, os.path.dirname(whole)) != whole
        )
        for word in sources:
            # The target may be a folder by the time that this runs.
            places = [os.path.join(target, os.path.basename(word.rstrip("/"))), *[target] * (not is_folder)]
            for source in self._paths([word]):
                self._name(places, follow=program == "cp")
                if program == "cp":
                    self.words.copied |= dict.fromkeys(self._paths(places, follow=True), source)
                elif program == "mv":
                    self._name([word])
                    self.words.removed[source] = []
                    found = ((path, status_of(path)) for path in islice(paths_below(source), MAX_MOVED_PATHS))
                    below = [(path, identity(status)) for path, status in found if status]
                    for place in self._paths(places):
                        self.words.sources[place] = source
                        self.words.moved |= {place + path[len(source) :]: known for path, known in below}


def _split(program: str, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options and the operands."""
    mixed = list(takewhile("--".__ne__, arguments))
    takes_value = _VALUES.get(program)
    own = [word for before, word in pairwise(["", *mixed]) if not (takes_value and re.fullmatch(takes_value, before))]
    operands = [word for word in own if not word.startswith("-")]
    return [word for word in own if word.startswith("-")], [*operands, *arguments[len(mixed) + 1 :]]


def may_be_traced(command: str, effects: Effects) -> bool:
    """A traced process cannot be debugged or checked for leaks, and each file that it writes takes a little longer."""
    for call in effects.calls:
        program, *arguments = call.argv
        name = os.path.basename(program)
        if name in ("rm", "cp") and any(is_regenerable(os.path.join(call.folder, word)) for word in arguments):
            return False
        if name in _NATIVE and not any(map(_REWRITES.search, arguments)):
            return False
        if (name in _PACKAGE_FILES or name.startswith("pip")) and {*_CHANGES_PACKAGES, "ci"} & {*arguments[:2]}:
            return False
        if "/" in program and _is_built(os.path.join(call.folder, program)):
            return False
    return not (effects.cut_short or _DEBUGS.search(command))


def _is_built(program: str) -> bool:
    """Whether it may be a native program of the project's own, and neither a script nor an installed one."""
    if "/bin/" in program or "/.bin/" in program:
        return False
    try:
        with open_regular(Path(program)) as file:
            return file.read(4) == b"\x7fELF"
    except (OSError, ToolError):
        return True
