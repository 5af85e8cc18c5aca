"""Commands that start other commands. This only ever makes a verdict stricter, so it may guess."""

import os
import re
from collections.abc import Iterator, Sequence

_LAUNCHERS = {
    *("sudo", "doas", "env", "command", "builtin", "exec", "coproc", "nohup", "nice", "ionice", "time", "timeout"),
    *("gtimeout", "stdbuf", "setsid", "chrt", "taskset", "xargs", "parallel", "watch", "busybox", "strace", "unshare"),
    *("caffeinate", "arch", "xcrun", "npx", "bunx", "uvx", "flock", "chroot"),
    "-p",  # What is left of `time -p` once the keyword is gone.
}
_TAKE_A_PATH_FIRST = {"flock", "chroot"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "conda", "bundle", "npm", "pnpm", "yarn", "mise", "rustup"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su", "script", "flock", "source", "."}
_JOIN_THEIR_ARGUMENTS = {"eval", "watch"}


def inner_commands(argv: Sequence[str]) -> Iterator[Sequence[str]]:
    program, rest = os.path.basename(argv[0]).casefold(), argv[1:]
    if program in _LAUNCHERS:
        yield from _after_options(rest, skip=program in _TAKE_A_PATH_FIRST)
    elif program in _RUNNERS and rest and rest[0] in ("run", "exec", "dlx", "x"):
        yield from _after_options(rest[1:], skip=False)
    elif program in ("find", "fd"):
        for at, word in enumerate(rest[:-1], 1):
            if word in ("-exec", "-execdir", "-ok", "-okdir", "-x", "-X", "--exec"):
                yield rest[at:]
    elif re.fullmatch(r"python[\d.]*", program) and len(rest) > 1 and rest[0] == "-m":
        yield rest[1:]


def _after_options(words: Sequence[str], *, skip: bool) -> Iterator[Sequence[str]]:
    """A word that follows an option may be its value or the program, so both are tried."""
    for at, word in enumerate(words):
        if not re.match(r"-|\d|\w+=", word):
            yield words[at:]
            if not (at and words[at - 1].startswith("-") and words[at - 1] != "--"):
                if not skip:
                    return
                skip = False


def inner_scripts(argv: Sequence[str], inputs: Sequence[str]) -> Iterator[str]:
    """`inputs` is what is known of its stdin."""
    program, rest = os.path.basename(argv[0]).casefold(), argv[1:]
    if program in _SHELLS:
        flag = next((at for at, word in enumerate(rest, 1) if re.fullmatch(r"-(?=.*c)[a-zA-Z]*", word)), None)
        yield from inputs if flag is None else [word for word in rest[flag:] if not word.startswith("-")][:2]
    elif program in _JOIN_THEIR_ARGUMENTS:
        yield from (" ".join(words) for words in _after_options(rest, skip=False))
    elif program in ("trap", "alias"):
        yield from (re.sub(r"^[\w.-]+=", "", word) for word in rest)
    elif program == "env":
        yield from (re.sub(r"^-S|^--split-string=", "", word) for word in rest if " " in word and "=" not in word[:3])
