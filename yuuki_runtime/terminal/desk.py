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
    _returning: dict[int, str] = field(default_factory=dict)

    def take(self, record: Record) -> None:
        self.outline.put(record)
        match record:
            case Steer(status="handed_back") | Run(reason="handed_back"):
                if record.seq > self.opened_at and record.id not in self._returned:
                    self.take_back(record)
            case Run(status="running"):
                self.queued_attachments.pop(record.id, None)

    def take_back(self, record: Run | Steer) -> None:
        self._returned.add(record.id)
        if not isinstance(record, Run) or record.kind == "prompt" or record.text.startswith("!"):
            self._returning[record.pos] = record.text
        self.attachments += self.queued_attachments.pop(record.id, [])

    def collect_returned(self, *, at_once: bool = False) -> str:
        """What has come back since the last call, in the order that it was written."""
        # A cancel hands back the queued prompts a moment before the steers.
        if not at_once and any(isinstance(record, Steer) for record in self.outline.unsent()):
            return ""
        returning, self._returning = self._returning, {}
        return "\n".join(text for _, text in sorted(returning.items()))
