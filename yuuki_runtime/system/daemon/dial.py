"""A connection to a home's daemon."""

# The `socket` module would add a third to the start of `yuuki connect`.
import _socket
import os

from yuuki_runtime import __version__
from yuuki_runtime.system.daemon import greeting
from yuuki_runtime.system.daemon.address import DialError as DialError
from yuuki_runtime.system.daemon.address import socket_path

ANSWER_SECONDS = 15
ATTEMPTS = 4


class NotRunningError(DialError):
    pass


def dial(
    data_folder: str, cwd: str, env: dict[str, str], *, start: bool = True, on_purpose: bool = False
) -> tuple[_socket.socket, str]:
    """A blocking socket that is ready for commands, and what the user should be told, if anything.

    With `start`, a daemon is started if there is none, and one of an older version gives way if it is idle.
    Only one that the user starts `on_purpose` takes `env` as its own.
    """
    try:
        path = socket_path(data_folder)
        for _ in range(ATTEMPTS):
            if found := _greet(path, greeting.encode(__version__ if start else "", cwd, env)):
                return found
            from yuuki_runtime.system.daemon.launch import launch, rouse

            if start:
                launch(env, on_purpose)
            elif not rouse(data_folder):
                raise NotRunningError("The daemon is not running. Start it with `yuuki daemon start`.")
    except TimeoutError:
        raise DialError(f"The daemon has not answered for {ANSWER_SECONDS} s. Try `yuuki daemon stop`.") from None
    except OSError as error:
        raise DialError(f"The daemon of {data_folder} cannot be reached: {error.strerror or error}.") from None
    raise DialError(f"The daemon keeps stopping, or does not listen. See {data_folder}/yuuki.log.")


def _greet(path: str, hello: bytes) -> tuple[_socket.socket, str] | None:
    link, answer = _socket.socket(_socket.AF_UNIX), b""
    try:
        # The greeting holds keys, and the data folder may be one that others can write to.
        if os.lstat(path).st_uid != os.getuid():
            raise DialError(f"{path} belongs to another user. Remove it, or use your own YUUKI_HOME.")
        link.connect(path)
        link.settimeout(ANSWER_SECONDS)
        link.sendall(hello)
        while not answer.endswith(b"\n") and (data := link.recv(4096)):
            answer += data
        link.settimeout(None)
    except (FileNotFoundError, ConnectionError):
        pass
    finally:
        if not answer.startswith(greeting.WELCOME):
            link.close()
    text = answer[1:].decode(errors="replace").strip()
    if answer.startswith(greeting.REFUSED):
        raise DialError(text)
    return (link, text) if answer.startswith(greeting.WELCOME) else None
