"""Sets aside what a command wrote to files that other programs run later, outside the sandbox. All of it blocks.

Such files stay writable, so that git and generators can finish. When the command ends, each changed one is put back as
it was, and the new version is kept in the session's folder until the user has seen it. An ignore file is
treated alike, and its removal waits too.
"""

import hashlib
import logging
import marshal
import os
import pickle
import re
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.language import N_, joined
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.new_projects import InnerRepositories
from yuuki_runtime.sandbox.repositories import Repository, repository_around, tracked_among
from yuuki_runtime.sandbox.survey import UNSEARCHED, settled_version, survey_of
from yuuki_runtime.system.arrivals import open_up
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.links import links_on_the_way
from yuuki_runtime.system.places import PROJECT_CODE_LATER, Places, is_ignore_file, within
from yuuki_runtime.system.processes import LastResort
from yuuki_runtime.system.text import first_few
from yuuki_runtime.system.tracing import Reach, TraceAnswer, may_have_written

MAX_FILE_BYTES = 1024 * 1024
MAX_CALLED_SCRIPTS = 200
MAX_NAMED = 10
_FIRST_NAMES = {relative.partition("/")[0] for relative in PROJECT_CODE_LATER}
# Hooks keep their logs and notes beside their code.
_NOT_CODE = (".log", ".jsonl", ".md", ".txt", ".sample", "/.DS_Store")
_SCRIPT_ENDINGS = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")
_OFTEN_EDITED = (".envrc", ".vscode/settings.json", ".claude/settings.local.json")
_LINK = stat.S_IFLNK


class Content(NamedTuple):
    """`data` is a link's target if `mode` says so, and None for a file that is too large to show."""

    mode: int
    data: bytes | None
    # Tells large files apart.
    version: tuple[int, int] | None = None

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK


REMOVED = Content(-1, b"")


class SetAside(NamedTuple):
    """`content` was at `path`, and is now at `kept`."""

    path: str
    content: Content
    kept: str
    is_ignore_file: bool = False


class Checked(NamedTuple):
    aside: list[SetAside]
    # A sentence for each file that could not be set aside, and for each thing of a new repository that was.
    failures: list[str]
    disarmed: list[str]


def content_at(path: str) -> Content | None:
    """Of a file or a link."""
    try:
        info = os.lstat(path)
        if stat.S_ISLNK(info.st_mode):
            return Content(_LINK, os.fsencode(os.readlink(path)))
        if not stat.S_ISREG(info.st_mode):
            return None
        if info.st_size > MAX_FILE_BYTES or not os.access(path, os.R_OK):
            return Content(stat.S_IMODE(info.st_mode), None, (info.st_ino, info.st_ctime_ns))
        return Content(stat.S_IMODE(info.st_mode), _read(path, settled_version(info) or object()))
    except OSError:
        return None


@lru_cache(maxsize=256)
def _read(path: str, version: object) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(MAX_FILE_BYTES)


def put(path: str, content: Content) -> None:
    """Raises `OSError`, also if a link would lead it elsewhere."""
    assert content.data is not None
    if os.path.realpath(folder := os.path.dirname(path)) != folder:
        raise OSError(0, "A folder on the way has become a link")
    if content == REMOVED:
        os.unlink(path)
        return
    os.makedirs(folder, exist_ok=True)
    temporary = f"{folder}/.yuuki-{os.urandom(6).hex()}"
    if content.is_link:
        os.symlink(content.data, temporary)
    else:
        with open(temporary, "xb") as file:
            file.write(content.data)
            os.fchmod(file.fileno(), content.mode & 0o777)
    os.replace(temporary, path)


def mark_known(places: Places, path: str, data: bytes) -> None:
    """The user has had or approved this content there, so no command of any session is blamed for it."""
    _touch(_mark(places, path, data, "known"))


def _mark(places: Places, path: str, data: bytes, kind: str) -> str:
    digest = hashlib.sha256(os.fsencode(path) + b"\0" + data).hexdigest()
    return f"{os.path.dirname(places.database)}/sandbox/run-later/{digest}.{kind}"


def _touch(path: str) -> None:
    # Without the mark the user is only asked once more.
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        os.close(os.open(path, os.O_CREAT, 0o600))


