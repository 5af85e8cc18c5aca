"""Gets the verdict on a need: the policy's, then with the user's grants, then with a model's review."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.config.settings import Rules
from yuuki_runtime.protocol.needs import Need, RunCommand, Verdict
from yuuki_runtime.protocol.records import Grant
from yuuki_runtime.store import grants

if TYPE_CHECKING:
    from yuuki_runtime.policy.policy import Policy


@dataclass(frozen=True, slots=True)
class Gate:
    journal: Journal
    # Asked for each call, since the mode can change during a run.
    policy: "Callable[[], Policy]"
    has_sandbox: Callable[[], Awaitable[bool]]
    review: Callable[[RunCommand, Verdict], Awaitable[Verdict]] | None
    # Whether a device that is no admin has had a say in the run.
    by_device: Callable[[], bool]

    async def judge(self, tool: str, need: Need) -> Verdict:
        verdict = await self._verdict(tool, need)
        if verdict.decision != "allow" or not self.by_device():
            return verdict
        from yuuki_runtime.policy.devices import beyond_a_device

        check = partial(beyond_a_device, tool, need, verdict, self.policy().places)
        if why := await to_thread.run_sync(check, abandon_on_cancel=True):
            reason = f"{why} A device that is no admin directs this run, so an admin has to allow it."
            remedy = "# No setting lifts this. Start the run from an admin's host."
            return replace(verdict, decision="ask", reason=reason, rule=remedy, sensitive=True)
        return verdict

    def readable(self, policy: "Policy", granted: Need) -> Callable[[str], bool]:
        """For the files met during a call. An admin's rule for a secret does not open it to a device's search."""
        if not self.by_device():
            return lambda path: policy.may_read(path, granted)
        bare = type(policy)("ask", policy.places, Rules(), may_leave_plan=False)
        return lambda path: policy.may_read(path, granted) and bare.may_read(path, granted)

    async def _verdict(self, tool: str, need: Need) -> Verdict:
        policy = self.policy()
        sandbox = isinstance(need, RunCommand) and policy.mode != "full" and await self.has_sandbox()

        async def judged(granted: Sequence[Grant] = ()) -> Verdict:
            judge = partial(policy.judge, tool, need, sandbox=sandbox, grants=granted)
            # Judging a command may take asking git.
            return await to_thread.run_sync(judge, abandon_on_cancel=True) if isinstance(need, RunCommand) else judge()

        verdict = await judged()
        # Grants are read only now, so they cost an allowed call nothing and a revocation holds at once, everywhere.
        if verdict.decision == "ask":
            await self.journal.stored()
            if granted := await self.journal.store.database.run(grants.in_force, self.journal.session):
                verdict = await judged(granted)
        reviewable = verdict.decision == "ask" and not (verdict.sensitive or verdict.leaves_sandbox)
        if self.review and reviewable and isinstance(need, RunCommand):
            return await self.review(need, verdict)
        return verdict
