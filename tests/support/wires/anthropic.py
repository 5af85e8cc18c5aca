"""Anthropic's side of Messages."""

import json

from tests.support import dialogues, steps
from tests.support.dialogues import Message, Thought, Use
from tests.support.typed import validation_error

PATH = r"/messages$"


def _of(blocks, kind):
    return [block for block in blocks if block["type"] == kind]


def prompt(body):
    return [b["text"] for m in body["messages"] if m["role"] == "user" for b in _of(m["content"], "text")][-1]


def event(kind, **fields):
    return f"event: {kind}\n".encode() + steps.event({"type": kind, **fields})


def block(index, content):
    """Its events, of which the last closes it."""
    if isinstance(content, Thought):
        start = {"type": "thinking", "thinking": "", "signature": ""}
        deltas = [("thinking", "thinking", content.text), ("signature", "signature", content.signature)]
    elif isinstance(content, Use):
        start = {"type": "tool_use", "id": content.id, "name": content.name, "input": {}}
        source = json.dumps(content.arguments)
        deltas = [("input_json", "partial_json", half) for half in (source[:3], source[3:])]
    else:
        start, deltas = {"type": "text", "text": ""}, [("text", "text", content)]
    return [
        event("content_block_start", index=index, content_block=start),
        *(event("content_block_delta", index=index, delta={"type": f"{k}_delta", f: v}) for k, f, v in deltas),
        event("content_block_stop", index=index),
    ]


def answer(*contents):
    blocks = b"".join(part for numbered in enumerate(contents) for part in block(*numbered))
    ending = event("message_delta", delta={"stop_reason": "end_turn"}) + event("message_stop")
    return event("message_start", message={"content": []}) + blocks + ending


def validate(request):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    problem = validation_error(request.body, MessageCreateParamsStreaming)
    assert not problem, problem


def _message(message):
    blocks = message["content"]
    results = _of(blocks, "tool_result")
    texts = [b["text"] for b in _of([*blocks, *(b for result in results for b in result["content"])], "text")]
    calls = [(b["id"], b["name"]) for b in _of(blocks, "tool_use")]
    return Message(message["role"] == "user", texts, calls, [b["tool_use_id"] for b in results], len(blocks))


def objection(request, model):
    body = request.body
    if not request.headers["anthropic-version"]:
        return "anthropic-version is missing"
    if not 1024 <= body.get("thinking", {}).get("budget_tokens", 1024) < max(body["max_tokens"], 1025):
        return "the thinking budget is out of range"
    for blocks in (message["content"] for message in body["messages"]):
        if blocks and "thinking" in blocks[-1]["type"]:
            return "a message ends in thinking"
        if "claude" in body["model"] and not all(b["signature"] for b in _of(blocks, "thinking")):
            return "a thinking block is unsigned"
    return dialogues.objection([_message(message) for message in body["messages"]])
