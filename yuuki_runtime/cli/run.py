"""`yuuki run`: one run from a shell, with its signals and its exit status.

With the daemon up, importing is most of the wait for an answer. So this has no event loop, and loads no library first.
"""

import os
import select
import signal
import socket
import time
from argparse import ArgumentParser, Namespace
from binascii import b2a_base64
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from yuuki_runtime.cli.arguments import CommandParser, add_path
from yuuki_runtime.cli.descriptors import claim_stdout
from yuuki_runtime.cli.piped import ATTACHMENT_NAME, content_of, read_piped
from yuuki_runtime.cli.process import exit_status, run_async, run_command
from yuuki_runtime.cli.report import Report
from yuuki_runtime.cli.session_flags import (
    add_choice_flags,
    add_prompt_flags,
    add_session_flags,
    fixed_options,
    prompt_options,
)
from yuuki_runtime.client.blocking import BlockingClient, Event
from yuuki_runtime.config.folders import find_folders
from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.values import RUN_ENDINGS
from yuuki_runtime.system.daemon.dial import EXCLUSIVE, dial_stand_in
from yuuki_runtime.system.outlet import Outlet

if TYPE_CHECKING:
    from yuuki_runtime.cli.asking import KeyboardAsker
    from yuuki_runtime.config.home import Home

EXIT_CODES = N_(
    "exit status: 0 completed; 1 failed; 2 bad usage or settings; 3 incomplete; 4 completed, but a"
    " call was\ndenied because nobody could approve it; 130 cancelled by SIGINT; 143 interrupted by"
    " SIGTERM"
)
STOP_SECONDS = 4
# Longer than the daemon takes to end a run and its commands.
LEAVING_SECONDS = 6
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def make_parser() -> ArgumentParser:
    parser = CommandParser("yuuki run", description=_("Do one task and print the answer."), epilog=_(EXIT_CODES))
    parser.add_argument("task", nargs="*", help=_("the prompt; stdin is added to it, and a lone - waits for stdin"))
    parser.add_argument("--json", action="store_true", help=_("print the protocol's lines instead of the answer"))
    add_choice_flags(parser, _("this one"))
    parser.add_argument("--retry", action="store_true", help=_("go on from a run that failed or did not finish"))
    add_path(parser.add_argument, "--record", "FILE", help=_("save the run as a recording for yuuki replay"))
    parser.add_argument("--no-daemon", action="store_true", help=_("work without the daemon, even if it is running"))
    add_prompt_flags(parser)
    add_session_flags(parser)
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args([_as_text(os.fsencode(argument)) for argument in arguments])
    if options.retry:
        if options.task or any(value is not None for value in prompt_options(options).values()):
            parser.error(_("--retry keeps the task, attachments, schema and budget that the run had, so give none"))
        options.latest = not options.resume
        return run_command(partial(_run, options, b"", claim_stdout()))
    if not options.task and os.isatty(0):
        parser.error(_('give a task, like: yuuki run "Explain this project."'))
    piped = read_piped(wanted=_wants_stdin(options), hint=_("To wait for it, add a lone - to the task."))
    return run_command(partial(_run, options, piped, claim_stdout()))


def _as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "backslashreplace")


def _wants_stdin(options: Namespace) -> bool:
    return not options.task or "-" in options.task


def _prompt(options: Namespace, piped: bytes) -> Event:
    """The fields of `run.start`."""
    words, content = " ".join(word for word in options.task if word != "-"), content_of(piped)
    fields = prompt_options(options)
    if isinstance(content, str) and not _wants_stdin(options):
        if not content.strip():
            content = ""
        # As part of the text it would fill in a saved prompt's arguments, or could itself name a saved prompt.
        elif (words or content).startswith("/"):
            content = content.encode()
    if not isinstance(content, str):
        attachment = {"data": b2a_base64(content, newline=False).decode(), "name": ATTACHMENT_NAME}
        return fields | {"text": words, "attachments": [*(fields["attachments"] or ()), attachment]}
    text = "\n\n".join(filter(None, [words, content]))
    if not text.strip():
        raise YuukiError("usage", _("The task is empty. Give it as an argument, or on stdin."))
    return fields | {"text": text}


