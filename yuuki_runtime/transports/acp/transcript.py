"""One session's records and deltas, in order, as the editor's updates."""

from collections.abc import Callable
from functools import partial

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.acp import options, questions
from yuuki_runtime.transports.acp.asking import Asking
from yuuki_runtime.transports.acp.calls import Calls
from yuuki_runtime.transports.acp.drawing import as_call
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.listing import heading
from yuuki_runtime.transports.acp.messages import Messages
from yuuki_runtime.transports.acp.runtime import Json, Runtime
from yuuki_runtime.transports.acp.turns import Turns, ending_of


class Transcript:
    """`session` is the session's record, kept current. An event given to `later` comes back to `show` in its turn."""

    def __init__(
        self,
        runtime: Runtime,
        editor: Editor,
        session: Json,
        models: list[str],
        turns: Turns,
        later: Callable[[Json], None],
    ) -> None:
        self._runtime, self._editor, self._session, self._models, self._turns = runtime, editor, session, models, turns
        self._update = partial(editor.update, session["id"])
        self._calls = Calls(runtime, editor, session, lambda call_id: later({"type": "redraw", "id": call_id}))
        self.messages = Messages(runtime.client, editor, session["id"])
        self.asking = Asking(runtime, editor, session, self._calls)
        # A question that was put as text, and that the next prompt answers.
        self.question: Json | None = None
        self._told = {"mode": session["mode"], "model": session["model"]}
        self._ended_runs: set[str] = set()

    async def show(self, event: Json) -> None:
        match event:
            case {"type": "delta", "field": "output"}:
                self._calls.append(event["id"], event["text"])
            case {"type": "delta"}:
                await self.messages.append(event["id"], event["field"], event["text"])
            case {"type": "redraw"}:
                await self._calls.redraw(event["id"])
            case {"type": "message", "role": "user"}:
                typed_here = event["runId"] in self._turns.typed_here
                self._turns.typed_here.discard(event["runId"])
                await self.messages.from_user(event, typed_here=typed_here)
            case {"type": "message"}:
                await self.messages.from_model(event)
            case {"type": "session", "removed": _}:
                self._turns.fail_all(YuukiError("not_found", "The session was deleted."))
            case {"removed": _}:
                pass
            case {"type": "session"}:
                await self._show_session(event)
            case {"type": "run"}:
                await self._show_run(event)
            case {"type": "tool"}:
                await self._calls.show(event)
            case {"type": "job"}:
                await self._calls.show(as_call(event))
            case {"type": "question"} if not self._editor.shows_forms:
                await self._ask_in_text(event)
            case {"type": "approval" | "question"}:
                self.asking.consider(event)
            case {"type": "plan", "items": items}:
                await self._update("plan", entries=[_entry(item) for item in items])
            case {"type": "notice"}:
                await self.messages.notice(event)
            case {"type": "error"}:
                self._turns.fail_all(YuukiError(event["code"], event["message"]))

    async def _show_session(self, session: Json) -> None:
        told, self._told = self._told, session
        if session["mode"] != told["mode"]:
            await self._update("current_mode_update", currentModeId=session["mode"])
        if (session["mode"], session["model"]) != (told["mode"], told["model"]):
            await self._update("config_option_update", configOptions=options.config_options(session, self._models))
        if session["title"] != told.get("title", ""):
            await self._update("session_info_update", **heading(session))
        if (usage := _usage(session)) and usage != _usage(told):
            await self._update("usage_update", **usage)

    async def _show_run(self, run: Json) -> None:
        ending = ending_of(run)
        if ending is None or run["id"] in self._ended_runs:
            return
        self._ended_runs.add(run["id"])
        # ACP has no stop reason for these, and a run that no turn follows has none at all.
        explained = self._turns.follows(run["id"]) and run.get("reason") not in ("timeout", "no_answer")
        if run.get("kind") == "rewind":
            await self.messages.remark(run["id"], "The session was rewound here.")
        elif not explained and ending != "end_turn" and "running" in run["times"]:
            how = ending.message if isinstance(ending, YuukiError) else run.get("reason")
            await self.messages.remark(run["id"], f"The run ended as {run['status']}" + (f": {how}" if how else "."))
        self._turns.end(run["id"], ending)

    async def _ask_in_text(self, question: Json) -> None:
        is_current = self.question is not None and self.question["id"] == question["id"]
        if question["status"] == "pending" and not is_current:
            self.question = question
            await self.messages.say(question["id"], questions.as_text(self._runtime, question))
            self._turns.end(question["runId"], "end_turn")
        elif question["status"] != "pending" and is_current:
            self.question = None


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
