"""Whatever a provider sends, a reader gives a typed failure or an answer that can be stored."""

import json
import re
from functools import cache
from types import SimpleNamespace

import msgspec
import pytest

from tests.fuzz.mutating import chunks, dumps, fuzz, mutate_bytes, mutate_json
from tests.support.recordings import OWN
from tests.support.wires.bedrock import frame
from yuuki_runtime.protocol import codec
from yuuki_runtime.providers.failures import provider_failure
from yuuki_runtime.providers.model import Answer, ModelError
from yuuki_runtime.providers.wires import anthropic, bedrock, gemini, openai_chat, openai_responses
from yuuki_runtime.providers.wires.base import MALFORMED
from yuuki_runtime.providers.wires.event_streams import EventStream, FrameStream

WIRES = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
}
ENDING = re.compile(
    rb'"(stop_reason|stopReason|finish_reason|finishReason|blockReason)"\s*:\s*"[^"]'
    rb'|\[DONE\]|"message_stop"|"response\.(completed|incomplete|failed|done)"'
)


def events_of(wire, body):
    """Each event's headers and data."""
    if wire != "bedrock":
        return [({}, data) for data in EventStream().feed(body + b"\n\n")]
    frames = FrameStream()
    frames.add(body)
    return list(iter(frames.take, None))


def framed(wire, events):
    return b"".join(frame(*event) if wire == "bedrock" else b"data: %b\n\n" % event[1] for event in events)


@cache
def samples(wire):
    """The streams as events, and the bodies that are no streams."""
    paths = [path for path in sorted((OWN / wire).iterdir()) if ".expect" not in path.name]
    streams = [events_of(wire, path.read_bytes()) for path in paths if path.suffix != ".json"]
    return streams, [path.read_bytes() for path in paths if path.suffix == ".json"]


def mutated_events(random, wire):
    streams, _ = samples(wire)
    events = list(random.choice(streams))
    for _ in range(random.randint(1, 3)):
        place = random.randrange(len(events))
        headers, data = events[place]
        match random.randrange(6):
            case 0:
                events.insert(place, random.choice(random.choice(streams)))
            case 1 if len(events) > 1:
                del events[place]
            case 2:
                events[place] = headers, mutate_bytes(random, data)
            case _ if data.startswith(b"{") and any(events[place] in stream for stream in streams):
                events[place] = headers, dumps(mutate_json(random, json.loads(data)))
    return events


def parts_kept(block):
    kept = block.get("opaque", {})
    return kept.get("details", [kept])


def outcome(wire, pieces=(), whole=None):
    """An answer as it would be stored, or the code of its failure."""
    answer = Answer(SimpleNamespace(stream=lambda field, text: None))
    reader, code = WIRES[wire].reader(answer), None
    try:
        if whole is not None:
            reader.whole(whole)
        for piece in pieces:
            reader.feed(piece)
        reader.end()
    except ModelError as error:
        code = error.code
    except MALFORMED:
        assert whole is not None
        code = "provider_error"
    blocks = msgspec.to_builtins([draft.block() for draft in answer.drafts])
    assert all(codec.is_shallow(part) for block in blocks for part in parts_kept(block))
    counts = [answer.cache_written, *(msgspec.to_builtins(answer.usage) or {}).values()]
    assert all(0 <= count < 2**53 for count in counts if count is not None), counts
    return code or (codec.encode(blocks), answer.finish, answer.usage)


@pytest.mark.parametrize("wire", WIRES)
@fuzz(10)
def test_a_mutated_stream_is_a_typed_failure_or_an_answer_with_an_ending(wire, random):
    for _ in range(25):
        body = framed(wire, mutated_events(random, wire))
        if random.random() < 0.2:
            body = mutate_bytes(random, body)
        if random.random() < 0.2:
            body = body[: random.randint(0, len(body))]
        result = outcome(wire, [body])
        assert isinstance(result, str) or ENDING.search(body), body
        assert outcome(wire, chunks(random, body)) == result, body


@pytest.mark.parametrize("wire", WIRES)
@fuzz(4)
def test_a_mutated_body_is_a_typed_failure_or_an_answer(wire, random):
    for _ in range(25):
        body = dumps(mutate_json(random, json.loads(random.choice(samples(wire)[1]))))
        assert outcome(wire, whole=body)
        date = mutate_bytes(random, b"Fri, 31 Dec 2027 23:59:59 GMT", [b"9" * 20, b"-", b"0"]).decode("latin-1")
        assert provider_failure(body, random.choice([None, 400, 429, 500]), {"retry-after": date}).code


@fuzz(10)
def test_events_are_the_same_wherever_the_bytes_are_split(random):
    words = [
        b"data:",
        b"data: x",
        b"\r",
        b"\n",
        b"\r\n",
        b":",
        b"event: y",
        b"error:z",
        b"\xef\xbb\xbf",
        b"\xff",
        b"\f",
    ]
    for _ in range(50):
        body = b"".join(random.choices(words, k=20))
        whole, split = EventStream(), EventStream()
        found = [event for piece in chunks(random, body) for event in split.feed(piece)]
        assert found + split.end() == whole.feed(body) + whole.end(), body


@fuzz(10)
def test_damaged_headers_under_a_right_checksum_are_a_typed_failure(random):
    for _ in range(50):
        headers = b"\x05:date\x08" + bytes(8) + b"\x01a\x07\x00\x02hi\x01b\x06\x00\x01x\x01c\x00"
        body = frame({}, b"{}", other_headers=mutate_bytes(random, headers))
        assert outcome("bedrock", [body]) in ("provider_error", "stream_cut")
