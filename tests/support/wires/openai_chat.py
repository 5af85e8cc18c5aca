"""What a strict provider refuses in a Chat request."""

import json

from tests.support import steps
from tests.support.typed import validation_error

PATH = r"/chat/completions$"
# What other vendors add to OpenAI's types, by where it may stand.
EXTENSIONS = {
    "body": {"thinking", "tool_stream", "enable_thinking", "thinking_budget", "preserve_thinking"}
    | {"reasoning", "reasoning_format", "chat_template_kwargs"},
    "messages": {"reasoning_content", "reasoning", "reasoning_details"},
    "tool_calls": {"extra_content"},
    "content": {"cache_control"},
}


def prompt(body):
    return [message["content"] for message in body["messages"] if message["role"] == "user"][-1]


def answer(text):
    return steps.chunk("stop", content=text) + steps.DONE


def validate(request):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    assert not (problem := validation_error(_standard(request.body, "body"), CompletionCreateParamsStreaming)), problem


def _standard(value, place):
    if isinstance(value, list):
        return [_standard(item, place) for item in value]
    if isinstance(value, dict) and place in EXTENSIONS:
        return {name: _standard(item, name) for name, item in value.items() if name not in EXTENSIONS[place]}
    return value


def objection(request, model):
    body, demands_reasoning = request.body, model.demands_reasoning
    unanswered = []
    for message in body["messages"]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return f"the result {message.get('tool_call_id')!r} answers no open call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        elif message["role"] == "assistant":
            if problem := _assistant_objection(message, demands_reasoning):
                return problem
            unanswered = [call["id"] for call in message.get("tool_calls") or []]
    if unanswered:
        return f"the calls {unanswered} have no result"
    return "the last message is the assistant's" if body["messages"][-1]["role"] == "assistant" else None


def _assistant_objection(message, demands_reasoning):
    calls = message.get("tool_calls") or []
    if not calls and not message.get("content"):
        return "an assistant message is empty"
    if len({call["id"] for call in calls if call["id"]}) < len(calls):
        return "calls lack an id of their own"
    for call in calls:
        if not call["function"]["name"] or not _is_object(call["function"]["arguments"]):
            return f"the call {call['id']!r} is malformed"
    if demands_reasoning and (message.get("reasoning_content") is None or message.get("content") is None):
        return "reasoning_content must be passed back, and content must not be null"
    return None


def _is_object(source):
    try:
        return isinstance(json.loads(source), dict)
    except ValueError:
        return False
