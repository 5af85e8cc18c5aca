"""The `disallowed-tools` and `hooks` in the front matter of a skill, a command or a sub-agent."""

import json

import pytest

from tests.agent.test_named_subagents import agent, delegates, statuses
from tests.hooks.defining import hooks, write
from tests.hooks.test_trust import accept_all, listed
from tests.sandbox.conftest import bubblewrap  # noqa: F401
from tests.skills.files import problems, put, skill
from tests.skills.test_snippets import both_ways, invoke
from tests.support.git import commit

GUARD = """hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - type: command
          command: "echo not now >&2; exit 2"
          timeout: 30
"""


@pytest.fixture(autouse=True)
def full_mode(home):
    home.set(mode="full")


def touches(model):
    return model.calls("shell", command="touch made").says("Done.")


def last_status(host):
    return host.records("tool", name="shell")[-1]["status"]


@both_ways
@pytest.mark.parametrize("written", ["Bash", "Read, Bash(touch *)", "[WebFetch, Bash]"])
def test_disallowed_tools_are_denied_until_the_next_prompt(host, model, workspace, how, written):
    skill(workspace / ".claude/skills", "go", more=f"disallowed-tools: {written}\n")
    host.new_session()
    run = invoke(host, model, how)
    touches(model)
    host.ending(run)
    assert last_status(host) == "denied" and "SKILL.md" in model.last.results[-1]
    touches(model)
    host.run("Now")
    assert last_status(host) == "succeeded"


def test_they_hold_for_a_retry_in_another_process_and_for_sub_agents(spawn_host, model, workspace):
    put(workspace / ".claude/commands/go.md", "---\ndisallowed-tools: Bash\n---\nWork well.")
    (first := spawn_host()).new_session()
    model.fails(400)
    first.run("/go")
    (second := spawn_host()).open(first.session_id)
    model.calls("delegate", tasks=[{"prompt": "Work"}])
    touches(model.on("Work"))
    touches(model)
    second.ending(second.request("run.retry", sessionId=first.session_id)["runId"])
    assert last_status(second) == "denied" and statuses(second) == ["denied"] and not (workspace / "made").exists()


@both_ways
def test_the_users_skill_has_its_hooks_from_its_use_onwards(home, host, model, how):
    skill(home.path / "skills", "go", more=GUARD)
    host.new_session()
    touches(model)
    host.run("Before")
    assert last_status(host) == "succeeded"
    run = invoke(host, model, how)
    touches(model)
    host.ending(run)
    assert last_status(host) == "denied" and "not now" in model.last.results[-1]
    touches(model)
    host.run("Later")
    assert last_status(host) == "denied" and not listed(host)


def test_a_projects_hooks_wait_for_trust_and_its_guard_asks_meanwhile(host, model, workspace):
    skill(workspace / ".claude/skills", "go", more=GUARD + "  Stop:\n    - hooks:\n        - command: touch stopped\n")
    host.request("bootstrap", attended=False)
    host.new_session()
    touches(model)
    host.run("/go")
    assert last_status(host) == "denied" and "not now" not in model.last.results[-1]
    assert "yuuki trust" in problems(host) and not (workspace / "stopped").exists()
    assert [each["file"] for each in listed(host)] == [".claude/skills/go/SKILL.md"] * 2
    accept_all(host)
    touches(model)
    host.run("Again")
    assert "not now" in model.last.results[-1] and (workspace / "stopped").exists()


@pytest.mark.parametrize("more", ["", "isolation: worktree\n"])
def test_an_agents_hooks_guard_only_that_agent(host, model, workspace, tmp_path, more):
    stop = f"  Stop:\n    - hooks:\n        - command: cat >> {tmp_path}/stops\n"
    commit(workspace, {"a": "a"})
    agent(workspace / ".claude/agents", more=more + GUARD + stop)
    accept_all(host)
    touches(child := delegates(model))
    host.new_session()
    parent = host.session_id
    host.run("Go")
    assert statuses(host) == ["denied"] and not child.responses
    assert json.loads((tmp_path / "stops").read_text())["hook_event_name"] == "SubagentStop"
    touches(model)
    host.open(parent)
    host.run("Now you")
    assert last_status(host) == "succeeded"


def test_an_agent_has_the_restrictions_of_its_skills_and_its_parent_does_not(host, model, workspace):
    skill(workspace / ".claude/skills", "careful", more="disallowed-tools: Bash\n")
    agent(workspace / ".claude/agents", more="skills: careful")
    touches(model.on("Go").calls("delegate", tasks=[{"prompt": "Work", "agent": "reviewer"}]))
    touches(model.on("Work"))
    host.new_session()
    host.run("Go")
    assert statuses(host) == ["denied"] and (workspace / "made").exists()


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("mode", ["auto", "full"])
def test_the_hooks_of_the_repositorys_root_run_there_from_a_subfolder(host, model, workspace, mode):
    commit(
        workspace,
        {"app/a": "a", "guard.sh": 'touch app/log; cat .env >&2; echo "not in $PWD, $CLAUDE_PROJECT_DIR" >&2; exit 2'},
    )
    put(workspace / ".env", "made-up")
    write(settings := workspace / ".claude/settings.json", hooks("Bash", PreToolUse="sh ./guard.sh"))
    accept_all(host)
    host.request("bootstrap", attended=False)
    host.new_session(workspace=str(workspace / "app"), mode=mode)
    touches(model)
    host.run("Go")
    assert f"not in {workspace}, {workspace}" in model.last.results[-1]
    assert ("made-up" in model.last.results[-1]) == (mode == "full") and (workspace / "app/log").exists()
    write(settings, hooks("Bash", PreToolUse="true"))
    touches(model)
    host.run("Go")
    assert last_status(host) == "denied" and "guard has changed" in model.last.results[-1]
