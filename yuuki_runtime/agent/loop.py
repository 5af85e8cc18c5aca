"""The loop: ask the model, run its calls, and repeat until it has none."""

from collections.abc import Awaitable, Callable
from itertools import takewhile

from yuuki_runtime.agent.calls import make_call, run_calls, skip_calls
from yuuki_runtime.agent.compaction import ask_within_window
from yuuki_runtime.agent.context import RunContext, has_round_left
from yuuki_runtime.agent.inserts import fill_prompt
from yuuki_runtime.agent.lifecycle import waiting_steers
from yuuki_runtime.agent.moderation import despite_moderation, goes_on_after_filter
from yuuki_runtime.agent.repetition import MAX_REPEATS, WARN_EVERY, Repetition
from yuuki_runtime.agent.request import PendingCall, Response
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.conversation import AssistantTurn, UserTurn
from yuuki_runtime.protocol.records import Notice, RunReason

Accept = Callable[[RunContext, str], Awaitable[bool]]

# How often in a row the model is asked again after a reply that is no answer.
MAX_REMINDERS = 2
# And after one that the output limit has cut.
MAX_TRIES_AFTER_CUT = 3

_CUT_SHORT = {
    "length": N_("Not run: the response hit the output limit, so this call may be cut short. Use smaller steps."),
    "content_filter": N_("Not run: the provider's content filter stopped the response."),
}
_WAS_CUT = (
    "[Your last reply was cut off by the output limit. Think and write less at once: make a long file in several "
    "calls. If it was your final answer, give all of it again, more briefly.]"
)
_GO_ON = (
    "[Your last reply did not finish the task. Go on with it, and do not repeat what is already done. If that reply "
    "was your final answer, give all of it again.]"
)
_REPEATS = (
    "[You have now made the same failing calls {times} times in a row, with the same results. Another try will change "
    "nothing. Read the error and do something else, or tell the user what is in the way. At {limit} the run is ended.]"
)


async def converse(ctx: RunContext, accept: Accept | None = None) -> RunReason | None:
    """Returns why the work is incomplete, or None if the model finished. A failure or a cancel is raised.

    `accept` may turn a final answer down, once it has told the model why.
    """
    if hooks := ctx.equipment.hooks:
        await hooks.begin(ctx)
        await hooks.screen_prompts(ctx)
    if ctx.equipment.prompt_parts:
        await fill_prompt(ctx, make_call)
    await _mention_changed_prefix(ctx)
    reminders, cuts, repetition = 0, 0, Repetition()
    while has_round_left(ctx):
        if hooks:
            await hooks.before_request(ctx)
        if waiting_steers(ctx.journal, ctx.run):
            repetition.forget()
        if ctx.equipment.catch_up:
            await ctx.equipment.catch_up()
        ctx.equipment.tell_of_jobs()
        response = await despite_moderation(ctx, lambda: ask_within_window(ctx))
        calls, finish = response.finish(), response.answer.finish
        if finish == "length" and ctx.equipment.checks_answers:
            cuts += 1
            if await _goes_on_after_cut(ctx, response, calls, cuts):
                continue
            return finish
        cuts = 0
        if finish != "stop":
            skip_calls(ctx, calls, _CUT_SHORT[finish])
            if finish == "content_filter" and ctx.equipment.checks_answers and await goes_on_after_filter(ctx):
                _remind(ctx, N_("The model is asked to go on."), _GO_ON)
                continue
            return finish
        if miss := response.non_answer:
            gives_up = reminders == MAX_REMINDERS
            text = miss.for_user if gives_up else N_("{for_user} It is asked again.").format(for_user=miss.for_user)
            told = None if gives_up else UserTurn(text=miss.for_model, reminder=True)
            ctx.journal.put(Notice(kind="output", text=text, run_id=ctx.run.id), told)
            if gives_up:
                return "no_answer"
            reminders += 1
            continue
        reminders = 0
        if calls:
            await run_calls(ctx, calls)
            if ctx.equipment.checks_answers and _repeats_too_often(ctx, await repetition.count(calls, ctx.journal)):
                return "repeating"
        elif await _is_final(ctx, response.answer.text, accept):
            ctx.tally.answer = response.answer.text
            return None
    return "max_rounds"


async def go_on(work: Callable[[RunContext], Awaitable[RunReason | None]], ctx: RunContext) -> RunReason | None:
    """A retry. A request that ends in the model's own words would be refused, or taken as the start of its reply."""
    if isinstance(next(reversed((await ctx.journal.history()).visible().values()), None), AssistantTurn):
        _remind(ctx, N_("The model is asked to go on."), _GO_ON)
    return await work(ctx)


def _remind(ctx: RunContext, for_user: str, for_model: str) -> None:
    ctx.journal.put(Notice(kind="output", text=for_user, run_id=ctx.run.id), UserTurn(text=for_model, reminder=True))


async def _goes_on_after_cut(ctx: RunContext, response: Response, calls: list[PendingCall], cuts: int) -> bool:
    """A server may close a cut call's JSON, so a call is known to be whole only if the model began another block."""
    followed = calls[:-1] if calls and response.answer.drafts[-1].kind == "call" else calls
    whole = list(takewhile(lambda pending: not pending.call.malformed, followed))
    skip_calls(ctx, calls[len(whole) :], _CUT_SHORT["length"])
    await run_calls(ctx, whole)
    if cuts > MAX_TRIES_AFTER_CUT or not has_round_left(ctx):
        return False
    _remind(ctx, N_("The model reached its output limit. It is asked to use smaller steps."), _WAS_CUT)
    return True


def _repeats_too_often(ctx: RunContext, times: int) -> bool:
    if 0 < times < MAX_REPEATS and times % WARN_EVERY == 0:
        text = N_("The model has made the same failing calls {times} times. It is told so.").format(times=times)
        _remind(ctx, text, _REPEATS.format(times=times, limit=MAX_REPEATS))
    return times >= MAX_REPEATS


async def _is_final(ctx: RunContext, answer: str, accept: Accept | None) -> bool:
    if hooks := ctx.equipment.hooks:
        await hooks.screen_steers(ctx)
    # An answer that was written while a job failed may claim a success.
    if waiting_steers(ctx.journal, ctx.run) or ctx.equipment.tell_of_jobs():
        return False
    ctx.tally.closing = True
    fits = not accept or await accept(ctx, answer)
    ctx.tally.closing = fits and not (hooks and await hooks.objects_to_stopping(ctx, answer))
    return ctx.tally.closing


async def _mention_changed_prefix(ctx: RunContext) -> None:
    """A request that cannot begin as the last one did costs the provider's cache."""
    history = await ctx.journal.history()
    if not ctx.keeps_prefix(history) and (last := history.last_answer()):
        if last.prefix == ctx.equipment.prefix:
            text = N_("The model has changed, so the provider's cache of this session starts afresh.")
        else:
            text = N_(
                "The tools or Yuuki's prompt have changed, so the provider's cache of this session starts afresh."
            )
        ctx.journal.put(Notice(kind="context", text=text, run_id=ctx.run.id))
