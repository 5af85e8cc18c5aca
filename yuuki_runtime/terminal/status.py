"""The lines around the composer: what is going on, what waits to be sent, and the session's settings."""

import time
from collections import Counter

from rich.segment import Segment

from yuuki_runtime import __version__
from yuuki_runtime.client import Client
from yuuki_runtime.client.roaming import RoamingClient
from yuuki_runtime.language import N_, _, ngettext, translated
from yuuki_runtime.protocol.figures import price, short
from yuuki_runtime.protocol.records import Run, Steer
from yuuki_runtime.protocol.values import word
from yuuki_runtime.terminal.drafts import DraftPrompt, draft_of
from yuuki_runtime.terminal.drawing.formatting import duration, folder
from yuuki_runtime.terminal.drawing.lines import Line, cells, clip, prose, spread
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, BOLD, CHOSEN, FAINT, PLAIN, WARNING
from yuuki_runtime.terminal.tabs import SessionTabs

TICK_SECONDS = 0.125
MAX_UNSENT_ROWS = 4

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MODES = {"plan": ACCENT, "auto": WARNING, "full": BAD}
_ELSEWHERE = ("waiting", N_("{count} waiting elsewhere"), WARNING), ("running", N_("{count} running elsewhere"), FAINT)
_TIPS = (
    ("/", N_("commands")),
    ("@", N_("name a file")),
    ("!", N_("run a shell command")),
    ("ctrl+r", N_("sessions")),
    ("shift+tab", N_("change the mode")),
    ("/help", N_("all keys")),
)


def greeting(tabs: SessionTabs, width: int) -> list[Line]:
    name = [Segment("  Yuuki", CHOSEN), Segment(f" {__version__}", FAINT)]
    place = clip([Segment(f"  {folder(tabs.in_force.workspace or '')}")], width)
    return [[], name, place, [], *([Segment(f"  {key:<11}", ACCENT), Segment(_(does), FAINT)] for key, does in _TIPS)]


def restored(client: Client) -> str:
    if not (isinstance(client, RoamingClient) and client.has_moved):
        return translated(client.cause)[-400:] + " " + _("Yuuki has reconnected and caught up.")
    if client.on_daemon:
        return _("Yuuki now works in the daemon, so the page can take part.")
    return _(
        "The daemon has stopped. Yuuki goes on in a runtime of its own, which the page cannot steer or stop."
        " Once the daemon is back, new work goes there."
    )


def activity(tabs: SessionTabs, width: int, *, tools_only: bool) -> list[Line]:
    tab, client = tabs.current, tabs.client
    is_moving = isinstance(client, RoamingClient) and client.is_moving
    if client.state in ("reconnecting", "disconnected") and not is_moving:
        remedy = _("Restarting…") if client.state == "reconnecting" else _("Try again with /reconnect.")
        text = " ".join([_("The runtime is gone."), translated(client.cause)[-400:], remedy])
        return [[], *prose(text, width, BAD), *_unsent_rows(tabs, width)]
    state: Line = []
    if (run := tab.outline.active_run()) and (run.status != "waiting" or tab.stopping == run.id):
        state = _working(run, stopping=run.status == "cancelling" or tab.stopping == run.id)
    notes = [Segment(_("tools only") + " (ctrl+t)  ", ACCENT)] if tools_only else []
    notes += [Segment("↓ " + _("jump to latest") + f" ({'ctrl+' * bool(tab.draft)}end)", ACCENT)] if tab.scroll else []
    return [*([[]] if state else []), spread(state, notes, width), *_unsent_rows(tabs, width)]


def _unsent_rows(tabs: SessionTabs, width: int) -> list[Line]:
    tab, rows = tabs.current, list[Line]()
    unsent: list[tuple[str, DraftPrompt | Run | Steer]] = [(_("came back: "), each) for each in tab.returned]
    unsent += [(_("queued: ") if isinstance(each, Run) else _("steer: "), each) for each in tab.outline.unsent()]
    unsent += [(_("not sent yet: "), draft_of(each)) for each in tabs.on_their_way(tab)]
    for label, each in unsent[:MAX_UNSENT_ROWS]:
        text = " ".join([each.text, *(f"+ {file.name}" for file in getattr(each, "attachments", ()))])
        hint = [Segment(_("↑ in an empty draft"), FAINT)] if tab.returned and not rows else []
        rows.append(spread([Segment(f"↳ {label}", ACCENT), Segment(text)], hint, width))
    if more := len(unsent[MAX_UNSENT_ROWS:]):
        rows.append([Segment("  " + _("and {count:,} more").format(count=more), FAINT)])
    if problem := tabs.storage_problem:
        rows += prose(_("Drafts cannot be saved: {problem}").format(problem=translated(problem)), width, WARNING)
    if tab.attachments:
        names = "  ".join(f"+ {each.name}" for each in tab.attachments)
        rows.append(spread([Segment(names, ACCENT)], [Segment("/detach", FAINT)], width))
    return rows


def footer(tabs: SessionTabs, width: int) -> Line:
    chosen, session = tabs.in_force, tabs.session
    left = [Segment(word(chosen.mode), _MODES.get(chosen.mode, PLAIN) + BOLD)] if chosen.mode else []
    left.append(Segment(" · " + (chosen.model or (_("no model") if session else _("default model"))), FAINT))
    if chosen.reasoning:
        left.append(Segment(f" ({word(chosen.reasoning)})", FAINT))
    left.append(Segment(f" · {(chosen.workspace or '').rpartition('/')[2] or '/'}", FAINT))
    left += [Segment(f" · {session.title}", FAINT)] if session and session.title else []
    figures = []
    if session and session.jobs:
        figures.append(ngettext("{count} job", "{count} jobs", session.jobs).format(count=session.jobs))
    if session and (fill := session.context):
        size = f"{fill.tokens / fill.window:.0%}" if fill.window else short(fill.tokens)
        figures.append(_("context {size}").format(size=size))
    if session and session.usage:
        figures += price(session.usage)
    others = Counter[str](each.activity for each in tabs.client.view.sessions() if each.id != tabs.current.session_id)
    right = [Segment(_(text).format(count=others[x]) + "  ", style) for x, text, style in _ELSEWHERE if others[x]]
    right.append(Segment(" · ".join(figures), FAINT))
    return spread(left, right if cells(right) < width - 12 else [], width)


def _working(run: Run, *, stopping: bool) -> Line:
    now = time.time()
    spinner = f"{_SPINNER[int(now / TICK_SECONDS) % len(_SPINNER)]} "
    if stopping:
        return [Segment(spinner + _("Stopping…"), WARNING)]
    elapsed = duration(now - min(run.times.values(), default=now * 1000) / 1000)
    return [Segment(spinner, ACCENT), Segment(_("Working")), Segment(f" {elapsed} · " + _("esc stop"), FAINT)]
