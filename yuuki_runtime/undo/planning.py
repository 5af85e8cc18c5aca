"""Works out which files can go back to how they were before a run. It changes nothing."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from anyio import to_thread

from yuuki_runtime.config.sealing import is_sealed
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.store import Store
from yuuki_runtime.store.undo import Change, State
from yuuki_runtime.system.places import within
from yuuki_runtime.system.regenerable import has_regenerable_name
from yuuki_runtime.system.spelling import Spellings, folded
from yuuki_runtime.undo import contents, spares
from yuuki_runtime.undo.databases import torn_apart
from yuuki_runtime.undo.history import FileHistory, is_certain
from yuuki_runtime.undo.merging import is_agents, is_shared, merge_back
from yuuki_runtime.undo.only_copies import only_copies
from yuuki_runtime.undo.renames import (
    is_at,
    is_unbroken,
    lost_folders,
    renamed_files,
    unlisted_entries,
    with_other_names,
)
from yuuki_runtime.undo.states import ABSENT, RESTORABLE, UNSURE, SecretsNeededError, identity_in, look, same

# From what is there now to what was there before.
Move = tuple[State, State]
_UNCOPIED = ("ignored", "large", "unreadable")


@dataclass
class FilePlan:
    """Paths are absolute. `left` and `commands` hold what cannot be undone, with the reason."""

    moves: dict[str, Move] = field(default_factory=dict)
    conflicts: set[str] = field(default_factory=set)
    uncertain: set[str] = field(default_factory=set)
    # Changed, but not among the paths that were asked for.
    unchosen: set[str] = field(default_factory=set)
    # From the old name to the present one, for files without a saved copy. Both names are among the moves.
    renames: dict[str, str] = field(default_factory=dict)
    # Likewise for what no snapshot lists, and which goes along with its folder.
    carried: dict[str, str] = field(default_factory=dict)
    # From the old spelling to the present one, for folders that the disk takes for the same.
    respelled: dict[str, str] = field(default_factory=dict)
    # For a destroyed file without a saved copy, the spare that takes its place.
    spares: dict[str, Path] = field(default_factory=dict)
    # What a file is to hold that someone else changed too. No copy of that is saved yet.
    merged: dict[str, bytes] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    commands: list[tuple[str, str]] = field(default_factory=list)
    # For a path that is left as `secret_needed`.
    variables: dict[str, list[str]] = field(default_factory=dict)
    # Of every path that was changed since.
    earlier: dict[str, State] = field(default_factory=dict)


async def plan_files(
    history: FileHistory,
    store: Store,
    workspace: str,
    paths: Sequence[str] | None = None,
    everything: bool = False,
) -> FilePlan:
    """`paths` limits the plan. Uncertain changes are taken back only for those, or with `everything`."""
    chosen = None if paths is None else await to_thread.run_sync(choose, history, workspace, paths)
    plan = FilePlan(left=dict(history.left), commands=list(history.commands))
    await to_thread.run_sync(_judge_all, plan, history, history.chains)
    await to_thread.run_sync(_use_spares, plan, history, [*map(store.artifacts.spares, history.session_ids)])
    await _leave_what_cannot_be_loaded(plan, history, store.database)
    await _merge_conflicts(plan, history, store.database)
    await to_thread.run_sync(_narrow, plan, history, workspace, chosen, everything)
    return plan


def plan_uncopied(history: FileHistory, store: Store) -> tuple[dict[str, str], set[str]]:
    """Of the paths that lack a copy: those that no rewind can put back, with the reason, and those that are back."""
    paths = {path for path, chain in history.chains.items() if _why_uncopied(chain)}
    if not paths:
        return {}, set()
    plan = FilePlan()
    _judge_all(plan, history, paths)
    _use_spares(plan, history, [*map(store.artifacts.spares, history.session_ids)])
    left = {path: why for path, why in plan.left.items() if path not in plan.moves}
    return left, paths - plan.left.keys() - plan.moves.keys() - plan.conflicts


def choose(history: FileHistory, workspace: str, paths: Sequence[str]) -> set[str]:
    """The changed paths that these name or hold, by any name. Raises `not_found` for one that covers none."""
    changed = sorted((folded(path), path) for path in history.chains.keys() | history.left)
    spellings, chosen = Spellings(history.chains), set[str]()
    for given in paths:
        folder, name = os.path.split(os.path.normpath(os.path.join(workspace, given)))
        # A link to a folder is followed only if the link itself did not change.
        for whole in os.path.join(folder, name), os.path.realpath(os.path.join(folder, name)):
            key = folded(whole)
            start, end = (bisect_left(changed, (key.rstrip("/") + last,)) for last in ("", "0"))
            alike = [path for other, path in changed[start:end] if within(other, key)]
            exact = [path for path in alike if within(path, whole)]
            if alike:
                chosen.update(exact if exact and not any(map(spellings.is_alias, alike)) else alike)
                break
        else:
            raise YuukiError("not_found", N_("Nothing has changed {given!r} since that run began.").format(given=given))
    return with_other_names(history, chosen)


async def _leave_what_cannot_be_loaded(plan: FilePlan, history: FileHistory, database: Database) -> None:
    paths: dict[bytes, list[str]] = defaultdict(list)
    for path, (_, earlier) in plan.moves.items():
        if earlier.kind in ("file", "link"):
            paths[earlier.digest].append(path)
    expired = (change.old.digest for step in history.steps if step.gap == "expired" for change in step.changes.values())
    for digest in {*await database.run(contents.masked, paths), *(paths.keys() & expired)}:
        try:
            await contents.load(database, digest)
        except OSError as error:
            for path in paths[digest]:
                del plan.moves[path]
                plan.left[path] = "expired" if isinstance(error, contents.ExpiredError) else "failed"
                if isinstance(error, SecretsNeededError):
                    plan.left[path], plan.variables[path] = "secret_needed", error.variables


async def _merge_conflicts(plan: FilePlan, history: FileHistory, database: Database) -> None:
    for path in plan.conflicts - plan.moves.keys():
        if merged := await merge_back(database, path, history.chains[path]):
            plan.conflicts.remove(path)
            if merged.now != merged.undone:
                plan.moves[path], plan.merged[path] = (merged.now.state, merged.undone.state), merged.undone.data


def _judge_all(plan: FilePlan, history: FileHistory, paths: Iterable[str]) -> None:
    spellings = Spellings(history.chains)
    plan.earlier = {path: chain[0].old for path, chain in history.chains.items()}
    for path in paths:
        _judge(plan, path, history.chains[path], spellings)
    plan.renames = renamed_files(history, spellings)
    for old, new in plan.renames.items():
        plan.moves[old] = ABSENT if spellings.is_alias(old) else look(old), plan.earlier[old]
        plan.moves[new] = plan.earlier[old], plan.earlier[new]
    plan.moves |= {path: (ABSENT, folder) for path, folder in lost_folders(plan.renames, history)}
    # What happened to an ignored folder is told by its entries.
    folders = set(map(os.path.dirname, history.chains))
    plan.left = {path: why for path, why in plan.left.items() if not (why == "ignored" and path in folders)}


def _use_spares(plan: FilePlan, history: FileHistory, folders: list[Path]) -> None:
    originals = {identity_in(chain[0].old) for chain in history.chains.values()} - {b""}
    for path, chain in history.chains.items():
        earlier, latest = chain[0].old, chain[-1].new
        if earlier.kind not in ("ignored", "large") or path not in plan.left or path in plan.moves:
            continue
        if any(is_at(path, state) for state in spares.stand_ins(folders, earlier)):
            del plan.left[path]
        # A file that was renamed to this path has no other place to go.
        elif (spare := spares.find(folders, identity_in(earlier))) and identity_in(latest) not in originals:
            if not os.path.lexists(path):
                now = ABSENT
            elif is_unbroken(chain) and os.path.isfile(path) and _is_as_before(path, latest, Spellings([path])):
                now = look(path) if latest.kind in RESTORABLE else latest
            else:
                plan.conflicts.add(path)
                del plan.left[path]
                continue
            if now.kind != "secret":
                plan.moves[path], plan.spares[path] = (now, spares.state_of(spare, earlier.kind)), spare


def _judge(plan: FilePlan, path: str, chain: list[Change], spellings: Spellings) -> None:
    earlier, latest = chain[0].old, chain[-1].new
    if why := _why_uncopied(chain):
        if not _is_as_before(path, earlier, spellings):
            plan.left[path] = why
        return
    if any(is_sealed(state.digest) for change in chain for state in (change.old, change.new)):
        plan.left[path] = "key_missing"
        return
    unbroken = all(same(change.new, following.old) for change, following in pairwise(chain))
    if (unbroken and same(earlier, latest)) or same(now := ABSENT if spellings.is_alias(path) else look(path), earlier):
        return
    if is_shared(chain, now):
        plan.conflicts.add(path)
    else:
        plan.moves[path] = now, earlier


def _why_uncopied(chain: list[Change]) -> str | None:
    kinds = (state.kind for change in chain for state in (change.old, change.new) if state != UNSURE)
    return next((kind for kind in kinds if kind not in RESTORABLE), None)


def _is_as_before(path: str, earlier: State, spellings: Spellings) -> bool:
    if spellings.is_alias(path) or not os.path.lexists(path):
        return earlier == ABSENT
    return earlier != ABSENT and (same(look(path), earlier) if earlier.kind in RESTORABLE else is_at(path, earlier))


def _narrow(plan: FilePlan, history: FileHistory, workspace: str, chosen: set[str] | None, everything: bool) -> None:
    """Keeps of all that could go back what was asked for, and of that what can be done safely."""
    possible, spellings = plan.moves, Spellings(history.chains)
    certain = (x for x in possible if everything or (is_agents if x in plan.merged else is_certain)(history.chains[x]))
    wanted = set(certain if chosen is None else chosen)
    wanted.update(*(pair for pair in plan.renames.items() if not wanted.isdisjoint(pair)))
    plan.moves = {path: move for path, move in possible.items() if path in wanted}
    _add_folders(plan.moves, possible, emptied=chosen is not None)
    rest = possible.keys() - plan.moves
    _drop_obstructed(plan, history, spellings)
    plan.left = {
        path: why
        for path, why in plan.left.items()
        if not (path in plan.moves or path in rest or (why in _UNCOPIED and _is_regenerable(path, workspace)))
    }
    staying = dict.fromkeys(rest | plan.conflicts, True) | dict.fromkeys(plan.left.keys() & history.chains, False)
    going = [path for path, (now, _) in plan.moves.items() if now.kind == "file"]
    kept = dict.fromkeys(only_copies(history, workspace, going, staying), "only_copy")
    if kept := kept | dict.fromkeys(torn_apart(plan.moves.keys() - kept, staying.keys() | kept), "database"):
        plan.left |= kept
        plan.moves = {path: move for path, move in plan.moves.items() if path not in kept}
        _drop_obstructed(plan, history, spellings)
    if chosen is None:
        plan.uncertain = rest
        # What a trace shows to be someone else's was never there to be undone.
        foreign = {path for path, chain in history.chains.items() if all(change.foreign for change in chain)}
        plan.left = {x: why for x, why in plan.left.items() if not (x in foreign and why in (*_UNCOPIED, "secret"))}
    else:
        plan.unchosen = rest | ((plan.conflicts | plan.left.keys()) - chosen)
        plan.conflicts &= chosen
        plan.left = {path: why for path, why in plan.left.items() if path in chosen}


def _is_regenerable(path: str, workspace: str) -> bool:
    return any(map(has_regenerable_name, path.removeprefix(f"{workspace}/").split("/")))


def _add_folders(moves: dict[str, Move], possible: dict[str, Move], *, emptied: bool) -> None:
    """Those that the moves need and, with `emptied`, the new ones that they may leave empty."""
    for path, (_, earlier) in list(moves.items()):
        if earlier == ABSENT and not emptied:
            continue
        needed = ("folder", "absent") if earlier == ABSENT else ("absent", "folder")
        while (path := os.path.dirname(path)) in possible and path not in moves:
            if tuple(state.kind for state in possible[path]) != needed:
                break
            moves[path] = possible[path]


def _drop_obstructed(plan: FilePlan, history: FileHistory, spellings: Spellings) -> None:
    """Paths that something of the user's is in the way of are conflicts. A folder that is not emptied simply stays."""
    moves = plan.moves
    going = {folded(path): path for path, (_, earlier) in moves.items() if earlier == ABSENT}
    for path in sorted(path for path, (_, earlier) in moves.items() if earlier != ABSENT):
        is_alias, twin = spellings.is_alias(path), going.get(folded(path))
        if (is_alias and not twin) or not _will_be_folder(os.path.dirname(path), moves):
            del moves[path]
            plan.conflicts.add(path)
        elif is_alias and twin and moves[path][1].kind == "folder" == moves[twin][0].kind:
            plan.respelled[path] = twin
    for old, new in list(plan.renames.items()):
        if old not in moves or new not in moves:
            del plan.renames[old]
            moves.pop(old, None)
            moves.pop(new, None)
    kinds = {path: (now.kind, earlier.kind) for path, (now, earlier) in moves.items()}
    emptied = {path for path in kinds.keys() - plan.respelled.values() if kinds[path][0] == "folder" != kinds[path][1]}
    plan.carried = unlisted_entries(history, emptied, {x for x in kinds if kinds[x] == ("absent", "folder")})
    carried = set(plan.carried.values())
    for path in sorted(emptied, reverse=True):
        if not _is_emptied(path, moves, carried) and moves.pop(path)[1] != ABSENT:
            plan.conflicts.add(path)
    # A folder that stays keeps its `.git` and the like.
    plan.carried = {old: new for old, new in plan.carried.items() if os.path.dirname(new) in moves}


def _is_emptied(folder: str, moves: dict[str, Move], carried: set[str]) -> bool:
    try:
        return all(f"{folder}/{name}" in moves or f"{folder}/{name}" in carried for name in os.listdir(folder))
    except OSError:
        return False


def _will_be_folder(path: str, moves: dict[str, Move]) -> bool:
    if path in moves:
        return moves[path][1].kind == "folder" and _will_be_folder(os.path.dirname(path), moves)
    return os.path.isdir(path) and os.path.realpath(path) == path
