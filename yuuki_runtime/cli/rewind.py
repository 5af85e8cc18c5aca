"""`yuuki sessions rewind`."""

import sys
from argparse import ArgumentParser, Namespace

from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.protocol import codec, reasons
from yuuki_runtime.system.text import one_line


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--run", metavar="RUN", help="as `show` names it; the default is the last run")
    parser.add_argument("--preview", action="store_true", help="only say what would happen")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--files-only", dest="chat", action="store_false", help="keep the chat")
    only.add_argument("--chat-only", dest="files", action="store_false", help="keep the files")
    parser.add_argument("--json", action="store_true", help="print the protocol's result")


async def rewind(client: EmbeddedClient, options: Namespace) -> int:
    choice = {"runId": options.run, "files": options.files, "chat": options.chat, "preview": options.preview}
    result = await client.request("session.rewind", sessionId=options.id, **choice)
    status = 3 if result["conflicts"] and not options.preview else 0
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(result))
        return status
    restore, remove = ("would restore", "would remove") if options.preview else ("restored", "removed")
    rows = [
        *((restore, path) for path in result["restored"]),
        *((remove, path) for path in result["removed"]),
        *(("conflict", f"{path} (changed by someone else, so it is kept)") for path in result["conflicts"]),
        *(("not undone", f"{x.get('path') or x.get('command')} ({_why(x, result)})") for x in result["notUndone"]),
    ]
    counts = (
        ("not listed", result["omitted"], "more"),
        (remove, result["recordsRemoved"], "records of the chat"),
        (restore, result["recordsRestored"], "records of the chat"),
    )
    rows += ((label, f"{count} {what}") for label, count, what in counts if count)
    lines = [f"{label:<14}{one_line(text, 4096)}" for label, text in rows] or ["Nothing differs."]
    if result["rewindId"]:
        lines.append(f"To undo this: yuuki sessions rewind {options.id} --run {result['rewindId']}")
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
    return status


def _why(item: Event, result: Event) -> str:
    if names := " and ".join(item.get("variables", ())):
        return f"it needs the earlier value of {names}; export that, then rewind with --run {result['targetId']}"
    return reasons.NOT_UNDONE[item["reason"]]
