"""Who gets a key: the completion, then the card, then a shortcut, and otherwise the composer."""

import time

from textual.events import Key

from yuuki_runtime.language import N_, _
from yuuki_runtime.terminal.actions import dictating, prompting, sessions
from yuuki_runtime.terminal.actions.table import ACTIONS
from yuuki_runtime.terminal.completion import Completion
from yuuki_runtime.terminal.ui import Ui

_STEPS = {"up": -1, "down": 1}
_SIDEWAYS = {"left": -1, "right": 1}
_PAGES = {"pageup": -1, "pagedown": 1}
_NEW_LINE = ("shift+enter", "ctrl+j", "alt+enter")
_ALIASES = {"ctrl+end": "end", "ctrl+home": "home", "escape": "esc"}
# With a draft, these move the cursor or delete.
_ONLY_WITHOUT_DRAFT = ("home", "end", "ctrl+d")
_PRESS_AGAIN = N_("Press ctrl+c again to quit.")


class Keyboard:
    def __init__(self, ui: Ui, completion: Completion) -> None:
        self._ui, self._completion, self.pressed_at = ui, completion, time.monotonic()

    def claim(self, event: Key) -> bool:
        self.pressed_at = time.monotonic()
        if event.key in _PAGES:
            lines = _PAGES[event.key] * max(self._ui.transcript.size.height - 2, 1)
            if not self._ui.card.page(_PAGES[event.key] * 5):
                self._ui.transcript.move(lines)
            return True
        if event.key == "escape" and self._ui.is_dictating:
            self._ui.card.hold()
            dictating.cancel(self._ui)
            return True
        return (
            self._completing(event) or self._answering(event) or self._composing(event.key) or self._shortcut(event.key)
        )

    def submit(self, *, queue: bool) -> None:
        if self._ui.composer.text.strip() in ("", "!"):
            return
        text = self._ui.take_draft()
        name, *argument = text.split(maxsplit=1)
        if name.startswith("/") and name[1:] in ACTIONS:
            self._ui.start(ACTIONS[name[1:]].run(self._ui, "".join(argument).strip()))
        else:
            prompting.send(self._ui, text, queue=queue)

    def _completing(self, event: Key) -> bool:
        completion = self._completion
        if not completion.options or event.key not in (*_STEPS, "tab", "enter", "escape"):
            return False
        self._ui.card.hold()
        if event.key in _STEPS:
            completion.step(_STEPS[event.key])
        elif event.key == "escape":
            completion.close()
        elif event.key == "enter" and completion.picked is None and (completion.is_whole or completion.chosen is None):
            # What was typed goes as it is.
            completion.close()
            return False
        else:
            runs = event.key == "enter" and completion.picked is not None and completion.is_command
            completion.accept()
            # A skill may want arguments.
            if runs and self._ui.composer.text.strip()[1:] in ACTIONS:
                self.submit(queue=False)
        return True

    def _answering(self, event: Key) -> bool:
        ui, card, key = self._ui, self._ui.card, event.key
        if not card.asked:
            return False
        listens = card.listens(event.time)
        if listens and key in _STEPS:
            card.step(_STEPS[key])
        elif listens and key in _SIDEWAYS and card.lasting_scopes:
            card.step_scope(_SIDEWAYS[key])
        elif key == "tab":
            card.aimed = not card.aimed
        else:
            card.hold()
            if listens and key == "enter":
                ui.start(prompting.decide(ui, card.asked, card.choice.value))
            elif key == "enter" and card.takes_text and ui.tab.draft.strip()[:1] not in ("", "/"):
                ui.start(prompting.answer(ui, card.asked, ui.take_draft()))
            elif key not in ("enter", *_STEPS) or (ui.tab.draft and not card.aimed):
                card.aimed = False
                return False
        return True

    def _composing(self, key: str) -> bool:
        composer = self._ui.composer
        if key == "enter" and composer.before_cursor.endswith("\\"):
            composer.erase(1)
            composer.add("\n")
        elif key in _NEW_LINE:
            composer.add("\n")
        elif key == "enter" or (key == "tab" and self._ui.tab.outline.active_run()):
            self.submit(queue=key == "tab")
        elif key == "up" and self._ui.tab.returned and not (composer.text or self._ui.tab.attachments):
            self._ui.hand_back(self._ui.tab, self._ui.tab.returned.pop(0))
        elif key in _STEPS and self._ui.history.is_showing(composer.text):
            self._recall(-_STEPS[key])
        elif key == "ctrl+c":
            self._interrupt()
        else:
            return key == "tab"
        return True

    def _shortcut(self, key: str) -> bool:
        if key in _ONLY_WITHOUT_DRAFT and self._ui.composer.text:
            return False
        action = next((action for action in ACTIONS.values() if action.key == _ALIASES.get(key, key)), None)
        if action:
            self._ui.start((action.on_key or action.run)(self._ui, ""))
        return action is not None

    def _recall(self, back: int) -> None:
        async def load_and_retry(draft: str) -> None:
            await self._ui.history.load(self._ui.client, self._ui.tabs.in_force.workspace, self._ui.tab.session_id)
            if self._ui.composer.text == draft:
                self._recall(back)

        if (text := self._ui.history.step(self._ui.composer.text, back)) is not None:
            self._ui.composer.put(text)
        elif back > 0 and not self._ui.history.loaded:
            self._ui.start(load_and_retry(self._ui.composer.text))

    def _interrupt(self) -> None:
        """Ctrl+C cancels a dictation; or clears the draft, which the history keeps; or stops the run; or else quits."""
        if self._ui.is_dictating:
            dictating.cancel(self._ui)
        elif self._ui.composer.text:
            self._ui.history.add(self._ui.take_draft())
        elif self._ui.remark and self._ui.remark[0] == _(_PRESS_AGAIN):
            self._ui.start(sessions.leave(self._ui, ""))
        elif (run := self._ui.tab.outline.active_run()) and self._ui.tab.stopping != run.id:
            self._ui.start(prompting.stop(self._ui, ""))
        else:
            self._ui.say(_(_PRESS_AGAIN))
