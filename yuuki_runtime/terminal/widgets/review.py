"""The whole screen, to read a session's changes file by file and to tick those to undo."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from textual import events, on, work
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import ModalScreen

from yuuki_runtime.client import Changed, Client, Restored
from yuuki_runtime.language import _, translated
from yuuki_runtime.protocol.commands import SessionDiff
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval, NotUndone, Question, Record, Run
from yuuki_runtime.protocol.results import Changes, FileDiff
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.terminal.drawing.changes import changed, file_heading, file_row, total, unlisted_lines
from yuuki_runtime.terminal.drawing.code import ColouredDiff
from yuuki_runtime.terminal.drawing.lines import Line, cells, clip, prose, spread
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, CHOSEN, FAINT, WARNING
from yuuki_runtime.terminal.tabs import SessionTab
from yuuki_runtime.terminal.widgets.panel import Panel, first_shown
from yuuki_runtime.terminal.widgets.scroll import WHEEL_LINES, Place, Scroll
from yuuki_runtime.terminal.widgets.sheet import Sheet

# From this width on, the list stands beside the diff and not above it.
WIDE_COLUMNS = 118
LIST_COLUMNS = 40
# Below this height, the rules and the lesser hints give way.
ROOMY_ROWS = 14

_HEADING = -1
_FILE_STEPS = {"up": -1, "down": 1}
_LINE_STEPS = {"k": -1, "j": 1, "shift+up": -1, "shift+down": 1}
_PAGE_STEPS = {"pageup": -1, "pagedown": 1, "left": -1, "right": 1}


class ReviewSpan(NamedTuple):
    """From just before `run` until now. Without one, it is the whole session."""

    title: str
    run: Run | None


# It gets the ticked paths, or None if they are just the certain ones, and says whether anything was undone.
Undo = Callable[[ReviewSpan, list[str] | None], Awaitable[bool]]


class _Reader:
    """One file's diff below its heading, and the place in it."""

    def __init__(self, file: FileDiff, top: Place | None = (_HEADING, 0)) -> None:
        self.file, self.top, self._diff = file, top, ColouredDiff(file.diff, file.path)
        self._scroll = Scroll(range(_HEADING, len(self._diff.blocks)), self._lines)
        self._width = self._height = 1

    def page(self, width: int, height: int) -> tuple[list[Line], bool]:
        """The lines to show, and whether more follow."""
        self._width, self._height = width, height
        rows = self._scroll.screen(self.top, height)[1]
        # It does not follow the end of a file that grows.
        self.top = rows[0].place
        return [row.line for row in rows], self._scroll.screen(self.top, height + 1)[0] is not None

    def move(self, lines: int, pages: int = 0) -> None:
        self.top = self._scroll.moved(self.top, self._height, lines + pages * max(self._height - 1, 1))

    def _lines(self, block: int) -> list[Line]:
        return file_heading(self.file, self._width) if block == _HEADING else self._diff.lines(block, self._width)


