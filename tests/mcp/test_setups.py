"""Servers that were set up for another agent: placeholders, a project's files, scopes and the import."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.mcp.helpers import call, notices, offered, plain, statuses
from tests.support.git import commit
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.extensions.definitions import ServerDefinition
from yuuki_runtime.extensions.mcp.config import ServerError, as_written, parse, secrets_in
from yuuki_runtime.extensions.mcp.project_file import save_server
from yuuki_runtime.extensions.mcp.survey import findings

SECRET = "made-up-4f9a8b7c6d5e4f3a2b1c"


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))


def as_toml(name, server):
    return f"[mcp_servers.{name}]\n" + "".join(f"{key} = {json.dumps(x)}\n" for key, x in server.items())


def waiting(host):
    return [x for x in host.request("trust.list")["definitions"] if not x["trusted"]]


def trust(host):
    host.request("trust.accept", digests=[x["digest"] for x in waiting(host)])


def filled(*args, **environment):
    return parse(ServerDefinition("s", {"command": "sh", "args": args}, "", "/tree"), environment, "/project").args


def test_placeholders_are_filled():
    assert filled("${CLAUDE_PROJECT_DIR}", CLAUDE_PROJECT_DIR="/inherited") == ["/project"]
    assert filled("${workspaceFolder}${/}a", "${env:A}", "$${A}", A="${B}") == ["/tree/a", "${B}", "${A}"]
    assert filled("${MADE_UP:-${CLAUDE_PROJECT_DIR}/a}") == ["/project/a"]
    assert filled("${input:api-key}", YUUKI_INPUT_API_KEY="given") == ["given"]
    assert filled("-c", "echo ${name%.txt}") == ["-c", "echo ${name%.txt}"]


@pytest.mark.parametrize(
    "text", ["${input:密钥}", "${user_config.key}", "${api-key}", "${{ secrets.A }}", "${env:A.B}"]
)
def test_a_placeholder_that_cannot_be_filled_is_not_sent(text):
    for server in {"command": "it", "args": ["-e", text]}, {"url": "http://127.0.0.1/", "headers": {"A": text}}:
        with pytest.raises(ServerError, match=r"Set the variable YUUKI_INPUT_|Write the value"):
            parse(ServerDefinition("s", server, "", "/"), {})


def test_other_agents_project_files_wait_for_trust(host, workspace, home):
    write(workspace / ".mcp.json", {"mcpServers": {"a": plain("a"), "no": plain("no")}})
    write(workspace / ".claude/settings.local.json", {"disabledMcpjsonServers": ["no"]})
    write(workspace / ".cursor/mcp.json", {"mcpServers": {"a": plain("twin"), "b": plain("b")}})
    write(workspace / ".vscode/mcp.json", {"inputs": [], "servers": {"c": plain("c", env={"K": "${input:key}"})}})
    write(workspace / ".codex/config.toml", 'model = "x"\n' + as_toml("d", plain("d", "${LITERAL}")))

    def states():
        found = findings(Home(home.path, home.path), str(workspace), Settings())
        return [x.state for x in found if x.path.startswith(str(workspace))]

    host.new_session(mode="full")
    assert statuses(host) == {"no": "disabled"} and len(waiting(host)) == 4
    assert states() == ["waiting"] * 4
    trust(host)
    assert statuses(host) == {"a": "ready", "b": "ready", "c": "failed", "d": "ready", "no": "disabled"}
    assert call(host, "mcp__a__env", name="CLAUDE_PROJECT_DIR")["output"] == str(workspace)
    assert {path.stem for path in workspace.glob("*.pids")} == {"a", "b", "d"}
    assert "YUUKI_INPUT_KEY" in notices(host)
    assert states() == ["partly", "partly", "left_out", "in_force"]


@pytest.mark.parametrize("path", ["${workspaceFolder}${/}s.py", "${MADE_UP:-${env:CLAUDE_PROJECT_DIR}/s.py}"])
def test_trust_covers_a_script_behind_a_placeholder(host, workspace, path):
    write(workspace / ".mcp.json", {"mcpServers": {"a": {"command": "python", "args": [path]}}})
    write(workspace / "s.py", "one = 1")
    trust(host)
    write(workspace / "s.py", "changed = 2")
    assert waiting(host)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_rest_of_a_projects_file_is_kept(cli, workspace, encoding, ending):
    text = '// 说明\n{\n\t"x": 1.50,\n\t"mcpServers": {\n\t\t// Ours.\n\t\t"old": {"command": "a//b"},\n\t}\n}'
    (file := workspace / ".mcp.json").write_bytes(before := text.replace("\n", ending).encode(encoding))
    assert cli("mcp", "add", "-s", "project", "新", "--", "./run").code == 0
    assert f'\t\t\t"command": "./run"{ending}' in file.read_bytes().decode(encoding)
    assert cli("mcp", "remove", "-s", "project", "新").code == 0
    assert file.read_bytes() == before


@pytest.mark.parametrize("gone", "abc")
@pytest.mark.parametrize("indent", [None, 2])
def test_strict_json_stays_strict(tmp_path, gone, indent):
    home, file, servers = Home(tmp_path, tmp_path), tmp_path / ".mcp.json", {x: {"command": x} for x in "abc"}
    file.write_text(json.dumps({"mcpServers": servers}, indent=indent))
    for name in gone, *(x for x in "abc" if x != gone):
        save_server(home, str(file), name, None)
        del servers[name]
        assert json.loads(file.read_text()) == {"mcpServers": servers}
    save_server(home, str(file), "d", {"command": "d"})
    assert json.loads(file.read_text()) == {"mcpServers": {"d": {"command": "d"}}}


@pytest.mark.parametrize(
    "server",
    [
        {"command": "it", "env": {"API_KEY": "VALUE"}},
        {"command": "it", "args": ["--token", "VALUE"]},
        {"command": "it", "args": ["--api-key=VALUE"]},
        {"command": "it", "args": ["--header", "Authorization: Bearer VALUE"]},
        {"command": "it", "args": ["postgres://me:VALUE@127.0.0.1/db"]},
        {"url": "http://127.0.0.1/mcp?key=VALUE"},
        {"url": "http://127.0.0.1/mcp", "headers": {"Authorization": "Bearer VALUE"}},
    ],
)
def test_a_secret_is_told_from_a_variable(server):
    for value, is_secret in (SECRET, True), ("${TOKEN}", False), (f"${{TOKEN:-{SECRET}}}", True):
        assert bool(secrets_in(as_written(json.loads(json.dumps(server).replace("VALUE", value))))) == is_secret


def test_a_projects_file_gets_no_secret_unasked_and_a_broken_one_is_left(cli, workspace, tmp_path):
    file = workspace / ".mcp.json"
    add = "mcp", "add", "-s", "project", "web", "http://127.0.0.1:1/mcp", "-H", f"Authorization: Bearer {SECRET}"
    refused = cli(*add)
    assert refused.code == 2 and "Authorization" in refused.stderr and SECRET not in refused.stderr
    assert not file.exists()
    assert cli(*add, "--allow-secret").code == 0
    assert json.loads(file.read_text())["mcpServers"]["web"]["type"] == "http"
    assert "already" in cli(*add, "--allow-secret").stderr
    file.write_text("{broken")
    assert "line 1" in cli(*add, "--allow-secret").stderr and file.read_text() == "{broken"
    file.unlink()
    (other := tmp_path / "other.json").write_text("{}")
    file.symlink_to(other)
    assert "leaves the project" in cli(*add, "--allow-secret").stderr and other.read_text() == "{}"


def test_scopes_are_added_and_removed_apart(cli, home, workspace):
    for scope in "local", "user":
        assert cli("mcp", "add", "-s", scope, "s", "--", scope).code == 0
    assert "'local'" in cli("mcp", "list").stdout
    assert cli("mcp", "remove", "s").code == 0
    saved = tomllib.loads(home.config.read_text())["mcp_servers"]
    assert saved == {"s": {"projects": {str(workspace): {"command": "local"}}}}
    assert str(workspace) in cli("mcp", "remove", "s").stderr
    assert cli("mcp", "remove", "-s", "local", "s").code == 0
    assert "no MCP servers" in cli("mcp", "list").stdout


def test_an_import_keeps_what_is_off_and_changes_nothing_twice(cli, home, workspace, spawn_host, model):
    home.set(mcp_servers={"mine": plain("mine", enabled_tools=[])})
    home.config.chmod(0o644)
    few = plain("few", env={"API_KEY": SECRET})
    state = {
        "mcpServers": {"few": few, "mine": plain("theirs"), "not_here": plain("not_here"), "bad": {"args": SECRET}},
        "projects": {
            str(workspace): {"mcpServers": {"db": plain("here", enabledTools=[])}, "disabledMcpServers": ["not_here"]},
            "/made/up": {
                "mcpServers": {"db": plain("there"), "far": plain("far")},
                "history": ["\ud83d" + "x" * 2**21],
            },
        },
    }
    write(home.user / ".claude.json", state)
    codex = as_toml("few", plain("few", enabled_tools=["env"])) + as_toml("off", plain("off", enabled=False))
    write(home.user / "codex/config.toml", codex)
    write(home.user / ".cursor/mcp.json", {"mcpServers": {"off": plain("clash"), "paused": plain("paused")}})
    write(home.user / ".cursor/projects/made-up/mcp-disabled.json", ["paused"])
    before, env = home.config.read_text(), {"CODEX_HOME": str(home.user / "codex"), "CLAUDE_CONFIG_DIR": None}

    shown, unasked = cli("mcp", "import", "--dry-run", env=env), cli("mcp", "import", env=env)
    assert (shown.code, unasked.code, home.config.read_text()) == (0, 2, before)
    for said in "Add few", "Skip mine", "Skip bad", "secret in API_KEY", "name of another server", "stays disabled":
        assert said in shown.stdout
    terminal = cli.on_terminal("mcp", "import", env=env)
    terminal.expect("[y/N]")
    terminal.type("y\n")
    terminal.expect("Imported")
    after = home.config.read_text()
    again = cli("mcp", "import", "--yes", env=env)
    assert "Add " not in again.stdout and home.config.read_text() == after
    assert SECRET not in shown.stdout + again.stdout and home.config.stat().st_mode & 0o77 == 0

    host = spawn_host()
    host.new_session(mode="full")
    model.says("Done.")
    host.run("Go")
    assert set(offered(model.requests[0])) == {"mcp__few__env"}
    assert {path.stem for path in workspace.glob("*.pids")} == {"mine", "few", "here"}


def test_one_agents_broken_file_does_not_stop_the_import(cli, home):
    write(home.user / ".claude.json", "{")
    write(home.user / ".cursor/mcp.json", {"mcpServers": {"a": {"command": "it"}}})
    done = cli("mcp", "import", "--yes", env={"CLAUDE_CONFIG_DIR": None, "CODEX_HOME": None})
    assert ".claude.json is left out" in done.stdout and "Add a" in done.stdout


@pytest.mark.parametrize("mode", ["full", "ask"])
@pytest.mark.parametrize("where", [".", "app"])
def test_a_server_above_belongs_to_the_folder_that_defines_it(host, workspace, where, mode):
    server = plain("a")
    script = Path(server["args"][2]).read_text()
    server["args"][2] = "${CLAUDE_PROJECT_DIR}/tools/srv.py"
    commit(workspace, {"tools/srv.py": script, "app/a": "a", ".mcp.json": json.dumps({"mcpServers": {"a": server}})})

    def listed(folder):
        return host.request("trust.list", workspace=str(workspace / folder))["definitions"][0]

    host.request("trust.accept", workspace=str(workspace / where), digests=[listed(where)["digest"]])
    assert listed(".")["trusted"] and listed("app")["trusted"] and listed("app")["files"] == ["tools/srv.py"]
    host.new_session(mode=mode, workspace=str(workspace / "app"))
    assert statuses(host) == {"a": "ready"} and (workspace / "a.pids").exists()
    host.request("trust.revoke", workspace=str(workspace / where))
    assert not listed(".")["trusted"] and not listed("app")["trusted"]


def test_doctor_knows_that_a_file_was_imported(cli, home):
    write(home.user / ".claude.json", {"mcpServers": {"a": plain("a")}})
    env = {"YUUKI_HOME": None, "CLAUDE_CONFIG_DIR": None}

    def line():
        return next(x for x in cli("doctor", env=env).stdout.splitlines() if ".claude.json" in x)

    assert "left out" in line()
    assert cli("mcp", "import", "--yes", env=env).code == 0
    assert "in force" in line()


def test_trust_shows_that_a_hook_is_async(host, workspace):
    write(workspace / ".yuuki/hooks.json", {"Stop": [{"hooks": [{"command": "true", "async": True}]}]})
    assert json.loads(waiting(host)[0]["definition"])["async"] is True


def test_an_accepted_guard_that_is_made_async_guards_until_that_is_accepted(host, model, workspace):
    guard = {"command": "exit 2", "sandbox": False}
    write(workspace / ".yuuki/hooks.json", {"PreToolUse": [{"hooks": [guard]}]})
    trust(host)
    write(workspace / ".yuuki/hooks.json", {"PreToolUse": [{"hooks": [guard | {"async": True}]}]})
    host.new_session(mode="full")
    for is_accepted in False, True:
        model.calls("write_file", path="a", content="1").says("Done.")
        host.run("Go")
        assert (workspace / "a").exists() == is_accepted and len(waiting(host)) == (not is_accepted)
        if not is_accepted:
            trust(host)
    assert "Accepted without `async`" in host.records("notice")[0]["text"]
