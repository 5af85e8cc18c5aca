"""Starting, finding, changing and leaving sessions."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from yuuki_runtime.protocol.displays import AgentsDisplay
from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.records import Session, ToolCall
from yuuki_runtime.terminal.drawing.formatting import age, counted, folder
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet, matching

LISTED_SESSIONS = 200


def require_session(ui: Ui) -> Session:
    if session := ui.tabs.session:
        return session
    raise YuukiError("not_found", "This session has not begun. Send a prompt first.")


async def new(ui: Ui, _: str) -> None:
    if session := ui.tabs.session:
        ui.tabs.choices.workspace = session.project
    ui.switch(ui.tabs.blank)
    await ui.tabs.read_settings()


async def switch(ui: Ui, query: str) -> None:
    async def search(words: str) -> Sequence[Option]:
        page = await ui.client.list_sessions(query=words.strip(), limit=LISTED_SESSIONS)
        snippets = {hit.session_id: hit.snippet for hit in page.hits}
        return [_option(session, snippets.get(session.id), ui.tab.session_id) for session in page.sessions]

    if chosen := await ui.ask(Sheet("Sessions", search, placeholder="Search titles and messages", text=query)):
        ui.switch(await ui.tabs.open(chosen))


async def agents(ui: Ui, _: str) -> None:
    session = require_session(ui)
    options = [Option(session.parent_id, "Back to the parent")] if session.parent_tool_id else []
    for call in ui.tab.outline.newest_first(ToolCall):
        if isinstance(call.display, AgentsDisplay):
            options += [Option(agent.session_id, agent.title, "", agent.status) for agent in call.display.agents]
    if not options:
        ui.say("This session has no sub-agents.")
    elif chosen := await ui.ask(Sheet("Sub-agents", options)):
        ui.switch(await ui.tabs.open(chosen))


async def workspace(ui: Ui, path: str) -> None:
    if chosen := path or await _browse(ui, ui.tabs.in_force.workspace or "."):
        await ui.tabs.enter(chosen)
        ui.switch(ui.tabs.blank)


async def rename(ui: Ui, title: str) -> None:
    session = require_session(ui)
    if title := title or await ui.ask(Sheet("Rename the session", placeholder="Title", text=session.title)):
        await ui.tabs.choose(title=title)


async def fork(ui: Ui, _: str) -> None:
    forked = await ui.client.request("session.fork", sessionId=require_session(ui).id)
    ui.switch(await ui.tabs.open(forked["sessionId"]))
    ui.say("This is the copy. Both sessions work on the same files.")


async def compact(ui: Ui, _: str) -> None:
    await ui.client.request("session.compact", sessionId=require_session(ui).id)


async def export(ui: Ui, path: str) -> None:
    session = require_session(ui)
    exported = await ui.client.request("session.export", sessionId=session.id)
    data = (
        await ui.client.read_artifact(exported["artifactId"]) if exported["artifactId"] else exported["text"].encode()
    )
    try:
        with (file := Path(path or f"{session.id}.md").expanduser().absolute()).open("xb") as opened:
            opened.write(data)
    except OSError as error:
        raise YuukiError("usage", f"{os_error_text(error)}.") from None
    ui.say(f"Saved as {file}.")


async def delete(ui: Ui, _: str) -> None:
    session = require_session(ui)
    options = [Option(False, "Keep it"), Option(True, "Delete it for good")]
    if await ui.ask(Sheet(f"Delete “{session.title}”?", options, placeholder="")):
        deleted = await ui.client.request("session.delete", sessionId=session.id)
        if kept := deleted.get("keptWorktrees"):
            ui.say(" ".join(each["text"] for each in kept))


async def reconnect(ui: Ui, _: str) -> None:
    await ui.client.reconnect()


async def leave(ui: Ui, _: str) -> None:
    busy = sum(1 for tab in ui.tabs.by_session.values() if tab.outline.open_records())
    others = {ui.tabs.blank, *ui.tabs.by_session.values()} - {ui.tab}
    for tab in others:
        ui.hand_back(tab, tab.collect_returned(at_once=True))
    drafts = sum(1 for tab in others if tab.draft.strip() or tab.attachments)
    drafts += bool(ui.composer.text.strip() or ui.tab.attachments)
    losses, options = [], [Option(False, "Stay"), Option(True, "Quit")]
    if busy and ui.owns_runtime and ui.client.state == "connected":
        losses.append(f"Quitting stops the work in {counted(busy, 'session')}. With yuuki --daemon it would go on.")
        options = [Option(True, "Stop it and quit"), Option(False, "Stay")]
    if drafts:
        losses.append(f"The unsent draft in {counted(drafts, 'session')} would be lost.")
    sheet = Sheet("Quit?", options, about=" ".join(losses), placeholder="", start=not drafts)
    if losses and not await ui.ask(sheet):
        return
    ui.exit()


def _option(session: Session, snippet: str | None, current: str | None) -> Option:
    state = [session.activity] * (session.activity != "idle") + ["current"] * (session.id == current)
    aside = " · ".join([*state, posixpath.basename(session.project), age(session.times.get("updated", 0))])
    return Option(
        session.id, session.title or "Untitled", snippet if snippet and snippet != session.title else "", aside
    )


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
        return matching(inside, name) if name else [Option((here, True), f"Work in {folder(here)}"), *inside]

    while chosen := await ui.ask(Sheet("Workspace of a new session", search, placeholder="Filter, or type a path")):
        path, done = chosen
        if done:
            return str(path)
    return None
