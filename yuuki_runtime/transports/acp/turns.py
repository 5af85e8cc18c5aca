"""The prompts that an editor is waiting on. A turn follows one run."""

import asyncio
from collections.abc import Awaitable

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.acp.peers import Json

_STOPS = {"completed": "end_turn", "cancelled": "cancelled"}
_EARLY_STOPS = {"length": "max_tokens", "content_filter": "refusal"}


def ending_of(run: Json) -> str | YuukiError | None:
    """A stop reason or an error, once the run has ended."""
    match run["status"]:
        case "incomplete":
            return _EARLY_STOPS.get(run["reason"], "max_turn_requests")
        case "failed":
            return YuukiError(run["error"]["code"], run["error"]["message"])
        case "interrupted":
            return YuukiError("interrupted", run["ending"])
    return _STOPS.get(run["status"])


class Turns:
    def __init__(self) -> None:
        # The runs whose prompt the editor has drawn itself, until that prompt's message has passed.
        self.typed_here: set[str] = set()
        # Those whose run is not known yet.
        self.starting = Tasks()
        self._endings: dict[str, asyncio.Future[str | YuukiError]] = {}
        self._abandoned: YuukiError | None = None

    def follows(self, run_id: str) -> bool:
        return run_id in self._endings

    async def start(self, accepted: Awaitable[Json], run_id: str | None = None) -> str:
        """`accepted` is the command that starts a run, or that lets the run `run_id` go on."""
        result = await accepted
        if run_id is None:
            self.typed_here.add(run_id := result["runId"])
        self._endings[run_id] = asyncio.get_running_loop().create_future()
        return run_id

    async def all_known(self) -> None:
        """A run's first records come before the reply that says whose run it is."""
        while self.starting:
            await self.starting.wait()

    async def stop_reason(self, run_id: str) -> str:
        try:
            ending = self._abandoned or await self._endings[run_id]
        finally:
            del self._endings[run_id]
        if isinstance(ending, YuukiError):
            raise ending
        return ending

    def end(self, run_id: str, ending: str | YuukiError) -> None:
        if (turn := self._endings.get(run_id)) and not turn.done():
            turn.set_result(ending)

    def fail_all(self, error: YuukiError) -> None:
        for run_id in self._endings:
            self.end(run_id, error)

    def abandon(self, error: YuukiError) -> None:
        """Also for the turns that are still starting."""
        self._abandoned = error
        self.fail_all(error)

    async def all_ended(self) -> None:
        await self.all_known()
        if self._endings:
            await asyncio.wait(self._endings.values())
