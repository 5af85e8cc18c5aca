"""Yuuki's adapter, and its variants: the other modes, every wire, and a built-in provider."""

import os
import subprocess
from pathlib import Path
from typing import Any

from tests.benchmarks.peers.host import CONTEXT, Event, Json, Peer, PeerError, ToolCall

KEY = "sk-made-up-0123456789abcdef0123456789"


def make_repository(folder: Path, files: int) -> None:
    for number in range(files):
        (inner := folder / f"d{number // 20}").mkdir(parents=True, exist_ok=True)
        (inner / f"f{number}.py").write_text("".join(f"value_{number}_{line} = {line}\n" for line in range(100)))
    git = ["git", "-C", folder, "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    for action in ["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"], ["repack", "-adq"]:
        subprocess.run([*git, *action], check=True, env={"PATH": os.environ["PATH"]})


class Yuuki(Peer):
    name = "yuuki"
    title = "`full`, `openai-chat`"
    multi_session = True
    mode = "full"
    model = "mock/mock"
    wire = "openai-chat"
    keyed = False
    files = 0  # with any, the workspace is a git repository of that many
    OPEN = ("queued", "running", "waiting", "cancelling")

    @classmethod
    def version(cls) -> str:
        return next(cls.folder().glob("lib/*/site-packages/yuuki*.dist-info")).stem.split("-")[1]

    def command(self) -> list[str]:
        return [str(self.folder() / "bin/yuuki")]

    def configure(self, resume: str | None) -> tuple[list[str], dict[str, str]]:
        if self.files and not (self.work / ".git").exists():
            make_repository(self.work, self.files)
        lines = [
            f'model = "{self.model}"', f'mode = "{self.mode}"', f"[providers.{self.model.partition('/')[0]}]",
            f'wire = "{self.wire}"', f'base_url = "{self.model_url}"', f"context_window = {CONTEXT}",
            'api_key_env = "MOCK_KEY"' if self.keyed else "",
        ]  # fmt: skip
        self.write_file("yuuki/config.toml", "\n".join(lines))
        env = {"YUUKI_HOME": str(self.home / "yuuki"), "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
        return [*self.command(), "serve"], env | ({"MOCK_KEY": KEY} if self.keyed else {})

    def envelope(self, method: str, params: Json) -> Json:
        return {"op": method, **params}

    def request(self, method: str, **params: Any) -> Json:
        request_id = self.send(method, **params)
        while True:
            at, message = self.receive()
            if message["type"] == "error":
                raise PeerError(f"{method}: {message}")
            if message["type"] == "reply" and message.get("id") == request_id:
                return message
            self.backlog.append((at, message))

    def ready(self) -> None:
        self.request("bootstrap", protocol=1)

    def new_session(self) -> str:
        return str(self.request("session.new", workspace=str(self.work))["result"]["sessionId"])

    def resume(self, session: str) -> list[Json]:
        self.request("session.open", sessionId=session, after=0)
        history = [message for _, message in self.backlog]
        self.backlog.clear()
        return history

    def prompt(self, session: str, text: str) -> None:
        self.send("run.start", sessionId=session, text=text)

    def cancel(self, session: str) -> None:
        self.send("run.cancel", sessionId=session)

    def translate(self, message: Json) -> Event | None:
        match message:
            case {"type": "delta", "field": "text", "sessionId": session, "text": text}:
                return Event("delta", session, text)
            case {"type": "run", "sessionId": session, "status": status} if status not in self.OPEN:
                return Event("end", session, status)
            case {"type": "approval", "status": "pending", "id": approval}:
                self.send("approval.respond", approvalId=approval, allow=True)
        return None

    def shell_call(self, command: str) -> ToolCall:
        return "shell", {"command": command}

    def read_call(self, path: str) -> ToolCall:
        return "read_file", {"path": path}


def variant(title: str, base: type[Yuuki] = Yuuki, **settings: object) -> type[Yuuki]:
    return type("Variant", (base,), {"title": title, **settings})


class Default(Yuuki):
    """As a user has it: the default provider with a key and prices, the default mode, and a repository."""

    title = "`ask`, in git"
    model = "deepseek/deepseek-flash"
    keyed = True
    mode = "ask"
    files = 200


FULL = variant("`full`", model=Default.model, keyed=True)
MODES = {"full": FULL, "ask": Default, "auto": variant("`auto`, in git", Default, mode="auto")}
WIRES = ("openai-chat", "openai-responses", "anthropic", "gemini", "bedrock")
VARIANTS = MODES | {wire: variant(f"`full`, `{wire}`", wire=wire) for wire in WIRES}
