"""What `/` and `@` offer below the composer."""

import re

from yuuki_runtime.protocol.errors import YuukiError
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
        self._chosen = 0
        self._closed = False
        self._listed: list[Option] = []

    @property
    def is_command(self) -> bool:
        return self._word.startswith("/")

    def rows(self, width: int) -> list[Line]:
        return option_rows(self.options, self._chosen, width, MAX_ROWS)

    def follow(self) -> None:
        """Call after each edit."""
        composer = self._ui.composer
        found = _COMMAND.fullmatch(composer.text) or _MENTION.search(composer.before_cursor)
        word, began = found[0] if found else "", not self.is_command
        if word == self._word:
            return
        self._word, self._chosen, self._closed = word, 0, False
        if self.is_command:
            self._offer_commands()
            if began:
                self._ui.start(self._list_commands())
        elif word:
            self._ui.start(self._find_paths(word))
        else:
            self.options = []

    def step(self, by: int) -> None:
        self._chosen = (self._chosen + by) % len(self.options)

    def close(self) -> None:
        """Until the word changes."""
        self.follow()
        self.options, self._closed = [], True

    def accept(self) -> None:
        self._ui.composer.erase(len(self._word))
        if self.is_command:
            self._ui.composer.put("")
        self._ui.composer.add(self.options[self._chosen].value)

    def _offer_commands(self) -> None:
        own = [
            Option(f"/{name} ", f"/{name}", action.summary, action.key) for name, action in offered(self._ui).items()
        ]
        listed = [option for option in self._listed if option.label[1:] not in ACTIONS]
        self.options = matching([*own, *listed], self._word[1:])
        self._chosen = min(self._chosen, max(len(self.options) - 1, 0))

    async def _list_commands(self) -> None:
        commands = []
        if self._ui.tabs.can("command.list"):
            commands = (await self._ui.client.request("command.list", **self._ui.tabs.where))["commands"]
        self._listed = [
            Option(f"/{each['name']} ", f"/{each['name']}", each["description"], each["argumentHint"] or each["kind"])
            for each in commands
        ]
        if self.is_command and not self._closed:
            self._offer_commands()

    async def _find_paths(self, word: str) -> None:
        try:
            paths = (await self._ui.client.request("path.find", query=word[1:], **self._ui.tabs.where))["paths"]
        except YuukiError as error:
            if error.code == "too_many":
                return
            raise
        if word == self._word and not self._closed:
            self.options, self._chosen = [Option(_mention(path), path) for path in paths], 0


def _mention(path: str) -> str:
    return f'@"{path}" ' if " " in path else f"@{path}" if path.endswith("/") else f"@{path} "
