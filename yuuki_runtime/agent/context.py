"""What one run works with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from yuuki_runtime.agent.approvals import Approvals
from yuuki_runtime.agent.history import History
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.toolbox import Tools
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.protocol.records import Blocked, ContextFill, Plan, Run, Usage
from yuuki_runtime.providers.model import Model, Request
from yuuki_runtime.store import usage as ledger

if TYPE_CHECKING:
    from yuuki_runtime.agent.hooks import Hooks


@dataclass(frozen=True, slots=True)
class Equipment:
    model: Model
    tools: Tools
    system: str
    settings: Settings
    # A digest of the system text and the tools.
    prefix: int = 0
    # Waits out the delay before a retry.
    pause: Callable[[float], Awaitable[None]] = anyio.sleep
    hooks: "Hooks | None" = None
    # False only in the replay of a recording in which any reply counted as an answer.
    checks_answers: bool = True


@dataclass(slots=True)
class Tally:
    """What the run's last record will report, however it ends."""

    usage: Usage = field(default_factory=Usage)
    context: ContextFill | None = None
    output: str | None = None
    rounds: int = 0
    overflows: int = 0
    compacted_to: int = 0
    budget_is_blind: bool = False
    plan: Plan | None = None
    blocked: list[Blocked] = field(default_factory=list)
    # Of a sub-agent: the tally of the run whose budget it shares.
    parent: "Tally | None" = None
    # How many sub-agents the run has started, and what they have used.
    children: int = 0
    delegated: Usage = field(default_factory=Usage)
    delegated_rounds: int = 0

    @property
    def shared(self) -> "Tally":
        """The one that the budget is checked against."""
        return self.parent or self

    @property
    def total(self) -> Usage:
        return self.usage + self.delegated


@dataclass(frozen=True, slots=True)
class RunContext:
    run: Run
    journal: Journal
    approvals: Approvals
    equipment: Equipment
    tally: Tally

    def request(self, history: History) -> Request:
        equipment, turns = self.equipment, history.turns(self.journal.session.mode)
        return Request(equipment.system, equipment.tools.specs, turns, history.cache, self.journal.session_id)

    def spend(self, model: str, usage: Usage) -> None:
        self.tally.usage += usage
        if self.tally.parent:
            self.tally.parent.delegated += usage
        if not self.journal.failure:
            self.journal.batch().statements.append(ledger.entry(self.journal.session, model, usage))

    def note_context(self, fill: ContextFill) -> None:
        """Hosts hear of it at the run's end, and before that whenever it has moved by a fiftieth of the window."""
        self.tally.context, told = fill, self.journal.session.context
        if fill.window and abs(fill.tokens - (told.tokens if told else 0)) * 50 >= fill.window:
            self.journal.change(self.journal.session, context=fill)
