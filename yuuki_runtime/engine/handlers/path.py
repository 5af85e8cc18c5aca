import asyncio
import os
from pathlib import PurePath

from yuuki_runtime.engine import rights
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.listing import count_fitting
from yuuki_runtime.engine.settings import require_workspace, resolve_workspace
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import PathFind, PathList
from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.results import Folder, FoundPaths
from yuuki_runtime.system.places import within
from yuuki_runtime.tools.search.fuzzy import FRESH_SECONDS, best_paths, forget_listing

_forgetting: asyncio.TimerHandle | None = None


@handles(PathFind, detached=True)
async def find(connection: Connection, command: PathFind) -> FoundPaths:
    if command.session_id:
        workspace = (await (await connection.engine.sessions()).stored(command.session_id)).workspace
    else:
        workspace = resolve_workspace(connection.cwd, command.workspace)
    require_workspace(workspace)
    paths, more = await asyncio.to_thread(best_paths, workspace, command.query, command.limit)
    _forget_listing_later()
    fitting = count_fitting(paths)
    return FoundPaths(paths[:fitting], more or fitting < len(paths))


def _forget_listing_later() -> None:
    """A large workspace's takes tens of megabytes."""
    global _forgetting
    if _forgetting:
        _forgetting.cancel()
    _forgetting = asyncio.get_running_loop().call_later(FRESH_SECONDS, forget_listing)


@handles(PathList, detached=True)
async def list_folders(connection: Connection, command: PathList) -> Folder:
    path = resolve_workspace(connection.cwd, command.path)
    leading = None if connection.admin else await _ways_to_workspaces(connection, path)
    try:
        names = await asyncio.to_thread(_folders_in, path) if leading is None else leading
    except OSError as error:
        raise YuukiError("missing_workspace", f"The folder cannot be listed. {os_error_text(error)}") from None
    fitting = count_fitting(names)
    return Folder(path, None if path == "/" else os.path.dirname(path), names[:fitting], fitting < len(names))


async def _ways_to_workspaces(connection: Connection, path: str) -> list[str] | None:
    """The only names that a device may see in `path`, or None inside one of its workspaces."""
    reachable = await rights.reachable_workspaces(connection)
    if any(within(path, folder) for folder in reachable):
        return None
    if leading := {PurePath(folder).relative_to(path).parts[0] for folder in reachable if within(folder, path)}:
        return sorted(leading, key=str.casefold)
    raise await rights.unreachable(connection, path)


def _folders_in(path: str) -> list[str]:
    with os.scandir(path) as entries:
        names = [x.name for x in entries if os.path.isdir(x) and codec.well_formed(x.name) == x.name]
    return sorted(names, key=lambda name: (name.startswith("."), name.casefold()))
