"""The text of a skill or a command file: its placeholders, its shell snippets and the files that it names.

Only the file's own text is searched for these, so no argument and no output can become one.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.extensions.prompts import words_of
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.conversation import Insert, Part

MAX_INSERTS = 50
_SWITCHED_OFF = "[A shell snippet stood here. The settings forbid running it.]"

# Only Claude Code's files run snippets and name files. Codex's prompts take `KEY=value`.
Dialect = Literal["claude", "codex", "plain"]
# The call that reads a path, if there is such a file. It is told whether the caller chose the whole path.
FindFile = Callable[[str, bool], Insert | None]

# It takes milliseconds to compile, so that is left to its first use.
_MARKUP = r"""(?xm)^[ \t]*(?P<ticks>`{3,})!(?P<fenced>(?s:.*?))(?:(?P<closed>(?P=ticks))|\Z)
    | ^[ \t]*(?P<fence>`{3,}+(?![^\n`]*`)|~{3,})
    | (?<![^\s:(\x80-\U0010ffff])!`(?P<inline>[^`]+)`
    | !(?=(?P<near>`[^`\n]+`))
    | (?<!`)(?P<span>`{1,2})(?!`)[^\n]{1,500}?(?<!`)(?P=span)(?!`)
    | (?<![^\s(\x80-\U0010ffff])@(?P<file>(?:\\[ ]|[^\s`，。；：、！？（）])+)"""
# In these programs `$1` is a field or a match.
_PROGRAM = re.compile(
    r"""(?<![\w-])(?:[gmn]?awk(?:\s+-[Fv]\s*(?:'[^'\n]*'|"[^"\n]*"|[^\s'"])++){0,20}|perl(?:\s+-[\w.]+){1,20})"""
    r"""\s+'(?P<text>[^']{1,4000})'"""
)
_POSITIONS = r"ARGUMENTS\[(?P<index>\d{1,2})\]|(?P<all>ARGUMENTS)(?![A-Za-z0-9_])|(?P<number>\d)(?!\d|[.,]\d)"
_VARIABLE = r"(?P<brace>\{)?(?P<variable>CLAUDE_[A-Z_]++)(?(brace)\})"
_FOLDER = r"(?<!\\)\$(?:\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT|PLUGIN_DATA)\}|CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT|PLUGIN_DATA))"
_CODEX_NAME = r"(?<!\$)\$(?!ARGUMENTS(?![A-Z0-9_]))([A-Z][A-Z0-9_]*)"
_ASSIGNMENT = r"""([^\s=]+)=(?:"([^"]*)"|'([^']*)'|“([^”]*)”|(\S*))|\S+"""


class _Piece(NamedTuple):
    kind: Literal["text", "snippet", "file"]
    written: str
    content: str = ""


class Template(NamedTuple):
    body: str
    dialect: Dialect = "claude"
    # Of the arguments, in order.
    names: Sequence[str] = ()
    runs_snippets: bool = True

    def check(self) -> None:
        """Raises `UnusableError`."""
        if "!`" in self.body or "`!" in self.body:
            self._pieces()

    def has_snippets(self) -> bool:
        return any(piece.kind == "snippet" for piece in self._pieces())

    def near_snippets(self) -> Sequence[str]:
        """What would be a snippet, but for the character before it. Claude Code leaves those as text too."""
        return _near_snippets(self.body) if self.dialect == "claude" and "!`" in self.body else ()

    def _pieces(self) -> Sequence[_Piece]:
        return _pieces(self.body) if self.dialect == "claude" else [_Piece("text", self.body)]

    def parts(self, typed: str, variables: Mapping[str, str], find_file: FindFile) -> list[Part]:
        """It blocks. Files follow the text, and so do the arguments if one of them has found no place."""
        arguments, files = _Arguments(self, typed, variables), dict[str, Insert]()
        parts: list[Part] = []
        for piece in self._pieces():
            if piece.kind == "snippet":
                parts.append(_snippet(piece, arguments) if self.runs_snippets else _SWITCHED_OFF)
                continue
            parts.append(arguments.filled(piece.written))
            if piece.kind == "file" and (found := _file(piece.content, arguments, find_file)):
                files.setdefault(found.subject, found)
        parts += [f"\n\nARGUMENTS: {typed}"] if arguments.unused else []
        for count, file in enumerate(files.values()):
            parts += [f"\n\n[@{file.subject}:]\n", file if count < MAX_INSERTS else file.written]
        return parts


@lru_cache(maxsize=512)
def _pieces(body: str) -> list[_Piece]:
    pieces, at, fence, body = [], 0, "", _with_fields_escaped(body)
    for found in re.finditer(_MARKUP, body):
        if found["fence"]:
            fence = "" if fence and found["fence"].startswith(fence) else fence or found["fence"]
        # Authors put a block around an inline snippet to fence its output. The rest is an example there.
        elif found["inline"] or (not fence and (found["ticks"] or found["file"])):
            if found["ticks"] and not found["closed"]:
                raise UnusableError(N_("has a ```! block that is never closed"))
            content = (found["file"] or found["inline"] or found["fenced"]).strip()
            if content:
                pieces.append(_Piece("text", body[at : found.start()]))
                pieces.append(_Piece("file" if found["file"] else "snippet", found[0], content))
                at = found.end()
    if sum(piece.kind == "snippet" for piece in pieces) > MAX_INSERTS:
        raise UnusableError(N_("has more than {count} shell snippets").format(count=MAX_INSERTS))
    return [*pieces, _Piece("text", body[at:])]


def _near_snippets(body: str) -> list[str]:
    return [*dict.fromkeys(f"!{found['near']}" for found in re.finditer(_MARKUP, body) if found["near"])][:MAX_INSERTS]


def _with_fields_escaped(body: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        text = re.sub(r"(?<!\\)\$(?=\d(?!\d|[.,]\d))", r"\\$", found["text"])
        return f"{body[found.start() : found.start('text')]}{text}'"

    return _PROGRAM.sub(escaped, body)


class _Value(NamedTuple):
    text: str
    words: Sequence[str]
    is_argument: bool = True


class _Arguments:
    """What each placeholder stands for. `unused` has the words that none has taken yet."""

    def __init__(self, template: Template, typed: str, variables: Mapping[str, str]) -> None:
        self._typed, self._words, self._variables = typed, words_of(typed), variables
        self.unused = set(range(len(self._words)))
        self._positions = {name: index for index, name in enumerate(template.names)}
        self._assigned = _assigned(template.body, typed) if template.dialect == "codex" else {}
        if self._assigned:
            self.unused.clear()
        names = "|".join(map(re.escape, sorted({*self._positions, *self._assigned}, key=len, reverse=True))) or "(?!)"
        lead = r"(?<!\$)(?P<slashes>)" if template.dialect == "codex" else r"(?<!\\)(?P<slashes>\\*+)"
        self._placeholder = re.compile(rf"{lead}\$(?:{_POSITIONS}|(?P<name>{names})(?![A-Za-z0-9_])|{_VARIABLE})")
        # Claude Code once counted from $1 and now counts from $0. Files of both kinds are about.
        body = _with_fields_escaped(template.body)
        numbers = (found["number"] for found in self._placeholder.finditer(body) if not found["slashes"])
        self._first = 0 if template.dialect != "codex" and (template.names or "0" in numbers) else 1

    def filled(self, text: str) -> str:
        return "".join(piece if isinstance(piece, str) else piece.text for piece in self.split(text))

    def split(self, text: str) -> Iterator[str | _Value]:
        at = 0
        for found in self._placeholder.finditer(text):
            yield text[at : found.start()]
            at = found.end()
            if len(found["slashes"]) % 2:
                yield found[0] if found["variable"] else found[0][1:]
            elif (value := self._value(found)) is None:
                yield found[0]
            else:
                yield from (found["slashes"], value)
        yield text[at:]

    def _value(self, found: re.Match[str]) -> _Value | None:
        if found["variable"]:
            text = self._variables.get(found["variable"])
            return None if text is None else _Value(text, [text], is_argument=False)
        if found["all"]:
            self.unused.clear()
            return _Value(self._typed, self._words)
        if (name := found["name"]) in self._assigned:
            return _Value(self._assigned[name], [self._assigned[name]])
        index = self._positions[name] if name else int(found["index"] or int(found["number"]) - self._first)
        if not 0 <= index < len(self._words):
            return _Value("", []) if name else None
        self.unused.discard(index)
        return _Value(self._words[index], [self._words[index]])


def _assigned(body: str, typed: str) -> dict[str, str]:
    wanted = dict.fromkeys(re.findall(_CODEX_NAME, body))
    pairs = {name: "".join(value) for name, *value in re.findall(_ASSIGNMENT, typed)}
    if wanted and ("" in pairs or wanted.keys() - pairs.keys()):
        usage = " ".join(f"{name}=…" for name in wanted)
        raise UnusableError(N_("takes {usage}, with quotes around a value that has spaces").format(usage=usage))
    return {name: pairs[name] for name in wanted}


def _snippet(piece: _Piece, arguments: _Arguments) -> Insert:
    from yuuki_runtime.policy.shell.quoting import Value, quoted_into

    pieces = list(arguments.split(piece.content))
    # Bash would make nothing of it, and so a path below it would start at the root.
    if unset := next(filter(None, (re.search(_FOLDER, x) for x in pieces if isinstance(x, str))), None):
        raise UnusableError(N_("has a snippet with {variable}, which has no value here").format(variable=unset[0]))
    command = quoted_into([x if isinstance(x, str) else Value(x.text, x.words) for x in pieces])
    if command is None:
        problem = N_("has the snippet `{snippet}`, where a value with spaces or shell characters would not stay text")
        raise UnusableError(problem.format(snippet=piece.content[:200]))
    return Insert(tool="shell", arguments={"command": command}, subject=command, written=f"!`{command}`")


def _file(written: str, arguments: _Arguments, find_file: FindFile) -> Insert | None:
    # The sentence may go on right after the name.
    for path in dict.fromkeys([written, written.rstrip(".,;:!?)'\"*"), re.sub(r"[^ -~]+\Z", "", written)]):
        pieces = [piece for piece in arguments.split(path.replace("\\ ", " ")) if piece]
        text = "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)
        if len(pieces) == 1 and isinstance(value := pieces[0], _Value) and value.is_argument:
            # A host's completion puts an @ before a path.
            names = [name for given in (text, *value.words[:1]) for name in (given, given.removeprefix("@"))]
            found = next(filter(None, (find_file(name, True) for name in dict.fromkeys(names) if name)), None)
        else:
            found = find_file(text, False) if text else None
        if found:
            return found
    return None
