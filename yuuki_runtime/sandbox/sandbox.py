"""What the rest of Yuuki knows of a sandbox."""

import errno
import logging
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from yuuki_runtime.language import N_, joined, message_of
from yuuki_runtime.sandbox import bubblewrap, seatbelt, toolchains
from yuuki_runtime.sandbox.caches import cache_folder, caches_folder, equip
from yuuki_runtime.sandbox.git_wrapper import GitWrapper
from yuuki_runtime.sandbox.history import BACKUPS, HistoryBackup
from yuuki_runtime.sandbox.layout import Backend, Layout
from yuuki_runtime.sandbox.network import Networks
from yuuki_runtime.sandbox.new_projects import set_aside
from yuuki_runtime.sandbox.planner import Exceptions, Planner, learn_new_secrets
from yuuki_runtime.sandbox.ports import PortAccess, Ports, shut_off
from yuuki_runtime.sandbox.proxy import BYPASSED, Proxies, with_proxy
from yuuki_runtime.sandbox.remarks import NO_ROUTE, CommandOutcome, Remarks, Witnessed, about_hidden, diagnose
from yuuki_runtime.sandbox.repositories import Repository
from yuuki_runtime.sandbox.run_later import SetAside, Watch, reserve_for_user, where_kept
from yuuki_runtime.sandbox.scratch import Scratch, remove_tree
from yuuki_runtime.sandbox.selftest import self_test
from yuuki_runtime.sandbox.temp import mounted_temps, short_name
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import OBSERVATION, Child, Launcher, StartOptions, SupervisorLostError
from yuuki_runtime.system.tracing import TraceAnswer

SELF_TEST_SECONDS = 15


# One that has a copy is held by its timer, and one that is in use by a sandbox.
Backups = WeakValueDictionary[Repository, HistoryBackup]
Announce = Callable[[str], object]


class _AbandonedError(Exception):
    """Ends a thread whose result nobody waits for."""


class Confinement(NamedTuple):
    places: Places
    writable: tuple[str, ...]
    # The machine's own, none at all, or with None the hosts that are approved.
    network: bool | None


class CommandRequest(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str]
    # Whether even the workspace cannot be written.
    read_only: bool
    exceptions: Exceptions = Exceptions()
    is_job: bool = False
    names_hosts: bool = False
    options: StartOptions | None = None
    # Tells the user of a repair.
    announce: Announce = logging.warning
    access: PortAccess | None = None


