"""What a session works with: its grants, its MCP servers and the model's window."""

from typing import Any

from rich.segment import Segment

from yuuki_runtime.client.view import typed
from yuuki_runtime.language import _, ngettext
from yuuki_runtime.protocol.figures import short
from yuuki_runtime.protocol.records import Grant
from yuuki_runtime.protocol.results import Grants, ListedMcpServer, McpListing, StoredGrant
from yuuki_runtime.protocol.values import word
from yuuki_runtime.protocol.wording import MODES, SCOPES, grants_in_words
from yuuki_runtime.system.text import revealed
from yuuki_runtime.terminal.actions import models
from yuuki_runtime.terminal.drawing.formatting import folder
from yuuki_runtime.terminal.drawing.lines import Line, cells, exposed, hang, prose, spread, wrap
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, BOLD, FAINT, GOOD, WARNING
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet

LEFT_OUT_SHOWN = 6
BAR_COLUMNS = 80


_SERVER_STYLES = {"ready": GOOD, "failed": BAD, "needs_login": WARNING}


async def permissions(ui: Ui, _argument: str) -> None:
    while True:
        grants, mode = await _grants(ui), ui.tabs.in_force.mode or ""
        does = _(MODES[mode].description) if mode in MODES else mode
        options = [Option("mode", _("Mode: {mode}").format(mode=mode and word(mode)), does)]
        options += [Option(grant, revealed(_in_words(grant)), "", _(SCOPES[grant.scope])) for grant in grants]
        about = _("Choose a grant to revoke it.") if grants else _("No grant is in force here.")
        if not (chosen := await ui.ask(Sheet(_("Permissions"), options, about=about))):
            return
        await (models.choose_mode(ui, "") if chosen == "mode" else _revoke(ui, chosen))


async def _grants(ui: Ui) -> list[StoredGrant]:
    grants, cursor, session_id = list[StoredGrant](), None, ui.tab.session_id
    while True:
        page = typed(await ui.client.request("grant.list", cursor=cursor, **ui.tabs.where), Grants)
        grants += [grant for grant in page.grants if session_id or grant.scope != "session"]
        if (cursor := page.cursor) is None:
            return grants


def _in_words(grant: StoredGrant) -> str:
    return grants_in_words([Grant(kind=grant.kind, pattern=grant.pattern)])


async def _revoke(ui: Ui, grant: StoredGrant) -> None:
    about = wrap([*exposed(_in_words(grant)), Segment(f" · {_(SCOPES[grant.scope])}", FAINT)], ui.line_width)
    options = [Option(True, _("Revoke it")), Option(False, _("Keep it"))]
    if await ui.ask(Sheet(_("Revoke this grant?"), options, about=about, placeholder="")):
        await ui.client.request("grant.revoke", grantId=grant.id)


async def mcp(ui: Ui, _argument: str) -> None:
    listing = typed(await _slowly(ui, "mcp.list"), McpListing)
    lines = [line for server in listing.servers for line in _server_lines(server, ui.line_width)]
    lines = lines or prose(_("No MCP server is set up here. `yuuki mcp add` adds one."), ui.line_width, FAINT)
    lines += [line for problem in listing.problems for line in prose(problem, ui.line_width, WARNING)]
    await ui.ask(Sheet(_("MCP servers"), about=lines, placeholder=""))


def _server_lines(server: ListedMcpServer, width: int) -> list[Line]:
    style, facts = _SERVER_STYLES.get(server.status, FAINT), [word(server.status)]
    if server.status == "ready":
        facts.append(ngettext("{count} tool", "{count} tools", server.tools).format(count=server.tools))
    if server.prompts:
        facts.append(ngettext("{count} prompt", "{count} prompts", server.prompts).format(count=server.prompts))
    lines = wrap([*exposed(server.name, BOLD), Segment(f"  {' · '.join(facts)}", style)], width - 2)
    lines += prose(folder(server.origin), width - 2, FAINT)
    for text in filter(None, [server.problem, *server.warnings]):
        lines += prose(text, width - 2, WARNING)
    return hang(Segment("● ", style), lines)


async def context(ui: Ui, _argument: str) -> None:
    report = await _slowly(ui, "session.context", model=ui.tabs.in_force.model)
    width = min(ui.line_width, BAR_COLUMNS)
    tokens, window = report["tokens"], report["window"]
    text = _("{tokens} of {window} tokens ({share:.0%})") if window else _("{tokens} tokens; the window is not known")
    lines = prose(text.format(tokens=short(tokens), window=short(window or 0), share=tokens / (window or 1)), width)
    if window:
        full = min(-(-width * tokens // window), width)
        lines.append([Segment("█" * full, ACCENT), Segment("░" * (width - full), FAINT)])
    lines.append([])
    for part in report["parts"]:
        figures = [Segment(f"{short(part['tokens']):>7}"), Segment(f"{part['tokens'] / tokens:>6.0%}", FAINT)]
        label = part["label"].replace(f"{ui.tabs.in_force.workspace}/", "")
        first, *rest = prose(label, width - cells(figures) - 2)
        lines += [spread(first, figures, width), *rest]
    note = (
        _("All figures are estimates.")
        if report["estimated"]
        else _("The provider counted the total; the parts are estimates.")
    )
    lines += [[], *prose(note + "\n" + _("/compact makes room."), width, FAINT)]
    lines += await _left_out(ui, width)
    await ui.ask(Sheet(_("Context"), about=lines, placeholder=""))


async def _left_out(ui: Ui, width: int) -> list[Line]:
    listed = await _slowly(ui, "setup.list")
    if not (files := [file for file in listed["files"] if file["state"] not in ("in_force", "on_demand")]):
        return []
    lines = [[], *prose(_("Files that are not wholly in force. `yuuki doctor` says why."), width, WARNING)]
    for file in files[:LEFT_OUT_SHOWN]:
        path = file["path"].removeprefix(f"{ui.tabs.in_force.workspace}/")
        lines += prose(path, width)
    if more := len(files[LEFT_OUT_SHOWN:]):
        lines += prose(_("and {count} more").format(count=more), width, FAINT)
    return lines


async def _slowly(ui: Ui, op: str, **fields: Any) -> dict[str, Any]:
    """It may have to start MCP servers."""
    ui.say(_("Loading…"), FAINT)
    reply = await ui.client.request(op, **ui.tabs.where, **fields)
    ui.remark = None
    ui.draw_soon()
    return reply
