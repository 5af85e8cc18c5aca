"""A session's own temp folders: where they are kept, how paths lead into them, and when they go."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from yuuki_runtime.config.folders import work_folder
from yuuki_runtime.sandbox.scratch import own_bytes, remove_tree
from yuuki_runtime.system.places import Places, within

TEMP_FOLDERS = ("/tmp", "/var/tmp")
# As many as Linux follows in one path.
_MAX_LINKS = 40
_VARIABLE = re.compile(r"\$(?:TMPDIR|\{TMPDIR\})(?=/|\Z)")


def temps_folder(data_folder: str) -> str:
    return f"{work_folder(data_folder)}/sandbox/temp"


def temp_folder(data_folder: str, session_id: str) -> str:
    """It need not exist. A fork's is a link to its original's."""
    path = f"{temps_folder(data_folder)}/{session_id}"
    return os.path.realpath(path) if os.path.islink(path) else path


def share_temp(data_folder: str, session_id: str, fork_id: str) -> None:
    """A fork remembers what was put there, and shares it as it does the workspace."""
    if os.path.isdir(folder := temp_folder(data_folder, session_id)):
        os.symlink(os.path.basename(folder), f"{temps_folder(data_folder)}/{fork_id}")


def remove_temps(data_folder: str, names: Collection[str], staying: Collection[str], *, dry_run: bool) -> int:
    """Of these entries of `temps_folder`, those that no `staying` session needs. Returns the bytes that this frees."""
    needed = {os.path.basename(temp_folder(data_folder, name)) for name in staying}
    size = 0
    for path in (f"{temps_folder(data_folder)}/{name}" for name in {*names} - {*staying} - needed):
        is_link = os.path.islink(path)
        size += 0 if is_link else own_bytes(path)
        if not dry_run:
            with suppress(FileNotFoundError):
                (os.unlink if is_link else remove_tree)(path)
    return size


def mounted_temps(folder: str) -> dict[str, str]:
    """Each of the machine's temp folders, and what a sandbox made of mounts shows in its place."""
    return {path: f"{folder}/{name}" for path, name in _machine_temps().items()}


@cache
def _machine_temps() -> dict[str, str]:
    real = map(os.path.realpath, filter(os.path.isdir, TEMP_FOLDERS))
    return {path: path[1:].replace("/", "-") for path in real}


def in_session_temp(folder: str, path: str) -> str:
    """For a path that a person gives, perhaps from the model's answer. What the machine has comes first."""
    for machine, own in mounted_temps(folder).items():
        if within(path, machine) and not os.path.lexists(path):
            real = os.path.realpath(own + path[len(machine) :])
            # A command may have made it a link to anything.
            if within(real, own) and os.path.exists(real):
                return real
    return path


def short_name(folder: str) -> str:
    """A link to it that fits in a socket's address. The system may clear the link away, but not what it leads to."""
    link = f"{os.path.realpath('/tmp')}/yuuki-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
    with suppress(OSError):
        os.symlink(folder, link)
    with suppress(OSError):
        # Another user could have taken the name, and could change where it leads.
        if os.lstat(link).st_uid == os.getuid() and os.readlink(link) == folder:
            return link
    return folder


@dataclass(frozen=True, slots=True)
class TempPaths:
    """Leads a file tool to the file that a command means by the same path.

    `private` says whether commands have the session's temp folders now. `writable` is the sandbox's setting.
    """

    places: Places
    writable: Sequence[str]
    private: bool

    def expand(self, path: str) -> str:
        """A leading `$TMPDIR`, which is how the model knows the folder."""
        if not (self.private and (variable := _VARIABLE.match(path))):
            return path
        # The sandbox prefers the folder in which it shows nothing of the machine.
        folder = min(self._mounts(), key=self._holds_a_place, default=f"{self.places.temp}/tmp")
        return folder + path[variable.end() :]

    def resolve(self, path: str) -> str:
        """The real path of an absolute one. Links are followed as a command would follow them."""
        seen, ahead, links = "", self.shown(path).split("/")[::-1], 0
        while ahead:
            if (name := ahead.pop()) == "..":
                seen = seen.rpartition("/")[0]
            elif name not in ("", "."):
                on_disk = self.on_disk(f"{seen}/{name}")
                if links < _MAX_LINKS and os.path.islink(on_disk):
                    links, target = links + 1, os.readlink(on_disk)
                    seen = "" if target.startswith("/") else seen
                    ahead += target.split("/")[::-1]
                else:
                    seen = f"{seen}/{name}"
        return os.path.realpath(self.on_disk(seen or "/"))

    def shown(self, path: str) -> str:
        """What commands call a real path."""
        if self.private and path.startswith(self.places.temp):
            for machine, own in self._mounts().items():
                if within(path, own):
                    return machine + path[len(own) :]
        return path

    def left_behind(self, command: str) -> str:
        """A sentence for a command outside the sandbox, if it names something in the session's temp folders."""
        for machine, own in self._mounts().items():
            for name in re.findall(rf"(?<![\w./-]){re.escape(machine)}/([^\s/'\";|&<>()]+)", command):
                if name not in (".", "..") and _holds_something(f"{own}/{name}"):
                    return f"Outside the sandbox, {machine} is the machine's. The sandbox's {machine} is {own}."
        return ""

    def _mounts(self) -> dict[str, str]:
        if sys.platform == "darwin" or not self.places.temp:
            return {}
        opened = (*self.places.roots, *self.writable)
        return {machine: own for machine, own in mounted_temps(self.places.temp).items() if machine not in opened}

    def on_disk(self, path: str) -> str:
        """With no link followed."""
        if not any(within(path, machine) for machine in _machine_temps()):
            return path
        for machine, own in self._mounts().items():
            if within(path, machine) and self._is_own(machine, own, path[len(machine) + 1 :].partition("/")[0]):
                return own + path[len(machine) :]
        return path

    def _holds_a_place(self, folder: str) -> bool:
        places = self.places
        known = places.workspace, places.user_home, *places.roots, *places.own, *self.writable
        return any(within(path, folder) for path in known)

    def _is_own(self, machine: str, own: str, name: str) -> bool:
        """A name that only the machine's folder has is the user's, and the policy judges it like any outside path."""
        if not name:
            return self.private
        theirs, ours = f"{machine}/{name}", f"{own}/{name}"
        if self._holds_a_place(theirs):
            return False
        if os.path.lexists(theirs):
            return self.private and _holds_something(ours)
        return self.private or os.path.lexists(ours)


def _holds_something(path: str) -> bool:
    """Showing a path of the machine in the sandbox leaves an empty file or folder of that name."""
    try:
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size > 0
        with os.scandir(path) as entries:
            return any(entries)
    except OSError:
        return False
