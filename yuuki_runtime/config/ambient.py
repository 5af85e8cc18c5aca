"""Finds the secrets in an environment that the user's own tools need too, such as tokens and passwords in addresses."""

import os
import re
from binascii import b2a_base64
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal

from yuuki_runtime.config.redaction import KNOWN, SHORTEST_SECRET, Secret

# A name is matched in upper case, with `_` between its words. `PWD` alone is the current folder.
_SURE_NAME = re.compile(
    r"(PASS(WORD|WD|PHRASE)|SECRETS?|TOKENS?|(API|ACCESS|ACCOUNT|PRIVATE|SECRET|MASTER|SIGNING|ENCRYPTION)_?KEYS?)(_|$)"
    r"|(^|_)(SSH|DB|PG)?PASS(_|$)|_PWD?(_|$)|CLI_AUTH$|AUTHORIZATION$"
)
# These also name harmless things, as in `SORT_KEY`, so the value has to look random.
_DOUBTFUL_NAME = re.compile(r"(^|_)(KEYS?|AUTH|CREDENTIALS?|CREDS|COOKIE|PAT|JWT|BEARER|SIG)(_|$)|^(BW|OP)_SESSION")
_ABOUT_A_SECRET = re.compile(
    r"_(PATH|FILE|DIR|SOCK|URL|URI|ENDPOINT|HOST|DOMAIN|NAME|USER|USERNAME|ID|ARN|TYPE|MODE|METHOD|PROVIDER|BACKEND"
    r"|ALGORITHM|HEADER|PREFIX|COMMAND|CMD|ENV|VAR|LENGTH|LIMIT|TTL|EXPIRY|EXPIRATION|TIMEOUT|ENABLED|REQUIRED)$"
    r"|(^|_)(PUBLIC|PUBLISHABLE|MAX|MIN)_|^GIT_CONFIG_KEY_|^GPG_KEYS?$"
)
# Variables that say what things are called. A password that is also such a name turns up in paths and in code.
_NAMING = re.compile(r"(?i)(OLD)?PWD|HOME|\w*(USER|NAME|DB|DATABASE|HOST)")
_SWITCH = re.compile(r"(?i)true|false|none|null|unset|empty|(en|dis)abled|required|optional|auto")
_WORDS = re.compile(r"[A-Z]?[a-z]+([-_. ][a-z]+)*|[A-Z]+(_[A-Z]+)*|[0-9.]+")
_TOKEN = re.compile(r"(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|pypi-|sk-|[sr]k_live_)[\w-]{24,}")
# A password may hold an unescaped `@` or `/`, so it is read both ways: up to the host's `@`, and up to the last one.
# A number before a `/` is a port.
_LOGINS = [
    re.compile(rf"://([^\s/:@]{{0,256}})(?::(?!\d+[/?,;])({password}))?@(?![^\s/,;?]{{0,256}}@)(?=([^\s,;]{{0,256}}))")
    for password in (r"(?:(?!://)\S){0,2048}?", r"(?:(?!://)\S){0,2048}")
]
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]+)=["']?([^\s&;,"'=][^\s&;,"']*)""")
# How `env`, `export -p`, `set`, YAML, JSON, Python and Node put a value after its name.
_AFTER_A_NAME = ("=", '="', "='", ": ", '": "', "': '", ": '")
_SHORTEST_MIXED, _SHORTEST_IN_PLACE, _SHORTEST_RANDOM = 8, 4, 16


def learn_ambient(env: Mapping[str, str]) -> None:
    """`env` may also be a table of HTTP headers."""
    for name, secret in _secrets_among(tuple(env.items())):
        KNOWN.share(secret, name)


# Every prompt and every command brings the same few environments again.
@lru_cache(maxsize=4)
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> list[tuple[str, Secret]]:
    names = "\n".join(value for name, value in variables if _NAMING.fullmatch(name))
    return [(name, secret) for name, value in variables for secret in _secrets_in(name, value.strip(), names)]


def holds_secret(name: str, value: str) -> bool:
    return any(True for _ in _secrets_in(name, value.strip(), ""))


def for_child(env: Mapping[str, str]) -> dict[str, str]:
    """Without the variables that hold a key. A host or a login shell may have added secrets that are new here."""
    learn_ambient(env)
    if not KNOWN.found_in_text("\0".join(env.values())):
        return dict(env)
    return {name: value for name, value in env.items() if not KNOWN.found_in_text(value)}


def _secrets_in(name: str, value: str, names: str) -> Iterator[Secret]:
    if "@" in value:
        is_address = name.upper().endswith(("PROXY", "DSN", "URL", "URI")) and "://" not in value
        logins = {login for each in _LOGINS for login in each.findall(f"://{value}" if is_address else value)}
        for user, password, place in logins:
            yield from _in_login(user, password, f"{names}\n{user}\n{place}")
    if "=" in value and name != "LS_COLORS":
        # As in a connection string, a query or `JAVA_OPTS`.
        for setting, stated in _SETTING.findall(value):
            yield from _named(setting, stated, names)
    if "://" not in value or "\n" in value or value.startswith("{"):
        yield from _named(name, value, names)
    elif "WEBHOOK" in name.upper() and _looks_random(last := value.rstrip("/").rpartition("/")[2]):
        yield Secret(last)


@lru_cache(maxsize=1024)
def _kind_of(name: str) -> Literal["sure", "doubtful"] | None:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).upper()
    if _ABOUT_A_SECRET.search(words):
        return None
    # Connection strings spell a password so.
    if _SURE_NAME.search(words) or name == "Pwd":
        return "sure"
    return "doubtful" if _DOUBTFUL_NAME.search(words) else None


def _named(name: str, value: str, names: str) -> Iterator[Secret]:
    if not (kind := _kind_of(name)):
        if _TOKEN.fullmatch(value) and not _WORDS.fullmatch(value):
            yield Secret(value)
        return
    value = re.sub(r"(?i)^(bearer|basic|token) +", "", value)
    if len(value) < _SHORTEST_IN_PLACE or _SWITCH.fullmatch(value) or _is_path(value):
        return
    if "\n" in value or value.startswith(('{"', "-----")):
        # A private key or a JSON file. Tools number its lines, and its frame is in other files too.
        parts = re.findall(r"[\w+/=.-]+", value.replace("\\n", "\n"))
        yield from (Secret(part) for part in parts if _looks_random(part) and re.search(r"[\d+/=]", part))
    elif kind == "doubtful":
        if _looks_random(value):
            yield Secret(value)
    elif _stands_out(value, names):
        yield Secret(value)
    else:
        yield Secret(value, tuple((name + joint, "") for joint in _AFTER_A_NAME))


def _in_login(user: str, password: str, names: str) -> Iterator[Secret]:
    if password in ("", "x-oauth-basic"):
        # A token can stand in the user's place.
        if _looks_random(user):
            yield Secret(user)
        return
    from urllib.parse import unquote, unquote_to_bytes

    for spelling in dict.fromkeys((password, unquote(password))):
        yield Secret(spelling) if _stands_out(spelling, names) else Secret(spelling, ((f"{user}:", "@"),))
    # This is how `curl -v` shows it.
    basic = b2a_base64(unquote_to_bytes(f"{user}:{password}".encode(errors="replace")), newline=False).decode()
    if len(basic) >= SHORTEST_SECRET:
        yield Secret(basic)


def _stands_out(value: str, names: str) -> bool:
    """Whether text that holds it is surely showing the secret. That is not so for `postgres` or `123456`."""
    return len(value) >= (SHORTEST_SECRET if _WORDS.fullmatch(value) else _SHORTEST_MIXED) and value not in names


def _looks_random(value: str) -> bool:
    shortest = _SHORTEST_RANDOM + (4 if _WORDS.fullmatch(value) else 0)
    return len(value) >= shortest and " " not in value


def _is_path(value: str) -> bool:
    if value.startswith(("~/", "./", "../")) or value.endswith((".json", ".pem")):
        return True
    # Base64 can begin with a slash too.
    return value.startswith("/") and not value.startswith("//") and os.path.lexists("/" + value.split("/")[1])
