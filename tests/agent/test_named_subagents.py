"""Sub-agents that a Markdown file defines, as Claude Code reads it."""

import json

import pytest

from tests.mcp.helpers import plain
from tests.skills.files import problems, put, skill, system
from tests.support.git import commit


def agent(folder, name="reviewer", more="", body="Look hard.", description="Reviews code."):
    return put(folder / f"{name}.md", f"---\nname: {name}\ndescription: {description}\n{more}\n---\n{body}\n")


@pytest.fixture
def folder(workspace):
    return workspace / ".claude/agents"


def delegates(model, name="reviewer"):
    """Returns the child's script."""
    model.on("Go").calls("delegate", tasks=[{"prompt": "Work", "agent": name}]).says("Done.")
    return model.on("Work")


def of_child(model):
    return [request for request in model.requests if "You are a sub-agent" in request.contents("system")[0]][-1]


def tools_of(request):
    return {tool["function"]["name"] for tool in request.body.get("tools", ())}


def shown(host):
    return host.records("tool", name="delegate")[-1]["display"]["agents"][0]


def statuses(host):
    child = shown(host)["sessionId"]
    host.open(child)
    return [call["status"] for call in host.records("tool", sessionId=child)]


def test_an_agent_has_its_prompt_model_tools_and_skills_and_hosts_show_its_name(host, model, folder, workspace):
    agent(folder / "team", more="tools: Read, Grep, Glob\nmodel: mock/small\nskills: [style]\ncolor: red")
    skill(workspace / ".claude/skills", "style", body="Tabs only.")
    model.on("Go").calls("Task", description="Check", prompt="Work", subagent_type="Reviewer").says("Done.")
    model.on("Work").calls("shell", command="touch made").says("Fine.")
    host.new_session(mode="full")
    assert host.run("Go")["status"] == "completed"
    assert "delegate tool:\n- reviewer: Reviews code." in system(model) and "Look hard." not in system(model)
    child = of_child(model)
    assert child.body["model"] == "small" and tools_of(child) == {"read_file", "search_text", "find_files"}
    assert "Look hard." in child.contents("system")[0] and "Tabs only." in child.contents("system")[0]
    assert not (workspace / "made").exists() and not problems(host)
    assert (shown(host)["name"], shown(host)["title"]) == ("reviewer", "reviewer: Check")
    assert host.only("tool")["title"] == "Delegate: Reviewer: Check"
    assert "agents" in [part["kind"] for part in host.request("session.context", sessionId=host.session_id)["parts"]]
    by_model = json.dumps(host.request("usage.query", groupBy=["model"]))
    assert "mock/small" in by_model and "mock/scripted" in by_model


EXAMPLES = [
    'description: Reviews code. Examples:\\n<example>\\nContext: A PR.\\nuser: "Look"\\n</example>',
    'description: Reviews code. Examples:\n\n<example>\nContext: A PR.\nuser: "Look"\nmodel: x\n</example>\n',
    'description: Reviews code.\nExamples:\n<example>\n  Context: A PR.\n  user: "Look"\n</example>',
    'description: |\n  Reviews code. Examples:\n  <example>\n  Context: A PR.\n  user: "Look"\n  </example>',
]


def test_descriptions_that_are_not_yaml_are_read_and_lose_no_later_key(host, model, folder):
    for number, description in enumerate(EXAMPLES):
        text = f"\ufeff---\nname: a{number}\n{description}\ntools:\n  - Read\n---\nBody\n"
        put(folder / f"{number}.md", text.replace("\n", "\r\n"))
    put(folder / "README.md", "Our agents.")
    for number in range(len(EXAMPLES)):
        delegates(model, f"a{number}").says("Fine.")
        host.run("Go")
        assert f'- a{number}: Reviews code. Examples: <example> Context: A PR. user: "Look"' in system(model)
        assert tools_of(of_child(model)) == {"read_file"}
    assert not problems(host)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tools: Reed, Grepp", "Reed, Grepp"),
        ("tools: {write: false}", "list of names"),
        ("tools Read", "line 4"),
        ("  tools: Read", "inside its description"),
        ("tool: Read", "`tool`"),
        ("tools: Bash(git diff", "names no tool"),
        ("disallowedTools: SendMessage, Wrte", "`Wrte`"),
        ("tools: Read, Write\ndisallowedTool: Write", "`disallowedtool`"),
        ("maxTurns: many", "maxTurns"),
        ("permissionMode: readonly", "readonly"),
    ],
)
def test_a_limit_that_cannot_be_read_never_leaves_all_tools(host, model, folder, home, line, cause):
    agent(folder, more=line)
    agent(home.path / "agents")
    delegates(model)
    host.run("Go")
    assert host.only("tool")["status"] == "failed" and len(model.requests) == 2
    assert cause in problems(host) and cause in model.last.results[0] and "- reviewer" not in system(model)


