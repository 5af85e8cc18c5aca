"""A call as a block, by the kind of its display. No tool's name is known here."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from rich.segment import Segment

from yuuki_runtime.language import _
from yuuki_runtime.protocol import displays
from yuuki_runtime.protocol.records import Job, ToolCall
from yuuki_runtime.protocol.values import word
from yuuki_runtime.system.text import needs_file_names, without_crlf
from yuuki_runtime.terminal.drawing.code import diff
from yuuki_runtime.terminal.drawing.lines import Line, cells, clip, exposed, hang, padded, prose, remark, wrap
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, BOLD, FAINT, GOOD, PLAIN, WARNING

FOLDED_LINES = 5
FOLDED_DIFF_LINES = 16

_MARKS = {
    "pending": Segment("○ ", FAINT),
    "waiting": Segment("○ ", WARNING),
    "running": Segment("● ", ACCENT),
    "succeeded": Segment("✓ ", GOOD),
    "failed": Segment("✗ ", BAD),
    "denied": Segment("✗ ", WARNING),
    "unknown": Segment("? ", WARNING),
}
_OTHER_MARK = Segment("- ", FAINT)
_PLAN_MARKS = {"done": Segment("✓ ", GOOD), "in_progress": Segment("▸ ", ACCENT)}
# Commands colour their output even into a pipe. Any other escape is spelled out.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_BAR = Segment("  │ ", FAINT)


def call_block(call: ToolCall, width: int, unfolded: bool) -> list[Line]:
    mark = _MARKS.get(call.status, _OTHER_MARK)
    subject, facts = [Segment(call.title or call.name, BOLD)], _facts(call)
    if call.status != "succeeded":
        facts.append(Segment(f"  {word(call.status)}", mark.style))
    lines = _titled(mark, subject, facts, width, unfolded)
    # While it waits, the approval shows what it would do.
    if call.status not in ("pending", "waiting"):
        lines += hang(_BAR, _body(call, width - 4, unfolded), _BAR)
    if call.ending:
        lines += remark(call.ending, width, mark.style or PLAIN)
    if call.status == "unknown" and (said := call.resolution):
        verdict = _("You said that it happened.") if said.happened else _("You said that it did not happen.")
        lines += remark(verdict, width)
    elif call.status == "unknown":
        lines += remark(_("Check whether it happened, then say so with /settle."), width, WARNING)
    return lines


def job_block(job: Job, width: int, unfolded: bool) -> list[Line]:
    state = _("exit {exit_code}").format(exit_code=job.exit_code) if job.exit_code is not None else word(job.status)
    mark = _MARKS.get({None: job.status, 0: "succeeded"}.get(job.exit_code, "failed"), _OTHER_MARK)
    facts = [Segment("  " + _("background, {state}").format(state=state), FAINT)]
    title = _titled(mark, [Segment("$ ", FAINT), *exposed(job.command, BOLD)], facts, width, unfolded)
    return title + hang(_BAR, _output(job.output, width - 4, unfolded, tail=True), _BAR)


def plan_lines(items: list[displays.PlanItem], width: int) -> Iterator[Line]:
    for item in items:
        style = {"done": FAINT, "in_progress": BOLD}.get(item.status, PLAIN)
        yield from hang(_PLAN_MARKS.get(item.status, Segment("○ ", FAINT)), prose(item.text, width - 2, style))


def _titled(mark: Segment, subject: Line, facts: Line, width: int, unfolded: bool) -> list[Line]:
    if unfolded:
        return hang(mark, wrap([*subject, *facts], width - 2))
    return [[mark, *clip(subject, max(width - 2 - cells(facts), 8)), *clip(facts, width)]]


def _facts(call: ToolCall) -> Line:
    """What follows the title."""
    style = BAD if isinstance(call.display, displays.CommandDisplay) else FAINT
    facts = [Segment(f"  {call.outcome}", style)] if call.outcome else []
    if isinstance(change := call.display, displays.DiffDisplay) and (change.added or change.removed):
        facts += [Segment(f"  +{change.added}", GOOD), Segment(f" -{change.removed}" if change.removed else "", BAD)]
    return facts


def _body(call: ToolCall, width: int, unfolded: bool) -> list[Line]:
    match call.display if call.status in ("running", "succeeded") else None:
        case displays.DiffDisplay(diff=text) if text:
            lines = diff(without_crlf(text), width, names=needs_file_names(text))
            return _folded(lines, FOLDED_DIFF_LINES, unfolded)
        case displays.MatchesDisplay(matches=matches):
            found = ([Segment(f"{each.path}:{each.line} ", FAINT), Segment(each.text.strip())] for each in matches)
            return _folded((clip(line, width) for line in found), FOLDED_LINES, unfolded)
        case displays.PlanDisplay(items=items):
            # The run's own plan record shows the list as it stands.
            return list(plan_lines(items, width)) if unfolded else []
        case displays.AgentsDisplay(agents=agents):
            rows = [
                clip([Segment(padded(word(agent.status), 12), FAINT), Segment(agent.title)], width) for agent in agents
            ]
            return rows + (_output(call.output, width, unfolded) if unfolded else [])
        case displays.ExcerptDisplay() | displays.FilesDisplay() | displays.InfoDisplay() | displays.ImageDisplay():
            return _output(call.output, width, unfolded) if unfolded else []
    shows_input = unfolded and call.display is None and call.input
    given = prose(json.dumps(call.input, ensure_ascii=False), width, FAINT) if shows_input else []
    return given + _output(call.output, width, unfolded, tail=isinstance(call.display, displays.CommandDisplay))


def _folded(lines: Iterable[Line], limit: int, unfolded: bool) -> list[Line]:
    shown = list(lines if unfolded else islice(lines, limit + 2))
    return shown if unfolded or len(shown) <= limit + 1 else [*shown[:limit], [Segment(_("… more (ctrl+o)"), FAINT)]]


def _output(text: str, width: int, unfolded: bool, *, tail: bool = False) -> list[Line]:
    rows = text.rstrip().split("\n") if text.strip() else []
    if unfolded:
        return [line for row in rows for line in wrap([Segment(_last_state(row))], width, verbatim=True)]
    if len(rows) <= FOLDED_LINES + 1:
        lines = (line for row in rows for line in prose(_last_state(row)[: width * 8], width, FAINT))
        return _folded(lines, FOLDED_LINES + 1, unfolded)
    kept = rows[-FOLDED_LINES:] if tail else rows[:FOLDED_LINES]
    shown = [clip([Segment(_last_state(row), FAINT)], width) for row in kept]
    text = _("… {count:,} earlier lines (ctrl+o)") if tail else _("… {count:,} more lines (ctrl+o)")
    rest = [Segment(text.format(count=len(rows) - FOLDED_LINES), FAINT)]
    return [rest, *shown] if tail else [*shown, rest]


def _last_state(row: str) -> str:
    """A progress bar redraws its line after each carriage return."""
    return _COLOUR.sub("", row).rstrip("\r").rpartition("\r")[2]
