from yuuki_runtime.agent.journal import now
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.protocol.commands import ApprovalRespond
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval
from yuuki_runtime.protocol.results import Accepted
from yuuki_runtime.store import grants


@handles(ApprovalRespond)
async def respond(connection: Connection, command: ApprovalRespond) -> Accepted:
    sessions = await connection.engine.sessions()
    async with sessions.edit_around(command.approval_id) as (live, journal):
        approval = await journal.still_open(Approval, command.approval_id)
        assert live.runner
        if not command.allow:
            live.runner.approvals.answer(approval, status="denied", note=command.note)
        elif command.scope not in approval.scopes:
            raise YuukiError("invalid_command", f"This approval offers only: {', '.join(approval.scopes)}.")
        else:
            live.runner.approvals.answer(approval, status="allowed", scope=command.scope, note=command.note)
            owner = journal.session.project, journal.session_id if command.scope == "session" else ""
            for grant in approval.grants if command.scope != "once" else ():
                journal.batch().statements.append((grants.SAVE, (*owner, grant.kind, grant.pattern, now())))
        await journal.answer_stored()
    return Accepted()
