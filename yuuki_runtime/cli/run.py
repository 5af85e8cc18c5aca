import os
import sys
from argparse import ArgumentParser, Namespace
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import partial

from yuuki_runtime.cli.descriptors import claim_stdout
from yuuki_runtime.cli.process import run_async
from yuuki_runtime.cli.session_flags import (
    add_choice_flags,
    add_prompt_flags,
    add_session_flags,
    fixed_options,
    prompt_options,
)
from yuuki_runtime.cli.task import Task
from yuuki_runtime.client.embedded import EmbeddedClient
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES

EXIT_CODES = """exit status: 0 completed; 1 failed; 2 bad usage or settings; 3 incomplete; 4 completed, but a call was
denied because nobody could approve it; 130 cancelled by SIGINT; 143 interrupted by SIGTERM"""


def make_parser() -> ArgumentParser:
    parser = ArgumentParser("yuuki run", description="Do one task and print the answer.", epilog=EXIT_CODES)
    parser.add_argument("task", nargs="*", help="the prompt; a lone - adds stdin to it, and with none stdin is it")
    parser.add_argument("--json", action="store_true", help="print the protocol's lines instead of the answer")
    add_choice_flags(parser, "this one")
    parser.add_argument("--record", metavar="FILE", help="save the run as a recording for yuuki replay")
    add_prompt_flags(parser)
    add_session_flags(parser)
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args([_as_text(os.fsencode(argument)) for argument in arguments])
    if not options.task and os.isatty(0):
        parser.error('give a task, like: yuuki run "Explain this project."')
    # Read before the loop starts, while Ctrl-C still simply ends the process.
    piped = sys.stdin.buffer.read(INPUT_LINE_BYTES + 1) if sys.stdin and "-" in (options.task or "-") else b""
    return run_async(partial(_run, options, piped, claim_stdout()))


def _as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "backslashreplace")


async def _run(options: Namespace, piped: bytes, stdout: int, home: Home, cwd: str) -> int:
    if piped.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise YuukiError("usage", "Stdin is UTF-16. Pipe it through `iconv -f utf-16 -t utf-8`.")
    words = " ".join(word for word in options.task if word != "-")
    prompt = "\n\n".join(filter(None, [words, _as_text(piped)]))
    if not prompt.strip():
        raise YuukiError("usage", "The task is empty. Give it as an argument, or on stdin.")
    if options.record is None:
        engine = Engine(home)
    else:
        from yuuki_runtime.replay.recorder import Recorder

        engine = Recorder(home, options.record)
    async with EmbeddedClient(engine, cwd) as client:
        task = Task(client, stdout, as_json=options.json, structured=options.output_schema is not None)
        return await task.run(partial(_session, client, options), {"text": prompt, **prompt_options(options)})


async def _session(client: EmbeddedClient, options: Namespace) -> str:
    choices = {
        "workspace": options.workspace,
        "model": options.model,
        "mode": options.mode,
        "env": dict(options.env) or None,
    }
    fixed = fixed_options(options)
    session_id: str | None = options.resume
    if options.latest:
        found = (await client.request("session.list", workspace=options.workspace or ".", limit=1))["sessions"]
        if not found:
            raise YuukiError("not_found", "This workspace has no session to continue. Leave out --continue.")
        session_id, choices["workspace"] = found[0]["id"], None
    if session_id is None:
        return str((await client.request("session.new", **choices, **fixed))["sessionId"])
    if fixed:
        raise YuukiError(
            "usage", f"A session keeps the options that it began with: {', '.join(fixed)}. Start a new one."
        )
    if any(choices.values()):
        await client.request("session.update", sessionId=session_id, **choices)
    return session_id