def _run(options: Namespace, piped: bytes, stdout: int, cwd: str) -> int:
    prompt = None if options.retry else _prompt(options, piped)
    # Such a path, as from `<(command)`, names something else in another process.
    own_files = any(os.path.abspath(path).startswith(("/dev/", "/proc/")) for path in options.attach)
    needs_own = options.no_daemon or options.record is not None or own_files
    if not needs_own and (link := dial_stand_in(find_folders()[1], cwd, dict(os.environ), EXCLUSIVE)):
        return _ShellRun(link, stdout, _catch_signals(), options).run(prompt, LEAVING_SECONDS)
    return run_async(partial(_run_alone, options, prompt, stdout))


async def _run_alone(options: Namespace, prompt: Event | None, stdout: int, home: "Home", cwd: str) -> int:
    from yuuki_runtime.engine.engine import Engine
    from yuuki_runtime.transports.thread import serve_thread

    if options.record is None:
        engine = Engine(home)
    else:
        from yuuki_runtime.replay.recorder import Recorder

        engine = Recorder(home, options.record).engine
    signals = _catch_signals()
    return await serve_thread(engine, cwd, lambda link: _ShellRun(link, stdout, signals, options).run(prompt, None))


def _session(client: BlockingClient, options: Namespace) -> str:
    choices = {
        "workspace": options.workspace,
        "model": options.model,
        "mode": options.mode,
        "reasoning": options.reasoning,
        "env": dict(options.env) or None,
    }
    fixed = fixed_options(options)
    session_id: str | None = options.resume
    if options.latest:
        found = (client.request("session.list", workspace=options.workspace or ".", limit=1))["sessions"]
        if not found:
            if options.retry:
                raise YuukiError("not_found", _("This workspace has no session to retry."))
            raise YuukiError("not_found", _("This workspace has no session to continue. Leave out --continue."))
        session_id, choices["workspace"] = found[0]["id"], None
    if session_id is None:
        return str((client.request("session.new", **choices, **fixed))["sessionId"])
    choices["rules"] = fixed.pop("rules", None)
    if fixed:
        flags = _(", ").join("--extra-dir" if name == "extraDirs" else f"--{name}" for name in fixed)
        text = _("A session keeps the options that it began with: {flags}. Start a new one.")
        raise YuukiError("usage", text.format(flags=flags))
    if any(choices.values()):
        client.request("session.update", sessionId=session_id, **choices)
    return session_id


