"""Where a home's daemon listens."""

import os

# macOS has room for the fewest.
MAX_PATH_BYTES = 103


class DialError(Exception):
    """The message names the cause and the remedy."""


def socket_path(data_folder: str) -> str:
    path = os.path.join(data_folder, "daemon.sock")
    if len(os.fsencode(path)) <= MAX_PATH_BYTES:
        return path
    from hashlib import sha256

    # Not $TMPDIR, which differs between a desktop and ssh.
    folder = f"/tmp/yuuki-daemon-{os.getuid()}"
    os.makedirs(folder, 0o700, exist_ok=True)
    if (found := os.lstat(folder)).st_uid != os.getuid() or found.st_mode & 0o077:
        raise DialError(f"{folder} is not your own private folder. Remove it, or choose a shorter YUUKI_HOME.")
    return f"{folder}/{sha256(os.fsencode(data_folder)).hexdigest()[:24]}.sock"
