"""What keeps Yuuki light, counted and never timed. `tests/benchmarks/` has the timings."""

import json
import re
import subprocess
import sys
from collections import Counter
from itertools import groupby

import pytest

from tests.support import PATIENCE, observed
from tests.support.waiting import eventually

FOR_THE_FIRST_REPLY = {"msgspec", "typing_extensions"}
FOR_A_SESSION = FOR_THE_FIRST_REPLY | {"aiosqlite"}
# httpx loads zstandard wherever that is installed.
FOR_A_TEXT_TURN = FOR_A_SESSION | {"anyio", "sniffio", "httpx", "idna", "httptools", "zstandard"}
RUN_MACHINERY = ("agent.runner", "agent.loop", "engine.run_factory", "policy", "tools", "providers.wires")
FOR_AN_EDIT = ("tools.files.elisions", "tools.editing.edits", "tools.editing.mending")
FOR_A_SANDBOX = ("sandbox.sandbox", "sandbox.planner", "sandbox.proxy")
ROUNDS = 50
# A call is pending, running, and then done.
STATES = {"message": 1, "tool": 3}
SAVE = r"INSERT INTO records .*? VALUES \('\w+', (\d+), \d+, '(\w+)'"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "events.log"


@pytest.fixture
def host(spawn_host, log):
    return spawn_host(command=observed.serve(log))


def details(events, wanted):
    return [detail for kind, detail in events if kind == wanted]


def imported_for(host, log, op):
    command_id = host.send(op)
    assert host.answer(command_id)["type"] == "reply"
    events = observed.events(log)
    return details(events[: events.index(("answer", command_id))], "import")


def libraries(modules):
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_sysconfigdata")}
    return packages - sys.stdlib_module_names - {"yuuki_runtime"}


def own(modules, *prefixes):
    return [name for name in modules if name.startswith(tuple(f"yuuki_runtime.{prefix}" for prefix in prefixes))]


def test_each_step_to_the_first_answer_imports_only_what_it_needs(host, log, model):
    modules = imported_for(host, log, "bootstrap")
    assert "msgspec" in libraries(modules) <= FOR_THE_FIRST_REPLY
    assert not own(modules, "agent", "store", "providers", "policy", "tools", "replay")
    assert not {"argparse", "sqlite3", "tomllib"} & set(modules)

    modules = imported_for(host, log, "session.new")
    assert libraries(modules) <= FOR_A_SESSION
    assert not own(modules, *RUN_MACHINERY)

    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"
    host.stop()
    modules = details(observed.events(log), "import")
    assert libraries(modules) <= FOR_A_TEXT_TURN
    assert not own(modules, *FOR_AN_EDIT)


def imported_by_a_call(host, log, model, mode, name, **arguments):
    host.new_session(mode=mode)
    model.calls(name, **arguments).says("Done")
    assert host.run("Go on")["status"] == "completed"
    return details(observed.events(log), "import")


@pytest.mark.parametrize("mode", ["ask", "full"])
def test_a_read_loads_nothing_that_only_changes_need(host, log, model, workspace, mode):
    (workspace / "note.md").write_text("Of otters.")
    modules = imported_by_a_call(host, log, model, mode, "read_file", path="note.md")
    assert "Of otters." in json.dumps(model.requests[-1].body)
    assert libraries(modules) <= FOR_A_TEXT_TURN
    assert not own(modules, "undo", "policy.shell", "sandbox.run_later", *FOR_A_SANDBOX, *FOR_AN_EDIT)


def test_a_command_in_full_mode_loads_no_sandbox(host, log, model):
    modules = imported_by_a_call(host, log, model, "full", "shell", command="true")
    assert libraries(modules) - FOR_A_TEXT_TURN == {"tree_sitter", "tree_sitter_bash"}
    assert not own(modules, *FOR_A_SANDBOX)


def test_no_garbage_is_collected_before_the_first_answer(host, log, model):
    model.says("Hello")
    host.run("Hi")
    host.request("bootstrap")
    assert int(details(observed.events(log), "room")[-1]) > 0


@pytest.fixture
def observe(home, workspace, log):
    def run(*arguments, input=""):
        options = {"cwd": workspace, "env": home.environment(), "timeout": PATIENCE, "text": True}
        return subprocess.check_output(observed.command(log, *arguments), input=input, **options)

    return run


def test_a_run_in_the_daemon_is_followed_without_a_library_or_an_event_loop(observe, log, cli, daemon, model):
    assert cli("daemon", "start").code == 0
    model.says("Hello")
    assert "Hello" in observe("run", "--json", "Hi")
    modules = details(observed.events(log), "import")
    assert "argparse" in modules and not libraries(modules)
    assert not {"asyncio", "logging", "pathlib", "dataclasses"} & set(modules)


