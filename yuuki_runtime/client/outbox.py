"""Keeps each prompt until the runtime has it, in order, and across restarts of the program."""

import asyncio
import base64
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, field

from yuuki_runtime.client.client import Client
from yuuki_runtime.client.events import Restored
from yuuki_runtime.client.requests import Event
from yuuki_runtime.config.files import replace_file
from yuuki_runtime.language import N_, translated
from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.records import Run
from yuuki_runtime.system.locks import FileOwner
from yuuki_runtime.system.tasks import Tasks

FRESH_SECONDS = 3600
RETRY_SECONDS = 1
_NO_VERDICT = "disconnected", "answer_lost", "shutting_down"


class Prompt(Struct, kw_only=True):
    """`new_session` has the fields of `session.new`. Prompts that share its `key` share the session.

    `waiting` was never sent, `sending` may have arrived, `recalling` waits to hear, and `returned` will never run.
    """

    text: str
    attachments: list[Any] = []
    session_id: str | None = None
    new_session: dict[str, Any] | None = None
    if_busy: Literal["queue", "steer"] = "queue"
    key: str = ""
    created: float = field(default_factory=time.time)
    state: Literal["waiting", "sending", "recalling", "returned", "delivered"] = "waiting"
    error: dict[str, str] | None = None


class Outbox:
    """Use it in `async with`. `check` runs before each attempt, and raises a `YuukiError` to refuse the prompt.

    `problem` says why the prompts could not be written to `folder`, while that is so. They are sent all the same.
    """

    def __init__(
        self,
        client: Client,
        folder: Path | None = None,
        *,
        on_change: Callable[[Prompt], None] = lambda prompt: None,
        check: Callable[[Prompt], Awaitable[None]] | None = None,
    ) -> None:
        self.prompts: list[Prompt] = []
        self.problem = ""
        self._client, self._on_change, self._check = client, on_change, check
        self._owner = FileOwner(folder) if folder else None
        self._keys: set[str] = set()
        self._wanted = asyncio.Event()
        self._tasks = Tasks()

    async def __aenter__(self) -> Self:
        if self._owner:
            try:
                self._take_over(self._owner)
            except OSError as error:
                self.problem = os_error_text(error)
        self._tasks.spawn(self._work())
        self._tasks.spawn(self._wake_when_restored())
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._tasks.aclose()
        if self._owner:
            self._owner.close()

    def add(self, prompt: Prompt) -> Prompt:
        """Stores it and returns at once. Text with a leading `!` is a shell command."""
        prompt.key = prompt.key or uuid.uuid4().hex
        self._keys.add(prompt.key)
        self.prompts.append(prompt)
        self._changed(prompt)
        return prompt

    def take_back(self, key: str) -> None:
        """It ends as `returned`, unless the runtime already has it. If it was ever sent, that takes a connection."""
        for prompt in [each for each in self.prompts if each.key == key]:
            self._recall(prompt)

    def remove(self, key: str) -> None:
        """Forgets a prompt that was returned."""
        self.prompts = [each for each in self.prompts if each.key != key or each.state != "returned"]
        self._save()

    def sent_here(self, key: str | None) -> bool:
        return key in self._keys

    async def restore(self, record: Event) -> Prompt:
        """Lists a run or steer that was handed back, withdrawn or rewound as `returned`, whole.

        A runtime that stops hands prompts back as its last act, so this may have to wait for the next one.
        """
        while True:
            try:
                return self.add(await self._read_whole(record))
            except YuukiError as error:
                if error.code not in _NO_VERDICT or self._client.state == "closed":
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    async def _read_whole(self, record: Event) -> Prompt:
        text, files = await self._client.whole_field(record, "text"), []
        for each in record.get("attachments", []):
            if each.get("artifactId"):
                data = await self._client.read_artifact(each["artifactId"])
                files.append({"name": each["name"], "data": base64.b64encode(data).decode()})
        return Prompt(text=text, attachments=files, session_id=record["sessionId"], state="returned")

    async def _wake_when_restored(self) -> None:
        with self._client.events() as events:
            async for event in events:
                if isinstance(event, Restored):
                    self._wanted.set()

    async def _work(self) -> None:
        while True:
            self._wanted.clear()
            prompt = next((each for each in self.prompts if each.state != "returned"), None)
            if prompt is None or self._client.state != "connected":
                await self._wanted.wait()
                continue
            try:
                await (self._ask_whether_it_arrived if prompt.state == "recalling" else self._send)(prompt)
            except YuukiError:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wanted.wait(), RETRY_SECONDS)

    async def _send(self, prompt: Prompt) -> None:
        try:
            if time.time() - prompt.created > FRESH_SECONDS:
                raise YuukiError("expired", N_("It waited for more than an hour, so it was not sent unasked."))
            if self._check:
                await self._check(prompt)
            if prompt.state not in ("waiting", "sending"):
                return
            prompt.state = "sending"
            self._changed(prompt)
            if not prompt.session_id:
                session_id = await self._new_session(prompt)
                if prompt.state != "sending":
                    return
                prompt.session_id = session_id
                self._changed(prompt)
            await self._transmit(prompt)
        except YuukiError as error:
            if error.code in _NO_VERDICT:
                raise
            self._recall(prompt, {"code": error.code, "message": translated(error)})
        else:
            self._delivered(prompt)

    async def _new_session(self, prompt: Prompt) -> str:
        """The key makes the session once, so asking again finds the one whose reply was lost."""
        fields = {"key": prompt.key} | (prompt.new_session or {})
        return str((await self._client.request_once("session.new", **fields))["sessionId"])

    async def _transmit(self, prompt: Prompt) -> None:
        fields: Event = {"sessionId": prompt.session_id, "key": prompt.key}
        if not prompt.text.startswith("!"):
            fields |= {"text": prompt.text, "attachments": prompt.attachments or None, "ifBusy": prompt.if_busy}
            await self._client.request_once("run.start", **fields)
        elif prompt.attachments:
            raise YuukiError("bad_attachment", N_("A ! command takes no attachments."))
        else:
            await self._client.request_once("tool.call", command=prompt.text[1:].strip(), **fields)

    def _recall(self, prompt: Prompt, error: dict[str, str] | None = None) -> None:
        """Also after a refusal, since an earlier copy may have arrived or may still be on its way."""
        prompt.error = prompt.error or error
        if prompt.state == "waiting":
            self._returned(prompt)
        elif prompt.state == "sending":
            prompt.state = "recalling"
            self._changed(prompt)

    async def _ask_whether_it_arrived(self, prompt: Prompt) -> None:
        if not prompt.session_id:
            try:
                await self._discard_if_empty(await self._new_session(prompt))
            except YuukiError as error:
                if error.code in _NO_VERDICT:
                    raise
            return self._returned(prompt)
        try:
            recalled = await self._client.request_once("prompt.recall", sessionId=prompt.session_id, key=prompt.key)
            if recalled.get("recordId"):
                return self._delivered(prompt)
        except YuukiError as error:
            if error.code == "not_found":
                prompt.session_id = None
            elif not prompt.error or error.code in _NO_VERDICT:
                raise
        if prompt.new_session is not None and prompt.session_id and await self._discard_if_empty(prompt.session_id):
            prompt.session_id = None
        return self._returned(prompt)

    async def _discard_if_empty(self, session_id: str) -> bool:
        with suppress(YuukiError):
            await self._client.open_session(session_id)
            if not any(isinstance(record, Run) for record in self._client.view.records(session_id)):
                await self._client.request("session.delete", sessionId=session_id)
                return True
        return False

    def _returned(self, prompt: Prompt) -> None:
        # Those after a refused one may build on it.
        later = self.prompts[self.prompts.index(prompt) + 1 :] if prompt.error else []
        prompt.state = "returned"
        self._changed(prompt)
        for each in later:
            if _place(each) == _place(prompt):
                self._recall(each)

    def _delivered(self, prompt: Prompt) -> None:
        self.prompts.remove(prompt)
        prompt.state, prompt.error = "delivered", None
        self._changed(prompt)

    def _changed(self, prompt: Prompt) -> None:
        self._save()
        self._wanted.set()
        self._on_change(prompt)

    def _save(self) -> None:
        if not self._owner:
            return
        try:
            path = self._owner.own_file()
            if self.prompts:
                replace_file(path, msgspec.json.encode(self.prompts))
            else:
                path.unlink(missing_ok=True)
            self.problem = ""
        except OSError as error:
            self.problem = os_error_text(error)

    def _take_over(self, owner: FileOwner) -> None:
        for path in owner.take_over():
            with suppress(msgspec.DecodeError):
                left = msgspec.json.decode(path.read_bytes(), type=list[Prompt])
                self.prompts += [each for each in left if each.key not in self._keys]
                self._keys.update(each.key for each in left)
                self._save()
                if not self.problem:
                    path.unlink()


def _place(prompt: Prompt) -> str | None:
    return (prompt.new_session or {}).get("key") or prompt.session_id