class Sandbox:
    """One session's. It is made at its first sandboxed command, and closed when the session has no work open."""

    def __init__(
        self,
        backend: Backend,
        scratch: Scratch,
        caches: str,
        confinement: Confinement,
        backups: Backups,
        networks: Networks,
    ) -> None:
        self._backend = backend
        self._scratch = scratch
        self._confinement = confinement
        self._temp = confinement.places.temp or f"{scratch.path}/temp"
        self._cache = cache_folder(caches, confinement.places.workspace)
        self._networks = networks
        self._network = networks.take(backend)
        self._proxies = Proxies(self._network, confinement.places.own[-1])
        self._ports = Ports(self._network, confinement.places.own[-1])
        self._closed = False
        self._latest = Witnessed(Layout(confinement.places.workspace))
        self._told: set[str] = set()
        # The reads of stand-ins up to the end of the last command, and how many commands and jobs are running.
        self._reads, self._running = Counter[str](), 0
        self._backups = backups
        self._backed_up: set[HistoryBackup] = set()
        self._notes: list[str] = []
        self._hidden_by_rules: list[str] = []
        # With how each tells the user.
        self._watched_jobs: dict[Watch, Announce] = {}
        # What commands wrote that could run later, until the user has been asked or told.
        self.set_aside: list[SetAside] = []

    @asynccontextmanager
    async def start(self, request: CommandRequest) -> AsyncIterator[Child]:
        """Runs it in the workspace."""
        network, read_only = self._confinement.network, request.read_only
        isolated = None if network else await self._network.namespaces()
        access = request.access if network is None and not read_only else None
        async with (
            self._proxies.for_command(access.connect if access else None) as proxy,
            self._ports.using(access, is_job=request.is_job, needed=isolated is not None and not read_only) as ports,
        ):
            planner, layout, env = await self._plan(request, proxy.port)
            layout.closed_ports = ports.closed
            with self._witnessing(request, planner, layout, env):
                async with (
                    self._watching(request, planner, layout),
                    self._keeping_history(request, planner, layout),
                    self._serving_git(request, planner, layout, env),
                    self._backend.start(layout, request.argv, env, isolated) as child,
                ):
                    proxy.child = ports.child = child
                    yield child

    async def check_jobs(self) -> None:
        """Sets aside what the running jobs have made so far."""
        for watch, announce in list(self._watched_jobs.items()):
            await self._check(watch, announce)

    async def learn_new_secrets(self) -> None:
        await to_thread.run_sync(learn_new_secrets, self._confinement.places)

    def remarks(self, outcome: CommandOutcome, *, read_only: bool) -> Remarks:
        """On a command that has just ended."""
        if (
            outcome.exit_code != 0
            and self._confinement.network is None
            and (closed := self._latest.layout.closed_ports)
        ):
            self._notes += self._ports.named_in(f"{outcome.command}\n{outcome.output}", closed)
        if outcome.exit_code != 0 and self._confinement.network is False and self._backend.mounts:
            self._notes += shut_off(f"{outcome.command}\n{outcome.output}")
        self._notes += about_hidden(self._hidden_by_rules, outcome, self._told)
        notes, self._notes = tuple(dict.fromkeys(self._notes)), []
        found = diagnose(
            outcome,
            self._latest,
            self._confinement.places,
            self._told,
            network=bool(self._confinement.network),
            read_only=read_only,
        )
        # A program that succeeds may only have asked for its own address.
        if self._proxies.were_bypassed() and (outcome.exit_code != 0 or NO_ROUTE.search(outcome.output)):
            found = found._replace(cause=BYPASSED)
        return found._replace(notes=(*notes, *found.notes))

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            if not self._closed:
                self._closed = True
                await self._ports.aclose()
                await self._networks.give_back(self._network)
            while self._backed_up:
                await to_thread.run_sync(self._backed_up.pop().rest)

    async def _plan(self, request: CommandRequest, proxy_port: int | None) -> tuple[Planner, Layout, dict[str, str]]:
        abandoned = False

        def check_cancelled() -> None:
            if abandoned:
                raise _AbandonedError

        try:
            return await to_thread.run_sync(self._prepare, request, proxy_port, check_cancelled, abandon_on_cancel=True)
        finally:
            abandoned = True

    @contextmanager
    def _witnessing(
        self, request: CommandRequest, planner: Planner, layout: Layout, env: dict[str, str]
    ) -> Iterator[None]:
        """Notes what `remarks` goes by."""
        # What a job has read meanwhile is told with the next command, since the job may never end.
        if not self._running:
            self._reads = self._scratch.stand_ins.reads()
        reads, indexes = self._reads, _index_versions(planner.opened)
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._reads = self._scratch.stand_ins.reads()
            read = self._reads - reads if self._backend.mounts else None
            changed = indexes != _index_versions(planner.opened)
            self._latest = Witnessed(layout, env, request.exceptions.hides, read, _refused_writes(), changed)

    @asynccontextmanager
    async def _watching(self, request: CommandRequest, planner: Planner, layout: Layout) -> AsyncIterator[None]:
        """Sets aside what the command leaves that could run later."""
        if request.read_only:
            yield
            return
        watch = await to_thread.run_sync(self._watch, request, planner, layout)
        if request.is_job:
            self._watched_jobs[watch] = request.announce
        try:
            yield
        finally:
            self._watched_jobs.pop(watch, None)
            with anyio.CancelScope(shield=True):
                aside = await self._check(watch, request.announce, _trace_of(request.argv))
            # A job has no call left in which to ask.
            if aside and request.is_job:
                self._notes.append(where_kept(aside, self._confinement.places.workspace))
                request.announce(self._notes[-1])

    @asynccontextmanager
    async def _keeping_history(self, request: CommandRequest, planner: Planner, layout: Layout) -> AsyncIterator[None]:
        begun: list[HistoryBackup] = []
        try:
            if backups := {each: self._backups.setdefault(each, HistoryBackup(each)) for each in planner.opened}:
                self._backed_up.update(backups.values())
                await to_thread.run_sync(self._keep_history, backups, layout, begun)
            yield
        finally:
            if not request.read_only:
                with anyio.CancelScope(shield=True):
                    for repair in await to_thread.run_sync(self._check_after, layout, planner, begun):
                        request.announce(repair)

    @asynccontextmanager
    async def _serving_git(
        self, request: CommandRequest, planner: Planner, layout: Layout, env: dict[str, str]
    ) -> AsyncIterator[None]:
        """Adds to `env` what leads the command to the wrapper."""
        git = GitWrapper(layout, self._scratch, planner.opened, request.announce)
        try:
            async with git.serve(env, request.read_only) as served:
                env.update(served)
                yield
        finally:
            self._notes += git.notes

    def _watch(self, request: CommandRequest, planner: Planner, layout: Layout) -> Watch:
        if not (request.is_job or layout.mounts):
            reserve_for_user(layout, request.argv[-1])
        places = replace(self._confinement.places, temp=self._temp)
        watch = Watch(places, layout, planner.notable, is_job=request.is_job)
        layout.start_options["last_resort"] = watch.last_resort()
        return watch

    async def _check(self, watch: Watch, announce: Announce, trace: TraceAnswer | None = None) -> list[SetAside]:
        aside, failures, disarmed = await to_thread.run_sync(watch.check, trace)
        self.set_aside += aside
        self._notes += failures + disarmed
        for note in disarmed:
            announce(note)
        return aside

    def _keep_history(
        self, backups: dict[Repository, HistoryBackup], layout: Layout, begun: list[HistoryBackup]
    ) -> None:
        for repository, backup in backups.items():
            try:
                backup.begin()
                begun.append(backup)
                layout.rules[f"{repository.common}/{BACKUPS}"] = "read"
            except OSError as error:
                layout.rules[repository.common] = "read"
                self._notes.append(f"Git's data is read-only, since no copy could be kept: {error.strerror}.")

    def _check_after(self, layout: Layout, planner: Planner, begun: list[HistoryBackup]) -> list[str]:
        """Returns what the user has to be told."""
        repairs = set_aside(layout.awaited, layout.workspace)
        for backup in begun:
            try:
                repaired, dropped = backup.end()
                repairs += repaired
                self._notes += dropped
            except OSError as error:
                logging.warning("Git's data was not checked after a command: %r", error)
                repairs.append(
                    N_("Git's data could not be checked: {reason}. A copy is in .git/{backups}.").format(
                        reason=error.strerror, backups=BACKUPS
                    )
                )
        self._notes += repairs
        self._hidden_by_rules = planner.hidden_by_rules()
        return repairs

    def _prepare(
        self, request: CommandRequest, proxy_port: int | None, check_cancelled: Callable[[], None]
    ) -> tuple[Planner, Layout, dict[str, str]]:
        argv, env, read_only = request.argv, request.env, request.read_only
        places, mounts = self._confinement.places, self._backend.mounts
        layout = Layout(places.workspace, mounts=mounts)
        layout.proxy_port, layout.names_hosts = proxy_port, request.names_hosts and proxy_port is not None
        layout.start_options.update(request.options or {})
        if not self._confinement.network:
            env = with_proxy(env, proxy_port)
        # What lies beside it is out of a command's reach.
        own = f"{self._temp}/tmp"
        if not mounts:
            layout.shared_temps = seatbelt.shared_temps()
            layout.rules |= dict.fromkeys(layout.shared_temps, "hidden")
        temps = mounted_temps(self._temp) if mounts else {own: own}
        for path, source in temps.items():
            os.makedirs(source, 0o700, exist_ok=True)
            layout.rules[path] = "private"
        planner = Planner(layout, places, request.exceptions, toolchains.readable(env, places.user_home))
        programs = [path for path in env.get("PATH", "").split(os.pathsep) if path.startswith("/")]
        command = None if request.is_job else argv[-1]
        planner.plan(self._confinement.writable, map(os.path.normpath, programs), read_only, check_cancelled, command)
        layout.sources |= {path: source for path, source in temps.items() if layout.rules[path] == "private"}
        env = equip(env, layout, argv[-1], self._cache, self._scratch.path, places.user_home, check_cancelled)
        if mounts:
            planner.add_mount_sources(self._scratch)
        else:
            env = planner.hide_from_git(self._scratch, env)
        temp = next(iter(layout.sealed_temp_folders() or temps)) if mounts else short_name(own)
        env = env | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temp)
        return planner, layout, env


