"""Notes which files a command changes, on Linux. The supervisor imports this only when it is asked for a trace.

A seccomp filter stops the command at each call that changes a file, and ptrace reports it. Seccomp's own
notifications would need no ptrace, but a signal that arrives before one is read makes the call fail with EINTR.
"""

import ctypes
import errno
import os
import signal
import stat
import struct
import time
from collections.abc import Callable, Iterator

from yuuki_runtime.system.regenerable import has_regenerable_name
from yuuki_runtime.system.rescue import Rescue, RescueRequest, StoppedError, identity_of

MAX_TRACED_PATHS = 200_000
MAX_REFUSALS = 100
# A file that the command has opened is looked at again this soon, and then less and less often while it stays open.
FIRST_LOOK_SECONDS, LAST_LOOK_SECONDS = 0.002, 0.05
# In place of a stamp: nothing is there, or someone else has changed it too.
GONE, SHARED = 0, -1

# What a call does, and the arguments that hold the folder's descriptor and the name of each of its paths.
Call = tuple[str, tuple[tuple[int | None, int], ...]]
# The filter, its calls by number, the workspace, other folders of interest, when the snapshot before it began, whether
# the command may lose the right to gain privileges, and where to save the files that the snapshot has no copy of.
TraceRequest = tuple[bytes, dict[int, Call], bytes, list[bytes], int, bool, RescueRequest | None]
# How a sandboxed command can have put content anywhere: the real paths that it opened for writing, the inodes of those
# that had a second name, and the last names, casefolded, that it moved or linked.
Reach = tuple[set[bytes], set[int], set[str]]
# For each path, whether it was there at first and its stamp as the command left it. Then whether those are all,
# whether it wrote in one of the other folders, whether it tried to trace a process itself, the paths that a
# sandbox kept it from changing, and its reach if all of that is known.
TraceAnswer = tuple[dict[bytes, tuple[bool, int]], bool, bool, bool, list[bytes], Reach | None]

_CONTINUE, _UNTIL_RETURN, _SEIZE, _LISTEN, _CALL_INFO = 7, 24, 0x4206, 0x4208, 0x420E
# Mark returns, follow every kind of fork, report the filter's stops, and kill the tree if the tracer dies.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x80 | 0x100000
_FILTER_EVENT, _STOP_EVENT, _RETURNED = 7, 128, signal.SIGTRAP | 0x80
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER_MODE, _AT_FDCWD = 22, 38, 2, -100
_PATH_MAX, _O_PATH, _OPENAT2 = 4096, 0o10000000, 437
# The kinds of call that can destroy what is at their last path.
_DESTROYS = ("open", "cut", "entry", "move")
# The descriptor from which a sandbox reads its own filter.
_SANDBOX_FILTER = 3
_INSTRUCTION, _JUMP, _ALLOW = "=HBBI", 0x05, (0x06, 0, 0, 0x7FFF0000)


def stamp_of(status: os.stat_result | None) -> int:
    """A rename or a new hard link keeps it. No hash is `SHARED`."""
    if status is None:
        return GONE
    content = () if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns)
    return hash((status.st_ino, status.st_mode, *content))


