"""A program that the runtime talks to in lines, such as one that holds a model."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.system.processes import Child, Launcher, SupervisorLostError

# A list of what passes, because a provider's key can be in a variable of any name.
PASSED = (
    *("HOME", "PATH", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONPATH", "PYTHONHOME", "LD_*", "DYLD_*"),
    *("HF_*", "XDG_CACHE_HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "*_CA_BUNDLE"),
    *("MISTRALRS_*", "*_NUM_THREADS", "XDG_RUNTIME_DIR", "PULSE_*", "PIPEWIRE_*", "ALSA_*"),
)
LOG_BYTES = LINE_BYTES = 1024 * 1024


def python_module(name: str) -> list[str]:
    # Without -P, a file in the current folder could stand in for a module.
    return [sys.executable, "-P", "-m", name]


class Worker:
    def __init__(self, child: Child, log: Path) -> None:
        self.log = log
        self._child = child
        self._unread = b""

    @property
    def has_ended(self) -> bool:
        return self._child.supervisor_is_free

    async def send(self, line: bytes) -> None:
        with suppress(BrokenPipeError):  # `receive` notices.
            await self._child.write(line)

    async def receive(self) -> bytes | None:
        """The next line, or None once the program has ended. One that is too long comes in pieces."""
        while b"\n" not in self._unread and len(self._unread) < LINE_BYTES:
            if not (data := await self._child.read()):
                last, self._unread = self._unread, b""
                return last or None
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    async def fate(self) -> str:
        try:
            return f"exit code {(await self._child.wait()).exit_code}"
        except (OSError, SupervisorLostError) as error:
            return str(error) or "killed"


@asynccontextmanager
async def start_worker(launcher: Launcher, argv: Sequence[str], cwd: str, log: Path) -> AsyncIterator[Worker]:
    """Leaving the block ends it, and waits until it is gone. Raises `OSError`."""
    passed = {name: value for name, value in os.environ.items() if any(fnmatchcase(name.upper(), p) for p in PASSED)}
    if list(argv[:3]) == python_module("")[:3]:
        passed = {name: value for name, value in passed.items() if not name.startswith(("PYTHON", "LD_", "DYLD_"))}
        passed |= OWN_PYTHON
    variables = passed | {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "NO_COLOR": "1"}
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        if file.tell() > LOG_BYTES:
            file.truncate(0)
        async with launcher.start(argv, cwd, variables, stdin=True, stderr=file.fileno()) as child:
            yield Worker(child, log)


def take_stdout() -> Callable[[bytes], None]:
    """For the worker's own side. What its libraries print then goes to the log."""
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def write(line: bytes) -> None:
        output.write(line)
        output.flush()

    return write
