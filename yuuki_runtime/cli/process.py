"""Runs a subcommand's coroutine, so that a user sees messages and only the log sees tracebacks."""

import asyncio
import logging
import os
import resource
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from yuuki_runtime.config.home import Home, find_home
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.text import inert

USAGE_ERRORS = {
    "bad_attachment",
    "bad_import",
    "bad_schema",
    "bad_settings",
    "invalid_command",
    "line_too_long",
    "missing_extra",
    "missing_key",
    "missing_workspace",
    "no_commit",
    "no_git",
    "no_model",
    "no_repository",
    "not_found",
    "unknown_provider",
    "usage",
}
MAX_LOG_BYTES = 1024 * 1024
# macOS allows 256 unless asked, which a few dozen jobs and servers would use up.
DESCRIPTORS = 4096


class _Log(logging.Handler):
    """The file is created by the first entry, and a failure to write it is no reason to fail."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self._path = home.log_file

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as file:
            if file.tell() > MAX_LOG_BYTES:
                file.truncate(0)
            print(KNOWN.redact(self.format(record)), file=file)


def note(text: str, end: str = "\n") -> None:
    with suppress(OSError):
        print(translated(text), end=end, file=sys.stderr, flush=True)


def complain(message: str) -> None:
    note(f"yuuki: {inert(KNOWN.redact(translated(message)))}")


def exit_status(code: str) -> int:
    return 2 if code in USAGE_ERRORS else 1


def refusal(error: YuukiError) -> int:
    complain(error.message)
    return exit_status(error.code)


def system_failure(error: OSError) -> int:
    if isinstance(error, BrokenPipeError):
        return 141
    subject = translated(error.filename) if isinstance(error.filename, str) else error.filename
    subject = subject or _("The output could not be written")
    complain(N_("{subject}: {reason}.").format(subject=subject, reason=error.strerror))
    return 1


def run_async(work: Callable[[Home, str], Awaitable[int]]) -> int:
    """`work` gets the home and the current directory, and returns the exit status."""
    try:
        home, cwd = find_home(), os.getcwd()
    except FileNotFoundError:
        complain(_("The current folder no longer exists. Change to another."))
        return 2
    logging.basicConfig(handlers=[_Log(home)], format="%(asctime)s %(process)d %(message)s")
    logging.captureWarnings(True)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < DESCRIPTORS:
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS if hard < 0 else min(DESCRIPTORS, hard), hard))
    try:
        return asyncio.new_event_loop().run_until_complete(work(home, cwd))
    except YuukiError as error:
        return refusal(error)
    except OSError as error:
        return system_failure(error)
    except (Exception, SystemExit) as error:
        logging.exception("Yuuki crashed")
        complain(_("Yuuki has a bug: {error!r}. See {log_file}.").format(error=error, log_file=home.log_file))
        return 1
