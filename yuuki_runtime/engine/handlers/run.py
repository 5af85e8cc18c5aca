from functools import partial

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.starting import start_run
from yuuki_runtime.protocol.commands import RunCancel, RunStart, RunSteer
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Run, Steer
from yuuki_runtime.protocol.results import Accepted, RunRef, SteerRef


def _require_text(text: str) -> None:
    if not text or text.isspace():
        raise YuukiError("invalid_command", "`text` is empty.")


@handles(RunStart)
async def start(connection: Connection, command: RunStart) -> RunRef:
    if not command.attachments:
        _require_text(command.text)
    await connection.engine.outfitter()
    from yuuki_runtime.engine.prompts import prompt_task

    return await start_run(connection, partial(prompt_task, connection, command), command)


@handles(RunSteer)
async def steer(connection: Connection, command: RunSteer) -> SteerRef:
    _require_text(command.text)
    sessions = await connection.engine.sessions()
    async with sessions.edit_around(command.run_id) as (_, journal):
        run = await journal.still_open(Run, command.run_id)
        if run.kind != "prompt":
            raise YuukiError("invalid_command", "That run asks no model. Send the text as a new prompt.")
        if run.status == "cancelling":
            raise YuukiError("already_settled", "The run is being cancelled. Send the text as a new prompt.")
        added = journal.put_waiting(Steer(run_id=run.id, status="pending", text=command.text))
    return SteerRef(added.id)


@handles(RunCancel)
async def cancel(connection: Connection, command: RunCancel) -> Accepted:
    session_id = connection.cancel_target(command)
    if session_id is None:
        raise YuukiError("invalid_command", "run.cancel needs a `runId` or a `sessionId`.")
    sessions = await connection.engine.sessions()
    editing = sessions.edit_around(command.run_id) if command.run_id else sessions.edit(session_id)
    with sessions.stopping(session_id):
        async with editing as (live, journal):
            if command.run_id and not isinstance(journal.open.get(command.run_id), Run):
                await journal.find(Run, command.run_id)
            elif live.runner:
                live.runner.cancel(command.run_id)
    return Accepted()