def _index_versions(repositories: list[Repository]) -> list[tuple[int, int]]:
    versions = []
    for repository in repositories:
        with suppress(OSError):
            info = os.stat(f"{repository.own}/index")
            versions.append((info.st_ino, info.st_mtime_ns))
    return versions


def _trace_of(argv: Sequence[str]) -> TraceAnswer | None:
    """A hook may run within a call whose command was traced."""
    observation = OBSERVATION.get()
    return observation.trace if observation and observation.command == argv[-1] else None


def _refused_writes() -> list[str]:
    observation = OBSERVATION.get()
    return [*map(os.fsdecode, observation.trace[4])] if observation and observation.trace else []


class Sandboxes:
    """One per process. After `available`, `report` names the sandbox, or says why there is none."""

    def __init__(self, launcher: Launcher, data_folder: str) -> None:
        self.report = ""
        self._launcher = launcher
        self._folder = f"{data_folder}/sandbox"
        self._caches = caches_folder(data_folder)
        self._scratch: Scratch | None = None
        self._backend: Backend | None = None
        self._backups = Backups()
        self._networks = Networks()
        self._testing = anyio.Lock(fast_acquire=True)

    async def available(self) -> bool:
        """Decided once, by a self-test."""
        async with self._testing:
            if not self.report:
                try:
                    self.report = await self._choose()
                except OSError as error:
                    self.report = joined(
                        ": ",
                        filter(None, [error.strerror or message_of(error), error.filename and str(error.filename)]),
                    )
        return self._backend is not None

    def create(self, confinement: Confinement) -> Sandbox:
        if not (self._backend and self._scratch):
            raise OSError(errno.ENOSYS, N_("This machine has no sandbox"))
        return Sandbox(self._backend, self._scratch, self._caches, confinement, self._backups, self._networks)

    async def aclose(self) -> None:
        scratch, self._scratch = self._scratch, None
        if scratch:
            with anyio.CancelScope(shield=True):
                await self._networks.aclose()
                for backup in list(self._backups.values()):
                    await to_thread.run_sync(backup.close)
                await to_thread.run_sync(scratch.close)

    async def _choose(self) -> str:
        on_mac = sys.platform == "darwin"
        # The self-test's sockets lie in it, and on macOS the data folder's path is too long for an address.
        parent = "/tmp" if on_mac else self._folder
        scratch = self._scratch = self._scratch or await to_thread.run_sync(Scratch, parent)
        backends: Sequence[Backend] = (
            seatbelt.candidates(self._launcher, scratch) if on_mac else bubblewrap.candidates(self._launcher)
        )
        for backend in backends:
            if not (fault := await self._test(backend, scratch)):
                self._backend = backend
                return backend.name
        return joined(" ", [N_("{clause}.").format(clause=fault), *([] if on_mac else [bubblewrap.REMEDY])])

    async def _test(self, backend: Backend, scratch: Scratch) -> str | None:
        top = f"{scratch.path}/test-{os.urandom(4).hex()}"

        async def run(places: Places, argv: Sequence[str], env: Mapping[str, str]) -> bytes:
            sandbox = Sandbox(
                backend, scratch, f"{top}/own", Confinement(places, (), network=False), Backups(), self._networks
            )
            async with aclosing(sandbox), sandbox.start(CommandRequest(argv, env, read_only=False)) as child:
                return await child.read_all()

        try:
            with anyio.move_on_after(SELF_TEST_SECONDS):
                return await self_test(top, run)
            return N_("The sandbox's self-test did not finish")
        except (OSError, SupervisorLostError) as error:
            return getattr(error, "strerror", None) or repr(error)
        finally:
            remove_tree(top)
