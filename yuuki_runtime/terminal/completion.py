"""What `/` and `@` offer below the composer."""

import re
from posixpath import basename

from yuuki_runtime.language import _
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.values import word
from yuuki_runtime.terminal.actions.table import ACTIONS, offered
from yuuki_runtime.terminal.drawing.lines import Line
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option, option_rows
from yuuki_runtime.terminal.widgets.sheet import matching

MAX_ROWS = 8

_COMMAND = re.compile(r"/[^\s/]*")
# Chinese puts no space before it, but an address has a letter there.
_MENTION = re.compile(r"(?<![A-Za-z0-9_.])@[^\s@]{0,256}$")


class Completion:
    def __init__(self, ui: Ui) -> None:
        self.options: list[Option] = []
        self._ui = ui
        self._word = ""
        # The row that the arrow keys have chosen.
        self.picked: int | None = None
        # Whether the options are all those for the word as it is now.
        self._current = False
        self._closed = False
        self._listed: list[Option] = []

    @property
    def is_command(self) -> bool:
        return self._word.startswith("/")

    @property
    def is_whole(self) -> bool:
        return any(option.value.rstrip() == self._word for option in self.options)

    @property
    def chosen(self) -> int | None:
        """The row that Enter takes: the one picked, or else the first whose name begins as typed."""
        if self.picked is not None:
            return self.picked
        typed = self._word[1:].casefold()
        names = (option.label.strip("/").casefold() for option in self.options if self._current)
        fitting = (
            number for number, name in enumerate(names) if name.startswith(typed) or basename(name).startswith(typed)
        )
        return next(fitting, None)

    def rows(self, width: int) -> list[Line]:
        return option_rows(self.options, -1 if self.chosen is None else self.chosen, width, MAX_ROWS)

    def follow(self) -> None:
        """Call after each edit."""
        composer = self._ui.composer
        found = _COMMAND.fullmatch(composer.text) or _MENTION.search(composer.before_cursor)
        typed, began = found[0] if found else "", not self.is_command
        if typed == self._word:
            return
        self._word, self.picked, self._closed = typed, None, False
        self._current = self._current and self.is_command and not began
        if self.is_command:
            self._offer_commands()
            if began:
                self._ui.start(self._list_commands())
        elif typed:
            self._ui.start(self._find_paths(typed))
        else:
            self.options = []

    def step(self, by: int) -> None:
        start = self.chosen
        self.picked = (min(by, 0) if start is None else start + by) % len(self.options)

    def close(self) -> None:
        """Until the word changes."""
        self.follow()
        self.options, self.picked, self._closed = [], None, True

    def accept(self) -> None:
        value = self.options[self.chosen or 0].value
        if self.is_command:
            self._ui.composer.put(value)
        else:
            self._ui.composer.erase(len(self._word))
            self._ui.composer.add(value)

    def _offer_commands(self) -> None:
        own = [_command(name, _(action.summary), action.key) for name, action in offered(self._ui).items()]
        listed = [option for option in self._listed if option.label[1:] not in ACTIONS]
        self._offer(matching([*own, *listed], self._word[1:]))

    def _offer(self, options: list[Option]) -> None:
        """A row that was picked stays picked when more arrive."""
        picked = None if self.picked is None else self.options[self.picked]
        self.options, self.picked = options, options.index(picked) if picked in options else None

    async def _list_commands(self) -> None:
        if self._ui.tabs.can("command.list"):
            listed = (await self._ui.client.request("command.list", **self._ui.tabs.where))["commands"]
            self._listed = [_command(x["name"], x["description"], x["argumentHint"] or word(x["kind"])) for x in listed]
        if self.is_command and not self._closed:
            self._current = True
            self._offer_commands()

    async def _find_paths(self, typed: str) -> None:
        try:
            paths = (await self._ui.client.request("path.find", query=typed[1:], **self._ui.tabs.where))["paths"]
        except YuukiError as error:
            if error.code == "too_many":
                return
            raise
        if typed == self._word and not self._closed:
            self._current = True
            self._offer([Option(_mention(path), path) for path in paths])


def _command(name: str, summary: str, aside: str) -> Option:
    return Option(f"/{name} ", f"/{name}", summary, aside)


def _mention(path: str) -> str:
    return f'@"{path}" ' if " " in path else f"@{path}" if path.endswith("/") else f"@{path} "
