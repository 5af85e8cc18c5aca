"""Stand-ins for guards that cannot run as they were accepted, so that breaking or editing one does not lift it."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from yuuki_runtime.config.loading import MAX_FILE_BYTES
from yuuki_runtime.extensions.definitions import GUARDS, Gap, Hook, Scope
from yuuki_runtime.extensions.trust import ledger
from yuuki_runtime.extensions.trust.ledger import Guard
from yuuki_runtime.language import N_
from yuuki_runtime.system.places import within


def changed(scope: Scope) -> str:
    return N_("A guard has changed, so it was not run. {remedy}").format(remedy=how_to_accept(scope))


def not_accepted(scope: Scope) -> str:
    return N_("A guard is not trusted yet, so it was not run. {remedy}").format(remedy=how_to_accept(scope))


def how_to_accept(scope: Scope) -> str:
    where = f"--session {scope.session_id}" if scope.session_id else f"--workspace {shlex.quote(scope.project)}"
    return N_("To review and accept, run: yuuki trust {where}").format(where=where)


def for_user(gaps: Sequence[Gap], scope: Scope) -> Iterator[Hook]:
    for file, events, matcher in dict.fromkeys(gaps):
        # A broken manifest takes its plugin's hooks with it.
        plugin = os.path.dirname(file).removesuffix("/.claude-plugin")
        files = [file, f"{plugin}/hooks/hooks.json"] if file.endswith("/plugin.json") else [file]
        for event in events:
            if any(_may_guard(each, event) for each in files):
                yield _stand_in(event, file, matcher, "", _broken(file))


def for_project(
    present: Sequence[Guard], gaps: Sequence[Gap], scope: Scope, *, read_plugins: bool = True
) -> list[Hook]:
    """For accepted guards that are no longer `present`. One that left nothing in its place is forgotten."""
    accepted = {ledger.entry_of(digest) for digest in ledger.accepted(scope.home, scope.project)}
    waiting = [guard for guard in present if guard.entry not in accepted]
    kept = [guard._replace(beside=[x.entry for x in waiting]) for guard in present if guard.entry in accepted]
    known, stand_ins = ledger.guards(scope.home, scope.project), []
    for guard in known:
        if guard.entry not in accepted or any(guard.entry == other.entry for other in present):
            continue
        path = f"{scope.project}/{guard.file}"
        if not read_plugins and path not in scope.project_hooks:
            kept.append(guard)
            continue
        newcomers = (other for other in waiting if other.event == guard.event and other.entry not in guard.beside)
        if broken := next((gap.file for gap in gaps if within(gap.file, path)), None):
            why = _broken(broken)
        elif any(other.file == guard.file or other.command == guard.command for other in newcomers):
            why = changed(scope)
        else:
            continue
        kept.append(guard)
        stand_ins.append(_stand_in(guard.event, path, guard.matcher, guard.condition, why))
    if kept != known:
        # A data folder that cannot be written must not cost the guards that do run.
        with suppress(OSError):
            ledger.keep_guards(scope.home, scope.project, kept)
    return stand_ins


def _broken(file: str) -> str:
    return N_("A guard cannot be used, so it was not run. Fix {file}, or remove the guard from it.").format(file=file)


def _stand_in(event: str, file: str, matcher: str, condition: str, why: str) -> Hook:
    return Hook(event, matcher, "", None, 0, file, condition=condition, out_of_order=why)


def _may_guard(path: str, event: str) -> bool:
    if not os.path.isfile(path):
        return os.path.islink(path)
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError:
        return True
    # Without its zero bytes, UTF-16 reads as ASCII.
    return len(data) > MAX_FILE_BYTES or bool(re.search(GUARDS[event].encode(), data.replace(b"\0", b"")))
