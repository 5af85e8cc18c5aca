"""Stands in for the engine, with the shapes and error texts of mistralrs 0.9.5."""

import os
import signal
from types import SimpleNamespace

from script import note, scripted

if scripted("not_installed"):
    raise ModuleNotFoundError("No module named 'mistralrs'")

ChatCompletionRequest = SimpleNamespace
Which = SimpleNamespace(Plain=SimpleNamespace)


def _chunk(text, finish=None, usage=None):
    delta = SimpleNamespace(content=text, reasoning_content=None)
    return SimpleNamespace(choices=[SimpleNamespace(delta=delta, finish_reason=finish)], usage=usage)


class Runner:
    def __init__(self, which, in_situ_quant, token_source):
        print("the engine's own log", flush=True)
        note("loads", folder=which.model_id, files=sorted(os.listdir(which.model_id)), env=dict(os.environ))
        if scripted("load") == "hang":
            signal.pause()
        if scripted("load") == "die":
            os.kill(os.getpid(), signal.SIGKILL)

    def max_sequence_length(self):
        return 8192

    def send_chat_completion_request(self, request):
        reply = scripted("replies")[note("chats", messages=request.messages)]
        if reply.get("then") == "overflow":
            raise ValueError("Prompt sequence length is greater than 8192, perhaps consider using `truncate_sequence`?")
        yield from map(_chunk, reply["pieces"])
        if reply.get("then") == "hang":
            signal.pause()
        if reply.get("then") == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        tokens = reply.get("tokens", 100)
        usage = tokens and SimpleNamespace(prompt_tokens=tokens, completion_tokens=5, prompt_tokens_details=None)
        yield _chunk("", reply.get("finish", "stop"), usage)
