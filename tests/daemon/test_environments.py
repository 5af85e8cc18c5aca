"""Each host's runs have its directory and its variables, whoever started the daemon."""

import shutil

import pytest

from tests.hooks.defining import hooks, write
from tests.mcp.helpers import call, plain
from tests.support import steps

KEYS = "sk-first-0123456789abcdef", "sk-second-0123456789abcdef"


def printed(host, name, **fields):
    run_id = host.request("tool.call", name="shell", input={"command": f"echo ${name}"}, **fields)["runId"]
    host.ending(run_id)
    return host.only("tool", runId=run_id)["output"].strip()


def test_commands_get_the_variables_of_the_host_that_asked(spawn_host):
    first, second = spawn_host(env={"WHO": "甲", "ONLY": "first"}), spawn_host(env={"WHO": "乙=2"})
    session_id = first.new_session(mode="full")
    assert printed(first, "WHO") == "甲"
    assert printed(second, "WHO$ONLY", sessionId=session_id) == "乙=2"


def test_a_host_without_variables_goes_on_with_those_of_the_session(raw, spawn_host):
    local = spawn_host(env={"WHO": "local"})
    session_id = local.new_session(mode="full")
    raw().request("tool.call", sessionId=session_id, name="shell", input={"command": "echo $WHO"})
    assert local.until("tool", status="succeeded")["output"].strip() == "local"


def test_each_run_uses_its_own_hosts_key_even_from_the_queue(spawn_host, home, model):
    home.provider("mock", api_key_env="MOCK_KEY")
    first, second, keyless = (spawn_host(env={"MOCK_KEY": key}) for key in (*KEYS, None))
    gate = model.holds(steps.text("One"))
    model.says(f"It is {KEYS[0]}")
    first.submit("First")
    queued = second.submit("Second", sessionId=first.session_id)
    gate.release()
    second.ending(queued)
    assert [request.headers["Authorization"] for request in model.requests] == [f"Bearer {key}" for key in KEYS]
    assert KEYS[0] not in str(second.lines)
    assert keyless.run("Third")["error"]["code"] == "missing_key"


def test_a_hosts_proxy_is_used_though_another_started_the_daemon(spawn_host, daemon, home):
    daemon("start")
    home.provider("mock", base_url="http://model.invalid/v1")
    error = spawn_host(env={"HTTP_PROXY": "nonsense://"}).run("Hi")["error"]
    assert error["code"] == "proxy" and "HTTP_PROXY" in error["message"]


def test_relative_paths_start_where_the_host_is(cli, daemon, workspace):
    daemon("start")
    (workspace / "项目" / "src").mkdir(parents=True)
    finished = cli("connect", input='{"op":"session.new","workspace":"src"}\n', cwd=workspace / "项目")
    assert finished.view.only("session")["workspace"] == str(workspace / "项目" / "src")


def test_hosts_from_the_dock_do_not_share_a_login_shell(spawn_host, home, workspace):
    (home.user / ".bash_profile").write_text("export DERIVED=for-$STAGE\n")
    home.env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
    write(home.path / "hooks.json", hooks(PreToolUse="echo $STAGE$ONLY_A$DERIVED > hook"))
    first, second = spawn_host(env={"STAGE": "a", "ONLY_A": "x"}), spawn_host(env={"STAGE": "b"})
    for host, expected in (first, "axfor-a"), (second, "bfor-b"):
        host.new_session(mode="full", mcpServers={"s": plain("s")})
        assert printed(host, "STAGE$ONLY_A$DERIVED") == (workspace / "hook").read_text().strip() == expected
        assert call(host, "mcp__s__env", name="DERIVED")["output"] == expected[-5:]


@pytest.mark.cold_start
def test_nothing_of_the_host_that_happened_to_start_the_daemon_reaches_another(spawn_host, daemon, home, tmp_path):
    (home.user / ".bash_profile").write_text("export FROM_PROFILE=yes\n")
    home.env["SHELL"] = "/bin/bash"
    (temp := tmp_path / "only-a").mkdir()
    write(home.path / "hooks.json", hooks(PreToolUse="touch hooked"))
    own = {"STAGE": "only-a", "TMPDIR": str(temp), "LD_LIBRARY_PATH": "/only-a", "PATH": "/only-a:/usr/bin:/bin"}
    starter = spawn_host(env=own)
    starter.new_session(mode="full")
    assert printed(starter, "STAGE") == "only-a"
    shutil.rmtree(temp)
    daemon("start", "--http", "0")
    phone = spawn_host(transport="http")
    phone.new_session(mode="full")
    output = call(phone, "shell", command="env")["output"]
    assert "FROM_PROFILE=yes" in output and "only-a" not in output
    assert not phone.records("notice", kind="hook")


def test_a_daemon_that_is_started_on_purpose_keeps_its_variables(spawn_host, daemon, home):
    home.env["STAGE"] = "chosen"
    daemon("start", "--http", "0")
    phone = spawn_host(transport="http")
    phone.new_session(mode="full")
    assert printed(phone, "STAGE") == "chosen"


@pytest.mark.cold_start
def test_a_phone_gets_the_key_of_the_login_shell_and_its_commands_do_not(spawn_host, daemon, home, model):
    home.provider("mock", api_key_env="MOCK_KEY")
    write(home.user / ".bash_profile", f"export MOCK_KEY={KEYS[0]}\n")
    home.env["SHELL"] = "/bin/bash"
    spawn_host(env={"MOCK_KEY": KEYS[1]}).request("daemon.listen", address="0")
    phone = spawn_host(transport="http")
    phone.new_session(mode="full")
    model.says("Hello")
    assert phone.run("Hi")["status"] == "completed"
    assert KEYS[0] in str(model.last.headers)
    assert printed(phone, "{#MOCK_KEY}") == "0"


@pytest.mark.cold_start
def test_a_phone_without_the_terminals_key_is_told_so_and_gets_no_local_model(spawn_host, home, model, tmp_path):
    write(tmp_path / "extra/mistralrs.py", "")
    home.env["PYTHONPATH"] += f":{tmp_path / 'extra'}"
    home.set(model=None, providers={"deepseek": {"base_url": model.url}})
    terminal = spawn_host(env={"DEEPSEEK_API_KEY": KEYS[0]})
    terminal.request("daemon.listen", address="0")
    phone = spawn_host(transport="http")

    def model_of_new_session(host):
        return host.only("session", id=host.new_session())["model"]

    assert model_of_new_session(phone).startswith("local/")
    assert model_of_new_session(terminal) == model_of_new_session(phone) == "deepseek/deepseek-flash"
    error = phone.run("Hi")["error"]
    assert error["code"] == "missing_key" and "yuuki key set deepseek" in error["message"]
