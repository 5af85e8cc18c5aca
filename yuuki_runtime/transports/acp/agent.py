"""The ACP methods that an editor may call."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import acp
from acp.agent.router import build_agent_router
from acp.connection import Connection
from acp.schema import ClientCapabilities, HttpMcpServer, McpServerStdio, SseMcpServer
from pydantic import ValidationError

from yuuki_runtime.language import N_, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.acp.content import prompt_of
from yuuki_runtime.transports.acp.options import config_options, known_models, listed
from yuuki_runtime.transports.acp.peers import INITIALIZED, Editor, EngineClient, Json
from yuuki_runtime.transports.acp.session import EditorSession
from yuuki_runtime.transports.acp.wire import ERROR_CODES, INTERNAL, JsonRpcStdio, invalid

Servers = Sequence[object] | None


class AcpAgent:
    """The SDK's router finds its methods by name, and passes each request's fields."""

    def __init__(self, client: EngineClient, wire: JsonRpcStdio, *, shared: bool) -> None:
        self._connection = Connection(self._handle, wire)
        self._editor, self._request = Editor(self._connection, client, shared=shared), client.request
        # The router answers "method not found" for the methods that are left out.
        self._router = build_agent_router(cast(acp.Agent, self))
        self._sessions: dict[str, EditorSession] = {}
        self._given_servers: set[str] = set()
        client.on_event = self._receive

    async def aclose(self) -> None:
        await self._connection.close()
        for session in self._sessions.values():
            session.close()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        try:
            return await self._router(method, params, is_notification)
        except YuukiError as error:
            # The message goes where editors show it, and our own code into `data`.
            session = {"sessionId": params["sessionId"]} if params and params.get("sessionId") else {}
            code = ERROR_CODES.get(error.code, INTERNAL)
            raise acp.RequestError(code, translated(error), {"code": error.code, **session}) from None

    async def take_greeting(self, params: Json) -> None:
        """Of an `initialize` that has been answered, so a malformed one cannot be refused. It states nothing."""
        with suppress(ValidationError):
            await self._router("initialize", params, False)

    async def initialize(self, client_capabilities: ClientCapabilities | None, **_: Any) -> Json:
        stated = client_capabilities or ClientCapabilities()
        self._editor.shows_notices = bool(stated.session and stated.session.notices)
        self._editor.shows_forms = bool(stated.elicitation and stated.elicitation.form)
        return INITIALIZED

    async def new_session(self, cwd: str, mcp_servers: Servers, **_: Any) -> Json:
        servers = _mcp_definitions(mcp_servers)
        session_id = (await self._request("session.new", workspace=_absolute(cwd)))["sessionId"]
        return {"sessionId": session_id, **await self._open(session_id, cwd, servers, is_new=True)}

    async def load_session(self, session_id: str, cwd: str, mcp_servers: Servers, **_: Any) -> Json:
        return await self._open(session_id, _absolute(cwd), _mcp_definitions(mcp_servers), history=True)

    async def resume_session(self, session_id: str, cwd: str, mcp_servers: Servers, **_: Any) -> Json:
        return await self._open(session_id, _absolute(cwd), _mcp_definitions(mcp_servers))

    async def list_sessions(self, cwd: str | None, cursor: str | None, **_: Any) -> Json:
        try:
            page = await self._request("session.list", workspace=cwd and _absolute(cwd), cursor=cursor)
        except YuukiError as error:
            if error.code == "missing_workspace":
                return {"sessions": []}
            raise
        return {"sessions": [listed(session) for session in page["sessions"]], "nextCursor": page.get("cursor")}

    async def close_session(self, session_id: str, **_: Any) -> None:
        session = self._session(session_id)
        if not self._editor.shared:
            await session.cancel_and_wait()
        await self._forget(session)

    async def delete_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel_and_wait()
        try:
            await self._request("session.delete", sessionId=session_id)
        except YuukiError as error:
            if error.code != "not_found":
                raise
        if session:
            await self._forget(session)

    async def set_session_title(self, session_id: str, title: str, **_: Any) -> Json:
        await self._request("session.update", sessionId=session_id, title=title)
        return {"title": title}

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        session = self._session(session_id)
        await self._request("session.update", sessionId=session_id, mode=mode_id)
        if (mode := session.record["mode"]) != mode_id:
            raise invalid(N_("The project's settings allow no looser mode than {mode}.").format(mode=mode))

    async def set_config_option(self, session_id: str, config_id: str, value: str | bool, **_: Any) -> Json:
        session = self._session(session_id)
        if config_id not in ("mode", "model"):
            raise invalid("The options are `mode` and `model`.")
        await self._request("session.update", sessionId=session_id, **{config_id: value})
        return {"configOptions": config_options(session.record, self._editor.models)}

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> Json:
        return {"stopReason": await self._session(session_id).prompt(prompt_of(prompt))}

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    def leave(self, why: YuukiError | None) -> None:
        for session in self._sessions.values():
            session.leave(why)

    async def _open(
        self, session_id: str, cwd: str, servers: Json, *, history: bool = False, is_new: bool = False
    ) -> Json:
        session = self._sessions.get(session_id)
        if session and not session.is_ready:
            raise YuukiError("busy", N_("The session is being opened."))
        if session:
            _require_folder(session.record, cwd)
        session = self._sessions[session_id] = session or EditorSession(self._editor, session_id)
        try:
            live = await session.subscribe(whole=history or is_new)
            _require_folder(session.record, cwd)
            if live:
                await self._give_servers(session_id, servers)
            self._editor.models = await known_models(self._editor.client)
            return await session.present(history=history, notices=is_new, live=live)
        except BaseException:
            self._sessions.pop(session_id).leave()
            raise

    async def _give_servers(self, session_id: str, servers: Json) -> None:
        if servers or session_id in self._given_servers:
            await self._request("session.update", sessionId=session_id, mcpServers=servers)
            (self._given_servers.add if servers else self._given_servers.discard)(session_id)

    async def _forget(self, session: EditorSession) -> None:
        self._sessions.pop(session.id, None)
        session.leave()
        with suppress(YuukiError):
            await self._request("session.close", sessionId=session.id)

    def _session(self, session_id: str) -> EditorSession:
        if (session := self._sessions.get(session_id)) and session.is_ready:
            return session
        message = N_("The session {session_id!r} is not open. Load it first.")
        raise YuukiError("not_found", message.format(session_id=session_id[:80]))

    def _receive(self, event: Json, line: bytes) -> None:
        if session := self._sessions.get(event.get("sessionId", "")):
            session.receive(event)


def _absolute(cwd: str) -> str:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise invalid("`cwd` must be an absolute path.")
    return cwd


def _require_folder(session: Json, cwd: str) -> None:
    """Or the editor would show one project while the run changes another."""
    if os.path.realpath(cwd) not in (session["workspace"], (session.get("worktree") or {}).get("origin")):
        raise invalid(
            N_("The session works in {workspace}. Open it from there.").format(workspace=session["workspace"])
        )


def _mcp_definitions(servers: Servers) -> Json:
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
                raise invalid(N_("An MCP server must use stdio, http or sse."))
    return defined
