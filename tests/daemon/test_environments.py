"""Each host's runs have its directory and its variables, whoever started the daemon."""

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