def test_an_editor_is_greeted_before_the_sdk_is_loaded(observe, log):
    greeting = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    assert json.loads(observe("acp", input=json.dumps(greeting)))["result"]["protocolVersion"] == 1
    events = observed.events(log)
    assert libraries(details(events[: events.index(("answer", "1"))], "import")) <= FOR_THE_FIRST_REPLY
    # Only the SDK's base class reads its own source, and none of its hundreds of models.
    assert "acp.schema" in details(events, "import") and len(details(events, "source")) <= 1


def test_only_a_run_uses_the_network(host, log, model):
    host.request("bootstrap")
    host.request("session.list")
    host.open(host.new_session())
    assert not details(observed.events(log), "network")
    model.says("Hello")
    host.run("Hi")
    assert details(observed.events(log), "network")


def test_a_late_round_does_no_more_work_than_an_early_one(host, log, model, workspace):
    (workspace / "note.md").write_text("hi")
    for _ in range(ROUNDS):
        model.calls("read_file", path="note.md")
    model.says("Done")
    assert host.run("Read it again and again")["status"] == "completed"

    events = observed.events(log)
    assert Counter(details(events, "encode")) == {"UserTurn": 1, "AssistantTurn": ROUNDS, "list": ROUNDS}
    # A read does not wait for the store, so a round's statements may come during a later round, and how many of its
    # states share a commit depends on which thread is quicker. So the limits are those of a store that merges nothing.
    # SQLite reports a statement again for each step of a trigger.
    statements = [sql for sql, _ in groupby(details(events, "sql"))]
    saves = {at: found.groups() for at, sql in enumerate(statements) if (found := re.match(SAVE, sql))}
    first, *_, last = (at for at, (_pos, kind) in saves.items() if kind == "tool")
    writes = Counter(record for at, record in saves.items() if first <= at <= last)
    assert all(count <= STATES[kind] for (_pos, kind), count in writes.items())
    verbs = Counter(sql.split()[0] for sql in statements[first : last + 1])
    assert verbs.keys() == {"BEGIN", "INSERT", "COMMIT"} and verbs["COMMIT"] <= STATES["tool"] * ROUNDS
    assert sum(kind == "tool" for _pos, kind in writes) == ROUNDS
    # Beside its records, a round stores what its answer cost.
    assert verbs["INSERT"] - writes.total() <= ROUNDS


def work_of_a_second_run(host, log, model, *commands):
    host.request("bootstrap")
    for _ in range(2):
        start = len(observed.events(log))
        for command in commands:
            model.calls("shell", command=command)
        model.says("Done")
        assert host.run("Go on")["status"] == "completed"
    return observed.events(log)[start:]


def test_a_prompt_does_not_ask_for_each_file_that_a_folder_could_hold(host, log, model, workspace):
    looks = details(work_of_a_second_run(host, log, model), "look")
    assert not [path for path in looks if re.search(r"(?i)(agents|claude|gemini)[.a-z]*\.md|\.github", path)]
    assert 0 < sum(str(workspace) in path and ".git" not in path for path in looks) <= 30


@pytest.mark.parametrize("neighbours", [0, 300])
def test_a_file_made_between_runs_is_found_whether_or_not_its_folder_is_listed(host, model, workspace, neighbours):
    for number in range(neighbours):
        (workspace / str(number)).touch()
    model.says("Done").says("Done")
    host.run("Hi")
    (workspace / "Agents.MD").write_text("Speak of otters.")
    host.run("Hi")
    assert ["Speak of otters." in json.dumps(request.body) for request in model.requests] == [False, True]


def test_a_command_that_no_rule_restricts_goes_to_a_thread_once(host, log, model):
    host.new_session(mode="full")
    events = work_of_a_second_run(host, log, model, "true 1", "true 2")
    assert details(events, "thread") == ["words_of"] * 2


def test_a_run_whose_commands_changed_nothing_ends_without_counting(host, log, model):
    host.new_session(mode="full")
    model.calls("shell", command="mkdir -p .").says("Done").calls("shell", command="touch new").says("Done")
    assert "changes" not in host.run("Do nothing")
    assert "yuuki_runtime.undo.review" not in details(observed.events(log), "import")
    assert host.run("Do something")["changes"]["files"] == 1
    assert "yuuki_runtime.undo.review" in details(observed.events(log), "import")


def test_an_idle_runtime_has_no_timer(host, log, model):
    model.says("Hel", "lo")
    host.run("Hi")
    # With any timer set, the event loop would wait with a timeout.
    eventually(lambda: observed.events(log)[-1] == ("wait", "None"), "a wait without a timeout")


def test_a_closed_session_is_freed_at_once(host, log, model):
    model.calls("list_files", path=".").says("Nothing here")
    host.run("Look around")
    host.request("session.close", sessionId=host.session_id)
    eventually(lambda: ("freed", "history") in observed.events(log), "the history to be freed")
