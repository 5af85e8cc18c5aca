"""A sub-agent's approvals and questions are asked in its parent's session, which is the one that a host shows."""

from typing import Any

from msgspec.structs import replace

from yuuki_runtime.agent.activity import awaiting_answer
from yuuki_runtime.agent.approvals import Approvals, Asked, Subject
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.protocol.records import Approval, ToolCall

_ANSWER_FIELDS = ("status", "scope", "note", "answer", "unattended")


class Relay(Approvals):
    """Only the parent's record is ever pending, so there is one place to answer. The child keeps a settled copy."""

    def __init__(self, journal: Journal, parent: Journal, asker: Approvals, call: ToolCall) -> None:
        super().__init__(journal, lambda: False)
        self._parent, self._asker, self._call = parent, asker, call

    async def ask(self, asked: Asked, about: Subject | None = None) -> Asked:
        child = self._journal.session
        wording = "reason" if isinstance(asked, Approval) else "text"
        signed: dict[str, Any] = {wording: f"Sub-agent “{child.title}”: {getattr(asked, wording)}"}
        relayed = replace(asked, run_id=self._call.run_id, tool_id=self._call.id, child_id=child.id, **signed)
        try:
            answered = await self._asker.ask(relayed, about)
        finally:
            # The child may be stopped while its parent goes on.
            for pending in awaiting_answer(self._parent):
                if pending.child_id == child.id:
                    self._asker.answer(pending, status="withdrawn")
        answer = {name: getattr(answered, name) for name in _ANSWER_FIELDS if hasattr(answered, name)}
        return self._journal.put(replace(asked, **answer))
