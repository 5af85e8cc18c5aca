"""The legal status changes. A status without a row is final."""

from yuuki_runtime.protocol.records import Approval, Job, Message, Question, Record, Run, Steer, ToolCall
from yuuki_runtime.protocol.values import RUN_ENDINGS

TRANSITIONS: dict[type[Record], dict[str, set[str]]] = {
    Run: {
        "queued": {"running", "cancelled", "interrupted"},
        "running": {"waiting", "cancelling", *RUN_ENDINGS},
        "waiting": {"running", "cancelling", "incomplete", "failed", "interrupted"},
        "cancelling": {"cancelled", "failed", "interrupted"},
    },
    Message: {"streaming": {"complete", "partial"}},
    ToolCall: {
        "pending": {"waiting", "running", "failed", "denied", "not_run"},
        "waiting": {"running", "failed", "denied", "not_run"},
        "running": {"succeeded", "failed", "denied", "cancelled", "not_run", "unknown"},
    },
    Steer: {"pending": {"delivered", "withdrawn", "handed_back"}},
    Question: {"pending": {"answered", "dismissed", "expired", "withdrawn"}},
    Job: {"running": {"exited", "stopped", "interrupted"}},
    Approval: {"pending": {"allowed", "denied", "expired", "withdrawn"}},
}


def status_of(record: Record) -> str | None:
    return getattr(record, "status", None)


def is_open(record: Record) -> bool:
    return status_of(record) in TRANSITIONS.get(type(record), ())


def check_change(before: Record, after: Record) -> None:
    old, new = status_of(before), status_of(after)
    if old != new and new not in TRANSITIONS[type(before)].get(old or "", ()):
        raise AssertionError(f"{type(before).__name__} {before.id} cannot go from {old} to {new}")
