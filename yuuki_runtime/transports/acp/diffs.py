"""A file's unified diff as ACP's pairs of old and new text. A record holds no whole file, so each hunk is a pair."""

import re

from yuuki_runtime.transports.acp.runtime import Json

_HUNK = re.compile(r"^@@ -\d+,\d+ \+(\d+),\d+ @@\n", re.MULTILINE)


def is_change(diff: str) -> bool:
    """Whether it is what a call does to one file. A diff that a call only reports has git's header."""
    return diff.startswith("--- ")


def excerpts(path: str, diff: str) -> list[Json]:
    created = diff.startswith("--- /dev/null\n")
    _, *parts = _HUNK.split(diff)
    hunks = list(zip(parts[::2], parts[1::2], strict=True))
    if created:
        # Every hunk, since a file's name can hold what looks like one, and must not hide the real one.
        text = "".join(_side(body, "+") for _, body in hunks)
        return [{"type": "diff", "path": path, "oldText": None, "newText": text}]
    return [
        {
            "type": "diff",
            "path": path,
            "oldText": _side(body, "-"),
            "newText": _side(body, "+"),
            "_meta": {"yuuki": {"excerptAtLine": max(1, int(line))}},
        }
        for line, body in hunks
    ]


def first_line(diff: str) -> int:
    found = _HUNK.search(diff)
    return max(1, int(found[1])) if found else 1


def _side(hunk: str, mark: str) -> str:
    lines = re.findall(rf"(?m)^[ {mark}](.*)\n(\\ No newline)?", hunk)
    return "".join(line if unended else f"{line}\n" for line, unended in lines)
