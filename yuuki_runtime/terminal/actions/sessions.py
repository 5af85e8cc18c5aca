"""Starting, finding, changing and leaving sessions."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yuuki_runtime.language import _, ngettext, translated
from yuuki_runtime.protocol.displays import AgentsDisplay
from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.records import Session, ToolCall
from yuuki_runtime.protocol.values import word
from yuuki_runtime.terminal.drawing.formatting import age, folder
from yuuki_runtime.terminal.drawing.styles import FAINT
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet, matching

LISTED_SESSIONS = 200


def require_session(ui: Ui) -> Session:
    if session := ui.tabs.session:
        return session
    raise YuukiError("not_found", _("This session has not begun. Send a prompt first."))


async def new(ui: Ui, _argument: str) -> None:
    if session := ui.tabs.session:
        ui.tabs.choices.workspace = session.project
    ui.tabs.choices.replaces = None
    ui.switch(ui.tabs.blank)
    await ui.tabs.read_settings()


async def clear(ui: Ui, _argument: str) -> None:
    had_begun = ui.tab.session_id
    await new(ui, "")
    if had_begun:
        ui.tabs.choices.replaces = had_begun
        ui.say(_("This is a new session. /resume goes back to an earlier one."), FAINT)


async def resume(ui: Ui, query: str) -> None:
    """It also takes the id that `--resume` takes."""
    with suppress(YuukiError):
        if query:
            return ui.switch(await ui.tabs.open(query))
    return await switch(ui, query)


async def switch(ui: Ui, query: str) -> None:
    async def search(words: str) -> Sequence[Option]:
        page = await ui.client.list_sessions(query=words.strip(), limit=LISTED_SESSIONS)
        snippets = {hit.session_id: hit.snippet for hit in page.hits}
        return [_option(session, snippets.get(session.id, ""), ui.tab.session_id) for session in page.sessions]

    if chosen := await ui.ask(Sheet(_("Sessions"), search, placeholder=_("Search titles and messages"), text=query)):
        ui.switch(await ui.tabs.open(chosen))


async def agents(ui: Ui, _argument: str) -> None:
    session = require_session(ui)
    options = [Option(session.parent_id, _("Back to the parent"))] if session.parent_tool_id else []
    for call in ui.tab.outline.newest_first(ToolCall):
        if isinstance(call.display, AgentsDisplay):
            options += [Option(agent.session_id, agent.title, "", word(agent.status)) for agent in call.display.agents]
    if chosen := await ui.pick(_("Sub-agents"), options, if_none=_("This session has no sub-agents.")):
        ui.switch(await ui.tabs.open(chosen))


async def workspace(ui: Ui, path: str) -> None:
    if chosen := path or await _browse(ui, ui.tabs.in_force.workspace or "."):
        await ui.tabs.enter(chosen)
        ui.switch(ui.tabs.blank)


async def rename(ui: Ui, title: str) -> None:
    session = require_session(ui)
    if title := title or await ui.ask(Sheet(_("Rename the session"), placeholder=_("Title"), text=session.title)):
        await ui.tabs.choose(title=title)


async def fork(ui: Ui, _argument: str) -> None:
    forked = await ui.client.request("session.fork", sessionId=require_session(ui).id)
    ui.switch(await ui.tabs.open(forked["sessionId"]))
    ui.say(_("This is the copy. Both sessions work on the same files."))


async def compact(ui: Ui, _argument: str) -> None:
    await ui.client.request("session.compact", sessionId=require_session(ui).id)


async def export(ui: Ui, path: str) -> None:
    session = require_session(ui)
    exported = await ui.client.request("session.export", sessionId=session.id)
    artifact_id = exported["artifactId"]
    data = await ui.client.read_artifact(artifact_id) if artifact_id else exported["text"].encode()
    try:
        with (file := Path(path or f"{session.id}.md").expanduser().absolute()).open("xb") as opened:
            opened.write(data)
    except OSError as error:
        raise YuukiError("usage", f"{os_error_text(error)}.") from None
    ui.say(_("Saved as {file}.").format(file=file))


async def delete(ui: Ui, _argument: str) -> None:
    session = require_session(ui)
    options = [Option(False, _("Keep it")), Option(True, _("Delete it for good"))]
    if await ui.ask(Sheet(_("Delete “{title}”?").format(title=session.title), options, placeholder="")):
        deleted = await ui.client.request("session.delete", sessionId=session.id)
        if kept := deleted.get("keptWorktrees"):
            ui.say(" ".join(each["text"] for each in kept))


async def reconnect(ui: Ui, _argument: str) -> None:
    await ui.client.reconnect()


async def leave(ui: Ui, _argument: str) -> None:
    busy = sum(1 for tab in ui.tabs.by_session.values() if tab.outline.open_records())
    losses, options = [], [Option(False, _("Stay")), Option(True, _("Quit"))]
    if busy and ui.owns_runtime and ui.client.state == "connected":
        text = ngettext(
            "Quitting stops the work in {count} session. With yuuki --daemon it would go on.",
            "Quitting stops the work in {count} sessions. With yuuki --daemon it would go on.",
            busy,
        )
        losses.append(text.format(count=busy))
        options = [Option(True, _("Stop it and quit")), Option(False, _("Stay"))]
    ui.tabs.save(wait=True)
    has_unsent = any(tab.unsent.drafts or ui.tabs.on_their_way(tab) for tab in ui.tabs.all)
    if unsaved := has_unsent and ui.tabs.storage_problem:
        text = _("What you have not sent would be lost, since it cannot be saved: {problem}")
        losses.append(text.format(problem=translated(unsaved)))
    sheet = Sheet(_("Quit?"), options, about=" ".join(losses), placeholder="", start=not unsaved)
    if not losses or await ui.ask(sheet):
        ui.exit()


def _option(session: Session, snippet: str, current: str | None) -> Option:
    state = [word(session.activity)] * (session.activity != "idle") + [_("current")] * (session.id == current)
    aside = " · ".join([*state, posixpath.basename(session.project), age(session.times.get("updated", 0))])
    return Option(session.id, session.title or _("Untitled"), "" if snippet == session.title else snippet, aside)


async def _browse(ui: Ui, path: str) -> str | None:
    """An option's value is a path, and whether to stop there."""

    async def search(query: str) -> Sequence[Option]:
        above, slash, name = query.rpartition("/")
        start = above + slash if query.startswith(("/", "~/")) else posixpath.join(path, above)
        listing = await ui.client.request("path.list", path=start)
        here = listing["path"]
        names = [each for each in listing["folders"] if name.startswith(".") or not each.startswith(".")]
        inside = [Option((posixpath.join(here, each), False), f"{each}/") for each in names]
        inside = [Option((listing["parent"], False), "../")] * bool(listing["parent"]) + inside
        stay = Option((here, True), _("Work in {here}").format(here=folder(here)))
        return matching(inside, name) if name else [stay, *inside]

    title = _("Workspace of a new session")
    while chosen := await ui.ask(Sheet(title, search, placeholder=_("Filter, or type a path"))):
        path, done = chosen
        if done:
            return str(path)
    return None
