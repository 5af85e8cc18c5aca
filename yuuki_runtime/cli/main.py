"""The `yuuki` command. A subcommand's module is imported only when it is the one being run."""

import gc
import io
import os
import sys

from yuuki_runtime import __version__

SUBCOMMANDS = {
    "run": "do one task and print the answer",
    "serve": "speak the protocol on stdin and stdout",
    "connect": "the same with the daemon, so that runs outlive the host",
    "daemon": "start, stop and install the daemon, and pair devices",
    "web": "open the web UI in a browser",
    "acp": "serve an editor that speaks the Agent Client Protocol",
    "replay": "check recordings against the engine, offline",
    "sessions": "list, search, fork, export and delete sessions",
    "key": "store, list and delete providers' keys",
    "policy": "check a command, or list and revoke grants",
    "trust": "accept the MCP servers, hooks and plugins that a project defines",
    "auth": "sign in with a ChatGPT subscription",
    "mcp": "add, list, remove and sign in to MCP servers",
    "doctor": "check the settings, the store, the model's key and the sandbox",
    "models": "list the providers, or one provider's models",
    "memory": "print what is remembered, and where",
    "usage": "show tokens and cost",
    "schema": "print the protocol's JSON Schema",
    "completion": "print a completion script for bash, zsh or fish",
}
USAGE = "\n".join(
    [
        "usage: yuuki [--daemon] [--resume ID | --continue] [--mode M] [--model P/M] [--workspace DIR] [-- RUNTIME...]",
        '       yuuki [those flags] "A first prompt"',
        "       yuuki COMMAND [--help]\n",
        "Without a command it opens the terminal UI.\n",
        *(f"  {name:<12}{summary}" for name, summary in SUBCOMMANDS.items()),
        '\nTry: yuuki run "Explain this project."',
    ]
)


def main() -> None:
    """It never returns. `typing` and `importlib` would add a third to the start of `yuuki connect`."""
    if sys.getfilesystemencoding() == "ascii":
        # Arguments and file names would not be the text that rules and models spell them as.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if "PYTHONPATH" in os.environ:
        from yuuki_runtime.interpreter import prefer_own_modules

        prefer_own_modules()
    # Imports make many objects and no garbage, and a run makes few cycles.
    gc.set_threshold(20_000)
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


def is_command_name(word: str) -> bool:
    """One plain word is a command, perhaps mistyped, and never a prompt to spend a request on."""
    return word.isascii() and word[:1].isalpha() and word.replace("-", "").isalnum()


def _dispatch(name: str = "", *arguments: str) -> int:
    if name in SUBCOMMANDS:
        if name != "serve" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        status: int = __import__(f"yuuki_runtime.cli.{name}", fromlist=["main"]).main(list(arguments))
        return status
    if name in ("-h", "--help", "help", "-V", "--version"):
        print(f"yuuki {__version__}" if name in ("-V", "--version") else USAGE)
        return 0
    if not is_command_name(name):
        from yuuki_runtime.cli import terminal

        return terminal.main([name, *arguments] if name else list(arguments))
    print(f"yuuki: there is no command {name!r}\n\n{USAGE}", file=sys.stderr)
    return 2
