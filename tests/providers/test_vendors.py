"""Each vendor gets its own dialect of OpenAI's wires, and every such request fits the openai SDK's types."""

import json
from typing import get_args

import pytest

from tests.support import steps
from tests.support.recordings import OWN
from tests.support.typed import validation_error
from tests.support.wires.openai_responses import message, stream
from tests.tools.test_images import save
from yuuki_runtime.config.settings import Reasoning, Settings
from yuuki_runtime.providers.catalogue import CATALOGUE, resolve

THINKS, STOPS = {"thinking": {"type": "enabled"}}, {"thinking": {"type": "disabled"}}
KEEPS = {"thinking": {"type": "enabled", "clear_thinking": False}, "tool_stream": True}
SUMMARY = {"summary": "auto"}
ENCRYPTED = {"include": ["reasoning.encrypted_content"]}
# The model, the level, and all that the request says beyond what every one does, with a limit of 99.
DIALECTS = [
    ("deepseek/deepseek-flash", None, {"max_tokens": 99}),
    ("deepseek/deepseek-flash", "off", {"max_tokens": 99, **STOPS}),
    ("deepseek/deepseek-flash", "medium", {"max_tokens": 99, "reasoning_effort": "high", **THINKS}),
    ("openai/gpt-6-luna", None, {"max_output_tokens": 99, "reasoning": {"summary": "auto"}, **ENCRYPTED}),
    ("openai/gpt-6-luna", "off", {"max_output_tokens": 99, "reasoning": {"effort": "none"}, **ENCRYPTED}),
    ("openai/gpt-6.2-sol", "off", {"max_output_tokens": 99, "reasoning": {"effort": "low"} | SUMMARY, **ENCRYPTED}),
    ("openai/gpt-5.5", "max", {"max_output_tokens": 99, "reasoning": {"effort": "xhigh"} | SUMMARY, **ENCRYPTED}),
    ("openai/o3", "max", {"max_output_tokens": 99, "reasoning": {"effort": "high"} | SUMMARY, **ENCRYPTED}),
    ("openai/gpt-4o", "high", {"max_output_tokens": 99}),
    ("dashscope/qwen4-max", "off", {"max_tokens": 99, "enable_thinking": False, "preserve_thinking": True}),
    ("zhipu/glm-5.3", "off", {"max_tokens": 99, "reasoning_effort": "low", **KEEPS}),
    ("zhipu/glm-4.7", "off", {"max_tokens": 99, **KEEPS, **STOPS}),
    ("openrouter/x/y", "max", {"max_tokens": 99, "reasoning": {"effort": "xhigh"}}),
    ("xai/grok-4.7", "max", {"max_completion_tokens": 99, "reasoning_effort": "high"}),
    ("groq/openai/gpt-oss-120b", "off", {"max_tokens": 99, "reasoning_effort": "low"}),
    ("ollama/any", "off", {"max_tokens": 99, "reasoning_effort": "none"}),
    ("vllm/any", "low", {"max_tokens": 99, "chat_template_kwargs": {"enable_thinking": True, "thinking": True}}),
]
USUAL = {"model", "stream", "stream_options", "tools", "messages", "input", "instructions", "store", "prompt_cache_key"}


@pytest.fixture(autouse=True)
def vendors(home, model):
    model.validates = True
    for name, provider in CATALOGUE.items():
        home.provider(name, base_url=model.url, max_output_tokens=99, prices={"input": 0, "output": 0})
        if provider.api_key_env:
            home.env[provider.api_key_env] = f"made-up-key-of-{name}"
    # Otherwise Ollama is asked for it first.
    home.provider("ollama", base_url=model.url, max_output_tokens=99, context_window=64_000)


def test_each_vendor_gets_its_own_key_switch_and_limit(home, host, model):
    for name, level, expected in DIALECTS:
        provider = CATALOGUE[name.partition("/")[0]]
        home.set(reasoning=level)
        model.answers(provider.wire, "Hello")
        host.new_session(model=name)
        assert host.run("Hi")["status"] == "completed", name
        assert {field: value for field, value in model.last.body.items() if field not in USUAL} == expected, name
        assert model.last.headers["Authorization"] == (
            provider.api_key_env and f"Bearer made-up-key-of-{provider.name}"
        )


def test_every_level_of_every_dialect_fits_the_sdks_types(model):
    from tests.support.model import Request as Sent
    from yuuki_runtime.protocol.conversation import ToolSpec, UserTurn
    from yuuki_runtime.providers.model import Request
    from yuuki_runtime.providers.wires import openai_chat, openai_responses

    for name in *(f"{name}/{entry.default_model}" for name, entry in CATALOGUE.items()), "groq/qwen/x":
        for level in get_args(Reasoning):
            provider, own_name = resolve(name, Settings(reasoning=level), "")
            for wire in openai_chat, openai_responses:
                request = Request("Be brief.", [ToolSpec("add", "Adds.", {})], [UserTurn(text="Hi")], {}, "s1")
                path, raw = wire.request(provider, own_name, request)
                sent = Sent(path, None, raw, json.loads(raw))
                sent.wire.validate(sent)


