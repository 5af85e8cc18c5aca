"""The supervisor: a small process that runs one command at a time and leaves none of its descendants behind.

It talks to the runtime over the socket on its stdin. A request is a length, a marshalled (argv, cwd, env, stubs,
awaited, whether stdin becomes its controlling terminal, last resort, trace),
and the command's descriptors, from stdin up. `STOP` ends the command early. So does the end of the
socket, which is how the runtime's death arrives. The answer, sent once every descendant is gone, is a length and a
marshalled (exit code or None, how many processes had to be ended, errno if it could not start, trace, time).

It runs as a script without site-packages and imports little, to start quickly and stay small.
"""

import marshal
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable

# Importing `typing` would slow the start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from yuuki_runtime.system.tracing import TraceAnswer, Tracer, TraceRequest

STOP = b"\xff\xff\xff\xff"
RUNTIME = 0
GRACE_SECONDS = 0.25
KILL_SECONDS = 2.0
POLL_SECONDS = 0.02
# So many reports of children are taken at once, so that a busy traced tree cannot keep a `STOP` waiting.
REPORTS = 200
SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish"}
# The sandbox's own processes are nothing that a command has left running.
SANDBOX = "bwrap"
PR_SET_CHILD_SUBREAPER = 36
# From macOS's <sys/proc_info.h> and <sys/proc.h>. Of the structure, only the parent, the status and the name are read.
PROC_PIDT_SHORTBSDINFO, PROC_BSDSHORTINFO, SSTOP, SZOMB = 13, "4xI4xI16s32x", 4, 5
HAS_PROC = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def read_proc(path: str) -> str:
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def children_from_proc(pid: int) -> list[tuple[int, str]]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    pids = [child for thread in threads for child in read_proc(f"{pid}/task/{thread}/children").split()]
    return [(int(child), read_proc(f"{child}/comm").strip()) for child in pids]


def process_table() -> list[tuple[int, int, str]]:
    """Each living process's pid, parent and program name."""
    if sys.platform == "darwin":
        return table_from_libproc()
    stats = (read_proc(f"{pid}/stat").rpartition(") ") for pid in os.listdir("/proc") if pid.isdigit())
    rows = [[*rest.split()[:2], *head.split(" (", 1)] for head, _, rest in stats if head]
    return [(int(pid), int(parent), os.path.basename(name)) for state, parent, pid, name in rows if state[0] != "Z"]


def table_from_libproc() -> list[tuple[int, int, str]]:
    import ctypes

    system = ctypes.CDLL(None)
    # Without a buffer it only counts. More processes may start meanwhile.
    pids = (ctypes.c_int * (2 * system.proc_listallpids(None, 0)))()
    # Pid 0 is the kernel. To `getsid` and `kill` it would mean the caller.
    rows = rows_from_libproc([pid for pid in pids[: system.proc_listallpids(pids, ctypes.sizeof(pids))] if pid])
    return [(pid, parent, name) for pid, parent, status, name in rows if status != SZOMB]


def rows_from_libproc(pids: list[int]) -> list[tuple[int, int, int, str]]:
    """The pid, parent, status and name of those that still exist."""
    import ctypes
    import struct

    system, rows = ctypes.CDLL(None), []
    info = ctypes.create_string_buffer(size := struct.calcsize(PROC_BSDSHORTINFO))
    for pid in pids:
        if system.proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, ctypes.c_uint64(0), info, size) == size:
            parent, status, name = struct.unpack(PROC_BSDSHORTINFO, info.raw)
            rows.append((pid, parent, status, os.fsdecode(name.partition(b"\0")[0])))
    return rows


def is_suspended(pid: int) -> bool:
    if sys.platform == "darwin":
        return any(status == SSTOP for _, _, status, _ in rows_from_libproc([pid]))
    return read_proc(f"{pid}/stat").rpartition(") ")[2].startswith("T")


