"""Puts an extension's question to the user, as part of the session's active run."""

import anyio

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import awaiting_answer
from yuuki_runtime.engine.session import Session
from yuuki_runtime.protocol.records import Question, ToolCall


async def ask_user(session: Session, journal: Journal, text: str, choices: list[str]) -> str | None:
    """None if they dismiss it, if nobody is there, or if no run is active."""
    if not ((runner := session.runner) and runner.active):
        return None
    call = next((call.id for call in journal.open_of(ToolCall) if call.status == "running"), None)
    question = Question(run_id=runner.active.id, tool_id=call, status="pending", text=text, choices=choices)
    try:
        return (await runner.approvals.ask(question)).answer
    except anyio.get_cancelled_exc_class():
        # A run that is stopped settles its questions itself, by how it ends.
        if not runner.stopped_as:
            for pending in awaiting_answer(journal):
                if isinstance(pending, Question) and (pending.tool_id, pending.text) == (call, text):
                    runner.approvals.answer(pending, status="withdrawn")
        raise
