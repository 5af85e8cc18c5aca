from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.protocol.commands import QuestionRespond
from yuuki_runtime.protocol.records import Question
from yuuki_runtime.protocol.results import Accepted


@handles(QuestionRespond)
async def respond(connection: Connection, command: QuestionRespond) -> Accepted:
    sessions = await connection.engine.sessions()
    async with sessions.edit_around(command.question_id) as (live, journal):
        question = await journal.still_open(Question, command.question_id)
        assert live.runner
        status = "dismissed" if command.answer is None else "answered"
        live.runner.approvals.answer(question, status=status, answer=command.answer)
        await journal.answer_stored()
    return Accepted()