def session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def supervised_by(supervisor: int, known: set[int]) -> list[tuple[int, str]]:
    """The other processes of a supervisor's session, and their descendants: all that can be traced without a subreaper.

    Those `known` from an earlier look count too, since the parent that they were traced by may have died since.
    """
    sessions = {supervisor, *known}
    others = (row for row in process_table() if row[0] != supervisor)
    table = [(pid, parent, name, pid in known or session_of(pid) in sessions) for pid, parent, name in others]
    found = [(pid, name) for pid, _, name, inside in table if inside]
    for ancestor, _ in found:
        found += [(pid, name) for pid, parent, name, inside in table if parent == ancestor and not inside]
    return found


def descendants(known: set[int]) -> list[tuple[int, str]]:
    """Each pid and program name."""
    if not HAS_PROC:
        return supervised_by(os.getpid(), known)
    found = children_from_proc(os.getpid())
    for pid, _ in found:
        found += children_from_proc(pid)
    return found


def end_abandoned(supervisor: int) -> None:
    """For the runtime to call when a supervisor has been killed."""
    killed: set[int] = set()
    deadline = time.monotonic() + KILL_SECONDS
    while (alive := supervised_by(supervisor, killed)) and time.monotonic() < deadline:
        for pid, _ in alive:
            send_signal(pid, signal.SIGKILL)
            killed.add(pid)
        time.sleep(POLL_SECONDS)


