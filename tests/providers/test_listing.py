"""`model.list` and `yuuki models`."""

import json
from urllib.parse import parse_qs, urlsplit

from yuuki_runtime.config.settings import ProviderSettings, Settings
from yuuki_runtime.providers.catalogue import find_provider

KEY = "made-up-key-0123456789"
# A wire's pages, the cursor that the last request must carry, and the models and windows that they hold.
LISTS = {
    "openai-chat": ([{"data": [{"id": "b", "context_length": 9}, {"id": "a"}]}], None, {"a": None, "b": 9}),
    "openai-responses": (
        [{"models": [{"slug": "a", "visibility": "list", "context_window": 9}, {"slug": "b", "visibility": "hide"}]}],
        None,
        {"a": 9},
    ),
    "anthropic": (
        [
            {"data": [{"id": "a", "max_input_tokens": 9}], "has_more": True, "last_id": "a+"},
            {"data": [{"id": "b"}, {"id": "c", "lifecycle": "retired"}]},
        ],
        "after_id",
        {"a": 9, "b": None},
    ),
    "gemini": (
        [
            {"models": [{"name": "models/a", "inputTokenLimit": 9}], "nextPageToken": "a+"},
            {"models": [{"name": "models/b", "supportedGenerationMethods": ["embedContent"]}]},
        ],
        "pageToken",
        {"a": 9},
    ),
    "bedrock": (
        [
            {"modelSummaries": [{"modelId": "a", "inferenceTypesSupported": ["ON_DEMAND"]}, {"modelId": "b"}]},
            {"inferenceProfileSummaries": [{"inferenceProfileId": "us.painter"}], "nextToken": "a+"},
            {"inferenceProfileSummaries": [{"inferenceProfileId": "us.b"}]},
        ],
        "nextToken",
        {"a": None, "us.b": None},
    ),
}


def serve(model, *pages):
    for page in pages:
        model.replays(json.dumps(page).encode(), content_type="application/json")


def test_every_wire_lists_its_models_from_all_pages(home, host, model):
    home.env["LAB_KEY"] = KEY
    for wire, (pages, cursor, expected) in LISTS.items():
        home.provider(f"lab-{wire}", wire=wire, base_url=model.url, api_key_env="LAB_KEY")
        serve(model, *pages)
        listed = host.request("model.list", provider=f"lab-{wire}")["models"]
        assert [(one["id"], one["contextWindow"]) for one in listed] == list(expected.items())
        assert KEY in str(model.last.headers)
        assert not cursor or parse_qs(urlsplit(model.last.path).query)[cursor] == ["a+"]


def test_a_slow_provider_holds_up_no_other_command_and_is_given_up_on(home, host, model):
    gate = model.holds()
    waiting = host.send("model.list", provider="mock")
    gate.wait_reached()
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"
    assert not host.seen("reply", id=waiting) and not host.seen("error", id=waiting)
    gate.release()
    assert host.answer(waiting)["code"] == "provider_error"
    home.set(idle_timeout=0.1)
    model.holds(keep_alive=True)
    assert host.refused("model.list", provider="mock")["code"] == "idle_timeout"


def test_a_list_that_cannot_be_had_says_why(home, host, model):
    home.provider("mock", wire="gemini", api_key_env="LAB_KEY")
    home.provider("openai", base_url=model.url)
    home.env["LAB_KEY"] = KEY
    assert host.refused("model.list", provider="nowhere")["code"] == "unknown_provider"
    assert host.refused("model.list", provider="openai")["code"] == "missing_key"
    model.fails(401, f"{KEY} is wrong.")
    failure = host.refused("model.list", provider="mock")
    assert failure["code"] == "auth" and "is wrong" in failure["message"] and KEY not in failure["message"]
    model.fails(404)
    assert "no list of models" in host.refused("model.list", provider="mock")["message"]
    serve(model, {"models": [{"name": f"{number}{'x' * 200}"} for number in range(6000)]})
    assert host.request("model.list", provider="mock")["more"]
    serve(model, *[{"nextPageToken": "again"}] * 50)
    assert "50 pages" in host.refused("model.list", provider="mock")["message"]


def test_the_command_lists_providers_without_the_network_and_models_as_a_session_names_them(cli, model):
    rows = [line.split() for line in cli("models").stdout.splitlines()]
    assert rows[1] == ["deepseek", "openai-chat", "DEEPSEEK_API_KEY", "deepseek-flash", "DeepSeek"]
    assert ["mock", "openai-chat"] in rows and not model.requests
    serve(model, {"data": [{"id": "a\x1b[2J", "max_model_len": 4096}]})
    shown = cli("models", "mock").stdout
    assert shown.startswith("mock/a") and "4,096 tokens" in shown and "\x1b" not in shown


def test_bedrocks_addresses_follow_its_region(monkeypatch, tmp_path):
    def addresses(**stated):
        provider = find_provider("bedrock", Settings(providers={"bedrock": ProviderSettings(**stated)}), "")
        return provider.base_url, provider.listing_url

    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert addresses() == ("https://bedrock-runtime.eu-west-1.amazonaws.com", "https://bedrock.eu-west-1.amazonaws.com")
    assert all("ap-south-1" in address for address in addresses(region="ap-south-1"))
    assert addresses(base_url="http://127.0.0.1:1") == ("http://127.0.0.1:1", None)
    monkeypatch.setenv("AWS_REGION", "example.invalid/")
    assert "invalid" not in addresses()[0]
    (tmp_path / "config").write_text("[default]\nregion = eu-north-1\n[profile work]\nregion = eu-central-1\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_DEFAULT_REGION", raising=False)
    for profile, region in ("default", "eu-north-1"), ("work", "eu-central-1"), ("other", "us-east-1"):
        monkeypatch.setenv("AWS_PROFILE", profile)
        assert region in addresses()[0]