def used_by_git_hooks(repository: Repository) -> set[str]:
    """The files of its hooks, and the checkout's scripts that those name or link to, at any remove."""
    top, config = repository.top, content_at(f"{repository.common}/config")
    chosen = re.findall(rb'(?im)^\s*hooksPath *= *"?([^"\n]+)', (config and config.data) or b"")
    folders = [os.path.realpath(os.path.join(top, os.fsdecode(name.strip()))) for name in chosen if b"\0" not in name]
    starts = [f"{repository.common}/hooks", *(x for x in folders if x != top and within(x, top))]
    starts += (f"{top}/{name}" for name in (".husky", ".githooks", ".pre-commit-config.yaml"))
    queue = [path for start in starts for path in _files_at(start)]
    # A folder for hooks that does not exist yet is not read-only either.
    found, limit = {*queue, *starts[1:]}, len(queue) + MAX_CALLED_SCRIPTS
    for path in queue:
        content, folder = content_at(path), os.path.dirname(path)
        if not (content and content.data):
            continue
        text = os.fsdecode(content.data)
        for word in [text] if content.is_link else _path_words(text):
            # What follows a variable, as in "$(dirname "$0")/check.sh", begins with a slash.
            for named in {os.path.join(folder, word), f"{folder}/{word}", f"{top}/{word}"}:
                if len(found) < limit and os.path.isfile(named) and (content.is_link or _is_script(named)):
                    real = os.path.realpath(named)
                    if real not in found and within(real, top) and not UNSEARCHED & {*real[len(top) :].split("/")}:
                        found.add(real)
                        queue.append(real)
    return found


@lru_cache(maxsize=64)
def _path_words(text: str) -> set[str]:
    words = re.findall(r"""[^\s\0;&|<>()\[\]{}=,:`"']+""", re.sub(r"(?m)^\s*#.*|\$\w+", " ", text))
    return {word for word in words if "/" in word or word.endswith(_SCRIPT_ENDINGS)}


def _is_script(path: str) -> bool:
    return path.endswith(_SCRIPT_ENDINGS) or "." not in os.path.basename(path) or os.access(path, os.X_OK)


def _files_at(path: str) -> Iterator[str]:
    """The path itself, or all that is below it. A link counts as a file."""
    pending = [path]
    for each in pending:
        with suppress(OSError):
            if stat.S_ISDIR(os.lstat(each).st_mode):
                pending += (f"{each}/{name}" for name in os.listdir(each))
            elif not each.endswith(_NOT_CODE):
                yield each


@lru_cache(maxsize=256)
def _commits_before(session: str, repository: Repository) -> frozenset[str]:
    """Its refs when a session first saw it. The session's own commits must not vouch for a file."""
    return frozenset((ask_git(repository.top, "rev-parse", "--all", "HEAD") or "").split()) - {"HEAD"}


def reserve_for_user(layout: Layout, command: str) -> None:
    """For a sandbox without mounts, which has no trace: what the command cannot write is the user's to edit meanwhile.

    Git and formatters must be able to write tracked files. A mount would not do, since an editor's save removes it.
    """
    names = [name for name in _OFTEN_EDITED if not any(part in command for part in name.split("/"))]
    paths = [path for name in names if os.path.isfile(path := f"{layout.workspace}/{name}")]
    paths = [path for path in paths if os.path.realpath(path) == path and os.stat(path).st_nlink == 1]
    if paths and not re.search(r"\bgit\b", command):
        repository = repository_around(layout.workspace)
        for path in {*paths} - (tracked_among(repository, paths) if repository else frozenset()):
            layout.protect(path)


