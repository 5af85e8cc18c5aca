"""Setting, listing and deleting keys on a machine without a keyring."""

import stat

from tests.keys.conftest import KEY, OTHER, assert_nowhere, sent_key, status


def test_a_stored_key_is_private_and_a_running_process_follows_its_changes(home, host, model, cli):
    assert host.run("Hi")["error"]["code"] == "missing_key"
    assert "vault" in cli("key", "set", "mock", input=f"\ufeff {KEY}\r\n").stdout
    assert sent_key(host, model) == KEY
    assert cli("key", "set", "mock", input=OTHER).code == 0
    assert sent_key(host, model) == OTHER
    assert ["mock", "vault"] in [line.split() for line in cli("key", "list").stdout.splitlines()]
    assert cli("key", "delete", "mock").code == 0
    assert host.run("Hi")["error"]["code"] == "missing_key"
    assert {stat.S_IMODE((home.path / name).stat().st_mode) for name in ("keys.vault", "vault.key")} == {0o600}


def test_the_host_goes_before_the_environment_and_that_before_storage(home, host, model):
    home.env["MOCK_KEY"] = OTHER
    assert host.request("key.set", provider="mock", key=KEY)["inEnvironment"]
    assert sent_key(host, model) == KEY
    host.restart()
    assert (status(host)["source"], status(host)["stored"], sent_key(host, model)) == ("environment", "vault", OTHER)
    assert_nowhere(KEY, host, model, home)


def test_a_stored_key_chooses_the_default_model_and_is_redacted_from_the_very_first_prompt(home, host, model, cli):
    home.set(model=None)
    home.hide("mistralrs")
    home.provider("deepseek", base_url=model.url)
    terminal = cli.on_terminal("key", "set", "deepseek")
    terminal.expect("not shown")
    terminal.type(KEY + "\n")
    assert terminal.wait() == 0 and KEY not in terminal.output
    assert "its key is in the vault" in cli("doctor").stdout
    model.says("Hello")
    assert host.run(f"{'Why does this one not work? ' * 2}密钥{KEY}.")["status"] == "completed"
    assert model.last.headers["Authorization"] == f"Bearer {KEY}"
    assert_nowhere(KEY, host, model, home)


def test_processes_that_store_at_once_lose_no_key(home, spawn_host, model):
    hosts = {name: spawn_host() for name in ("one", "two", "three")}
    for name in hosts:
        home.provider(name, base_url=model.url)
    sent = [(host, host.send("key.set", provider=name, key=f"key-{name}")) for name, host in hosts.items()]
    assert {host.answer(command)["type"] for host, command in sent} == {"reply"}
    reader = spawn_host()
    for name in hosts:
        reader.new_session(model=f"{name}/scripted")
        assert sent_key(reader, model) == f"key-{name}"


def test_a_damaged_vault_is_reported_and_never_replaced(home, host):
    host.request("key.set", provider="mock", key=KEY)
    host.restart()
    vault = home.path / "keys.vault"
    whole = vault.read_bytes()
    vault.write_bytes(whole[:-20])
    assert "damaged" in host.run("Hi")["error"]["message"]
    for content, word in (b"", "damaged"), (whole.replace(b"vault 1", b"vault 2"), "newer"):
        vault.write_bytes(content)
        assert word in host.refused("key.set", provider="mock", key=OTHER)["message"]
        assert vault.read_bytes() == content


def test_a_mistake_is_refused_without_echoing_the_key(home, host, model, cli):
    assert host.refused("key.set", provider=KEY, key="mock")["code"] == "unknown_provider"
    for key in " \n", f"{KEY}\n{KEY}", f"Bearer {KEY}", f"“{KEY}”":
        assert host.refused("key.set", provider="mock", key=key)["code"] == "invalid_command"
    assert status(host)["source"] is None
    for arguments in ["set", "mock", KEY], ["set", KEY]:
        finished = cli("key", *arguments)
        assert finished.code == 2 and KEY not in finished.stderr
    assert_nowhere(KEY, host, model, home)


def test_a_key_is_taken_out_of_its_quotes_and_its_assignment(host, model):
    for given, key in (f'"{KEY}"', KEY), (f"A_KEY={OTHER}", OTHER), (f"export A='{KEY}'\n", KEY), ("QUJD==", "QUJD=="):
        host.request("key.set", provider="mock", key=given, persist=False)
        assert sent_key(host, model) == key


def test_a_refused_key_is_traced_to_where_it_came_from(home, host, model):
    for persist, origin in (True, "the vault"), (False, "the host"):
        host.request("key.set", provider="mock", key=KEY, persist=persist)
        model.fails(401)
        message = host.run("Hi")["error"]["message"]
        assert f"came from {origin}" in message and "MOCK_KEY" not in message


def test_doctor_refuses_the_keys_that_a_run_refuses(home, host, model, cli):
    def both_say(words):
        run, doctor = cli("run", "Hi"), cli("doctor")
        said = next(line for line in doctor.stdout.splitlines() if line.split()[1:2] == ["model"])
        level, _, text = said.split(maxsplit=2)
        assert (level, doctor.code) == ("problem", 1) and words in text and text in run.stderr

    home.set(model="deepseek/scripted")
    host.request("key.set", provider="deepseek", key=KEY)
    home.provider("deepseek", base_url=model.url)
    both_say("stored for https://api.deepseek.com")
    home.env["DEEPSEEK_API_KEY"] = "made-up-密钥-0123456789"
    both_say("characters that no key has")
    home.env["DEEPSEEK_API_KEY"] = OTHER
    assert "DEEPSEEK_API_KEY is set" in cli("doctor").stdout
