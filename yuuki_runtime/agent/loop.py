"""The loop: ask the model, run its calls, and repeat until it has none."""

from collections.abc import Awaitable, Callable

from yuuki_runtime.agent.calls import run_calls, skip_calls
from yuuki_runtime.agent.compaction import ask_within_window
from yuuki_runtime.agent.context import RunContext, has_round_left
from yuuki_runtime.agent.lifecycle import waiting_steers
from yuuki_runtime.agent.moderation import despite_moderation
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.records import Notice, RunReason

Accept = Callable[[RunContext, str], Awaitable[bool]]

# How often in a row the model is asked again after a reply that is no answer.
MAX_REMINDERS = 2

_CUT_SHORT = {
    "length": "Not run: the response hit the output limit, so this call may be cut short. Use smaller steps.",
    "content_filter": "Not run: the provider's content filter stopped the response.",
}


async def converse(ctx: RunContext, accept: Accept | None = None) -> RunReason | None:
    """Returns why the work is incomplete, or None if the model finished. A failure or a cancel is raised.

    `accept` may turn a final answer down, once it has told the model why.
    """
    if hooks := ctx.equipment.hooks:
        await hooks.screen_prompts(ctx)
    await _mention_changed_prefix(ctx)
    reminders = 0
    while has_round_left(ctx):
        if hooks:
            await hooks.screen_steers(ctx)
        response = await despite_moderation(ctx, lambda: ask_within_window(ctx))
        calls, finish = response.finish(), response.answer.finish
        if finish != "stop":
            skip_calls(ctx, calls, _CUT_SHORT[finish])
            return finish
        if miss := response.non_answer:
            gives_up = reminders == MAX_REMINDERS
            text = miss.for_user if gives_up else f"{miss.for_user} It is asked again."
            told = None if gives_up else UserTurn(text=miss.for_model, reminder=True)
            ctx.journal.put(Notice(kind="output", text=text, run_id=ctx.run.id), told)
            if gives_up:
                return "no_answer"
            reminders += 1
            continue
        reminders = 0
        if calls:
            await run_calls(ctx, calls)
        elif await _is_final(ctx, response.answer.text, accept):
            return None
    return "max_rounds"


async def _is_final(ctx: RunContext, answer: str, accept: Accept | None) -> bool:
    if hooks := ctx.equipment.hooks:
        await hooks.screen_steers(ctx)
    if waiting_steers(ctx.journal, ctx.run) or (accept and not await accept(ctx, answer)):
        return False
    return not (hooks and await hooks.objects_to_stopping(ctx, answer))


async def _mention_changed_prefix(ctx: RunContext) -> None:
    """A request that cannot begin as the last one did costs the provider's cache."""
    last = (await ctx.journal.history()).last_answer()
    if last and last.prefix and (last.prefix, last.model) != (ctx.equipment.prefix, ctx.equipment.model.name):
        changed = "The model has" if last.prefix == ctx.equipment.prefix else "The instructions or the tools have"
        text = f"{changed} changed, so the provider's cache of this session starts afresh."
        ctx.journal.put(Notice(kind="context", text=text, run_id=ctx.run.id))
