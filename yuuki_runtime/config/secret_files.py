"""Learns the values in secret files, so that they are redacted wherever else they turn up. Everything here blocks."""

import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import Context
from functools import lru_cache

from yuuki_runtime.config.ambient import learn_ambient
from yuuki_runtime.config.redaction import KNOWN, SHORTEST_SECRET, Secret
from yuuki_runtime.system.key_files import ENDINGS

# Each line of a key is a value. Only a suite of test keys has more.
MAX_KEY_FILES = 300
MAX_BYTES = 1024 * 1024

# A setting of JSON, YAML, TOML or INI, or a password of `.netrc`.
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?(?:[ \t]*[=:][ \t]*|(?<=password)[ \t]+)("[^"\n]*"|'[^'\n]*'|(?!//)[^\s,{\[]+)"""
)
# Whatever its name, this is no word, number or name of a model.
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20}")
_ONE_WORD = re.compile(r"[\w+/=.~-]+")


def worth_learning(paths: Iterable[str]) -> list[str]:
    """All but the innermost of very many private keys."""
    ordered = sorted(paths, key=lambda path: path.count("/"))
    keys = [path for path in ordered if path.endswith(ENDINGS)]
    return [path for path in ordered if not path.endswith(ENDINGS)] + keys[:MAX_KEY_FILES]


def learn_file(path: str, name: str) -> None:
    """`name` tells its format. It may be that of a link to `path`."""
    with suppress(OSError):
        if stat.S_ISREG((info := os.lstat(path)).st_mode):
            _learn_version(path, name, (info.st_ino, info.st_size, info.st_ctime_ns))


@lru_cache(maxsize=8192)
def _learn_version(path: str, name: str, version: object) -> None:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        learn_text(name, file.read(MAX_BYTES).decode(errors="replace"))


def learn_text(name: str, text: str) -> None:
    # The values belong to no host, so they must not be forgotten when one leaves.
    if "\0" not in text:
        Context().run(_learn, name.casefold(), text[:MAX_BYTES].removeprefix("\ufeff"))


def _learn(file: str, text: str) -> None:
    settings = list(_settings(file, text))
    # A password that is also the user's or the database's name is an everyday word.
    together = dict(settings)
    learn_ambient(together)
    for name, value in settings:
        if together[name] != value:
            learn_ambient({name: value})
        is_public = value.startswith(("/", "./", "~/")) or re.search("(?i)public|publishable", name)
        if not is_public and _ONE_WORD.fullmatch(value) and _RANDOM.search(value):
            KNOWN.share(Secret(value), name)


def _settings(name: str, text: str) -> Iterator[tuple[str, str]]:
    if re.match(r"\.env|\.dev\.vars|.*\.env\Z", name):
        from dotenv.parser import parse_stream

        bindings = parse_stream(io.StringIO(text))
        yield from ((each.key, each.value) for each in bindings if each.key and each.value and each.value[0] != "$")
    elif text.lstrip().startswith("-----BEGIN "):
        for block in re.findall(r"-----BEGIN [^\n]*PRIVATE[^\n]*\n([^-]+)", text):
            yield "PRIVATE_KEY", block
    elif name.endswith(ENDINGS) and len(words := text.split()) == 1 and len(words[0]) >= SHORTEST_SECRET:
        yield "MASTER_KEY", words[0]
    elif name == ".git-credentials":
        yield from (("URL", line) for line in text.split())
    elif name == ".pgpass":
        yield from (("PASSWORD", line.rpartition(":")[2]) for line in text.splitlines() if not line.startswith("#"))
    else:
        yield from ((key, value.strip("\"'")) for key, value in _SETTING.findall(text))
