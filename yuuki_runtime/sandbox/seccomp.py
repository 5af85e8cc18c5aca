"""The system call filter that bubblewrap installs, as classic BPF."""

import errno
import struct
from typing import NamedTuple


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
CLONE_NEWUSER = 0x10000000

# Offsets in `struct seccomp_data`, and instruction codes.
_NUMBER, _ARCHITECTURE, _FIRST, _SECOND = 0, 4, 16, 24
_LOAD, _AND, _EQUALS, _AT_LEAST, _HAS_BITS, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000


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
