"""What the UI keeps for one session: its draft, its place and its folds."""

from dataclasses import dataclass, field

from yuuki_runtime.protocol.commands import Attachment
from yuuki_runtime.protocol.records import Record, Run, Steer
from yuuki_runtime.terminal.outline import Entry, Outline

Place = tuple[Entry, int]


@dataclass(eq=False)
class Desk:
    """Without a `session_id`, the first prompt makes the session, so that looking around leaves no empty one.

    `place` is the entry and the line of it at the top of the screen, or None while the reader follows the end.
    `opened_at` is the session's `seq` when it was opened: anything later has happened before the user's eyes.
    """

    outline: Outline
    session_id: str | None = None
    opened_at: int = 0
    draft: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    place: Place | None = None
    toggled: set[str] = field(default_factory=set)
    stopping: str | None = None
    queued_attachments: dict[str, list[Attachment]] = field(default_factory=dict)
    _returned: set[str] = field(default_factory=set)

    def take(self, record: Record) -> str | None:
        """Returns the text that the runtime hands back with this record, if any."""
        self.outline.put(record)
        match record:
            case Steer(status="handed_back") | Run(reason="handed_back"):
                if record.seq > self.opened_at and record.id not in self._returned:
                    return self.take_back(record)
            case Run(status="running"):
                self.queued_attachments.pop(record.id, None)
        return None

    def take_back(self, record: Run | Steer) -> str:
        self._returned.add(record.id)
        self.attachments += self.queued_attachments.pop(record.id, [])
        return record.text