class _ShellRun:
    def __init__(self, link: socket.SocketType, stdout: int, signals: int, options: Namespace) -> None:
        self._options = options
        self._client = BlockingClient(link, self._wait, self._on_event)
        self._stdout = Outlet(stdout)
        write_answer = None if options.json else self._stdout.write
        self._report = Report(self._client, write_answer, options.output_schema is not None, os.isatty(stdout))
        self._keyboard = _keyboard()
        self._asker: KeyboardAsker | None = None
        self._events: deque[Event] = deque()
        self._created: str | None = None
        self._signals = signals
        self._signal = 0
        self._deadline: float | None = None
        self._watches_reader = self._stdout.has_reader

    def run(self, prompt: Event | None, patience: float | None) -> int:
        """`patience` is for the runtime to hang up afterwards."""
        try:
            try:
                status = self._work(prompt)
            except (TimeoutError, YuukiError):
                if not self._signal:
                    raise
            if not self._signal:
                return status
            self._stdout.close()
            if self._stdout.failure:
                raise self._stdout.failure
            return 128 + self._signal
        finally:
            self._client.close(patience)

    def _work(self, prompt: Event | None) -> int:
        try:
            self._client.request("bootstrap", client="yuuki run", attended=self._keyboard is not None)
            session_id = _session(self._client, self._options)
            return 1 if self._signal else _status(self._follow(self._start(session_id, prompt)))
        finally:
            while self._stdout.backlog or (self._stdout.closed and not self._signal):
                self._wait()

    def _start(self, session_id: str, prompt: Event | None) -> str:
        """Without a prompt it is a retry."""
        op = "run.start" if prompt else "run.retry"
        try:
            return str((self._client.request(op, sessionId=session_id, **prompt or {}))["runId"])
        except YuukiError:
            # A session made for this prompt alone would stay behind, blank.
            if session_id == self._created:
                with suppress(YuukiError):
                    self._client.request("session.delete", sessionId=session_id)
            raise

    def _follow(self, run_id: str) -> Event:
        while True:
            self._client.wait_until(lambda: self._events)
            event = self._events.popleft()
            if event["type"] == "run" and event["id"] != run_id:
                # Another host has queued it.
                continue
            asked = event["type"] in ("approval", "question")
            if asked and self._asker and event["status"] != "pending":
                self._asker.settle(event)
            self._report.show(event)
            if asked and self._keyboard is not None and event["status"] == "pending":
                from yuuki_runtime.cli.asking import KeyboardAsker

                self._asker = KeyboardAsker(self._client, self._keyboard)
                self._asker.ask(event)
            elif event["type"] == "error":
                raise YuukiError(event["code"], event["message"])
            elif event["type"] == "run" and event["status"] in RUN_ENDINGS:
                return event

    def _on_event(self, event: Event, line: bytes) -> None:
        if event.get("seq") == 1:
            self._created = event["id"]
        if self._options.json:
            self._stdout.write(line)
        if "seq" in event or event["type"] == "delta" or (event["type"] == "error" and "sessionId" in event):
            self._events.append(event)

    def _wait(self) -> None:
        """Does whatever is due next. Raises `TimeoutError` once a signal has been left waiting too long."""
        if self._stdout.closed and not self._signal:
            return self._stop(signal.SIGPIPE)
        readers: dict[Any, Callable[[], None]] = {self._signals: self._take_signal}
        if self._watches_reader:
            readers[self._stdout] = self._check_reader
        if self._asker and self._asker.is_asking:
            readers[self._asker] = self._asker.read
        # Lines are taken no faster than they are passed on.
        if not (self._stdout.backlog or self._client.lost):
            readers[self._client] = self._client.read
        full = [outlet for outlet in (self._stdout, self._client.commands) if outlet.backlog]
        left = self._deadline and self._deadline - time.monotonic()
        if left is not None and left <= 0:
            raise TimeoutError
        readable, writable, _unused = select.select(readers, full, [], left)
        for outlet in writable:
            outlet.flush()
        for source in readable:
            readers[source]()
        return None

    def _take_signal(self) -> None:
        # An engine in this process has signals of its own.
        if (number := os.read(self._signals, 1)[0]) in _STOPPING:
            self._stop(number)

    def _check_reader(self) -> None:
        # A socket is also readable when it doubles as stdin or is half shut, which would repeat for ever.
        self._watches_reader = False
        self._stdout.check_reader()

    def _stop(self, number: int) -> None:
        if number == signal.SIGINT:
            self._client.send("run.cancel")
        else:
            self._client.interrupt()
        if not self._signal:
            # A reader that has stalled must not keep a stopped task alive.
            self._signal, self._deadline = number, time.monotonic() + STOP_SECONDS


def _catch_signals() -> int:
    """Returns a descriptor that gives each signal's number, as a byte."""
    numbers, sink = os.pipe()
    os.set_blocking(sink, False)
    signal.set_wakeup_fd(sink, warn_on_full_buffer=False)
    for number in _STOPPING:
        signal.signal(number, lambda *caught: None)
    return numbers


def _status(run: Event) -> int:
    if run["status"] == "completed":
        return 4 if run.get("blocked") else 0
    return 3 if run["status"] == "incomplete" else exit_status(run.get("error", {}).get("code", ""))


def _keyboard() -> int | None:
    """None if nobody would see a question. Stdin may be a pipe that carries the prompt."""
    with suppress(OSError):
        if os.isatty(2):
            return 0 if os.isatty(0) else os.open(os.ttyname(2), os.O_RDONLY | os.O_NOCTTY)
    return None
