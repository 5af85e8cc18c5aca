"""One dictation, from its start to `idle`. Its helper lives exactly that long."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import anyio
import msgspec
from msgspec.structs import replace

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import SpeechError, SpeechEvent, SpeechFinal, SpeechPartial, SpeechState
from yuuki_runtime.protocol.limits import FIELD_BYTES
from yuuki_runtime.speech.orders import Start, Stop
from yuuki_runtime.speech.spool import Spool
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.workers import Worker, model_worker, start_worker

# A recording that somebody forgot is stopped, and still transcribed.
RECORDING_SECONDS = 600
SILENT_HELPER_SECONDS = 900

_decode = msgspec.json.Decoder(SpeechEvent).decode


class Dictation:
    """With a `spool`, the audio comes from the host, and `order` names that spool's file."""

    def __init__(self, order: Start, spool: Spool | None, tell: Callable[[SpeechEvent], None]) -> None:
        self.id = f"d{os.urandom(8).hex()}"
        self.spool = spool
        self.ended = asyncio.Event()
        self._order, self._send = order, tell
        self._stopped = asyncio.Event()
        self._scope = anyio.CancelScope()
        if order.source == "file" and not spool:
            self._stopped.set()

    @property
    def is_settled(self) -> bool:
        """It is cancelled or has its outcome. Its helper may still be on its way out."""
        return self._scope.cancel_called

    @property
    def is_recording(self) -> bool:
        return not (self._stopped.is_set() or self.is_settled)

    def stop(self) -> None:
        self._stopped.set()

    def cancel(self) -> None:
        self._scope.cancel()

    def settle(self, outcome: SpeechFinal | SpeechError) -> None:
        self._tell(outcome)
        self.cancel()

    async def run(self, helper: Sequence[str], cwd: str, log: Path) -> None:
        try:
            with closing(Launcher()) as launcher, self._scope:
                # The microphone must not open for a dictation that was cancelled before it began.
                await anyio.lowlevel.checkpoint()
                self._tell(SpeechState("recording" if self.spool else "starting"))
                spec = model_worker(helper, cwd, log)
                async with start_worker(launcher, spec) as worker, anyio.create_task_group() as tasks:
                    tasks.start_soon(self._direct, worker)
                    await self._listen(worker)
        except OSError as error:
            self.settle(SpeechError("helper_failed", f"The speech helper could not start: {error}"))
        finally:
            self.cancel()
            # Only now has the audio's reader exited.
            if self.spool:
                self.spool.remove()
            self._send(SpeechState("idle", speech_id=self.id))
            self.ended.set()

    def take(self, data: bytes) -> None:
        assert self.spool
        try:
            self.spool.append(data)
        except YuukiError as error:
            self.settle(SpeechError(error.code, error.message))
            raise

    async def _direct(self, worker: Worker) -> None:
        if not self.spool:
            await worker.send(codec.encode_line(self._order))
        with anyio.move_on_after(RECORDING_SECONDS):
            await self._stopped.wait()
        self._stopped.set()
        if self.spool and not self.spool.size:
            self.settle(SpeechFinal(""))
        elif self.spool:
            self._tell(SpeechState("transcribing"))
            await worker.send(codec.encode_line(self._order))
        elif self._order.source == "microphone":
            await worker.send(codec.encode_line(Stop()))

    async def _listen(self, worker: Worker) -> None:
        while not self.is_settled:
            try:
                with anyio.fail_after(SILENT_HELPER_SECONDS):
                    line = await worker.receive()
                if line is None:
                    raise ValueError(f"ended without a transcript ({await worker.exit_reason()})")
                if line.strip():
                    self._hear(line)
            except (TimeoutError, ValueError) as error:
                what = str(error) or f"said nothing for {SILENT_HELPER_SECONDS} s"
                self.settle(SpeechError("helper_failed", f"The speech helper {what}. Its log is {worker.log}."))

    def _hear(self, line: bytes) -> None:
        if len(line) > FIELD_BYTES:
            raise ValueError(f"printed a line of more than {FIELD_BYTES:,} bytes")
        try:
            event = _decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ValueError(f"printed {line[:80].decode(errors='replace')!r}, which is no event: {error}") from None
        if isinstance(event, SpeechFinal | SpeechError):
            self.settle(event)
        # While the host records, the helper is only getting ready.
        elif isinstance(event, SpeechPartial) or not (event.state == "idle" or (self.spool and self.is_recording)):
            self._tell(event)

    def _tell(self, event: SpeechEvent) -> None:
        if not self.is_settled:
            self._send(replace(event, speech_id=self.id))
