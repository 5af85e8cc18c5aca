"""What undo keeps a copy of. Snapshots follow this rule, and the policy asks before a command destroys the rest."""

import os
import stat

from yuuki_runtime.system.places import Places

MAX_FILE_BYTES = 16 * 1024 * 1024
# Of new content in one snapshot. The smallest files go first.
MAX_COPIED_BYTES = 512 * 1024 * 1024
# A script can destroy ignored files unasked, so small ones are copied too, as far as one snapshot has room.
MAX_IGNORED_FILE_BYTES = 4 * 1024 * 1024
MAX_IGNORED_BYTES = 16 * 1024 * 1024
MAX_IGNORED_FILES = 1000
# Of the files without a copy, the largest get a clone or a hard link for each command.
MAX_SPARES = 256
# Of `undo.max_bytes`. Making room reads every snapshot, so it frees more than the next step needs.
TRIMMED_SHARE = 0.85


def has_snapshots(places: Places) -> bool:
    """A workspace that holds the whole home folder is too much to copy."""
    return places.workspace in places.roots


def why_uncopied(places: Places, path: str, status: os.stat_result, *, ignored: bool) -> str | None:
    """For an absolute path in the workspace: `ignored`, `secret`, `large`, or None if it is sure to be copied."""
    if ignored:
        return "ignored"
    if stat.S_ISDIR(status.st_mode):
        return None
    if places.is_secret(path):
        return "secret"
    return "large" if status.st_size > MAX_FILE_BYTES else None