def test_the_check_against_the_sdk_sees_a_mistake_at_any_depth():
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    def problem(**part):
        body = {"stream": True, "input": [{"role": "user", "content": [{"type": "input_text", **part}]}]}
        return validation_error(body, ResponseCreateParamsStreaming)

    assert not problem(text="Hi")
    assert problem() and problem(text=1) and problem(text="Hi", colour="red") and problem(text="Hi", type="text")
    assert validation_error({"stream": True, "tools": [{"type": "function"}]}, ResponseCreateParamsStreaming)


def test_every_price_list_exists():
    from genai_prices.data import providers

    assert {entry.price_list for entry in CATALOGUE.values()} <= {None, *(provider.id for provider in providers)}


def test_claude_on_openrouter_gets_cache_markers_that_move_on_and_the_cost_is_the_reported_one(home, host, model):
    home.provider("openrouter", prices=None)
    charged = steps.USAGE | {"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}
    model.responds(steps.call("list_files"), steps.finish(usage=charged))
    model.responds(steps.text("Empty."), steps.finish(usage=charged | {"is_byok": True}))
    host.new_session(model="openrouter/anthropic/claude-haiku-4.5")
    assert host.run('Look at ,{"role":"user"}')["usage"]["cost"] == 2.5
    marked = [[one["role"] for one in sent.messages if "cache_control" in str(one)] for sent in model.requests]
    assert marked == [["system", "user"], ["system", "tool"]]


def test_responses_returns_its_items_in_order_under_the_sessions_cache_key(host, model, workspace):
    save(workspace / "shot.png", (8, 8))
    model.replays((OWN / "openai-responses/own-reasoning-text-call.sse").read_bytes())
    model.replays(
        stream({"type": "function_call", "call_id": "b", "name": "read_file", "arguments": '{"path":"shot.png"}'})
    )
    model.answers("openai-responses", "Noise.")
    session_id = host.new_session(model="openai/gpt-6-luna")
    assert host.run("Go", attachments=["shot.png"])["status"] == "completed"
    prompt, reasoning, text, call, *_, images = model.last.body["input"]
    assert (reasoning["id"], text["id"], text["phase"], call["id"]) == ("rs_1", "msg_1", "commentary", "fc_1")
    assert prompt["content"][1] == images["content"][1]
    assert prompt["content"][1]["image_url"].startswith("data:image/png;base64,")
    assert {request.body["prompt_cache_key"] for request in model.requests} == {session_id}
    first, second, third = (request.raw.removesuffix(b"]}") for request in model.requests)
    assert third.startswith(second) and second.startswith(first)


def test_the_parts_of_a_reasoning_summary_are_paragraphs(host, model):
    added = {"type": "response.reasoning_summary_part.added", "output_index": 9}
    delta = {"type": "response.reasoning_summary_text.delta", "output_index": 9}
    events = added, delta | {"delta": "One."}, added, delta | {"delta": "Two."}
    model.replays("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode() + stream(message("So")))
    host.new_session(model="openai/gpt-6-luna")
    assert host.run("Go")["status"] == "completed"
    assert host.only("message", role="assistant")["reasoning"] == "One.\n\nTwo."


def test_reasoning_whose_answer_was_cut_off_does_not_spoil_the_session(home, host, model):
    home.set(max_retries=0)
    reasoning = {"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}
    whole = stream(reasoning, message("So", id="msg_1"), reasoning | {"id": "rs_2"})
    model.replays(whole[: whole.rindex(b"data:")]).answers("openai-responses", "Hello")
    host.new_session(model="openai/gpt-6-luna")
    assert host.run("Go")["error"]["code"] == "stream_cut"
    assert host.run("Again")["status"] == "completed"
    assert [item.get("id") for item in model.last.body["input"]] == [None, "rs_1", "msg_1", None]


def test_deepseek_on_responses_gets_reasoning_before_its_calls_and_no_message_between_them(home, host, model):
    home.provider("deepseek", wire="openai-responses")
    model.demands_reasoning = True
    call = {"type": "function_call", "name": "list_files", "arguments": "{}"}
    model.replays(stream(call | {"call_id": "a"}, message("And again."), call | {"call_id": "b"}))
    model.answers("openai-responses", "Empty.")
    host.new_session(model="deepseek/deepseek-flash")
    assert host.run("Look")["status"] == "completed"
    assert not {"include", "prompt_cache_key"} & model.last.body.keys()


def test_a_chatgpt_plan_gets_no_limit_and_its_tools_in_a_namespace():
    from yuuki_runtime.config.settings import ProviderSettings
    from yuuki_runtime.protocol.conversation import AssistantTurn, Call, ToolSpec, UserTurn
    from yuuki_runtime.providers.model import Request
    from yuuki_runtime.providers.wires import openai_responses

    settings = Settings(providers={"chatgpt": ProviderSettings(max_output_tokens=99)})
    turns = [UserTurn(text="Hi"), AssistantTurn(model="other/model", blocks=[Call(id="a", name="add", arguments="")])]
    request = Request("Be brief.", [ToolSpec("add", "Adds.", {})], turns, {})
    body = json.loads(openai_responses.request(*resolve("chatgpt/gpt-6-luna", settings, ""), request)[1])
    (group,) = body["tools"]
    assert "max_output_tokens" not in body
    assert (group["type"], group["name"]) == ("namespace", body["input"][-1]["namespace"])
