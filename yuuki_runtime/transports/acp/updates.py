"""One session's records and deltas, in order, as the editor's updates."""

from collections.abc import Callable
from functools import partial

from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import FIELD_BYTES
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.acp.approvals import PendingApprovals, question_text
from yuuki_runtime.transports.acp.calls import ToolCalls, as_call
from yuuki_runtime.transports.acp.content import image_block, text_block, whole_text
from yuuki_runtime.transports.acp.options import config_options, heading
from yuuki_runtime.transports.acp.peers import Editor, Json
from yuuki_runtime.transports.acp.turns import Turns, ending_of

OPEN_STATUSES = ("queued", "streaming", "pending", "waiting", "running", "cancelling")
_CHUNKS = {"reasoning": "agent_thought_chunk", "text": "agent_message_chunk", "refusal": "agent_message_chunk"}
_WARNINGS = ("retry", "extension", "budget", "settings")


class SessionUpdates:
    """`session` is the session's record, kept current. An event given to `later` comes back to `show` in its turn."""

    def __init__(
        self, editor: Editor, session: Json, turns: Turns, tasks: Tasks, later: Callable[[Json], None]
    ) -> None:
        self._editor, self._turns = editor, turns
        self._update = partial(editor.update, session["id"])
        self._calls = ToolCalls(editor, session, lambda call_id: later({"type": "redraw", "id": call_id}))
        self._approvals = PendingApprovals(editor, session, self._calls, tasks)
        self.messages = _Messages(editor, session["id"])
        # A question that was put as text, and that the next prompt answers.
        self.question: Json | None = None
        self._told = {"mode": session["mode"], "model": session["model"]}
        self._ended: set[str] = set()

    async def show(self, event: Json) -> None:
        match event:
            case {"type": "session", "removed": _}:
                self._turns.fail_all(YuukiError("not_found", N_("The session was deleted.")))
            case {"type": "message", "removed": "retried"}:
                await self.messages.discard(event["id"])
            # The editor can take nothing back, and has been told of the ending.
            case _ if "removed" in event or event.get("id") in self._ended:
                return
            case {"type": "delta", "field": "output"}:
                self._calls.append(event["id"], event["text"])
            case {"type": "delta"}:
                await self.messages.append(event["id"], event["field"], event["text"])
            case {"type": "redraw"}:
                await self._calls.redraw(event["id"])
            case {"type": "message", "role": "user"}:
                if event["runId"] not in self._turns.typed_here:
                    await self.messages.from_user(event)
                self._turns.typed_here.discard(event["runId"])
            case {"type": "message"}:
                await self.messages.from_model(event)
            case {"type": "session"}:
                await self._show_session(event)
            case {"type": "run"} if ending := ending_of(event):
                await self._end_run(event, ending)
            case {"type": "tool"}:
                await self._calls.show(event)
            case {"type": "job"}:
                await self._calls.show(as_call(event))
            case {"type": "question"} if not self._editor.shows_forms:
                await self._ask_in_text(event)
            case {"type": "approval" | "question"}:
                self._approvals.consider(event)
            case {"type": "plan", "items": items}:
                await self._update("plan", entries=[_entry(item) for item in items])
            case {"type": "rewind"}:
                await self.messages.remark(event["id"], _rewound(event))
            case {"type": "notice"}:
                await self.messages.notice(event)
            case {"type": "error"}:
                self._turns.fail_all(YuukiError(event["code"], event["message"]))
        if "status" in event and event["status"] not in OPEN_STATUSES:
            self._ended.add(event["id"])

    async def _show_session(self, session: Json) -> None:
        told, self._told = self._told, session
        if session["mode"] != told["mode"]:
            await self._update("current_mode_update", currentModeId=session["mode"])
        if (session["mode"], session["model"]) != (told["mode"], told["model"]):
            await self._update("config_option_update", configOptions=config_options(session, self._editor.models))
        if session["title"] != told.get("title", ""):
            await self._update("session_info_update", **heading(session))
        if (usage := _usage(session)) and usage != _usage(told):
            await self._update("usage_update", **usage)

    async def _end_run(self, run: Json, ending: str | YuukiError) -> None:
        # ACP has no stop reason for these, and a run that no turn follows has none at all.
        explained = self._turns.follows(run["id"]) and run.get("reason") not in ("timeout", "no_answer", "repeating")
        if not explained and ending != "end_turn" and "running" in run["times"]:
            await self.messages.remark(run["id"], run["ending"])
        self._turns.end(run["id"], ending)

    async def _ask_in_text(self, question: Json) -> None:
        is_current = self.question is not None and self.question["id"] == question["id"]
        if question["status"] == "pending" and not is_current:
            self.question = question
            await self.messages.say(question["id"], question_text(question))
            self._turns.end(question["runId"], "end_turn")
        elif question["status"] != "pending" and is_current:
            self.question = None