class Watch:
    """Made before one command, and checked after it.

    A job lasts while the user edits such files, and their edits could not be told from its own. So for a job those that
    exist are made read-only in `layout`.
    """

    def __init__(self, places: Places, layout: Layout, notable: Iterable[str], *, is_job: bool) -> None:
        notable = [path for path in notable if any(within(path, root) for root in places.roots)]
        self._places, self._began = places, time.time()
        tops = [*places.roots, *(os.path.dirname(path) for path in notable if path.endswith("/.git"))]
        repositories = {*filter(None, map(repository_around, tops))}
        self._tips = {each.top: _commits_before(places.temp, each) for each in repositories}
        self._scripts = {path for each in repositories for path in used_by_git_hooks(each)}
        # A new one only hides more.
        self._ignores = {x for path in filter(is_ignore_file, notable) for x in (path, os.path.realpath(path))}
        self._ignores = {path for path in self._ignores if not os.path.isdir(path)}
        self._scripts |= self._ignores
        self._is_job = is_job
        self._layout = Layout(layout.workspace, layout.rules)
        self._inner = InnerRepositories(self._layout, places.roots, self._tips, notable)
        # Where one of the user's is a link, its target is what runs.
        targets = map(os.path.realpath, self._starts(notable))
        self._scripts |= {x for x in targets if x not in places.roots and not places.runs_later(x)}
        # A link cannot be made read-only, and another in its place would lead past the guarded target.
        self._scripts |= links_on_the_way(places.links_to_code)
        self._before = self._look(notable)
        if is_job:
            for path in self._starts(notable):
                layout.protect(path)

    def last_resort(self) -> LastResort:
        """How a supervisor has the check made if the runtime is killed."""
        return [sys.executable, "-P", "-m", __name__], OWN_PYTHON, pickle.dumps(self)

    def check(self, trace: TraceAnswer | None = None) -> Checked:
        """What the command's trace shows to be someone else's work is left alone."""
        places, before = self._places, self._before
        reach, notable = trace[5] if trace else None, [path for root in places.roots for path in self._survey(root)]
        disarmed = self._inner.disarm(notable, reach)
        after = self._look(notable)
        for path, old in before.items():
            if after.get(path) != old and old.data is not None:
                mark_known(places, path, old.data)
        aside, failures = list[SetAside](), list[str]()
        folder = f"{places.temp}/set-aside/{os.urandom(3).hex()}"
        for path, new in (after | dict.fromkeys(self._removed_ignores(after), REMOVED)).items():
            if new == before.get(path) or self._is_anothers(path, new, reach) or self._is_known(path, new):
                continue
            try:
                _open_up(os.path.dirname(path))
                if "/__pycache__/" in path:
                    os.unlink(path)
                    continue
                os.makedirs(os.path.dirname(kept := folder + path.removeprefix(places.workspace)), 0o700, exist_ok=True)
                if new == REMOVED:
                    kept += ".removed"
                # A folder or a pipe may have taken a removed file's place.
                if new != REMOVED or os.path.lexists(path):
                    shutil.move(path, kept)
                else:
                    _touch(kept)
                aside.append(SetAside(path, new, kept, path in self._ignores))
                _touch(_mark(places, path, new.data or b"", "unseen"))
                if (earlier := before.get(path)) and earlier.data is not None:
                    put(path, earlier)
            except OSError as error:
                logging.warning("%s was not put back: %r", path, error)
                failures.append(
                    N_("{path} changed and can make code run later, but was not put back: {reason}.").format(
                        path=path, reason=error.strerror
                    )
                )
        return Checked(aside, failures, disarmed)

    def _removed_ignores(self, after: dict[str, Content]) -> list[str]:
        """A job could not remove one. One that went with its folder uncovers nothing."""
        gone = () if self._is_job else (self._ignores & self._before.keys()) - after.keys()
        return sorted(path for path in gone if os.path.isdir(os.path.dirname(path)))

    def _survey(self, root: str) -> list[str]:
        opened: set[str] = set()
        while True:
            findings = survey_of(root).look({*self._places.own} - {root}, lambda: None)
            # Those that were closed before the command are hidden from it.
            if not (closed := {x for x in findings.closed if self._layout.access(x) == "write"} - opened):
                return findings.notable
            opened |= closed
            for folder in closed:
                _open_up(folder)

    def _is_anothers(self, path: str, new: Content, reach: Reach | None) -> bool:
        old = self._before.get(path)
        # A trace does not see a mode that is changed through a descriptor.
        if reach is None or new == REMOVED or (old and new.mode & ~old.mode & 0o111):
            return False
        return not may_have_written(reach, path, next((x for x in self._places.roots if within(path, x)), ""))

    def _starts(self, notable: Sequence[str]) -> list[str]:
        """The files and folders of that kind which exist, and which the command can write."""
        folders = {os.path.dirname(path) for path in notable if os.path.basename(path).casefold() in _FIRST_NAMES}
        paths = {f"{folder}/{name}" for folder in {*folders, *self._places.roots} for name in PROJECT_CODE_LATER}
        return sorted(x for x in paths | self._scripts if os.path.lexists(x) and self._layout.access(x) == "write")

    def _look(self, notable: Sequence[str]) -> dict[str, Content]:
        found: dict[str, Content] = {}
        for start in map(_first_link, self._starts(notable)):
            _open_up(start)
            for path in _files_at(start):
                if self._layout.access(path) == "write" and (content := content_at(path)):
                    found[path] = content
        return found

    def _is_known(self, path: str, new: Content) -> bool:
        places, old = self._places, self._before.get(path)
        if new.data is None or new == REMOVED:
            return False
        # Making a hook executable switches it on.
        if old and old.data == new.data and new.mode & ~old.mode & 0o111:
            return self._is_committed(path, new)
        if (old and old.data == new.data) or os.path.exists(_mark(places, path, new.data, "known")):
            return True
        if os.path.exists(_mark(places, path, new.data, "unseen")):
            return False
        if known := self._is_copied(path, new) or self._is_committed(path, new):
            mark_known(places, path, new.data)
        return known

    def _is_copied(self, path: str, new: Content) -> bool:
        """With a subfolder that was moved or copied. At the top of a checkout it would take effect at once."""
        at_top = (f"{top}/{name}" for top in (*self._places.roots, *self._tips) for name in PROJECT_CODE_LATER)
        if any(within(path, each) for each in (*at_top, *self._scripts)):
            return False
        name = os.path.basename(path)
        return any(old == new and os.path.basename(other) == name for other, old in self._before.items())

    def _is_committed(self, path: str, new: Content) -> bool:
        """Whether it is what HEAD holds, or a branch, in a commit that the session has not made."""
        if not (repository := repository_around(os.path.dirname(path))):
            return False
        top, git = repository.top, ("--no-replace-objects", "--literal-pathspecs")
        if top in self._tips:
            old = [f"^{tip}" for tip in self._tips[top]]
            is_old = ask_git(top, *git, "rev-list", "-1", "--ignore-missing", "HEAD", "--stdin", lines=old) == ""
            commits = [*self._tips[top], *["HEAD"] * is_old]
        else:
            # A clone. It has no hooks in effect, and its commits are older than the command.
            made = (ask_git(top, *git, "log", "-1", "--no-show-signature", "--format=%ct") or "").strip()
            commits = ["HEAD"] * (made.isdigit() and int(made) < int(self._began))
        relative, blob = path[len(top) + 1 :], b"blob %d\0%s" % (len(new.data or b""), new.data)
        ids = {hashlib.new(name, blob, usedforsecurity=False).hexdigest() for name in ("sha1", "sha256")}
        held = ask_git(top, *git, "cat-file", "--batch-check", lines=[f"{commit}:{relative}" for commit in commits])
        mode = "120000" if new.is_link else "100755" if new.mode & 0o100 else "100644"
        lines = (held or "").splitlines() if "\n" not in relative else []
        holders = [commit for commit, line in zip(commits, lines, strict=False) if line.partition(" ")[0] in ids]
        entries = (ask_git(top, *git, "ls-tree", commit, "--", relative) or "" for commit in holders[:MAX_NAMED])
        return any(entry.startswith(mode) for entry in entries)


