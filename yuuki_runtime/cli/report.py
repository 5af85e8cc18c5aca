"""A run as text: the answer on stdout, everything else on stderr."""

import json
import os
import shlex
from collections.abc import Callable

from yuuki_runtime.cli.process import note
from yuuki_runtime.client.blocking import BlockingClient, Event
from yuuki_runtime.language import _, ngettext
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.system.text import inert, one_line

_ERASE_LINE = "\x1b[K"
_MARKS = {"done": "[x]", "in_progress": "[>]"}

_FETCH_RULE = "rules.allow.fetch = "


def describe_changes(files: int, added: int, removed: int) -> str:
    text = ngettext("{count} file changed", "{count} files changed", files).format(count=files)
    return _("{what}, {detail}").format(what=text, detail=f"+{added} -{removed}") if added or removed else text


def _way_on(run: Event) -> str | None:
    if run.get("error", {}).get("code") == "content_refused":
        return _('yuuki: To go on, use `yuuki run --continue "PROMPT"`, or `--resume {id}`.')
    # The ending of these asks for other words.
    if run.get("retryable") and run.get("reason") not in ("content_filter", "repeating"):
        return _("yuuki: To go on from there, run `yuuki run --retry --resume {id}`.")
    return None


def _cost(run: Event) -> str:
    """Nothing if no price is known. Its imports wait until the answer is out."""
    import msgspec

    from yuuki_runtime.protocol.figures import price, spent
    from yuuki_runtime.protocol.records import Usage

    usage = msgspec.convert(run.get("usage") or {}, Usage)
    return " · ".join(spent(usage)) if price(usage) else ""


