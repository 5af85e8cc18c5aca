"""A stored session as text for a terminal."""

from yuuki_runtime.cli.report import describe_call
from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.system.text import one_line


async def read_records(client: EmbeddedClient, session_id: str) -> list[Event]:
    records: dict[int, Event] = {}
    client.on_event = lambda event, line: records.update({event["pos"]: event} if "seq" in event else {})
    await client.request("session.open", sessionId=session_id, after=0)
    return [record for _, record in sorted(records.items())]


async def transcribe(client: EmbeddedClient, record: Event) -> str:
    match record:
        case {"removed": _}:
            return ""
        case {"type": "session"}:
            return f"{record['title']}\n{record['workspace']}, {record['model']}, {record['mode']} mode"
        case {"type": "message", "role": role, "status": status} if record["text"]:
            label = role if status == "complete" else f"{role}, {status}"
            return f"[{label}]\n{await client.whole_field(record, 'text')}"
        case {"type": "tool", "status": "unknown"}:
            verdict = f"settle it with: yuuki sessions resolve {record['id']} yes|no"
            if "resolution" in record:
                verdict = "it happened" if record["resolution"]["happened"] else "it did not happen"
            return f"→ {describe_call(record)} [unknown; {verdict}]\n{record['output']}"
        case {"type": "tool", "status": status}:
            return f"→ {describe_call(record)} [{status}]\n{record['output']}"
        case {"type": "rewind", "outcome": done}:
            return f"[rewind] {len(done['restored'])} path(s) restored, {len(done['removed'])} removed"
        case {"type": "steer", "status": status} if status != "delivered":
            return f"[steer, {status}]\n{record['text']}"
        case {"type": "run", "status": status}:
            detail = record.get("error", {}).get("message") or record.get("reason", "")
            unsent = "" if "running" in record["times"] else f"\n{record['text']}"
            return f"[run {record['id']}: {status}] {one_line(detail, 500)}{unsent}"
    return ""
