"""The palette's own actions. One row here gives an action its `/name`, its key and its line in the help."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple

from rich.segment import Segment

from yuuki_runtime.terminal import dictation
from yuuki_runtime.terminal.actions import models, prompting, reading, runs, sessions, updates
from yuuki_runtime.terminal.drawing.ink import ACCENT
from yuuki_runtime.terminal.drawing.lines import clip
from yuuki_runtime.terminal.widgets.sheet import Sheet

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal

Run = Callable[["Terminal", str], Awaitable[None]]


class Action(NamedTuple):
    """`run` gets what follows the name. The `key` calls it too, unless there is an `on_key`.

    It is offered only if the runtime has the command that it `needs`.
    """

    summary: str
    run: Run
    key: str = ""
    on_key: Run | None = None
    needs: str = ""


_TYPING_KEYS = {
    "enter": "Send, or steer the run under way",
    "tab": "Queue behind the run under way",
    "ctrl+j": "New line; also shift+enter, or \\ and enter",
    "↑ ↓": "Earlier prompts",
    "pgup pgdn": "Scroll",
    "ctrl+c": "Clear the draft, stop the run, or quit",
    "click, drag": "Unfold a block; copy text",
}


def offered(ui: "Terminal") -> dict[str, Action]:
    return {name: action for name, action in ACTIONS.items() if not action.needs or ui.desks.can(action.needs)}


async def _help(ui: "Terminal", _: str) -> None:
    keys = _TYPING_KEYS | {action.key: action.summary for action in offered(ui).values() if action.key}
    lines = [clip([Segment(f"{key:<13}", ACCENT), Segment(does)], ui.line_width) for key, does in keys.items()]
    await ui.ask(Sheet("Keys", about=lines, placeholder=""))


ACTIONS = {
    "new": Action("Start a new session", sessions.new, "ctrl+n"),
    "sessions": Action("Search and switch sessions", sessions.switch, "ctrl+r"),
    "model": Action("Choose the provider and the model", models.choose_model),
    "mode": Action("Choose what runs without asking", models.choose_mode, "shift+tab", models.next_mode),
    "undo": Action("Go back to before a run, with a preview", runs.undo),
    "workspace": Action("Work in another folder", sessions.workspace),
    "usage": Action("Show tokens and cost", runs.usage),
    "help": Action("Show the keys", _help),
    "key": Action("Enter a provider's API key", models.set_key),
    "attach": Action("Attach an image or a text file", prompting.attach),
    "paste": Action("Attach the clipboard's image", prompting.attach_clipboard, "ctrl+v"),
    "detach": Action("Remove the attachments", prompting.detach),
    "dictate": Action(
        "Start or finish dictating into the draft", prompting.dictate, dictation.KEY, needs="speech.start"
    ),
    "stop": Action("Stop the run", prompting.stop, "esc"),
    "withdraw": Action("Take back the last steer or queued prompt", prompting.withdraw),
    "settle": Action("Say whether a call with an unknown outcome happened", runs.settle),
    "jobs": Action("Stop a background command", runs.jobs),
    "agents": Action("Open a sub-agent's session", sessions.agents),
    "unfold": Action("Unfold or fold reasoning and output", reading.unfold, "ctrl+o"),
    "tools": Action("Show only calls, or everything", reading.tools_only, "ctrl+t"),
    "top": Action("Jump to the session's start", reading.top, "home"),
    "latest": Action("Jump to the latest", reading.latest, "end"),
    "copy": Action("Copy the last answer", reading.copy),
    "compact": Action("Summarise the session for the model", sessions.compact),
    "rename": Action("Rename the session", sessions.rename),
    "fork": Action("Go on in a copy of the session", sessions.fork),
    "export": Action("Save the session as Markdown", sessions.export),
    "delete": Action("Delete the session", sessions.delete),
    "update": Action("Check for a newer Yuuki", updates.check, needs="update.check"),
    "reconnect": Action("Start the runtime again", sessions.reconnect),
    "quit": Action("Quit", sessions.leave, "ctrl+d"),
}
