"""Keeps a request within the model's window."""

from yuuki_runtime.agent.compaction import compact, count_overflow
from yuuki_runtime.agent.context import RunContext
from yuuki_runtime.agent.history import History
from yuuki_runtime.agent.requests import ask_model
from yuuki_runtime.agent.response import Response
from yuuki_runtime.agent.sizing import fewest_tokens, request_tokens, text_tokens
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.records import Notice, Record, record_id
from yuuki_runtime.providers.model import ModelError

# The rest is for the answer, and for an estimate that is too low.
FULL_SHARE = 0.8
# A request that is still full after a compaction must grow by this much, or every round would compact.
REGROWN_SHARE = 0.1
# After an overflow, the real window is taken to be this share of the request that was refused.
REFUSED_SHARE = 0.75


async def ask_with_room(ctx: RunContext) -> Response:
    history, window, tally = await ctx.journal.history(), ctx.equipment.model.context_window, ctx.tally
    if window:
        tokens = request_tokens(ctx.request(history), history.reported())
        if tokens > max(FULL_SHARE * window, tally.compacted_to + REGROWN_SHARE * window):
            await _check_prompt(ctx, history, window)
            return await _ask(ctx, window, compacted=await compact(ctx, window))
    return await _ask(ctx, window, compacted=False)


async def _check_prompt(ctx: RunContext, history: History, window: int) -> None:
    """No summary shortens what the user asks in this run, and some servers cut it without a word."""
    visible = history.visible()
    asked = {pos: x.text for pos in history.user_turns_from(ctx.run.pos) if isinstance(x := visible.get(pos), UserTurn)}
    prompt = "".join(asked.values())
    if (tokens := text_tokens(prompt)) <= window:
        return
    sizes = f"The prompt has up to {tokens:,} tokens, and the model's window is {window:,}."
    if fewest_tokens(prompt) > window:
        # Otherwise the next run would send it after all, piece by piece, for a summary.
        longest = record_id(ctx.run.session_id, max(asked, key=lambda pos: len(asked[pos])))
        ctx.journal.change((await ctx.journal.find(Record, longest))[0], removed="dropped")
        remedy = "Shorten it, name a long file's path instead of attaching it, or use a model with a larger window."
        raise ModelError("context_overflow", f"{sizes} It cannot fit, and was not sent. {remedy}")
    if not ctx.tally.rounds:
        ctx.journal.put(Notice(kind="context", text=f"{sizes} The server may refuse or cut it.", run_id=ctx.run.id))


async def _ask(ctx: RunContext, window: int | None, *, compacted: bool) -> Response:
    history = await ctx.journal.history()
    while True:
        try:
            response = await ask_model(ctx)
        except ModelError as error:
            count_overflow(ctx, error)
            refused = max(request_tokens(ctx.request(history), reported) for reported in (history.reported(), None))
            window = min(window or refused, int(REFUSED_SHARE * refused))
            if not (compacted := await compact(ctx, window) or await compact(ctx, window, everything=True)):
                raise
        else:
            ctx.tally.overflows = 0
            if compacted and response.answer.usage:
                ctx.tally.compacted_to = response.answer.usage.input or 0
            return response
