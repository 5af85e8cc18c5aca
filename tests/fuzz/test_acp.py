"""`yuuki acp` answers every request and every broken line once, and goes on."""

import json

import msgspec

from tests.fuzz.mutating import dumps, fuzz, mutate_bytes, mutate_json
from tests.fuzz.peer import Peer
from yuuki_runtime.protocol import codec

INTERNAL = -32603
# None of these names a path or a server, or a session that exists.
MESSAGES = [
    {"id": 1, "method": "initialize", "params": {"protocolVersion": 1, "clientCapabilities": {"terminal": False}}},
    {"id": "a", "method": "session/list", "params": {"cursor": "1"}},
    {"id": 2, "method": "session/prompt", "params": {"sessionId": "s", "prompt": [{"type": "text", "text": "hi"}]}},
    {"id": 3, "method": "session/set_mode", "params": {"sessionId": "s", "modeId": "ask"}},
    {"id": 4, "method": "_absent", "params": {}},
    {"method": "session/cancel", "params": {"sessionId": "s"}},
    {"method": "$/cancel_request", "params": {"requestId": 2}},
    {"id": 5, "result": {"outcome": {"outcome": "cancelled"}}},
    {"id": 6, "error": {"code": 1, "message": "No"}},
]
MARK = {"jsonrpc": "2.0", "id": "mark", "method": "_mark"}


def is_request(line):
    try:
        message = codec.decode(msgspec.json.Decoder(), line)
    except msgspec.DecodeError:
        return bool(line.strip())
    return not isinstance(message, dict) or {"id", "method"} <= message.keys()


def test_each_mutated_request_gets_one_answer(home, workspace):
    faults = {}

    @fuzz(4)
    def talk(random):
        for _ in range(50):
            line = dumps(mutate_json(random, {"jsonrpc": "2.0", **random.choice(MESSAGES)}))
            line = (mutate_bytes(random, line) if random.random() < 0.3 else line).replace(b"\n", b"")
            peer.send(line + b"\n" + json.dumps(MARK).encode())
            answers = [peer.receive()]
            while len(answers) <= is_request(line) or all(answer["id"] != "mark" for answer in answers):
                answers.append(peer.receive())
            if len(answers) > 2 or any(answer.get("error", {}).get("code") == INTERNAL for answer in answers):
                faults.setdefault(str(answers)[:300], line[:300])

    with Peer(home, workspace, "acp") as peer:
        talk()
        assert peer.finish() == []
    assert not faults, "\n".join(map(str, faults.items()))
