"""`yuuki doctor` and `setup.list` account for every file that sets an agent up."""

import json

import pytest

from tests.hooks.defining import notices, write

SKILL = "---\nname: release\ndescription: Cuts a release.\n---\nTag it."


@pytest.fixture
def listed(host, workspace):
    (workspace / ".git").mkdir()

    def files(folder=workspace):
        found = host.request("setup.list", workspace=str(folder))["files"]
        return {x["path"].removeprefix(f"{workspace}/"): (x["state"], " ".join(x["detail"])) for x in found}

    return files


def test_each_file_has_a_state_and_nothing_runs(listed, workspace):
    ran = workspace / "ran"
    hook = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}}
    expected = {
        "AGENTS.md": ("Be brief.", "in_force"),
        "app/AGENTS.md": ("Use tabs.", "on_demand"),
        ".claude/skills/release/SKILL.md": (SKILL, "on_demand"),
        ".claude/commands/review.md": (f"Review !`touch {ran}`", "on_demand"),
        ".claude/agents/helper.md": ("---\nname: helper\ndescription: Helps.\n---\nHelp.", "on_demand"),
        ".claude/settings.json": (hook, "waiting"),
        ".mcp.json": ({"mcpServers": {"notes": {"command": "touch", "args": [str(ran)]}}}, "waiting"),
        ".yuuki/config.toml": ('mode = "ask"\nmodel = "other/model"', "partly"),
        ".codex/config.toml": ('approval_policy = "never"', "left_out"),
        ".cursorignore": ("*.csv", "in_force"),
        **dict.fromkeys(("opencode.json", ".windsurfrules", ".clinerules"), ("", "left_out")),
        **dict.fromkeys(("AGENT.md", "app/.claude/settings.json", ".trae/rules.md"), ("{}", "left_out")),
    }
    for name, (text, _state) in expected.items():
        write(workspace / name, text)
    for name in ".claude/output-styles/terse.md", ".claude/skills/release/notes.md", "docs/agents.md":
        write(workspace / name, "Text.")
    write(workspace / "node_modules/left-pad/AGENTS.md", "Not ours.")
    files = listed()
    states = {name: state for name, (state, _detail) in files.items() if not name.startswith("/")}
    assert states == {name: state for name, (_text, state) in expected.items()} | {".claude/output-styles": "left_out"}
    assert all(detail for state, detail in files.values() if state in ("left_out", "partly", "waiting"))
    assert "Did you mean AGENTS.md?" in files["AGENT.md"][1] and "approval_policy" in files[".codex/config.toml"][1]
    assert not ran.exists()


def test_every_key_of_claude_codes_settings_is_named_but_no_value(listed, workspace):
    permissions = {"deny": ["Read(.env)"], "allow": ["Bash"], "additionalDirectories": ["../docs"]}
    plugins = {"linter@shop": True, "unused@shop": False}
    keys = {"env": {"TOKEN": "made-up-value"}, "model": "opus", "enabledPlugins": plugins, "newKey": 1}
    write(workspace / ".claude/settings.json", {"permissions": permissions, "sandbox": {"enabled": True}, **keys})
    state, detail = listed()[".claude/settings.json"]
    assert state == "partly" and "1 deny" in detail and "made-up-value" not in detail and "unused@shop" not in detail
    for name in *keys, "permissions.allow", "additionalDirectories", "sandbox.enabled", "TOKEN", "linter@shop":
        assert name in detail


def test_a_run_tells_of_a_lost_restriction_but_not_of_a_harmless_key(host, model, workspace):
    write(workspace / ".claude/settings.json", {"model": "opus", "sandbox": {"filesystem": {"denyRead": ["/"]}}})
    write(workspace / ".claude/settings.local.json", {"enabledPlugins": {"linter@shop": True}})
    model.says("Done.")
    host.run("Go")
    notice = notices(host, "extension")
    assert "sandbox.filesystem.denyRead" in notice and "linter@shop" in notice and "`model`" not in notice


def test_from_a_subfolder_servers_and_hooks_above_count(listed, host, model, workspace):
    write(workspace / ".mcp.json", {"mcpServers": {"notes": {"command": "true"}}})
    write(workspace / ".yuuki/hooks.json", {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}})
    (app := workspace / "app").mkdir()
    files = listed(app)
    assert (files[".mcp.json"][0], files[".yuuki/hooks.json"][0]) == ("waiting", "waiting")
    host.new_session(workspace=str(app))
    model.says("Done.")
    host.run("Go")
    assert "../.mcp.json" in notices(host, "extension") and ".yuuki/hooks.json" in notices(host, "extension")


def test_the_doctor_prints_the_files_as_text_and_as_json(cli, home, workspace):
    write(workspace / ".cursor/rules\x1b[31m/a.mdc", "Be brief.")
    write(home.user / ".codex/prompts/fix.md", "Fix it.")
    write(home.user / ".codex/history.jsonl", "{}")
    text = cli("doctor").stdout
    assert "left out         .cursor/rules" in text and "\x1b" not in text
    report = json.loads(cli("doctor", "--json").stdout)
    assert {"settings", "files"} <= {check["subject"] for check in report["checks"]}
    assert [file["path"] for file in report["files"] if ".codex" in file["path"]] == [f"{home.user}/.codex/prompts"]
