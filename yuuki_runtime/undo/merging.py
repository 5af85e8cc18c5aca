"""Takes the agent's changes out of a text file that someone else has changed too, where they share no line."""

import io
from codecs import BOM_UTF8
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread

from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.undo import Change, State
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.diff import opcodes
from yuuki_runtime.tools.files.disk import open_regular
from yuuki_runtime.undo import contents
from yuuki_runtime.undo.patches import Side
from yuuki_runtime.undo.states import ANY_MODE, digest_of, look, same

# Of all the versions of one file that are compared. It is no time limit, since a preview must hold for its rewind.
MAX_MERGED_BYTES = 8 * MIB


class Merged(NamedTuple):
    now: Side
    undone: Side


class _Edit(NamedTuple):
    """`lines` replace those from `start` to `end`. Among repeated lines it fits anywhere from `first` to `last`."""

    start: int
    end: int
    lines: list[str]
    first: int
    last: int


def is_shared(chain: Sequence[Change], now: State) -> bool:
    """Whether someone else changed the file between these changes or after them."""
    chain = _lasting(chain)
    return not (same(now, chain[-1].new) and all(same(x.new, y.old) for x, y in pairwise(chain)))


def _lasting(chain: Sequence[Change]) -> Sequence[Change]:
    """Where the file was back as it began, what came before has left no trace."""
    return chain[max(at for at, change in enumerate(chain) if same(change.old, chain[0].old)) :]


def is_agents(chain: Sequence[Change]) -> bool:
    """A merge takes back every change, so one that is in doubt cannot be outweighed by a later one."""
    return all(change.certain for change in chain)


async def merge_back(database: Database, path: str, chain: Sequence[Change]) -> Merged | None:
    """The file without these changes, or None if they cannot be told from someone else's."""
    chain = _lasting(chain)
    spans = [(chain[0].old, chain[0].new)]
    for change in chain[1:]:
        spans.append((spans.pop()[0] if same(spans[-1][1], change.old) else change.old, change.new))
    states = [state for span in spans for state in span]
    if any(state.kind != "file" for state in states):
        return None
    try:
        if not (now := await to_thread.run_sync(_present, path)):
            return None
        saved, room = {}, MAX_MERGED_BYTES - len(now.data)
        for state in states:
            saved[state.digest] = await contents.load(database, state.digest)
            if (room := room - len(saved[state.digest])) < 0:
                return None
    except (OSError, ToolError):
        return None
    return await to_thread.run_sync(_take_back, now, spans, saved, abandon_on_cancel=True)


def _present(path: str) -> Side | None:
    if (state := look(path)).kind != "file":
        return None
    with open_regular(Path(path)) as file:
        data = file.read(MAX_MERGED_BYTES)
    return Side(state, data) if digest_of(data, None) == state.digest else None


def _take_back(now: Side, spans: list[tuple[State, State]], saved: dict[bytes, bytes]) -> Merged | None:
    versions = [now.data, *saved.values()]
    if any(b"\0" in data or KNOWN.values_in(data) for data in versions) or len({*map(_encoding, versions)}) > 1:
        return None
    lines, mode = _lines(now.data), now.state.mode
    for old, new in reversed(spans):
        if (merged := _merge(_lines(saved[new.digest]), _lines(saved[old.digest]), lines)) is None:
            return None
        lines, mode = merged, old.mode if new.mode in (mode, ANY_MODE) else mode
    data = "".join(lines).encode("latin-1")
    return Merged(now, Side(State("file", mode, digest_of(data, None)), data))


def _encoding(data: bytes) -> tuple[bool, bool]:
    """Enough to keep lines of one encoding out of a file that was converted to another."""
    return data.startswith(BOM_UTF8), data.decode(errors="ignore").encode() == data


def _lines(data: bytes) -> list[str]:
    # Latin-1 gives every byte back as it was.
    return io.StringIO(data.decode("latin-1"), newline="\n").readlines()


def _merge(base: list[str], one: list[str], other: list[str]) -> list[str] | None:
    """Unlike in git, edits of neighbouring lines do not conflict."""
    edits = sorted((edit, side) for side, changed in enumerate((one, other)) for edit in _edits(base, changed))
    lines, at, latest = list[str](), 0, dict[int, _Edit]()
    for edit, side in edits:
        latest[side] = edit
        if rival := latest.get(1 - side):
            if rival[:3] == edit[:3]:
                continue
            both_insert = rival.start == rival.end and edit.start == edit.end
            if edit.first < rival.last or (both_insert and edit.first == rival.last):
                return None
        lines += base[at : edit.start] + edit.lines
        at = edit.end
    lines += base[at:]
    # A last line without a line end would run into what follows it now.
    return lines if all(line.endswith("\n") for line in lines[:-1]) else None


def _edits(base: list[str], changed: list[str]) -> list[_Edit]:
    steps, edits = opcodes(base, changed), []
    for at, (tag, start, end, new_start, new_end) in enumerate(steps):
        if tag == "equal":
            continue
        up = down = 0
        if tag != "replace":
            text, low, high = (base, start, end) if tag == "delete" else (changed, new_start, new_end)
            above = start - steps[at - 1][1] if at else 0
            below = steps[at + 1][2] - end if at + 1 < len(steps) else 0
            while up < above and text[low - up - 1] == text[high - up - 1]:
                up += 1
            while down < below and text[low + down] == text[high + down]:
                down += 1
        edits.append(_Edit(start, end, changed[new_start:new_end], start - up, end + down))
    return edits
