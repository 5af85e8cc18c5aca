"""Rules and grants, and their patterns for commands, paths and sites. Any text is a pattern, so none is malformed."""

import fnmatch
import os
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from yuuki_runtime.config.settings import RulePatterns
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.needs import FetchUrl
from yuuki_runtime.protocol.records import Grant
from yuuki_runtime.system.places import Places, within

_QUOTED = r"""'[^']*'|"[^"]*"|\\."""

MAX_ALTERNATIVES = 500
# Of all alternatives together, since each is compiled by itself.
MAX_CHARACTERS = 50_000

_MAGIC = re.compile(r"(?:[^*?\[{\\]|\\.)*+[*?\[{]", re.DOTALL)

PRIVATE = "private:"


class Rule(NamedTuple):
    kind: str
    pattern: str
    # For one from Claude Code's settings: where it is and how it is written there. A broken file has no `written`.
    file: str = ""
    written: str = ""

    def __str__(self) -> str:
        return str(self.named)

    @property
    def named(self) -> str:
        if self.file:
            return N_("`{rule}` in {file}").format(rule=self.written, file=self.file)
        return f"`{self.kind} {self.pattern}`"


class RuleSet:
    """One list of rules, compiled."""

    def __init__(
        self,
        rules: RulePatterns,
        places: Places,
        *,
        restricts: bool,
        grants: Iterable[Grant] = (),
        imported: Sequence[Rule] = (),
    ) -> None:
        texts = {kind: list(getattr(rules, kind, ())) for kind in (*rules.__struct_fields__, "unsandboxed")}
        # Grants such as `pytest *`, which `wider` matches. An exact grant has its `*` in quotes.
        self.wide: set[str] = set()
        for grant in grants:
            if grant.kind == "command" and grant.pattern.endswith(" *"):
                self.wide.add(grant.pattern)
            else:
                texts.setdefault(grant.kind, []).append(grant.pattern)
        self._imported = {(rule.kind, rule.pattern): rule for rule in imported}
        for kind, text in self._imported:
            texts.setdefault(kind, []).append(text)
        self._texts, self._restricts = texts, restricts

        def compiled(make: type[CommandPattern], kind: str) -> list[CommandPattern]:
            return [
                make(text, spelling)
                for text in texts.get(kind, ())
                for spelling in (_spellings(text, places.user_home) if restricts else [text])
            ]

        self.commands = {kind: compiled(CommandPattern, kind) for kind in ("command", "unsandboxed")}
        self.commands["line"] = compiled(LinePattern, "line")
        self.paths = {
            kind: [PathPattern(text, places, restricts=restricts) for text in texts[kind]] for kind in ("read", "write")
        }
        self._by_base = {kind: _by_base(patterns) for kind, patterns in self.paths.items()}
        self.concerns_commands = any(texts.get(kind) for kind in ("command", "line", "read", "write"))

    # Each of these gives the rule that matches.

    def for_command(self, text: str, launched: Iterable[Sequence[str]]) -> Rule | None:
        for kind in "command", "line":
            for pattern in self.commands[kind]:
                if pattern.catches_text(text) or any(map(pattern.catches, launched)):
                    return self._rule(kind, pattern.text)
        return None

    def for_path(self, kind: str, path: str) -> Rule | None:
        if not (patterns := self.paths[kind]):
            return None
        # A search asks about thousands of paths, so each meets only the patterns that start on its way.
        key, by_base = folded(path) if self._restricts else path, self._by_base[kind]
        folders = accumulate(key.split("/"), "{}/{}".format)
        for number in sorted({number for folder in folders for number in by_base.get(folder, ())}):
            if patterns[number].covers(path):
                return self._rule(kind, patterns[number].text)
        return None

    def for_site(self, need: FetchUrl) -> Rule | None:
        covering = (text for text in self._texts["fetch"] if _covers_site(text, need, restricts=self._restricts))
        return next((self._rule("fetch", text) for text in covering), None)

    def for_tool(self, name: str) -> Rule | None:
        # Claude Code writes `_` for each character of an MCP name that providers would refuse.
        names = {name, re.sub(r"[^A-Za-z0-9_-]", "_", name)} if self._imported else {name}
        matching = (text for text in self._texts["tool"] if name and any(fnmatchcase(each, text) for each in names))
        return next((self._rule("tool", text) for text in matching), None)

    def _rule(self, kind: str, pattern: str) -> Rule:
        return self._imported.get((kind, pattern)) or Rule(kind, pattern)


