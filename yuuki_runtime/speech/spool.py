"""A host's audio, gathered in a temporary file."""

import wave
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.sandbox.scratch import Scratch

MAX_BYTES = 256 * MIB


class Spool:
    """Raw samples become a WAV file. Making one also removes what killed runtimes have left."""

    def __init__(self, parent: Path, sample_rate: int | None) -> None:
        self.size = 0
        with ExitStack() as stack:
            scratch = stack.enter_context(closing(Scratch(str(parent))))
            self.path = f"{scratch.path}/audio{'.wav' if sample_rate else ''}"
            file = stack.enter_context(open(self.path, "xb"))
            self._write: Callable[[bytes], object] = file.write
            if sample_rate:
                samples = stack.enter_context(wave.open(file, "wb"))
                samples.setparams((1, 2, sample_rate, 0, "NONE", ""))
                self._write = samples.writeframes
            self._flush, self._stack = file.flush, stack.pop_all()

    def append(self, data: bytes) -> None:
        if self.size + len(data) > MAX_BYTES:
            raise YuukiError("too_long", f"A dictation may have {MAX_BYTES // MIB} MiB of audio.")
        try:
            self._write(data)
            self._flush()
        except OSError as error:
            raise YuukiError("bad_audio", f"The audio cannot be kept. {os_error_text(error)}") from None
        self.size += len(data)

    def remove(self) -> None:
        with suppress(OSError):
            self._stack.close()
