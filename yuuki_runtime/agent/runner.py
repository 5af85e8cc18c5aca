"""A session's runs, one at a time, each ended exactly once."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import anyio
from msgspec.structs import replace

from yuuki_runtime.agent.approvals import Approvals
from yuuki_runtime.agent.context import Equipment, RunContext, Tally, within_budget
from yuuki_runtime.agent.jobs import SessionJobs
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import (
    add_prompt,
    close_approvals,
    end_run,
    hand_back_queue,
    tell_of_cancel,
    update_activity,
)
from yuuki_runtime.agent.loop import converse
from yuuki_runtime.agent.silence import ProviderWait
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_, set_language
from yuuki_runtime.protocol.commands import SessionBudget
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Attached, ChangeCounts, Failure, Message, Run, RunKind, RunReason, RunStatus
from yuuki_runtime.store import images
from yuuki_runtime.system import environ

TITLE_CHARACTERS = 80
# A run's ending waits so long for the count of its changes, and then goes without.
COUNT_SECONDS = 5
COUNT_AFTER_CANCEL_SECONDS = 0.25

CountChanges = Callable[[Run], Awaitable[ChangeCounts | None]]


class Task(NamedTuple):
    """What a run is to do. `work` returns why it is incomplete, if it is."""

    text: str
    # What the model is told as the run begins.
    turn: UserTurn | None
    kind: RunKind = "prompt"
    work: Callable[[RunContext], Awaitable[RunReason | None]] = converse
    attached: Sequence[Attached] = ()
    budget: SessionBudget = SessionBudget()
    # False if its host wants approvals denied, whoever else might answer.
    attended: bool = True
    # A device that is no admin has started or steered it.
    by_device: bool = False
    variables: environ.Variables | None = None
    language: str | None = None
    key: str | None = None
    # What the attachments hold, by the id of each one's artifact.
    files: Mapping[str, bytes] = {}
    # Of a retry: the prompt that it goes on with, and what the model has of that.
    resumes: tuple[Message, UserTurn] | None = None


class Runner:
    def __init__(
        self,
        journal: Journal,
        equip: Callable[[], Awaitable[Equipment]],
        approvals: Approvals,
        jobs: SessionJobs,
        parent: "Runner | None" = None,
        count_changes: CountChanges | None = None,
        release_workers: Callable[[], None] = lambda: None,
    ) -> None:
        self.approvals = approvals
        self.jobs = jobs
        self.provider_wait: ProviderWait = ProviderWait(journal, parent.provider_wait if parent else None)
        self.active: Run | None = None
        # The active run's, which its sub-agents share.
        self.tally, self.budget = Tally(), SessionBudget()
        self._parent = parent
        self._journal = journal
        self._equip = equip
        self._count_changes = count_changes
        self._release_workers = release_workers
        self._by_device = False
        self._tasks: dict[str, Task] = {}
        self._prompt: tuple[Message, str, UserTurn] | None = None
        self._scope = anyio.CancelScope()
        self.stopped_as: RunStatus | None = None
        # Why the last run failed, in English. Its record says so in the reader's language.
        self.failure: Failure | None = None
        # Set when `work` has first returned. A sub-agent works only once.
        self.finished = anyio.Event()

    def submit(self, task: Task) -> Run:
        """If the run becomes `active`, the caller has to start `work`. It also syncs the store before it replies."""
        retry_of = task.resumes[0].run_id if task.resumes else None
        run = Run(
            status="queued",
            text=task.text,
            kind=task.kind,
            key=task.key,
            attachments=[*task.attached],
            retry_of=retry_of,
            structured=task.resumes is not None and task.resumes[1].output_schema is not None,
        )
        if self.active:
            run = self._journal.put_waiting(run)
        else:
            run = self._journal.put(replace(run, status="running"))
            self._begin(run, task)
        if task.files:
            self._journal.batch().add(*images.keep(run.session_id, task.files))
        self._tasks = {run_id: kept for run_id, kept in self._tasks.items() if run_id in self._journal.open}
        self._tasks[run.id] = task._replace(files={}, variables=environ.HOSTS.get(), language=run.language or "en")
        return run

    def cancel(self, run_id: str | None = None) -> None:
        """Without an id, the active run. Does nothing to a run that has ended, or to a rewind."""
        run = self._journal.open.get(run_id or (self.active.id if self.active else ""))
        if not isinstance(run, Run) or run.kind == "rewind":
            return
        if run.status == "queued":
            end_run(self._journal, run, "cancelled", reason="withdrawn")
            return
        self._stop("cancelled", "withdrawn")
        self.jobs.stop_all("stopped", run.id)
        if run.status != "cancelling":
            self._journal.change(run, status="cancelling")
            update_activity(self._journal)

    def steerable(self) -> Run | None:
        """The active run, if it is still going to ask the model."""
        is_open = self.active and self.active.kind == "prompt" and not (self.stopped_as or self.tally.closing)
        return self.active if is_open else None

    def note_device(self, run_id: str) -> None:
        """A device that is no admin has a say in the run from now on."""
        if self.active and self.active.id == run_id:
            self._by_device = True
        elif task := self._tasks.get(run_id):
            self._tasks[run_id] = task._replace(by_device=True)

    def is_directed_by_device(self) -> bool:
        return self._by_device or (self._parent is not None and self._parent.is_directed_by_device())

    async def expand_prompt(self, expand: Callable[[str], Awaitable[UserTurn | None]]) -> None:
        """The model gets what `expand` makes of the active run's prompt, if anything. The message stays as typed."""
        prompt, self._prompt = self._prompt, None
        if prompt and (meant := await expand(prompt[1])):
            message, typed, turn = prompt
            text = meant.text + turn.text.removeprefix(typed)
            self._journal.put(message, replace(turn, text=text, images=meant.images + turn.images))

    def interrupt(self, jobs_of: str | None = None) -> None:
        """With a run's id, other runs' jobs go on."""
        self.jobs.stop_all("interrupted", jobs_of)
        if self.active:
            self._stop("interrupted", "expired")

    async def work(self) -> None:
        try:
            await self._work()
            if self._parent:
                # Nobody could read or stop a sub-agent's jobs any more.
                await self.jobs.end_all()
        finally:
            self._release_workers()
            self.finished.set()

    async def _work(self) -> None:
        while run := self.active:
            tally = self.tally
            status, fields = await self._outcome(run, tally)
            self.approvals.expire()
            self.jobs.tell_endings()
            if status == "failed":
                hand_back_queue(self._journal, "cancelled")
            end_run(self._journal, run, status, tally.total, tally.context, blocked=tally.blocked, **fields)
            self.active = None
            if following := next(self._journal.open_of(Run), None):
                del self._journal.waiting_text[following.id]
                self._begin(self._journal.change(following, status="running"), self._tasks[following.id])

    def _begin(self, run: Run, task: Task) -> None:
        self.active, self._scope, self.stopped_as = run, anyio.CancelScope(), None
        self.tally = Tally(parent=self._parent.tally if self._parent else None)
        self.budget, self.approvals.wanted, self._by_device = task.budget, task.attended, task.by_device
        message = add_prompt(self._journal, run, task.text, task.turn, task.attached) if task.turn else None
        self._prompt = (message, task.text, task.turn) if message and task.turn and task.kind == "prompt" else None
        if task.resumes and task.resumes[1].text.startswith(typed := task.resumes[0].text):
            # Its run may have ended before it was expanded.
            self._prompt = task.resumes[0], typed, task.resumes[1]
        title = self._journal.session.title or _title_from(task.text)
        update_activity(self._journal, title=title)

    def _stop(self, ending: RunStatus, approvals: str) -> None:
        # The scope goes first: ending a process should not wait for any record.
        self._scope.cancel()
        self.stopped_as = self.stopped_as or ending
        close_approvals(self._journal, approvals)
        hand_back_queue(self._journal, ending)

    async def _outcome(self, run: Run, tally: Tally) -> tuple[RunStatus, dict[str, Any]]:
        reason = failure = None
        try:
            with self._scope:
                task = self._tasks.pop(run.id)
                environ.HOSTS.set(task.variables)
                set_language(task.language)
                ctx = RunContext(run, self._journal, self.approvals, await self._equip(), tally)
                # Only now, so that the run is equipped while its prompt is being committed.
                await self._journal.stored()
                reason = await within_budget(ctx, task.budget, task.work)
        except YuukiError as error:
            failure = Failure(code=error.code, message=error.message)
        except Exception as error:
            logging.exception("A run crashed")
            failure = Failure(
                code="internal",
                message=N_("Yuuki has a bug: {error!r:.300}. Details are in yuuki.log.").format(error=error),
            )
        tally.closing = True
        fields: dict[str, Any] = {"changes": await self._changes(run) if tally.may_have_written else None}
        if self.stopped_as == "cancelled" and run.kind == "prompt" and not self._parent:
            try:
                await tell_of_cancel(self._journal, run)
            except Exception:
                logging.exception("The model could not be told of a cancel")
        if self.stopped_as:
            return self.stopped_as, fields
        if failure:
            self.failure = failure
            return "failed", {**fields, "error": failure}
        fields = {**fields, "reason": reason, "output": tally.output, "answer": tally.answer}
        return ("incomplete" if reason else "completed"), fields

    async def _changes(self, run: Run) -> ChangeCounts | None:
        """A cancel ends the counting too, and no failure in it may keep the run from ending."""
        if self._count_changes and not self._journal.failure:
            with anyio.move_on_after(COUNT_AFTER_CANCEL_SECONDS if self.stopped_as else COUNT_SECONDS) as self._scope:
                try:
                    return await self._count_changes(run)
                except Exception:
                    logging.exception("A run's changes could not be counted")
        return None


def _title_from(prompt: str) -> str:
    # Nothing could redact the half of a secret that the cut left.
    return KNOWN.redact(prompt).strip()[:TITLE_CHARACTERS].partition("\n")[0].strip()
