"""What a strict provider refuses in a Responses request, and responses to script."""

import json

from tests.support import steps
from tests.support.typed import validation_error

PATH = r"/responses$"


def prompt(body):
    return [item["content"] for item in body["input"] if item.get("role") == "user"][-1]


def stream(*items, ending="completed", **response):
    """Whole items with no deltas, as some servers send them."""
    events = [{"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(items)]
    events.append({"type": f"response.{ending}", "response": {"status": ending, "output": [], **response}})
    return b"".join(map(steps.event, events))


def message(text, **fields):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **fields}


def answer(text):
    return stream(message(text))


def validate(request):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    assert not (problem := validation_error(request.body, ResponseCreateParamsStreaming)), problem


def objection(request, model):
    items, unanswered, reasoned = request.body["input"], [], False
    if request.body.get("store") is not False:
        return "the provider would keep the conversation"
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type")
        if kind == "reasoning":
            if not (item.get("encrypted_content") or item.get("content")):
                return f"the item {item.get('id')!r} is not stored here"
            if following.get("type") not in ("reasoning", "message", "function_call"):
                return "a reasoning item lacks the item that followed it"
            reasoned = True
        elif kind == "function_call":
            if item["call_id"] in unanswered or not 0 < len(item["call_id"]) <= 64:
                return "calls lack a usable id of their own"
            if not isinstance(json.loads(item["arguments"]), dict):
                return f"the call {item['call_id']!r} is malformed"
            if model.demands_reasoning and not reasoned:
                return "the reasoning_text must be passed back"
            unanswered.append(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in unanswered:
                return f"the result {item['call_id']!r} answers no open call"
            unanswered.remove(item["call_id"])
            reasoned = False
        elif unanswered and (item["role"] == "user" or model.demands_reasoning):
            break
        elif not item["content"]:
            return "a message is empty"
    if unanswered:
        return f"the calls {unanswered} have no result"
    return "the last message is the assistant's" if items[-1].get("role") == "assistant" else None
