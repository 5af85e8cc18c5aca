"""The settings, hooks, skills and tools in the docs, loaded by the runtime."""

import json
import tomllib

from tests.docs.ledger import runs, unlisted
from tests.docs.pages import Example
from tests.hooks.defining import hooks, write
from tests.skills.files import put
from tests.support.git import commit


def test_toml_without_a_test_of_its_own_is_valid_settings(host, home):
    for block in unlisted():
        if block.language == "toml":
            home.config.write_text(block.text, encoding="utf-8")
            result = host.request("settings.get")
            assert (result.get("error"), result["settings"]) == (None, tomllib.loads(block.text)), str(block)


@runs(example=("docs/hooks.md", "PreToolUse"))
def test_the_hook_guards_commands(example, host, model, workspace):
    put(workspace / ".claude/settings.json", example.text)
    put(guard := workspace / ".claude/hooks/guard.sh", "#!/bin/sh\necho Not today >&2\nexit 2\n")
    guard.chmod(0o755)
    host.request("trust.accept", digests=[each["digest"] for each in host.request("trust.list")["definitions"]])
    model.calls("shell", command="echo hi").says("Very well.")
    host.run("Greet")
    assert "Not today" in host.only("tool", status="denied")["output"]


@runs(example=("docs/hooks.md", '>> "$CLAUDE_ENV_FILE"'))
def test_a_hook_sets_a_variable(example, host, model, home, workspace):
    write(home.path / "hooks.json", hooks(SessionStart=example.text))
    host.new_session(mode="full")
    model.calls("shell", command="echo $PATH").says("Done.")
    host.run("Look")
    assert host.only("tool")["output"].startswith(f"{workspace}/node_modules/.bin:")


@runs(example=("docs/subagents.md", "name: reviewer"))
def test_the_named_agent_is_started(example, host, model, workspace):
    put(workspace / ".claude/agents/reviewer.md", example.text)
    model.calls("delegate", tasks=[{"prompt": "Review", "agent": "reviewer"}]).says("Fine.").says("Done.")
    host.run("Go")
    assert example.text.splitlines()[-1] in model.requests[1].contents("system")[0]
    assert not host.records("notice", kind="extension")


@runs(example=("docs/skills.md", "name: release"))
def test_the_skill_is_invoked(example, host, model, workspace):
    put(workspace / ".yuuki/skills/release/SKILL.md", example.text)
    model.says("Released.")
    host.run("/release 1.0")
    assert example.text.splitlines()[-1] in model.last.prompt and not host.records("notice", kind="extension")


@runs(example=("docs/subagents.md", '"tasks"'))
def test_delegating(example, host, model, workspace):
    commit(workspace, {"note.md": "Hello\n"})
    model.on("Split it").calls("delegate", example.text).says("Both are done.")
    model.says("Done.").says("Done.")
    host.run("Split it")
    agents = host.only("tool", status="succeeded")["display"]["agents"]
    assert [(agent["status"], "branch" in agent) for agent in agents] == [("completed", False), ("completed", True)]


@runs(entry=("docs/reference/tools.md", "entry-points"), asking=("docs/reference/tools.md", "import CallOut"))
def test_a_packages_tool_asks(entry, asking, host, home, model, tmp_path):
    ((group, entries),) = tomllib.loads(entry.text)["project"]["entry-points"].items()
    ((name, target),) = entries.items()
    put(tmp_path / "site/dice-1.0.dist-info/entry_points.txt", f"[{group}]\n{name} = {target}\n")
    module = target.partition(":")[0].replace(".", "/")
    put(tmp_path / f"site/{module}.py", Example("docs/reference/tools.md", "import random").text + asking.text)
    home.env["PYTHONPATH"] += f":{tmp_path / 'site'}"
    model.calls(name, sides=1).says("One.")
    run_id = host.submit("Roll")
    assert json.loads(host.respond(True)["text"]) == {"sides": 1}
    host.ending(run_id)
    assert model.last.results == ["Rolled 1."]