def _rewound(rewind: Json) -> str:
    """It gives counts and no names, which an editor would read as Markdown."""
    outcome = rewind["outcome"]
    with_chat = _("The session was") if rewind["files"] else _("Only the chat was")
    left = {
        _("Files kept, as they may be your own changes"): len(outcome.get("uncertain", ())),
        _("Files kept, as someone else changed them too"): len(outcome["conflicts"]),
        _("Files or commands not undone"): len(outcome["notUndone"]),
    }
    counted = _("{heading}: {count} or more.") if outcome["omitted"] else _("{heading}: {count}.")
    counts = [counted.format(heading=heading, count=count) for heading, count in left.items() if count]
    done = _("{what} rewound here, in part.") if counts else _("{what} rewound here.")
    return " ".join([done.format(what=with_chat if rewind["chat"] else _("The files were")), *counts])


def _entry(item: Json) -> Json:
    status = "completed" if item["status"] == "done" else item["status"]
    return {"content": item["text"], "priority": "medium", "status": status}


def _usage(session: Json) -> Json | None:
    """ACP has no way to leave out the window's size, so none is made up. Nor can it mark a cost as partial."""
    context, spent = session.get("context") or {}, session.get("usage") or {}
    cost = None if spent.get("unpriced") or spent.get("unreported") else spent.get("cost")
    if context.get("tokens") is None or not context.get("window"):
        return None
    usage = {"used": context["tokens"], "size": context["window"]}
    return usage if cost is None else usage | {"cost": {"amount": cost, "currency": "USD"}}


class _Messages:
    """A session's text. ACP can only append to it, so what cannot be taken back is explained."""

    def __init__(self, editor: Editor, session_id: str) -> None:
        self._editor, self._update = editor, partial(editor.update, session_id)
        # How many characters of each field of a streaming message the editor has.
        self._streaming: dict[str, dict[str, int]] = {}
        self._unfinished: str | None = None
        self._noticed: dict[str, str] = {}

    async def append(self, message_id: str, field: str, text: str) -> None:
        if (sent := self._streaming.get(message_id)) is not None and field in sent:
            sent[field] += len(text)
            await self._write(_CHUNKS[field], message_id, text)

    async def discard(self, message_id: str) -> None:
        if any(self._streaming.pop(message_id, {}).values()) or self._unfinished == message_id:
            self._unfinished = None
            await self.remark(f"{message_id}-retried", _("The attempt above broke off and is discarded."))

    async def from_model(self, message: Json) -> None:
        message_id, ended = message["id"], message["status"] != "streaming"
        sent = self._streaming.setdefault(message_id, dict.fromkeys(_CHUNKS, 0))
        for field in _CHUNKS:
            text = await whole_text(self._editor.client, message, field) if ended else message.get(field) or ""
            await self.append(message_id, field, text[sent[field] :])
        if ended:
            del self._streaming[message_id]
            self._unfinished = message_id if message["status"] == "partial" and any(sent.values()) else None

    async def from_user(self, message: Json) -> None:
        await self._write("user_message_chunk", message["id"], await whole_text(self._editor.client, message, "text"))
        for attached in message.get("attachments", ()):
            block = text_block(_("\n\n[Attached file: {name}]").format(name=attached["name"]))
            if attached.get("artifactId"):
                block = await image_block(self._editor.client, attached)
            await self._update("user_message_chunk", messageId=message["id"], content=block)

    async def notice(self, notice: Json) -> None:
        text = notice["text"]
        if not text or self._noticed.get(notice["id"]) == text:
            return
        self._noticed[notice["id"]] = text
        if self._editor.shows_notices:
            await self._update("notice", severity="warning" if notice["kind"] in _WARNINGS else "info", title=text)
        else:
            await self.remark(notice["id"], text)

    async def remark(self, remark_id: str, text: str) -> None:
        """Yuuki's own words, set apart from the model's."""
        await self.say(remark_id, "> Yuuki: " + translated(text).replace("\n", "\n> "))

    async def say(self, message_id: str, text: str) -> None:
        await self._write("agent_message_chunk", message_id, f"\n\n{text}\n\n")

    async def _write(self, kind: str, message_id: str, text: str) -> None:
        for start in range(0, len(text), FIELD_BYTES):
            await self._update(kind, messageId=message_id, content=text_block(text[start : start + FIELD_BYTES]))
