"""Who gets a key: the completion, then the card, then a shortcut, and otherwise the composer."""

from typing import TYPE_CHECKING

from textual.events import Key

from yuuki_runtime.terminal.actions import asking, prompting
from yuuki_runtime.terminal.actions.table import ACTIONS

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal

_STEPS = {"up": -1, "down": 1}
_PAGES = {"pageup": -1, "pagedown": 1}
_NEW_LINE = ("shift+enter", "ctrl+j", "alt+enter")
_ALIASES = {"ctrl+end": "end", "ctrl+home": "home", "escape": "esc"}
# With a draft, these move the cursor or delete.
_ONLY_WITHOUT_DRAFT = ("home", "end", "ctrl+d")


def claim(ui: "Terminal", event: Key) -> bool:
    if event.key in _PAGES:
        lines = _PAGES[event.key] * max(ui.transcript.size.height - 2, 1)
        if not ui.card.page(_PAGES[event.key] * 5):
            ui.transcript.move(lines)
        return True
    if event.key == "escape" and ui.dictation.active:
        ui.card.hold()
        ui.dictation.cancel()
        return True
    return _completing(ui, event) or _answering(ui, event) or _composing(ui, event.key) or _shortcut(ui, event.key)


def _completing(ui: "Terminal", event: Key) -> bool:
    completion = ui.completion
    if not completion.options or event.key not in (*_STEPS, "tab", "enter", "escape"):
        return False
    ui.card.hold()
    if event.key in _STEPS:
        completion.step(_STEPS[event.key])
    elif event.key == "escape":
        completion.close()
    else:
        typed, is_command = ui.composer.text, completion.is_command
        completion.accept()
        # A skill may want arguments, so it is sent only once its whole name was there.
        name = ui.composer.text.strip()
        if event.key == "enter" and is_command and (name[1:] in ACTIONS or name == typed):
            submit(ui, queue=False)
    return True


def _answering(ui: "Terminal", event: Key) -> bool:
    card = ui.card
    if not card.asked:
        return False
    if card.listens(event.time) and event.key in _STEPS:
        card.step(_STEPS[event.key])
        return True
    if card.listens(event.time) and event.key == "enter":
        ui.start(asking.decide(ui, card.asked, card.choice.value))
    elif event.key == "tab":
        card.aimed = not card.aimed
        return True
    elif event.key == "enter" and card.takes_text and ui.composer.text.strip()[:1] not in ("", "/"):
        ui.start(asking.answer(ui, card.asked, ui.take_draft()))
    elif event.key in ("enter", *_STEPS) and (card.aimed or not ui.composer.text):
        pass
    else:
        card.aimed = False
        card.hold()
        return False
    card.hold()
    return True


def _composing(ui: "Terminal", key: str) -> bool:
    composer = ui.composer
    if key == "enter" and composer.before_cursor.endswith("\\"):
        composer.erase(1)
        composer.add("\n")
    elif key in _NEW_LINE:
        composer.add("\n")
    elif key == "enter" or (key == "tab" and ui.desk.outline.active_run()):
        submit(ui, queue=key == "tab")
    elif key in _STEPS and ui.history.is_showing(composer.text):
        prompting.recall(ui, -_STEPS[key])
    elif key == "ctrl+c":
        prompting.interrupt(ui)
    else:
        return key == "tab"
    return True


def _shortcut(ui: "Terminal", key: str) -> bool:
    if key in _ONLY_WITHOUT_DRAFT and ui.composer.text:
        return False
    action = next((action for action in ACTIONS.values() if action.key == _ALIASES.get(key, key)), None)
    if action:
        ui.start((action.on_key or action.run)(ui, ""))
    return action is not None


def submit(ui: "Terminal", *, queue: bool) -> None:
    if ui.composer.text.strip() in ("", "!"):
        return
    text = ui.take_draft()
    name, *argument = text.split(maxsplit=1)
    if name.startswith("/") and name[1:] in ACTIONS:
        ui.start(ACTIONS[name[1:]].run(ui, "".join(argument).strip()))
    else:
        prompting.send(ui, text, queue=queue)
