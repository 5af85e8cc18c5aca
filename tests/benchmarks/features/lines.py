"""What is timed. A new feature adds a line to SERVE, DAEMON or CLI; the last call that a line makes is its figure."""

import json
import uuid
from collections.abc import Callable
from contextlib import contextmanager

from tests.benchmarks.features.scene import Scene
from tests.benchmarks.peers.frames import Step
from tests.benchmarks.peers.yuuki import KEY
from tests.mcp.helpers import plain
from tests.support.transports import token_for
from tests.tools.test_documents import docx, notebook, pdf

Line = Callable[[Scene], object]

ANSWER = Step(5)
ENDLESS = Step(10_000, rate=10)
SCHEMA = {"type": "array", "items": {"type": "integer"}}
FINAL = '{"type":"speech.final","text":"Hello"}'
PROMPT = '{"op":"run.start","text":"Go"}\n'


def numbers(s: Scene) -> Step:
    return Step(1, text=json.dumps(list(range(s.size.lines))))


def pipeline(s: Scene) -> str:
    return " && ".join(f"grep -n x d0/f{n % 20}.py | sort | head -3" for n in range(1 + s.size.lines // 200))


def edit(s: Scene) -> str:
    session, path = s.new(), f"{uuid.uuid4().hex}.txt"
    s.tool("write_file", session, path=path, content=s.text + "old\n")
    s.tool("edit_file", session, path=path, old_text="old", new_text="new")
    return session


def write_by_command(s: Scene) -> str:
    s.tool("shell", session := s.new(mode="auto"), command="echo x >>log")
    return session


def read_artifact(s: Scene) -> None:
    s.ask("tool.call", sessionId=s.new(), name="shell", input={"command": f"seq {20_000 + s.size.lines * 10}"})
    artifact = s.until("tool", "succeeded")["cut"]["artifactId"]
    s.until("run", "completed")
    s.ask("artifact.read", artifactId=artifact)


@contextmanager
def streaming(s: Scene):
    run_id = s.begin(ENDLESS, until=("message", "streaming"))["runId"]
    yield run_id
    taken = s.taken
    s.run("run.cancel", "cancelled", runId=run_id)
    s.taken = taken


def mcp_session(s: Scene, *quirks: str) -> str:
    return s.new(mode="full", mcpServers={"s": plain(str(s.host.work.parent / "mcp"), *quirks)})


def steer(s: Scene) -> None:
    with streaming(s) as run_id:
        s.ask("run.steer", runId=run_id, text=s.text)


def withdraw(s: Scene) -> None:
    with streaming(s) as run_id:
        s.ask("steer.withdraw", steerId=s.ask("run.steer", runId=run_id, text=s.text)["steerId"])


def grant(s: Scene) -> str:
    call = Step(tool=("write_file", {"path": f"{uuid.uuid4().hex}.txt", "content": s.text}))
    approval = s.begin(call, ANSWER, until=("approval", "pending"))
    s.run("approval.respond", approvalId=approval["id"], allow=True, scope="session")
    return approval["sessionId"]


def answer(s: Scene) -> None:
    question = s.begin(Step(tool=("ask_user", {"question": "Which?"})), ANSWER, until=("question", "pending"))
    s.run("question.respond", questionId=question["id"], answer="That one.")


def stop_job(s: Scene) -> None:
    s.ask("tool.call", sessionId=s.new(mode="auto"), name="shell", input={"command": "sleep 60", "background": True})
    job = s.until("job", "running")
    s.until("run", "completed")
    with s.timed():
        s.ask("job.stop", jobId=job["id"])
        s.until("job", "stopped")


def drop(s: Scene) -> None:
    s.ask("run.start", sessionId=s.fork(), text=s.mock.script(ANSWER))
    message = s.until("message", "streaming")
    s.until("run", "completed")
    s.ask("record.drop", recordId=message["id"])


def prune(s: Scene) -> None:
    (folder := s.host.home / uuid.uuid4().hex).mkdir()
    for _ in range(s.size.runs):
        s.ask("session.new", workspace=str(folder))
    s.ask("session.prune", olderThanDays=0, workspace=str(folder))


def host_tool(s: Scene) -> None:
    session = s.new(tools=[{"name": "look", "description": "Look.", "parameters": {"type": "object"}}])
    s.ask("tool.call", sessionId=session, name="look")
    s.run("tool.respond", toolId=s.until("tool", "running")["id"], output=s.text)


def unknown_call(s: Scene) -> str:
    """A command that kills its supervisor ends as `unknown`."""
    s.ask("tool.call", sessionId=s.new(mode="full"), name="shell", input={"command": "kill -9 $PPID"})
    call = s.until("tool", "unknown")
    s.until("run", "completed")
    return call["id"]


def extended(s: Scene) -> str:
    """A new project with an accepted guard hook and a skill for every 200 lines. Returns its session."""
    folder = s.host.home / uuid.uuid4().hex
    for number in range(1 + s.size.lines // 200):
        (skill := folder / f".agents/skills/skill{number}").mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: skill{number}\ndescription: Does {number}.\n---\nDo it.\n")
    (folder / ".yuuki").mkdir()
    guard = {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}
    (folder / ".yuuki/hooks.json").write_text(json.dumps({"hooks": guard}))
    session = s.ask("session.new", workspace=str(folder))["sessionId"]
    digests = [found["digest"] for found in s.ask("trust.list", sessionId=session)["definitions"]]
    s.ask("trust.accept", sessionId=session, digests=digests)
    return session


def check_update(s: Scene) -> None:
    s.ask("settings.save", settings={"update_manifest": s.file('{"version": "9"}')})
    s.ask("update.check")


def dictate(s: Scene) -> None:
    s.ask("settings.save", settings={"speech": {"helper": ["sh", "-c", f"read order; echo '{FINAL}'"]}})
    for ending in "speech.cancel", "speech.stop":
        s.ask("speech.start", source="host", sampleRate=16000)
        s.ask("speech.audio", data="AAAA" * 160 * s.size.lines)
        with s.timed():
            s.ask(ending)
            if ending == "speech.stop":
                s.until("speech.final", None)


def unfinished(s: Scene) -> str:
    """A fork of the worked session, whose last run has used up its budget."""
    s.prompt(*s.reads(2), session=(session := s.fork()), budget={"rounds": 1}, ending="incomplete")
    return session


def save_provider(s: Scene) -> None:
    s.ask("provider.save", provider="other", baseUrl=s.mock.url, key=KEY)


def of_other_agents(s: Scene) -> str:
    """A project with a rule and an import for every 50 lines, and a deny rule and an ignore pattern for every 10."""
    few, many = range(s.size.lines // 50), range(s.size.lines // 10)
    files = {
        "CLAUDE.md": "".join(f"@notes/{n}.md\n" for n in few),
        **{f"notes/{n}.md": f"Note {n}.\n" for n in few},
        **{f".cursor/rules/{n}.mdc": f"---\nglobs: src/{n}/**/*.py\n---\nRule {n}.\n" for n in few},
        ".claude/settings.json": json.dumps({"permissions": {"deny": [f"Read(./private{n}/**)" for n in many]}}),
        ".cursorignore": "".join(f"*.hidden{n}\n" for n in many),
        **{f"src/{n % 20}/f{n}.py": "x = 1\n" for n in range(s.size.files // 10)},
    }
    s.prompt(ANSWER, session=(session := s.project(files)))
    return session


def page(s: Scene, paragraphs: int) -> str:
    return s.mock.url.replace("/v1", f"/page/{paragraphs}")


def source(s: Scene) -> str:
    return "".join(f"value_{n} = {n}\n" for n in range(s.size.lines))


def edit_source(s: Scene, ending: str = "py") -> None:
    path = f"{uuid.uuid4().hex}.{ending}"
    write = "write_file", {"path": path, "content": f"{source(s)}old = 1\n"}
    s.round(write, ("edit_file", {"path": path, "old_text": "old", "new_text": "new"}))


def patch(s: Scene) -> None:
    added = "".join(f"+{line}" for line in s.text.splitlines(keepends=True))
    s.tool("apply_patch", patch=f"*** Begin Patch\n*** Add File: {uuid.uuid4().hex}.txt\n{added}*** End Patch\n")


def read_document(s: Scene, ending: str, content: bytes) -> None:
    (s.host.work / f"document.{ending}").write_bytes(content)
    s.tool("read_file", path=f"document.{ending}")


def find_definition(s: Scene) -> None:
    (s.host.work / "values.pyi").write_text(f"{source(s)}last = value_7\n")
    s.tool("code", action="definition", path="values.pyi", line=s.size.lines + 1, symbol="value_7")


def type_to_job(s: Scene) -> None:
    start = "shell", {"command": "head -1", "tty": True}
    s.round(start, ("job", {"action": "input", "text": "Hello"}))


def revoke_device(s: Scene) -> None:
    token_for(pair(s, name := uuid.uuid4().hex))
    device = next(device for device in s.ask("device.list")["devices"] if device["name"] == name)
    s.ask("device.revoke", deviceId=device["id"])


def pair(s: Scene, name: str = "bench") -> dict:
    if not s.ask("daemon.status").get("url"):
        s.ask("daemon.listen", address="0")
    return s.ask("device.pair", name=name)


def run_in_daemon(s: Scene, *steps: Step) -> None:
    s.cli("daemon", "start")
    s.cli("run", s.mock.script(*steps))


def add_server(s: Scene) -> None:
    s.cli("mcp", "add", "added", "--", "true")
    taken = s.taken
    s.cli("mcp", "remove", "added")
    s.taken = taken


SERVE: dict[str, Line] = {
    "`bootstrap`": lambda s: s.ask("bootstrap"),
    "`session.new`": lambda s: s.new(),
    "`session.new`, in a worktree": lambda s: s.new(worktree=True),
    "`session.open`, the newest page": lambda s: s.ask("session.open", sessionId=s.long),
    "`session.open`, all of the long one": lambda s: s.ask("session.open", sessionId=s.long, after=0),
    "`session.history`": lambda s: s.ask("session.history", sessionId=s.long, before=s.size.records // 2),
    "`session.list`": lambda s: s.ask("session.list"),
    "`session.list`, a rare word": lambda s: s.ask("session.list", query="number 17"),
    "`session.list`, a common word": lambda s: s.ask("session.list", query="question"),
    "`session.update`": lambda s: s.ask("session.update", sessionId=s.long, title=uuid.uuid4().hex),
    "`session.close`": lambda s: s.ask("session.close", sessionId=s.new()),
    "`session.fork`, the worked one": lambda s: s.fork(),
    "`session.export`, Markdown": lambda s: s.ask("session.export", sessionId=s.worked, format="markdown"),
    "`session.export`, JSONL": lambda s: s.ask("session.export", sessionId=s.worked, format="jsonl"),
    "`session.import`": lambda s: s.ask("session.import", path=s.exported),
    "`session.compact`": lambda s: s.run("session.compact", sessionId=s.fork()),
    "`session.rewind`, the chat": lambda s: s.ask("session.rewind", sessionId=s.fork()),
    "`session.rewind`, an edit": lambda s: s.ask("session.rewind", sessionId=edit(s)),
    "`session.rewind`, a command": lambda s: s.ask("session.rewind", sessionId=write_by_command(s)),
    "`session.delete`": lambda s: s.ask("session.delete", sessionId=s.fork()),
    "`session.prune`, a session for each run": prune,
    "`record.drop`": drop,
    "`run.start`, a text as the prompt": lambda s: s.prompt(ANSWER, text=s.text),
    "`run.start`, a text as the answer": lambda s: s.prompt(Step(len(s.text) // 4)),
    "`run.start`, after the worked session": lambda s: s.prompt(ANSWER, session=s.fork()),
    "`run.start`, an attachment": lambda s: s.prompt(ANSWER, attachments=["text.txt"]),
    "`run.start`, an output schema": lambda s: s.prompt(numbers(s), outputSchema=SCHEMA),
    "`run.steer`": steer,
    "`steer.withdraw`": withdraw,
    "`run.cancel`": lambda s: s.run(
        "run.cancel", "cancelled", runId=s.begin(ENDLESS, until=("message", "streaming"))["runId"]
    ),
    "`approval.respond`, to a write": grant,
    "`question.respond`": answer,
    "`grant.list`": lambda s: s.ask("grant.list"),
    "`grant.revoke`": lambda s: s.ask(
        "grant.revoke", grantId=s.ask("grant.list", sessionId=grant(s))["grants"][0]["id"]
    ),
    "`job.stop`": stop_job,
    "`artifact.read`": read_artifact,
    "`tool.call` `list_files`": lambda s: s.tool("list_files"),
    "`tool.call` `find_files`": lambda s: s.tool("find_files", glob="f7.py"),
    "`tool.call` `file_info`": lambda s: s.tool("file_info", path="text.txt"),
    "`tool.call` `search_text`": lambda s: s.tool("search_text", pattern="value_7_7 "),
    "`tool.call` `read_file`": lambda s: s.tool("read_file", path="text.txt"),
    "`tool.call` `write_file`": lambda s: s.tool("write_file", path=f"{uuid.uuid4().hex}.txt", content=s.text),
    "`tool.call` `edit_file`": edit,
    "`tool.call` `shell`, printing a text": lambda s: s.tool("shell", command="cat text.txt"),
    "`tool.call` `shell`, writing": write_by_command,
    "`tool.call` `git`": lambda s: s.tool("git", action="status"),
    "`tool.call` `web_fetch`": lambda s: s.tool("web_fetch", url=page(s, s.size.lines), private=True),
    "`tool.call` `update_plan`": lambda s: s.tool("update_plan", items=[{"text": "Go", "status": "pending"}]),
    "`path.find`": lambda s: s.ask("path.find", query="d1f2", workspace=str(s.host.work)),
    "`path.list`": lambda s: s.ask("path.list"),
    "`model.list`": lambda s: s.ask("model.list", provider="mock"),
    "`usage.query`": lambda s: s.worked and s.ask("usage.query", groupBy=["day", "model"]),
    "`key.set`": lambda s: s.ask("key.set", provider="groq", key=KEY),
    "`key.list`": lambda s: s.ask("key.list"),
    "`key.delete`": lambda s: (s.ask("key.set", provider="groq", key=KEY), s.ask("key.delete", provider="groq")),
    "`settings.get`": lambda s: s.ask("settings.get"),
    "`settings.save`": lambda s: s.ask("settings.save", settings={"max_retries": 3}),
    "An MCP round: a call between two requests": lambda s: s.prompt(
        Step(tool=("mcp__s__echo", {"text": s.text})), ANSWER, session=mcp_session(s)
    ),
    "`tool.call`, an MCP tool": lambda s: s.tool("mcp__s__echo", mcp_session(s), text=s.text),
    "`mcp_search` among 309 MCP tools": lambda s: s.tool("mcp_search", mcp_session(s, "many"), query="tool_299"),
    "`command.list`": lambda s: s.ask("command.list"),
    "`mcp.list`": lambda s: s.ask("mcp.list"),
    "`trust.list`": lambda s: s.ask("trust.list"),
    "`trust.accept`": extended,
    "`trust.revoke`": lambda s: s.ask("trust.revoke", sessionId=extended(s)),
    "`run.start`, a `/skill`": lambda s: s.prompt(ANSWER, session=extended(s), text="/skill0 "),
    "`tool.call` `skill`, behind a hook": lambda s: s.tool("skill", extended(s), name="skill0"),
    "`tool.call` `memory`": lambda s: s.tool("memory", new_text=uuid.uuid4().hex),
    "`tool.call` `delegate`, four sub-agents": lambda s: s.tool(
        "delegate", tasks=[{"prompt": s.mock.script(*s.reads(2))} for _ in range(4)]
    ),
    "`tool.respond`": host_tool,
    "`tool.resolve`": lambda s: s.ask("tool.resolve", toolId=unknown_call(s), happened=True),
    "`update.check`, a file": check_update,
    "`speech.stop`, to a scripted helper's transcript": dictate,
    "`session.context`": lambda s: s.ask("session.context", sessionId=s.worked),
    "`session.diff`": lambda s: s.ask("session.diff", sessionId=edit(s)),
    "`run.retry`": lambda s: s.run("run.retry", sessionId=unfinished(s)),
    "`prompt.recall`": lambda s: s.ask("prompt.recall", sessionId=s.worked, key=uuid.uuid4().hex),
    "`provider.save`, with a key": save_provider,
    "`provider.remove`": lambda s: (save_provider(s), s.ask("provider.remove", provider="other")),
    "`tool.call` `apply_patch`": patch,
    "`tool.call` `read_file`, a PDF": lambda s: read_document(s, "pdf", pdf(*["登录失败"] * (s.size.lines // 50))),
    "`tool.call` `read_file`, a Word file": lambda s: read_document(s, "docx", docx(s.text)),
    "`tool.call` `read_file`, a notebook": lambda s: read_document(s, "ipynb", notebook(source(s)).encode()),
    "`tool.call` `web_search`": lambda s: s.tool("web_search", query="words"),
    "`tool.call` `code`": find_definition,
    "`tool.call` `exit_plan_mode`": lambda s: s.tool("exit_plan_mode", s.new(mode="plan"), plan=s.text),
    "A round: a run's second `search_text`": lambda s: s.round(
        *(("search_text", {"pattern": f"value_7_{n} "}) for n in (1, 2))
    ),
    "A round: a run's second `find_files`": lambda s: s.round(*(("find_files", {"glob": f"f{n}.py"}) for n in (1, 2))),
    "A round: a run's second `web_fetch`": lambda s: s.round(
        *(("web_fetch", {"url": page(s, n), "private": True}) for n in (1, s.size.lines))
    ),
    "A round: an edit of Python, after a write": edit_source,
    "A round: the same with a language server": lambda s: edit_source(s, "pyi"),
    "A round: input for a job": type_to_job,
    "A round: a command that fetches from a local port": lambda s: s.round(
        ("shell", {"command": f"curl -fsS {page(s, s.size.lines)} | wc -c"})
    ),
    "Other agents' files: `run.start`": lambda s: s.prompt(ANSWER, session=of_other_agents(s)),
    "Other agents' files: `setup.list`": lambda s: s.ask("setup.list", sessionId=of_other_agents(s)),
    "Other agents' files: a round of `read_file`": lambda s: s.round(
        *(("read_file", {"path": f"src/{n}/f{n}.py"}) for n in (1, 2)), session=of_other_agents(s)
    ),
    "Other agents' files: a round of `search_text`": lambda s: s.round(
        *(("search_text", {"pattern": text}) for text in ("x", "1")), session=of_other_agents(s)
    ),
    "Other agents' files: a round of `shell`": lambda s: s.round(
        *(("shell", {"command": f"ls src/{n}"}) for n in (1, 2)), session=of_other_agents(s)
    ),
    "`session.watch`": lambda s: s.ask("session.watch"),
}

DAEMON: dict[str, Line] = {
    "`daemon.status`": lambda s: s.ask("daemon.status"),
    "`device.pair`": pair,
    "`device.list`": lambda s: s.ask("device.list"),
    "`device.revoke`": revoke_device,
}

CLI: dict[str, Line] = {
    "`--version`": lambda s: s.cli("--version"),
    "`serve`, to `shutdown`": lambda s: s.cli("serve", stdin='{"op":"shutdown"}\n'),
    "`serve --replay`": lambda s: s.cli("serve", "--replay", s.recording, "--pace", "instant", stdin=PROMPT),
    "`run`": lambda s: s.cli("run", s.mock.script(ANSWER)),
    "`run -`, a text as the prompt": lambda s: s.cli("run", s.mock.script(ANSWER), "-", stdin=s.text),
    "`run`, a text as the answer": lambda s: s.cli("run", s.mock.script(Step(len(s.text) // 4))),
    "`run --json`, the same": lambda s: s.cli("run", "--json", s.mock.script(Step(len(s.text) // 4))),
    "`run --resume`": lambda s: s.cli("run", "--resume", s.fork(), s.mock.script(ANSWER)),
    "`run --mode auto`, a command": lambda s: s.cli(
        "run", "--mode", "auto", s.mock.script(Step(tool=("shell", {"command": "echo x >>log"})), ANSWER)
    ),
    "`run --output-schema`": lambda s: s.cli(
        "run", "--output-schema", s.file(json.dumps(SCHEMA)), s.mock.script(numbers(s))
    ),
    "`run`, two rounds for each run": lambda s: s.cli("run", s.mock.script(*s.reads(s.size.runs * 2))),
    "`run --record`, the same": lambda s: s.cli(
        "run", "--record", s.file(""), s.mock.script(*s.reads(s.size.runs * 2))
    ),
    "`replay`, the same": lambda s: s.cli("replay", s.recording),
    "`run --retry`": lambda s: s.cli("run", "--resume", unfinished(s), "--retry"),
    "`sessions list`": lambda s: s.cli("sessions", "list"),
    "`sessions show`, the long one": lambda s: s.cli("sessions", "show", s.long),
    "`sessions search`": lambda s: s.cli("sessions", "search", "question"),
    "`sessions rename`": lambda s: s.cli("sessions", "rename", s.long, uuid.uuid4().hex),
    "`sessions set`": lambda s: s.cli("sessions", "set", s.long, "--mode", "plan"),
    "`sessions fork`": lambda s: s.cli("sessions", "fork", s.worked),
    "`sessions rewind`": lambda s: s.cli("sessions", "rewind", edit(s)),
    "`sessions diff`": lambda s: s.cli("sessions", "diff", edit(s)),
    "`sessions resolve`": lambda s: s.cli("sessions", "resolve", unknown_call(s), "yes"),
    "`sessions export`": lambda s: s.cli("sessions", "export", s.worked),
    "`sessions import`": lambda s: s.cli("sessions", "import", s.exported),
    "`sessions compact`": lambda s: s.cli("sessions", "compact", s.fork()),
    "`sessions delete`": lambda s: s.cli("sessions", "delete", s.fork()),
    "`sessions prune --dry-run`": lambda s: s.cli("sessions", "prune", "--older-than", "1", "--dry-run"),
    "`usage`": lambda s: s.worked and s.cli("usage"),
    "`policy check`": lambda s: s.cli("policy", "check", pipeline(s)),
    "`policy grants`": lambda s: s.cli("policy", "grants"),
    "`key set`": lambda s: s.cli("key", "set", "groq", stdin=KEY),
    "`key delete`": lambda s: (s.cli("key", "set", "groq", stdin=KEY), s.cli("key", "delete", "groq")),
    "`key list`": lambda s: s.cli("key", "list"),
    "`models`": lambda s: s.cli("models"),
    "`models PROVIDER`": lambda s: s.cli("models", "mock"),
    "`mcp list`": lambda s: s.cli("mcp", "list"),
    "`mcp add`": add_server,
    "`mcp import --dry-run`": lambda s: s.cli("mcp", "import", "--dry-run"),
    "`trust list`": lambda s: s.cli("trust", "list"),
    "`daemon start`": lambda s: (s.cli("daemon", "stop"), s.cli("daemon", "start")),
    "`daemon status`": lambda s: s.cli("daemon", "status"),
    "`run`, through the daemon": lambda s: run_in_daemon(s, ANSWER),
    "`run`, a text as the answer, through the daemon": lambda s: run_in_daemon(s, Step(len(s.text) // 4)),
    "`daemon devices`": lambda s: s.cli("daemon", "devices"),
    "`daemon pair`": lambda s: s.cli("daemon", "pair"),
    "`web --no-open`": lambda s: s.cli("web", "--no-open"),
    "`memory`": lambda s: s.cli("memory"),
    "`doctor`": lambda s: s.cli("doctor"),
    "`completion`": lambda s: s.cli("completion", "zsh"),
    "`schema`": lambda s: s.cli("schema"),
}
