"""Limits on what one run may spend. Tokens and cost are checked before each request, so the last can overshoot."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NoReturn

import anyio
from msgspec import structs

from yuuki_runtime.agent.context import RunContext
from yuuki_runtime.protocol.commands import SessionBudget
from yuuki_runtime.protocol.records import Notice, RunReason


class _BudgetSpentError(Exception):
    def __init__(self, reason: RunReason) -> None:
        self.reason = reason


async def within_budget(
    ctx: RunContext, own: SessionBudget, work: Callable[[RunContext], Awaitable[RunReason | None]]
) -> RunReason | None:
    """`own` is the run's budget, on top of the session's and the settings'."""
    settings = ctx.equipment.settings
    budget = settings.budget.within(own)
    limited = structs.replace(settings, budget=budget, max_rounds=min(settings.max_rounds, budget.rounds or 2**31))
    with anyio.move_on_after(budget.seconds):
        try:
            return await work(replace(ctx, equipment=replace(ctx.equipment, settings=limited)))
        except _BudgetSpentError as spent:
            return spent.reason
    return "timeout"


def has_round_left(ctx: RunContext) -> bool:
    settings, shared = ctx.equipment.settings, ctx.tally.shared
    spent = settings.budget.rounds and shared.rounds + shared.delegated_rounds >= settings.budget.rounds
    return not spent and ctx.tally.rounds < settings.max_rounds


def count_round(ctx: RunContext) -> None:
    """Before each request that is not a retry."""
    if not has_round_left(ctx):
        raise _BudgetSpentError("max_rounds")
    ctx.tally.rounds += 1
    if ctx.tally.parent:
        ctx.tally.parent.delegated_rounds += 1


def _stop(ctx: RunContext, why: str) -> NoReturn:
    ctx.journal.put(Notice(kind="budget", text=why, run_id=ctx.run.id))
    raise _BudgetSpentError("budget")


def _at_least(uncounted: int) -> str:
    return "at least " if uncounted else ""


def check_budget(ctx: RunContext) -> None:
    budget, usage = ctx.equipment.settings.budget, ctx.tally.shared.total
    tokens = (usage.input or 0) + (usage.output or 0)
    if budget.tokens and tokens >= budget.tokens:
        used = f"{_at_least(usage.unreported)}{tokens:,}"
        _stop(ctx, f"The run has used {used} tokens, and its budget of tokens is {budget.tokens:,}.")
    if budget.cost and (usage.cost or 0) >= budget.cost:
        cost = f"{_at_least(usage.unpriced)}${usage.cost:g}"
        _stop(ctx, f"The run has cost {cost}, and its budget of cost is ${budget.cost:g}.")
    blind = (budget.cost and usage.unpriced) or (budget.tokens and usage.unreported)
    if blind and not ctx.tally.budget_is_blind:
        ctx.tally.budget_is_blind = True
        text = "The usage or the price of a request is unknown, so the budget cannot count it."
        ctx.journal.put(Notice(kind="budget", text=text, run_id=ctx.run.id))
