"""What Yuuki's own hosts say before the protocol begins. Every version must understand every other here.

The host sends MARK, a length and LF, then that many bytes: its version, its directory and its variables, parted by
NULs. The daemon answers with one line. JSON would be slower to import, and could not carry every path.
"""

import os

MARK = b"\0"
MAX_BYTES = 4 << 20
# The rest of each line is for the user.
WELCOME, RETIRING, REFUSED = b"+", b"~", b"-"
# Ends a stream that was not cut off.
FAREWELL = b"\0"


def encode(version: str, cwd: str, env: dict[str, str]) -> bytes:
    body = os.fsencode("\0".join([version, cwd, *map("=".join, env.items())]))
    return b"%s%d\n%s" % (MARK, len(body), body)


def decode(body: bytes) -> tuple[str, str, dict[str, str]]:
    """Raises `ValueError`."""
    version, cwd, *variables = os.fsdecode(body).split("\0")
    return version, cwd, dict(variable.split("=", 1) for variable in variables)
