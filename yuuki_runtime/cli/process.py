"""Runs a subcommand, so that a user sees messages and only the log sees tracebacks.

Libraries are imported where they are used, since `yuuki run` needs none of them to hand a task to the daemon.
"""

import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.text import inert

if TYPE_CHECKING:
    from yuuki_runtime.config.home import Home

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


_after_prompt = False


def note(text: str, end: str = "\n") -> None:
    """It is one write, so that whatever else prints to the terminal cannot land before the newline."""
    start = "\n" if _after_prompt else ""
    set_after_prompt(False)
    with suppress(OSError):
        print(f"{start}{translated(text)}{end}", end="", file=sys.stderr, flush=True)


def set_after_prompt(is_there: bool) -> None:
    """Whether the cursor is on the line of a prompt, which only Enter leaves. The next note then starts a new line."""
    global _after_prompt
    _after_prompt = is_there


def complain(message: str) -> None:
    from yuuki_runtime.config.redaction import KNOWN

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


def run_command(work: Callable[[str], int]) -> int:
    """`work` gets the current directory, and returns the exit status."""
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        complain(_("The current folder no longer exists. Change to another."))
        return 2
    try:
        return work(cwd)
    except YuukiError as error:
        return refusal(error)
    except OSError as error:
        return system_failure(error)
    except (Exception, SystemExit) as error:
        import logging

        from yuuki_runtime.cli.preparation import prepare_process

        home = prepare_process()
        logging.exception("Yuuki crashed")
        complain(_("Yuuki has a bug: {error!r}. See {log_file}.").format(error=error, log_file=home.log_file))
        return 1


def run_async(work: Callable[["Home", str], Awaitable[int]]) -> int:
    """The same for a coroutine, which also gets the home."""
    import asyncio

    from yuuki_runtime.cli.preparation import prepare_process

    return run_command(lambda cwd: asyncio.new_event_loop().run_until_complete(work(prepare_process(), cwd)))
