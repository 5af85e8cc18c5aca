"""An approval as a permission request."""

import os

from acp import RequestError
from acp.schema import AllowedOutcome, RequestPermissionResponse
from pydantic import ValidationError

from yuuki_runtime.system.text import revealed, without_crlf
from yuuki_runtime.transports.acp import diffs
from yuuki_runtime.transports.acp.content import verbatim, whole_text
from yuuki_runtime.transports.acp.drawing import WITHHELD, titled
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.runtime import Json, Runtime

_DENY = "deny"
_CANCELLED = RequestError.request_cancelled().code


async def seek_permission(runtime: Runtime, editor: Editor, approval: Json, drawn: Json, workspace: str) -> Json | None:
    """The fields of `approval.respond`, or None if the editor gave up the turn. Only an offered choice allows."""
    options = [
        {"optionId": scope, "name": revealed(f"Allow {grant}"), "kind": f"allow_{_span(scope)}"}
        for scope, grant in approval["scopes"].items()
    ]
    request = {
        "toolCall": {"toolCallId": approval["toolId"], **await _subject(runtime, approval, drawn, workspace)},
        "options": [*options, {"optionId": _DENY, "name": "Deny", "kind": "reject_once"}],
    }
    try:
        answer = await editor.ask(approval["sessionId"], "session/request_permission", request)
        outcome = RequestPermissionResponse.model_validate(answer).outcome
    except (RequestError, ValidationError) as error:
        if isinstance(error, RequestError) and error.code == _CANCELLED:
            return None
        return {"allow": False, "note": "(Nobody decided this: the editor failed to ask.)"}
    if not isinstance(outcome, AllowedOutcome):
        return None
    return {"allow": True, "scope": outcome.option_id} if outcome.option_id in approval["scopes"] else {"allow": False}


def _span(scope: str) -> str:
    return "once" if scope == "once" else "always"


async def _subject(runtime: Runtime, approval: Json, drawn: Json, workspace: str) -> Json:
    """Drawn from the approval alone, since a sub-agent's has no call in this session."""
    field = next((field for field in ("command", "diff", "url", "text", "path") if approval.get(field)), "reason")
    text = await whole_text(runtime.client, approval, field)
    text = revealed(without_crlf(text) if field == "diff" else text)
    path = os.path.join(workspace, approval["path"]) if approval.get("path") else ""
    content = [verbatim(text)]
    match field:
        case "command":
            title, kind = text, "execute"
        case "diff":
            title, kind = f"Write {path}", "edit"
            content = diffs.excerpts(revealed(path), text) or content
            content += [WITHHELD] if WITHHELD in drawn.get("content", ()) else []
        case "url":
            title, kind = f"Fetch {text}", "fetch"
        case _:
            # An approval does not say whether a path is read or written, and editors may allow reads unasked.
            title, kind = drawn.get("title", text) if "childId" not in approval else approval["reason"], "other"
    return {
        "title": titled(runtime, f"Sub-agent: {title}" if "childId" in approval else title),
        "kind": kind,
        "status": "pending",
        "content": [verbatim(revealed(_why(approval))), *content],
        "locations": [{"path": path}] if path else [],
    }


def _why(approval: Json) -> str:
    lines = [approval["reason"]]
    if approval.get("command"):
        lines.append("It would run in the sandbox." if approval.get("sandboxed") else "It would run with your rights.")
    if risk := approval.get("risk"):
        lines.append(f"A model rates the risk {risk['level']}: {risk['reason']}")
    return "\n".join(lines)
