"""Earlier prompts. They come from the sessions themselves, so no second copy outlives a deleted one."""

from collections.abc import Iterable

from yuuki_runtime.client import Client
from yuuki_runtime.protocol.records import Record, Run

EARLIER_SESSIONS = 5


class PromptHistory:
    def __init__(self) -> None:
        self.loaded = False
        self._prompts: list[str] = []
        self._back = 0

    def add(self, text: str) -> None:
        self._prompts = [text, *(prompt for prompt in self._prompts if prompt != text)]
        self._back = 0

    def is_showing(self, draft: str) -> bool:
        """Only an empty or a recalled draft gives way to another, so that no typing is lost."""
        return not draft or (self._back > 0 and draft == self._prompts[self._back - 1])

    def step(self, draft: str, back: int) -> str | None:
        """None at either end."""
        wanted = (self._back if draft else 0) + back
        if not 0 <= wanted <= len(self._prompts):
            return None
        self._back = wanted
        return self._prompts[wanted - 1] if wanted else ""

    async def load(self, client: Client, workspace: str | None, current: str | None) -> None:
        self.loaded = True
        listed = (await client.list_sessions(workspace=workspace, limit=EARLIER_SESSIONS)).sessions
        for session_id in dict.fromkeys(filter(None, [current, *(session.id for session in listed)])):
            visiting = session_id not in client.open_sessions
            if visiting:
                await client.open_session(session_id)
            self._extend(client.view.records(session_id))
            if visiting:
                await client.close_session(session_id)

    def _extend(self, records: Iterable[Record]) -> None:
        older = [record.text for record in records if isinstance(record, Run) and record.kind == "prompt"]
        self._prompts = list(dict.fromkeys([*self._prompts, *filter(None, reversed(older))]))
