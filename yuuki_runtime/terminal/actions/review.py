"""`/diff` and `/undo`: read what changed, choose files, see a preview, and undo just what it showed."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol.commands import SessionDiff, SessionRewind
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Job, Run
from yuuki_runtime.protocol.results import Changes, Rewound
from yuuki_runtime.system.text import one_line
from yuuki_runtime.terminal.actions.sessions import require_session
from yuuki_runtime.terminal.drawing.changes import file_report
from yuuki_runtime.terminal.drawing.formatting import age
from yuuki_runtime.terminal.drawing.lines import Line, prose
from yuuki_runtime.terminal.drawing.styles import FAINT, WARNING
from yuuki_runtime.terminal.tabs import SessionTab
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.review import ReviewScreen, ReviewSpan
from yuuki_runtime.terminal.widgets.sheet import Sheet

# Whether the files go back, and whether the chat does.
_BOTH = Option((True, True), N_("Undo files and chat"))
_FILES = Option((True, False), N_("Only files"))
_CHAT = Option((False, True), N_("Only chat"))
_BUSY = N_("Undo has to wait for the run, which may still change files. Let it end, or stop it.")


async def diff(ui: Ui, _argument: str) -> None:
    require_session(ui)
    tab, spans = ui.tab, [ReviewSpan(_("Whole session"), None)]
    started = (run for run in _runs(tab) if run.kind in ("prompt", "tool") and "running" in run.times)
    if last := next(started, None):
        spans.append(ReviewSpan(_("From the last run on"), last))
    ways = [_FILES._replace(label=N_("Undo these files"), detail=_("The chat stays."))]
    await ui.ask(ReviewScreen(ui.client, tab, spans, partial(_confirm, ui, tab, ways)))


async def undo(ui: Ui, _argument: str) -> None:
    session_id, tab = require_session(ui).id, ui.tab
    _refuse_during_run(tab)
    runs, if_none = list(_runs(tab)), _("There is nothing to undo.")
    options = [Option(run, _title(run), "", age(max(run.times.values(), default=0))) for run in runs]
    if not (run := runs[0] if len(runs) == 1 else await ui.pick(_("Go back to before"), options, if_none=if_none)):
        return
    span = ReviewSpan(_("Undo “{title}”").format(title=_title(run)), run)
    confirm = partial(_confirm, ui, tab, [_BOTH, _FILES, _CHAT])
    since = SessionDiff(session_id=session_id, run_id=run.id)
    if ui.tabs.can("session.diff") and (await ui.client.call(since, Changes)).files:
        await ui.ask(ReviewScreen(ui.client, tab, [span], confirm, to_undo=True))
    else:
        await confirm(span, None)


async def _confirm(ui: Ui, tab: SessionTab, ways: list[Option], span: ReviewSpan, paths: list[str] | None) -> bool:
    """The first of the `ways` does the most, so its preview and its token hold for all of them."""
    _refuse_during_run(tab)
    session_id = tab.session_id or ""
    run_id = span.run.id if span.run else (await ui.client.call(SessionDiff(session_id=session_id), Changes)).target_id
    ways = [_CHAT] if paths == [] else ways
    files, chat = ways[0].value
    command = SessionRewind(session_id=session_id, run_id=run_id, files=files, chat=chat, paths=paths or None)
    title = span.title if _CHAT in ways else _("Undo files: {span}").format(span=span.title.lower())
    way, warning = None, list[Line]()
    while True:
        shown = await ui.client.call(replace(command, preview=True), Rewound)
        about = warning + _preview_lines(tab, shown, ui.line_width)
        labelled = [each._replace(label=_(each.label)) for each in ways]
        offered = labelled if chat or shown.restored or shown.removed else None
        if not (way := await ui.ask(Sheet(title, offered, about=about, placeholder="", start=way))):
            return False
        chosen = replace(command, files=way[0], chat=way[1], paths=command.paths if way[0] else None)
        try:
            await ui.client.call(replace(chosen, expect=shown.token), Rewound)
            break
        except YuukiError as error:
            if error.code != "conflict":
                raise
        warning = prose(_("Something changed after the preview, so nothing was undone. Now:"), ui.line_width, WARNING)
    tab.scroll = None
    if way[1] and span.run and span.run.kind == "prompt":
        await ui.tabs.take_back(tab, [span.run])
    return True


def _preview_lines(tab: SessionTab, preview: Rewound, width: int) -> list[Line]:
    lines = prose(preview.summary or "", width, FAINT)
    if any(isinstance(record, Job) for record in tab.outline.open_records()):
        lines += prose(_("Undo has to wait for a background command. /jobs stops it."), width, WARNING)
    return lines + file_report(preview, width, preview=True)


def _refuse_during_run(tab: SessionTab) -> None:
    if tab.outline.active_run():
        raise YuukiError("busy", _BUSY)


def _runs(tab: SessionTab) -> Iterator[Run]:
    return (run for run in tab.outline.newest_first(Run) if run.reason not in ("withdrawn", "handed_back"))


def _title(run: Run) -> str:
    return {"rewind": _("the undo"), "compaction": _("the summary")}.get(run.kind, one_line(run.text, 200))