class ReviewScreen(ModalScreen[None]):
    """Tab goes through the `spans`. Where the user came `to_undo`, Enter goes on to the preview."""

    def __init__(
        self, client: Client, tab: SessionTab, spans: Sequence[ReviewSpan], undo: Undo, *, to_undo: bool = False
    ) -> None:
        super().__init__()
        self._client, self._tab, self._spans, self._undo, self._to_undo = client, tab, list(spans), undo, to_undo
        self._files: list[FileDiff] = []
        self._unlisted: list[NotUndone] = []
        self._asked_whole: set[str] = set()
        self._chosen = 0
        # By path, what the user has decided. Any other file is ticked if it is certain.
        self._ticks: dict[str, bool] = {}
        self._reader: _Reader | None = None
        self._loading, self._undoing = True, False
        self._load_error = self._problem = ""
        self._panel = Panel()
        self._list_area, self._first_listed = Region(), 0

    def compose(self) -> ComposeResult:
        yield self._panel

    def on_mount(self) -> None:
        self._load()
        self._follow()
        self._draw()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        key, self._problem = event.key, ""
        # Leaving would not stop an undo that has been sent, so only the emergency key does it.
        if key == "ctrl+c" or (key in ("escape", "q") and not self._undoing):
            return self._close()
        if self._undoing:
            return None
        if key == "tab" and len(self._spans) > 1:
            self._spans.append(self._spans.pop(0))
            self._ticks.clear()
            self._files = []
            self._load()
        elif key == "r":
            self._load()
        elif key == "i" and self._unlisted:
            about = unlisted_lines(self._unlisted, self.app.size.width - 2)
            self.app.push_screen(Sheet(_("What these changed is not known"), about=about, placeholder=""))
        elif key == "u" or (key == "enter" and self._to_undo):
            self._undo_ticked()
        elif self._files:
            self._on_file_key(key)
        return self._draw()

    def on_click(self, event: events.Click) -> None:
        event.stop()
        number = self._first_listed + event.screen_offset.y - self._list_area.y
        if self._list_area.contains_point(event.screen_offset) and number < len(self._files):
            self._chosen = number
            if 2 <= event.screen_offset.x - self._list_area.x <= 4:
                self._on_file_key("space")
            self._draw()

    def _on_file_key(self, key: str) -> None:
        file = self._files[self._chosen]
        if key in _FILE_STEPS:
            self._chosen = (self._chosen + _FILE_STEPS[key]) % len(self._files)
        elif key == "n":
            onward = (number % len(self._files) for number in range(self._chosen + 1, self._chosen + len(self._files)))
            self._chosen = next((number for number in onward if not self._files[number].certain), self._chosen)
        elif key == "space":
            self._ticks[file.path] = not self._is_ticked(file)
        elif key == "a":
            # An uncertain file is only ever ticked by itself, with its diff on the screen.
            any_ticked = any(map(self._is_ticked, self._files))
            self._ticks = {each.path: False for each in self._files} if any_ticked else {}
        elif key == "x":
            self._start_undo([file.path])
        elif self._reader and key in ("home", "end"):
            self._reader.top = None if key == "end" else (_HEADING, 0)
        elif self._reader:
            self._reader.move(_LINE_STEPS.get(key, 0), _PAGE_STEPS.get(key, 0))

    @on(events.MouseScrollUp)
    @on(events.MouseScrollDown)
    def _wheel(self, event: events.MouseEvent) -> None:
        step = -1 if isinstance(event, events.MouseScrollUp) else 1
        if self._list_area.contains_point(event.screen_offset):
            self._chosen = max(min(self._chosen + step, len(self._files) - 1), 0)
        elif self._reader:
            self._reader.move(step * WHEEL_LINES)
        self._draw()

    def _is_ticked(self, file: FileDiff) -> bool:
        return not file.conflict and self._ticks.get(file.path, file.certain)

    def _close(self) -> None:
        if self.is_active:
            self.dismiss()

    def _undo_ticked(self) -> None:
        ticked = [file.path for file in self._files if self._is_ticked(file)]
        if self._loading:
            self._problem = _("Wait until all the files are listed.")
        elif not (ticked or self._to_undo):
            self._problem = _("No file is ticked.")
        elif self._load_error and not self._to_undo:
            self._problem = _("Not all the files are listed. Press r to try again.")
        else:
            self._start_undo(None if ticked == [file.path for file in self._files if file.certain] else ticked)

    def _start_undo(self, paths: list[str] | None) -> None:
        self._undoing = True
        self.run_worker(self._run_undo(self._spans[0], paths))

    async def _run_undo(self, span: ReviewSpan, paths: list[str] | None) -> None:
        try:
            if await self._undo(span, paths):
                return self._close()
        except YuukiError as error:
            self._problem = translated(error.message)
        self._undoing = False
        return self._draw()

    @work(exclusive=True, group="load")
    async def _load(self) -> None:
        """A first list fills as its pages come. A later one takes its place once it is whole."""
        self._loading, self._load_error = True, ""
        files, more = list[FileDiff](), True
        if not self._files:
            self._files, self._chosen = files, 0
        try:
            while more:
                page = await self._request(after=files[-1].path if files else None)
                self._unlisted = page.unlisted
                files += page.files
                more = page.more and bool(page.files)
                self._draw()
        except YuukiError as error:
            self._load_error = translated(error.message)
        else:
            path = self._files[self._chosen].path if self._files else ""
            self._chosen = next((number for number, file in enumerate(files) if file.path >= path), 0)
            self._files = files
            self._asked_whole.clear()
        self._loading = False
        self._draw()

    @work(group="whole")
    async def _load_whole(self, files: list[FileDiff], number: int) -> None:
        """A file's diff has more room by itself than in a list."""
        path = files[number].path
        try:
            page = await self._request(path=path)
        except YuukiError as error:
            self._problem = translated(error.message)
        else:
            files[number] = next((file for file in page.files if file.path == path), files[number])
        self._draw()

    async def _request(self, *, path: str | None = None, after: str | None = None) -> Changes:
        run_id = run.id if (run := self._spans[0].run) else None
        asked = SessionDiff(session_id=self._tab.session_id or "", run_id=run_id, path=path, after=after)
        return await self._client.call(asked, Changes)

    @work(group="follow")
    async def _follow(self) -> None:
        with self._client.events() as feed:
            async for news in feed:
                if isinstance(news, Restored):
                    self._load()
                elif isinstance(news, Changed) and news.record.session_id == self._tab.session_id:
                    self._take(news.record)

    def _take(self, record: Record) -> None:
        if isinstance(record, Run) and not (is_open(record) or record.removed or self._undoing):
            self._problem = ""
            self._load()
        if isinstance(record, Run | Approval | Question):
            # By then the outline has taken the record too.
            self.call_later(self._draw)

    @on(events.Resize)
    def _draw(self) -> None:
        width, height = self.app.size.width - 2, self.app.size.height
        roomy = height >= ROOMY_ROWS
        rule = [[Segment("─" * width, FAINT)]] * roomy
        above = [self._title(width), *rule]
        below = [*rule, *self._notice(width, roomy)[: max(height // 4, 1)], *self._hints(width)[: 2 if roomy else 1]]
        rows = max(height - len(above) - len(below), 2)
        body, more = self._body(width, rows, len(above), rule)
        if more and roomy:
            label = " ↓ " + _("more") + " ──"
            below[0] = [Segment("─" * max(width - cell_len(label), 0) + label, FAINT)]
        self._panel.show([*above, *body, *[[]] * (rows - len(body)), *below])

    def _title(self, width: int) -> Line:
        title = [Segment(self._spans[0].title, CHOSEN)]
        counts = (
            [Segment(_("Loading…"), FAINT)] if self._loading else changed(total(self._files)) if self._files else []
        )
        place = [Segment(f"{self._chosen + 1:,}/{len(self._files):,}", FAINT)] if self._files else []
        return spread(title, [*counts, Segment("  "), *place] if width >= 60 else place, width)

    def _body(self, width: int, rows: int, top: int, rule: list[Line]) -> tuple[list[Line], bool]:
        if not self._files:
            self._list_area = Region()
            text = _("No change is known.") if self._unlisted else _("No file has changed.")
            return prose("" if self._loading or self._load_error else text, width, FAINT), False
        wide = width >= WIDE_COLUMNS
        columns = max(LIST_COLUMNS, width // 4) if wide else width
        limit = rows if wide else min(len(self._files), max(rows // 3, 1))
        first = self._first_listed = first_shown(len(self._files), self._chosen, limit)
        self._list_area = Region(1, top, columns, limit)
        listed = [
            file_row(file, columns, chosen=number == self._chosen, ticked=self._is_ticked(file))
            for number, file in enumerate(self._files[first : first + limit], first)
        ]
        reader = self._reader_of(self._files[self._chosen])
        room = rows if wide else rows - limit - len(rule)
        lines, more = reader.page(width - columns - 3 if wide else width, room)
        if not wide:
            return [*listed, *rule, *lines], more
        listed += [[Segment(" " * columns)]] * (rows - len(listed))
        lines += [[]] * (rows - len(lines))
        return [[*left, Segment(" │ ", FAINT), *right] for left, right in zip(listed, lines, strict=True)], more

    def _reader_of(self, file: FileDiff) -> _Reader:
        if not self._reader or self._reader.file.path != file.path:
            self._reader = _Reader(file)
        elif self._reader.file != file:
            self._reader = _Reader(file, self._reader.top)
        if file.note == "cut" and file.path not in self._asked_whole and not self._loading:
            self._asked_whole.add(file.path)
            self._load_whole(self._files, self._chosen)
        return self._reader

    def _notice(self, width: int, roomy: bool) -> list[Line]:
        if problem := self._problem or self._load_error:
            return prose(problem, width, BAD)
        if self._undoing:
            return prose(_("Working…"), width, FAINT)
        if self._tab.outline.asking():
            return prose(_("The run is waiting for your answer. Press esc to give it."), width, WARNING)
        if self._tab.outline.active_run():
            return prose(_("A run is under way. Press r for its latest changes."), width, FAINT)
        texts = [_("This list may lack some changes. i says why.")] * bool(self._unlisted)
        if roomy and (unsure := sum(not (x.certain or x.conflict or self._is_ticked(x)) for x in self._files)):
            texts.append(_("{unsure:,} marked ? will be kept unless ticked. n goes to the next.").format(unsure=unsure))
        if roomy and (count := sum(file.conflict for file in self._files)):
            texts.append(_("{count:,} marked ! cannot be undone.").format(count=count))
        return [line for text in texts for line in prose(text, width, WARNING)]

    def _hints(self, width: int) -> list[Line]:
        """The most needed come first, since a small window shows only those."""
        ticked = sum(map(self._is_ticked, self._files))
        keys = {"esc": _("back")}
        if self._to_undo:
            keys["enter"] = _("preview the undo")
        if self._files:
            keys |= {"↑↓": _("file"), "←→": _("page"), "space": _("tick")}
            keys |= {} if self._to_undo else {"u": _("undo {ticked:,} ticked").format(ticked=ticked)}
        if len(self._spans) > 1:
            keys["tab"] = self._spans[1].title.lower()
        if self._files:
            keys |= {"x": _("undo this file"), "a": _("tick none") if ticked else _("tick certain"), "j k": _("scroll")}
        lines: list[Line] = [[]]
        for key, does in keys.items():
            hint = [Segment(key, ACCENT), Segment(f" {does}  ", FAINT)]
            if lines[-1] and cells(lines[-1]) + cells(hint) - 2 > width:
                lines.append([])
            lines[-1] += hint
        return [clip(line, width + 2) for line in lines]
