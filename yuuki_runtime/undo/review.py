"""What the agent changed, as diffs and as counts. It changes nothing."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.displays import AgentsDisplay
from yuuki_runtime.protocol.limits import KIB, OUTPUT_LINE_BYTES
from yuuki_runtime.protocol.reasons import with_remark, with_why
from yuuki_runtime.protocol.records import ChangeCounts, Job, NotUndone, Record, Run, Session, ToolCall, decode_record
from yuuki_runtime.protocol.results import Changes, DiffNote, FileDiff
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.store import queries, undo
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.store import Store
from yuuki_runtime.store.undo import Change, State
from yuuki_runtime.system.places import within
from yuuki_runtime.system.spelling import Spellings
from yuuki_runtime.undo import contents
from yuuki_runtime.undo.history import ChildWork, FileHistory, read_history
from yuuki_runtime.undo.merging import is_agents, is_shared, merge_back
from yuuki_runtime.undo.patches import Patch, Side, patch
from yuuki_runtime.undo.planning import plan_uncopied
from yuuki_runtime.undo.states import ABSENT, RESTORABLE, SecretsNeededError, look, same, same_file

# Both are measured as JSON. The rest of the line is for `unlisted`.
PAGE_BYTES = OUTPUT_LINE_BYTES - 128 * KIB
LISTED_DIFF_BYTES = 128 * KIB
MAX_UNLISTED, UNLISTED_CHARACTERS = 50, 300
_FILES_AT_ONCE = 200
# With these gaps, a command's changes to the workspace are still all known.
_LISTED_GAPS = ("outside", "git")
_UNCOPIED: Mapping[str, DiffNote] = {"secret": "secret", "large": "large", "ignored": "ignored", "unsure": "unknown"}


class _Entry(NamedTuple):
    """`name` is the path as hosts see it. It is `shared` if someone else has changed the file too."""

    name: str
    path: str
    change: Change
    shared: bool


async def records_from(database: Database, session_id: str, pos: int = 1) -> list[Record]:
    """The runs, calls and jobs, which are all that a history is made from."""
    lines = [await database.run(queries.lines_from, session_id, kind, pos) for kind in ("run", "tool", "job")]
    return await to_thread.run_sync(lambda: [decode_record(x) for each in lines for x in each], abandon_on_cancel=True)


async def subagents_in(database: Database, records: Sequence[Record]) -> dict[str, ChildWork]:
    children = {}
    for call in records:
        if isinstance(call, ToolCall) and isinstance(call.display, AgentsDisplay):
            for agent in call.display.agents:
                found = await database.run(queries.record, agent.session_id, 1)
                child = found and decode_record(found[0])
                # A fork's calls name the sub-agents of the session that it was copied from.
                if isinstance(child, Session) and child.parent_id == call.session_id:
                    children[child.id] = ChildWork(child, await records_from(database, child.id))
    return children


async def diff_page(
    store: Store,
    history: FileHistory,
    workspace: str,
    only: str | None,
    after: str | None,
    may_read: Callable[[str], bool],
) -> Changes:
    """`only` is an absolute path."""
    database = store.database
    left, back = await to_thread.run_sync(plan_uncopied, history, store, abandon_on_cancel=True)
    # Hosts offer to undo each of `files`, and a secret file has neither a diff nor a way back.
    secrets = {path: why for path, why in sorted(left.items()) if why == "secret" and _stretches(history.chains[path])}
    restored = {path for path in back if _was_replaced(history.chains[path])}
    entries = _entries(history, workspace, only, after or "", may_read, without=restored | secrets.keys())
    unlisted = _unlisted(history, secrets, workspace, only, may_read)
    files: list[FileDiff] = []
    room = PAGE_BYTES
    while some := await to_thread.run_sync(lambda: list(islice(entries, _FILES_AT_ONCE))):
        patches = await _patches(database, [(entry.path, entry.change) for entry in some], workspace)
        for (name, path, change, shared), ready in zip(some, patches, strict=True):
            chain = history.chains[path]
            merged = await merge_back(database, path, chain) if shared else None
            if merged and merged.now == merged.undone:
                continue
            if merged and len(_stretches(chain)) > 1:
                # From the first state to the last would show the lines that someone else wrote in between.
                own = change._replace(old=merged.undone.state, new=merged.now.state)
                loaded = {side.state.digest: side.data for side in merged}
                found = await to_thread.run_sync(_compare, path, own, loaded, workspace, abandon_on_cancel=True)
            else:
                found = ready or await _patch(database, path, change, workspace)
            file = _file_diff(name, change, found)
            if shared:
                file = replace(file, certain=bool(merged) and is_agents(chain), conflict=not merged)
            file = with_remark(_fitted(file, PAGE_BYTES if only else LISTED_DIFF_BYTES))
            if path in left and file.remark:
                file = replace(file, remark=N_("{remark} Undo leaves this file as it is.").format(remark=file.remark))
            if (room := room - len(codec.encode_line(file))) < 0 and files:
                return Changes(files, more=True, unlisted=unlisted)
            files.append(file)
    return Changes(files, more=False, unlisted=unlisted)


async def count_changes(
    database: Database, session: Session, run: Run, newer: Sequence[ToolCall] = ()
) -> ChangeCounts | None:
    """Of a run that is ending, or None if they are not all known. `newer` are calls that are not stored yet."""
    calls = {x.id: x for x in (*await records_from(database, session.id, run.pos), *newer) if isinstance(x, ToolCall)}
    records = [run, *(call for call in calls.values() if call.run_id == run.id)]
    children = await subagents_in(database, records)
    if any(is_open(x) for child in children.values() for x in child.records if not isinstance(x, Run | Job)):
        return None
    for session_id, first in {session.id: run.pos, **dict.fromkeys(children, 1)}.items():
        if (step := await database.run(undo.open_step, session_id)) and step.pos >= first:
            return None
    history = await read_history(database, session, records, run, children)
    if {"no_git", "no_snapshot"} & {why for _, why in history.commands} or {*history.left.values()} - {"worktree"}:
        return None
    # Counting each stretch leaves out the lines that someone else wrote between two of them.
    own = {path: [x for x in chain if not x.foreign] for path, chain in _file_chains(history).items()}
    changes = [(path, change) for path, chain in own.items() for change in _stretches(chain)]
    added = removed = 0
    for start in range(0, len(changes), _FILES_AT_ONCE):
        some = changes[start : start + _FILES_AT_ONCE]
        for (path, change), ready in zip(some, await _patches(database, some, session.workspace), strict=True):
            found = ready or await _patch(database, path, change, session.workspace)
            if found.note in ("expired", "unknown"):
                return None
            added, removed = added + found.added, removed + found.removed
    return ChangeCounts(files=len(dict(changes)), added=added, removed=removed) if changes else None


def _file_chains(history: FileHistory) -> dict[str, list[Change]]:
    """An ignored folder has the same kind of state as an ignored file. Its entries tell what happened to it."""
    folders = set(map(os.path.dirname, history.chains))
    return {
        path: chain
        for path, chain in history.chains.items()
        if not (path in folders and "ignored" in (chain[0].old.kind, chain[-1].new.kind))
    }


def _as_file(state: State) -> State:
    """A patch knows no folders."""
    return ABSENT if state.kind == "folder" else state


def _stretches(chain: Sequence[Change]) -> list[Change]:
    """A path's changes, joined wherever nobody else came between, and without those that came to nothing."""
    joined: list[Change] = []
    for change in chain:
        change = change._replace(old=_as_file(change.old), new=_as_file(change.new))
        if joined and same(joined[0].old, change.old) and change.old.kind in RESTORABLE:
            # The file is back where it began, so what came before has left no trace.
            joined.clear()
        if joined and same(joined[-1].new, change.old):
            joined[-1] = joined[-1]._replace(new=change.new, certain=joined[-1].certain and change.certain)
        else:
            joined.append(change)
    # A file that is not copied counts as unchanged only if it was just moved away and back.
    was_gone = any(change.new == ABSENT for change in chain)
    return [
        change
        for change in joined
        if not (same(change.old, change.new) if change.old.kind in RESTORABLE else was_gone and _is_back(change))
    ]


