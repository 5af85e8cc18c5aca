"""One command's connections: each is judged, perhaps put to the user, and then dialled."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

import anyio
import httpx
import msgspec
from anyio.abc import ByteStream

from yuuki_runtime.agent.approvals import Subject
from yuuki_runtime.agent.calls import MAX_BLOCKED, approval_of
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import awaiting_answer
from yuuki_runtime.agent.permissions import Gate, Prepared
from yuuki_runtime.agent.runner import Runner
from yuuki_runtime.config.settings import RulePatterns
from yuuki_runtime.language import N_
from yuuki_runtime.policy.rules import PRIVATE, RuleSet, site_pattern
from yuuki_runtime.policy.sites import WELL_KNOWN, connection_to
from yuuki_runtime.protocol.needs import FetchUrl, Verdict
from yuuki_runtime.protocol.records import Approval, Blocked, ToolCall
from yuuki_runtime.store import grants
from yuuki_runtime.system.addresses import authority, canonical_host, is_fake, is_loopback, is_private, tunnel_url
from yuuki_runtime.system.background import in_background
from yuuki_runtime.system.http_connections import CONNECT_SECONDS
from yuuki_runtime.system.network import Network
from yuuki_runtime.system.own_ports import is_own_address, own_ports
from yuuki_runtime.system.processes import OBSERVATION, Child
from yuuki_runtime.system.routes import NotConnectedError, RouteError

# After so many refused hosts, a command asks about no more.
MAX_REFUSALS = 20
# A quicker answer needs no suspending.
SUSPEND_AFTER_SECONDS = 0.5
# A client that wakes past its own timeout must find its answer already there.
RESUME_AFTER_SECONDS = 0.25
# A job is not suspended, so the clients that would give up within a minute are told to wait.
_PATIENCE = dict.fromkeys(("PIP_DEFAULT_TIMEOUT", "UV_HTTP_TIMEOUT", "CARGO_HTTP_TIMEOUT"), "300")
# Rules for tools say nothing of a command's hosts.
_NO_TOOL = ""


class Connections:
    """`data_folder` is Yuuki's, where its own ports are on record."""

    def __init__(self, gate: Gate, runner: Runner, network: Network, data_folder: str, verdict: Verdict) -> None:
        # A job keeps a device's limits when an admin starts the next run.
        by_device = gate.by_device()
        self._gate = replace(gate, by_device=lambda: by_device or gate.by_device())
        self._journal: Journal = gate.journal
        self._runner, self._network, self._data_folder = runner, network, data_folder
        # By the pattern of the site. These last as long as the command.
        self._allowed = set(verdict.hosts)
        self._refused: dict[str, str] = {}
        self._asking = anyio.Lock(fast_acquire=True)
        self._notes: dict[str, None] = {}
        self._call: ToolCall | None = None
        self._waiting = 0
        self._changed = anyio.Event()
        self._clock: anyio.CancelScope | None = None
        self._seconds_left = math.inf
        # Set for a job, whose output cannot wait for its end.
        self._emit: Callable[[str], object] | None = None

    def as_job(self, emit: Callable[[str], object]) -> None:
        self._emit = emit

    @property
    def variables(self) -> dict[str, str]:
        return _PATIENCE if self._emit else {}

    def begin(self) -> None:
        """While its call is still the running one, which a job outlasts."""
        running = [call for call in self._journal.open_of(ToolCall) if call.status == "running"]
        # A skill's snippet runs within the call that loads the skill.
        self._call = running[-1] if running else None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._notes) if not self._emit else ()

    @property
    def any_failed(self) -> bool:
        return bool(self._notes)

    @contextmanager
    def timeout(self, seconds: float | None) -> Iterator[None]:
        """Like `move_on_after`, with a clock that stands still while the user is asked."""
        self._seconds_left = seconds or math.inf
        with anyio.move_on_after(None if self._waiting else seconds) as self._clock:
            yield

    @asynccontextmanager
    async def watching(self, child: Child) -> AsyncIterator[None]:
        async with in_background() as start:
            # A job may be a server that someone is using.
            if not self._emit:
                start(self._suspend_while_asking, child)
            yield

    async def _suspend_while_asking(self, child: Child) -> None:
        """Otherwise a client would use up its tries on a slow answer."""
        while True:
            await self._until(waiting=True)
            await anyio.sleep(SUSPEND_AFTER_SECONDS)
            if self._waiting:
                async with child.suspended():
                    while self._waiting:
                        await self._until(waiting=False)
                        await anyio.sleep(RESUME_AFTER_SECONDS)

    async def connect(self, host: str, port: int, url: str) -> ByteStream:
        try:
            stream = await self._connect(host, port, url)
        except NotConnectedError as error:
            if str(error) not in self._notes and len(self._notes) < MAX_REFUSALS:
                self._notes[str(error)] = None
                if self._emit:
                    self._emit(f"\n[{error}]\n")
            raise
        if observation := OBSERVATION.get():
            observation.connected = True
        return stream

    async def granted_ports(self, ports: Collection[int]) -> dict[int, str]:
        """Those of the machine's loopback that need no question, each with the name under which it is allowed."""
        if not ports:
            return {}
        policy, granted = self._gate.policy(), {}
        stored = await self._journal.store.database.run(grants.in_force, self._journal.session)
        patterns = [
            *self._allowed,
            *policy.rules.allow.fetch,
            *(each.pattern for each in stored if each.kind == "fetch"),
        ]
        if not (patterns := [pattern for pattern in patterns if pattern.startswith(PRIVATE)]):
            return {}
        # A whole verdict for each port of a busy machine would slow every command.
        named = RuleSet(RulePatterns(fetch=patterns), policy.places, restricts=False)
        for port in set(ports) - own_ports(self._data_folder).keys():
            for host in "::1", "127.0.0.1", "localhost":
                need = connection_to(host, port, tunnel_url(host, port))
                if named.for_site(need) and (await self._judge(need)).decision == "allow":
                    granted[port] = host
        return granted

    def tell(self, note: str) -> None:
        if self._emit:
            self._emit(f"\n[{note}]\n")
        else:
            self._notes[note] = None

    async def _connect(self, host: str, port: int, url: str) -> ByteStream:
        from yuuki_runtime.system.tunnels import connect_through, connect_to_any

        need, own = connection_to(host, port, url), own_ports(self._data_folder)
        to_yuuki = NotConnectedError(f"{authority(host, port)} is Yuuki's own, which no command may reach.")
        if (port in own and is_loopback(host)) or any(authority(host, port) in names for names in own.values()):
            raise to_yuuki
        inward = msgspec.structs.replace(need, private=True)
        async with self._asking_about() as ask:
            # A name is looked up only once it is allowed, since the look-up itself tells the name's owner something.
            # A registry's is looked up first, so that a local mirror under its name is one question and not two.
            verdict = await self._judge(need)
            may_look_up = verdict.decision == "ask" and not verdict.sensitive
            if not (may_look_up and (host in WELL_KNOWN or (await self._judge(inward)).decision == "allow")):
                await ask(need, verdict)
            try:
                scheme = "http" if need.via == "request" else "https"
                route = await self._network.route(httpx.URL(f"{scheme}://{authority(host, port)}"))
                # Through a proxy the name is resolved over there, and may not resolve here at all.
                addresses = await _addresses(host) if port in own or not route.proxy else []
                if port in own and any(map(_may_be_this_machine, addresses)):
                    raise to_yuuki
                need = inward if any(map(is_private, addresses)) else need
                await ask(need, await self._judge(need))
                # The daemon may have opened the port while the user was asked.
                if port not in own and port in own_ports(self._data_folder):
                    return await self._connect(host, port, url)
                with anyio.fail_after(CONNECT_SECONDS):
                    if route.proxy:
                        return await connect_through(route, host, port, tunnel=need.via == "tunnel")
                    return await connect_to_any(addresses, port)
            except RouteError as error:
                raise NotConnectedError(str(error), refused=not error.retryable) from None
            except (OSError, UnicodeError, httpx.InvalidURL) as error:
                why = str(error) or f"no answer in {CONNECT_SECONDS} s"
                raise NotConnectedError(f"{need.site} is allowed, but was not reached: {why}.", refused=False) from None

    async def _judge(self, need: FetchUrl) -> Verdict:
        verdict = await self._gate.judge(_NO_TOOL, need)
        return Verdict("allow") if verdict.decision == "ask" and site_pattern(need) in self._allowed else verdict

    @asynccontextmanager
    async def _asking_about(self) -> AsyncIterator[Callable[[FetchUrl, Verdict], Awaitable[None]]]:
        """A connection that had to ask counts as waiting until it has been dialled."""
        waits = False

        async def ask(need: FetchUrl, verdict: Verdict) -> None:
            nonlocal waits
            pattern = site_pattern(need)
            if verdict.decision == "ask" and pattern not in self._refused:
                if not waits:
                    waits = True
                    self._count_waiting(1)
                async with self._asking:
                    # An answer about another connection may have settled this one.
                    verdict = await self._judge(need)
                    if verdict.decision == "ask" and pattern not in self._refused:
                        await self._ask(need, verdict)
            if verdict.decision == "deny":
                raise NotConnectedError(f"The connection to {need.site} was refused. {verdict.reason}")
            if verdict.decision == "ask" and pattern not in self._allowed:
                raise NotConnectedError(self._refused[pattern])

        try:
            yield ask
        finally:
            if waits:
                self._count_waiting(-1)

    async def _ask(self, need: FetchUrl, verdict: Verdict) -> None:
        """Leaves the site among the allowed or the refused ones, with those that the approval named beside it."""
        if len(self._refused) >= MAX_REFUSALS:
            raise NotConnectedError(f"{MAX_REFUSALS} hosts were refused, so this command may ask about no more.")
        call, pattern = self._call, site_pattern(need)
        patterns = [pattern, *(grant.pattern for grant in verdict.grants)]
        answer = await self._answer(call, need, verdict) if call and call.run_id in self._journal.open else None
        if answer and answer.status == "allowed":
            self._allowed.update(patterns)
            return
        if not (call and answer and answer.status == "denied"):
            access = f'access={{"hosts": ["{pattern}"]}}'
            why = f"the run that started this job has ended, so nobody can answer. Start it again with {access}."
        elif answer.unattended:
            why = f"it needs approval, and nobody is there to give it. {_remedy(verdict, patterns)}"
            if call.run_id in self._journal.open and len(blocked := self._runner.tally.blocked) < MAX_BLOCKED:
                part = N_("the connection to {site}").format(site=need.site)
                blocked.append(Blocked(tool_id=call.id, name=call.name, rule=verdict.rule, part=part))
        else:
            why = "the user denied it." + (f" They said: {answer.note}" if answer.note else "")
        self._refused |= dict.fromkeys(patterns, f"The connection to {need.site} was refused: {why}")

    async def _answer(self, call: ToolCall, need: FetchUrl, verdict: Verdict) -> Approval:
        approvals, command = self._runner.approvals, str((call.input or {}).get("command", call.name))
        asked = msgspec.structs.replace(
            approval_of(call, Prepared(need, verdict, None)), command=command, sandboxed=True
        )
        try:
            about = Subject(_NO_TOOL, need, verdict, self._gate.policy().places, self._gate.allows)
            return await approvals.ask(asked, about)
        except anyio.get_cancelled_exc_class():
            # The command has ended, and the run may go on.
            for pending in awaiting_answer(self._journal):
                if pending.tool_id == call.id:
                    approvals.answer(pending, status="withdrawn")
            raise

    def _count_waiting(self, change: int) -> None:
        before, self._waiting = self._waiting, self._waiting + change
        if self._clock and not before:
            self._seconds_left, self._clock.deadline = self._clock.deadline - anyio.current_time(), math.inf
        elif self._clock and not self._waiting:
            self._clock.deadline = anyio.current_time() + self._seconds_left
        self._changed.set()

    async def _until(self, *, waiting: bool) -> None:
        while bool(self._waiting) != waiting:
            self._changed = anyio.Event()
            await self._changed.wait()


def _remedy(verdict: Verdict, patterns: Sequence[str]) -> str:
    if not verdict.grants:
        return verdict.reason
    flags = " ".join(f"--allow 'fetch:{pattern}'" for pattern in dict.fromkeys(patterns))
    return f"The user can allow it with {flags}, or with the setting {verdict.rule}."


def _may_be_this_machine(address: str) -> bool:
    return is_loopback(address) or is_fake(address) or is_own_address(address)


async def _addresses(host: str) -> list[str]:
    with anyio.fail_after(CONNECT_SECONDS):
        found = await anyio.getaddrinfo(host, None)
    return list(dict.fromkeys(canonical_host(address := str(each[4][0])) or address for each in found))
