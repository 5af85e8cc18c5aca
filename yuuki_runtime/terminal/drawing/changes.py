"""Changed files as lines: their counts, their rows in a review, and what an undo does with them."""

from collections.abc import Sequence

from rich.cells import cell_len, chop_cells
from rich.segment import Segment

from yuuki_runtime.language import N_, _, ngettext
from yuuki_runtime.protocol.records import ChangeCounts, FileReport, NotUndone
from yuuki_runtime.protocol.results import FileDiff, Rewound
from yuuki_runtime.protocol.values import word
from yuuki_runtime.system.text import revealed
from yuuki_runtime.terminal.drawing.lines import Line, cells, exposed, hang, padded, prose, spread, wrap
from yuuki_runtime.terminal.drawing.styles import BAD, BOLD, CHOSEN, FAINT, GOOD, PLAIN, WARNING

_LETTERS = {"added": Segment("A ", GOOD), "changed": Segment("M "), "removed": Segment("D ", BAD)}
_UNCERTAIN = N_("This may be your own work: it changed while a command ran and nothing shows that the command did it.")
_CONFLICT = N_("Undo keeps this file: someone else changed it too, and the two changes cannot be separated.")
# Below this width, a file's name needs the room of its counts.
_NARROW = 30


def changed(counts: ChangeCounts) -> Line:
    lines = _line_counts(counts)
    text = ngettext("{count:,} file changed", "{count:,} files changed", counts.files).format(count=counts.files)
    return [Segment(_("{what}, {detail}").format(what=text, detail="") if lines else text, FAINT), *lines]


def total(files: Sequence[FileDiff]) -> ChangeCounts:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return ChangeCounts(files=len(files), added=added, removed=removed)


def file_row(file: FileDiff, width: int, *, chosen: bool, ticked: bool) -> Line:
    marks = [
        Segment("❯ " if chosen else "  ", CHOSEN),
        Segment("[x] " if ticked else "    " if file.conflict else "[ ] ", PLAIN if ticked else FAINT),
        _LETTERS[file.status],
        _mark(file),
    ]
    counts = [] if width < _NARROW else _line_counts(file) or [Segment(word(file.note or ""), FAINT)]
    name = _end_of(revealed(file.path), width - cells(marks) - (cells(counts) + 2 if counts else 0))
    return spread([*marks, Segment(name, CHOSEN if chosen else PLAIN)], counts, width)


def file_heading(file: FileDiff, width: int) -> list[Line]:
    """What goes above the diff: the whole name, and all that the diff does not say."""
    lines = wrap([*exposed(file.path, BOLD), Segment(f"  {word(file.status)}", FAINT)], width)
    if not file.certain:
        lines += hang(_mark(file), prose(_(_CONFLICT if file.conflict else _UNCERTAIN), width - 2, WARNING))
    if file.remark:
        lines += prose(file.remark, width, WARNING)
    elif not (file.added or file.removed):
        lines += prose(_("No line of text changed."), width, FAINT)
    return lines


def file_report(report: FileReport | Rewound, width: int, *, preview: bool) -> list[Line]:
    """What stays comes first, so that a long list of restored files does not hide it."""
    kept = _("keep") if preview else _("kept")
    rows = [
        *((kept, path, _("someone else changed it too")) for path in report.conflicts),
        *((kept, path, _("it may be your own work")) for path in report.uncertain),
        *((_("not undone"), each.path or each.command or "", _why_left(each)) for each in report.not_undone),
        *((_("restore") if preview else _("restored"), path, "") for path in report.restored),
        *((_("remove") if preview else _("removed"), path, "") for path in report.removed),
        *([("", _("and {count:,} more").format(count=report.omitted), "")] if report.omitted else []),
    ]
    return [
        line
        for verb, name, why in rows
        for line in hang(
            Segment(padded(verb, 12), FAINT),
            wrap(exposed(f"{name} ({why})", WARNING) if why else exposed(name), width - 12),
        )
    ]


def unlisted_lines(unlisted: Sequence[NotUndone], width: int) -> list[Line]:
    texts = (f"{each.path or each.command} ({_why_left(each)})" for each in unlisted)
    return [line for text in texts for line in hang(Segment("• ", FAINT), wrap(exposed(text), width - 2))]


def _mark(file: FileDiff) -> Segment:
    return Segment("" if file.certain else "! " if file.conflict else "? ", WARNING + BOLD)


def _line_counts(counts: ChangeCounts | FileDiff) -> Line:
    if not (counts.added or counts.removed):
        return []
    return [Segment(f"+{counts.added:,}", GOOD), Segment(f" −{counts.removed:,}", BAD)]


def _end_of(path: str, width: int) -> str:
    """A path's end says more than its start."""
    return path if cell_len(path) <= width else "…" + chop_cells(path[::-1], max(width - 1, 2))[0][::-1]


def _why_left(item: NotUndone) -> str:
    why = item.why or word(item.reason)
    return f"{', '.join(item.variables)}: {why}" if item.variables else why
