"""Makes a tape fit to publish: scrubbed, with its history before it and its expected records after it."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from yuuki_runtime.archive.copying import Entry
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.settings import settings_of_user
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Session
from yuuki_runtime.providers.catalogue import key_names
from yuuki_runtime.replay import entries as e
from yuuki_runtime.replay.history import written_down
from yuuki_runtime.replay.recording import prompt_digest
from yuuki_runtime.replay.scrubbing import Scrubber, secrets_in_environment
from yuuki_runtime.replay.transcripts import Transcripts

Histories = dict[str, list[Entry]]


def scrubber_for(home: Home, transcripts: Transcripts, tape: Sequence[e.TapeEntry], earlier: Histories) -> Scrubber:
    sessions = [entries[0].record for entries in (*earlier.values(), *transcripts.sessions.values()) if entries]
    workspaces = [session.workspace for session in sessions if isinstance(session, Session)]
    workspaces += [x.command["workspace"] for x in tape if isinstance(x, e.Sent) and "workspace" in x.command]
    workspaces += [session.project for session in sessions if isinstance(session, Session)]
    user = os.path.expanduser("~")
    places = {user: "<home>", os.path.realpath(user): "<home>"} | dict.fromkeys(home.folders, "<data>")
    places |= {str(home.config): "<config>", str(home.data): "<data>"}
    for number, workspace in enumerate(dict.fromkeys(workspaces), 1):
        places[workspace] = "<workspace>" if number == 1 else f"<workspace{number}>"
    # A shell may know a folder by a link to it, as macOS knows /private/tmp as /tmp.
    links = [os.environ.get("PWD", ""), *(path.removeprefix("/private") for path in places)]
    places |= {
        link: places[real] for link in links if os.path.isabs(link) and (real := os.path.realpath(link)) in places
    }
    settings = Settings()
    with suppress(YuukiError):
        settings = settings_of_user(home).settings
    return Scrubber(places, transcripts.names, {*KNOWN, *secrets_in_environment(key_names(settings))}, KNOWN.in_context)


def edited(
    tape: Sequence[e.TapeEntry], earlier: Histories, transcripts: Transcripts, scrubber: Scrubber
) -> list[e.TapeEntry]:
    history = [entry for entries in earlier.values() for entry in written_down(entries, scrubber)]
    steps = [msgspec.convert(scrubber.value(codec.to_builtins(entry)), type(entry)) for entry in tape]
    _scrub_streams(tape, steps, scrubber)
    records = transcripts.records(scrubber)
    models = {record["id"]: record["model"] for record in records if record["type"] == "session"}
    for step in steps:
        if isinstance(step, e.Sent) and step.command["op"] == "session.new":
            step.command.setdefault("model", models.get(step.makes, e.NO_MODEL))
    seal_prompts(steps)
    return [*history, *steps, *expectations(records, {entry.record["id"]: entry.record for entry in history})]


def expectations(records: Sequence[e.Json], history: dict[str, e.Json]) -> list[e.Expected]:
    return [e.Expected(record=record) for record in records if record != history.get(record["id"])]


def seal_prompts(entries: Sequence[e.TapeEntry]) -> None:
    prompts = {x.makes: x.command.get("text", "") for x in entries if isinstance(x, e.Sent)}
    for entry in entries:
        if isinstance(entry, e.Equipped) and entry.run in prompts:
            entry.prompt_digest = prompt_digest(prompts[entry.run])


def _scrub_streams(tape: Sequence[e.TapeEntry], copies: Sequence[e.TapeEntry], scrubber: Scrubber) -> None:
    """Again from the originals, and each stream as a whole, since a key or a path may be spread over entries."""
    requests: Counter[str] = Counter()
    streams: defaultdict[object, list[tuple[str, e.Streamed]]] = defaultdict(list)
    for step, copy in zip(tape, copies, strict=True):
        if isinstance(step, e.Asked):
            requests[step.run] += 1
        elif isinstance(step, e.Streamed) and isinstance(copy, e.Streamed):
            streams[step.run, requests[step.run], step.call, step.field].append((step.text, copy))
    for pieces in streams.values():
        for (_, copy), text in zip(pieces, scrubber.pieces([text for text, _ in pieces]), strict=True):
            copy.text = text
