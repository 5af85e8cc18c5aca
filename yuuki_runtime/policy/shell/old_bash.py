"""Rewrites a command so that bash 3.2, which macOS ships, runs what the policy parsed.

That version finds the end of `$(...)` by counting brackets and quotes, also inside a here-document, a comment or a
`case`. After a `1)` in a commit message it takes the rest for code. So the text of such a substitution is put in a
variable, which `eval` then parses properly. It also reads `&>>` as `&` and `>>`, and does not know `|&`.
"""

import re

from yuuki_runtime.policy.shell.effects import MAX_DEPTH
from yuuki_runtime.policy.shell.parser import parse

# Counting cannot go wrong without one of these. Braces are expanded there if they follow a nested quote.
_MISLEADING = re.compile(r"""[\n#(){`]|\$['"]""")
# `$(< file)` has its meaning only as it stands.
_FILE_CONTENT = re.compile(r"\s*<(?![<(])[^\n#;&|]*")


class MisreadError(Exception):
    """The command has a part that bash 3.2 may misread, and where that part ends is not certain."""


def for_old_bash(command: str) -> str:
    bodies: list[str] = []
    rewritten = _rewritten(command, bodies, 0)
    # Exported for a function that is, and on one line so that errors keep their line numbers.
    variables = (f"declare -rx {_variable(number)}={_quoted(body)}; " for number, body in enumerate(bodies))
    return "".join(variables) + rewritten


def _rewritten(text: str, bodies: list[str], depth: int) -> str:
    script = parse(text)
    if not script.whole or depth > MAX_DEPTH:
        if _is_risky(text, substituted=depth > 0):
            raise MisreadError
        return text
    located = {text[start:end] for kind, start, end in script.spans if kind == "substitution"}
    others = (body for command in script.commands for body in command.substitutions if body not in located)
    if any(_is_risky(body, substituted=True) for body in others):
        raise MisreadError
    pieces, at = [], 0
    for kind, start, end in sorted(script.spans, key=lambda span: span.start):
        pieces.append(text[at:start])
        if kind == "substitution":
            pieces.append(_substitution(text[start:end], bodies, depth + 1))
        else:
            pieces.append({"|&": " 2>&1 |", "&>>": " >>", "after &>>": " 2>&1"}[kind])
        at = end
    return "".join(pieces) + text[at:]


def _substitution(body: str, bodies: list[str], depth: int) -> str:
    if _MISLEADING.search(body) or "&" in body:
        body = _rewritten(body, bodies, depth)
    if not _MISLEADING.search(body) or _FILE_CONTENT.fullmatch(body):
        return body
    # The space keeps `eval` from taking the text for an option.
    bodies.append(f" {body}")
    return f'builtin eval "${{{_variable(len(bodies) - 1)}?}}"'


def _is_risky(text: str, *, substituted: bool) -> bool:
    """Whether it may have an `&>>`, or a here-document within a substitution."""
    inside = text if substituted else "".join(re.split(r"[$<>]\((?!\()", text, maxsplit=1)[1:])
    return "&>>" in text or "\n" in inside.replace("<<<", "").partition("<<")[2]


def _variable(number: int) -> str:
    return f"__yuuki_substitution_{number}"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", r"\\").replace("'", r"\047").replace("\n", r"\n")
    return f"$'{escaped}'"
