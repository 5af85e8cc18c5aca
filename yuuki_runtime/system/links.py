"""Finds the links by which the home folder leads elsewhere, as into a repository of dotfiles. It all blocks."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import PurePath

# Settings are far fewer. It only keeps a link to some huge tree from being followed to its end.
MAX_FOLDERS = 1000


def linked_among(home: str, names: Iterable[str]) -> list[str]:
    """The paths of those below `home` that are a link or lie behind one. They need not exist."""

    # Far cheaper than resolving every name.
    @cache
    def is_linked(name: str) -> bool:
        return bool(name) and (is_linked(name.rpartition("/")[0]) or os.path.islink(f"{home}/{name}"))

    return [f"{home}/{name}" for name in names if is_linked(name)]


def links_inside(tops: Iterable[str], *, deep: bool) -> list[str]:
    """With `deep`, also those further down, and in the folders that links lead to."""
    folders, links = list(tops), []
    seen = set(folders)
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links.append(entry.path)
                descends = deep and len(seen) < MAX_FOLDERS and entry.name != ".git" and os.path.isdir(entry)
                if descends and (real := os.path.realpath(entry)) not in seen:
                    seen.add(real)
                    folders.append(real)
    return links


def links_on_the_way(paths: Iterable[str]) -> set[str]:
    """Every link that is followed to resolve these, each by its real folder."""
    pending, links = list(paths), set[str]()
    for path in pending:
        for step in filter(os.path.islink, (PurePath(path), *PurePath(path).parents)):
            folder = os.path.realpath(step.parent)
            if (link := os.path.join(folder, step.name)) not in links:
                links.add(link)
                with suppress(OSError):
                    pending.append(os.path.join(folder, os.readlink(link)))
    return links