def _is_back(change: Change) -> bool:
    return bool(change.old.digest) and same_file(change.old, change.new)


def _was_replaced(chain: Sequence[Change]) -> bool:
    """If not, an uncopied file that looks as before may yet have changed, in its mode for example."""
    return not all(same_file(chain[0].old, change.new) for change in chain)


def _entries(
    history: FileHistory,
    workspace: str,
    only: str | None,
    after: str,
    may_read: Callable[[str], bool],
    without: Collection[str],
) -> Iterator[_Entry]:
    """Each path that still differs, in the order of their names. It blocks."""
    named = sorted((_name(path, workspace), path) for path in _file_chains(history) if not only or within(path, only))
    spellings = Spellings(history.chains)
    for name, path in named:
        if (
            name <= after
            or path in without
            or not (stretches := _stretches(history.chains[path]))
            or not may_read(path)
        ):
            continue
        old, new = stretches[0].old, stretches[-1].new
        certain = len(stretches) == 1 and stretches[0].certain and new.kind != "unsure"
        shared = new.kind == "unsure" and old.kind in RESTORABLE
        if old.kind in RESTORABLE and new.kind in RESTORABLE:
            now = ABSENT if spellings.is_alias(path) else look(path)
            if same(_as_file(now), old) or same(old, new):
                continue
            shared = is_shared(history.chains[path], now)
        elif old == ABSENT and not os.path.lexists(path):
            continue
        yield _Entry(name, path, Change(b"", old, new, certain, ignored=stretches[0].ignored), shared)


