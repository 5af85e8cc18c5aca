"""Gets one response from the model, with bounded and visible retries."""

import itertools
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import anyio

from yuuki_runtime.agent.budget import check_budget, count_round
from yuuki_runtime.agent.context import RunContext
from yuuki_runtime.agent.response import Response
from yuuki_runtime.agent.steering import deliver_steers
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.records import Failure, Notice
from yuuki_runtime.providers.model import Answer, ModelError, Request

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 8
LONGEST_WAIT_SECONDS = 120


async def ask_model(ctx: RunContext) -> Response:
    history = await ctx.journal.history()

    def request() -> Request:
        hooks = ctx.equipment.hooks
        deliver_steers(ctx.journal, ctx.run, hooks.holds_back if hooks else None)
        return ctx.request(history)

    return await _ask(ctx, request, shown=True)


async def ask_aside(ctx: RunContext, system: str, turn: UserTurn) -> Answer:
    """A request that is no part of the conversation. It leaves no message, but its usage counts."""
    response = await _ask(ctx, lambda: Request(system, (), [turn], {}), shown=False)
    response.abandon(was_served=True)
    return response.answer


async def _ask(ctx: RunContext, request: Callable[[], Request], *, shown: bool) -> Response:
    count_round(ctx)
    for attempt in itertools.count(1):
        await anyio.lowlevel.checkpoint_if_cancelled()
        check_budget(ctx)
        response = Response(ctx, shown=shown)
        try:
            await ctx.equipment.model.respond(request(), response.answer)
        except ModelError as error:
            response.abandon(was_served=error.code in ("stream_cut", "idle_timeout"))
            await _wait_to_retry(ctx, error, attempt)
            # Only now, since the text of the last attempt stays if a cancel comes during the wait.
            check_budget(ctx)
            if response.message:
                ctx.journal.change(response.message, removed="retried")
        except BaseException:
            response.abandon(was_served=True)
            raise
        else:
            break
    return response


async def _wait_to_retry(ctx: RunContext, error: ModelError, attempt: int) -> None:
    """Raises the error if it is not worth another attempt."""
    delay, retries = error.retry_after, ctx.equipment.settings.max_retries
    if delay is not None and delay > LONGEST_WAIT_SECONDS:
        reset = datetime.now(UTC) + timedelta(seconds=min(delay, 1e9))
        raise ModelError(error.code, f"{error.message}\nIt asks for {delay:.0f} s, until {reset:%Y-%m-%d %H:%M} UTC.")
    if not error.retryable or attempt > retries:
        raise error
    if delay is None:
        backoff = min(FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1), LONGEST_BACKOFF_SECONDS)
        delay = round(backoff * random.uniform(0.75, 1), 2)
    text = f"Retry {attempt} of {retries} in {delay:g} s. {error.message.splitlines()[0]}"
    failure = Failure(code=error.code, message=error.message)
    ctx.journal.put(Notice(kind="retry", text=text, run_id=ctx.run.id, error=failure, attempt=attempt, delay=delay))
    await ctx.equipment.pause(delay)
    await anyio.lowlevel.checkpoint_if_cancelled()
