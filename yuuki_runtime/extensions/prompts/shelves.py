"""The folders that hold skills or commands, and how far a link in each may lead."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from yuuki_runtime.config.reading import UnusableError
from yuuki_runtime.extensions.definitions import definitions_at
from yuuki_runtime.extensions.prompts.base import Prompt
from yuuki_runtime.extensions.source import Site
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.ancestry import from_repository_root
from yuuki_runtime.system.places import within

Kind = Literal["skill", "command"]
MAX_ENTRIES = 2000
_HOLDERS = {"skill": (".yuuki", ".agents", ".claude"), "command": (".yuuki", ".claude")}


class Shelf(NamedTuple):
    folder: str
    # Links may not leave this folder.
    boundary: str
    is_secret: Callable[[str], bool]
    # A plugin's name and a colon, which go before each name. Its `boundary` is its root.
    prefix: str = ""

    def placed(self, text: str) -> str:
        return text.replace("${CLAUDE_PLUGIN_ROOT}", self.boundary) if self.prefix else text

    def resolve(self, path: str) -> str:
        real = os.path.realpath(path)
        if not within(real, self.boundary):
            raise UnusableError(f"is a link out of {self.boundary}")
        if self.is_secret(real):
            raise UnusableError("leads to a file that may hold secrets")
        if well_formed(path + real) != path + real:
            raise UnusableError("has a path that is not UTF-8")
        return real

    def walk(self, depth: int, report: Callable[[str], None], is_leaf: Callable[[list[str]], bool]) -> list[str]:
        """The paths below it, in a fixed order. Folders whose names satisfy `is_leaf` are listed but not entered."""
        if os.path.isfile(self.folder):
            return [self.folder]
        paths: list[str] = []
        seen: set[str] = set()
        folders = [(self.folder, 0)]
        for folder, level in folders:
            try:
                if (real := self.resolve(folder)) in seen:
                    continue
                seen.add(real)
                names = sorted(name for name in os.listdir(real) if name[0] != "." and name != "node_modules")
            except (UnusableError, OSError) as error:
                cause = f"cannot be read: {error.strerror}" if isinstance(error, OSError) else error
                report(well_formed(f"{folder} is left out, since it {cause}."))
                continue
            paths += (inner := [f"{folder}/{name}" for name in names])
            if len(paths) > MAX_ENTRIES:
                report(f"Only the first {MAX_ENTRIES} entries below {self.folder} are looked at.")
                break
            if level < depth and not ((level or self.prefix) and is_leaf(names)):
                # A link to a folder that has moved is entered too, so that it gets reported.
                folders += [(path, level + 1) for path in inner if os.path.isdir(path) or _is_lost_folder(path)]
        return paths[:MAX_ENTRIES]


async def shelves_of(site: Site, kind: Kind) -> list[Shelf]:
    """Those that exist: the project's from the workspace upwards, then the user's, then plugins'."""
    places, project = site.places, from_repository_root(site.session.workspace)
    inner = [f"{holder}/{kind}s" for holder in _HOLDERS[kind]]
    users = [f"{site.home.config}/{kind}s"]
    if not os.environ.get("YUUKI_HOME"):
        users += [f"{places.user_home}/{name}" for name in inner]
    projects = [path for folder in project[::-1] for name in inner if (path := f"{folder}/{name}") not in users]
    shelves = [Shelf(folder, project[0], places.is_secret) for folder in filter(_exists, projects)]
    # These may lie in Yuuki's own folder, all of which is otherwise secret.
    is_secret = replace(places, own=()).is_secret
    shelves += [Shelf(folder, "/", is_secret) for folder in filter(_exists, users)]
    for plugin in (await definitions_at(site)).plugins:
        root, folders = os.path.realpath(plugin.root), plugin.skills if kind == "skill" else plugin.commands
        shelves += [Shelf(folder, root, is_secret, f"{plugin.name}:") for folder in folders]
    return shelves


def _is_lost_folder(path: str) -> bool:
    return not path.lower().endswith(".md") and not os.path.exists(path)


def _exists(folder: str) -> bool:
    # Unlike `isdir` it raises nothing inside, which is most of the cost. The slash asks for a folder.
    return os.access(f"{folder}/", os.F_OK)


def broken(kind: Kind, name: str, path: str, error: UnusableError) -> Prompt:
    """Its description says what is wrong. Invoking it fails, since the bare `/name` would only puzzle the model."""
    problem = well_formed(f"The {kind} {name} is left out: {path} {error}.")

    async def fail(arguments: str) -> UserTurn:
        raise YuukiError("bad_settings", problem)

    return Prompt(name, problem, fail, kind, path, broken=True)
