import contextlib
import socket
import threading

import pytest

from tests.acp.editor import Editor


@pytest.fixture
def spawn_editor(home, workspace, model):
    with contextlib.ExitStack() as cleanup:

        def spawn(*args):
            editor = Editor(home, workspace, model, *args)
            cleanup.callback(editor.stop)
            return editor

        yield spawn


@pytest.fixture
def editor(spawn_editor):
    """Initialized with no capabilities, and in a new session."""
    editor = spawn_editor()
    editor.initialize()
    editor.new_session()
    return editor


@pytest.fixture
def serve_remotely():
    """The definitions of an `http` and an `sse` server on loopback, whose one tool repeats a header."""
    import uvicorn
    from mcp.server.mcpserver import Context, MCPServer

    definitions = []
    with contextlib.ExitStack() as cleanup:
        for kind, path in ("http", "mcp"), ("sse", "sse"):
            remote = MCPServer(kind, log_level="CRITICAL")

            @remote.tool()
            def header(ctx: Context) -> str:
                return ctx.request_context.request.headers["x-origin"]

            listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = remote.sse_app() if kind == "sse" else remote.streamable_http_app()
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0))
            threading.Thread(target=server.run, args=([listener.dup()],), daemon=True).start()
            cleanup.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
            headers = [{"name": "X-Origin", "value": f"from-{kind}"}]
            definitions.append({"type": kind, "name": kind, "url": url, "headers": headers})
        yield definitions