def test_an_unknown_tool_or_agent_is_named(host, model, folder):
    agent(folder, more="tools: Read Teleport mcp__absent\nmemory: user\nskills: gone\nmodel: openai/gpt-6")
    delegates(model).says("Fine.")
    host.run("Go")
    assert tools_of(of_child(model)) == {"read_file"} and of_child(model).body["model"] == "scripted"
    for words in "`Teleport`", "`memory`", "skill gone", "mcp__absent", "not set up":
        assert words in problems(host)
    delegates(model, "nobody")
    host.run("Go")
    assert "The sub-agents are: reviewer, general-purpose, Explore, Plan." in model.last.results[-1]


def test_patterns_hold_even_in_full_mode(host, model, folder, workspace):
    agent(folder, more="tools: Bash(echo a:*), Bash(true), Write(/docs/**)\nmodel: haiku")
    child = delegates(model).calls("shell", command="cd . && echo a b; true")
    others = "echo b", "echo a; touch x", "echo a > x", "echo a $(touch x)", "bash -c 'touch x'", "$X a", "PATH=. true"
    for command in others:
        child.calls("shell", command=command)
    child.calls("write_file", path="x", content="").calls("write_file", path="docs/a.md", content="a").says("Fine.")
    host.new_session(mode="full")
    host.run("Go")
    assert "only for: `echo a *`, `true`" in of_child(model).results[1]
    assert statuses(host) == ["succeeded", *["denied"] * 8, "succeeded"] and not (workspace / "x").exists()


def test_a_patch_is_no_way_around_a_disallowed_tool(host, model, folder, workspace):
    agent(folder, more="disallowedTools: Write, Bash\nmaxTurns: 2")
    patch = "*** Begin Patch\n*** Add File: x\n+x\n*** End Patch"
    delegates(model).calls("apply_patch", patch=patch).calls("list_files")
    host.new_session(mode="full")
    host.run("Go")
    offered = tools_of(of_child(model))
    assert {"edit_file", "list_files"} <= offered and not {"shell", "write_file"} & offered
    assert "incomplete (max_rounds)" in model.last.results[0] and statuses(host) == ["denied", "succeeded"]


@pytest.mark.parametrize(
    ("mode", "name", "more"),
    [
        ("plan", "reviewer", "permissionMode: bypassPermissions\ntools: Write, Bash\nisolation: worktree"),
        ("full", "reviewer", "permissionMode: plan"),
        ("ask", "reviewer", "permissionMode: dontAsk"),
        ("full", "Explore", ""),
        ("full", "Plan", ""),
        ("plan", "general-purpose", ""),
    ],
)
def test_the_stricter_of_the_parents_and_the_agents_rights_holds(host, model, folder, workspace, mode, name, more):
    agent(folder, more=more)
    delegates(model, name).calls("write_file", path="x", content="").calls("shell", command="touch x").says("No.")
    host.new_session(mode=mode)
    host.run("Go")
    assert shown(host)["status"] == "completed" and statuses(host)[1] == "denied" and not (workspace / "x").exists()


def test_an_empty_list_gives_no_tools(host, model, folder):
    agent(folder, more="tools: []")
    delegates(model).says("Fine.")
    host.new_session(mode="full")
    host.run("Go")
    assert not tools_of(of_child(model)) and "`tools` is empty" in problems(host)


def test_an_agent_gets_no_tool_that_its_parent_lacks(host, model, folder):
    agent(folder, more="tools: Read, Bash")
    delegates(model).says("Fine.")
    host.new_session(tools=["delegate", "read_file"])
    host.run("Go")
    assert tools_of(of_child(model)) == {"read_file"}


def test_the_user_asks_for_an_agent_with_an_at_sign(host, model, folder, workspace):
    agent(folder)
    agent(folder, "docs")
    (workspace / "docs").mkdir()
    for text, asks in [
        ("Ask @agent-reviewer.", True),
        ("请@reviewer看一下", True),
        ('@"reviewer (agent)" look', True),
        ("Mail me@reviewer, read @docs and @reviewer/x, ask @agent-nobody", False),
    ]:
        model.says("Ok.")
        assert host.run(text)["text"] == text
        assert model.last.prompt == text + asks * (
            '\n\n[The user asks for the sub-agent reviewer. Call delegate with agent="reviewer".]'
        )
    assert "@agent-nobody" in problems(host)


def test_an_isolated_agent_keeps_its_patterns_in_its_worktree(host, model, folder, workspace):
    agent(folder, more="isolation: worktree\ntools: Write(/docs/**)")
    commit(workspace, {"a": "a"})
    delegates(model).calls("write_file", path="docs/a", content="").calls("write_file", path="b", content="").says("Ok")
    host.new_session(mode="full")
    host.run("Go")
    assert shown(host)["branch"] and statuses(host) == ["succeeded", "denied"] and not (workspace / "docs").exists()


