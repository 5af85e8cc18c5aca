"""Imports the runtime once, then forks a real process for each `python -m` or `python -c` that it is asked for.

Such a start is about ten times cheaper. It takes one JSON request at a time on the socket that is its stdin.
"""

import contextlib
import fcntl
import gc
import json
import os
import pkgutil
import runpy
import socket
import sys
import termios
import traceback
from importlib import import_module

import yuuki_runtime

LIBRARIES = (
    *("httpx", "httpcore", "anyio._backends._asyncio", "yaml", "tree_sitter_bash", "regex"),
    *("concurrent.futures.thread", "encodings.utf_8_sig", "encodings.idna", "urllib.request"),
)
# Each takes a second to import and makes every fork dearer, so a server has only those that its arguments name.
SDKS = ("acp", "mcp")
# A server is the same whether these are installed or not.
EXTRAS = ("huggingface_hub", "mistralrs", "faster_whisper", "numpy", "sounddevice")
# Textual reads the environment when it is imported, and the others are programs of their own.
NOT_PRELOADED = ("terminal", "__main__", "worker", "storage", "pytest_plugin")


def serve(prepare=lambda: None):
    """`prepare` runs in each child, with any further fields of its request."""
    preload()
    link, exits = socket.socket(fileno=0), {}
    while True:
        data, descriptors, _, _ = socket.recv_fds(link, 1 << 16, 4)
        if not data:
            return
        request = json.loads(data)
        if not descriptors:
            answer = {"children": reap(exits), "exit": exits.get(request)}
        elif request.pop("orphan", False):
            answer = fork_orphan(request, descriptors, prepare)
        else:
            exits.pop(answer := fork(request, descriptors, prepare), None)
        for descriptor in descriptors:
            os.close(descriptor)
        link.sendall(json.dumps(answer).encode())


def reap(exits):
    """Says whether a child is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            exits[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def preload():
    gc.disable()
    sys.modules["httpx._main"] = None
    for name in LIBRARIES:
        import_module(name)
    hidden = [name for name in (*SDKS, *EXTRAS) if name not in sys.argv[1:]]
    sys.modules.update(dict.fromkeys(hidden))
    _import_all(yuuki_runtime)
    for name in hidden:
        del sys.modules[name]
    gc.freeze()
    gc.enable()


def _import_all(package):
    for found in pkgutil.iter_modules(package.__path__):
        if found.name not in NOT_PRELOADED:
            with contextlib.suppress(ModuleNotFoundError):  # It needs a hidden library.
                module = import_module(f"{package.__name__}.{found.name}")
                if found.ispkg:
                    _import_all(module)


def fork_orphan(request, descriptors, prepare):
    """Whoever asked is a subreaper meanwhile, and so becomes the parent."""
    told, tell = os.pipe()
    if not (between := os.fork()):
        os.write(tell, b"%d" % fork(request, descriptors, prepare))
        os._exit(0)
    os.close(tell)
    os.waitpid(between, 0)
    with open(told, "rb", buffering=0) as pipe:
        return int(pipe.read(32))


def fork(request, descriptors, prepare):
    if not (pid := os.fork()):
        try:
            _become(descriptors, prepare, **request)
        except SystemExit as leaving:
            sys.stdout.flush()
            os._exit(leaving.code or 0)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    return pid


def _become(descriptors, prepare, argv, cwd, env, new_session=True, **options):
    if new_session:
        os.setsid()
    for terminal in descriptors[3:]:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    for target, source in enumerate(descriptors[:3]):
        os.dup2(source, target)
    os.closerange(3, max(descriptors) + 3)  # The pipe of `fork_orphan` too.
    # The server's own streams remember what kind of file they were opened on.
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    prepare(**options)
    flag, program, *arguments = argv
    sys.argv = [flag, *arguments]
    if flag == "-c":
        exec(program, {"__name__": "__main__"})
    else:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    sys.exit()


if __name__ == "__main__":
    serve()
