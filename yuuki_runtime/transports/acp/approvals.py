"""Approvals and questions before the editor. Whoever answers first wins, here or in another host.

An approval is a permission request. A question is a form, or text for an editor that has no forms. It is never a
permission request: an editor that allows everything would answer with the first choice in the user's name.
"""

import asyncio
import logging
import os
from contextlib import suppress

import msgspec
from acp import RequestError
from acp.schema import AllowedOutcome, RequestPermissionResponse
from pydantic import ValidationError

from yuuki_runtime.language import _
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval
from yuuki_runtime.protocol.wording import SCOPES, access_lines, grants_in_words, risk_in_words, where_it_runs
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.acp.calls import WITHHELD, ToolCalls, titled
from yuuki_runtime.transports.acp.content import diff_blocks, verbatim, whole_shown
from yuuki_runtime.transports.acp.peers import Editor, EngineClient, Json

_CANCELLED = RequestError.request_cancelled().code


class PendingApprovals:
    """Cancelling the `tasks` withdraws them all."""

    def __init__(self, editor: Editor, session: Json, calls: ToolCalls, tasks: Tasks) -> None:
        self._editor, self._session, self._calls, self._tasks = editor, session, calls, tasks
        self._pending: dict[str, asyncio.Task[None]] = {}

    def consider(self, asked: Json) -> None:
        if asked["status"] != "pending":
            if task := self._pending.pop(asked["id"], None):
                task.cancel()
                self._calls.release(asked["toolId"])
        elif asked["id"] not in self._pending:
            drawn = self._calls.hold(asked["toolId"])
            self._pending[asked["id"]] = self._tasks.spawn(self._ask(asked, drawn))

    async def _ask(self, asked: Json, drawn: Json) -> None:
        request = self._editor.client.request
        try:
            if asked["type"] == "question":
                answer = await _ask_in_form(self._editor, asked)
                await request("question.respond", questionId=asked["id"], **answer)
            elif verdict := await _seek_permission(self._editor, asked, drawn, self._session["workspace"]):
                await request("approval.respond", approvalId=asked["id"], **verdict)
            elif not self._editor.shared:
                # Nobody else could answer, so the run would wait for ever.
                await request("run.cancel", runId=asked["runId"])
        except YuukiError as error:
            if error.code != "already_settled":
                logging.error("An editor's answer was refused: %s", error.message)


async def _seek_permission(editor: Editor, approval: Json, drawn: Json, workspace: str) -> Json | None:
    """The fields of `approval.respond`, or None if the editor gave up the turn. Only an offered choice allows."""
    choices = _choices(approval)
    options = [
        {"optionId": key, "name": name, "kind": "allow_once" if key == "once" else "allow_always"}
        for key, name in choices.items()
    ]
    request = {
        "toolCall": {"toolCallId": approval["toolId"], **await _subject(editor.client, approval, drawn, workspace)},
        "options": [*options, {"optionId": "deny", "name": _("Deny"), "kind": "reject_once"}],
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
    scope = outcome.option_id.removeprefix("wider-")
    allowed = {"allow": True, "scope": scope, "wider": scope != outcome.option_id or None}
    return allowed if outcome.option_id in choices else {"allow": False}


def _choices(approval: Json) -> dict[str, str]:
    """The name of each, by its id. An editor draws them all, so `user` is offered only once."""
    widely = [scope for scope in approval["scopes"] if scope != "once"] if approval.get("wider") else []
    exactly = [scope for scope in approval["scopes"] if not (widely and scope == "user")]
    return {
        **{scope: _("Allow {scope}").format(scope=_(SCOPES[scope])) for scope in exactly},
        **{f"wider-{scope}": _("Allow similar calls {scope}").format(scope=_(SCOPES[scope])) for scope in widely},
    }


async def _subject(client: EngineClient, approval: Json, drawn: Json, workspace: str) -> Json:
    """Drawn from the approval alone, since a sub-agent's has no call in this session."""
    field = next((field for field in ("command", "diff", "url", "text", "path") if approval.get(field)), "reason")
    text, shown = await whole_shown(client, approval, field), _as_shown(approval)
    path = os.path.join(workspace, approval["path"]) if approval.get("path") else ""
    content = [verbatim(text)]
    match field:
        case "command" if approval.get("url"):
            # An editor that lets every command run has not thereby allowed its connections.
            title, kind = _("Connect to {url}").format(url=shown["url"]), "fetch"
        case "command":
            title, kind = text, "execute"
        case "diff":
            title, kind = _("Write {path}").format(path=path), "edit"
            content = diff_blocks(os.path.join(workspace, shown["path"]), text) or content
            content += [WITHHELD] if WITHHELD in drawn.get("content", ()) else []
        case "url":
            title, kind = _("Fetch {url}").format(url=text), "fetch"
        case _:
            # An approval does not say whether a path is read or written, and editors may allow reads unasked.
            title, kind = drawn.get("title", text) if "childId" not in approval else approval["reason"], "other"
    return {
        "title": titled(_("Sub-agent: {title}").format(title=title) if "childId" in approval else title),
        "kind": kind,
        "status": "pending",
        "content": [verbatim(_why(shown)), *content],
        "locations": [{"path": path}] if path else [],
    }


def _as_shown(asked: Json) -> Json:
    return {**asked, **asked.get("shown", {})}


def _why(approval: Json) -> str:
    record = msgspec.convert(approval, Approval)
    lines = [record.reason, *access_lines(record.access), where_it_runs(record)]
    lines += [risk_in_words(record.risk)] if record.risk else []
    for label, grants in (_("Allowing it from now on covers"), record.grants), (_("Similar calls are"), record.wider):
        lines += [f"{label}: {grants_in_words(grants)}"] if grants else []
    return "\n".join(filter(None, lines))


async def _ask_in_form(editor: Editor, question: Json) -> Json:
    """The fields of `question.respond`."""
    choices = dict(zip(_as_shown(question)["choices"], question["choices"], strict=False))
    properties = {"choice": {"type": "string", "title": _("Choice"), "enum": list(choices)}} if choices else {}
    properties["answer"] = {"type": "string", "title": _("Or your own answer") if choices else _("Answer")}
    form = {
        "mode": "form",
        "toolCallId": question["toolId"],
        "message": _as_shown(question)["text"],
        "requestedSchema": {"type": "object", "properties": properties},
    }
    with suppress(RequestError):
        match await editor.ask(question["sessionId"], "elicitation/create", form):
            case {"action": "accept", "content": dict(filled)}:
                given = (filled.get(name) for name in properties)
                answers = (choices.get(text, text) for text in given if text and isinstance(text, str))
                return {"answer": "\n".join(answers) or None}
    return {}


def question_text(question: Json) -> str:
    question = _as_shown(question)
    choices = "\n".join(f"{number}. {choice}" for number, choice in enumerate(question["choices"], 1))
    return "\n\n".join(filter(None, (question["text"], choices)))