def send_signal(pid: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        pass


def spawn_in_terminal(device: int, argv: list[str], env: dict[str, str]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.login_tty(device)
        for number in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(number, signal.SIG_DFL)
        os.execve(argv[0], argv, env)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
    finally:
        os._exit(127)


def leave_report(path: str, answer: bytes) -> None:
    """For the runtime that takes the place of a killed one."""
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(path, "wb") as file:
            file.write(answer)
    except OSError:
        pass  # It then goes by the last heartbeat.


class Supervisor:
    def __init__(self) -> None:
        self.runtime = socket.socket(fileno=RUNTIME)
        self.wakeup, wakeup_writer = os.pipe()
        os.set_blocking(wakeup_writer, False)
        signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        # A `pkill python` must not take the supervisor down and leave its tree alive.
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            signal.signal(number, lambda *_: None)
        self.pid = 0
        self.leads_session = False
        self.exit_code: int | None = None
        self.tracer: Tracer | None = None

    def serve(self) -> None:
        while True:
            header, descriptors, _, _ = socket.recv_fds(self.runtime, len(STOP), 4)
            if not header:
                return
            if header != STOP:
                request = self.runtime.recv(int.from_bytes(header), socket.MSG_WAITALL)
                *command, self.leads_session, last_resort, trace, report = marshal.loads(request)
                outcome = self.run_traced(trace, descriptors, command)
                answer = marshal.dumps((*outcome, time.time_ns()))
                try:
                    self.runtime.sendall(len(answer).to_bytes(len(STOP)) + answer)
                except OSError:
                    if report:
                        leave_report(report, answer)
                    if last_resort:
                        import subprocess

                        argv, env, given = last_resort
                        subprocess.run(
                            argv, env=env, input=given + marshal.dumps(outcome[-1]), stderr=subprocess.DEVNULL
                        )
                    raise

    def run_traced(
        self, trace: "TraceRequest | None", descriptors: list[int], command: "list[Any]"
    ) -> "tuple[int | None, int, int, TraceAnswer | None]":
        if not trace:
            return *self.run(descriptors, *command), None
        from yuuki_runtime.system.tracing import Tracer

        tracer = self.tracer = Tracer(trace, lambda: [pid for pid, _ in descendants(set())], self.is_stopped)
        exit_code, ended, errno = self.run(descriptors, *command)
        self.tracer = None
        failure, found = tracer.finish()
        return exit_code, ended, errno or failure, found

    def run(
        self,
        descriptors: list[int],
        argv: list[str],
        cwd: str,
        env: dict[str, str],
        stubs: list[tuple[str, bytes | None]],
        awaited: dict[str, str],
    ) -> tuple[int | None, int, int]:
        if not (stubs or awaited):
            return self.supervise(descriptors, argv, cwd, env, None)
        from yuuki_runtime.system.stubs import Stubs

        held = Stubs(stubs)
        try:
            return self.supervise(descriptors, argv, cwd, env, held.hold)
        finally:
            held.release()
            if awaited:
                from yuuki_runtime.system.arrivals import check_arrivals

                check_arrivals(awaited)

    def supervise(
        self, descriptors: list[int], argv: list[str], cwd: str, env: dict[str, str], prepare: Callable[[], None] | None
    ) -> tuple[int | None, int, int]:
        try:
            # While this process was starting, the runtime may have died or changed its mind.
            if self.is_stopped():
                return None, 0, 0
            if prepare:
                prepare()
            self.spawn(descriptors, argv, cwd, env)
        except OSError as error:
            return None, 0, error.errno or 0
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        while self.exit_code is None:
            if RUNTIME in self.wait([RUNTIME], self.tracer.look() if self.tracer else None):
                break
            self.reap()
        self.reap()
        exit_code = self.exit_code
        return exit_code, self.end_tree(), 0

    def spawn(self, descriptors: list[int], argv: list[str], cwd: str, env: dict[str, str]) -> None:
        self.exit_code = None
        try:
            os.chdir(cwd)
            actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(descriptors)]
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            if self.tracer:
                self.pid = self.tracer.spawn(descriptors, argv, env)
                return
            if self.leads_session:
                self.pid = spawn_in_terminal(descriptors[0], argv, env)
                return
            # Python ignores these two, and a child would inherit that.
            defaults = (signal.SIGPIPE, signal.SIGXFSZ)
            # It stays in this session, by which the runtime can find it if this process is killed.
            self.pid = os.posix_spawn(argv[0], argv, env, file_actions=actions, setpgroup=0, setsigdef=defaults)
        finally:
            os.chdir("/")

    def is_stopped(self) -> bool:
        return bool(select.select([RUNTIME], [], [], 0)[0])

    def wait(self, also: list[int], seconds: float | None) -> list[int]:
        ready = select.select([self.wakeup, *also], [], [], seconds)[0]
        if self.wakeup in ready:
            os.read(self.wakeup, 4096)
        return ready

    def reap(self) -> bool:
        """Collect the dead, and say whether a child is left."""
        try:
            for _ in range(REPORTS):
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                if self.tracer and os.WIFSTOPPED(status):
                    self.tracer.resume(pid, status)
                elif pid == self.pid:
                    code = os.waitstatus_to_exitcode(status)
                    self.exit_code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        # The next wait must return at once, for the rest.
        signal.raise_signal(signal.SIGCHLD)
        return True

    def alive(self, known: set[int]) -> list[tuple[int, str]]:
        has_children = self.reap()
        if HAS_PROC and not has_children:
            return []
        return descendants(known | {self.pid} if self.leads_session else known)

    def end_tree(self) -> int:
        """Programs get a moment to remove their lock files. Shells get none, or a script would take its next step."""
        warned: set[int] = set()
        uncounted: set[int] = set()
        start = time.monotonic()
        # A listing of /proc can miss a process that is changing parents, so the kernel has the last word.
        while ((alive := self.alive(warned)) or self.reap()) and (waited := time.monotonic() - start) < KILL_SECONDS:
            for pid, name in alive:
                if name in SHELLS or waited > GRACE_SECONDS:
                    send_signal(pid, signal.SIGKILL)
                elif pid not in warned:
                    send_signal(pid, signal.SIGTERM)
                    # It may have been suspended.
                    send_signal(pid, signal.SIGCONT)
                warned.add(pid)
                if name == SANDBOX:
                    uncounted.add(pid)
            self.wait([], POLL_SECONDS)
        return len(warned - uncounted)


def main() -> None:
    sys.path.append(__file__.rsplit("/", 3)[0])
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:  # noqa: SIM105
        Supervisor().serve()
    except (ConnectionError, EOFError):
        pass  # The runtime has died, and the tree is already gone.


if __name__ == "__main__":
    main()
