"""An editor's MCP servers as `mcpServers`."""

from collections.abc import Sequence

from acp.schema import HttpMcpServer, McpServerStdio, SseMcpServer

from yuuki_runtime.transports.acp.errors import invalid
from yuuki_runtime.transports.acp.runtime import Json


def definitions(servers: Sequence[object] | None) -> Json:
    defined: Json = {}
    for server in servers or ():
        match server:
            case McpServerStdio():
                env = {variable.name: variable.value for variable in server.env}
                defined[server.name] = {"command": server.command, "args": server.args, "env": env}
            case HttpMcpServer() | SseMcpServer():
                headers = {header.name: header.value for header in server.headers}
                defined[server.name] = {"type": server.type, "url": server.url, "headers": headers}
            case _:
                raise invalid("An MCP server must use stdio, http or sse.")
    return defined
