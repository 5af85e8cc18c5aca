"""What a long task costs at the provider's cache, and what outlasts the making of room."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import steps, wires
from tests.support.git import commit
from tests.tools.test_images import save
from yuuki_runtime.protocol import codec

WINDOW = 20_000
PLAN = '# 计划\n1. Say "hello" in a\\b.txt'
SKILL = "Always count the spoons twice."


def sized(tokens):
    return steps.finish(usage={"prompt_tokens": tokens, "completion_tokens": 10})


def compact(host):
    run = host.ending(host.request("session.compact", sessionId=host.session_id)["runId"])
    assert run["status"] == "completed"


def said(request):
    return "\n".join(map(str, request.contents("user")))


def read_until_full(model, workspace):
    """Five files of about 3,000 tokens each."""
    for number in range(5):
        (workspace / f"{number}.txt").write_text("".join(f"{'-' * 90} {number}:{line}:\n" for line in range(90)))
        model.responds(steps.call("read_file", path=f"{number}.txt"), sized(2000 + 3000 * number))


@pytest.mark.parametrize("name", ["deepseek-flash", "gpt-6.2-sol"])
@pytest.mark.skipif("config.getoption('mac_disk')", reason="over FUSE, git's status can outlast the survey's budget")
def test_the_prompt_and_all_the_tools_take_less_than_12000_bytes(spawn_host, home, model, workspace, tmp_path, name):
    commit(workspace, {f"module_{number}.py": "" for number in range(60)})
    for path in workspace.glob("*.py"):
        path.write_text("changed")
    (server := tmp_path / "bin" / "pylsp").parent.mkdir()
    server.touch(0o755)
    # In full mode a language server is offered whether or not this machine has a sandbox.
    home.set(
        mode="full", model=f"mock/{name}", lsp={"enabled": True}, search={"service": "searxng", "base_url": model.url}
    )
    spawn_host(env={"PATH": f"{server.parent}:/usr/bin:/bin"}).assert_usable()
    tools, system = model.last.body["tools"], model.last.messages[0]
    assert {"web_search", "code"} <= {tool["function"]["name"] for tool in tools} and "Uncommitted" in system["content"]
    # The scratch folder's path is longer than a project's, and differs from run to run.
    size = len(codec.encode([system, tools]).replace(bytes(workspace), b"/Users/me/code/project"))
    assert size < 12_000


def test_nearly_all_that_a_long_task_sends_repeats_an_earlier_request(host, home, model, workspace):
    home.provider("mock", context_window=100_000)
    host.new_session(mode="plan")
    for number in range(197):
        (workspace / f"{number}.txt").write_text(f"第 {number} 页\n" * 20)
        call = (
            steps.call("exit_plan_mode", plan=PLAN) if number == 40 else steps.call("read_file", path=f"{number}.txt")
        )
        model.responds(steps.text(f"Step {number}."), call, sized(90_000 if number == 120 else 5000))
        if number == 120:
            model.says("A summary.")
    model.calls("list_files").says("Done.")
    run_id = host.submit("Read every page")
    host.respond(allow=True)
    assert host.ending(run_id)["status"] == "completed"
    assert host.only("notice", kind="compaction")["summary"] == "A summary." and host.only("session")["mode"] == "ask"
    sent = [request.raw for request in model.requests]
    repeated = sum(len(start) for a, b in pairwise(sent) if b.startswith(start := a.removesuffix(b"]}")))
    assert len(sent) == 200 and repeated / sum(map(len, sent)) >= 0.97
    # The first request and the one after the summary are the only ones that do not extend the one before.
    assert [n for n in range(1, 200) if not sent[n].startswith(sent[n - 1].removesuffix(b"]}"))] == [122]


@pytest.mark.parametrize("wire", wires.NAMES)
def test_a_summary_is_asked_for_at_the_end_of_the_conversation(host, home, model, workspace, wire):
    (workspace / "long.txt").write_text("a\n" * 500 + "in-the-middle\n" + "z\n" * 500)
    model.calls("read_file", path="long.txt").says("Read.")
    host.run("Read it")
    home.provider("lab", wire=wire, base_url=model.url)
    host.request("session.update", sessionId=host.session_id, model="lab/any")
    model.answers(wire, "Fine.")
    host.run("Again")
    model.answers(wire, "A summary.")
    compact(host)
    before, summary = (request.raw for request in model.requests[-2:])
    assert summary.startswith(before.rstrip(b"]}")) and b"in-the-middle" in summary
    assert host.only("notice", kind="compaction")["summary"] == "A summary."


def test_a_call_in_place_of_the_summary_is_not_run(host, model, workspace):
    host.new_session(mode="auto")
    model.says("Hello.").calls("write_file", path="made.txt", content="").says("A summary.")
    host.run("Hi")
    compact(host)
    assert "tools" not in model.last.body and not host.records("tool") and not (workspace / "made.txt").exists()
    assert host.only("notice", kind="compaction")["summary"] == "A summary."


def test_old_results_and_images_go_before_anything_is_summarised(host, home, model, workspace):
    home.provider("mock", context_window=WINDOW, images=True)
    host.new_session(mode="auto")
    save(workspace / "shot.png", (8, 8))
    model.calls("read_file", path="shot.png")
    read_until_full(model, workspace)
    model.says("Read.")
    assert host.run("Read them")["status"] == "completed"
    notice, relieved = host.only("notice", kind="compaction"), model.last.raw
    assert "summary" not in notice and b"image/png" in model.requests[-2].raw and b"image/png" not in relieved
    assert [f" {number}:45:" in result for number, result in enumerate(model.last.results[1:])] == [False] * 4 + [True]
    assert "read_file result of" in model.last.results[1] and "8x8" in model.last.results[0]

    host.restart()
    model.responds(*(steps.call("write_file", path=f"{n}.txt", content="new") for n in (0, 4))).says("Written.")
    host.run("Replace two")
    assert model.last.raw.startswith(relieved.removesuffix(b"]}"))
    assert [(workspace / f"{n}.txt").read_text().startswith("new") for n in (0, 4)] == [False, True]

    first = host.request("session.rewind", sessionId=host.session_id, runId=notice["runId"])
    host.request("session.rewind", sessionId=host.session_id, runId=first["rewindId"])
    host.assert_usable()
    assert model.last.raw.startswith(relieved.removesuffix(b"]}"))


def test_the_plan_the_list_skills_jobs_and_the_mode_outlast_two_summaries(host, model, workspace):
    for name in "spoons", "forks":
        (folder := workspace / ".agents/skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: Counts.\n---\n{SKILL.replace('spoons', name)}")
    host.new_session(mode="plan")
    model.calls("exit_plan_mode", plan="Turned down").calls("exit_plan_mode", plan=PLAN).says("Approved.")
    run_id = host.submit("/forks")
    host.respond(allow=False)
    host.respond(allow=True)
    host.ending(run_id)
    host.request("session.update", sessionId=host.session_id, mode="full")
    model.calls("skill", name="spoons").calls("update_plan", items=[{"text": "Outdated"}])
    model.calls("update_plan", items=[{"text": "数勺子", "status": "in_progress"}])
    model.calls("shell", command="sleep 600", background=True).says("Started.")
    host.run("Go on")
    for running in True, False:
        model.says("A summary.")
        compact(host)
        host.assert_usable()
        text = said(model.last)
        assert all(text.count(x) == 1 for x in (PLAN, SKILL, "the forks twice", "数勺子", "mode:]\nfull"))
        assert "Outdated" not in text and "Turned down" not in text and ("sleep 600" in text) == running
        host.restart()


def test_a_summary_folds_changed_instructions_into_the_system_prompt(host, model, workspace):
    host.assert_usable()
    (workspace / "AGENTS.md").write_text("Be brief.")
    host.assert_usable()
    assert "Be brief." in said(model.last) and "Be brief." not in model.last.contents("system")[0]
    model.says("A summary.")
    compact(host)
    host.assert_usable()
    assert "Be brief." not in said(model.last) and "Be brief." in model.last.contents("system")[0]


def test_a_recording_replays_both_ways_of_making_room(cli, home, model, workspace, tmp_path):
    home.provider("mock", context_window=WINDOW)
    read_until_full(model, workspace)
    model.calls("list_files").responds(steps.text("想" * 9000), steps.call("list_files", path="."), sized(17_000)).says(
        "A summary."
    ).says("Done.")
    assert cli("run", "--record", tmp_path / "tape", "Go").code == 0
    records = [json.loads(line).get("record", {}) for line in (tmp_path / "tape").read_text().splitlines()]
    assert [x.get("summary") for x in records if x.get("kind") == "compaction"] == [None, "A summary."]
    assert cli("replay", tmp_path / "tape").code == 0


def test_a_recording_of_the_first_release_replays_its_summary_in_pieces(cli):
    done = cli("replay", Path(__file__).parents[1] / "replay/summary-0.1.0.jsonl")
    assert done.code == 0, done.stderr


def test_the_prompt_lists_the_folders_that_fit_and_nothing_denied_or_installed(host, model, workspace):
    host.new_session(rules={"deny": {"read": ["plans.txt"]}})
    crowd = (f"many/file-{number}.txt" for number in range(100))
    for name in "src/app/main.py", "src/plans.txt", "node_modules/left/index.js", "tests/test_main.py", *crowd:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    model.says("Hello.")
    host.run("Hi")
    listing = next(line for line in model.last.contents("system")[0].splitlines() if "top folder" in line)
    assert listing.endswith("tests/; src/ has: app/; tests/ has: test_main.py; src/app/ has: main.py")
