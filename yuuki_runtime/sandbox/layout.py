"""What a command may do with each path, and the interface of the backends that enforce it."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from yuuki_runtime.system.places import GUARDED
from yuuki_runtime.system.processes import Child, StartOptions
from yuuki_runtime.system.stubs import is_vacant

# A `private` folder is a temp folder of the session's own. A `hidden` path is a folder, a `masked` one a file.
Access = Literal["read", "write", "private", "hidden", "masked"]
STUB_NAMES = (*GUARDED, ".git")
# These make a program load code, perhaps from the workspace.
_LOADS_CODE = re.compile(r"(LD_|DYLD_|PERL)\w*|GCONV_PATH|LOCPATH")


def is_stub(path: str | os.PathLike[str]) -> bool:
    """Whether it is a folder that only stands in for an absent path of a workspace."""
    return os.path.basename(path) in STUB_NAMES and os.path.lexists(path) and is_vacant(os.fspath(path))


@dataclass(eq=False)
class Layout:
    """A path has the access of the nearest rule at or above it. All paths are real."""

    workspace: str
    rules: dict[str, Access] = field(default_factory=lambda: {"/": "read"})
    # What is shown at a path instead of the machine's own file or folder.
    sources: dict[str, str] = field(default_factory=dict)
    # Paths that must exist for as long as they are mounted on, parents first.
    stubs: dict[str, bytes | None] = field(default_factory=dict)
    # Guarded paths that the command may make. Every backend has to hand them to `Launcher.start`, to be checked after.
    awaited: dict[str, str] = field(default_factory=dict)
    # Every backend has to hand these to `Launcher.start` too.
    start_options: StartOptions = field(default_factory=StartOptions)
    # The home folder, if it is `hidden`. The rules below it say what stays open; their parents can be passed through.
    closed: str = ""
    # Folders that are `hidden` as a whole because they hold very many private keys.
    crowds: set[str] = field(default_factory=set)
    # The links in a hidden folder that lead to something open, with their targets. Mounts have to make them anew.
    links: dict[str, str] = field(default_factory=dict)
    # On 127.0.0.1: the command's only way out, which it must be able to connect to. None if it has none.
    proxy_port: int | None = None
    # Where commands share the machine's loopback: the TCP ports of others, and Yuuki's own. None closes every port.
    closed_ports: frozenset[int] | None = None
    # That of the `Backend`. The rest is only for one without.
    mounts: bool = True
    # The machine's temp folders, which are `hidden`.
    shared_temps: Sequence[str] = ()
    # The masked files that git does not track, and so would not miss.
    untracked: set[str] = field(default_factory=set)
    # The secrets that this command may read.
    unlocked: Sequence[str] = ()
    # Whether the call named hosts and was allowed them.
    names_hosts: bool = False

    def ruling(self, path: str) -> str:
        while path not in self.rules:
            path = path.rpartition("/")[0] or "/"
        return path

    def access(self, path: str) -> Access:
        return self.rules[self.ruling(path)]

    def is_visible(self, path: str) -> bool:
        return self.access(path) in ("read", "write")

    def ordered(self) -> list[tuple[str, Access]]:
        """Each rule comes after those that it overrides."""
        return sorted(self.rules.items())

    def show(self, path: str) -> None:
        """Undo what a private temp folder does to a path of the machine below it."""
        above = self.ruling(path)
        if (self.rules[above] == "private" or above in self.shared_temps) and above != path:
            # No command can put a link in the way of a mount directly below the folder. Further down, one could.
            top = f"{above}/{path[len(above) + 1 :].partition('/')[0]}"
            if os.path.exists(top) and not os.path.islink(top):
                self.rules[top] = "read"

    def allow(self, path: str, access: Access) -> None:
        self.show(path)
        self.rules[path] = access

    def is_closed(self, path: str) -> bool:
        return self.ruling(path) == self.closed and self.rules[self.closed] == "hidden"

    def reveal(self, path: str) -> None:
        """Let it be read in spite of the closed home folder, also by way of the links in its path."""
        self.keep_links(path)
        if self.is_closed(real := os.path.realpath(path)) and os.path.exists(real):
            self.rules[real] = "read"

    def keep_links(self, path: str) -> None:
        folder = ""
        for name in filter(None, path.split("/")):
            step = os.path.normpath(f"{folder}/{name}")
            if os.path.islink(step) and os.path.exists(step):
                if step not in self.links:
                    self.links[step] = os.path.realpath(step)
                step = self.links[step]
            folder = step.rstrip("/")

    def hide(self, path: str) -> None:
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                mode = os.stat(path).st_mode
        except OSError:
            return
        if (stat.S_ISDIR(mode) or stat.S_ISREG(mode)) and self.is_visible(path := os.path.realpath(path)):
            self.rules[path] = "hidden" if stat.S_ISDIR(mode) else "masked"

    def protect(self, path: str) -> None:
        """Make it read-only, if it exists."""
        if not is_vacant(path) and os.path.exists(path) and self.access(path := os.path.realpath(path)) == "write":
            self.rules[path] = "read"

    def reserve(self, folder: str, relative: str, content: bytes | None = None) -> None:
        """Make it read-only, whether or not it exists. `content` is for a place where a folder would do harm."""
        name, _, rest = relative.partition("/")
        path = os.path.join(folder, name)
        if self.access(path) != "write" or path in self.awaited:
            return
        if os.path.islink(path):
            # Only a loop of links resolves to a link.
            if not os.path.islink(os.path.realpath(path)):
                self.reserve_path(os.path.realpath(f"{folder}/{relative}"), content)
        elif rest and os.path.isdir(path) and not is_vacant(path):
            self.reserve(path, rest, content)
        elif os.access(folder, os.W_OK | os.X_OK):
            self.rules[path] = "read"
            self.stubs[path] = None if rest else content
        else:
            # No stub can be made here, but a command could change the folder's permissions.
            self.rules[folder] = "read"

    def reserve_path(self, path: str, content: bytes | None = None) -> None:
        if (above := self.ruling(path)) == path:
            self.protect(path)
        else:
            self.reserve(above, os.path.relpath(path, above), content)

    def pins(self) -> list[str]:
        """Writable folders that must keep their names, or a rule below could be moved out of the way. Deepest first."""
        pins: set[str] = set()
        for path in self.rules:
            while (path := os.path.dirname(path)) not in self.rules and self.access(path) == "write":
                pins.add(path)
        return sorted(pins, reverse=True)

    def sealed_temp_folders(self) -> list[str]:
        """The private folders that have nothing of the machine below them, such as its sockets."""
        private = [path for path, access in self.rules.items() if access == "private"]
        return [folder for folder in private if not any(path.startswith(f"{folder}/") for path in self.rules)]


class Backend(Protocol):
    name: str
    # Whether it can show one file or folder in the place of another.
    mounts: bool

    async def isolated_network(self) -> list[int]:
        """Descriptors that keep a network alive which leads nowhere. The caller closes them."""

    def start(
        self, layout: Layout, argv: Sequence[str], env: Mapping[str, str], isolated: list[int] | None
    ) -> AbstractAsyncContextManager[Child]:
        """With `isolated` None, the command has the machine's network."""


def defer_loading(argv: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The same command, with such variables kept from the programs that run before the sandbox is closed."""
    deferred = [f"{name}={value}" for name, value in env.items() if _LOADS_CODE.fullmatch(name)]
    rest = {name: value for name, value in env.items() if not _LOADS_CODE.fullmatch(name)}
    return ["/usr/bin/env", *deferred, *argv] if deferred else list(argv), rest
