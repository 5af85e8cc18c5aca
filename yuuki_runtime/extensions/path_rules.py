"""The front matter of a rule of Claude Code, Cursor or Copilot, which says what files the rule is about."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.extensions.prompt_files import read_document
from yuuki_runtime.language import N_

MAX_PATTERNS = 1000
MATCH_SECONDS = 0.05

# A comma within braces or quotes separates nothing.
_PATTERN = re.compile(
    r"""["“]([^"“”\n]*)["”]|['‘]([^'‘’\n]*)['’]|((?:\{[^{}\n]*\}|[^,，、\s])(?:\{[^{}\n]*\}|[^,，、\n])*)"""
)


class PathRule(NamedTuple):
    body: str
    always: bool
    patterns: tuple[str, ...]
    description: str
    # For its finding.
    detail: Sequence[str]

    def covers(self, relative: str) -> bool:
        """As in a `.gitignore`: the last pattern that matches decides, and one that starts with `!` excludes."""
        path = unicodedata.normalize("NFC", relative)
        last = next((each for each in reversed(self.patterns) if matcher(each.removeprefix("!"))(path)), "!")
        return not last.startswith("!")


def read_rule(path: str, key: str) -> PathRule:
    """`key` is the one under which its agent looks for the patterns. Raises `UnusableError`."""
    document = read_document(path)
    patterns = tuple(_patterns(document.stated.get(key, ""), key))
    if len(patterns) > MAX_PATTERNS:
        raise UnusableError(N_("has more than {limit:,} patterns").format(limit=MAX_PATTERNS))
    always = document.flag("alwaysapply", False) if key == "globs" else key == "paths" and not patterns
    always = always or patterns in (("**",), ("**/*",))
    known = (key, "description", "name", *["alwaysapply"] * (key == "globs"))
    detail: list[str] = [N_("`{key}` has no effect.").format(key=each) for each in document.fields if each not in known]
    if patterns and not always:
        detail.insert(0, N_("It applies to {patterns}.").format(patterns=", ".join(patterns)))
    return PathRule(document.body, always, patterns, document.fields.get("description", ""), detail)


def _patterns(value: object, key: str) -> list[str]:
    """A bare `**/*.ts` is not YAML, so a list of such patterns arrives as its text."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    elif isinstance(value, str):
        value = re.sub(r"(?m)^\s*(?:- +|#.*)|[ \t]#.*", "", value).strip()
        value = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    else:
        raise UnusableError(N_("needs a list of patterns for `{key}`").format(key=key))
    return [pattern for found in _PATTERN.findall(value) if (pattern := "".join(found).strip())]


@lru_cache(maxsize=2048)
def matcher(pattern: str) -> Callable[[str], bool]:
    """In doubt it matches, since a rule too many costs less than one that is missed."""
    import regex
    from wcmatch import glob

    pattern = unicodedata.normalize("NFC", pattern).rstrip("/")
    pattern = re.sub(r"\A\.?/", "", pattern) if "/" in pattern else f"**/{pattern}"
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.IGNORECASE
    # Brackets are as often part of a name, as in `app/[id]`.
    forms = {form for each in (pattern, re.sub(r"[][]", r"\\\g<0>", pattern)) for form in (each, f"{each}/**")}
    try:
        expression = regex.compile("|".join(glob.translate(sorted(forms), flags=flags, limit=MAX_PATTERNS)[0]))
    except Exception:  # Too many alternatives, for which wcmatch does not export its error.
        return lambda path: True

    def matches(path: str) -> bool:
        try:
            return bool(expression.match(path, timeout=MATCH_SECONDS, concurrent=True))
        except TimeoutError:
            return True

    return matches
