"""`yuuki sessions`: lists, shows, changes, rewinds and deletes stored sessions."""

import asyncio
import os
import shutil
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import get_args

from yuuki_runtime.cli import rewind, session_diff
from yuuki_runtime.cli.arguments import CommandParser, add_path
from yuuki_runtime.cli.process import note, run_async
from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.language import _, ngettext
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Mode
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.system.text import inert, one_line

Action = Callable[[EmbeddedClient, Namespace], Awaitable[int | None]]

SHORTEST_PREFIX, WHOLE_ID = 4, 16
EVERY = 2**53


def make_parser() -> ArgumentParser:
    parser = CommandParser("yuuki sessions", description=_("Look after stored sessions. With no action, list them."))
    actions = parser.add_subparsers(metavar="ACTION")

    def action(name: str, run: Action, summary: str, *positionals: str) -> ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary)
        added.set_defaults(action=run)
        for positional in positionals:
            added.add_argument(positional, metavar=positional.upper())
        return added

    search = action("search", _list, _("find sessions by their titles and messages"))
    search.add_argument("words", nargs="+", metavar="WORD")
    for listing in action("list", _list, _("list sessions, newest first")), search:
        add_path(listing.add_argument, "--workspace", "DIR", help=_("only those of this folder"))
        listing.add_argument("--limit", type=_positive, default=50)
        listing.add_argument("--json", action="store_true", help=_("print session records"))
    action("show", _show, _("print a transcript"), "id").add_argument(
        "--json", action="store_true", help=_("as records")
    )
    action("rename", _update, _("change a session's title"), "id", "title")
    setting = action("set", _update, _("change a session's model, mode or workspace"), "id")
    setting.add_argument("--model", metavar="PROVIDER/MODEL")
    setting.add_argument("--mode", choices=get_args(Mode))
    add_path(setting.add_argument, "--workspace", "DIR")
    forking = action("fork", _fork, _("copy a session and print the new id"), "id")
    forking.add_argument("--run", metavar="RUN", help=_("the last run to copy, as `show` names it"))
    forking.add_argument("--before", action="store_true", help=_("stop just before that run"))
    rewind.add_flags(action("rewind", rewind.rewind, _("take files and chat back to just before a run"), "id"))
    session_diff.add_flags(action("diff", session_diff.show, _("show what a session has changed"), "id"))
    exporting = action("export", _export, _("write a session to stdout"), "id")
    exporting.add_argument("--format", choices=("markdown", "jsonl"), default="markdown")
    importing = action("import", _import, _("read a JSONL export (- is stdin) and print the new id"))
    add_path(importing.add_argument, "file", "FILE")
    add_path(importing.add_argument, "--workspace", "DIR", help=_("instead of the one in the file"))
    action("compact", _compact, _("summarise a session for the model"), "id")
    action("delete", _delete, _("delete sessions for good")).add_argument("ids", nargs="+", metavar="ID")
    pruning = action("prune", _prune, _("delete sessions that have not changed for a while"))
    pruning.add_argument("--older-than", type=float, required=True, metavar="DAYS")
    add_path(pruning.add_argument, "--workspace", "DIR", help=_("only those of this folder"))
    pruning.add_argument("--dry-run", action="store_true", help=_("only say what would go"))
    resolving = action("resolve", _resolve, _("say whether a call with an unknown outcome happened"), "call")
    resolving.add_argument("happened", choices=("yes", "no"))
    return parser


def main(arguments: list[str]) -> int:
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments = ["list", *arguments]
    return run_async(partial(_run, make_parser().parse_args([codec.well_formed(argument) for argument in arguments])))


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(_("give a whole number, 1 or more"))
    return min(int(text), EVERY)


def _print(text: str, end: str = "\n") -> None:
    sys.stdout.buffer.write((text + end).encode())


async def _run(options: Namespace, home: Home, cwd: str) -> int:
    async with EmbeddedClient(Engine(home), cwd) as client:
        if hasattr(options, "id"):
            (options.id,) = await _whole_ids(client, [options.id])
        return await options.action(client, options) or 0


async def _pages(client: EmbeddedClient, limit: int = EVERY, **wanted: str | None) -> AsyncIterator[Event]:
    cursor = None
    while limit:
        page = await client.request("session.list", **wanted, limit=limit, cursor=cursor)
        yield page
        cursor = page["cursor"]
        limit = limit - len(page["sessions"]) if cursor else 0


