"""The approvals and questions that are before the editor. Whoever answers first wins, here or in another host."""

import asyncio
import logging

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.acp.calls import Calls
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.permissions import seek_permission
from yuuki_runtime.transports.acp.questions import ask_in_form
from yuuki_runtime.transports.acp.runtime import Json, Runtime


class Asking:
    def __init__(self, runtime: Runtime, editor: Editor, session: Json, calls: Calls) -> None:
        self._runtime, self._editor, self._session, self._calls = runtime, editor, session, calls
        self._pending: dict[str, asyncio.Task[None]] = {}

    def consider(self, asked: Json) -> None:
        if asked["status"] != "pending":
            if task := self._pending.pop(asked["id"], None):
                task.cancel()
                self._calls.release(asked["toolId"])
        elif asked["id"] not in self._pending:
            self._pending[asked["id"]] = asyncio.create_task(self._ask(asked, self._calls.hold(asked["toolId"])))

    def withdraw_all(self) -> None:
        while self._pending:
            self._pending.popitem()[1].cancel()

    async def _ask(self, asked: Json, drawn: Json) -> None:
        runtime, request = self._runtime, self._runtime.client.request
        try:
            if asked["type"] == "question":
                answer = await ask_in_form(runtime, self._editor, asked)
                await request("question.respond", questionId=asked["id"], **answer)
            elif verdict := await seek_permission(runtime, self._editor, asked, drawn, self._session["workspace"]):
                await request("approval.respond", approvalId=asked["id"], **verdict)
            elif not runtime.shared:
                # Nobody else could answer, so the run would wait for ever.
                await request("run.cancel", runId=asked["runId"])
        except YuukiError as error:
            if error.code != "already_settled":
                logging.error("An editor's answer was refused: %s", error.message)
