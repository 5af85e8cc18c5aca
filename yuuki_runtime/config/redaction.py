"""The secrets that this process has met, and text without them."""

import os
import re
import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol, TypeVar
from weakref import WeakSet

import msgspec

from yuuki_runtime.language import as_english

T = TypeVar("T")

PLACEHOLDER = "[YUUKI-REDACTED-KEY]"
# Local servers take any key, and one like "ollama" is also a word in the user's files.
SHORTEST_SECRET = 12
_DUMMIES = frozenset(("sk-no-key-required", "token-abc123", "your-api-key", "your-api-key-here", "no-key-needed"))
# Much ordinary text ends as a key begins, in "s" or "sk-". So little gives nothing away, and is not held back.
HARMLESS_START = 3
TELLING_START = 16
_KEY_CHARACTERS = "".join(map(chr, range(ord("!"), ord("~") + 1)))
# So many of the user's secrets are still hidden after nothing uses them, since a file may hold one.
REMEMBERED_SECRETS = 256
# A session would lose its folder if a password happened to be part of that folder's name.
_PLACES = frozenset(("workspace", "worktree"))

# Up to this many values are looked for one by one. Wherever a longer value stands, it covers an aligned block.
_FEW, _BLOCK = 64, 8

_encode = msgspec.json.Encoder(enc_hook=as_english).encode


class Fingerprint(Protocol):
    """Enough to recognise a stored key without reading it."""

    @property
    def start(self) -> str: ...

    @property
    def length(self) -> int: ...

    def matches(self, text: str) -> bool: ...

    def opens(self, text: str) -> bool: ...


class Secret(NamedTuple):
    """One that is also an ordinary word is hidden only between the two texts of one of its `contexts`."""

    value: str
    contexts: tuple[tuple[str, str], ...] = ()


class _Spelling(NamedTuple):
    text: str
    redacted: str
    # Where the value begins in `text`, and how much of `text` may be shown before the rest has arrived.
    lead: int
    harmless: int


class _Search(NamedTuple):
    """One look for `value` spares those for all its spellings."""

    value: str
    encoded: bytes
    spellings: tuple[_Spelling, ...]


def _searches(secret: Secret) -> list[_Search]:
    """As it is, and as JSON spells it."""
    found: dict[str, dict[_Spelling, None]] = {}
    for before, after in secret.contexts or [("", "")]:
        plain = before, secret.value, after
        for left, value, right in plain, [_encode(part)[1:-1].decode() for part in plain]:
            harmless = len(left) + (HARMLESS_START if len(value) >= TELLING_START else 0)
            spelling = _Spelling(left + value + right, left + PLACEHOLDER + right, len(left), harmless)
            found.setdefault(value, {})[spelling] = None
    return [_Search(value, value.encode(), tuple(each)) for value, each in found.items()]


class _Index:
    """Keeps the cost of checking a text from growing with the number of secrets."""

    def __init__(self, searches: Iterable[_Search]) -> None:
        # The longest come first, in case one contains another.
        self.searches = sorted(dict.fromkeys(searches), key=lambda search: len(search.value), reverse=True)
        self.spellings = sorted(spelling for search in self.searches for spelling in search.spellings)
        self.longest = max((len(each.text) for each in self.spellings), default=0)
        self._short: list[int] = []
        self._by_block: dict[int, list[int]] = {}
        for number, search in enumerate(self.searches if len(self.searches) > _FEW else ()):
            # Tokens of one vendor begin alike.
            end = search.encoded[1 - 2 * _BLOCK :]
            if len(end) < 2 * _BLOCK - 1:
                self._short.append(number)
                continue
            for at in range(_BLOCK):
                self._by_block.setdefault(_blocks(end[at:])[0], []).append(number)

    def candidates(self, content: str | bytes) -> list[_Search]:
        """Every search that can succeed there, in order."""
        if not self._by_block:
            return self.searches
        data = content.encode(errors="replace") if isinstance(content, str) else content
        met = {number for block in self._by_block.keys() & _blocks(data) for number in self._by_block[block]}
        return [self.searches[number] for number in sorted(met.union(self._short))]

    def begun_by(self, text: str) -> Iterator[_Spelling]:
        at = bisect_left(self.spellings, (text,))
        while at < len(self.spellings) and self.spellings[at].text.startswith(text):
            yield self.spellings[at]
            at += 1

    def unfinished_in(self, text: str) -> Iterator[tuple[int, _Spelling]]:
        """The spellings whose start is the end of `text`, each with where it begins."""
        if len(self.spellings) > _FEW:
            for at in range(max(0, len(text) - self.longest + 1), len(text)):
                yield from ((at, each) for each in self.begun_by(text[at:]) if len(each.text) > len(text) - at)
            return
        for each in self.spellings:
            at = text.find(each.text[0], max(0, len(text) - len(each.text) + 1))
            while at >= 0 and not each.text.startswith(text[at:]):
                at = text.find(each.text[0], at + 1)
            if at >= 0:
                yield at, each


