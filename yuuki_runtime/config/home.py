"""Where Yuuki keeps its own files."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from yuuki_runtime.config.folders import find_folders, work_folder

DRAFTS = "drafts"


def file_name(text: str) -> str:
    from hashlib import sha256

    return sha256(os.fsencode(text)).hexdigest()[:24]


# For the files that every prompt asks for. Making a path costs more than looking at its file.
@lru_cache(maxsize=32)
def _joined(folder: Path, name: str) -> Path:
    return folder / name


class Home(NamedTuple):
    config: Path
    data: Path

    @property
    def settings_file(self) -> Path:
        return _joined(self.config, "config.toml")

    @property
    def key_index(self) -> Path:
        return _joined(self.data, "key-index.json")

    @property
    def digest_keys(self) -> Path:
        return self.data / "digest-keys"

    @property
    def folders(self) -> tuple[str, ...]:
        """All that are Yuuki's own. The data folder is last."""
        config, data = str(self.config), str(self.data)
        return (config, data) if (work := work_folder(data)) == data else (config, work, data)

    @property
    def worktrees(self) -> Path:
        """Where new ones are made."""
        return Path(work_folder(str(self.data)), "worktrees")

    @property
    def worktree_folders(self) -> set[Path]:
        """Version 0.1.0 made them all in the data folder."""
        return {self.worktrees, self.data / "worktrees"}

    @property
    def audio(self) -> Path:
        return self.data / "speech"

    @property
    def log_file(self) -> Path:
        return self.data / "yuuki.log"

    def terminal_folder(self, runtime_command: str) -> Path:
        """Where the terminal UI keeps what has not been sent to that runtime."""
        return self.data / "terminal" / file_name(runtime_command)

    def draft_files(self, session_ids: Iterable[str]) -> list[Path]:
        names = set(map(file_name, session_ids))
        return [path for path in self.data.glob(f"terminal/*/{DRAFTS}/*") if path.name.partition(".")[0] in names]

    def memory_files(self, workspace: str) -> dict[str, Path]:
        """By scope. A workspace's is named for people, and told from its namesakes by a digest."""
        name = "".join(char for char in os.path.basename(workspace)[:40] if char.isalnum() or char in "-_") or "root"
        file = f"memory/{name}-{file_name(workspace)[:12]}.md"
        return {"user": _joined(self.config, "MEMORY.md"), "workspace": _joined(self.data, file)}


def find_home() -> Home:
    return Home(*map(Path, find_folders()))
