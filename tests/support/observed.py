"""Starts Yuuki and logs the work that it does, an event to a line: `python -m tests.support.observed LOG serve`."""

import gc
import os
import selectors
import sys
import weakref
from importlib.machinery import PathFinder

NETWORK = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")

log = None


def command(path, *arguments):
    return [sys.executable, "-m", __name__, str(path), *arguments]


def serve(path):
    return command(path, "serve")


def events(path):
    return [tuple(line.split(" ", 1)) for line in path.read_text().split("\n")[:-1]]


def note(kind, detail):
    os.write(log, f"{kind} {' '.join(str(detail).split())[:200]}\n".encode())


def before(owner, name, observe):
    original = getattr(owner, name)

    def observed(*arguments, **options):
        observe(*arguments)
        return original(*arguments, **options)

    setattr(owner, name, observed)


def watch_answers(connection):
    before(connection.Connection, "_send", lambda _, answer: note("answer", answer.id))
    before(connection.Connection, "_send", lambda *_: note("room", gc.get_threshold()[0] - gc.get_count()[0]))


def watch_acp_answers(wire):
    before(wire.JsonRpcStdio, "send", lambda _, message: note("answer", message.get("id")))


def watch_statements(database):
    before(database, "_migrate", lambda db, *_: db.set_trace_callback(lambda sql: note("sql", sql)))


def watch_encoding(wire):
    before(wire, "_messages", lambda _, turn: note("encode", type(turn).__name__))


def watch_histories(history):
    before(history.History, "__init__", lambda kept, *_: weakref.finalize(kept, note, "freed", "history"))


def watch_freeing(name):
    def watch(module):
        getattr(module, name).__del__ = lambda _: note("freed", name)

    return watch


def watch_source_reading(inspect):
    before(inspect, "findsource", lambda found: note("source", found))


def watch_looks(_instructions):
    for name in "access", "lstat":
        before(os, name, lambda path, *_: note("look", ascii(path)))


def watch_threads(to_thread):
    before(to_thread, "run_sync", lambda work, *_: note("thread", getattr(getattr(work, "func", work), "__name__", "")))


WATCHES = {
    "anyio.to_thread": watch_threads,
    "yuuki_runtime.extensions.instructions": watch_looks,
    "inspect": watch_source_reading,
    "yuuki_runtime.engine.host_tools": watch_freeing("HostTool"),
    "yuuki_runtime.extensions.mcp.catalogue": watch_freeing("ListedTool"),
    "yuuki_runtime.agent.history": watch_histories,
    "yuuki_runtime.engine.connection": watch_answers,
    "yuuki_runtime.transports.acp.wire": watch_acp_answers,
    "yuuki_runtime.store.database": watch_statements,
    "yuuki_runtime.providers.wires.openai_chat": watch_encoding,
}


class Imports:
    """Each watch is set when Yuuki itself loads the module, so that watching imports nothing."""

    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name, path)
        if spec:
            note("import", name)
        if name not in WATCHES:
            return None
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), WATCHES[name](module))
        return spec


if __name__ == "__main__":
    log = os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    # The collector does not run while Yuuki is idle, so nothing may count on it.
    gc.disable()
    sys.meta_path.insert(0, Imports())
    sys.addaudithook(lambda event, _: event in NETWORK and note("network", event))
    before(selectors.DefaultSelector, "select", lambda _, timeout: note("wait", timeout))

    from yuuki_runtime.cli.main import main

    main()