class Report:
    """A terminal gets text as it streams. A pipe gets finished messages, so that a retry never doubles them."""

    def __init__(
        self, client: BlockingClient, write_answer: Callable[[bytes], None] | None, structured: bool, to_terminal: bool
    ) -> None:
        self._client = client
        self._write_answer = write_answer
        self._to_terminal = to_terminal
        self._streaming = write_answer is not None and to_terminal and not structured
        self._structured = structured
        self._streamed = 0
        self._line_open = False
        self._unfinished = ""
        self._announced: set[str] = set()
        self._last_call = ""
        self._figure = 0
        self._figure_shown = False

    def show(self, event: Event) -> None:
        if self._figure_shown and event["type"] != "session":
            self._figure_shown = False
            note(_ERASE_LINE, end="")
        match event:
            case {"type": "delta", "field": "text", "text": text} if self._streaming:
                self._streamed += len(text)
                self._answer(text)
            case {"type": "message", "removed": _}:
                self._unfinished = ""
            case {"type": "message", "role": "assistant", "status": "complete" | "partial"}:
                self._message(event)
            case {"type": "tool"} if self._write_answer:
                self._call(event)
            case {"type": "session", "mode": "full", "activity": "running"} if self._is_new(event):
                self._mention_inherited_mode(event)
            case {"type": "plan", "items": items} if self._write_answer:
                note("\n".join(f"  {_MARKS.get(item['status'], '[ ]')} {one_line(item['text'])}" for item in items))
            case {"type": "notice"} if self._write_answer:
                self._notice(event)
            case {"type": "run", "status": "running", "structured": True}:
                # A retry keeps the schema of its prompt.
                self._structured, self._streaming = True, False
            case {"type": "run", "output": _}:
                self._answer(self._client.whole_field(event, "output"), last=True)
                self._ending(event)
            case {"type": "run", "usage": _}:
                self._ending(event)

    def _message(self, message: Event) -> None:
        if self._write_answer is None or self._structured:
            return
        text = message["text"] if self._client.stopping else self._client.whole_field(message, "text")
        if self._streaming or message["status"] == "complete":
            self._answer(text[self._streamed :], last=True)
            self._streamed = 0
        else:
            self._unfinished = text
        if message.get("refusal"):
            note(inert(message["refusal"]))

    def _answer(self, text: str, *, last: bool = False) -> None:
        self._line_open = not text.endswith("\n") if text else self._line_open
        if last and self._line_open:
            text, self._line_open = text + "\n", False
        if text and self._write_answer:
            self._write_answer((inert(text) if self._to_terminal else text).encode())

    def _call(self, call: Event) -> None:
        went_wrong = call["status"] not in ("pending", "waiting", "running", "succeeded")
        # Calls can run side by side, and what went wrong must stand under its own.
        if (call["status"] != "pending" and self._is_new(call)) or (went_wrong and call["id"] != self._last_call):
            note(f"→ {call['title']}")
            self._last_call = call["id"]
        if went_wrong:
            label = in_words(call["status"]).replace("_", " ")
            said = call.get("ending") or call["output"].rstrip().rpartition("\n")[2]
            said = said.removeprefix(_("{subject}: {text}").format(subject=label.capitalize(), text=""))
            says_more = said not in ("", _("{clause}.").format(clause=label.capitalize()))
            note(
                "  " + (_("{subject}: {text}").format(subject=label, text=one_line(said, 200)) if says_more else label)
            )

    def _mention_inherited_mode(self, session: Event) -> None:
        if self._write_answer and "usage" in session:
            note(_("This session is in full mode: nothing will ask."))

    def _notice(self, notice: Event) -> None:
        if notice["kind"] == "output":
            # The reply before it was turned down.
            self._unfinished = ""
        if self._is_new(notice):
            self._figure = 0
            if not self._line_open:
                note(inert(notice["text"]))
                if notice["kind"] == "silent":
                    advice = _('To retry now, press Ctrl-C and run `yuuki run --resume {id} "Go on"`.')
                    note(advice.format(id=notice["sessionId"]))
        done, total = notice.get("done") or 0, notice.get("total")
        figure, unit = (100 * done // total, "%") if total else (done, _(" s"))
        # An answer that is streaming shows progress by itself, and its line must not be written over.
        if figure and not self._line_open:
            if os.isatty(2):
                self._figure_shown = True
                note(f"  {figure}{unit}", end="\r")
            elif figure // 10 > self._figure // 10:
                note(f"  {figure}{unit}")
        self._figure = figure

    def _ending(self, run: Event) -> None:
        if run["status"] == "incomplete":
            self._answer(self._unfinished, last=True)
            note(f"yuuki: {run['ending']}")
        elif run["status"] != "completed":
            if self._unfinished:
                note(_("[unfinished answer] {unfinished}").format(unfinished=inert(self._unfinished)))
            error = run.get("error")
            note(
                f"yuuki: {error['code']}: {inert(error['message'])}"
                if error
                else "yuuki: " + _("{clause}.").format(clause=in_words(run["status"]))
            )
        if advice := _way_on(run):
            note(advice.format(id=run["sessionId"]))
        if self._write_answer and (changes := run.get("changes")):
            note(describe_changes(changes["files"], changes["added"], changes["removed"]))
        if self._write_answer and (cost := _cost(run)):
            note(cost)
        blocked = ((call["name"], call["rule"], call.get("part")) for call in run.get("blocked", ()))
        for name, rule, part in dict.fromkeys(blocked):
            remedy = (
                rule.removeprefix("# ")
                if rule.startswith("# ") or not rule
                else _("This setting allows it: {rule}").format(rule=rule)
            )
            if rule.startswith(_FETCH_RULE):
                sites = json.loads(rule.removeprefix(_FETCH_RULE))
                flags = " ".join(f"--allow {shlex.quote(f'fetch:{site}')}" for site in sites)
                remedy = _("Pass {flags}. {remedy}").format(flags=flags, remedy=remedy)
            refusal = (
                _("{name} ran, but {part} was refused").format(name=name, part=part)
                if part
                else _("{name} was denied").format(name=name)
            )
            note(
                inert(
                    _("yuuki: {refusal}, since nobody could approve it. {remedy}").format(
                        refusal=refusal, remedy=remedy
                    )
                )
            )

    def _is_new(self, record: Event) -> bool:
        known = record["id"] in self._announced
        self._announced.add(record["id"])
        return not known
