"""What runs have done: ways to look at the transcript, unknown outcomes, jobs and usage."""

import asyncio
from datetime import date

from rich.segment import Segment

from yuuki_runtime.language import _, ngettext
from yuuki_runtime.protocol.commands import UsageQuery
from yuuki_runtime.protocol.figures import spent
from yuuki_runtime.protocol.records import Job, Message, ToolCall
from yuuki_runtime.protocol.results import UsageReport
from yuuki_runtime.terminal.drawing.lines import Line, hang, padded, prose
from yuuki_runtime.terminal.drawing.styles import FAINT
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet

PAGE_RECORDS = 500


async def unfold(ui: Ui, _argument: str) -> None:
    ui.transcript.unfolded = not ui.transcript.unfolded
    ui.tab.toggled.clear()


async def tools_only(ui: Ui, _argument: str) -> None:
    ui.transcript.tools_only = not ui.transcript.tools_only


async def latest(ui: Ui, _argument: str) -> None:
    ui.tab.scroll = None


async def top(ui: Ui, _argument: str) -> None:
    tab = ui.tab
    while tab.session_id and await ui.client.load_older(tab.session_id, PAGE_RECORDS):
        pass
    # The last page's events are still in the feed.
    await asyncio.sleep(0)
    tab.scroll = (tab.outline.entries[0], 0) if tab.outline.entries else None


async def copy(ui: Ui, _argument: str) -> None:
    answers = (each for each in ui.tab.outline.newest_first(Message) if each.role == "assistant" and each.text)
    if answer := next(answers, None):
        ui.copy((await ui.client.whole(answer)).text)
    else:
        ui.say(_("There is no answer to copy."))


async def settle(ui: Ui, _argument: str) -> None:
    calls = [call for call in ui.tab.outline.newest_first(ToolCall) if call.status == "unknown"]
    options = [Option(call, call.title or call.name, "", _("settled") if call.resolution else "") for call in calls]
    if_none = _("No call has an unknown outcome.")
    if call := calls[0] if len(calls) == 1 else await ui.pick(_("Settle which call?"), options, if_none=if_none):
        verdicts = [Option(True, _("It happened")), Option(False, _("It did not happen"))]
        sheet = Sheet(_("Did it happen? The model is told."), verdicts, about=call.title or call.name, placeholder="")
        if (happened := await ui.ask(sheet)) is not None:
            await ui.client.request("tool.resolve", toolId=call.id, happened=happened)


async def jobs(ui: Ui, _argument: str) -> None:
    running = [Option(job.id, job.command) for job in ui.tab.outline.open_records() if isinstance(job, Job)]
    if job_id := await ui.pick(_("Stop a background command"), running, if_none=_("No background command is running.")):
        await ui.client.request("job.stop", jobId=job_id)


async def usage(ui: Ui, _argument: str) -> None:
    queries = {_("This session"): UsageQuery(session_id=ui.tab.session_id)} if ui.tab.session_id else {}
    today = date.today()
    queries |= {_("Today"): UsageQuery(since=today), _("This month"): UsageQuery(since=today.replace(day=1))}
    lines: list[Line] = []
    for name, query in queries.items():
        total = (await ui.client.call(query, UsageReport)).total
        requests = ngettext("{count:,} request", "{count:,} requests", total.requests)
        parts = [requests.format(count=total.requests), *spent(total)]
        if total.cost is None and total.unpriced:
            parts.append(_("{unpriced} without a price").format(unpriced=total.unpriced))
        lines += hang(Segment(padded(name, 14), FAINT), prose(" · ".join(parts), ui.line_width - 14))
    await ui.ask(Sheet(_("Usage"), about=lines, placeholder=""))
