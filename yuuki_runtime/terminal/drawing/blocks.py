"""A record as the lines that the transcript shows. Many have none."""

from functools import lru_cache

from rich.segment import Segment

from yuuki_runtime.language import _
from yuuki_runtime.protocol.figures import in_bytes
from yuuki_runtime.protocol.records import (
    Approval,
    Job,
    Message,
    Notice,
    Plan,
    Question,
    Record,
    Rewind,
    Run,
    Steer,
    ToolCall,
)
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.protocol.values import word
from yuuki_runtime.protocol.wording import as_shown
from yuuki_runtime.system.text import one_line
from yuuki_runtime.terminal.drawing.calls import call_block, job_block, plan_lines
from yuuki_runtime.terminal.drawing.changes import changed, file_report
from yuuki_runtime.terminal.drawing.formatting import duration
from yuuki_runtime.terminal.drawing.lines import Line, clip, hang, prose, remark, wrap
from yuuki_runtime.terminal.drawing.markdown import GrowingMarkdown, markdown
from yuuki_runtime.terminal.drawing.styles import ACCENT, ASIDE, BAD, BOLD, CHOSEN, FAINT, WARNING

_INDENT = Segment("  ")
_REMEDIES = {"missing_key": "/key", "auth": "/key", "no_model": "/model"}


def block(record: Record, width: int, unfolded: bool) -> list[Line]:
    """An empty first line sets a block off from the one before it."""
    lines = _content(record, width, unfolded)
    # A run's `answer` is drawn from its message.
    if len(lines) > 1 and record.cut and not isinstance(record, Run):
        lines += remark(_("This is only part of {size}.").format(size=in_bytes(record.cut.bytes)), width)
    return [[], *lines] if lines and not isinstance(record, Approval | Question) else lines


def _content(record: Record, width: int, unfolded: bool) -> list[Line]:
    match record:
        case Message(role="user"):
            lines = prose(record.text.rstrip(), width - 2, BOLD)
            lines += [clip([Segment(f"+ {each.name}", ACCENT)], width - 2) for each in record.attachments]
            return hang(Segment("❯ ", CHOSEN), lines)
        case Message():
            return _answer(record, width, unfolded)
        case ToolCall():
            return call_block(record, width, unfolded)
        case Job():
            return job_block(record, width, unfolded)
        case Plan(items=items):
            return hang(_INDENT, [[Segment(_("Plan"), BOLD)], *plan_lines(items, width - 2)])
        case Approval() if record.status != "pending":
            return remark(_decision(record), width)
        # Otherwise its call shows both the question and the answer.
        case Question() if record.status != "pending" and (record.child_id or not record.tool_id):
            return remark(f"↳ {as_shown(record).text} → {record.answer or word(record.status)}", width)
        case Steer(status="withdrawn" | "handed_back"):
            return remark(_("Not sent: {text}").format(text=record.text), width)
        case Run() if not is_open(record):
            return _ending(record, width) + _changes(record, width)
        case Notice():
            seconds = f" {record.done} s" if record.done else ""
            progress = f" {100 * (record.done or 0) // record.total}%" if record.total else seconds
            progress += " · /retry" * (record.kind == "silent")
            lines = remark(record.text + progress, width, WARNING if record.error else FAINT)
            return lines + (hang(_INDENT, markdown(record.summary, width - 2)) if unfolded and record.summary else [])
        case Rewind():
            title = [Segment("↷ " if record.redo else "↶ ", ACCENT), Segment(_rewind_title(record), BOLD)]
            return [title, *hang(_INDENT, file_report(record.outcome, width - 2, preview=False))]
    return []


def _rewind_title(rewind: Rewind) -> str:
    if not rewind.files:
        return _("Redo of chat") if rewind.redo else _("Undo of chat")
    if not rewind.chat:
        return _("Redo of files") if rewind.redo else _("Undo of files")
    return _("Redo of files and chat") if rewind.redo else _("Undo of files and chat")


def _answer(message: Message, width: int, unfolded: bool) -> list[Line]:
    lines: list[Line] = []
    if reasoning := message.reasoning.strip():
        live = message.status == "streaming" and not message.text
        if unfolded:
            lines = hang(Segment("▾ ", FAINT), prose(reasoning, width - 2, ASIDE))
        else:
            glimpse = prose(reasoning.rpartition("\n")[2][-2000:], width - 12)[-1] if live else [Segment(reasoning)]
            label = Segment("▸ " + (_("Thinking: ") if live else _("Thought: ")), FAINT)
            lines = [clip([label, *(Segment(span.text, ASIDE) for span in glimpse)], width)]
        lines += [[]] if message.text.strip() else []
    growing = _growing(message.id, width - 2) if message.status == "streaming" else None
    lines += hang(_INDENT, growing.lines(message.text) if growing else markdown(message.text, width - 2))
    if message.refusal:
        lines += remark(message.refusal, width, WARNING)
    return lines + (remark(_("(unfinished)"), width) if lines and message.status == "partial" else [])


@lru_cache(4)
def _growing(message_id: str, width: int) -> GrowingMarkdown:
    """The same one for each frame of a message."""
    return GrowingMarkdown(width)


def _ending(run: Run, width: int) -> list[Line]:
    if run.reason in ("withdrawn", "handed_back"):
        return remark(_("Not sent: {text}").format(text=run.text), width)
    if run.status == "completed":
        if run.kind != "prompt":
            return []
        began, ended = run.times.get("running"), run.times.get("completed")
        took = [duration((ended - began) / 1000)] if began and ended else []
        return remark(" · ".join([_("Done"), *took, *filter(None, [run.spent])]), width)
    mark, style = ("✗ ", BAD) if run.error else ("■ ", WARNING)
    command = "/retry" if run.retryable else ""
    command = _REMEDIES.get(run.error.code, command) if run.error else command
    text = [Segment(run.ending or word(run.status), style), Segment(f" · {command}" if command else "", FAINT)]
    return hang(Segment(mark, style), wrap(text, width - 2))


def _decision(approval: Approval) -> str:
    shown = as_shown(approval)
    text = "↳ " + (shown.ending or word(shown.status)) + (_(": ") + shown.note if shown.note else "")
    # A sub-agent's call is not in this transcript, so the line has to name it.
    asked = one_line(shown.url or shown.command or shown.path or shown.reason)
    return text + (" " + _("(a sub-agent's: {call})").format(call=asked) if shown.child_id else "")


def _changes(run: Run, width: int) -> list[Line]:
    """A rewind's own record lists its files."""
    if not run.changes or run.kind == "rewind":
        return []
    return hang(_INDENT, wrap([*changed(run.changes), Segment(_(" · /diff to review"), FAINT)], width - 2))