async def _all_sessions(client: EmbeddedClient) -> dict[str, Event]:
    return {session["id"]: session async for page in _pages(client) for session in page["sessions"]}


async def _whole_ids(client: EmbeddedClient, given: list[str]) -> list[str]:
    """Each session once."""
    prefixes = {each for each in given if SHORTEST_PREFIX <= len(each) < WHOLE_ID}
    known = await _all_sessions(client) if prefixes else {}
    return list(dict.fromkeys(_completed(each, known) if each in prefixes else each for each in given))


def _completed(given: str, known: Iterable[str]) -> str:
    found = [whole for whole in known if whole.startswith(given)]
    if len(found) > 1:
        raise YuukiError(
            "usage",
            _("{count} sessions start with {given}. Give more of the id.").format(count=len(found), given=given),
        )
    return found[0] if found else given


async def _list(client: EmbeddedClient, options: Namespace) -> None:
    query, shown, cursor = " ".join(getattr(options, "words", ())), 0, None
    async for page in _pages(client, options.limit, workspace=options.workspace, query=query):
        for damaged in page["damaged"]:
            note(_("The session {damaged} is damaged and cannot be shown.").format(damaged=inert(damaged)))
        snippets = {hit["sessionId"]: hit["snippet"] for hit in page["hits"]}
        for session in page["sessions"]:
            if options.json:
                sys.stdout.buffer.write(codec.encode_line(session))
            else:
                _print(_summary(session, snippets.get(session["id"])))
        shown, cursor = shown + len(page["sessions"]), page["cursor"]
    if cursor or not shown:
        sys.stdout.flush()
        note(_("There are more; raise --limit to see them.") if cursor else _("No sessions."))


def _summary(session: Event, snippet: str | None) -> str:
    updated = datetime.fromtimestamp(session["times"]["updated"] / 1000)
    activity = "" if session["activity"] == "idle" else f"[{in_words(session['activity'])}] "
    place, title = one_line(session["workspace"], 4096), one_line(session["title"], 80)
    if worktree := session.get("worktree"):
        place = one_line(f"{worktree['origin']} ({worktree['branch']})", 4096)
    found = f"\n    {inert(snippet)}" if snippet else ""
    return f"{session['id']}  {updated:%Y-%m-%d %H:%M}  {place}  {activity}{title}{found}"


async def _show(client: EmbeddedClient, options: Namespace) -> None:
    for record in await _read_records(client, options.id):
        if options.json:
            sys.stdout.buffer.write(codec.encode_line(record))
        elif text := await _transcribe(client, record):
            _print(inert(text).rstrip(), "\n\n")


async def _update(client: EmbeddedClient, options: Namespace) -> None:
    fields = {name: getattr(options, name, None) for name in ("title", "model", "mode", "workspace")}
    if all(value is None for value in fields.values()):
        raise YuukiError("usage", _("Give --model, --mode or --workspace."))
    await client.request("session.update", sessionId=options.id, **fields)


async def _fork(client: EmbeddedClient, options: Namespace) -> None:
    fork = await client.request("session.fork", sessionId=options.id, runId=options.run, before=options.before)
    _print(fork["sessionId"])


async def _export(client: EmbeddedClient, options: Namespace) -> None:
    export = await client.request("session.export", sessionId=options.id, format=options.format)
    shown = inert if os.isatty(1) else str
    if export["artifactId"] is None:
        _print(shown(export["text"]), "")
        return
    async for page in client.pages(export["artifactId"]):
        _print(shown(page), "")


async def _import(client: EmbeddedClient, options: Namespace) -> None:
    with ExitStack() as cleanup:
        path = options.file
        if path == "-":
            import tempfile

            # An export can be larger than a command may be.
            copy = cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="stdin-"))
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.flush()
            path = copy.name
        _print((await client.request("session.import", path=path, workspace=options.workspace))["sessionId"])


async def _delete(client: EmbeddedClient, options: Namespace) -> None:
    for session_id in await _whole_ids(client, options.ids):
        deleted = await client.request("session.delete", sessionId=session_id)
        note(_("Deleted {session_id}.").format(session_id=session_id))
        _mention_kept(deleted)


