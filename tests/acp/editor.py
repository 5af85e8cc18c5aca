"""An editor that drives a real `yuuki acp` with raw JSON-RPC, and checks every line against the SDK's schema."""

import itertools
import json

from acp import schema

from tests.support.home import YUUKI
from tests.support.host import Host

_PARAMS = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "elicitation/create": schema.CreateFormSessionElicitationRequest,
    "$/cancel_request": schema.CancelRequestNotification,
}
_RESULTS = {
    "initialize": schema.InitializeResponse,
    "session/new": schema.NewSessionResponse,
    "session/load": schema.LoadSessionResponse,
    "session/resume": schema.ResumeSessionResponse,
    "session/list": schema.ListSessionsResponse,
    "session/prompt": schema.PromptResponse,
    "session/set_config_option": schema.SetSessionConfigOptionResponse,
}


class Editor(Host):
    """It borrows a host's process handling. A line's `type` is `answer`, an update's kind, or its method."""

    def __init__(self, home, workspace, model, *args):
        super().__init__(home, workspace, model, command=[*YUUKI, "acp", *args])
        self._ids = itertools.count(1)
        self._methods = {}
        self.place = {"cwd": str(workspace), "mcpServers": []}

    def tell(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def send(self, method, **params):
        self._methods[request_id := next(self._ids)] = method
        self.tell(id=request_id, method=method, params=params)
        return request_id

    def answer(self, request_id):
        return self._line(f"an answer to {request_id}", lambda line: line["type"] == "answer", id=request_id)

    def result(self, request_id):
        answer = self.answer(request_id)
        assert "result" in answer, answer
        return answer["result"]

    def request(self, method, **params):
        return self.result(self.send(method, **params))

    def refused(self, method, **params):
        return self.answer(self.send(method, **params))["error"]

    def initialize(self, **capabilities):
        return self.request("initialize", protocolVersion=1, clientCapabilities=capabilities)

    def new_session(self, mode=None, **params):
        created = self.request("session/new", **self.place | params)
        self.session_id = created["sessionId"]
        if mode:
            self.request("session/set_mode", sessionId=self.session_id, modeId=mode)
        return created

    def load(self, session_id):
        self.session_id = session_id
        return self.request("session/load", sessionId=session_id, **self.place)

    def submit(self, *blocks):
        prompt = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        return self.send("session/prompt", sessionId=self.session_id, prompt=prompt)

    def stop_reason(self, request_id):
        return self.result(request_id)["stopReason"]

    def run(self, *blocks):
        return self.stop_reason(self.submit(*blocks))

    def cancel(self):
        self.tell(method="session/cancel", params={"sessionId": self.session_id})

    def permission(self):
        return self.until("session/request_permission")

    def choose(self, asked, option):
        outcome = {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
        self.tell(id=asked["id"], result={"outcome": outcome})

    def text(self, kind="agent_message_chunk"):
        return "".join(line["content"].get("text", "") for line in self.seen(kind, sessionId=self.session_id))

    def calls(self):
        """The session's calls, as their updates leave them."""
        calls = {}
        for line in list(self.lines):
            if line["type"] == "tool_call" and line["sessionId"] == self.session_id:
                assert line["toolCallId"] not in calls
                calls[line["toolCallId"]] = line
            elif line["type"] == "tool_call_update" and line["sessionId"] == self.session_id:
                calls[line["toolCallId"]] = calls[line["toolCallId"]] | line
        return list(calls.values())

    def wait_for(self, what, condition):
        return self._wait(what, condition)

    def stop(self):
        if self.process:
            self.close_stdin()
        super().stop()
        log = self._home.path / "yuuki.log"
        assert not log.exists() or not log.read_text(), log.read_text()

    def _take(self, data):
        try:
            self.lines.append(self._flattened(json.loads(data)))
        except Exception as error:  # Raised again in the test's own thread.
            self._broken = self._broken or f"{error!r} at {data[:500]!r}"

    def _flattened(self, message):
        assert message["jsonrpc"] == "2.0"
        if "method" not in message:
            if "result" in message and (model := _RESULTS.get(self._methods.get(message["id"]))):
                model.model_validate(message["result"])
            return {"type": "answer", **message}
        params = message["params"]
        _PARAMS[message["method"]].model_validate(params)
        if update := params.get("update"):
            return {"type": update["sessionUpdate"], "sessionId": params["sessionId"], **update}
        return {"type": message["method"], "id": message.get("id"), **params}


def shown(call):
    """The text in a call's content."""
    return "\n".join(item["content"].get("text", "") for item in call.get("content", ()) if item["type"] == "content")


def changes(call):
    return [(item["oldText"], item["newText"]) for item in call["content"] if item["type"] == "diff"]
