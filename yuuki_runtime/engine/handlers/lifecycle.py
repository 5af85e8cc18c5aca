from yuuki_runtime import __version__
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.protocol import limits
from yuuki_runtime.protocol.commands import COMMANDS, PROTOCOL, Bootstrap, Shutdown
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import Accepted, Handshake


@handles(Bootstrap)
async def bootstrap(connection: Connection, command: Bootstrap) -> Handshake:
    if command.protocol != PROTOCOL:
        raise YuukiError("unsupported_protocol", f"That protocol is not supported. Supported versions: {PROTOCOL}.")
    connection.attended = command.attended
    connection.engine.deny_if_unattended()
    return Handshake(PROTOCOL, __version__, _capabilities(connection), limits.ANNOUNCED)


def _capabilities(connection: Connection) -> list[str]:
    if not connection.admin:
        from yuuki_runtime.engine.rights import OPEN_TO_ALL

        return [op for op in COMMANDS if op in OPEN_TO_ALL]
    return list(filter(connection.engine.offers, COMMANDS))


@handles(Shutdown)
async def shutdown(connection: Connection, command: Shutdown) -> Accepted:
    engine = connection.engine
    connection.cancel_dictation()
    if engine.daemon:
        connection.leaving = True
    else:
        engine.stopping = True
        for runner in engine.runners():
            runner.cancel()
        await engine.idle()
    connection.end_input()
    return Accepted()
