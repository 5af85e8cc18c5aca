"""Requests stay within a provider's limits on bytes and images, and a session outlives a refusal of their size."""

import base64

import pytest

from tests.support.model import Exchange, Script
from tests.tools.test_images import save, sent_images
from yuuki_runtime.providers.catalogue import CATALOGUE

MIB = 2**20
NGINX = b"<html><head><title>413 Request Entity Too Large</title></head><body><hr>nginx</body></html>"
LEFT_OUT = "cannot be shown"


def proxy():
    return Script().replays(NGINX, status=413, content_type="text/html")


@pytest.fixture
def refusing(model, monkeypatch):
    """Makes the model give a refusal to each request that is `too_large`. Returns the list of those."""

    def refuse(too_large, refusal=proxy):
        refused, usual = [], model.response_to

        def response_to(request):
            if not too_large(request):
                return usual(request)
            refused.append(len(request.raw))
            return refusal().responses[0]

        monkeypatch.setattr(model, "response_to", response_to)
        return refused

    return refuse


def use(home, model, name):
    provider = CATALOGUE[name.partition("/")[0]]
    home.env[provider.api_key_env] = "made-up-key-0123456789"
    home.provider(provider.name, base_url=model.url, prices={"input": 0, "output": 0})
    home.set(model=name)
    return provider.wire


def pictures(workspace, count, side):
    return [save(workspace / f"{number}.png", (side, side)) for number in range(count)]


def read_each(model, count):
    for number in range(count):
        model.calls("read_file", path=f"{number}.png")
    model.says("Seen.")


def test_old_images_go_in_large_steps_before_deepseek_would_refuse(home, host, model, workspace, refusing):
    use(home, model, "deepseek/deepseek-flash")
    refused = refusing(lambda request: len(request.raw) > 48 * MIB)
    images = pictures(workspace, 15, 930)
    read_each(model, 15)
    assert host.run("Look at each")["status"] == "completed"
    assert not refused
    assert all(sent_images(request)[-1] == image for request, image in zip(model.requests[1:], images, strict=True))
    pairs = zip(model.requests, model.requests[1:], strict=False)
    changes = sum(later.messages[: len(earlier.messages)] != earlier.messages for earlier, later in pairs)
    assert changes == len(host.records("notice", kind="progress")) == 3
    shown = len(sent_images(model.last))
    assert [LEFT_OUT in result for result in model.last.results] == [True] * (15 - shown) + [False] * shown

    before = model.last.messages
    host.restart()
    model.says("Hello.")
    assert host.run("Hi")["status"] == "completed"
    assert model.last.messages[: len(before)] == before


def test_images_that_the_model_has_not_seen_get_all_the_room(home, host, model, workspace, refusing):
    use(home, model, "deepseek/deepseek-flash")
    refused = refusing(lambda request: len(request.raw) > 48 * MIB)
    images = pictures(workspace, 15, 930)
    model.says("Seen.")
    assert host.run("Compare", attachments=[f"{number}.png" for number in range(15)])["status"] == "completed"
    assert not refused and sent_images(model.last) == images[2:]
    assert "The first 2 of the 15 images" in model.last.prompt[0]["text"]


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("groq/qwen/qwen3.8-27b", 3),
        ("bedrock/global.anthropic.claude-sonnet-5-5", 20),
        ("anthropic/claude-sonnet-5-6", 100),
        ("openai/gpt-6-luna", 4),
        ("gemini/gemini-3.8-flash", 4),
    ],
)
def test_each_wire_keeps_to_its_count_of_images(home, host, model, workspace, name, most):
    wire = use(home, model, name)
    if most == 4:
        home.provider(name.partition("/")[0], max_images=most)
    step = min(most, 20)
    images = [base64.b64encode(image) for image in pictures(workspace, most + step, 4)]
    for first in range(0, len(images), step):
        model.answers(wire, "Seen.")
        run = host.run("Look", attachments=[f"{number}.png" for number in range(first, first + step)])
        assert run["status"] == "completed"
        shown = [image for image in images if image in model.last.raw]
        assert step <= len(shown) <= most and shown == images[: first + step][-len(shown) :]
    assert LEFT_OUT.encode() in model.last.raw


@pytest.mark.parametrize(
    "refusal",
    [
        proxy,
        lambda: Script().replays(b"", status=413),
        lambda: Script().fails(413, "Request exceeds the maximum size", type="request_too_large"),
        lambda: Script().fails(400, "Exceeded limit on max bytes to request body : 1048576"),
        lambda: Script().fails(400, "Request payload size exceeds the limit: 1048576 bytes."),
        lambda: Script().fails(400, "Too many images provided.  This model supports up to 6 images"),
    ],
    ids=["nginx", "blank", "anthropic", "dashscope", "gemini", "count"],
)
def test_a_lower_limit_is_found_and_remembered(host, model, workspace, refusing, refusal):
    refused = refusing(lambda request: len(request.raw) > MIB, refusal)
    images = pictures(workspace, 16, 200)
    read_each(model, 16)
    assert host.run("Look at each")["status"] == "completed"
    assert all(sent_images(request)[-1] == image for request, image in zip(model.requests[1:], images, strict=True))
    model.says("Hello.")
    assert host.run("Hi")["status"] == "completed"
    assert len(refused) == 1 and not host.records("notice", kind="compaction")


def test_one_image_that_cannot_fit_does_not_end_the_session(host, model, workspace, refusing):
    refusing(lambda request: len(request.raw) > MIB)
    save(workspace / "large.png", (700, 700))
    small = save(workspace / "small.png", (20, 20))
    model.says("I cannot see it.").says("Now I can.")
    assert host.run("Look", attachments=["large.png"])["status"] == "completed"
    assert LEFT_OUT in model.last.prompt and "does not get the oldest image" in host.only("notice")["text"]
    assert host.run("And this?", attachments=["small.png"])["status"] == "completed"
    assert sent_images(model.last) == [small]


def test_too_many_bytes_of_text_are_summarised(host, model, refusing):
    refused = refusing(lambda request: len(request.raw) > 200_000)
    for _ in range(3):
        model.says("word " * 14_000)
        host.run("Talk")
    for _ in range(6):
        model.says("Short.")
    assert host.run("Go on")["status"] == "completed"
    assert len(refused) == 1 and host.only("notice", kind="compaction")["summary"] == "Short."


def test_a_proxy_may_refuse_and_hang_up_before_it_has_read_the_request(host, model, workspace, monkeypatch):
    def post(exchange, usual=Exchange.do_POST):
        if int(exchange.headers["Content-Length"]) > 4 * MIB:
            return exchange.send_error(413)
        return usual(exchange)

    monkeypatch.setattr(Exchange, "do_POST", post)
    images = pictures(workspace, 6, 900)
    model.says("Seen.")
    assert host.run("Look", attachments=[f"{number}.png" for number in range(6)])["status"] == "completed"
    assert sent_images(model.last) == images[-1:]
