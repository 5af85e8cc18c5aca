"""The palette's own actions. One row here gives an action its `/name`, its key and its line in the help."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rich.segment import Segment

from yuuki_runtime.language import N_, _
from yuuki_runtime.terminal import dictation
from yuuki_runtime.terminal.actions import dictating, models, prompting, review, runs, sessions, setup
from yuuki_runtime.terminal.drawing.lines import clip, padded
from yuuki_runtime.terminal.drawing.styles import ACCENT
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.sheet import Sheet

Run = Callable[[Ui, str], Awaitable[None]]


class PaletteAction(NamedTuple):
    """`run` gets what follows the name. The `key` calls it too, unless there is an `on_key`.

    It is offered only if the runtime has the command that it `needs`.
    """

    summary: str
    run: Run
    key: str = ""
    on_key: Run | None = None
    needs: str = ""


_TYPING_KEYS = {
    "enter": N_("Send, or steer the run under way"),
    "tab": N_("Queue behind the run under way"),
    "ctrl+j": N_("New line; also shift+enter, or \\ and enter"),
    "↑ ↓": N_("Recall your prompts, unsent ones first"),
    "pgup pgdn": N_("Scroll"),
    "ctrl+c": N_("Clear the draft, stop the run, or quit"),
    N_("click, drag"): N_("Unfold a block; copy text"),
}
# These say more than their actions do, since a draft takes the key for itself.
_KEYS_WITH_DRAFT = {
    "home": N_("Jump to the session's start; in a draft, ctrl+home"),
    "end": N_("Jump to the latest; in a draft, ctrl+end"),
    "ctrl+d": N_("Quit; in a draft, delete the next character"),
}


def offered(ui: Ui) -> dict[str, PaletteAction]:
    return {name: action for name, action in ACTIONS.items() if not action.needs or ui.tabs.can(action.needs)}


async def _help(ui: Ui, _argument: str) -> None:
    keys = _TYPING_KEYS | {action.key: action.summary for action in offered(ui).values() if action.key}
    keys |= _KEYS_WITH_DRAFT
    lines = [clip([Segment(padded(_(key), 13), ACCENT), Segment(_(does))], ui.line_width) for key, does in keys.items()]
    await ui.ask(Sheet(_("Keys"), about=lines, placeholder=""))


async def _check_for_update(ui: Ui, _argument: str) -> None:
    ui.say(_("Checking for an update…"))
    result = await ui.client.request("update.check")
    message = result["message"]
    details = [result.get("url"), result.get("notes")] if result["status"] == "newer" else []
    ui.say("\n".join([message, *(each for each in details if each and each not in message)]))


ACTIONS = {
    "new": PaletteAction(N_("Start a new session"), sessions.new, "ctrl+n"),
    "sessions": PaletteAction(N_("Search and switch sessions"), sessions.switch, "ctrl+r"),
    "clear": PaletteAction(N_("Start afresh in a new session"), sessions.clear),
    "resume": PaletteAction(N_("Go back to an earlier session"), sessions.resume),
    "model": PaletteAction(N_("Choose the provider and the model"), models.choose_model),
    "mode": PaletteAction(N_("Choose what runs without asking"), models.choose_mode, "shift+tab", models.next_mode),
    "reasoning": PaletteAction(N_("Choose how long the model thinks"), models.choose_reasoning),
    "permissions": PaletteAction(N_("Change the mode, and revoke grants"), setup.permissions, needs="grant.list"),
    "context": PaletteAction(N_("Show what fills the model's window"), setup.context, needs="session.context"),
    "mcp": PaletteAction(N_("Show how the MCP servers are doing"), setup.mcp, needs="mcp.list"),
    "retry": PaletteAction(N_("Try the last request again"), prompting.retry, needs="run.retry"),
    "editor": PaletteAction(N_("Write the prompt in your editor"), prompting.edit, "ctrl+g"),
    "diff": PaletteAction(N_("Review the changed files, and undo some"), review.diff, needs="session.diff"),
    "undo": PaletteAction(N_("Go back to before a run, with a preview"), review.undo),
    "workspace": PaletteAction(N_("Work in another folder"), sessions.workspace),
    "usage": PaletteAction(N_("Show tokens and cost"), runs.usage),
    "help": PaletteAction(N_("Show the keys"), _help),
    "key": PaletteAction(N_("Enter a provider's API key"), models.set_key),
    "attach": PaletteAction(N_("Attach an image or a text file"), prompting.attach),
    "paste": PaletteAction(N_("Attach the clipboard's image"), prompting.attach_clipboard, "ctrl+v"),
    "detach": PaletteAction(N_("Remove the attachments"), prompting.detach),
    "dictate": PaletteAction(
        N_("Start or finish dictating into the draft"), dictating.toggle, dictation.KEY, needs="speech.start"
    ),
    "stop": PaletteAction(N_("Stop the run"), prompting.stop, "esc"),
    "withdraw": PaletteAction(N_("Take back the last steer or queued prompt"), prompting.withdraw),
    "settle": PaletteAction(N_("Say whether a call with an unknown outcome happened"), runs.settle),
    "jobs": PaletteAction(N_("Stop a background command"), runs.jobs),
    "agents": PaletteAction(N_("Open a sub-agent's session"), sessions.agents),
    "unfold": PaletteAction(N_("Unfold or fold reasoning and output"), runs.unfold, "ctrl+o"),
    "tools": PaletteAction(N_("Show only calls, or everything"), runs.tools_only, "ctrl+t"),
    "top": PaletteAction(N_("Jump to the session's start"), runs.top, "home"),
    "latest": PaletteAction(N_("Jump to the latest"), runs.latest, "end"),
    "copy": PaletteAction(N_("Copy the last answer"), runs.copy),
    "compact": PaletteAction(N_("Summarise the session for the model"), sessions.compact),
    "rename": PaletteAction(N_("Rename the session"), sessions.rename),
    "fork": PaletteAction(N_("Go on in a copy of the session"), sessions.fork),
    "export": PaletteAction(N_("Save the session as Markdown"), sessions.export),
    "delete": PaletteAction(N_("Delete the session"), sessions.delete),
    "update": PaletteAction(N_("Check for a newer Yuuki"), _check_for_update, needs="update.check"),
    "reconnect": PaletteAction(N_("Start the runtime again"), sessions.reconnect),
    "quit": PaletteAction(N_("Quit"), sessions.leave, "ctrl+d"),
    "exit": PaletteAction(N_("Quit"), sessions.leave, "ctrl+q"),
}
