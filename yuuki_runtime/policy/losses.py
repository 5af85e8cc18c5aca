"""What the sandbox lets a command destroy, and a rewind does not bring back. Everything here blocks."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from yuuki_runtime.language import N_
from yuuki_runtime.policy.concerns import Concern, PathChecks
from yuuki_runtime.policy.rules import command_pattern
from yuuki_runtime.policy.shell.destruction import (
    DESTROYERS,
    Destruction,
    Target,
    changed_files,
    check_time,
    git_answer,
)
from yuuki_runtime.policy.shell.effects import Effects, effects_of
from yuuki_runtime.policy.shell.expansion import Unknown
from yuuki_runtime.policy.shell.git import GitCall
from yuuki_runtime.protocol.needs import RunCommand
from yuuki_runtime.system import coverage
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.regenerable import (
    BUILD_FOLDERS,
    has_regenerable_name,
    is_build_output,
    is_regenerable,
    saved_results,
)
from yuuki_runtime.system.repository import repository_root
from yuuki_runtime.system.text import first_few

CHECK_SECONDS = 3
MAX_NAMED = 5
# With more paths than this, git is asked about all of a repository.
_MAX_PATHSPECS = 100
_WHY = {
    "history": N_("a repository's history"),
    "ignored": N_("ignored by git"),
    "large": N_("over {size} MiB").format(size=coverage.MAX_FILE_BYTES >> 20),
    "no_room": N_("too much for undo.max_bytes"),
    "secret": N_("may hold secrets"),
    "outside": N_("outside the workspace"),
}


def losses(
    need: RunCommand,
    effects: Effects,
    files: PathChecks,
    writable: Sequence[str],
    made: Mapping[str, float],
    undo_bytes: float,
) -> Iterator[Concern | None]:
    """`writable` is what the sandbox can write besides the roots. For the last two, see `Policy`."""
    rules, command = files.allowed.commands["command"], need.line
    if any(rule.allows_text(command) for rule in rules):
        return
    for argv in sorted(effects.launched):
        call = GitCall.of(argv[1:], "") if os.path.basename(argv[0]) == "git" else None
        if call and call.discards_history and not any(rule.allows(argv) for rule in rules):
            reason: str = N_("This `git {name}` can discard history, which a rewind does not bring back.").format(
                name=call.name
            )
            known = not any(isinstance(word, Unknown) for word in argv)
            yield Concern(reason, "command", command_pattern(argv) if known else command, True, known)
    if any(_may_destroy(call.argv) for call in effects.calls):
        guessed = effects_of(need.command, files.places, cwd=need.cwd, guessing=True)
        calls = [x for x in guessed.calls if _may_destroy(x.argv) and not any(rule.allows(x.argv) for rule in rules)]
        stock = _Stock(files.places, (*files.places.roots, *writable), made, undo_bytes)
        destruction = Destruction(stock.roots, stock.deadline)
        reason = stock.reason((target for call in calls for target in destruction.targets(call)), guessed.cut_short)
        if reason:
            yield Concern(reason, "command", command.strip(), sensitive=True, grantable=False)


def _may_destroy(argv: Sequence[str]) -> bool:
    return argv[0] == ">" or os.path.basename(argv[0]) in DESTROYERS


class _Stock:
    """The files that one command would destroy."""

    def __init__(self, places: Places, roots: Sequence[str], made: Mapping[str, float], undo_bytes: float) -> None:
        self.roots, self.deadline = roots, time.monotonic() + CHECK_SECONDS
        self._places, self._made = places, made
        self._room = undo_bytes * coverage.TRIMMED_SHARE
        self._files: dict[str, tuple[os.stat_result, Target]] = {}
        self._lost: dict[str, str] = {}
        self._top = cache(repository_root)
        self._is_rebuilt = cache(self._lies_in_rebuilt)
        self._results_in = cache(saved_results)

    def reason(self, targets: Iterable[Target], cut_short: bool) -> str:
        unchecked = cut_short
        try:
            for target in targets:
                self._gather(target)
        except OSError:
            unchecked = True
        try:
            copied = self._judge()
        except OSError:
            unchecked, copied = True, 0
        if self._lost:
            return N_("It would destroy what a rewind may not bring back: {listed}.").format(listed=self._listed())
        if copied > coverage.MAX_COPIED_BYTES:
            return N_("It would destroy {copied:,} MiB of files, which is more than a rewind can bring back.").format(
                copied=copied >> 20
            )
        if unchecked:
            return N_("What it would destroy could not all be checked, and a rewind may not bring it back.")
        return ""

    def _gather(self, target: Target) -> None:
        inside = any(within(target.path, root) for root in self.roots)
        waiting = [target.path] if inside else [x for x in self.roots if target.whole and within(x, target.path)]
        while waiting:
            check_time(self.deadline)
            folder, name = os.path.split(path := waiting.pop())
            try:
                status = os.lstat(path)
            except OSError:
                continue
            if has_regenerable_name(name) or (self._is_rebuilt(folder) and not self._leads_to_results(path)):
                continue
            if target.among and not target.among.reaches(path):
                continue
            if stat.S_ISREG(status.st_mode) and status.st_size and not self._is_own(path, status):
                self._files.setdefault(path, (status, target))
            elif not (stat.S_ISDIR(status.st_mode) and target.whole):
                continue
            elif name == ".git":
                # Something that chooses among files is hardly after git's, and the sandbox repairs those.
                if not (target.among or self._is_own(folder, status)) and _has_objects(path):
                    self._lost[path] = "history"
            elif not self._is_rebuilt(path) or self._leads_to_results(path):
                waiting += (f"{path}/{each}" for each in os.listdir(path))

    def _leads_to_results(self, path: str) -> bool:
        """For a path in a folder that is rebuilt: whether it is, or holds, something that was only saved there."""
        top = path
        while self._is_rebuilt(parent := os.path.dirname(top)):
            top = parent
        return os.path.basename(top) in BUILD_FOLDERS and any(within(x, path) for x in self._results_in(top))

    def _is_own(self, path: str, status: os.stat_result) -> bool:
        """An older file was only moved there."""
        return path in self._made and status.st_mtime >= self._made[path]

    def _lies_in_rebuilt(self, folder: str) -> bool:
        if folder in self.roots or not any(within(folder, root) for root in self.roots):
            return False
        parent = os.path.dirname(folder)
        if self._is_rebuilt(parent) or is_regenerable(folder):
            return True
        if not is_build_output(folder, ignored=True):
            return False
        # Inside ignored results, a folder of such a name may hold anything.
        by_itself = self._ignored([folder, parent]) == {folder}
        return by_itself or (is_build_output(folder, ignored=False) and not self._committed([folder]))

    def _judge(self) -> int:
        """Returns the size of what only a snapshot would hold."""
        places, copied = self._places, 0
        # Git's own files have a question of their own.
        paths = [path for path in self._files if "/.git/" not in path.removeprefix(places.workspace)]
        ignored, lost = self._ignored(paths), {}
        sizes: dict[str, int] = {}
        for path in paths:
            status, target = self._files[path]
            if path in ignored and (target.spares_ignored or is_build_output(path, ignored=True)):
                continue
            # The sandbox keeps a secret from a command that only comes across it.
            if target.among and places.is_secret(path):
                continue
            if not within(path, places.workspace):
                lost[path] = "outside"
            elif why := coverage.why_uncopied(places, path, status, ignored=path in ignored):
                lost[path] = why
            else:
                sizes[path] = status.st_size
                copied += 0 if self._top(os.path.dirname(path)) else status.st_size
        # Sizes are taken before compression, which only reading every file could foretell.
        if sum(sizes.values()) > self._room:
            needed = sizes.keys() - self._committed(sizes, unchanged=True)
            if sum(sizes[path] for path in needed) > self._room:
                self._lost |= dict.fromkeys(needed, "no_room")
        self._lost |= {path: lost[path] for path in lost.keys() - self._committed(lost, unchanged=True)}
        return copied

    def _by_repository(self, paths: Iterable[str]) -> dict[str, list[str]]:
        grouped = defaultdict[str, list[str]](list)
        for path in paths:
            if top := self._top(os.path.dirname(path)):
                grouped[top].append(path.removeprefix(f"{top}/"))
        return grouped

    def _ignored(self, paths: Iterable[str]) -> set[str]:
        """By their own repository, or with the whole of it by one around it."""
        found: set[str] = set()
        for top, names in self._by_repository(x for x in paths if x not in self.roots).items():
            if not within(self._places.workspace, top) and self._ignored([top]):
                found.update(f"{top}/{name}" for name in names)
                continue
            # Without the index, since git would search it once for each path.
            asked = "".join(f"./{name}\0" for name in names)
            answer = git_answer(top, "check-ignore", "--no-index", "-z", "--stdin", lines=[asked], success=(0, 1))
            found.update(f"{top}{name[1:]}" for name in answer.split("\0") if name.startswith("./"))
        return found - self._committed(filter(os.path.isfile, found))

    def _committed(self, paths: Iterable[str], *, unchanged: bool = False) -> set[str]:
        """The tracked files at or below them. With `unchanged`, those that git can bring back as they are."""
        found: set[str] = set()
        for top, names in self._by_repository(paths).items():
            limits = [f":(literal){name}" for name in names] if len(names) <= _MAX_PATHSPECS else []
            tracked = {*git_answer(top, "ls-files", "-z", "--", *limits).split("\0")[:-1]}
            if unchanged and not tracked.isdisjoint(names):
                tracked -= {*changed_files(top, "--", *limits), *changed_files(top, "--cached", "--", *limits)}
            found.update(f"{top}/{name}" for name in tracked)
        return found

    def _listed(self) -> str:
        """A folder's files are named together, so that many of them hide nothing else."""
        groups = defaultdict[tuple[str, str], list[str]](list)
        for path, why in sorted(self._lost.items()):
            shown = path.removeprefix(f"{self._places.workspace}/")
            groups[os.path.dirname(shown) if why == "outside" else shown.partition("/")[0], why].append(shown)
        names = []
        for (_folder, why), paths in groups.items():
            text = N_("{path} ({why})") if len(paths) == 1 else N_("{count:,} files in {folder}/ ({why})")
            names.append(text.format(path=paths[0], count=len(paths), folder=os.path.commonpath(paths), why=_WHY[why]))
        return first_few(names, MAX_NAMED)


def _has_objects(git_folder: str) -> bool:
    return any(files for _, _, files in os.walk(f"{git_folder}/objects"))