def command_pattern(argv: Sequence[str]) -> str:
    """The pattern for just these words."""
    return shlex.join(argv)


def _spellings(pattern: str, user_home: str) -> list[str]:
    """A command's words are matched once they are expanded, so `rm -rf ~` has to be as well."""
    home = r"""(?<!\S)(~|\$HOME|\$\{HOME\}|"\$HOME")(?![^\s/*])"""
    return list(dict.fromkeys([pattern, re.sub(home, lambda _: shlex.quote(user_home), pattern)]))


def _for_fnmatch(text: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", text)


def _starred(text: str) -> str:
    return "*".join(map(_for_fnmatch, text.split("*")))


class _Word(NamedTuple):
    glob: str
    wild: bool

    @classmethod
    def of(cls, raw: str) -> "_Word":
        pieces = re.split(f"(?s)({_QUOTED})", raw)
        quoted = [_for_fnmatch(piece[1:] if piece[0] == "\\" else piece[1:-1]) for piece in pieces[1::2]]
        glob = "".join(_starred(bare) + text for bare, text in zip(pieces[::2], [*quoted, ""], strict=True))
        return cls(glob, any("*" in bare for bare in pieces[::2]))

    def matches(self, argument: str) -> bool:
        return fnmatch.fnmatchcase(argument, self.glob)

    def permits(self, argument: str) -> bool:
        """`tmp/*` is not meant to reach `tmp/../src`."""
        return self.matches(argument) and not (self.wild and self.glob != "*" and ".." in argument.split("/"))


class CommandPattern:
    """Words as in a shell, where an unquoted `*` is any text."""

    def __init__(self, text: str, spelling: str) -> None:
        """`spelling` is what is matched: one of the `_spellings` of `text`."""
        self.text = text.strip()
        # With shell syntax in it, a pattern is about a command's whole text.
        self._whole = bool(re.search(r"[;&|<>()$`\n]", re.sub(f"(?s){_QUOTED}", "", spelling)))
        self._words = [] if self._whole else [_Word.of(raw) for raw in re.findall(rf"(?s)(?:{_QUOTED}|\S)+", spelling)]

    def allows_text(self, command: str) -> bool:
        return self.text in ("*", command.strip())

    def allows(self, argv: Sequence[str]) -> bool:
        """Word for word. A last word with a `*` may repeat, and a lone `*` may also be nothing."""
        if not self._words:
            return False
        *first, last = self._words
        rest = argv[len(first) :]
        fits = len(argv) >= len(first) and (last.glob == "*" or len(rest) == 1 or (last.wild and len(rest) > 1))
        return fits and all(map(_Word.permits, first, argv)) and all(map(last.permits, rest))

    def catches_text(self, command: str) -> bool:
        return self._whole and fnmatch.fnmatchcase(
            "".join(command.split()), f"*{_starred(''.join(self.text.split()))}*"
        )

    def catches(self, argv: Sequence[str]) -> bool:
        """For ask and deny: the program under any path, its first operands, and its options in any order."""
        if not self._words:
            return False
        program, *wanted = self._words
        if not any(map(program.matches, (argv[0], os.path.basename(argv[0]), os.path.basename(argv[0]).lower()))):
            return False
        options = [word for word in wanted if word.glob.startswith("-")]
        operands = [word for word in wanted if word not in options]
        return all(_has_option(option, argv[1:]) for option in options) and _leads(operands, argv[1:])


class LinePattern(CommandPattern):
    """Claude Code's `Bash(...)`: the whole line of one command, where `*` is any text, spaces included."""

    def __init__(self, text: str, spelling: str) -> None:
        self._is_prefix = spelling.endswith(" *")
        start = spelling.removesuffix(" *")
        super().__init__(text, start)
        self._is_plain = "*" not in start
        line = _starred(" ".join(re.sub(r"""['"]""", "", start).split()))
        self._lines = [line, f"{line} *"] if self._is_prefix else [line]

    def catches_text(self, command: str) -> bool:
        """Also for what no program gets as an argument: a here-document, or `NAME=value` before the program."""
        anywhere = re.fullmatch(r"(?s)\*.*\*|\w+=.*", self.text)
        if anywhere and any(map(self._matches, [command, *re.split(r"[;&|\n]", command)])):
            return True
        return super().catches_text(command)

    def catches(self, argv: Sequence[str]) -> bool:
        if any(self._matches(" ".join([program, *argv[1:]])) for program in (argv[0], os.path.basename(argv[0]))):
            return True
        # As widely as Yuuki's own rules are read, except that a rule without `*` takes no further words.
        if not (self._is_plain and super().catches(argv)):
            return False
        return self._is_prefix or _extent(argv[1:]) == _extent([word.glob for word in self._words[1:]])

    def _matches(self, line: str) -> bool:
        line = " ".join(re.sub(r"""['"]""", "", line).split())
        return any(fnmatch.fnmatchcase(line, glob) for glob in self._lines)


def _extent(arguments: Sequence[str]) -> int:
    """How many there are, with `-rf` as two."""
    return sum(len(each) - 1 if re.fullmatch(r"-[a-zA-Z]+", each) else 1 for each in arguments)


def _has_option(option: _Word, arguments: Sequence[str]) -> bool:
    if any(option.matches(argument) or option.matches(argument.partition("=")[0]) for argument in arguments):
        return True
    letters = {letter for argument in arguments if re.fullmatch(r"-[a-zA-Z]+", argument) for letter in argument}
    return bool(re.fullmatch(r"-[a-zA-Z]+", option.glob)) and letters.issuperset(option.glob)


def _leads(wanted: Sequence[_Word], arguments: Sequence[str]) -> bool:
    """What follows an option may be its value, so it may be passed over. So may anything after a lone `*`."""
    pending, loose, previous = list(wanted), False, ""
    for argument in [*arguments, None]:
        while pending and pending[0].glob == "*":
            pending, loose = pending[1:], True
        if not pending or argument is None:
            break
        if pending[0].matches(argument) or pending[0].matches(os.path.normpath(argument)):
            del pending[0]
        elif not (loose or argument.startswith(("-", "+")) or previous.startswith("-")):
            return False
        previous = argument
    return not pending


def path_pattern(path: str, places: Places) -> str:
    """The pattern for just this path."""
    if within(path, places.workspace) and places.workspace in places.roots:
        path = "." + path.removeprefix(places.workspace)
    return literal(path)


def literal(path: str) -> str:
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", path)


def folded(path: str) -> str:
    """A Mac's disk takes other case, and an accent that is written apart, for the same name."""
    return unicodedata.normalize("NFC", path).casefold()


@lru_cache(maxsize=1024)
def _glob(pattern: str, *, restricts: bool) -> Callable[[str], object]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | (glob.IGNORECASE if restricts else glob.CASE)
    patterns = [pattern, f"{pattern}/**"]
    longest = re.sub(r"\{([^{}\\]*)\}", lambda group: max(group[1].split(","), key=len), pattern)
    alternatives = max(1, min(MAX_ALTERNATIVES, MAX_CHARACTERS // (len(longest) + 1)))
    try:
        expressions, _ = glob.translate(patterns, flags=flags | glob.BRACE, limit=len(patterns) * alternatives)
        return re.compile("|".join(expressions)).match
    except Exception:  # Too many alternatives, for which wcmatch does not export its error.
        return lambda path: restricts or within(path, pattern)


class PathPattern:
    """It covers what it matches and all below that. One that `restricts` is read as widely as it can be."""

    def __init__(self, text: str, places: Places, *, restricts: bool) -> None:
        self.text, self._restricts, self._workspace = text, restricts, places.workspace
        text = re.sub(r"(?<=.)/+$", "", text.replace("\0", ""))
        self._anywhere = "/" not in text and text not in ("", "~", ".", "..")
        start = places.user_home if re.match(r"~(/|$)", text) else "/" if text.startswith("/") else places.workspace
        names = ["**", text] if self._anywhere else re.sub(r"^~(?=/|$)|/\*\*$", "", text).split("/")
        fixed = list(takewhile(lambda name: not _MAGIC.match(name), names))
        rest = "/".join(names[len(fixed) :])
        base = os.path.normpath(os.path.join(start, *(re.sub(r"(?s)\\(.)", r"\1", name) for name in fixed)))
        self._bases = {base} if text else set()
        # A link in the workspace is the repository's doing, and must not carry a permission elsewhere.
        if text and (restricts or not within(base, places.workspace)):
            self._bases.add(real := os.path.realpath(base))
        # Where on the disk to look for what it covers.
        self.starts = {real} if text and restricts else set()
        self._bases = {folded(each) for each in self._bases} if restricts else self._bases
        self._rest = _glob(folded(rest) if restricts else rest, restricts=restricts) if rest else None
        # The pattern as if it were a path, which shows whether it spells out a protected name.
        self.as_path = os.path.join(base, rest) if rest else base

    def tops(self) -> set[str]:
        """All that it covers lies in one of these, which are folded if it restricts."""
        return {"/"} if self._anywhere else self._bases

    def may_cover_below(self, folder: str) -> bool:
        folder = folded(folder) if self._restricts else folder
        return self._anywhere or any(within(folder, base) or within(base, folder) for base in self._bases)

    def covers(self, path: str) -> bool:
        bases = {"/"} if self._anywhere and self._restricts and not within(path, self._workspace) else self._bases
        path = folded(path) if self._restricts else path
        for base in bases:
            if within(path, base) and (self._rest is None or self._rest(path[len(base) :].lstrip("/"))):
                return True
        return False


def _by_base(patterns: Sequence[PathPattern]) -> dict[str, list[int]]:
    """Their places in the list, by the folders where they start. The root has the empty name."""
    found: dict[str, list[int]] = {}
    for number, pattern in enumerate(patterns):
        for top in pattern.tops():
            found.setdefault("" if top == "/" else top, []).append(number)
    return found


def site_pattern(need: FetchUrl) -> str:
    return PRIVATE * need.private + need.site


def _host_and_port(site: str) -> tuple[str, str]:
    host, port = re.split(r":(?=[\d*]+$)|$", site.lower(), maxsplit=1)
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.strip("[]").rstrip("."), port


def _covers_site(pattern: str, need: FetchUrl, *, restricts: bool) -> bool:
    """A rule that `restricts` also covers the other ports, and the private site of the same name."""
    private = pattern.startswith(PRIVATE)
    site, _, path = re.sub(r"^\w+://", "", pattern.removeprefix(PRIVATE)).partition("/")
    (host, port), (its_host, its_port) = _host_and_port(site), _host_and_port(need.site)
    if private != need.private and (private or not restricts):
        return False
    same_port = fnmatchcase(its_port, port or "*" * restricts)
    its_path, prefix = unquote(urlsplit(need.url).path), path.rstrip("*")
    # Where the server ends up is not known, so only a rule for the whole site allows it, and any rule restricts it.
    unknown = need.via == "tunnel" or ".." in its_path.split("/")
    below = restricts or not prefix if unknown else its_path.lstrip("/").startswith(prefix)
    return fnmatchcase(its_host, host) and same_port and below
