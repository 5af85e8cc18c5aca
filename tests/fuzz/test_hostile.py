"""What the fuzzers and oversize inputs have found. A fault of growth would show here as a test that does not end."""

import json

import msgspec
import pytest

from tests.fuzz.test_streams import framed, outcome
from tests.support.wires.bedrock import frame
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.needs import ReadPath
from yuuki_runtime.providers import model
from yuuki_runtime.providers.failures import provider_failure


def stream(wire, *events):
    return outcome(wire, [framed(wire, [({}, json.dumps(event).encode()) for event in events])])


def test_an_impossible_figure_is_not_reported_and_the_answer_stands():
    usage = {
        "prompt_tokens": 2**64,
        "completion_tokens": 3,
        "prompt_cache_hit_tokens": -1,
        "cost_in_usd_ticks": 10**400,
    }
    choice = {"delta": {"content": "Hi"}, "finish_reason": "stop"}
    blocks, _, kept = stream("openai-chat", {"choices": [choice], "usage": usage})
    assert b"Hi" in blocks and (kept.input, kept.output, kept.cached_input, kept.cost) == (None, 3, None, None)


@pytest.mark.parametrize("year", ["20207", "9" * 30])
def test_an_impossible_date_asks_for_no_wait(year):
    assert provider_failure(b"", 429, {"retry-after": f"Fri, 31 Dec {year} 23:59:59 GMT"}).retry_after is None


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        ("openai-chat", b'{"choices":[{"delta":{"tool_calls":[{"extra_content":%b}]},"finish_reason":"stop"}]}'),
        ("openai-chat", b'{"choices":[{"delta":{"reasoning_details":[{"a":%b}]},"finish_reason":"stop"}]}'),
        ("openai-responses", b'{"type":"response.failed","response":{"error":{"details":%b}}}'),
        ("gemini", b'{"error":%b}'),
    ],
)
def test_deep_json_is_a_typed_failure_at_every_depth(wire, event):
    for depth in 70, *range(880, 980):
        assert outcome(wire, [b"data: %b\n\n" % (event % (b"[" * depth + b"]" * depth))]) == "provider_error"


def test_endless_blocks_are_a_failure(monkeypatch):
    monkeypatch.setattr(model, "MAX_BLOCKS", 10)
    calls = [{"index": index} for index in range(11)]
    assert stream("openai-chat", {"choices": [{"delta": {"tool_calls": calls}}]}) == "provider_error"


def test_huge_frame_headers_are_a_failure():
    assert outcome("bedrock", [frame({}, b"{}", other_headers=b"\x01a\x00" * 50_000)]) == "provider_error"


def test_only_a_lone_half_of_a_pair_is_replaced():
    text = rb'"\\ud800 \\\ud800 \uD83D\ude00\udc00 \ud800\ud800\udc00"'
    assert codec.decode(msgspec.json.Decoder(), text) == "\\ud800 \\\ufffd 😀\ufffd \ufffd\U00010000"


@pytest.mark.parametrize(
    "command",
    [
        "a=xxxxxxxx; " + "a=$a$a; " * 20 + "cat $a",
        f"for a in {'x' * 5000}; do for b in {'$a' * 500}; do cat $b; done; done",
    ],
    ids=["doubling", "loops"],
)
def test_a_command_that_expands_without_end_is_not_followed(scene, command):
    assert scene.judge(command).decision == "ask"
    assert "too long" in scene.judge(command, deny={"command": ["git push"]}).reason


def test_long_words_are_judged_in_one_pass(scene):
    for start, filler, end in (
        ("(a;", " ", "; b"),
        ("sh -", "c", "1"),
        ("git tag -", "d", "1"),
        ("git repack -", "a", "1"),
    ):
        command = start + filler * 120_000 + end
        assert scene.judge(command).decision == "ask"
        assert scene.judge(command, "auto", sandbox=True).decision == "allow"


def test_a_rule_with_too_many_alternatives_errs_on_the_safe_side(scene):
    rule, need = {"read": [f"{scene.root}/outside/{{1..9999}}"]}, ReadPath(f"{scene.root}/outside/7")
    assert scene.policy("full", deny=rule).judge("read_file", need).decision == "deny"
    assert scene.policy(allow=rule).judge("read_file", need).decision == "ask"