def _name(path: str, workspace: str) -> str:
    """Just as the reply will have it, since it comes back as `after`."""
    return KNOWN.redact(codec.well_formed(path.removeprefix(f"{workspace}/")))


def _unlisted(
    history: FileHistory, secrets: dict[str, str], workspace: str, only: str | None, may_read: Callable[[str], bool]
) -> list[NotUndone]:
    paths = (
        NotUndone(reason=why, path=_name(path, workspace)[:UNLISTED_CHARACTERS])
        for path, why in (secrets | history.left).items()
        if (not only or within(path, only)) and may_read(path)
    )
    commands = (
        NotUndone(reason=why, command=KNOWN.redact(command)[:UNLISTED_CHARACTERS])
        for command, why in dict.fromkeys(history.commands)
    )
    return [with_why(gap) for gap in (*paths, *commands) if gap.reason not in _LISTED_GAPS][:MAX_UNLISTED]


async def _patches(database: Database, changes: Sequence[tuple[str, Change]], workspace: str) -> list[Patch | None]:
    """All at once, since reaching a thread costs more than a small file's diff. Each None is left to `_patch`."""
    digests = [digest for _, change in changes for digest in _digests(change)]
    loaded = await contents.load_batch(database, digests)

    def compare() -> list[Patch | None]:
        return [
            _compare(path, change, loaded, workspace) if loaded.keys() >= {*_digests(change)} else None
            for path, change in changes
        ]

    return await to_thread.run_sync(compare, abandon_on_cancel=True)


async def _patch(database: Database, path: str, change: Change, workspace: str) -> Patch:
    try:
        loaded = {digest: await contents.load(database, digest) for digest in _digests(change)}
    except SecretsNeededError:
        return Patch(note="secret")
    except contents.ExpiredError:
        return Patch(note="expired")
    except OSError:
        return Patch(note="unreadable")
    return await to_thread.run_sync(_compare, path, change, loaded, workspace, abandon_on_cancel=True)


def _why_uncopied(change: Change) -> DiffNote | None:
    kinds = (state.kind for state in (change.old, change.new) if state.kind not in RESTORABLE)
    return next((_UNCOPIED.get(kind, "unreadable") for kind in kinds), "ignored" if change.ignored else None)


def _digests(change: Change) -> list[bytes]:
    return [] if _why_uncopied(change) else [state.digest for state in (change.old, change.new) if state != ABSENT]


def _compare(path: str, change: Change, loaded: Mapping[bytes, bytes], workspace: str) -> Patch:
    if note := _why_uncopied(change):
        return Patch(note=note)
    old, new = (None if state == ABSENT else Side(state, loaded[state.digest]) for state in (change.old, change.new))
    name = path.removeprefix(f"{workspace}/") if within(path, workspace) else os.path.relpath(path, workspace)
    return patch(name, old, new)


def _file_diff(name: str, change: Change, found: Patch) -> FileDiff:
    status: Literal["added", "changed", "removed"]
    status = "added" if change.old == ABSENT else "removed" if change.new == ABSENT else "changed"
    # Before any cut, since nothing could redact the half of a secret.
    text = KNOWN.redact(found.text)
    note = found.note if text == found.text else "redacted"
    return FileDiff(
        path=name, status=status, added=found.added, removed=found.removed, certain=change.certain, diff=text, note=note
    )


def _fitted(file: FileDiff, limit: int) -> FileDiff:
    while (size := len(codec.encode_line(file))) > limit:
        start = file.diff[: len(file.diff) * limit // size]
        file = replace(file, diff=start[: start.rfind("\n") + 1], note="cut")
    return file
