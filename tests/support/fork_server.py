"""Imports the runtime once, then forks a real process for each `python -m MODULE ...` that it is asked for.

Such a start is about ten times cheaper. It takes one JSON request at a time on the socket that is its stdin.
"""

import gc
import json
import os
import pkgutil
import runpy
import socket
import sys
import traceback
from importlib import import_module

import yuuki_runtime

PRELOADED = ("agent", "engine", "store", "tools", "transports", "policy", "config", "providers.wires")


def become(descriptors, prepare, argv, cwd, env, **options):
    os.setsid()
    for target, source in enumerate(descriptors):
        os.dup2(source, target)
        os.close(source)
    # The server's own streams remember what kind of file they were opened on.
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    prepare(**options)
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__")


def fork(descriptors, prepare, request):
    if not (pid := os.fork()):
        try:
            become(descriptors, prepare, **request)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    for descriptor in descriptors:
        os.close(descriptor)
    return pid


def reap(exits):
    """Says whether a child is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            exits[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def serve(prepare=lambda: None):
    """`prepare` runs in each child, with any further fields of its request."""
    preload()
    link, exits = socket.socket(fileno=0), {}
    while True:
        data, descriptors, _, _ = socket.recv_fds(link, 1 << 16, 3)
        if not data:
            return
        request = json.loads(data)
        if descriptors:
            answer = fork(descriptors, prepare, request)
            exits.pop(answer, None)
        else:
            answer = {"children": reap(exits), "exit": exits.get(request)}
        link.sendall(json.dumps(answer).encode())


def preload():
    sys.modules["httpx._main"] = None
    for name in "httpx", "httpcore", "anyio._backends._asyncio", "yuuki_runtime.cli.process":
        import_module(name)
    for module in pkgutil.walk_packages(yuuki_runtime.__path__, "yuuki_runtime."):
        if module.name.removeprefix("yuuki_runtime.").startswith(PRELOADED):
            import_module(module.name)
    gc.freeze()


if __name__ == "__main__":
    serve()
