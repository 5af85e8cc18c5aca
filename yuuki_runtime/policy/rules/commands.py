"""Patterns for `command`: words as in a shell, where an unquoted `*` is any text."""

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

_QUOTED = r"""'[^']*'|"[^"]*"|\\."""


def command_pattern(argv: Sequence[str]) -> str:
    """The pattern for just these words."""
    return shlex.join(argv)


def spellings(pattern: str, user_home: str) -> list[str]:
    """A command's words are matched once they are expanded, so `rm -rf ~` has to be as well."""
    home = r"""(?<!\S)(~|\$HOME|\$\{HOME\}|"\$HOME")(?![^\s/*])"""
    return list(dict.fromkeys([pattern, re.sub(home, lambda _: shlex.quote(user_home), pattern)]))


def _literal(text: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", text)


def _starred(text: str) -> str:
    return "*".join(map(_literal, text.split("*")))


class _Word(NamedTuple):
    glob: str
    wild: bool

    @classmethod
    def of(cls, raw: str) -> "_Word":
        pieces = re.split(f"(?s)({_QUOTED})", raw)
        quoted = [_literal(piece[1:] if piece[0] == "\\" else piece[1:-1]) for piece in pieces[1::2]]
        glob = "".join(_starred(bare) + text for bare, text in zip(pieces[::2], [*quoted, ""], strict=True))
        return cls(glob, any("*" in bare for bare in pieces[::2]))

    def matches(self, argument: str) -> bool:
        return fnmatch.fnmatchcase(argument, self.glob)

    def permits(self, argument: str) -> bool:
        """`tmp/*` is not meant to reach `tmp/../src`."""
        return self.matches(argument) and not (self.wild and self.glob != "*" and ".." in argument.split("/"))


class CommandPattern:
    def __init__(self, text: str, spelling: str) -> None:
        """`spelling` is what is matched: one of the `spellings` of `text`."""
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