def _blocks(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _BLOCK].cast("Q")


class Holder:
    """The secrets that one host has brought. They stay known for as long as this exists."""

    def __init__(self) -> None:
        self.secrets: set[Secret] = set()


# A run, a job or a server that a host starts inherits it, and so keeps that host's secrets known after it has left.
HOLDER: ContextVar[Holder | None] = ContextVar("secrets", default=None)


class Secrets:
    def __init__(self) -> None:
        # Yuuki's own, which are kept from commands and never forgotten.
        self._keys: dict[str, list[_Search]] = {}
        # The user's, which commands need. The last met come last.
        self._shared: dict[Secret, list[_Search]] = {}
        self._variables: dict[Secret, str] = {}
        self._of_the_process = Holder()
        self._holders: WeakSet[Holder] = WeakSet()
        # Stored keys that have not turned up yet, each with a pattern for what could be it.
        self.unread: dict[Fingerprint, re.Pattern[str]] = {}
        self._expected: set[Fingerprint] = set()
        # A worker thread can come upon a stored key.
        self._changing = threading.RLock()
        # Made when it is next needed, since secrets come in batches.
        self._index: _Index | None = None

    @property
    def index(self) -> _Index:
        if index := self._index:
            return index
        with self._changing:
            self._forget_oldest()
            self._index = _Index(search for each in (*self._keys.values(), *self._shared.values()) for search in each)
            return self._index

    def __iter__(self) -> Iterator[str]:
        """The values that are hidden wherever they stand."""
        return iter((*self._keys, *(secret.value for secret in tuple(self._shared) if not secret.contexts)))

    @property
    def in_context(self) -> list[Secret]:
        return [secret for secret in tuple(self._shared) if secret.contexts]

    @property
    def longest(self) -> int:
        """How much text `around` needs on each side."""
        return max([self.index.longest, *(key.length for key in self.unread)])

    def add(self, key: str) -> None:
        if len(key) < SHORTEST_SECRET or key in self._keys or not key.isprintable():
            return
        with self._changing:
            if key not in _DUMMIES:
                self._keys[key] = _searches(Secret(key))
                self._index = None
            self.unread = {stored: pattern for stored, pattern in self.unread.items() if not stored.matches(key)}

    def share(self, secret: Secret, variable: str = "") -> None:
        """It is redacted like a key, but is not kept from commands."""
        # Replacing a part of the placeholder would never come to an end.
        if secret.value in _DUMMIES or secret.value in PLACEHOLDER or PLACEHOLDER in secret.value:
            return
        if not "".join([secret.value, *map("".join, secret.contexts)]).isprintable():
            return
        with self._changing:
            self._holders.add(holder := HOLDER.get() or self._of_the_process)
            holder.secrets.add(secret)
            known = self._shared.pop(secret, None)
            self._shared[secret] = known or _searches(secret)
            self._variables[secret] = variable
            if not known:
                self._index = None

    def _forget_oldest(self) -> None:
        if len(self._shared) > REMEMBERED_SECRETS:
            held = {secret for holder in self._holders for secret in holder.secrets}
            for secret in [secret for secret in self._shared if secret not in held][:-REMEMBERED_SECRETS]:
                del self._shared[secret], self._variables[secret]

    def expect(self, key: Fingerprint) -> None:
        """It becomes known as soon as any text that is checked here holds it."""
        if key.length < SHORTEST_SECRET or key in self._expected:
            return
        with self._changing:
            self._expected.add(key)
            if not any(map(key.matches, self._keys)):
                pattern = re.compile(f"{re.escape(key.start)}[!-~]{{{key.length - len(key.start)}}}")
                self.unread = self.unread | {key: pattern}

    def _recognise(self, content: str | bytes) -> None:
        if not self.unread:
            return
        text = content if isinstance(content, str) else content.decode("latin-1")
        for key, pattern in self.unread.items():
            found = pattern.search(text)
            while found and not key.matches(found[0]):
                found = pattern.search(text, found.start() + 1)
            if found:
                self.add(found[0])

    def update(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            self.add(secret)

    def encoded(self) -> list[bytes]:
        """Each spelling of each value, with the text around it if only that makes it a secret. Longest first."""
        return sorted((spelling.text.encode() for spelling in self.index.spellings), key=len, reverse=True)

    def values_in(self, data: bytes) -> list[bytes]:
        self._recognise(data)
        found = (search for search in self.index.candidates(data) if search.encoded in data)
        spelled = {spelling.text.encode() for search in found for spelling in search.spellings}
        return sorted((text for text in spelled if text in data), key=lambda text: (-len(text), text))

    def variable_of(self, value: bytes) -> str:
        """The name under which one of `encoded` was met. A stored key has none."""
        with self._changing:
            named = [(self._variables[secret], searches) for secret, searches in self._shared.items()]
            named += ((name, self._keys.get(text.strip(), [])) for name, text in os.environ.items())
        spellings = ((name, each) for name, searches in named for search in searches for each in search.spellings)
        return next((name for name, spelling in spellings if spelling.text.encode() == value), "")

    def found_in(self, data: bytes) -> bool:
        return bool(self.values_in(data))

    def found_in_text(self, text: str) -> bool:
        """For a variable that a child would get, so the shared ones do not count."""
        self._recognise(text)
        return any(key in text for key in tuple(self._keys))

    def around(self, text: str, cut: int) -> tuple[int, int]:
        """The nearest places before and after `cut` that are not inside a secret, whose halves nothing would redact."""
        self._recognise(text)
        start = end = cut
        index = self.index
        near = index.candidates(text[max(0, cut - index.longest) : cut + index.longest])
        for secret in (spelling.text for search in near for spelling in search.spellings):
            if (at := text.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)) >= 0:
                start, end = min(start, at), max(end, at + len(secret))
        return start, end

    def redact(self, text: str) -> str:
        self._recognise(text)
        for search in self.index.candidates(text):
            for spelling in search.spellings if search.value in text else ():
                text = text.replace(spelling.text, spelling.redacted)
        return text

    def redact_bytes(self, data: bytes) -> bytes:
        self._recognise(data)
        for search in self.index.candidates(data):
            for spelling in search.spellings if search.encoded in data else ():
                data = data.replace(spelling.text.encode(), spelling.redacted.encode())
        return data

    def redact_value(self, value: T) -> T:
        """For anything that JSON can carry. Without a secret in it, it is returned as it is."""
        clean: T = (
            self._rebuilt(value) if (self.index.searches or self.unread) and self.found_in(_encode(value)) else value
        )
        return clean

    def _rebuilt(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.redact(value)
        if isinstance(value, msgspec.Struct):
            fields = {name: item for name, item in msgspec.structs.asdict(value).items() if name not in _PLACES}
            return msgspec.structs.replace(value, **{name: self._rebuilt(item) for name, item in fields.items()})
        if isinstance(value, dict):
            return {self._rebuilt(name): self._rebuilt(item) for name, item in value.items()}
        return type(value)(map(self._rebuilt, value)) if isinstance(value, list | tuple) else value


# One for the process, like the environment that most of them come from: no session may show another's key.
KNOWN = Secrets()


class StreamRedactor:
    """Redacts text that arrives in pieces, by holding back an end that may be the start of a secret."""

    def __init__(self) -> None:
        # The end that may be a secret's start, and how many of its characters have been passed on.
        self._start = ""
        self._passed = 0

    def feed(self, piece: str) -> str:
        if not (KNOWN.index.spellings or KNOWN.unread or self._start):
            return piece
        text = self._start + piece
        start, end = _start_of_secret(text)
        # The end of a whole secret can look like the start of another.
        if (whole := KNOWN.around(text, start)[0]) < start:
            start = end = whole
        end = max(end, self._passed)
        shown = self._not_yet_passed(KNOWN.redact(text[:start]) + text[start:end])
        self._start, self._passed = text[start:], end - start
        return shown

    def flush(self) -> str:
        """No more is coming. Most of a secret, cut off by a cancel, is treated as the whole."""
        held = KNOWN.redact(self._start)
        # What only may begin an unread key can have the start of a real one inside it.
        for at in range(len(held) - TELLING_START + 1):
            end = held[at:]
            telling = any(len(end) - each.lead >= TELLING_START for each in KNOWN.index.begun_by(end))
            if telling or any(key.opens(end) for key in KNOWN.unread):
                held = held[:at] + PLACEHOLDER
                break
        shown = self._not_yet_passed(held)
        self._start, self._passed = "", 0
        return shown

    def _not_yet_passed(self, text: str) -> str:
        begin = self._passed
        while begin and not text.startswith(self._start[:begin]):
            begin -= 1
        return text[begin:]


def _start_of_secret(text: str) -> tuple[int, int]:
    """Where the longest end of `text` begins that may be a secret's start, and how far `text` can be shown."""
    earliest = shown = len(text)
    for at, spelling in KNOWN.index.unfinished_in(text):
        earliest = min(earliest, at)
        shown = min(shown, at) if len(text) - at > spelling.harmless else shown
    for key in KNOWN.unread:
        # Only its start is known, and that it is one word of ASCII.
        tail = text[-key.length + 1 :]
        word = len(text) - len(tail) + len(tail.rstrip(_KEY_CHARACTERS))
        starts = (at for at in range(word, len(text)) if key.start.startswith(text[at : at + len(key.start)]))
        earliest = min(earliest, at := next(starts, len(text)))
        shown = min(shown, at) if len(text) - at > HARMLESS_START else shown
    return earliest, shown


def redact_unfinished(text: str) -> str:
    """For a text that was cut off, perhaps within a secret."""
    redactor = StreamRedactor()
    return redactor.feed(text) + redactor.flush()
