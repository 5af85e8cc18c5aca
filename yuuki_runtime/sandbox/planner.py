"""Works out one command's layout from a session's places and what is on the disk now."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from yuuki_runtime.config.secret_files import learn_file, worth_learning
from yuuki_runtime.protocol.needs import Opening
from yuuki_runtime.sandbox.committed_secrets import learn_committed, learn_history, learn_recent_history
from yuuki_runtime.sandbox.crowds import Crowd, crowds_among
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.new_projects import awaited_in
from yuuki_runtime.sandbox.repositories import (
    Repository,
    also_ignoring,
    conceal,
    ignore_patterns,
    open_for_commits,
    repository_around,
    repository_at,
    tracked_among,
)
from yuuki_runtime.sandbox.scratch import Scratch
from yuuki_runtime.sandbox.survey import Survey, survey_of
from yuuki_runtime.system.places import (
    GUARDED,
    HOME_CODE_LATER,
    HOME_SECRETS,
    SYSTEM_SECRETS,
    Places,
    within,
)
from yuuki_runtime.system.stubs import is_vacant

# Each takes several mounts. The git folders of any further ones are read-only.
MAX_INNER_REPOSITORIES = 64

# Apart, or many small folders would push out a large workspace.
_small_survey = lru_cache(maxsize=512)(Survey)


class Exceptions(NamedTuple):
    """How one command's layout differs from the session's usual. `Verdict` explains the fields."""

    unlocks: Sequence[str] = ()
    hides: Sequence[str] = ()
    opens: Sequence[Opening] = ()
    protects: Sequence[str] = ()


class Planner:
    """It reads the disk, so it belongs on a thread."""

    def __init__(self, layout: Layout, places: Places, exceptions: Exceptions, toolchains: Sequence[str]) -> None:
        self._layout = layout
        self._places = places
        self._exceptions = exceptions
        self._toolchains = toolchains
        self._unlocks = [*exceptions.unlocks, *(x.path for x in exceptions.opens if places.is_secret(x.path))]
        self._hides = exceptions.hides
        # The folders besides the roots that are searched for secrets.
        self._searched: set[str] = set()
        self._crowds: list[Crowd] = []
        self._repositories: dict[str, Repository] = {}
        # What the search found that may be a secret, a repository or a file that runs code later.
        self.notable: list[str] = []
        # The repositories that the command can write.
        self.opened: list[Repository] = []

    def plan(
        self,
        writable: Sequence[str],
        needed: Iterable[str],
        read_only: bool,
        check_cancelled: Callable[[], None],
        command: str | None,
    ) -> None:
        """`needed` are paths that should stay readable if a private temp folder covers them.

        `command` is None for a job, which may run for too long to be checked only at its end.
        """
        layout, places = self._layout, self._places
        for root in places.roots:
            if repository := repository_around(root):
                self._repositories[repository.top] = repository
        git_folders = [repository.common for repository in self._repositories.values()]
        for path in places.workspace, places.user_home, *places.own, *git_folders, *needed:
            layout.show(path)
        self._close_home()
        self._searched.update(path for path in writable if not any(within(path, root) for root in places.roots))
        writable = [*writable, *self._open_requested(writable, read_only)]
        for path in *places.roots, *writable:
            if os.path.exists(path):
                layout.allow(path, "read" if read_only else "write")
        self._open_usual()
        for path in self._hides:
            layout.hide(path)
        self._hide_known()
        notable = self._search(check_cancelled)
        secrets = list(filter(places.is_secret, (*notable, *self._show_readable(check_cancelled))))
        crowded = self._hide_crowds(secrets) if layout.mounts else set()
        notable = [path for path in notable if path not in crowded]
        for path in (path for path in secrets if path not in crowded):
            if not os.path.isdir(path) or self._leads_to_secrets(path):
                self._hide(path)
        self._learn(secrets)
        for top in self._repositories:
            learn_recent_history(top, places)
        self._await_new_project(command)
        self._open_repositories(
            writable,
            [os.path.dirname(path) for path in notable if path.endswith("/.git") and layout.access(path) == "write"],
        )
        # A long history takes seconds to search, which other commands should not wait for.
        if command and re.search(r"\bgit\b", command):
            for top in self._repositories:
                learn_history(top, places)
        self._guard_code(writable, notable)
        for path in self._exceptions.protects:
            layout.protect(path)
        self.notable = notable
        if os.path.isdir(places.artifacts):
            layout.allow(places.artifacts, "read")
        for path in self._unlocks:
            if layout.access(path) == "hidden" and os.path.exists(path) and not path.startswith(places.database):
                layout.allow(path, "read")
            elif path not in self._exceptions.unlocks and path not in writable:
                layout.protect(path)

    def hidden_by_rules(self) -> list[str]:
        """Those in the workspace, by their names there."""
        places = self._places
        inside = (path for path in self._hides if within(path, places.workspace) and not places.is_secret(path))
        return sorted(path.removeprefix(f"{places.workspace}/") for path in inside)

    def add_mount_sources(self, scratch: Scratch) -> None:
        """For a sandbox made of mounts: what stands in for each masked file, and what keeps git from noticing."""
        layout = self._layout
        stubs = self._by_repository(path for path in layout.stubs if "/.git/" not in path)
        masked = [path for path, access in layout.rules.items() if access == "masked"]
        masks, stand_ins = self._by_repository(masked), scratch.stand_ins
        crowded = self._by_repository(path for x in self._crowds for path in x.secrets if path not in self._unlocks)
        for top, repository in self._repositories.items():
            for path in tracked_among(repository, masks[top]).intersection(masks[top]) if masks[top] else ():
                with suppress(FileNotFoundError):
                    layout.sources[path] = stand_ins.file(layout, path, os.stat(path))
            for path in stubs[top]:
                if os.path.basename(path) in GUARDED and is_vacant(path):
                    layout.sources[path] = scratch.empty_repository()
            conceal(layout, scratch, repository, stubs[top], masks[top] + crowded[top])
        layout.sources |= {path: stand_ins.file(layout, path, None) for path in masked if path not in layout.sources}
        for crowd in self._crowds:
            layout.sources[crowd.folder] = stand_ins.mirror(
                layout, crowd.folder, crowd.files, crowd.secrets, crowd.kept
            )
        for folder in [path for path, access in layout.rules.items() if access == "hidden"]:
            if folder not in layout.sources:
                below = (
                    path for path in layout.rules if path != "/" and layout.ruling(os.path.dirname(path)) == folder
                )
                links = {link: target for link, target in layout.links.items() if layout.ruling(link) == folder}
                layout.sources[folder] = stand_ins.folder(layout, folder, below, links)

    def hide_from_git(self, scratch: Scratch, env: Mapping[str, str]) -> dict[str, str]:
        """For a sandbox without mounts: the variables with which git passes over the untracked masked files."""
        layout, patterns = self._layout, b""
        masked = {path for path, access in layout.rules.items() if access == "masked"}
        layout.untracked, layout.unlocked = set(masked), self._unlocks
        for top, masks in self._by_repository(sorted(masked)).items():
            tracked = tracked_among(self._repositories[top], masks) if masks else frozenset()
            layout.untracked -= tracked
            patterns += ignore_patterns(top, [path for path in masks if path not in tracked])
        return also_ignoring(patterns, layout, scratch, env) if patterns.strip() else dict(env)

    def _by_repository(self, paths: Iterable[str]) -> dict[str, list[str]]:
        grouped: dict[str, list[str]] = {top: [] for top in sorted(self._repositories, reverse=True)}
        for path in paths:
            if top := next((top for top in grouped if within(path, top)), None):
                grouped[top].append(path)
        return grouped

    def _close_home(self) -> None:
        layout, home = self._layout, self._places.user_home
        if home != "/" and layout.access(home) == "read" and os.path.isdir(home):
            layout.rules[home], layout.closed = "hidden", home

    def _open_requested(self, usual: Sequence[str], read_only: bool) -> list[str]:
        """Returns the paths that become writable."""
        layout, places = self._layout, self._places
        writable: list[str] = []
        folders = [*usual, *(opening.path for opening in self._exceptions.opens if opening.use == "write")]
        for opening in self._exceptions.opens:
            path = opening.path
            layout.keep_links(opening.link)
            if path in self._unlocks and opening.use != "write":
                continue
            # A rule of its own would keep it from being changed or removed.
            around = (folder for folder in folders if within(path, folder))
            if os.path.exists(path) and any(folder != path or opening.use != "write" for folder in around):
                continue
            if opening.use == "write":
                if not (read_only or os.path.lexists(path)):
                    os.makedirs(path)
                writable.append(path)
            elif within(places.user_home, path):
                path = places.user_home
                # Other programs' private data, whose folders macOS would ask the user about one by one.
                if os.path.isdir(library := f"{path}/Library") and opening.use == "read":
                    layout.rules.setdefault(library, "hidden")
                layout.rules[path] = "read"
            elif not layout.is_visible(path) and not any(within(path, root) for root in places.roots):
                layout.allow(path, "read")
            if opening.use != "list" and not any(within(path, root) for root in places.roots):
                self._searched.add(path)
        return writable

    def _open_usual(self) -> None:
        """The toolchains, the rest of a repository that a workspace is part of, and a worktree's main checkout."""
        layout, places = self._layout, self._places
        commons = [repository.common for repository in self._repositories.values()]
        checkouts = {*self._repositories, *(path.removesuffix("/.git") for path in commons if path.endswith("/.git"))}
        checkouts = {path for path in checkouts - {*places.roots} if not within(places.user_home, path)}
        self._searched |= checkouts
        for path in *sorted(checkouts), *commons, *self._toolchains:
            real = os.path.realpath(path)
            ruled_out = any(within(real, hidden) for hidden in self._hides) or within(places.user_home, real)
            if not (ruled_out or places.is_secret(path) or places.is_secret(real)):
                layout.reveal(path)
                if layout.access(real) == "hidden":
                    layout.rules[real] = "read"

    def _hide(self, path: str) -> None:
        if not (self._unlocks and any(within(os.path.realpath(path), unlocked) for unlocked in self._unlocks)):
            self._layout.hide(path)

    def _hide_crowds(self, secrets: list[str]) -> set[str]:
        """Returns the files that this has covered."""
        layout = self._layout
        for crowd in crowds_among(secrets, {*self._places.roots, *self._searched, *self._places.readable}):
            if layout.is_visible(crowd.folder) and not any(within(crowd.folder, path) for path in self._unlocks):
                layout.rules |= {path: layout.access(path) for path in crowd.kept}
                layout.rules[crowd.folder] = "hidden"
                layout.crowds.add(crowd.folder)
                if self._hides:
                    crowd.secrets.update(x for x in crowd.files if any(within(x, path) for path in self._hides))
                self._crowds.append(crowd)
        return {path for crowd in self._crowds for path in crowd.files}

    def _learn(self, secrets: list[str]) -> None:
        """Their values can still turn up: in a copy, in git's history, or because the file has been opened."""
        opened = [path for path in self._unlocks if not self._places.is_own(path)]
        for folder in filter(os.path.isdir, tuple(opened)):
            with suppress(OSError):
                opened += (f"{folder}/{name}" for name in os.listdir(folder))
        _learn_present(opened, self._places)
        for top, paths in self._by_repository(_learn_present(secrets, self._places)).items():
            if paths:
                learn_committed(top, tracked_among(self._repositories[top], paths).intersection(paths))

    def _hide_known(self) -> None:
        places = self._places
        in_home = (f"{places.user_home}/{name}" for name in HOME_SECRETS)
        for path in *SYSTEM_SECRETS, *in_home, *places.linked_secrets, *places.own:
            self._hide(path)
        for folder in places.own:
            # Whoever can write Yuuki's settings can switch the sandbox off.
            if self._layout.access(folder) == "write":
                self._layout.reserve_path(folder)

    def _show_readable(self, check_cancelled: Callable[[], None]) -> list[str]:
        """Returns what may be a secret in them."""
        layout, places = self._layout, self._places
        notable: list[str] = []
        for path in filter(os.path.exists, (*places.readable, *places.memory)):
            if not layout.is_visible(path) and not places.is_secret(path):
                layout.allow(path, "read")
            if path in places.memory:
                layout.protect(path)
            elif layout.access(path) == "read" and os.path.isdir(path):
                notable += _small_survey(path).look((), check_cancelled).notable
        return notable

    def _leads_to_secrets(self, folder: str) -> bool:
        """A real folder's files are masked one by one, or git would take them for deleted."""
        return os.path.islink(folder) and self._places.is_secret(f"{folder}/_")

    def _search(self, check_cancelled: Callable[[], None]) -> list[str]:
        places = self._places
        notable: list[str] = []
        for top in *places.roots, *filter(os.path.isdir, sorted(self._searched)):
            inner = () if top in places.roots else (*places.roots, f"{places.user_home}/Library")
            findings = survey_of(top).look({*places.own, *inner} - {top}, check_cancelled)
            notable += findings.notable
            # A command could open it up again.
            for folder in findings.closed:
                self._hide(folder)
        return notable

    def _await_new_project(self, command: str | None) -> None:
        layout = self._layout
        for root in self._places.roots if command is not None else ():
            if layout.access(root) == "write":
                layout.awaited |= awaited_in(root, command or "")

    def _open_repositories(self, writable: Sequence[str], inner: list[str]) -> None:
        layout = self._layout
        chosen = [*self._places.roots, *(path.removesuffix("/.git") for path in writable)]
        inner = [top for top in inner if top not in chosen]
        opened = self.opened
        for top in dict.fromkeys(chosen + inner[:MAX_INNER_REPOSITORIES]):
            if not (repository := self._repositories.get(top) or repository_at(top)):
                continue
            self._repositories[top] = repository
            entry = f"{top}/.git"
            # A command may have made any other `.git`, so that never earns a new place to write.
            fixed = top in self._places.roots and not os.path.islink(entry)
            held = any(within(repository.common, f"{outer.own}/modules") for outer in opened)
            if layout.access(entry) == "write" and (fixed or held or layout.access(repository.common) == "write"):
                open_for_commits(layout, repository)
                opened.append(repository)
        for root in self._places.roots:
            # A workspace that is a subfolder. The repository of a home folder's settings is no part of a project.
            around = repository_around(root) if layout.access(root) == "write" else None
            if not around or around in opened or layout.access(around.top) == "write":
                continue
            if not (within(self._places.user_home, around.top) or os.path.islink(f"{around.top}/.git")):
                open_for_commits(layout, around)
                opened.append(around)
        folders = {repository.own for repository in opened}
        for top in chosen + inner:
            if (entry := f"{top}/.git") in folders:
                continue
            if top in self._places.roots and not (os.path.islink(entry) and top in self._repositories):
                layout.reserve(top, ".git")
            elif not os.path.islink(entry):
                layout.protect(entry)

    def _guard_code(self, writable: Sequence[str], notable: list[str]) -> None:
        layout, places = self._layout, self._places
        for root in places.roots:
            for relative in GUARDED:
                layout.reserve(root, relative)
        for folder in {*map(os.path.dirname, notable), *writable} - {*places.roots}:
            if layout.access(folder) == "write":
                for relative in GUARDED:
                    layout.protect(f"{folder}/{relative}")
        for path in places.rule_files:
            # A link cannot be made read-only, but its folder can.
            layout.protect(os.path.dirname(path) if os.path.islink(path) else path)
        for path in places.linked_code:
            layout.reserve_path(path, None if os.path.isdir(path) else b"")
        for root in places.roots:
            if any(within(root, path) for path in places.linked_code):
                layout.protect(root)
        for relative in HOME_CODE_LATER:
            layout.protect(f"{places.user_home}/{relative}")


def learn_new_secrets(places: Places) -> None:
    """A job can read a secret file that was made or replaced after its start, since no mount covers that."""
    for root in places.roots:
        _learn_present(
            filter(places.is_secret, survey_of(root).look({*places.own} - {root}, lambda: None).notable), places
        )


def _learn_present(paths: Iterable[str], places: Places) -> list[str]:
    """Returns those that it has chosen."""
    for path in (chosen := worth_learning(paths)):
        if not places.is_own(real := os.path.realpath(path)):
            learn_file(real, os.path.basename(path))
    return chosen
