"""What is typed but not sent, on disk. Each terminal has its own files, so two in one session keep both drafts."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import msgspec

from yuuki_runtime.client.outbox import Prompt
from yuuki_runtime.config.files import replace_file
from yuuki_runtime.config.home import file_name
from yuuki_runtime.protocol.commands import Attachment
from yuuki_runtime.protocol.errors import os_error_text
from yuuki_runtime.system.locks import FileOwner


class DraftPrompt(msgspec.Struct, frozen=True):
    text: str = ""
    attachments: tuple[Attachment, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text or self.attachments)


def draft_of(prompt: Prompt) -> DraftPrompt:
    return DraftPrompt(prompt.text, msgspec.convert(prompt.attachments, tuple[Attachment, ...]))


class Unsent(msgspec.Struct, frozen=True):
    """Of one session. `keys` are those of the prompts from here that the runtime may yet hand back."""

    drafts: tuple[DraftPrompt, ...] = ()
    keys: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.drafts or self.keys)


class DraftFiles:
    """A place is a session's id, or the workspace of a session to come. `problem` says why the last save failed."""

    def __init__(self, folder: Path) -> None:
        self.problem = ""
        self.saved: dict[str, Unsent] = {}
        self._owner = FileOwner(folder)
        self._written: dict[str, Unsent] = {}
        self._taken: list[Path] = []
        # One thread keeps the writes in order, and out of the way of the keys.
        self._thread = ThreadPoolExecutor(1, "drafts")

    def take_over(self, place: str) -> list[Unsent]:
        """What ended terminals have left there, the newest first. Their files go with the next save."""
        found: list[tuple[float, Unsent]] = []
        try:
            for path in self._owner.take_over(f"{file_name(place)}."):
                try:
                    found.append((path.stat().st_mtime, msgspec.json.decode(path.read_bytes(), type=Unsent)))
                    self._taken.append(path)
                except (OSError, msgspec.DecodeError) as error:
                    logging.warning("The draft in %s was not taken over: %s", path, error)
        except OSError as error:
            self.problem = os_error_text(error)
        return [unsent for _time, unsent in sorted(found, key=lambda each: -each[0])]

    def save(self, places: dict[str, Unsent]) -> Future[None]:
        """`places` is all that this terminal has."""
        self.saved, taken, self._taken = places, self._taken, []
        return self._thread.submit(self._write, places, taken)

    def close(self) -> None:
        self._thread.shutdown()
        self._owner.close()

    def _write(self, places: dict[str, Unsent], taken: list[Path]) -> None:
        try:
            for place, unsent in places.items():
                if unsent != self._written.get(place):
                    replace_file(self._path(place), msgspec.json.encode(unsent))
                    self._written[place] = unsent
            # Only now, since a draft may have moved from one place to another.
            for path in [*taken, *map(self._path, self._written.keys() - places.keys())]:
                path.unlink(missing_ok=True)
            self._written, self.problem = dict(places), ""
        except OSError as error:
            self.problem = os_error_text(error)

    def _path(self, place: str) -> Path:
        return self._owner.own_file(f"{file_name(place)}.")
