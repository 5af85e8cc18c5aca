"""What a tool is: checked arguments, a stated need, and an action that the caller may or may not perform."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from inspect import getdoc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, Protocol, TypeVar, get_type_hints

import msgspec

from yuuki_runtime.config.redaction import PLACEHOLDER
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import FileIntent, Image, Part, Sight, ToolSpec
from yuuki_runtime.protocol.displays import Display
from yuuki_runtime.protocol.needs import Need, NoAccess, ReadPath, WritePath
from yuuki_runtime.protocol.records import Usage
from yuuki_runtime.sandbox.remarks import CommandOutcome, Remarks
from yuuki_runtime.sandbox.temp import TempPaths
from yuuki_runtime.system.processes import Child, Launcher
from yuuki_runtime.system.spelling import as_on_disk
from yuuki_runtime.system.workers import KeptWorkers
from yuuki_runtime.tools.schemas import portable_spec

if TYPE_CHECKING:
    from yuuki_runtime.system.network import Network
    from yuuki_runtime.system.pseudo_terminal import PseudoTerminal
    from yuuki_runtime.tools.console import Console

HIDDEN_KEY = (
    f"{PLACEHOLDER} stands for a secret that is hidden from you, and writing it would destroy the real value. "
    "Edit only the text around it, with the placeholder in neither the old text nor the new. "
    "If the secret itself must change or be copied, ask the user."
)


class ToolError(Exception):
    """The call failed. The message goes to the model, so it says what to do instead."""


class OutcomeUnknownError(Exception):
    """The call has started, and its effect cannot be confirmed. The message goes to the model."""


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """`text` follows whatever the tool emitted. The caller bounds the whole and saves the excess as an artifact."""

    text: str
    display: Display | None = None
    failed: bool = False
    images: tuple[Image, ...] = ()
    # The call is not over: it goes on with these arguments, which the policy judges afresh.
    again: dict[str, Any] | None = None
    sight: Sight | None = None
    more_sights: tuple[Sight, ...] = ()
    # What the call itself has cost.
    usage: Usage | None = None
    # In place of `text`: one that needs further calls, which the policy judges each on its own.
    parts: tuple[Part, ...] = ()


Emit = Callable[[str], None]
# Runs a job to its end and returns its exit code, or None if it was ended.
JobWork = Callable[[Emit], Awaitable[int | None]]


class JobState(NamedTuple):
    command: str
    status: str
    exit_code: int | None
    output: str


class Jobs(Protocol):
    def start(self, command: str, work: JobWork, console: "Console") -> int: ...

    def recent(self) -> list[int]:
        """Their numbers, oldest first. Every running job is among them."""

    def console(self, number: int) -> "Console | None": ...

    async def check(self, number: int, seconds: float) -> JobState:
        """Wait so long for the job to end. The state holds the output since the last check."""

    def stop(self, number: int) -> None: ...


class Assignment(Arguments, frozen=True):
    prompt: Annotated[str, msgspec.Meta(min_length=1)]
    title: str = ""
    worktree: bool = False
    agent: str = ""


# Gives each task to a sub-agent, and returns when all have ended.
Delegate = Callable[[Sequence[Assignment], Emit], Awaitable[ToolResult]]
# What the model knows of the file at a resolved path, oldest first.
Sights = Callable[[str], Awaitable[list[Sight]]]
Start = Callable[[Sequence[str]], AbstractAsyncContextManager[Child]]


class CommandConnections(Protocol):
    """What a tool needs of its command's connections."""

    def as_job(self, emit: Callable[[str], object]) -> None: ...

    def timeout(self, seconds: float | None) -> AbstractContextManager[None]: ...


class Commands(Protocol):
    """Starts processes in the workspace, with the user's environment, sandboxed if the call's verdict says so."""

    @property
    def sandboxed(self) -> bool: ...

    @property
    def connections(self) -> CommandConnections: ...

    def start(
        self, argv: Sequence[str], *, is_job: bool = False, terminal: "PseudoTerminal | None" = None, folder: str = ""
    ) -> AbstractAsyncContextManager[Child]:
        """`folder` is the one that `in_bash` was given."""

    async def in_bash(self, command: str, folder: str = "") -> list[str]:
        """What to start so that this machine's bash runs what the policy parsed. Raises `ToolError` if it cannot."""

    async def inert_git(self) -> Start:
        """Starts git, given its arguments, with the repository's own programs off whatever the verdict."""

    async def learn_new_secrets(self) -> None:
        """Has the values redacted of the secret files that were saved since a command started."""

    def remarks(self, outcome: CommandOutcome) -> Remarks:
        """What the sandbox has to say about a command that has just ended."""