def _first_link(path: str) -> str:
    """The path, or the link among its folders that leads it elsewhere."""
    while os.path.realpath(folder := os.path.dirname(path)) != folder:
        path = folder
    return path


def _open_up(folder: str) -> None:
    with suppress(OSError):
        open_up(folder)


def listed(aside: Sequence[SetAside], workspace: str) -> str:
    names = [each.path.removeprefix(f"{workspace}/") for each in aside]
    return first_few(names, MAX_NAMED)


def where_kept(aside: Sequence[SetAside], workspace: str) -> str:
    return told(
        aside,
        workspace,
        of_code=N_(
            "The changes to {paths} are not in effect, since they can make code run outside the sandbox and the"
            " user has not approved them. They are kept in {kept}."
        ),
        of_ignores=N_(
            "The changes to {paths} are not in effect, since they can uncover ignored files and the user has not"
            " approved them. They are kept in {kept}."
        ),
    )


def told(aside: Sequence[SetAside], workspace: str, *, of_code: str, of_ignores: str) -> str:
    """Each kind of file in its own words, which may have `{paths}` and `{kept}`."""
    parts = []
    for text, is_ignore in (of_code, False), (of_ignores, True):
        if group := [each for each in aside if each.is_ignore_file == is_ignore]:
            parts.append(text.format(paths=listed(group, workspace), kept=os.path.commonpath([x.kept for x in group])))
    return joined("\n", parts)


if __name__ == "__main__":
    # The supervisor appends the trace.
    pickle.load(sys.stdin.buffer).check(marshal.load(sys.stdin.buffer))
