"""`yuuki sessions rewind`: takes files and chat back, and at a terminal asks about the uncertain files."""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from yuuki_runtime.cli.arguments import add_path
from yuuki_runtime.cli.wording import is_yes, padded
from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.language import _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.system.text import inert, one_line

SOMETHING_KEPT = 3
# With these, a file is not as it was. Ignored files are left out, since most builds and tests change some.
_FILE_NOT_BACK = {
    "only_copy",
    "database",
    "expired",
    "large",
    "secret",
    "secret_needed",
    "key_missing",
    "unreadable",
    "failed",
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--run", metavar="RUN", help=_("as `show` names it; the default is the last run"))
    parser.add_argument("--preview", action="store_true", help=_("only say what would happen"))
    only_these = _("only this file or folder, and not the chat; may be repeated")
    add_path(parser.add_argument, "--path", "FILE", action="append", dest="paths", help=only_these)
    parser.add_argument("--all", action="store_true", help=_("also the files whose changes may be someone else's"))
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--files-only", dest="chat", action="store_false", default=None, help=_("keep the chat"))
    only.add_argument("--chat-only", dest="files", action="store_false", help=_("keep the files"))
    parser.add_argument("--json", action="store_true", help=_("print JSON"))


async def rewind(client: EmbeddedClient, options: Namespace) -> int:
    if not options.files and (options.paths or options.all):
        raise YuukiError("usage", _("--chat-only keeps the files, so it cannot go with --path or --all."))
    request = partial(client.request, "session.rewind", sessionId=options.id, runId=options.run, files=options.files)
    asks = os.isatty(0) and os.isatty(1) and not (options.preview or options.json or options.all or options.paths)
    if asks:
        preview = await request(chat=options.chat, preview=True)
        chosen = [path for path in preview["uncertain"] if await _ask(client, options.id, preview["targetId"], path)]
        result = await request(chat=options.chat, expect=preview["token"])
        if chosen:
            result = _joined(result, await request(runId=result["targetId"], paths=chosen), chosen)
    else:
        paths = options.paths and await _from_workspace(client, options.id, options.paths)
        result = await request(chat=options.chat, preview=options.preview, paths=paths, all=options.all)
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(result))
    else:
        sys.stdout.buffer.write("".join(f"{line}\n" for line in _described(result, options.id)).encode())
    is_left = any(item["reason"] in _FILE_NOT_BACK for item in result["notUndone"])
    kept = result["conflicts"] or is_left or (result["uncertain"] and not asks)
    return SOMETHING_KEPT if kept and not options.preview else 0


async def _from_workspace(client: EmbeddedClient, session_id: str, paths: list[str]) -> list[str]:
    """Inside the workspace, a relative path starts at the current folder."""
    events: list[Event] = []
    client.on_event = lambda event, line: events.append(event)
    await client.request("session.open", sessionId=session_id, limit=1)
    below = _current_folder_in(next(event["workspace"] for event in events if event["type"] == "session"))
    return [path and os.path.join(*below, path) for path in paths]


def _current_folder_in(workspace: str) -> tuple[str, ...]:
    """The names that lead there. Folders are compared by identity, since a disk may take several spellings."""
    with suppress(OSError):
        here = Path.cwd()
        for folder in here, *here.parents:
            if folder.samefile(workspace):
                return here.relative_to(folder).parts
    return ()


async def _ask(client: EmbeddedClient, session_id: str, run_id: str, path: str) -> bool:
    changes = await client.request("session.diff", sessionId=session_id, runId=run_id, path=path)
    diffs = "".join(file["diff"] or f"{file['path']}: {in_words(file['status'])}\n" for file in changes["files"])
    question = _("{path} changed while a command ran, perhaps by your hand. Take it back too? [y/N] ").format(
        path=one_line(path, 4096)
    )
    sys.stdout.buffer.write(f"\n{inert(diffs)}{question}".encode())
    sys.stdout.buffer.flush()
    await anyio.wait_readable(0)
    return is_yes(os.read(0, 1024))


def _joined(first: Event, second: Event, chosen: list[str]) -> Event:
    """Going back to before the first of two rewinds undoes both."""
    lists = {key: first[key] + second[key] for key in ("restored", "removed", "conflicts", "notUndone")}
    settled = {*chosen, *second["restored"], *second["removed"]}
    uncertain = [path for path in first["uncertain"] if path not in settled]
    return first | lists | {"uncertain": uncertain, "rewindId": first["rewindId"] or second["rewindId"]}


def _described(result: Event, session_id: str) -> list[str]:
    restore, remove = (_("restored"), _("removed")) if result["rewindId"] else (_("would restore"), _("would remove"))
    rows = [
        *((restore, path) for path in result["restored"]),
        *((remove, path) for path in result["removed"]),
        *(
            (_("uncertain"), _("{path} (it may be your own change, so it is kept)").format(path=path))
            for path in result["uncertain"]
        ),
        *(
            (_("conflict"), _("{path} (changed by someone else, so it is kept)").format(path=path))
            for path in result["conflicts"]
        ),
        *((_("not undone"), f"{x.get('path') or x.get('command')} ({_why(x, result)})") for x in result["notUndone"]),
    ]
    chat = _("{count} records of the chat")
    counts = (
        (_("not listed"), result["omitted"], _("{count} more")),
        (remove, result["recordsRemoved"], chat),
        (restore, result["recordsRestored"], chat),
    )
    rows += ((label, what.format(count=count)) for label, count, what in counts if count)
    lines = [padded(label, 14) + one_line(text, 4096) for label, text in rows] or [_("Nothing differs.")]
    if result["uncertain"]:
        span = f"{session_id} --run {result['targetId']}"
        lines.append(_("To see the uncertain changes: yuuki sessions diff {span}").format(span=span))
        lines.append(
            _("To take them back: yuuki sessions rewind {span} --files-only --all (or --path FILE)").format(span=span)
        )
    if result["rewindId"]:
        lines.append(
            _("To undo this: yuuki sessions rewind {session_id} --run {run_id}").format(
                session_id=session_id, run_id=result["rewindId"]
            )
        )
    return lines


def _why(item: Event, result: Event) -> str:
    if names := _(" and ").join(item.get("variables", ())):
        return _("it needs the earlier value of {names}; export that, then rewind with --run {run_id}").format(
            names=names, run_id=result["targetId"]
        )
    return str(item["why"])
