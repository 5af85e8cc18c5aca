from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.protocol.commands import JobStop
from yuuki_runtime.protocol.records import Job, locate
from yuuki_runtime.protocol.results import Accepted


@handles(JobStop)
async def stop(connection: Connection, command: JobStop) -> Accepted:
    sessions = await connection.engine.sessions()
    with sessions.stopping(locate(command.job_id)[0]):
        async with sessions.edit_around(command.job_id) as (live, journal):
            if isinstance(job := journal.open.get(command.job_id), Job) and live.runner:
                live.runner.jobs.stop(job.pos)
            else:
                await journal.find(Job, command.job_id)
    return Accepted()
