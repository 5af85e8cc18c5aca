"""`yuuki doctor --workday`: runs the workflows through a real runtime in `auto`, in scratch folders."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio

from yuuki_runtime.cli.wording import padded
from yuuki_runtime.cli.workflows import GREETING, PORT, WORKFLOWS, Workflow
from yuuki_runtime.client import Client
from yuuki_runtime.config.home import Home
from yuuki_runtime.language import _, translated
from yuuki_runtime.protocol.displays import CommandDisplay
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval, Job, Run, ToolCall
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.sandbox.scratch import remove_tree
from yuuki_runtime.system.text import inert

STEP_SECONDS = 180
SERVER_SECONDS = 20
SHOWN_LINES = 12
# A session needs one, even if it only runs commands.
_NO_MODEL = 'model = "none/none"\n[providers.none]\nbase_url = "http://model.invalid"\n'


@dataclass
class WorkflowResult:
    workflow: Workflow
    # The step that failed, and the end of what it printed.
    failure: str = ""
    left_sandbox: bool = False
    # How often each host was asked about. All are allowed.
    hosts: Counter[str] = field(default_factory=Counter)
    # The reasons of all other approvals, which are denied.
    denied: list[str] = field(default_factory=list)
    seconds: float = 0


class _StepError(Exception):
    def __init__(self, step: str, output: str) -> None:
        super().__init__("\n".join([f"$ {step}", *output.strip().splitlines()[-SHOWN_LINES:]]))


def missing_programs(workflow: Workflow, env: Mapping[str, str]) -> list[str]:
    return [name for name in workflow.programs if not shutil.which(name, path=env.get("PATH", ""))]


async def examine_workday(home: Home, env: Mapping[str, str]) -> int:
    possible = [workflow for workflow in WORKFLOWS if not missing_programs(workflow, env)]
    print(
        _("Running {count} workflows in `auto`, in scratch folders, with default settings and no model.").format(
            count=len(possible)
        )
    )
    if hosts := dict.fromkeys(host for workflow in possible for host in workflow.hosts):
        print(
            _("They install small packages from {hosts}, or from the mirrors that your settings name.").format(
                hosts=_(", ").join(hosts)
            )
        )
    print(flush=True)
    failed = 0
    async for result in run_workflows(possible, env, home.data):
        failed += bool(result.failure)
        print(describe(result), flush=True)
    for workflow in WORKFLOWS:
        if missing := missing_programs(workflow, env):
            absent = _("not installed: {programs}").format(programs=_(", ").join(missing))
            print(padded(in_words("skipped"), 9) + padded(translated(workflow.name), 38) + absent)
    print(_("\n{count} of {total} work.").format(count=len(possible) - failed, total=len(possible)))
    return int(failed > 0)


def describe(result: WorkflowResult) -> str:
    hosts = (
        host if count == 1 else _("{host} ({count} times)").format(host=host, count=count)
        for host, count in result.hosts.items()
    )
    asked = _("asked about {hosts}").format(hosts=_(", ").join(hosts)) if result.hosts else ""
    level, name = in_words("problem" if result.failure else "ok"), translated(result.workflow.name)
    lines = [f"{padded(level, 9)}{padded(name, 36)}{result.seconds:4.0f} s  {asked}"]
    details = [
        *(_("Asked, and denied: {reason}").format(reason=reason) for reason in result.denied),
        *result.failure.splitlines(),
    ]
    return inert("\n".join([lines[0].rstrip(), *(" " * 9 + line for line in details)]))


async def run_workflows(
    workflows: Sequence[Workflow], env: Mapping[str, str], parent: Path, settings: str = ""
) -> AsyncIterator[WorkflowResult]:
    """One after the other, each in a session of its own. The runtime has a new home in `parent`, with `settings`."""
    parent.mkdir(0o700, parents=True, exist_ok=True)
    top = Path(tempfile.mkdtemp(prefix="workday-", dir=parent)).resolve()
    try:
        (top / "yuuki").mkdir()
        (top / "yuuki/config.toml").write_text(_NO_MODEL + settings)
        async with Client.spawn(cwd=top, env={**env, "YUUKI_HOME": str(top / "yuuki")}) as client:
            for number, workflow in enumerate(workflows):
                yield await _Attempt(client, workflow, top / str(number) / "day", env).run()
    finally:
        remove_tree(str(top))


class _Attempt:
    def __init__(self, client: Client, workflow: Workflow, folder: Path, env: Mapping[str, str]) -> None:
        self._client, self._workflow, self._folder, self._env = client, workflow, folder, env
        self._result = WorkflowResult(workflow)
        self._session_id = ""

    async def run(self) -> WorkflowResult:
        workflow, begun = self._workflow, time.monotonic()
        (workspace := self._folder / workflow.subfolder).mkdir(parents=True)
        for name, text in workflow.files.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(text)
        try:
            await self._outside(workflow.before, self._folder)
            self._session_id = (await self._client.new_session(workspace=str(workspace), mode="auto")).id
            for step in workflow.steps:
                await self._inside(step, timeout=STEP_SECONDS)
            if workflow.server:
                await self._serve(workspace)
            await self._client.request("session.delete", sessionId=self._session_id)
            await self._outside(workflow.after, workspace)
        except (_StepError, YuukiError) as error:
            self._result.failure = str(error)
        self._result.seconds = time.monotonic() - begun
        return self._result

    async def _serve(self, workspace: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        fetch = f"curl -fsS --retry {SERVER_SECONDS} --retry-delay 1 --retry-all-errors http://127.0.0.1:{port}/"
        try:
            await self._inside(self._workflow.server.replace(PORT, str(port)), background=True)
            await self._inside(f"{fetch} | grep {GREETING}", timeout=STEP_SECONDS)
            await self._outside(f"{fetch} --noproxy '*' | grep {GREETING}", workspace)
        finally:
            await self._stop_jobs()

    async def _stop_jobs(self) -> None:
        with self._client.events() as events:
            while jobs := [
                record
                for record in self._client.view.records(self._session_id)
                if isinstance(record, Job) and record.status == "running"
            ]:
                await self._client.request("job.stop", jobId=jobs[0].id)
                await anext(events)

    async def _inside(self, command: str, **options: Any) -> None:
        fields = {"sessionId": self._session_id, "name": "shell", "input": {"command": command, **options}}
        call, answered, cause = None, set(), ""
        async for record in self._client.follow((await self._client.request("tool.call", **fields))["runId"]):
            if isinstance(record, Approval) and record.status == "pending" and record.id not in answered:
                answered.add(record.id)
                await self._answer(record)
            elif isinstance(record, ToolCall):
                call = record
            elif isinstance(record, Run) and record.error:
                cause = record.error.message
        if call and isinstance(call.display, CommandDisplay) and not call.display.sandboxed:
            self._result.left_sandbox |= call.status in ("succeeded", "failed")
        if not call or call.status != "succeeded":
            raise _StepError(command, (call.output if call else "") or cause)

    async def _answer(self, approval: Approval) -> None:
        if approval.url and not approval.leaves_sandbox:
            self._result.hosts[urlsplit(approval.url).hostname or approval.url] += 1
            await self._client.approve(approval.id, True, "session" if "session" in approval.scopes else "once")
        else:
            self._result.denied.append(approval.reason)
            await self._client.approve(approval.id, False)

    async def _outside(self, command: str, folder: Path) -> None:
        if not command:
            return
        try:
            with anyio.fail_after(STEP_SECONDS):
                ended = await anyio.run_process(
                    command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, check=False, cwd=folder, env=self._env
                )
        except TimeoutError:
            raise _StepError(
                _("{command}  # outside the sandbox").format(command=command), _("It did not finish.")
            ) from None
        if ended.returncode:
            raise _StepError(
                _("{command}  # outside the sandbox").format(command=command), ended.stdout.decode(errors="replace")
            )
