"""Reads a command's output for signs that the sandbox was the cause."""

import os
import re
from typing import NamedTuple

from yuuki_runtime.sandbox.layout import Layout

_SETUP = r"\A(bwrap|nsenter|sandbox-exec): .*"
_WRITE = r"Read-only file system|EROFS|(Device or r|r)esource busy|EBUSY"
_REFUSED = r"Operation not permitted|EPERM|PermissionError"
_DENIED = r"Permission denied|EACCES"
_SOCKET = r"(?i)\.sock|socket|connect|\bbus\b"
_NETWORK = (
    r"(?i)Network is unreachable|ENETUNREACH|Temporary failure (in name resolution|resolving)|EAI_AGAIN|ENOTFOUND"
    r"|Could(n't| not) (resolve|connect)|Name or service not known|nodename nor servname|dns error|no such host"
    r"|Connection refused|ECONNREFUSED|Failed to connect|UnknownHostException|Failed to establish a new connection"
)
_MISSING = r"(?i)No such file|ENOENT|not found|does not exist"
_HALF_DONE = r"(?m)^(error|warning): unable to unlink .*(busy|Read-only file system|not permitted)$"
_NO_SETTINGS = r"(?m)^error: could not write config file"
_MASK = r"# Hidden by Yuuki|(?m:^#hidden$)"
_HIDES = "The sandbox hides files that may hold a secret."
# How these say, even when told to be silent, that they reached no server.
_UNREACHED = {6: r"\bcurl\b", 7: r"\bcurl\b", 4: r"\bwget\b"}
MAX_PATHS = 200


class CommandOutcome(NamedTuple):
    command: str
    # The end of it.
    output: str
    exit_code: int | None


class Remarks(NamedTuple):
    """`cause` is what the sandbox refused. With `half_done`, the command failed whatever its status says."""

    cause: str | None = None
    half_done: bool = False
    notes: tuple[str, ...] = ()


def diagnose(outcome: CommandOutcome, layout: Layout, *, network: bool, read_only: bool) -> Remarks:
    if re.search(_HALF_DONE, outcome.output) and not read_only:
        cause = (
            "Git could not replace a file that the sandbox protects, so the checkout is only partly changed: that "
            "file still has its old content. Do not commit it. `git restore FILE` outside the sandbox finishes the job."
        )
        return Remarks(cause, half_done=True)
    # What a reader prints is the content of files, which may well speak of such errors.
    if outcome.exit_code == 0 and read_only:
        return Remarks(_HIDES if re.search(_MASK, outcome.output) else None)
    return Remarks(_cause(outcome, layout, network))


def _cause(outcome: CommandOutcome, layout: Layout, network: bool) -> str | None:
    command, output, exit_code = outcome

    def says(pattern: str) -> bool:
        return re.search(pattern, output) is not None

    if exit_code != 0 and says(_SETUP):
        return "The sandbox could not be set up, so the command did not run."
    if says(_NO_SETTINGS):
        return "The sandbox keeps git's settings read-only, so nothing was recorded in .git/config."
    if says(_WRITE):
        return (
            "The sandbox lets a command write only in the workspace and $TMPDIR, and not to secrets, .yuuki, .mcp.json "
            "or git's hooks and settings; nor can it move or remove a folder that holds one."
        )
    silent = exit_code in _UNREACHED and re.search(_UNREACHED[exit_code], command)
    if not network and (silent or says(_NETWORK)):
        return "The sandbox has no network, and cannot reach servers on this machine that were started outside it."
    if says(_MASK):
        return _HIDES
    if exit_code == 0:
        return None
    if says(rf"{_REFUSED}|{_DENIED}") and says(_SOCKET):
        return "The sandbox keeps a command from this machine's sockets."
    for word in list(dict.fromkeys(re.findall(r"[\w.~+@/-]*[./][\w.~+@/-]*\w", output)))[-MAX_PATHS:]:
        path = os.path.normpath(os.path.join(layout.workspace, word))
        access = layout.access(path)
        if access == "masked" or (access == "hidden" and os.path.exists(path)):
            return f"The sandbox hides {path}, which may hold a secret."
        if access == "private" and path not in layout.rules and says(_MISSING) and os.path.exists(path):
            return f"The sandbox has temp folders of its own, so it does not show this machine's {path}."
    return "The sandbox may have refused this." if says(_REFUSED) else None
