"""The `yuuki` command. A subcommand's module is imported only when it is the one being run."""

import gc
import io
import os
import sys

from yuuki_runtime import __version__
from yuuki_runtime.cli import is_command_name
from yuuki_runtime.cli.overview import SUBCOMMANDS, overview
from yuuki_runtime.config.folders import find_folders
from yuuki_runtime.language import _, follow_setting

OBJECTS_TO_FIRST_COLLECTION = 200_000
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main() -> None:
    """It never returns. `typing` and `importlib` would add a third to the start of `yuuki connect`."""
    if sys.getfilesystemencoding() == "ascii":
        # Arguments and file names would not be the text that rules and models spell them as.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if "PYTHONPATH" in os.environ:
        from yuuki_runtime.interpreter import prefer_own_modules

        prefer_own_modules()
    # Imports make many objects and no garbage, so the first collection waits for longer. A run makes few cycles.
    gc.set_threshold(OBJECTS_TO_FIRST_COLLECTION)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS))
    # httpx loads its own command line whenever click and rich are installed, which nearly doubles its import time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        status = _status_of(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except OSError as error:
        from yuuki_runtime.cli.process import system_failure

        status = system_failure(error)
    except BaseException as error:
        status = 1
        sys.excepthook(type(error), error, error.__traceback__)
    # All is saved by now. A normal exit would spend milliseconds on freeing memory and could hang on a thread.
    os._exit(status)


def _status_of(arguments: list[str]) -> int:
    try:
        return _dispatch(*arguments)
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr, flush=True)
        return 1


def _language_setting() -> str | None:
    """Loading the settings would take longer than all the rest of `yuuki --help`, and most files do not set it."""
    path = os.path.join(find_folders()[0], "config.toml")
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        if b"language" not in file.read(1024 * 1024):
            return None
    from yuuki_runtime.config.home import find_home
    from yuuki_runtime.config.loading import language_setting

    return language_setting(find_home())


def _dispatch(name: str = "", *arguments: str) -> int:
    follow_setting(_language_setting)
    if name in SUBCOMMANDS:
        if name != "serve" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        status: int = __import__(f"yuuki_runtime.cli.{name}", fromlist=["main"]).main(list(arguments))
        return status
    if name in ("-h", "--help", "help", "-V", "--version"):
        print(f"yuuki {__version__}" if name in ("-V", "--version") else overview())
        return 0
    if not is_command_name(name):
        from yuuki_runtime.cli import terminal

        return terminal.main([name, *arguments] if name else list(arguments))
    print("yuuki:", _("there is no command {name!r}").format(name=name), file=sys.stderr)
    print(f"\n{overview()}", file=sys.stderr)
    return 2
