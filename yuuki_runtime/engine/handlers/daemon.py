from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.hosting import Daemon
from yuuki_runtime.protocol.commands import DaemonListen, DaemonStatus
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import DaemonState, Listening


def daemon_of(connection: Connection) -> Daemon:
    if connection.engine.daemon is None:
        raise YuukiError("no_daemon", "This runtime is not the daemon. Start `yuuki connect` in place of `serve`.")
    return connection.engine.daemon


@handles(DaemonStatus)
async def status(connection: Connection, command: DaemonStatus) -> DaemonState:
    return daemon_of(connection).state()


@handles(DaemonListen)
async def listen(connection: Connection, command: DaemonListen) -> Listening:
    return await daemon_of(connection).gateway().listen(command)
