"""A session's tool calls: how each looks in the editor, and how much of that the editor has been told."""

import asyncio
import os
from collections.abc import Callable

from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol.cuts import cuts_of
from yuuki_runtime.system.text import revealed
from yuuki_runtime.transports.acp.content import (
    diff_blocks,
    first_line,
    image_block,
    in_call,
    prose,
    verbatim,
    whole_object,
)
from yuuki_runtime.transports.acp.peers import Editor, EngineClient, Json

# ACP cannot append to a call's content, so each update repeats the output so far.
REDRAW_SECONDS = 0.1
TITLE_CHARACTERS = 200
MAX_LOCATIONS = 20
WITHHELD = prose(N_("The file exists and is protected, so this shows only the call's own text."))
_STOPPED = N_("Cancelled after it had started. What it had done stays.")
_STATUSES = {"pending": "pending", "waiting": "pending", "running": "in_progress", "succeeded": "completed"}
# By the kind of its display.
_KINDS = {
    **dict.fromkeys(("diff", "excerpt", "info", "image"), "read"),
    **dict.fromkeys(("matches", "files"), "search"),
    **dict.fromkeys(("plan", "agents"), "think"),
}


class ToolCalls:
    """`remind` is given a call's id when it is time to `redraw` it."""

    def __init__(self, editor: Editor, session: Json, remind: Callable[[str], None]) -> None:
        self._editor, self._session, self._remind = editor, session, remind
        self._open: dict[str, Json] = {}
        self._drawn: dict[str, Json] = {}
        self._due: set[str] = set()
        self._held: set[str] = set()

    async def show(self, call: Json) -> None:
        self._open[call["id"]] = call
        await self.redraw(call["id"])

    def append(self, call_id: str, output: str) -> None:
        if call := self._open.get(call_id):
            call["output"] = call.get("output", "") + output
            self._redraw_soon(call_id)

    def hold(self, call_id: str) -> Json:
        """A permission request is drawn in the call's place, and no update may replace what a person is reading."""
        self._held.add(call_id)
        return self._drawn.get(call_id, {})

    def release(self, call_id: str) -> None:
        self._held.discard(call_id)
        if call_id in self._drawn:
            self._drawn[call_id] = {}
            self._redraw_soon(call_id)

    async def redraw(self, call_id: str) -> None:
        self._due.discard(call_id)
        fields = await _draw(self._editor.client, self._open[call_id], self._session["workspace"])
        ended = fields["status"] in ("completed", "failed")
        if call_id in self._held and not ended:
            return
        before = self._drawn.pop(call_id, None)
        if ended:
            del self._open[call_id]
        else:
            self._drawn[call_id] = fields
        known = {} if before is None or call_id in self._held else before
        if changed := {name: value for name, value in fields.items() if value != known.get(name)}:
            kind = "tool_call" if before is None else "tool_call_update"
            await self._editor.update(self._session["id"], kind, toolCallId=call_id, **changed)

    def _redraw_soon(self, call_id: str) -> None:
        if call_id not in self._due:
            self._due.add(call_id)
            asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._remind, call_id)


async def _draw(client: EngineClient, call: Json, workspace: str) -> Json:
    """Every field of an ACP tool call but its id."""
    display = await whole_object(client, call, "display")
    path = os.path.join(workspace, display.get("path", ""))
    title, kind, content, locations = call["title"], _KINDS.get(display.get("kind", ""), "other"), [], []
    match display:
        # A diff that a call only reports has git's header.
        case {"kind": "diff", "diff": diff} if diff.startswith("--- "):
            kind = "edit"
            content, locations = diff_blocks(path, diff), [{"path": path, "line": first_line(diff)}]
            if display.get("withheld"):
                content.append(WITHHELD)
                locations = [{"path": path}]
        case {"kind": "command", "command": command}:
            # Editors draw the title of such a call as a command line.
            title, kind = titled(command), "execute"
        case {"kind": "matches", "matches": matches}:
            locations = [{"path": os.path.join(workspace, x["path"]), "line": x["line"]} for x in matches]
        case {"kind": "excerpt", "firstLine": line}:
            locations = [{"path": path, "line": max(1, line)}]
        case {"kind": "info"}:
            locations = [{"path": path}]
        case {"kind": "image"}:
            # The path of an outside tool's image is only a label.
            content = [in_call(await image_block(client, display))]
        case {"kind": "agents", "agents": agents}:
            content = [verbatim("\n".join(f"{agent['title']}: {agent['status']}" for agent in agents))]
    if call.get("output"):
        content.append(verbatim(call["output"], "diff" if (display.get("kind"), kind) == ("diff", "read") else ""))
    if call.get("ending"):
        content.append(verbatim(call["ending"]))
    if call["status"] == "unknown":
        content.append(prose(N_("It had started, and its outcome is unknown.")))
    return {
        "title": title,
        "kind": kind,
        "status": _STATUSES.get(call["status"], "failed"),
        "content": content,
        "locations": locations[:MAX_LOCATIONS],
        "rawInput": None if cuts_of(call).get("input") else call["input"],
        "_meta": {"yuuki": {"status": call["status"]}},
    }


def as_call(job: Json) -> Json:
    """A background command is drawn as a call of its own, which may stay open after the turn."""
    status = {"running": "running", "exited": "failed" if job.get("exitCode") else "succeeded"}
    display = {"kind": "command", "command": _("In the background: {command}").format(command=job["command"])}
    call = {"title": "", "input": None, "display": display, "status": status.get(job["status"], "cancelled")}
    return job | call | {"ending": None if job["status"] in status else _(_STOPPED)}


def titled(text: str) -> str:
    line = revealed(text[: TITLE_CHARACTERS + 1]).replace("\n", "\\n")
    return line if len(line) <= TITLE_CHARACTERS else f"{line[: TITLE_CHARACTERS - 1]}…"
