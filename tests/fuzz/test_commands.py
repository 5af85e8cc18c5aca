"""A real runtime answers every line once, and never with `internal`."""

import json
import re
from collections import defaultdict

from tests.fuzz.commands import generate, is_confined
from tests.fuzz.mutating import dumps, fuzz, mutate_bytes, mutate_json
from tests.fuzz.peer import Peer
from yuuki_runtime.protocol.events import Error
from yuuki_runtime.protocol.parsing import parse_command


def mutated_line(random, known):
    command = generate(random, known)
    if command["op"] == "session.import" and known["export"]:
        lines = known["export"][-1].splitlines()
        place = random.randrange(len(lines))
        lines[place] = dumps(mutate_json(random, json.loads(lines[place]))).decode()
        command = {"op": "session.import", "text": "\n".join(lines), "workspace": "."}
    line = dumps(mutate_json(random, command) if random.random() < 0.25 else command)
    return (mutate_bytes(random, line) if random.random() < 0.1 else line).replace(b"\n", b"")


def learn(known, line):
    result = line.get("result", {})
    if "seq" in line:
        for name in f"{line['type']}Id", "recordId":
            known[name].append(line["id"])
    elif (result.get("text") or "").startswith("{") and "bytes" in result:
        known["export"].append(result["text"])


def test_each_mutated_command_gets_one_answer(home, workspace, model):
    # It has no key, so every run fails before its first request.
    home.provider("deepseek", base_url=model.url)
    home.set(model="deepseek/any")
    (workspace / "sub").mkdir()
    (workspace / "note.txt").write_text("note")
    (workspace / "loop").symlink_to("loop")
    known, faults = defaultdict(list), {}

    @fuzz(8)
    def talk(random):
        for line in (mutated_line(random, known) for _ in range(50)):
            # How deep is too deep depends on the stack, so the fence must not count on a refusal for that.
            shallow = re.sub(rb"\[{200,}\]{200,}", b"[]", line)
            parsed = parse_command(shallow)
            if not line.strip() or b"[" * 100 in shallow or not (isinstance(parsed, Error) or is_confined(parsed)):
                continue
            peer.send(line)
            while (answer := peer.receive())["type"] not in ("reply", "error"):
                learn(known, answer)
                if (answer.get("error") or {}).get("code") == "internal":
                    faults.setdefault(answer["error"]["message"][:80], line[:500])
            learn(known, answer)
            if answer.get("code") == "internal" or (answer["id"] != parsed.id and b"[" * 100 not in line):
                faults.setdefault(answer.get("message", "")[:80], line[:500])

    with Peer(home, workspace, "serve") as peer:
        talk()
        assert [line for line in peer.finish() if line["type"] in ("reply", "error")] == []
    assert not faults, "\n".join(map(str, faults.items()))