def status_of(path: bytes | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None


def is_traced(path: bytes) -> bool:
    """For a path from the workspace."""
    names = os.fsdecode(path).split("/")
    return ".git" not in names and not any(map(has_regenerable_name, names))


def paths_below(top: bytes) -> Iterator[bytes]:
    """It follows no link and enters nothing regenerable."""
    for folder, folders, files in os.walk(top) if not os.path.islink(top) else ():
        folders[:] = (name for name in folders if not has_regenerable_name(os.fsdecode(name)))
        yield from (os.path.join(folder, name) for name in folders + files)


def may_have_written(reach: Reach, path: str, top: str) -> bool:
    """Also by way of a hard link, or by moving a folder between `top` and the file."""
    opened, inodes, names = reach
    if os.fsencode(path) in opened or not names.isdisjoint(path.removeprefix(f"{top}/").casefold().split("/")):
        return True
    return not (status := status_of(path)) or status.st_ino in inodes


class Tracer:
    """One command's. `processes` lists its tree, and `is_stopped` says whether it is to end."""

    def __init__(
        self, request: TraceRequest, processes: Callable[[], list[int]], is_stopped: Callable[[], bool]
    ) -> None:
        self._filter, self._calls, root, others, self._since, self._confined, rescue = request
        self._rescue = Rescue(rescue, is_stopped) if rescue else None
        self._root, self._others = root + b"/", tuple(folder + b"/" for folder in others)
        self._processes = processes
        libc = ctypes.CDLL(None)
        self._ptrace, self._prctl = libc.ptrace, libc.prctl
        self._ptrace.argtypes, self._prctl.argtypes = [ctypes.c_long] * 4, [ctypes.c_long] * 5
        self._paths: dict[bytes, tuple[bool, int]] = {}
        # The inode of each path that may still be open for writing.
        self._open: dict[bytes, int] = {}
        # By thread: the kind of the call that it is in, and what was known of its paths before.
        self._pending: dict[int, tuple[str, dict[bytes, tuple[bool, int]], dict[bytes, bytes]]] = {}
        self._complete, self._wrote_elsewhere, self._debugs = True, False, False
        # By thread, the paths of its call. A folder that has taken one change is not watched for refusals again.
        self._tried: dict[int, list[bytes]] = {}
        self._writable: set[bytes] = set()
        self._refused: list[bytes] = []
        self._reach: Reach | None = (set(), set(), set()) if self._confined else None
        # The threads that are opening a file for writing.
        self._opening: set[int] = set()
        self._next_look, self._pause = 0.0, FIRST_LOOK_SECONDS
        self._info = ctypes.create_string_buffer(88)
        self._failures = -1

    def spawn(self, descriptors: list[int], argv: list[str], env: dict[str, str]) -> int:
        """Where it cannot be traced, the command runs all the same."""
        self._failures, failure = os.pipe()
        told, tell = os.pipe()
        if not (pid := os.fork()):
            try:
                os.close(tell)
                if not (os.read(told, 1) == b"y" and self._install_filter(descriptors)):
                    os.write(failure, b"\0")
                _become(descriptors, argv, env)
            except OSError as error:
                os.write(failure, bytes([error.errno or errno.EINVAL]))
            finally:
                os._exit(127)
        os.write(tell, b"n" if self._ptrace(_SEIZE, pid, 0, _OPTIONS) else b"y")
        for descriptor in told, tell, failure:
            os.close(descriptor)
        return pid

    def _install_filter(self, descriptors: list[int]) -> bool:
        if len(descriptors) > _SANDBOX_FILTER:
            # The sandbox then installs both once it is set up, which would otherwise stop hundreds of times.
            with open(descriptors[_SANDBOX_FILTER], "rb", closefd=False) as given:
                both = _chained(given.read(), self._filter)
            descriptors[_SANDBOX_FILTER], writer = os.pipe()
            os.write(writer, both)
            return True
        if self._confined:
            self._prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        code = ctypes.create_string_buffer(self._filter)
        program = ctypes.create_string_buffer(struct.pack("HP", len(self._filter) // 8, ctypes.addressof(code)))
        return not self._prctl(_PR_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program), 0, 0)

    def finish(self) -> tuple[int, TraceAnswer | None]:
        """Once the tree is gone: the errno if it could not start, and the trace if there is one."""
        if self._failures < 0:
            return 0, None
        failures = os.read(self._failures, 2)
        os.close(self._failures)
        self._let_go(set())
        reach = self._reach if self._complete and not self._debugs else None
        answer = self._paths, self._complete, self._wrote_elsewhere, self._debugs, self._refused, reach
        return max(failures, default=0), None if failures else answer

    def resume(self, thread: int, status: int) -> None:
        """For a thread that `waitpid` has reported as stopped."""
        number, event, how, passed_on = os.WSTOPSIG(status), status >> 16, _CONTINUE, 0
        try:
            if event == _FILTER_EVENT:
                how = _UNTIL_RETURN if self._enter(thread) or thread in self._opening else _CONTINUE
            elif number == _RETURNED:
                self._leave(thread)
            elif event == _STOP_EVENT and number != signal.SIGTRAP:
                how = _LISTEN
            elif not event:
                passed_on = number
        except (OSError, OverflowError):
            self._complete = False
        except StoppedError:
            # The kernel then skips the call, which would have destroyed the file.
            os.kill(thread, signal.SIGKILL)
        self._ptrace(how, thread, 0, passed_on)

    def look(self) -> float | None:
        """Notes the files that the command has closed. Returns the seconds until this is due again."""
        if self._open and (began := time.monotonic()) >= self._next_look:
            self._let_go({inode for pid in self._processes() for inode in _open_inodes(pid)})
            now, self._pause = time.monotonic(), min(2 * self._pause, LAST_LOOK_SECONDS)
            self._next_look = now + max(self._pause, now - began)
        return max(0, self._next_look - time.monotonic()) if self._open else None

    def _let_go(self, still_open: set[int]) -> None:
        for path in [path for path, inode in self._open.items() if inode not in still_open]:
            inode, status, (existed, stamp) = self._open.pop(path), status_of(path), self._paths[path]
            ours = status and status.st_ino == inode and stamp != SHARED
            self._paths[path] = existed, stamp_of(status) if ours else SHARED

    def _read_info(self, thread: int) -> None:
        if self._ptrace(_CALL_INFO, thread, len(self._info), ctypes.addressof(self._info)) < 0:
            raise OSError

    def _enter(self, thread: int) -> bool:
        """Returns whether the call's outcome matters."""
        self._read_info(thread)
        number, *arguments = struct.unpack_from("7Q", self._info, 24)
        kind, places = self._calls.get(number, ("", ()))
        self._debugs |= kind == "debug"
        names = [_name_at(thread, arguments[name]) for _, name in places]
        paths = [
            _resolved(thread, _AT_FDCWD if folder is None else arguments[folder], name, kind)
            for (folder, _), name in zip(places, names, strict=True)
        ]
        self._note_reach(thread, kind, names, paths)
        self._wrote_elsewhere |= any(
            (x + b"/").startswith(self._others) and not x.startswith(self._root) for x in paths
        )
        self._tried[thread] = paths
        if not any(map(self._matters, paths)):
            return self._confined and any(path and os.path.dirname(path) not in self._writable for path in paths)
        sources, last = {}, paths[-1]
        if kind == "move":
            source, target = paths
            sources = {target + path[len(source) :]: path for path in (source, *paths_below(source))}
            paths = [*sources, *sources.values()]
        if len(self._paths) + len(paths) > MAX_TRACED_PATHS:
            self._complete, paths = False, [path for path in paths if path in self._paths]
        self._pending[thread] = kind, {path: self._before(path) for path in paths if self._matters(path)}, sources
        if self._rescue and kind in _DESTROYS:
            # The flags follow the name, but for `openat2`, which has them in a structure.
            flags = arguments[places[0][1] + 1] if kind == "open" and number != _OPENAT2 else 0
            # A log that grows loses nothing, and would need a copy at almost every command.
            if not (last.endswith(b".log") and flags & (os.O_APPEND | os.O_TRUNC) == os.O_APPEND):
                self._rescue.save(last, in_place=kind in ("open", "cut"))
        return True

    def _note_reach(self, thread: int, kind: str, names: list[bytes], paths: list[bytes]) -> None:
        """A link can lead elsewhere in the sandbox than here, but a move or a new link never follows its last name."""
        self._opening.discard(thread)
        if self._reach is None or sum(len(part) for part in self._reach) > MAX_TRACED_PATHS:
            self._reach = None
        elif kind == "open":
            self._opening.add(thread)
        elif kind in ("move", "link"):
            self._reach[2].update(os.fsdecode(os.path.basename(name.rstrip(b"/"))).casefold() for name in names)
        elif kind in ("cut", "edit") and (status := status_of(paths[0])):
            self._note_written(paths[0], status)

    def _note_opened(self, thread: int, descriptor: int) -> None:
        """The kernel says which file it is, however the command has spelled it."""
        link = b"/proc/%d/fd/%d" % (thread, descriptor)
        try:
            self._note_written(os.readlink(link), os.stat(link))
        except OSError:
            self._reach = None

    def _note_written(self, path: bytes, status: os.stat_result) -> None:
        if self._reach:
            self._reach[0].add(path)
            # Not every inode, since that of a removed file is soon given to someone else's.
            if status.st_nlink > 1 or path.endswith(b" (deleted)"):
                self._reach[1].add(status.st_ino)

    def _matters(self, path: bytes) -> bool:
        return path.startswith(self._root) and is_traced(path[len(self._root) :])

    def _before(self, path: bytes) -> tuple[bool, int]:
        status = status_of(path)
        if known := self._paths.get(path):
            same = status and status.st_ino == self._open[path] if path in self._open else known[1] == stamp_of(status)
            return known if same else (known[0], SHARED)
        saved_since = status and status.st_ctime_ns > self._since and not stat.S_ISDIR(status.st_mode)
        only_linked = status and self._rescue and identity_of(status) in self._rescue.linked
        return bool(status), SHARED if saved_since and not only_linked else stamp_of(status)

    def _leave(self, thread: int) -> None:
        kind, before, sources = self._pending.pop(thread, ("", {}, {}))
        self._read_info(thread)
        tried = [path for path in self._tried.pop(thread, ()) if path]
        if (result := struct.unpack_from("q", self._info, 24)[0]) < 0:
            self._note_failure(tried, -result)
            return
        if thread in self._opening:
            self._note_opened(thread, result)
        self._writable.update(map(os.path.dirname, tried))
        was_open = {path: self._open.pop(path) for path in before if path in self._open}
        for path, (existed, stamp) in before.items():
            source, status = sources.get(path, path), status_of(path)
            shared = SHARED in (stamp, before.get(source, (False, GONE))[1])
            self._paths[path] = existed, SHARED if shared else stamp_of(status)
            if status and (kind == "open" or source in was_open):
                soon = time.monotonic() + FIRST_LOOK_SECONDS
                self._next_look = min(self._next_look, soon) if self._open else soon
                self._open[path], self._pause = status.st_ino, FIRST_LOOK_SECONDS

    def _note_failure(self, paths: list[bytes], number: int) -> None:
        if number in (errno.EROFS, errno.EBUSY) and len(self._refused) < MAX_REFUSALS:
            self._refused += [path for path in paths if path not in self._refused]


def _chained(first: bytes, second: bytes) -> bytes:
    """A filter in which `second` judges the calls that `first` allows."""
    steps = list(struct.iter_unpack(_INSTRUCTION, first))
    steps = [(_JUMP, 0, 0, len(steps) - at - 1) if step == _ALLOW else step for at, step in enumerate(steps)]
    return b"".join(struct.pack(_INSTRUCTION, *step) for step in steps) + second


def _become(descriptors: list[int], argv: list[str], env: dict[str, str]) -> None:
    """What the supervisor otherwise asks of `posix_spawn`."""
    os.setpgid(0, 0)
    for target, source in enumerate(descriptors):
        os.dup2(source, target)
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], argv, env)