class WrittenFile(NamedTuple):
    path: str
    old: str | None
    new: str
    # No new syntax error was found.
    parses: bool


@dataclass(slots=True)
class ToolContext:
    """The surroundings of one call."""

    workspace: Path
    # For Yuuki's own workers only. Anything that the model chose to run goes through `commands`.
    launcher: Launcher
    jobs: Jobs
    # Digests of files as the model last saw or wrote them, by resolved path, for the whole session.
    seen: dict[str, str]
    # Streams output to hosts while the call runs.
    emit: Emit
    # None if a host makes the call, and not the model.
    sights: Sights | None = None
    temp: TempPaths | None = None
    network: "Network" = field(init=False)
    delegate: Delegate = field(init=False)
    workers: KeptWorkers = field(init=False)
    # These two come with the verdict. `may_read` is for a file met on the way, as in a search.
    may_read: Callable[[str], bool] = field(init=False)
    commands: Commands = field(init=False)
    # What the call has written, for language servers to check once it is over.
    written: list[WrittenFile] = field(default_factory=list)
    _resolved: dict[str, Path] = field(default_factory=dict)
    _redirected: set[str] = field(default_factory=set)

    def resolve(self, path: str) -> Path:
        """Follows links once per call, so that the file acted on is the one that the policy judged."""
        if path not in self._resolved:
            if "\0" in path:
                raise ToolError("A path cannot hold a NUL character.")
            real = (self.temp.resolve if self.temp else os.path.realpath)(self._typed(path))
            self._resolved[path] = Path(as_on_disk(real, str(self.workspace)))
        return self._resolved[path]

    def absolute(self, path: str) -> str:
        """As it was typed, with no link followed."""
        return self.temp.on_disk(self._typed(path)) if self.temp else self._typed(path)

    def _typed(self, path: str) -> str:
        return os.path.join(self.workspace, os.path.expanduser(self.temp.expand(path) if self.temp else path))

    def redirect(self, path: str, meant: str) -> None:
        """For the rest of this call, `path` stands for another."""
        if self.resolve(meant) != self.resolve(path):
            self._resolved[path] = self.resolve(meant)
            self._redirected.add(path)

    def is_redirected(self, path: str) -> bool:
        return path in self._redirected

    def shown_folder(self, path: str) -> str:
        """As a command would name it from the workspace, for which itself it is empty."""
        shown = self.shown(self.workspace / path)
        return "" if shown == "." else shown

    def shown(self, path: Path) -> str:
        """A path as the model and the user should see it."""
        if path.is_relative_to(self.workspace):
            return well_formed(str(path.relative_to(self.workspace)))
        return well_formed(self.temp.shown(str(path)) if self.temp else str(path))


class FileWrite(NamedTuple):
    intent: FileIntent
    content: bytes


@dataclass(frozen=True, slots=True)
class Action:
    """A call that is ready and has had no effect yet. `preview` is what a person approves.

    An action with an `intent` is never cancelled halfway, so it must be brief. `content` is what it writes.
    """

    perform: Callable[[], Awaitable[ToolResult]]
    preview: Display | None = None
    intent: FileIntent | None = None
    content: bytes = b""
    # Those that follow, if it changes several files as one.
    more_writes: tuple[FileWrite, ...] = ()

    @property
    def writes(self) -> tuple[FileWrite, ...]:
        return (FileWrite(self.intent, self.content), *self.more_writes) if self.intent else ()


class AnyTool(Protocol):
    """A tool, whoever offers it. `parse` raises `ToolError`; its result goes to `need` and `prepare`."""

    @property
    def spec(self) -> ToolSpec: ...

    @property
    def concurrent(self) -> bool: ...

    @property
    def need(self) -> Callable[[Any, ToolContext], Need]: ...

    @property
    def prepare(self) -> Callable[[Any, ToolContext], Awaitable[Action]]: ...

    def parse(self, arguments: dict[str, Any]) -> Any: ...


