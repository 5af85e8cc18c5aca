"""A wrong setting names its file, its key and the remedy; a project's settings can only tighten."""

import pytest

MISTAKES = [
    (b"max_round = 5", ["`max_round`", "`max_rounds`"]),
    (b'mode = "reckless"', ["mode", '"plan", "ask", "auto", "full"']),
    (b'model = "scripted"', ["model", "provider/model"]),
    (b"max_rounds = 0", ["max_rounds", "1 or more"]),
    (b'max_retries = "many"', ["max_retries", "whole number"]),
    (b'[providers.lab]\nbase_url = "localhost"', ["providers.lab.base_url", "https://"]),
    (b'[providers.lab]\nwire = "morse"', ["providers.lab.wire", "openai-chat"]),
    (b'model = "lab/x"\n[providers.lab]\ncontext_window = 1', ["providers.lab.base_url", "missing"]),
    (b'[providers.lab]\napi_key_env = "sk-made-up"', ["providers.lab.api_key_env", "not the key"]),
    (b'[providers.lab]\napi_key = "sk-made-up"', ["providers.lab.api_key", "api_key_env"]),
    ("\nmode = “ask”".encode(), ["line 2", "straight quotes"]),
    ('mode = "ask"'.encode("utf-16"), ["UTF-8"]),
]


@pytest.fixture
def project_settings(workspace):
    (workspace / ".yuuki").mkdir()
    return workspace / ".yuuki" / "config.toml"


def test_each_mistake_is_explained_and_mending_the_file_needs_no_restart(home, host, model):
    for text, hints in MISTAKES:
        home.config.write_bytes(text)
        error = host.refused("run.start", text="Hi")
        assert error["code"] == "bad_settings", text
        assert all(hint in error["message"] for hint in [str(home.config), *hints]), error["message"]
        assert "sk-made-up" not in error["message"]
    home.set()
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"


def test_a_file_with_a_byte_order_mark_and_crlf_endings_is_read(home, host):
    home.set(mode="plan")
    home.config.write_bytes(b"\xef\xbb\xbf" + home.config.read_bytes().replace(b"\n", b"\r\n"))
    host.new_session()
    assert host.only("session")["mode"] == "plan"


def test_a_mistake_in_a_projects_file_names_that_file(host, project_settings):
    project_settings.write_text("max_rounds = true")
    message = host.refused("session.new")["message"]
    assert str(project_settings) in message and "max_rounds" in message


def test_a_project_can_tighten_the_mode_and_the_limits(home, host, model, project_settings):
    home.set(mode="full")
    project_settings.write_text('mode = "plan"\nmax_rounds = 1')
    model.calls("list_files", path=".")
    assert host.run("Look")["reason"] == "max_rounds"
    assert host.only("session")["mode"] == "plan"


def test_a_project_cannot_loosen_anything_or_redirect_the_model(home, host, model, project_settings):
    home.set(max_rounds=1)
    project_settings.write_text(
        f'mode = "full"\nmax_rounds = 9\nmodel = "mock/theirs"\n[providers.mock]\nbase_url = "{model.url}/theirs"'
    )
    model.calls("list_files", path=".")
    assert host.run("Look")["reason"] == "max_rounds"
    assert host.only("session")["mode"] == "ask"
    assert (model.last.path, model.last.body["model"]) == ("/v1/chat/completions", "scripted")
    assert "providers" in host.only("notice", kind="settings")["text"]


def test_nothing_is_written_outside_yuukis_home(home, host, model, workspace):
    model.says("Hello")
    host.run("Hi")
    host.stop()
    assert not [*home.user.iterdir(), *workspace.iterdir()]
