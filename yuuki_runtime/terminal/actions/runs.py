"""What runs have done: ways to look at the transcript, undo, unknown outcomes, jobs and usage."""

import asyncio
from datetime import date

from rich.segment import Segment

from yuuki_runtime.protocol.commands import SessionRewind, UsageQuery
from yuuki_runtime.protocol.records import Job, Message, Run, ToolCall
from yuuki_runtime.protocol.results import Rewound, UsageReport
from yuuki_runtime.terminal.actions.sessions import require_session
from yuuki_runtime.terminal.drawing.blocks import file_report
from yuuki_runtime.terminal.drawing.calls import summary
from yuuki_runtime.terminal.drawing.formatting import age, counted, short, spent
from yuuki_runtime.terminal.drawing.lines import FAINT, Line, hang, plain, prose
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet

PAGE_RECORDS = 500


async def unfold(ui: Ui, _: str) -> None:
    ui.transcript.unfolded = not ui.transcript.unfolded
    ui.tab.toggled.clear()


async def tools_only(ui: Ui, _: str) -> None:
    ui.transcript.tools_only = not ui.transcript.tools_only


async def latest(ui: Ui, _: str) -> None:
    ui.tab.scroll = None


async def top(ui: Ui, _: str) -> None:
    tab = ui.tab
    while tab.session_id and await ui.client.load_older(tab.session_id, PAGE_RECORDS):
        pass
    # The last page's events are still in the feed.
    await asyncio.sleep(0)
    tab.scroll = (tab.outline.entries[0], 0) if tab.outline.entries else None


async def copy(ui: Ui, _: str) -> None:
    answers = (each for each in ui.tab.outline.newest_first(Message) if each.role == "assistant" and each.text)
    if answer := next(answers, None):
        ui.copy((await ui.client.whole(answer)).text)
    else:
        ui.say("There is no answer to copy.")


async def undo(ui: Ui, _: str) -> None:
    session_id, tab = require_session(ui).id, ui.tab
    runs = [run for run in tab.outline.newest_first(Run) if run.reason not in ("withdrawn", "handed_back")]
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
        tab.scroll = None
        if way[1] and run.kind == "prompt":
            ui.hand_back(tab, run.text)
    return None


async def settle(ui: Ui, _: str) -> None:
    calls = [call for call in ui.tab.outline.newest_first(ToolCall) if call.status == "unknown"]
    if not calls:
        return ui.say("No call has an unknown outcome.")
    options = [Option(call, plain(summary(call)), "", "settled" if call.resolution else "") for call in calls]
    if call := calls[0] if len(calls) == 1 else await ui.ask(Sheet("Settle which call?", options)):
        verdicts = [Option(True, "It happened"), Option(False, "It did not happen")]
        sheet = Sheet("Did it happen? The model is told.", verdicts, about=plain(summary(call)), placeholder="")
        if (happened := await ui.ask(sheet)) is not None:
            await ui.client.request("tool.resolve", toolId=call.id, happened=happened)
    return None


async def jobs(ui: Ui, _: str) -> None:
    running = [Option(job.id, job.command) for job in ui.tab.outline.open_records() if isinstance(job, Job)]
    if not running:
        ui.say("No background command is running.")
    elif job_id := await ui.ask(Sheet("Stop a background command", running)):
        await ui.client.request("job.stop", jobId=job_id)


async def usage(ui: Ui, _: str) -> None:
    queries = {"This session": UsageQuery(session_id=ui.tab.session_id)} if ui.tab.session_id else {}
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