def test_a_resumed_parent_and_a_fork_of_the_child_keep_what_they_had_and_it_replays(
    cli, model, spawn_host, folder, tmp_path
):
    host = spawn_host(args=["--record", str(tmp_path / "tape")])
    file = agent(folder, more="tools: Read")
    model.calls("Agent", prompt="Work", subagent_type="reviewer").says("Done.")
    model.on("Work").says("Fine.")
    host.run("Ask @agent-reviewer")
    parent, child, first = host.session_id, shown(host)["sessionId"], system(model)
    host.stop()
    file.unlink()
    replayed = cli("replay", tmp_path / "tape")
    assert replayed.code == 0, replayed.stdout

    host = spawn_host()
    agent(folder, "tester", description="Runs tests.")
    model.says("Ok.").says("Ok.")
    host.open(parent)
    host.run("More", sessionId=parent)
    assert system(model) == first and b"tester: Runs tests." in model.last.raw
    fork = host.request("session.fork", sessionId=child)["sessionId"]
    host.open(fork)
    host.run("More", sessionId=fork)
    assert tools_of(model.last) == {"read_file"} and "Look hard." in system(model)


def test_the_users_hooks_guard_a_plugins_agent(host, model, home, workspace):
    root = home.path / "plugins/kit"
    put(root / ".claude-plugin/plugin.json", '{"name": "kit"}')
    agent(root / "agents", more="tools: Write", body="See ${CLAUDE_PLUGIN_ROOT}/notes.")
    guard = {"matcher": "Write", "hooks": [{"type": "command", "command": "echo Not now >&2; exit 2"}]}
    put(home.path / "hooks.json", json.dumps({"hooks": {"PreToolUse": [guard]}}))
    delegates(model).calls("write_file", path="x", content="").says("No.")
    host.new_session(mode="full")
    host.run("Go")
    assert shown(host)["name"] == "kit:reviewer" and f"See {root}/notes." in of_child(model).contents("system")[0]
    assert "Not now" in of_child(model).results[0] and not (workspace / "x").exists()


def test_hooks_match_the_call_by_claudes_name_and_the_end_by_the_agents(host, model, home, folder, workspace):
    def logs(matcher):
        return {"matcher": matcher, "hooks": [{"type": "command", "command": f"echo {matcher} >> log"}]}

    agent(folder)
    hooks = {"PreToolUse": [logs("Task")], "SubagentStop": [logs("reviewer"), logs("Explore")]}
    put(home.path / "hooks.json", json.dumps({"hooks": hooks}))
    delegates(model).says("Fine.")
    host.new_session(mode="full")
    host.run("Go")
    assert (workspace / "log").read_text().split() == ["Task", "reviewer"]


@pytest.mark.parametrize("more", ["tools: mcp__工具", "disallowedTools: mcp__other, Bash"])
def test_an_agent_gets_only_the_servers_that_it_may_have(host, model, folder, more):
    agent(folder, more=more)
    delegates(model).calls("mcp__other__echo", text="x").says("Fine.")
    host.new_session(mode="full", mcpServers={"工具": plain("a"), "other": plain("b")})
    host.run("Go")
    ours = {name for name in tools_of(model.last) if name.startswith("mcp__") and "other" not in name}
    assert ours and {name for name in tools_of(of_child(model)) if name.startswith("mcp__")} == ours
    assert statuses(host) == ["failed"] and not problems(host)


def test_the_list_of_files_says_what_became_of_each(host, folder, workspace):
    agent(workspace / ".yuuki/agents")
    agent(folder)
    agent(folder, "partial", "color: red")
    agent(folder, "broken", "tools: Reed")
    listed = host.request("setup.list", workspace=str(workspace))["files"]
    found = {x["path"].removeprefix(f"{workspace}/"): f"{x['state']} {x['detail']}" for x in listed}
    assert found[".yuuki/agents/reviewer.md"] == "on_demand []"
    for name, state, why in (
        ("reviewer", "left_out", "same"),
        ("partial", "partly", "color"),
        ("broken", "left", "Reed"),
    ):
        assert (said := found[f".claude/agents/{name}.md"]).startswith(state) and why in said


def test_the_users_claude_folder_counts_only_without_yuuki_home(spawn_host, model, home, tmp_path):
    agent(tmp_path / "claude/agents", "mine")
    put(home.user / ".config/yuuki/config.toml", home.config.read_text())
    for env, listed in ({}, False), ({"YUUKI_HOME": None, "XDG_CONFIG_HOME": str(home.user / ".config")}, True):
        model.says("Ok.")
        spawn_host(env={"CLAUDE_CONFIG_DIR": str(tmp_path / "claude"), **env}).run("Hi")
        assert ("- mine:" in system(model)) == listed


def test_a_link_out_of_the_repository_is_not_read(host, model, folder, tmp_path):
    folder.mkdir(parents=True)
    (folder / "far.md").symlink_to(agent(tmp_path / "elsewhere", "far", description="Made-up secret."))
    model.says("Ok.")
    host.run("Hi")
    assert "link out of" in problems(host) and b"Made-up" not in model.last.raw


def test_a_plugins_server_is_disallowed_by_claude_codes_name_for_it(host, home, model, folder):
    home.set(mcp_servers={"notes": plain("a")})
    agent(folder, more="disallowedTools: mcp__plugin_office_notes")
    delegates(model).says("Looked.")
    host.run("Go")
    assert any(name.startswith("mcp__notes__") for name in tools_of(model.last))
    assert not any(name.startswith("mcp__") for name in tools_of(of_child(model)))
