from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.protocol.commands import GrantList, GrantRevoke
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import Accepted, Grants
from yuuki_runtime.store import grants


@handles(GrantList)
async def list_grants(connection: Connection, command: GrantList) -> Grants:
    sessions = await connection.engine.sessions()
    workspace = command.workspace and resolve_workspace(connection.cwd, command.workspace)
    if command.session_id:
        workspace = (await sessions.stored(command.session_id)).project
    page = await sessions.store.database.run(grants.listed, workspace, command.session_id, command.cursor or 0)
    return Grants(page, int(page[-1].id[1:]) if len(page) == grants.PAGE else None)


@handles(GrantRevoke)
async def revoke(connection: Connection, command: GrantRevoke) -> Accepted:
    database = (await connection.engine.sessions()).store.database
    if not await database.run(grants.revoke, command.grant_id):
        raise YuukiError("not_found", f"There is no grant {command.grant_id!r}.")
    await database.sync()
    return Accepted()
