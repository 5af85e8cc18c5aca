"""Runs one hook's command to its end, its timeout or a cancel."""

import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import anyio

from yuuki_runtime.extensions.definitions import Hook, scope_at
from yuuki_runtime.extensions.source import Site
from yuuki_runtime.system.processes import READ_BYTES, SupervisorLostError

# Enough for an `updatedInput` that holds a whole file.
MAX_OUTPUT_BYTES = 8 * 1024 * 1024


class HookError(Exception):
    """The hook gave no answer. The message completes a sentence about it."""


class Finished(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


async def run_hook(hook: Hook, stdin: bytes, site: Site) -> Finished:
    project = scope_at(site).project
    places = {"CLAUDE_PROJECT_DIR": project, "YUUKI_PROJECT_DIR": project}
    places |= {"CLAUDE_PLUGIN_ROOT": hook.plugin_root} if hook.plugin_root else {}
    environment = await site.environment() | places
    # A file, since a hook need not read its input and a pipe would then fill up.
    argv = ["/bin/sh", "-c", 'exec "$@" <&3 3<&-', "hook", *_command_line(hook, places)]
    stdout, stderr = bytearray(), bytearray()
    try:
        with ExitStack() as cleanup, anyio.move_on_after(hook.timeout):
            given = cleanup.enter_context(tempfile.TemporaryFile())
            given.write(stdin)
            given.seek(0)
            errors, errors_end = os.pipe()
            cleanup.callback(os.close, errors)
            cleanup.callback(os.close, errors_end)
            os.set_blocking(errors, False)
            start = site.launcher.start(
                argv, site.session.workspace, environment, stderr=errors_end, extra=given.fileno()
            )
            async with start as child:
                async with anyio.create_task_group() as readers:
                    readers.start_soon(_collect, partial(_read, errors), stderr)
                    await _collect(child.read, stdout)
                    readers.cancel_scope.cancel()
                stderr += _ready(errors)
                exit_code = (await child.wait()).exit_code
            if exit_code is None:
                raise SupervisorLostError
            return Finished(exit_code, *(data.decode("utf-8-sig", "replace").strip() for data in (stdout, stderr)))
    except OSError as error:
        raise HookError(f"could not start: {error.strerror}") from None
    except SupervisorLostError:
        raise HookError("was killed") from None
    raise HookError(f"timed out after {hook.timeout:g} s")


def _command_line(hook: Hook, places: dict[str, str]) -> list[str]:
    if hook.args is None:
        return [shutil.which("bash") or "/bin/sh", "-c", hook.command]
    words = [hook.command, *hook.args]
    for name, path in places.items():
        words = [word.replace(f"${{{name}}}", path) for word in words]
    return words


async def _collect(read: Callable[[], Awaitable[bytes]], into: bytearray) -> None:
    while data := await read():
        into += data[: max(0, MAX_OUTPUT_BYTES - len(into))]


async def _read(descriptor: int) -> bytes:
    await anyio.wait_readable(descriptor)
    return _ready(descriptor)


def _ready(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, READ_BYTES)
    except BlockingIOError:
        return b""
