"""Says what a rewind does: to hosts as lists, and to the model in words."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeVar

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.protocol.reasons import with_why
from yuuki_runtime.protocol.records import FileReport, NotUndone, Rewind, Run
from yuuki_runtime.undo.planning import FilePlan
from yuuki_runtime.undo.restoring import take_stock
from yuuki_runtime.undo.states import ABSENT, look

T = TypeVar("T")

LIST_BYTES = 48 * KIB
QUOTED_CHARACTERS = 200
PATHS_TOLD = 50
IGNORED_NAMED = 3
# Many commands have these, so they are declared last and the model is not told.
_COMMONPLACE = ("ignored", "outside")


def shown_path(workspace: str, path: str) -> str:
    return codec.well_formed(path.removeprefix(f"{workspace}/"))


def report(plan: FilePlan, workspace: str) -> FileReport:
    shown = partial(shown_path, workspace)
    # A folder is named only if nothing in it is.
    parents = set(map(os.path.dirname, plan.moves))
    restored: list[str] = []
    removed: list[str] = []
    for path, (now, earlier) in sorted(plan.moves.items()):
        is_folder = (now if earlier == ABSENT else earlier).kind == "folder"
        if not (is_folder and path in parents):
            (removed if earlier == ABSENT else restored).append(shown(path) + "/" * is_folder)
    conflicts = [shown(path) for path in sorted(plan.conflicts)]
    holders = set(map(os.path.dirname, plan.uncertain))
    uncertain = [shown(path) + "/" * _is_folder(plan, path) for path in sorted(plan.uncertain - holders)]
    left = [
        NotUndone(reason=why, path=shown(path), variables=plan.variables.get(path) or None)
        for path, why in sorted(_grouped(plan.left, workspace).items())
    ]
    left += (NotUndone(reason=why, command=text[:QUOTED_CHARACTERS]) for text, why in dict.fromkeys(plan.commands))
    left.sort(key=lambda item: item.reason in _COMMONPLACE)
    total = len(restored + removed + conflicts + uncertain) + len(left)
    restored, removed, conflicts, uncertain = map(_bounded, (restored, removed, conflicts, uncertain))
    left = [*map(with_why, _bounded(left))]
    omitted = total - len(restored + removed + conflicts + uncertain) - len(left)
    return FileReport(
        restored=restored, removed=removed, conflicts=conflicts, uncertain=uncertain, not_undone=left, omitted=omitted
    )


def _is_folder(plan: FilePlan, path: str) -> bool:
    earlier = plan.earlier[path]
    return look(path).kind == "folder" if earlier == ABSENT else earlier.kind == "folder"


def _grouped(left: dict[str, str], workspace: str) -> dict[str, str]:
    """Many ignored paths in one of the workspace's folders give way to the deepest folder that holds them all."""
    found = {path: why for path, why in left.items() if why != "ignored"}
    groups: dict[str, list[str]] = defaultdict(list)
    for path in left.keys() - found:
        groups[path.removeprefix(f"{workspace}/").partition("/")[0]].append(path)
    for top, paths in groups.items():
        names = [f"{os.path.commonpath(paths)}/"] if top and len(paths) > IGNORED_NAMED else paths
        found |= dict.fromkeys(names, "ignored")
    return found


def token(plan: FilePlan, runs: Sequence[str], *, files: bool, chat: bool) -> str:
    """Has a half for the files and one for the chat, so a preview of both also vouches for a rewind of either.

    `runs` are the ids of the target and of the newest run, which between them decide what happens to the chat.
    """
    outcome = sorted(plan.moves.items()), sorted(plan.conflicts), sorted(plan.uncertain), sorted(plan.left.items())
    halves = ((runs, outcome), files), (runs, chat)
    return ".".join(hashlib.sha256(ascii(x).encode()).hexdigest()[:24] if wanted else "" for x, wanted in halves)


def vouches(expected: str, present: str) -> bool:
    pairs = zip(expected.partition(".")[::2], present.split("."), strict=True)
    return all(then == now for then, now in pairs if now)


def _bounded(items: list[T]) -> list[T]:
    sizes = accumulate(len(codec.encode(item)) + 1 for item in items[:LIST_BYTES])
    return [item for item, size in zip(items, sizes, strict=False) if size <= LIST_BYTES]


def for_model(
    found: FileReport, *, files: bool, chat: bool, unchosen: Sequence[str] = (), merged: Sequence[str] = ()
) -> UserTurn | None:
    """Nothing, if the chat and the files agree. It quotes no prompt and no command, which may have been rewound."""
    left = [item for item in found.not_undone if item.reason not in _COMMONPLACE]
    stayed = [*found.conflicts, *found.uncertain, *(item.path for item in left if item.path), *unchosen]
    if not files:
        stayed += [*found.restored, *found.removed]
    facts = [_listed("These were not put back, so they may differ from what the conversation shows", stayed)]
    if not chat:
        facts[:0] = _listed("Put back as they were earlier", found.restored), _listed("Removed", found.removed)
    facts.append(_listed("These lost your changes and kept someone else's", merged))
    if any(item.path is None and item.reason != "external" for item in left):
        facts.append("Commands had been run whose effects were not undone.")
    if any(item.reason == "external" for item in left):
        facts.append("External tools had been called whose effects were not undone.")
    if not any(facts):
        return None
    what = (
        "the conversation and the files" if files and chat else "the files only" if files else "the conversation only"
    )
    return UserTurn(
        text=f"[I rewound {what}. {' '.join(filter(None, facts))} Read a file again before you rely on it.]"
    )


def _listed(heading: str, paths: Iterable[str]) -> str:
    names = sorted(paths)
    more = " and others" if len(names) > PATHS_TOLD else ""
    return f"{heading}: {', '.join(names[:PATHS_TOLD])}{more}." if names else ""


async def record_cut_short(journal: Journal, run: Run) -> None:
    """What a rewind that never ended has done. The chat goes last, in the ending's transaction, so it is whole."""
    plan = FilePlan()
    statements = await take_stock(journal, run, plan)
    found = report(plan, journal.session.workspace)
    record = Rewind(run_id=run.id, files=True, chat=False, outcome=found)
    journal.put(record, for_model(found, files=True, chat=False))
    if not journal.failure:
        journal.batch().add(*statements)
