"""Finds what has changed in a workspace since its snapshot, by reading only the folders that file events name.

A folder is named by its path from the workspace with a slash at the end, and the workspace itself by no bytes.
"""

import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from anyio import from_thread, to_thread
from msgspec.structs import replace

from yuuki_runtime.language import N_
from yuuki_runtime.sandbox.layout import STUB_NAMES, is_stub
from yuuki_runtime.sandbox.repositories import Repository, repository_around
from yuuki_runtime.system.coverage import MAX_FILE_BYTES
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.regenerable import has_regenerable_name, is_build_output, is_regenerable
from yuuki_runtime.system.rescue import identity_of
from yuuki_runtime.system.watch import FolderChanges
from yuuki_runtime.undo import tracked
from yuuki_runtime.undo.states import stamp_of

MAX_PATHS = 2_000_000
MAX_IGNORED_PATHS = 10_000
# With so many changed folders, as after a switch of branches, it pays to ask git what it holds.
MANY_FOLDERS = 1000
_RESERVED = set(map(os.fsencode, STUB_NAMES))


class PathEntry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A path in a snapshot. It is unchanged while its `stamp` is, and keeps its `identity` when it is renamed.

    `kind` is that of a `State`, or one of these: `blob` (git has the content, under the name in `digest`), `skipped`
    (regenerable), `ignored folder`, and `unlisted` (a folder that is too large or closed to look into).
    An `ignored` file has a `digest` if there was room for a copy.
    """

    kind: str
    mode: int = 0
    stamp: int = 0
    identity: int = 0
    size: int = 0
    digest: bytes = b""


Entries = dict[bytes, PathEntry]
ENTERED = ("folder", "ignored folder")
IGNORED = ("ignored", "ignored folder", "unlisted")
_SKIPPED = PathEntry("skipped")
_decode = msgspec.msgpack.Decoder(Entries).decode


def unpack(row: bytes | None) -> Entries:
    return _decode(row) if row else {}


def pack(entries: Entries) -> bytes:
    return msgspec.msgpack.encode(entries) if entries else b""


class TooManyPathsError(OSError):
    pass


class IgnoreRules(NamedTuple):
    """`repository` is the folder in which git is asked about this one, if there is any."""

    repository: bytes | None
    ignored: bool = False


@dataclass
class ListedFolder:
    """As it is now. The files in `unread` are new or changed, and get their entries once they are copied."""

    path: bytes
    rules: IgnoreRules
    old: Entries
    entries: Entries = field(default_factory=dict)
    unread: dict[bytes, os.stat_result] = field(default_factory=dict)
    undecided: dict[bytes, os.stat_result] = field(default_factory=dict)


class WorkspaceSurvey:
    """What is remembered of a workspace between two looks. `rows` are those of its stored snapshot."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.root = os.fsencode(workspace) + b"/"
        self.rows: dict[bytes, bytes] = {}
        self.changes: FolderChanges | None = None
        # The folders that are watched.
        self.rules: dict[bytes, IgnoreRules] = {}
        # Those to read next time, whatever the events say.
        self.stale: set[bytes] = set()
        # While this stays, so does what git has said of the files.
        self.git_version: object = object()

    def absolute(self, path: bytes) -> str:
        return os.fsdecode(self.root + path).removesuffix("/")

    def doubt_git(self) -> None:
        self.git_version = object()

    def below(self, top: bytes) -> list[bytes]:
        """The stored folders, from this one down."""
        folders = [top]
        for folder in folders:
            entries = unpack(self.rows.get(folder)).items()
            folders += (folder + name + b"/" for name, entry in entries if entry.kind in ENTERED)
        return folders


