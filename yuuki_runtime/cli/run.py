import os
from argparse import ArgumentParser, Namespace
from functools import partial

from yuuki_runtime.cli.descriptors import claim_stdout
from yuuki_runtime.cli.piped import as_attachment, content_of, read_piped
from yuuki_runtime.cli.process import run_async
from yuuki_runtime.cli.session_flags import (
    add_choice_flags,
    add_prompt_flags,
    add_session_flags,
    fixed_options,
    prompt_options,
)
from yuuki_runtime.cli.task import Task
from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.protocol.errors import YuukiError

EXIT_CODES = """exit status: 0 completed; 1 failed; 2 bad usage or settings; 3 incomplete; 4 completed, but a call was
denied because nobody could approve it; 130 cancelled by SIGINT; 143 interrupted by SIGTERM"""


def make_parser() -> ArgumentParser:
    parser = ArgumentParser("yuuki run", description="Do one task and print the answer.", epilog=EXIT_CODES)
    parser.add_argument("task", nargs="*", help="the prompt; stdin is added to it, and a lone - waits for stdin")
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
    piped = read_piped(wanted=_wants_stdin(options), hint="To wait for it, add a lone - to the task.")
    return run_async(partial(_run, options, piped, claim_stdout()))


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
            content = as_attachment(content.encode())
    if not isinstance(content, str):
        return fields | {"text": words, "attachments": [*(fields["attachments"] or ()), content]}
    text = "\n\n".join(filter(None, [words, content]))
    if not text.strip():
        raise YuukiError("usage", "The task is empty. Give it as an argument, or on stdin.")
    return fields | {"text": text}


async def _run(options: Namespace, piped: bytes, stdout: int, home: Home, cwd: str) -> int:
    prompt = _prompt(options, piped)
    if options.record is None:
        engine = Engine(home)
    else:
        from yuuki_runtime.replay.recorder import Recorder

        engine = Recorder(home, options.record).engine
    async with EmbeddedClient(engine, cwd) as client:
        task = Task(client, stdout, as_json=options.json, structured=options.output_schema is not None)
        return await task.run(partial(_session, client, options), prompt)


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
