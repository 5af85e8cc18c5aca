"""Puts files back. A rewind is a step like any other, so what it overwrites is stored first."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from anyio import from_thread, to_thread

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.protocol.records import Run
from yuuki_runtime.store import undo
from yuuki_runtime.store.database import Database, Statement
from yuuki_runtime.store.undo import Change, State, UndoUpdate
from yuuki_runtime.system.spelling import Spellings
from yuuki_runtime.tools.files.disk import inherit, temporary_path
from yuuki_runtime.undo import contents, spares, states
from yuuki_runtime.undo.history import whole_path
from yuuki_runtime.undo.planning import FilePlan, Move
from yuuki_runtime.undo.renames import is_at
from yuuki_runtime.undo.snapshots import BATCH_BYTES, BATCH_PATHS
from yuuki_runtime.undo.states import ABSENT, RESTORABLE, look

# A file system commits the syncs that wait at one time together.
_WRITERS = 32
_FILES_AT_ONCE = 256


async def restore(journal: Journal, run: Run, plan: FilePlan) -> None:
    """A file that has changed since it was planned moves to the conflicts. `take_stock` says what came of the rest."""
    database, workspace = journal.store.database, journal.session.workspace
    updates = _overwritten(plan, workspace)
    while update := await to_thread.run_sync(next, updates, None):
        await contents.save(database, journal.session_id, run.pos, update)
    batch = journal.batch()
    batch.add(undo.begin_step(journal.session_id, undo.UndoStep(run.pos, workspace, None, None)))
    batch.synced = True
    await journal.stored()
    await to_thread.run_sync(_apply, plan, database, journal.store.artifacts.spares(journal.session_id))


async def take_stock(journal: Journal, run: Run, plan: FilePlan) -> list[Statement]:
    """Makes `plan` say what the disk shows of a rewind. Returns the statements that do the same for its step."""
    database, session_id = journal.store.database, journal.session_id
    changes = (await database.run(contents.changes, session_id, [run.pos]))[run.pos]

    def check() -> Iterator[Statement]:
        by_path = {whole_path(journal.session.workspace, change): change for change in changes}
        spellings = Spellings(by_path)
        for path, change in by_path.items():
            with suppress(OSError):
                temporary_path(Path(path)).unlink()
            if (now := _present(path, spellings, change.new, change.old)) == change.new:
                plan.moves[path] = change.old, change.new
                continue
            if path not in plan.conflicts:
                plan.left[path] = "failed"
            # Caught between its removal and its replacement, or before a folder had its mode.
            if change.old.kind != change.new.kind and now.kind in {"absent", "folder"} - {change.old.kind}:
                yield undo.set_new_state(session_id, run.pos, change.path, now)
            else:
                yield undo.drop_change(session_id, run.pos, change.path)

    plan.moves.clear()
    return await to_thread.run_sync(lambda: list(check()))


def _present(path: str, spellings: Spellings, *expected: State, keep: states.Contents | None = None) -> State:
    """What is expected to be an uncopied file, such as a secret, is never copied here either."""
    if spellings.is_alias(path):
        return ABSENT
    uncopied = [state for state in expected if state.kind not in RESTORABLE]
    return next((state for state in uncopied if is_at(path, state)), None) or look(path, None if uncopied else keep)


def _overwritten(plan: FilePlan, workspace: str) -> Iterator[UndoUpdate | None]:
    update, size, spellings = UndoUpdate(), 0, Spellings(plan.moves)
    for path, (now, earlier) in list(plan.moves.items()):
        saved: states.Contents = {}
        if _present(path, spellings, now, keep=saved) != now:
            del plan.moves[path]
            plan.conflicts.add(path)
            continue
        if path in plan.merged:
            states.digest_of(plan.merged[path], saved)
        update.contents |= saved
        update.changes.append(Change(os.fsencode(path.removeprefix(f"{workspace}/")), now, earlier))
        size += sum(map(len, saved.values()))
        if size > BATCH_BYTES or len(update.changes) == BATCH_PATHS:
            yield update
            update, size = UndoUpdate(), 0
    yield update


def _apply(plan: FilePlan, database: Database, spares_folder: Path) -> None:
    """A folder comes before its entries, goes after them, and has to be writable in between."""

    made: set[str] = set()

    def make_folder(path: str, move: Move) -> None:
        """Early where the way is free, since a file that is moved back needs its folder before the other one goes."""
        is_free = not os.path.lexists(path) and os.path.isdir(os.path.dirname(path)) and states.is_direct(path)
        if move[0] == ABSENT and move[1].kind == "folder" and is_free:
            _expect(path, ABSENT)
            os.mkdir(path, 0o700)
            made.add(path)

    def move_back(path: str, move: Move) -> None:
        source = plan.renames[path]
        if source in plan.conflicts or not is_at(source, move[1]):
            raise _ChangedError
        if move[0] != ABSENT:
            _expect(path, move[0])
            os.unlink(path)
        _rename(source, path)

    def put_folder(path: str, move: Move) -> None:
        now, earlier = move
        if path in plan.respelled:
            # It may hold what no snapshot lists, so it is renamed with all that is in it.
            _rename(plan.respelled[path], path)
        elif earlier.kind == "folder" != now.kind and path not in made:
            _expect(path, ABSENT)
            os.mkdir(path, 0o700)

    def put_spare(path: str, move: Move) -> None:
        now, earlier = move
        if not is_at(spare := os.path.realpath(plan.spares[path]), earlier):
            raise FileNotFoundError(spare)
        if now.kind in RESTORABLE:
            _expect(path, now)
        elif is_at(path, now):
            spares.set_aside(path, spares_folder)
        else:
            raise _ChangedError
        os.replace(spare, path)

    paths = sorted(plan.moves.keys() - plan.respelled.values())
    phases: list[tuple[Callable[[str, Move], None], list[str]]] = [
        (_open_up, paths),
        (make_folder, paths),
        (move_back, sorted(plan.renames.keys() & paths)),
        (lambda path, _: _rename(plan.carried[path], path), list(plan.carried)),
        (_clear, paths[::-1]),
        (put_folder, paths),
        (put_spare, sorted(plan.spares.keys() & paths)),
    ]

    def carry_out(phase: Callable[[str, Move], None], order: list[str]) -> None:
        for path in order:
            if path not in plan.conflicts:
                with _noting_failure(plan, path):
                    phase(path, plan.moves.get(path, (ABSENT, ABSENT)))

    for phase, order in phases:
        carry_out(phase, order)
    files = [path for path in paths if plan.moves[path][1].kind in ("file", "link") and path not in plan.conflicts]
    _put_files(plan, database, files)
    carry_out(_close_up, paths[::-1])


def _put_files(plan: FilePlan, database: Database, paths: list[str]) -> None:
    """Each is whole and synced under a temporary name before it takes its place."""
    done = 0
    with ThreadPoolExecutor(_WRITERS) as writers:
        while done < len(paths):
            digests = {path: plan.moves[path][1].digest for path in paths[done : done + _FILES_AT_ONCE]}
            loaded = from_thread.run(contents.load_batch, database, digests.values())
            batch = list(digests)[: next((at for at, x in enumerate(digests.values()) if x not in loaded), None)]
            if not batch:
                with _noting_failure(plan, path := paths[done]):
                    loaded[digests[path]] = from_thread.run(contents.load, database, digests[path])
                    batch = [path]
            done += len(batch) or 1
            writes = [writers.submit(_write_temporary, x, plan.moves[x], loaded[digests[x]]) for x in batch]
            wait(writes)
            for path, write in zip(batch, writes, strict=True):
                with _noting_failure(plan, path):
                    temporary, now = write.result(), plan.moves[path][0]
                    # Checked last, to leave another writer the least time to slip in.
                    _expect(path, now if now.kind in ("file", "link") else ABSENT)
                    os.replace(temporary, path)


@contextmanager
def _noting_failure(plan: FilePlan, path: str) -> Iterator[None]:
    try:
        yield
    except _ChangedError:
        plan.conflicts.add(path)
    except OSError as error:
        logging.warning("%s could not be rewound: %r", path, error)


class _ChangedError(Exception):
    pass


def _expect(path: str, state: State) -> None:
    if not states.is_direct(path) or look(path) != state:
        raise _ChangedError


def _rename(source: str, path: str) -> None:
    """It replaces nothing. `path` may be another spelling of `source`."""
    is_free = not os.path.lexists(path) or os.path.samestat(os.lstat(path), os.lstat(source))
    if not (is_free and states.is_direct(path) and states.is_direct(source)):
        raise _ChangedError
    os.rename(source, path)


def _open_up(path: str, move: Move) -> None:
    if (now := move[0]).kind == "folder" and now.mode & 0o700 != 0o700:
        _expect(path, now)
        os.chmod(path, now.mode | 0o700)


def _close_up(path: str, move: Move) -> None:
    if move[1].kind == "folder" == look(path).kind:
        os.chmod(path, move[1].mode)


def _clear(path: str, move: Move) -> None:
    """Removes what no rename can replace."""
    now, earlier = move
    if now.kind == "folder" != earlier.kind:
        _expect(path, now._replace(mode=now.mode | 0o700))
        os.rmdir(path)
    elif now.kind in ("file", "link") and earlier.kind in ("absent", "folder"):
        _expect(path, now)
        os.unlink(path)


def _write_temporary(path: str, move: Move, data: bytes) -> Path:
    now, earlier = move
    if not states.is_direct(path):
        raise _ChangedError
    temporary = temporary_path(Path(path))
    temporary.unlink(missing_ok=True)
    if earlier.kind == "link":
        os.symlink(data, temporary)
    else:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            if now.kind == "file":
                inherit(file.fileno(), Path(path), os.lstat(path))
            os.fchmod(file.fileno(), earlier.mode)
            os.fsync(file.fileno())
    return temporary