# The tool whose call is that of the tool `name`, with `arguments`.
FORWARDER = "mcp_call"


class Translation(NamedTuple):
    """The call that a model meant by one in other words. `note` tells it so."""

    name: str
    arguments: dict[str, Any]
    note: str = ""


class Forwarded(NamedTuple):
    """What `parse` returns if the call only names another tool, which is then the one that is judged and run."""

    tool: AnyTool
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Tool(Generic[A]):
    """Its name, description and argument type are those of the function that `declared_by` holds."""

    declared_by: Callable[..., object]
    need: Callable[[A, ToolContext], Need]
    prepare: Callable[[A, ToolContext], Awaitable[Action]]
    # It only reads files, so its calls may run together.
    concurrent: bool = False

    @cached_property
    def arguments(self) -> type[A]:
        arguments: type[A] = get_type_hints(self.declared_by)["args"]
        return arguments

    def parse(self, arguments: dict[str, Any]) -> A:
        # Models write null for "not given" and "10" for 10. Neither is ambiguous.
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Bad arguments: {error}. {self._what_fits(str(error))}") from None

    def _what_fits(self, complaint: str) -> str:
        schemas = self.spec.parameters["properties"]
        if (place := re.search(r"at `\$\.(\w+)[^`]*`\Z", complaint)) and place[1] in schemas:
            return f"The schema of {place[1]} is {msgspec.json.encode(schemas[place[1]]).decode()}."
        return f"{self.spec.name} takes: {', '.join(schemas)}."

    @cached_property
    def spec(self) -> ToolSpec:
        return _spec_of(self.declared_by.__name__, " ".join((getdoc(self.declared_by) or "").split()), self.arguments)


def _drop_the_obvious(argument: dict[str, Any]) -> None:
    """Every request pays for a schema, and a model assumes this much. The arguments are still checked against it."""
    for key, obvious in ("default", ("", False, [])), ("minLength", (1,)), ("minimum", (0, 1)):
        if key in argument and argument[key] in obvious:
            del argument[key]
    if "items" in argument:
        _drop_the_obvious(argument["items"])


@lru_cache(maxsize=64)
def _spec_of(name: str, description: str, arguments: type) -> ToolSpec:
    """Some tools are made anew for each run."""
    (root,), definitions = msgspec.json.schema_components([arguments], ref_template="{name}")
    for definition in definitions.values():
        definition.pop("title", None)
        # In a package's tool, these may be anything but obvious.
        if arguments.__module__.startswith("yuuki_runtime."):
            for argument in definition.get("properties", {}).values():
                _drop_the_obvious(argument)
    return portable_spec(name, description, root, definitions.__getitem__)


def tool(
    need: Callable[[A, ToolContext], Need], *, concurrent: bool = False
) -> Callable[[Callable[[A, ToolContext], Awaitable[ToolResult]]], Tool[A]]:
    """Declare a tool whose function does the work."""

    def declare(run: Callable[[A, ToolContext], Awaitable[ToolResult]]) -> Tool[A]:
        async def prepare(args: A, ctx: ToolContext) -> Action:
            return Action(partial(run, args, ctx))

        return Tool(run, need, prepare, concurrent)

    return declare


def staged_tool(
    need: Callable[[A, ToolContext], Need],
) -> Callable[[Callable[[A, ToolContext], Awaitable[Action]]], Tool[A]]:
    """Declare a tool whose function only works out what it would do, so that this can be approved."""
    return lambda prepare: Tool(prepare, need, prepare)


def session_tool(state: Callable[[A], Need]) -> Tool[A]:
    """Declare a tool whose function only states a `SessionNeed`, which the loop then carries out."""

    async def unreachable() -> ToolResult:
        raise AssertionError(f"{state.__name__} stated a need that the loop does not carry out")

    async def prepare(args: A, ctx: ToolContext) -> Action:
        return Action(unreachable)

    return Tool(state, lambda args, ctx: state(args), prepare)


def needs_nothing(args: Any, ctx: ToolContext) -> Need:
    return NoAccess()


def reads_path(args: Any, ctx: ToolContext) -> Need:
    return ReadPath(str(ctx.resolve(args.path)))


def writes_path(args: Any, ctx: ToolContext) -> Need:
    return WritePath(str(ctx.resolve(args.path)))
