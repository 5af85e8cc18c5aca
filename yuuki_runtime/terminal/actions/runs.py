"""Looking after what runs have done: undo, unknown outcomes, jobs and usage."""

from datetime import date
from typing import TYPE_CHECKING

from rich.segment import Segment

from yuuki_runtime.protocol.commands import SessionRewind, UsageQuery
from yuuki_runtime.protocol.records import Job, Run, ToolCall
from yuuki_runtime.protocol.results import Rewound, UsageReport
from yuuki_runtime.terminal.actions.sessions import require_session
from yuuki_runtime.terminal.drawing.blocks import file_report
from yuuki_runtime.terminal.drawing.calls import summary
from yuuki_runtime.terminal.drawing.ink import FAINT
from yuuki_runtime.terminal.drawing.lines import Line, hang, plain, prose
from yuuki_runtime.terminal.drawing.words import age, counted, short, spent
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal


async def undo(ui: "Terminal", _: str) -> None:
    session_id, desk = require_session(ui).id, ui.desk
    runs = [run for run in desk.outline.newest_first(Run) if run.reason not in ("withdrawn", "handed_back")]
    if not runs:
        return ui.say("There is nothing to undo.")
    options = [Option(run, _title(run), "", age(max(run.times.values(), default=0))) for run in runs]
    if not (run := runs[0] if len(runs) == 1 else await ui.ask(Sheet("Go back to before", options))):
        return None
    preview = await ui.client.call(SessionRewind(session_id=session_id, run_id=run.id, preview=True), Rewound)
    about = file_report(preview, ui.line_width, preview=True) or prose("No file changes.", ui.line_width, FAINT)
    chat = f"{counted(preview.records_removed, 'record')} would leave the chat."
    chat += f" {preview.records_restored:,} would return." if preview.records_restored else ""
    about += prose(chat, ui.line_width, FAINT)
    ways = [
        Option((True, True), "Undo files and chat"),
        Option((True, False), "Only files"),
        Option((False, True), "Only chat"),
    ]
    if way := await ui.ask(Sheet(f"Undo “{_title(run)}”", ways, about=about, placeholder="")):
        await ui.client.call(SessionRewind(session_id=session_id, run_id=run.id, files=way[0], chat=way[1]), Rewound)
        desk.place = None
        if way[1] and run.kind == "prompt":
            ui.hand_back(desk, run.text)
    return None


async def settle(ui: "Terminal", _: str) -> None:
    calls = [call for call in ui.desk.outline.newest_first(ToolCall) if call.status == "unknown"]
    if not calls:
        return ui.say("No call has an unknown outcome.")
    options = [Option(call, plain(summary(call)), "", "settled" if call.resolution else "") for call in calls]
    if call := calls[0] if len(calls) == 1 else await ui.ask(Sheet("Settle which call?", options)):
        verdicts = [Option(True, "It happened"), Option(False, "It did not happen")]
        sheet = Sheet("Did it happen? The model is told.", verdicts, about=plain(summary(call)), placeholder="")
        if (happened := await ui.ask(sheet)) is not None:
            await ui.client.request("tool.resolve", toolId=call.id, happened=happened)
    return None


async def jobs(ui: "Terminal", _: str) -> None:
    running = [Option(job.id, job.command) for job in ui.desk.outline.open_records() if isinstance(job, Job)]
    if not running:
        ui.say("No background command is running.")
    elif job_id := await ui.ask(Sheet("Stop a background command", running)):
        await ui.client.request("job.stop", jobId=job_id)


async def usage(ui: "Terminal", _: str) -> None:
    queries = {"This session": UsageQuery(session_id=ui.desk.session_id)} if ui.desk.session_id else {}
    queries |= {"Today": UsageQuery(since=date.today()), "This month": UsageQuery(since=date.today().replace(day=1))}
    lines: list[Line] = []
    for name, query in queries.items():
        total = (await ui.client.call(query, UsageReport)).total
        parts = [counted(total.requests, "request"), *spent(total)]
        parts += [f"{short(total.cached_input)} of the input cached"] if total.cached_input else []
        parts += [f"{total.unpriced} without a price"] if total.unpriced else []
        lines += hang(Segment(f"{name:<14}", FAINT), prose(" · ".join(parts), ui.line_width - 14))
    await ui.ask(Sheet("Usage", about=lines, placeholder=""))


def _title(run: Run) -> str:
    return {"rewind": "the undo", "compaction": "the summary"}.get(run.kind, run.text.strip()[:200])
