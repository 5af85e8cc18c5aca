"""The Chat and Responses parsers give the same result however the network cuts a response."""

import json
import random
import re
from types import SimpleNamespace

import pytest

from tests.support.recordings import recordings
from tests.support.steps import pieces
from yuuki_runtime.providers.model import Answer, ModelError
from yuuki_runtime.providers.wires import openai_chat, openai_responses

WIRES = {"openai-chat": openai_chat, "openai-responses": openai_responses}
STREAMS = [one for wire in WIRES for one in recordings(wire, lambda recording: recording.streamed)]
EXHAUSTIVE_UP_TO = 10_000
# Either a finish reason or the end marker makes a response whole.
ENDING = re.compile(rb'"finish_reason": ?"\w|data: ?\[DONE\]|"type": ?"response\.(completed|incomplete)')


def parse(wire, chunks):
    answer = Answer(SimpleNamespace(stream=lambda field, text: None))
    reader = WIRES[wire].reader(answer)
    try:
        for chunk in chunks:
            reader.feed(chunk)
        reader.end()
    except ModelError:
        finish = "error"
    else:
        finish = answer.finish
    text, reasoning = (
        "".join(part for draft in answer.drafts if draft.kind == kind for part in draft.parts)
        for kind in ("text", "reasoning")
    )
    drafts = [draft.block() for draft in answer.drafts if draft.kind == "call" and finish == "stop"]
    calls = [{"name": call.name, "arguments": json.loads(call.arguments or "{}")} for call in drafts]
    usage = {name: getattr(answer.usage, name, None) for name in ("input", "output", "cached_input", "reasoning")}
    finish = "tool_calls" if calls else finish
    return {"finish": finish, "text": text, "reasoning": reasoning, "tool_calls": calls, "usage": usage}


def places(body):
    """Every place in a short body; a seeded sample in a long one, since each costs a whole parse."""
    everywhere = range(1, len(body))
    return everywhere if len(body) <= EXHAUSTIVE_UP_TO else random.Random(0).sample(everywhere, 1_000_000 // len(body))


@pytest.mark.parametrize("recording", STREAMS)
def test_a_stream_gives_its_result_wherever_it_is_split(recording):
    body, whole = recording.body, parse(recording.wire, [recording.body])
    assert whole == {name: recording.expected[name] for name in whole}
    assert parse(recording.wire, pieces(body, 1)) == whole
    for place in places(body):
        assert parse(recording.wire, [body[:place], body[place:]]) == whole, place


@pytest.mark.parametrize("recording", STREAMS)
def test_a_stream_that_is_truncated_early_is_never_an_answer(recording):
    ending = ENDING.search(recording.body)
    unfinished = recording.body[: ending.end() if ending else None]
    for place in 0, len(unfinished) - 1, *places(unfinished):
        assert parse(recording.wire, [unfinished[:place]])["finish"] == "error", place