class Look:
    """One pass. It leaves the folders that differ from the snapshot in `found`, outer ones first, and in `gone`.

    After a command, a known path stays as ignored as it was, since the command may have changed the rules.
    """

    def __init__(self, survey: WorkspaceSurvey, places: Places, first: Sequence[str], *, after_command: bool) -> None:
        self.found: list[ListedFolder] = []
        self.gone: list[bytes] = []
        self.repository: Repository | None = None
        # For the survey, once all that was found is stored.
        self.git_version: object = None
        self.asked_git = False
        self._survey, self._first, self._after_command = survey, set(first), after_command
        self._own = {os.fsencode(folder) for folder in places.own}
        # If it is read, every path is judged afresh.
        self._index: tracked.GitIndex | None = None
        self._git_at_risk = self._new_link = False
        self._read: set[bytes] = set()
        self._paths = 0

    async def take(self) -> None:
        """Raises `OSError`."""
        survey = self._survey
        version = await to_thread.run_sync(self._begin)
        if not self._after_command and (version != survey.git_version or len(survey.stale) > MANY_FOLDERS):
            survey.doubt_git()
            self._index, self.asked_git = tracked.GitIndex(), True
            if self.repository:
                await self._index.read(survey.workspace, self.repository)
            survey.rules.clear()
        rules = survey.rules.get(b"") or await self._outermost_rules()
        known = sorted(survey.stale & survey.rules.keys() - {b""})
        await self._descend([(b"", rules)], known)
        if self._new_link:
            # No event tells the file's other folders that it can now be written from here.
            await self._descend([], sorted(survey.rules.keys() - self._read))
        self.found.sort(key=lambda folder: folder.path)
        self.git_version = version if self._index else survey.git_version

    def _begin(self) -> object:
        survey = self._survey
        survey.changes = survey.changes or FolderChanges(survey.workspace)
        if (changed := survey.changes.take()) is None:
            survey.rules.clear()
        for folder in changed or ():
            survey.stale.add(os.fsencode(f"{folder}/").removeprefix(survey.root))
        self.repository = repository = repository_around(survey.workspace)
        if repository and any(within(f"{repository.common}/objects", path) for path in self._first):
            self._git_at_risk, self._first = True, {survey.workspace}
        wanted: set[bytes] = set()
        for path in self._first:
            inner = b"" if within(survey.workspace, path) else os.fsencode(path).removeprefix(survey.root) + b"/"
            wanted.update((inner[: inner.rfind(b"/", 0, -1) + 1], *survey.below(inner)))
        survey.stale.update(x for x in wanted if any(map(self._wants_copy, unpack(survey.rows.get(x)).values())))
        return tracked.version_of(repository)

    def is_first(self, path: bytes) -> bool:
        whole = self._survey.absolute(path) if self._first else ""
        while whole and whole not in self._first:
            whole = whole.rpartition("/")[0]
        return bool(whole)

    def _wants_copy(self, entry: PathEntry) -> bool:
        return self._git_at_risk if entry.kind == "blob" else entry.kind == "large" and entry.size <= MAX_FILE_BYTES

    async def _outermost_rules(self) -> IgnoreRules:
        """A workspace that a repository further up ignores is a plain folder."""
        if not (repository := self.repository):
            return IgnoreRules(None)
        inner = os.fsencode(os.path.relpath(self._survey.workspace, repository.top))
        ignored = inner != b"." and await tracked.matching_ignore_rules(repository.top, [inner])
        return IgnoreRules(None if ignored else b"")

    async def _descend(self, wave: list[tuple[bytes, IgnoreRules]], known: list[bytes]) -> None:
        """Git is asked once for each level. A known folder waits until it is sure that it is still where it was."""
        rules = self._survey.rules
        levels: dict[int, list[bytes]] = defaultdict(list)
        for folder in known:
            levels[folder.count(b"/")].append(folder)
        depth = 0
        while wave or levels:
            if not wave:
                depth = min(levels)
            new = {folder for folder, _ in wave}
            wave += (
                (folder, rules[folder]) for folder in levels.pop(depth, ()) if folder in rules and folder not in new
            )
            wave, waiting = await to_thread.run_sync(self._list_all, wave)
            if waiting:
                ignored, in_git = await self._ask_git(waiting)
                wave += await to_thread.run_sync(self._decide_all, waiting, ignored, in_git)
            depth += 1

    def _list_all(
        self, wave: list[tuple[bytes, IgnoreRules]]
    ) -> tuple[list[tuple[bytes, IgnoreRules]], list[ListedFolder]]:
        """Returns the folders to enter next, and those with paths that git has to judge."""
        inner: list[tuple[bytes, IgnoreRules]] = []
        waiting: list[ListedFolder] = []
        for number, (path, rules) in enumerate(wave):
            if number % 50 == 0:
                from_thread.check_cancelled()
            if (folder := self._list(path, rules)).undecided:
                waiting.append(folder)
            else:
                inner += self._finish(folder)
        return inner, waiting

    def _list(self, path: bytes, rules: IgnoreRules) -> ListedFolder:
        survey = self._survey
        assert survey.changes
        survey.changes.watch(survey.absolute(path))
        self._read.add(path)
        statuses = _statuses(survey.root + path)
        self._paths += len(statuses)
        if self._paths > MAX_PATHS:
            raise TooManyPathsError(N_("the workspace has more than {max_paths:,} paths").format(max_paths=MAX_PATHS))
        for name in _RESERVED.intersection(statuses):
            if is_stub(survey.absolute(path + name)):
                del statuses[name]
                # It can become real without a change to this folder.
                survey.changes.again(survey.absolute(path))
        if statuses.pop(b".git", None) and not rules.ignored:
            rules = IgnoreRules(path)
        folder = ListedFolder(path, rules, unpack(survey.rows.get(path)))
        # A repository inside can be removed with its files, so its blobs are not relied on.
        index = self._index if rules == (b"", False) else None
        for name, status in statuses.items():
            if index and (blob := index.blob_of(path + name, status)):
                self._note_file(folder, name, status, blob)
            elif index and (path + name in index.files or path + name in index.folders):
                self._note(folder, name, status, "covered")
            elif verdict := self._verdict_so_far(folder, name, status):
                self._note(folder, name, status, verdict)
            else:
                folder.undecided[name] = status
        return folder

    def _verdict_so_far(self, folder: ListedFolder, name: bytes, status: os.stat_result) -> str | None:
        old = folder.old.get(name)
        if old and not self._index and stat.S_ISDIR(old.mode) == stat.S_ISDIR(status.st_mode):
            return old.kind if old.kind in (*IGNORED, "skipped") else "covered"
        if folder.rules.ignored or folder.rules.repository is None:
            return self._judge(folder, name, status, ignored=folder.rules.ignored)
        return None

    async def _ask_git(self, folders: list[ListedFolder]) -> tuple[set[bytes], set[bytes]]:
        """Which undecided paths match a rule for ignoring, and which of the doubtful ones are tracked."""
        asked: dict[bytes, list[bytes]] = defaultdict(list)
        for folder in folders:
            top = folder.rules.repository or b""
            asked[top] += (folder.path[len(top) :] + name for name in folder.undecided)
        ignored: set[bytes] = set()
        in_git: set[bytes] = set()
        for top, paths in asked.items():
            place = self._survey.absolute(top)
            matching = await tracked.matching_ignore_rules(place, paths)
            ignored.update(top + path for path in matching)
            doubtful = [x for x in paths if x in matching or has_regenerable_name(os.fsdecode(os.path.basename(x)))]
            if doubtful and (top or not self._index):
                in_git.update(top + path for path in await tracked.tracked_among(place, doubtful))
        return ignored, in_git

    def _decide_all(
        self, folders: list[ListedFolder], ignored: set[bytes], in_git: set[bytes]
    ) -> list[tuple[bytes, IgnoreRules]]:
        inner: list[tuple[bytes, IgnoreRules]] = []
        for folder in folders:
            from_thread.check_cancelled()
            for name, status in folder.undecided.items():
                path = folder.path + name
                verdict = "covered" if path in in_git else self._judge(folder, name, status, ignored=path in ignored)
                self._note(folder, name, status, verdict)
            inner += self._finish(folder)
        return inner

    def _judge(self, folder: ListedFolder, name: bytes, status: os.stat_result, *, ignored: bool) -> str:
        """Of a path that git does not track."""
        whole, is_folder = self._survey.absolute(folder.path + name), stat.S_ISDIR(status.st_mode)
        if is_regenerable(whole) if is_folder else has_regenerable_name(os.fsdecode(name)):
            return "skipped"
        if folder.rules.ignored:
            return "ignored"
        if (ignored or folder.rules.repository is None) and is_build_output(whole, ignored=ignored):
            return "skipped"
        if ignored and any(map(has_regenerable_name, os.fsdecode(folder.path).split("/"))):
            return "skipped"
        if ignored:
            return "unlisted" if is_folder and _is_crowded(whole) else "ignored"
        return "covered"

    def _note(self, folder: ListedFolder, name: bytes, status: os.stat_result, verdict: str) -> None:
        mode = status.st_mode
        if verdict == "skipped":
            folder.entries[name] = PathEntry("skipped", stat.S_IFMT(mode))
        elif stat.S_ISDIR(mode):
            whole = self._survey.root + folder.path + name
            if verdict == "unlisted" or whole in self._own or not os.access(whole, os.R_OK | os.X_OK):
                if self._after_command and (old := folder.old.get(name)) and old.kind == "folder":
                    raise PermissionError(f"{os.fsdecode(whole)} can no longer be read")
                verdict = "unlisted"
            # A folder's times move with its entries, so they say nothing.
            kind = {"covered": "folder", "ignored": "ignored folder"}.get(verdict, verdict)
            folder.entries[name] = PathEntry(kind, mode, 0, 0 if kind == "folder" else status.st_ino % 2**63)
        elif verdict == "covered":
            self._note_file(folder, name, status, None)
        else:
            new = PathEntry("ignored", mode, stamp_of(status), identity_of(status), status.st_size)
            old = folder.old.get(name)
            folder.entries[name] = old if old and replace(old, digest=b"") == new else new

    def _note_file(self, folder: ListedFolder, name: bytes, status: os.stat_result, blob: bytes | None) -> None:
        survey, stamp, old = self._survey, stamp_of(status), folder.old.get(name)
        if status.st_nlink > 1:
            assert survey.changes
            survey.changes.again(survey.absolute(folder.path))
            self._new_link |= not old or old.identity != identity_of(status)
        if old and old.stamp == stamp and old.kind not in IGNORED:
            disowned = old.kind == "blob" and self._index and old.digest != blob
            if not (disowned or (self._first and self._wants_copy(old) and self.is_first(folder.path + name))):
                folder.entries[name] = old
                return
        if blob and not self._git_at_risk and status.st_size <= MAX_FILE_BYTES:
            folder.entries[name] = PathEntry("blob", status.st_mode, stamp, identity_of(status), status.st_size, blob)
        else:
            folder.unread[name] = status

    def _finish(self, folder: ListedFolder) -> list[tuple[bytes, IgnoreRules]]:
        """Returns the folders in it that are not watched yet."""
        survey, path, entries = self._survey, folder.path, folder.entries
        moved_on = survey.rules.get(path) != folder.rules
        survey.rules[path] = folder.rules
        if folder.unread or entries != folder.old:
            self.found.append(folder)
            for name, old in folder.old.items():
                if old.kind in ENTERED and entries.get(name, _SKIPPED).kind not in ENTERED:
                    self.gone += (below := survey.below(path + name + b"/"))
                    for each in below:
                        survey.rules.pop(each, None)
        inner = (
            (path + name + b"/", IgnoreRules(folder.rules.repository, entry.kind != "folder"))
            for name, entry in entries.items()
            if entry.kind in ENTERED
        )
        # Whatever is below a folder that is read anew may have changed unwatched.
        found = [(each, rules) for each, rules in inner if moved_on or each not in survey.rules]
        for each, _ in found:
            survey.rules.pop(each, None)
        return found


def _statuses(folder: bytes) -> dict[bytes, os.stat_result]:
    """By name as the listing spells it, in order."""
    found: dict[bytes, os.stat_result] = {}
    try:
        descriptor = os.open(folder.removesuffix(b"/"), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError):
        return found
    try:
        for name in sorted(os.listdir(folder)):
            try:
                found[name] = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
    except (FileNotFoundError, NotADirectoryError):
        return {}
    finally:
        os.close(descriptor)
    return found


def _is_crowded(top: str) -> bool:
    folders, count = [top], 0
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if (count := count + 1) > MAX_IGNORED_PATHS:
                    return True
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git" and not is_regenerable(entry.path):
                    folders.append(entry.path)
    return False