def _name_at(thread: int, address: int) -> bytes:
    if not address:
        return b""
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, _PATH_MAX, address).partition(b"\0")[0]
    finally:
        os.close(memory)


def _resolved(thread: int, folder: int, name: bytes, kind: str) -> bytes:
    """Empty if the call names no ordinary path."""
    # These lead elsewhere in this process than in the command's.
    if not name or name.startswith((b"/dev/", b"/proc/")):
        return b""
    if not name.startswith(b"/"):
        folder = ctypes.c_int(folder).value
        name = (b"/proc/%d/cwd/" % thread if folder == _AT_FDCWD else b"/proc/%d/fd/%d/" % (thread, folder)) + name
    parent, last = os.path.split(name.rstrip(b"/"))
    try:
        # The kernel resolves links much faster than `realpath` does.
        descriptor = os.open(parent, _O_PATH)
    except OSError:
        return b""
    try:
        path = os.path.join(os.readlink(b"/proc/self/fd/%d" % descriptor), last)
    finally:
        os.close(descriptor)
    return os.path.realpath(path) if kind in ("open", "cut", "edit") and os.path.islink(path) else path


def _open_inodes(pid: int) -> Iterator[int]:
    try:
        names = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return
    for name in names:
        # The link's own mode says whether the file is open for writing.
        if (link := status_of(path := f"/proc/{pid}/fd/{name}")) and link.st_mode & stat.S_IWUSR:
            try:
                yield os.stat(path).st_ino
            except OSError:
                continue
