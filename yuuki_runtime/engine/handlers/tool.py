import asyncio
from functools import partial

from msgspec.structs import replace

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.starting import start_run
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import HostCall, ToolResolve, ToolRespond
from yuuki_runtime.protocol.conversation import CallResult, Image, UserTurn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Resolution, ToolCall
from yuuki_runtime.protocol.results import Accepted, RunRef
from yuuki_runtime.tools.base import ToolError, ToolResult


@handles(HostCall)
async def call(connection: Connection, command: HostCall) -> RunRef:
    if (command.name is None) == (command.command is None) or (command.input and command.name is None):
        raise YuukiError("invalid_command", "tool.call needs either a `name` and its `input`, or a `command`.")
    name, arguments = (command.name, command.input) if command.name else ("shell", {"command": command.command})
    if not codec.is_shallow(arguments):
        raise YuukiError("invalid_command", "tool.call: `input` is nested too deeply.")
    await connection.engine.outfitter()
    from yuuki_runtime.agent.host_call import call_for_host
    from yuuki_runtime.agent.runner import Task

    told = f"I ran {name} myself, with {codec.encode(arguments).decode()}"
    text = told if command.name else f"!{command.command}"
    task = Task(text, UserTurn(text=told), "tool", partial(call_for_host, name, arguments))
    return await start_run(connection, task, command)


@handles(ToolRespond)
async def respond(connection: Connection, command: ToolRespond) -> Accepted:
    sessions = await connection.engine.sessions()
    images = await asyncio.to_thread(_images, command.images) if command.images else ()
    display = images[0].display() if images else None
    async with sessions.edit_around(command.tool_id) as (live, journal):
        call = await journal.still_open(ToolCall, command.tool_id)
        if not call.answered_by:
            raise YuukiError("invalid_command", "That call waits for no host. Answer one once it has `answeredBy`.")
        if not sessions.desks[live.id].answer(ToolResult(command.output, display, command.failed, images)):
            raise YuukiError("already_settled", "The call already has its outcome.")
        await journal.answer_stored()
    return Accepted()


def _images(given: list[bytes]) -> tuple[Image, ...]:
    from yuuki_runtime.tools.pictures import checked_image

    try:
        return tuple(map(checked_image, given))
    except ToolError as error:
        raise YuukiError("bad_attachment", f"One of `images` cannot be used: {error}") from None


@handles(ToolResolve)
async def resolve(connection: Connection, command: ToolResolve) -> Accepted:
    sessions = await connection.engine.sessions()
    async with sessions.edit_around(command.tool_id) as (_, journal):
        call, result = await journal.find(ToolCall, command.tool_id)
        if call.status != "unknown" or not isinstance(result, CallResult):
            raise YuukiError("already_settled", f"The call is {call.status}; only an unknown one takes a verdict.")
        verdict = "it did take effect" if command.happened else "it did not take effect"
        told = replace(result, text=f"{call.output}\n[The user has checked: {verdict}.]")
        journal.change(call, told, sync=True, resolution=Resolution(happened=command.happened))
    return Accepted()
