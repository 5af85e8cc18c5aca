"""The worker that finds the syntax errors which a change brought. A request is a language and parts.

A part is a file or a notebook's cell: the number of lines before it, its old text and its new text.

Parsers hold the GIL, and on odd input take much time or crash, so they stay out of the runtime. A false alarm costs the
model a round, so each check is silent where its parser may be the one that is wrong.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from yuuki_runtime.system.answering import answer_requests

if TYPE_CHECKING:
    from tree_sitter import Node

# A line, counted from 1, and what is wrong there.
Mistake = tuple[int, str]

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TEMPLATE = r"(?<!\$)\{\{|\{%|<%"
# What Python has gained since 3.11, which may be the version that parses here.
_NEWER_STRINGS = r"""(?i)\b(?:r?[ft]|[ft]r)["']"""
_NEWER_STATEMENTS = (
    r"^\s*(?:(?:async\s+)?def|class)\s+\w+\s*\[|(?:^|[:;])\s*type\s+\w+\s*[=\[]|^\s*lazy\s+(?:import|from)\b"
    r"|^\s*except\b(?!.*\bas\b).*,|(?:^|[\[({])\s*\*.*\bfor\b"
)
# Valid code that a grammar rejects. In a file that has any, only brackets are checked.
_TYPESCRIPT_GAPS = (
    r"\bexport\s+type\s+\*|\bglobal\s*\{|[<,]\s*(?:in|out)\s+[A-Z]|\b(?:using|accessor|unique|abstract)\b"
    r"|(?:[:<|&]|\btypeof|\btype\b.*=)\s*import\(|\}\?:|\bimport\s+(?:defer|source)\b|\b(?:with|assert)\s*\{|>`"
    r"|(?m:^\s*<.*>\(|^\s*<\w*$\n\s*(?:const\s)?\w+(?:,| extends))"
)
# A bare ampersand in JSX.
_JSX_GAPS = r"""(?:>[^<>{}]*|="[^"]*)(?<!&)&(?!&|#?\w+;)"""
_GAPS = {
    "typescript": _TYPESCRIPT_GAPS,
    "tsx": f"{_TYPESCRIPT_GAPS}|{_JSX_GAPS}",
    "javascript": rf"\b(?:using|accessor)\b|\bimport\s+(?:defer|source)\b|\b(?:with|assert)\s*\{{|{_JSX_GAPS}",
    "rust": (
        r"~|\bmacro(?:_rules!|\s+\w)|\bsafe\s+(?:fn|static)|\bunsafe\s+extern\s+\S+\s*\{|\(\):|#!\[feature|\braw\b"
        r"|<\w+::<"
    ),
    "go": r"\bnew\(|func \([^()]*\) \w+\[",
    "java": r"\bimport\s+module\b|\b(?:super|this)\(|\bcase\b.*(?:\b_\b|\bfinal\b|\w\.\w+\()|@\w+\s*\.\.\.",
}
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*"'
# A cell in another language, for IPython or Databricks, or one that was pasted with its prompts.
_FOREIGN_CELL = (
    r"(?m)\A(?:\s*#.*\n)*\s*(?:%%(?!(?:time|timeit|capture|prun)\b)|%(?:sql|md|sh|scala|r|fs)\b)"
    r"|^[ \t]*(?:>>>|In \[\d*\]:)"
)
# How a statement for IPython itself begins. The usual magics also work without their percent sign.
_MAGIC = (
    r"[ \t]*(?:[%!?,;/]|(?:pip|conda|uv|cd|ls|ll|cat|cp|mv|rm|mkdir|rmdir|run|load|load_ext|reload_ext|autoreload"
    r"|env|time|timeit|matplotlib|pylab|history|who|whos|reset|config|store)[ \t]+[^\s=(])"
)
_PYTHON_TOKEN = (
    r"""(?s)('{3}|"{3})(?:\\.|[^\\])*?(?:\1|\Z)|(['"])(?:\\.|[^\\\n])*?(?:\2|(?=\n))"""
    r"|#[^\n]*|\\\n|(?P<magic>[=:][ \t]*[%!]|\?)|[][(){}\n]|\Z"
)


def _parse(grammar: str, text: str) -> "Node":
    from tree_sitter import Language, Parser

    module = import_module(f"tree_sitter_{'typescript' if grammar == 'tsx' else grammar}")
    language = getattr(module, f"language_{grammar}", None) or module.language
    return Parser(Language(language())).parse(f"{text}\n".encode(errors="replace")).root_node


def _walk(root: "Node", enters: "Callable[[Node], bool]") -> "Iterator[Node]":
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += [child for child in reversed(node.children) if enters(child)]


def _line(node: "Node") -> int:
    return node.start_point[0] + 1


def _tree_mistakes(root: "Node") -> list[Mistake]:
    found = []
    for node in _walk(root, lambda child: child.has_error or child.is_error):
        if node.is_missing:
            found.append((_line(node), f"missing {node.type if node.is_named else repr(node.type)}"))
        elif node.is_error and not any(child.has_error for child in node.children):
            last = node.end_point[0] + 1
            found.append((_line(node), "invalid syntax" + (f" between here and line {last}" * (last > _line(node)))))
    return found


def _unpaired(tokens: Iterable[tuple[int, str]]) -> list[Mistake]:
    """`tokens` are punctuation, with its lines."""
    opened: list[tuple[int, str]] = []
    for line, mark in ((line, mark) for line, token in tokens for mark in token):
        if mark in _CLOSERS:
            opened.append((line, mark))
        elif mark in _CLOSERS.values():
            if not opened:
                return [(line, f"{mark!r} closes nothing")]
            since, opener = opened.pop()
            if _CLOSERS[opener] != mark:
                return [(line, f"{mark!r} does not match {opener!r} of line {since}")]
    return [(line, f"{mark!r} here, or one after it, is never closed") for line, mark in opened[-1:]]


def _unpaired_in(root: "Node") -> list[Mistake]:
    leaves = (x for x in _walk(root, lambda child: not child.is_missing) if not (x.is_named or x.child_count))
    return _unpaired((_line(leaf), leaf.type) for leaf in leaves) if root.has_error else []


def _by_brackets(grammar: str, text: str) -> list[Mistake]:
    return _unpaired_in(_parse(grammar, text))


def _by_grammar(grammar: str, text: str) -> list[Mistake]:
    root = _parse(grammar, text)
    if not root.has_error:
        return []
    if grammar in _GAPS and re.search(_GAPS[grammar], re.sub(r"(?m)^[ \t]*(//|/?\*).*", "", text)):
        return _unpaired_in(root)
    return _unpaired_in(root) or _tree_mistakes(root)


def _c_family(text: str) -> list[Mistake]:
    """Macros can make nearly anything valid, so only brackets are checked, in the first branch of each conditional."""
    from pygments.lexers.c_cpp import CppLexer
    from pygments.token import Punctuation

    # For each open conditional, how far it is past the branch that counts.
    branches: list[int] = []
    kept, continued = [], False
    for line in text.split("\n"):
        directive = None if continued else re.match(r"\s*#\s*(if|el|endif)\w*\s*(0\b)?", line)
        if directive and directive[1] == "if":
            branches.append(-1 if directive[2] else 0)
        elif directive and branches:
            branches[-1:] = [branches[-1] + 1] if directive[1] == "el" else []
        # The lexer hides what a directive holds, and knows where its comments end.
        kept.append("" if any(branches) else line)
        continued = line.endswith("\\")
    marks, number = [], 1
    for kind, token in CppLexer(stripnl=False).get_tokens("\n".join(kept)):
        if kind in Punctuation:
            marks.append((number, token))
        number += token.count("\n")
    return _unpaired(marks)


def _javascript(text: str) -> list[Mistake]:
    # Flow's annotations are mostly TypeScript's.
    return [] if "@flow" in text else _by_grammar("tsx", text) and _by_grammar("javascript", text)


def _python(text: str) -> list[Mistake]:
    import ast

    try:
        ast.parse(text)
    except SyntaxError as error:
        lines, number = text.split("\n"), error.lineno or 1
        line = "".join(lines[number - 1 : number])
        if isinstance(error, IndentationError):
            return [(number, error.msg)]
        if re.search(_NEWER_STATEMENTS, line) or "unpacking cannot be used in" in error.msg:
            return _by_brackets("python", text)
        if "f-string" in error.msg or re.search(_NEWER_STRINGS, line):
            return _by_grammar("python", text)
        return [(number, error.msg)]
    return []


def _ipython(text: str) -> list[Mistake]:
    """A notebook's cell. Python's parser takes a top-level await, which only its compiler refuses."""
    if re.search(_FOREIGN_CELL, text):
        return []
    # IPython takes the first line's indentation off every line.
    indent = re.findall(r"\A(?:[ \t]*\n)*([ \t]*)", text)[0]
    return _python("".join(_without_magics(re.sub(f"(?m)^{indent}", "", text) + "\n")))


def _without_magics(text: str) -> Iterator[str]:
    """Each statement, with `pass` for IPython's own. Inside brackets or a string, `%` and `!` are Python's."""
    magic, tokens, rest = map(re.compile, (_MAGIC, _PYTHON_TOKEN, r"(?:.*\\\n)*.*\n?"))
    start = 0
    while start < len(text):
        is_magic, depth, end = bool(magic.match(text, start)), 0, start
        for token in () if is_magic else tokens.finditer(text, start):
            depth += (token[0] in _CLOSERS) - (token[0] in _CLOSERS.values())
            end, is_magic = token.end(), depth <= 0 and bool(token["magic"])
            if is_magic or (depth <= 0 and token[0] == "\n"):
                break
        end = next(rest.finditer(text, end)).end() if is_magic else end
        statement, start = text[start:end], end
        indent = statement.removesuffix(statement.lstrip(" \t"))
        yield f"{indent}pass" + "\n" * statement.count("\n") if is_magic else statement


def _shell(text: str) -> list[Mistake]:
    """The grammar rejects some valid scripts, and so does the old bash of macOS, so both must agree."""
    import subprocess

    if re.match(r"#!(?!.*\b(ba|da)?sh\b)", text) or not _parse("bash", text).has_error:
        return []
    argv = ["/bin/bash", "--norc", "-O", "extglob", "-n"]
    checked = subprocess.run(argv, input=text, capture_output=True, env={}, encoding="utf-8", errors="replace")
    found = re.search(r"line (\d+): ((?:syntax error|unexpected).*)", checked.stderr)
    return [(int(found[1]), found[2])] if found and checked.returncode else []


def _json(text: str, *, comments: bool = False) -> list[Mistake]:
    import json

    if comments:
        for extra in (r"//.*|/\*[\s\S]*?\*/", r",(?=\s*[\]}])"):
            text = re.sub(f"({_JSON_STRING})|{extra}", lambda match: match[1] or "\n" * match[0].count("\n"), text)
    try:
        json.loads(text if text.strip() else "0", parse_int=str)
    except json.JSONDecodeError as error:
        # Several values in a row are JSON Lines.
        is_lines = error.msg == "Extra data" and text[error.pos] in "{[" and error.colno == 1
        return [] if is_lines else [(error.lineno, error.msg.removesuffix(" at"))]
    return []


def _toml(text: str) -> list[Mistake]:
    # Unlike the tomllib of Python 3.11, it knows TOML 1.1.
    import tomlkit
    from tomlkit.exceptions import ParseError, TOMLKitError

    try:
        tomlkit.parse(text)
    except ParseError as error:
        return [(error.line, str(error).rpartition(" at line ")[0])]
    except TOMLKitError as error:
        return [(0, str(error))]
    return []


def _yaml(text: str) -> list[Mistake]:
    import yaml

    try:
        # Events only, so that tags such as `!Ref` need no meaning.
        for _ in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        return [(error.problem_mark.line + 1, error.problem or "invalid syntax")] if error.problem_mark else []
    return []


_CHECKS: dict[str, Callable[[str], list[Mistake]]] = {
    "python": _python,
    "ipython": _ipython,
    "javascript": _javascript,
    "shell": _shell,
    "json": _json,
    "jsonc": partial(_json, comments=True),
    "toml": _toml,
    "yaml": _yaml,
    **{name: partial(_by_grammar, name) for name in ("typescript", "tsx", "rust", "go", "java")},
    "c": _c_family,
    "swift": partial(_by_brackets, "swift"),
}


def new_mistakes(language: str, old: str, new: str) -> list[Mistake]:
    old, new = (text.removeprefix("\ufeff").replace("\r\n", "\n") for text in (old, new))
    if language in ("json", "jsonc", "toml", "yaml") and _is_template(language, new):
        return []
    check, old_lines, new_lines = _CHECKS[language], old.split("\n"), new.split("\n")
    if not (after := check(new)):
        return []
    if before := check(old):
        # An old error makes a parser stop or stray, so only what it says of the new lines counts.
        fresh = Counter(new_lines) - Counter(old_lines)
        known = Counter(_without_numbers(message) for _, message in before)
        added = Counter(_without_numbers(message) for _, message in after) - known
        after = [x for x in after if _without_numbers(x[1]) in added and "".join(new_lines[x[0] - 1 : x[0]]) in fresh]
    last = new.rstrip("\n").count("\n") + 1
    return list({min(line, last): message for line, message in reversed(after)}.items())[::-1]


def _is_template(language: str, text: str) -> bool:
    return bool(re.search(_TEMPLATE, text if language == "yaml" else re.sub(_JSON_STRING, "", text)))


def _without_numbers(message: str) -> str:
    return re.sub(r" between here.*|\d+", "", message)


def _answer(language: str, parts: list[tuple[int, str, str]]) -> list[Mistake]:
    return [(start + line, words) for start, old, new in parts for line, words in new_mistakes(language, old, new)]


if __name__ == "__main__":
    answer_requests(_answer)