def _mention_kept(result: Event) -> None:
    for kept in result.get("keptWorktrees", ()):
        note(inert(kept["text"]))
    if omitted := result.get("keptOmitted"):
        note(_("Keeping {count} more. In a project, `git branch --list 'yuuki-*'` names them.").format(count=omitted))


async def _compact(client: EmbeddedClient, options: Namespace) -> None:
    endings: asyncio.Queue[Event] = asyncio.Queue()
    client.on_event = lambda event, line: (
        endings.put_nowait(event) if event["type"] == "run" and "usage" in event else None
    )
    await client.request("session.compact", sessionId=options.id)
    ending = await endings.get()
    if ending["status"] != "completed":
        raise YuukiError(
            **ending.get(
                "error",
                {
                    "code": ending["status"],
                    "message": _("The run is {status}.").format(status=in_words(ending["status"])),
                },
            )
        )
    note(
        _("Compacted {id}. The model now gets a summary; `yuuki sessions show` still has the whole transcript.").format(
            id=options.id
        )
    )


async def _prune(client: EmbeddedClient, options: Namespace) -> None:
    choice = {"olderThanDays": options.older_than, "workspace": options.workspace, "dryRun": options.dry_run}
    known = await _all_sessions(client)
    pruned = await client.request("session.prune", **choice)
    for session_id in pruned["sessionIds"]:
        _print(_summary(known[session_id], None) if session_id in known else session_id)
    sys.stdout.flush()
    count = pruned["count"]
    if options.dry_run:
        text = ngettext(
            "Would delete {count} session, {size:.1f} MB.", "Would delete {count} sessions, {size:.1f} MB.", count
        )
    else:
        text = ngettext("Deleted {count} session, {size:.1f} MB.", "Deleted {count} sessions, {size:.1f} MB.", count)
    note(text.format(count=count, size=pruned["bytes"] / 1e6))
    _mention_kept(pruned)


async def _resolve(client: EmbeddedClient, options: Namespace) -> None:
    await client.request("tool.resolve", toolId=options.call, happened=options.happened == "yes")


async def _read_records(client: EmbeddedClient, session_id: str) -> list[Event]:
    records: dict[int, Event] = {}
    client.on_event = lambda event, line: records.update({event["pos"]: event} if "seq" in event else {})
    await client.request("session.open", sessionId=session_id, after=0)
    return [record for _, record in sorted(records.items())]


async def _transcribe(client: EmbeddedClient, record: Event) -> str:
    match record:
        case {"removed": object()}:
            return ""
        case {"type": "session"}:
            return _("{title}\n{workspace}, {model}, {mode} mode").format(
                title=record["title"], workspace=record["workspace"], model=record["model"], mode=record["mode"]
            )
        case {"type": "message", "role": role, "status": status} if record["text"]:
            label = in_words(role)
            if status != "complete":
                label = _("{what}, {detail}").format(what=label, detail=in_words(status))
            return f"[{label}]\n{await client.whole_field(record, 'text')}"
        case {"type": "tool", "status": "unknown"}:
            verdict = _("settle it with: yuuki sessions resolve {id} yes|no").format(id=record["id"])
            if "resolution" in record:
                verdict = _("it happened") if record["resolution"]["happened"] else _("it did not happen")
            separator = _("; ")
            return f"→ {record['title']} [{in_words('unknown')}{separator}{verdict}]\n{record['output']}"
        case {"type": "tool", "status": status}:
            return f"→ {record['title']} [{in_words(status)}]\n{record['output']}"
        case {"type": "rewind", "outcome": done}:
            return _("[rewind] {restored} path(s) restored, {removed} removed").format(
                restored=len(done["restored"]), removed=len(done["removed"])
            )
        case {"type": "steer", "status": status} if status != "delivered":
            return _("[steer, {status}]\n{text}").format(status=in_words(status), text=record["text"])
        case {"type": "run", "status": status}:
            detail = record.get("error", {}).get("message") or record.get("reason", "")
            unsent = "" if "running" in record["times"] else f"\n{record['text']}"
            return _("[run {id}: {status}] {detail}{unsent}").format(
                id=record["id"], status=in_words(status), detail=one_line(detail, 500), unsent=unsent
            )
    return ""
