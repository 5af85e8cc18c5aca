"""Which model a session gets, and which key goes with it."""

import pytest

KEY = "made-up-key-0123456789"


@pytest.fixture
def no_model_named(home, model):
    home.set(model=None)
    home.provider("deepseek", base_url=model.url)


def test_a_providers_key_makes_it_the_default_and_the_session_says_so(home, no_model_named, host, model):
    home.env["DEEPSEEK_API_KEY"] = KEY
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"
    assert host.only("session")["model"] == "deepseek/deepseek-flash"
    assert "deepseek/deepseek-flash" in host.only("notice", kind="model")["text"]
    assert (model.last.body["model"], model.last.headers["Authorization"]) == ("deepseek-flash", f"Bearer {KEY}")


def test_a_session_whose_key_has_gone_does_not_fall_back_to_another_model(home, no_model_named, host, model):
    home.env["DEEPSEEK_API_KEY"] = KEY
    model.says("Hello")
    host.run("Hi")
    del home.env["DEEPSEEK_API_KEY"]
    home.set(model="mock/scripted")
    host.restart()
    error = host.run("Again")["error"]
    assert error["code"] == "missing_key"
    assert "DEEPSEEK_API_KEY" in error["message"]
    assert len(model.requests) == 1


def test_with_no_model_at_all_the_error_lists_the_ways_to_get_one(no_model_named, home, cli):
    home.hide("mistralrs")
    finished = cli("run", "Hi")
    assert (finished.code, finished.stdout) == (2, "")
    assert all(way in finished.stderr for way in ("DEEPSEEK_API_KEY", "base_url", "[local]"))


def test_a_named_model_wins_and_gets_no_other_providers_key(home, host, model):
    home.env["DEEPSEEK_API_KEY"] = KEY
    model.says("Hello")
    host.new_session(model="mock/vendor/name:tag")
    host.run("Hi")
    assert model.last.body["model"] == "vendor/name:tag"
    assert "Authorization" not in model.last.headers


def test_an_unknown_provider_is_refused_with_the_known_ones(host):
    error = host.refused("session.new", model="nowhere/model")
    assert error["code"] == "unknown_provider"
    assert "mock" in error["message"] and "deepseek" in error["message"]


def test_a_key_that_a_server_quotes_back_is_neither_shown_nor_stored(home, host, model):
    home.provider("mock", api_key_env="MOCK_KEY")
    home.env["MOCK_KEY"] = KEY
    model.fails(401, f"The key {KEY} is wrong.")
    assert host.run("Hi")["error"]["code"] == "auth"
    host.stop()
    assert KEY not in str(host.lines)
    assert not [path for path in home.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
