"""The one client for worker processes: searches, the keyring, prices, the local model and speech helpers.

`ask_worker` is for a worker that answers once and leaves. `start_worker` is for one that talks in lines.
`KeptWorkers` is for those that a run may need in every round.
"""

import marshal
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from anyio.abc import Process

from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.language import N_, current_language
from yuuki_runtime.system.answering import LENGTH_BYTES
from yuuki_runtime.system.processes import Child, Launcher, ProcessExit, SupervisorLostError
from yuuki_runtime.system.tasks import Tasks

# A list of what passes, because a provider's key can be in a variable of any name.
_FOR_MODELS = (
    *("HOME", "PATH", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONPATH", "PYTHONHOME", "LD_*", "DYLD_*"),
    *("HF_*", "XDG_CACHE_HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "*_CA_BUNDLE"),
    *("MISTRALRS_*", "*_NUM_THREADS", "XDG_RUNTIME_DIR", "PULSE_*", "PIPEWIRE_*", "ALSA_*"),
)
LOG_BYTES = LINE_BYTES = 1024 * 1024
NO_LOG = Path(os.devnull)


class WorkerSpec(NamedTuple):
    """`env` is its whole environment. Its stderr goes to `log`, or with None into its output."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str = "/"
    log: Path | None = NO_LOG


async def ask_worker(
    launcher: Launcher | None, spec: WorkerSpec, request: bytes, seconds: float
) -> tuple[bytes, int | None]:
    """All its output, and its exit code. Raises `TimeoutError`, `OSError` or `SupervisorLostError`."""
    with anyio.fail_after(seconds):
        async with start_worker(launcher, spec) as worker:
            await worker.send(request)
            return await worker.finish()


class WorkerError(Exception):
    """The worker failed. The message is its reason."""


class _NoAnswerError(WorkerError):
    pass


class KeptWorkers:
    """Keeps one idle worker of each program until `release`, since its start takes longer than most of its jobs."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._idle: dict[tuple[str, ...], tuple[Child, AsyncExitStack]] = {}
        self._endings = Tasks()

    async def ask(self, spec: WorkerSpec, request: tuple[object, ...], seconds: float) -> Any:
        """For a program that calls `answer_requests`. A failure or a cancel ends the worker.

        Raises `WorkerError`, `TimeoutError`, `OSError` or `SupervisorLostError`.
        """
        program = tuple(spec.argv)
        with anyio.fail_after(seconds):
            if program in self._idle:
                # Something may have killed it while it waited. No request changes anything, so it can be sent again.
                with suppress(_NoAnswerError, SupervisorLostError):
                    return await self._use(program, *self._idle.pop(program), request)
            ending = AsyncExitStack()
            with _opened(spec.log) as stderr:
                starting = self._launcher.start(spec.argv, spec.cwd, spec.env, stdin=True, stderr=stderr)
                child = await ending.enter_async_context(starting)
            return await self._use(program, child, ending, request)

    async def _use(self, program: tuple[str, ...], child: Child, ending: AsyncExitStack, request: object) -> Any:
        async with ending:
            answer = await _exchange(child, request)
            if program not in self._idle:
                self._launcher.replace_spare()
                self._idle[program] = child, ending.pop_all()
            return answer

    def release(self) -> None:
        for _, ending in self._idle.values():
            self._endings.spawn(ending.aclose())
        self._idle.clear()

    async def aclose(self) -> None:
        self.release()
        await self._endings.wait()


async def _exchange(child: Child, request: Any) -> Any:
    with suppress(BrokenPipeError):  # The reading notices.
        await child.write(marshal.dumps(request))
    output = bytearray()
    while data := await child.read():
        output += data
        if len(output) == LENGTH_BYTES + int.from_bytes(output[:LENGTH_BYTES]):
            return marshal.loads(output[LENGTH_BYTES:])
    if output and output[0]:
        raise WorkerError(output.decode(errors="replace"))
    raise _NoAnswerError(f"The worker ended with status {(await child.wait()).exit_code}.")


@asynccontextmanager
async def start_worker(launcher: Launcher | None, spec: WorkerSpec) -> AsyncIterator["Worker"]:
    """Leaving the block ends it, and waits until it is gone. Raises `OSError`.

    With no `launcher` it has no supervisor. What it starts then outlives it, and it must leave when its stdin ends.
    """
    with _opened(spec.log) as stderr:
        starting: AbstractAsyncContextManager[Child | _Unsupervised]
        if launcher:
            starting = launcher.start(spec.argv, spec.cwd, spec.env, stdin=True, stderr=stderr)
        else:
            starting = _start_unsupervised(spec, stderr)
        async with starting as child:
            yield Worker(child, spec.log)


class Worker:
    def __init__(self, child: "Child | _Unsupervised", log: Path | None) -> None:
        self.log = log
        self._child = child
        self._unread = b""

    @property
    def has_ended(self) -> bool:
        return self._child.has_ended

    async def send(self, data: bytes) -> None:
        with suppress(BrokenPipeError, anyio.BrokenResourceError):  # Whoever reads next notices.
            await self._child.write(data)

    async def receive(self) -> bytes | None:
        """The next line, or None once the program has ended. One that is too long comes in pieces."""
        while b"\n" not in self._unread and len(self._unread) < LINE_BYTES:
            if not (data := await self._child.read()):
                last, self._unread = self._unread, b""
                return last or None
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    async def finish(self) -> tuple[bytes, int | None]:
        """Waits for its end. Returns the rest of its output, and its exit code."""
        pieces, self._unread = [self._unread], b""
        while data := await self._child.read():
            pieces.append(data)
        return b"".join(pieces), (await self._child.wait()).exit_code

    async def exit_reason(self) -> str:
        try:
            return N_("exit code {exit_code}").format(exit_code=(await self._child.wait()).exit_code)
        except (OSError, SupervisorLostError) as error:
            return str(error) or N_("killed")


def python_module(name: str) -> list[str]:
    # Without -P, a file in the current folder could stand in for a module.
    return [sys.executable, "-P", "-m", name]


def model_worker(argv: Sequence[str], cwd: str, log: Path) -> WorkerSpec:
    """For a program that downloads and runs a model, and may use the microphone."""
    env = {name: value for name, value in os.environ.items() if any(fnmatchcase(name.upper(), p) for p in _FOR_MODELS)}
    if list(argv[:3]) == python_module("")[:3]:
        env = {name: value for name, value in env.items() if not name.startswith(("PYTHON", "LD_", "DYLD_"))}
        # It words its own errors and progress, and `LC_ALL` would overrule the language.
        env = {"LC_CTYPE" if name == "LC_ALL" else name: value for name, value in sorted(env.items(), reverse=True)}
        env |= OWN_PYTHON | dict.fromkeys(("LANGUAGE", "LC_MESSAGES"), current_language())
    return WorkerSpec(argv, env | {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "NO_COLOR": "1"}, cwd, log)


def take_stdout() -> Callable[[bytes], None]:
    """For the worker's own side. What its libraries print then goes to the log."""
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def write(line: bytes) -> None:
        output.write(line)
        output.flush()

    return write


@contextmanager
def _opened(log: Path | None) -> Iterator[int | None]:
    if log is None:
        yield None
        return
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        if file.tell() > LOG_BYTES:
            file.truncate(0)
        yield file.fileno()


class _Unsupervised:
    """What a worker needs of a `Child`."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._output = process, process.stdout
        self.write = process.stdin.send

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    async def read(self) -> bytes:
        return await anext(self._output, b"")

    async def wait(self) -> ProcessExit:
        return ProcessExit(await self._process.wait(), 0)


@asynccontextmanager
async def _start_unsupervised(spec: WorkerSpec, stderr: int | None) -> AsyncIterator[_Unsupervised]:
    errors = subprocess.STDOUT if stderr is None else stderr
    process = await anyio.open_process(spec.argv, cwd=spec.cwd, env=spec.env, stderr=errors, start_new_session=True)
    try:
        yield _Unsupervised(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        with anyio.CancelScope(shield=True):
            await process.aclose()
