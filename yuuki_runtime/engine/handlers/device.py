from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.handlers.daemon import daemon_of
from yuuki_runtime.engine.hosting import Surroundings
from yuuki_runtime.protocol.commands import DeviceList, DevicePair, DeviceRevoke
from yuuki_runtime.protocol.results import Accepted, Devices, Pairing


@handles(DevicePair)
async def pair(connection: Connection, command: DevicePair) -> Pairing:
    return await daemon_of(connection).gateway().pair(command, Surroundings(connection.cwd, connection.variables))


@handles(DeviceList)
async def list_devices(connection: Connection, command: DeviceList) -> Devices:
    return Devices(await daemon_of(connection).gateway().devices())


@handles(DeviceRevoke)
async def revoke(connection: Connection, command: DeviceRevoke) -> Accepted:
    await daemon_of(connection).gateway().revoke(command.device_id)
    return Accepted()
