"""The system call filters that bubblewrap and a trace install, as classic BPF."""

import errno
import struct
from typing import NamedTuple

from yuuki_runtime.system.tracing import Call


class Syscalls(NamedTuple):
    architecture: int
    socket: int
    socketpair: int
    clone: int
    unshare: int
    keyring: tuple[int, ...]


MACHINES = {
    "x86_64": Syscalls(0xC000003E, 41, 53, 56, 272, (248, 249, 250)),
    "aarch64": Syscalls(0xC00000B7, 198, 199, 220, 97, (217, 218, 219)),
}
IO_URING_SETUP, CLONE3, X32_CALLS = 425, 435, 0x40000000
AF_UNIX, AF_VSOCK, SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK = 1, 40, 1, 5, 0xF
CLONE_NEWUSER, CLONE_UNTRACED = 0x10000000, 0x00800000
# O_WRONLY, O_RDWR, O_CREAT and O_TRUNC.
_WRITING = 0x1 | 0x2 | 0x40 | 0x200

_PATH, _PATH_AT = ((None, 0),), ((0, 1),)
# A call's number on each of the machines, what it does, and the argument and bits without which it is of no interest.
_TRACED: list[tuple[tuple[int, int | None], Call, tuple[int, int] | None]] = [
    ((2, None), ("open", _PATH), (1, _WRITING)),  # open
    ((85, None), ("open", _PATH), None),  # creat
    ((257, 56), ("open", _PATH_AT), (2, _WRITING)),  # openat
    ((437, 437), ("open", _PATH_AT), None),  # openat2, whose flags a filter cannot see
    ((76, 45), ("cut", _PATH), None),  # truncate
    ((90, None), ("edit", _PATH), None),  # chmod
    ((268, 53), ("edit", _PATH_AT), None),  # fchmodat
    ((452, 452), ("edit", _PATH_AT), None),  # fchmodat2
    ((280, 88), ("edit", _PATH_AT), None),  # utimensat
    ((82, None), ("move", ((None, 0), (None, 1))), None),  # rename
    ((264, 38), ("move", ((0, 1), (2, 3))), None),  # renameat
    ((316, 276), ("move", ((0, 1), (2, 3))), None),  # renameat2
    ((87, None), ("entry", _PATH), None),  # unlink
    ((263, 35), ("entry", _PATH_AT), None),  # unlinkat
    ((84, None), ("entry", _PATH), None),  # rmdir
    ((83, None), ("entry", _PATH), None),  # mkdir
    ((258, 34), ("entry", _PATH_AT), None),  # mkdirat
    ((86, None), ("link", ((None, 1),)), None),  # link
    ((265, 37), ("link", ((2, 3),)), None),  # linkat
    ((88, None), ("link", ((None, 1),)), None),  # symlink
    ((266, 36), ("link", ((1, 2),)), None),  # symlinkat
    ((101, 117), ("debug", ()), None),  # ptrace
    ((56, 220), ("debug", ()), (0, CLONE_UNTRACED)),  # clone, as a leak checker calls it
]

# Offsets in `struct seccomp_data`, and instruction codes.
_NUMBER, _ARCHITECTURE, _FIRST, _SECOND = 0, 4, 16, 24
_LOAD, _AND, _EQUALS, _AT_LEAST, _HAS_BITS, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ERRNO, _TRACE = 0x7FFF0000, 0x00050000, 0x7FF00000


def _op(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, if_true, if_false, value)


def _when(test: int, value: int, *body: bytes) -> bytes:
    joined = b"".join(body)
    return _op(test, value, 0, len(joined) // 8) + joined


def program(calls: Syscalls, *, unix_sockets: bool) -> bytes:
    allow, refuse, absent = (_op(_RETURN, code) for code in (_ALLOW, _ERRNO | errno.EPERM, _ERRNO | errno.ENOSYS))
    # A vsock leads to a virtual machine's host, whatever the network namespace.
    families = [AF_VSOCK] if unix_sockets else [AF_VSOCK, AF_UNIX]
    parts = [
        _op(_LOAD, _ARCHITECTURE),
        _op(_EQUALS, calls.architecture, 1, 0),
        absent,
        _op(_LOAD, _NUMBER),
        _when(_AT_LEAST, X32_CALLS, absent),
        # A filter cannot see what the first two are asked to do. Programs fall back to older calls.
        *(_when(_EQUALS, number, absent) for number in (IO_URING_SETUP, CLONE3, *calls.keyring)),
        # From a namespace of its own, a command could remove what is mounted on in this one.
        *(
            _when(_EQUALS, number, _op(_LOAD, _FIRST), _when(_HAS_BITS, CLONE_NEWUSER, refuse), allow)
            for number in (calls.clone, calls.unshare)
        ),
        _when(_EQUALS, calls.socket, _op(_LOAD, _FIRST), *(_when(_EQUALS, each, refuse) for each in families), allow),
    ]
    if not unix_sockets:
        # One of a datagram pair can still send to any address.
        connected = (_when(_EQUALS, kind, allow) for kind in (SOCK_STREAM, SOCK_SEQPACKET))
        kind = _op(_LOAD, _SECOND) + _op(_AND, SOCK_TYPE_MASK)
        parts.append(_when(_EQUALS, calls.socketpair, kind, *connected, refuse))
    return b"".join([*parts, allow])


def tracing(machine: str) -> tuple[bytes, dict[int, Call]]:
    """The filter that stops a command for the supervisor's trace, and the calls at which it does."""
    column = list(MACHINES).index(machine)
    stop, allow = _op(_RETURN, _TRACE), _op(_RETURN, _ALLOW)
    parts = [_op(_LOAD, _ARCHITECTURE), _op(_EQUALS, MACHINES[machine].architecture, 1, 0), allow, _op(_LOAD, _NUMBER)]
    calls = {}
    for numbers, call, flags in _TRACED:
        if (number := numbers[column]) is not None:
            calls[number] = call
            body = (_op(_LOAD, _FIRST + 8 * flags[0]), _when(_HAS_BITS, flags[1], stop), allow) if flags else (stop,)
            parts.append(_when(_EQUALS, number, *body))
    return b"".join([*parts, allow]), calls
