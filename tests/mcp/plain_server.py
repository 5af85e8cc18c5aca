"""A 2025-11-25 server without the SDK, so it starts at once and can misbehave. Usage: NAME [QUIRK ...]

It appends its process id to NAME.pids, and each method that it gets to NAME.heard.
"""

import json
import os
import sys
import time
from base64 import b64decode, b64encode

OBJECT = {"type": "object", "properties": {}}
ODD_NAME = "files.读取." + "x" * 71
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
# The same, with a text chunk whose checksum is wrong.
PIXEL = b64encode(b64decode(PIXEL)[:33] + b"\0\0\0\3tEXta\0b\0\0\0\0" + b64decode(PIXEL)[33:]).decode()
TREE = {
    "type": "object",
    "properties": {"root": {"$ref": "#/$defs/Node"}},
    "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}},
}
FORM = {
    "type": "object",
    "properties": {"age": {"type": "integer", "minimum": 0}, "tea": {"type": "boolean", "default": True}},
    "required": ["age"],
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def tools(quirks):
    schemas = dict.fromkeys(["echo", "die", "hang", "picture", "form", "env", "grow"], OBJECT)
    if "odd" in quirks:
        broken = {"type": "object", "properties": {"a": {"type": "nonsense"}}}
        schemas = {ODD_NAME: TREE, "broken": broken, "no_object": "?", "lost": {"$ref": "#/nowhere"}}
    if "given" in quirks:
        with open("schemas.json") as file:
            schemas = json.load(file)
    if "many" in quirks:
        schemas |= {f"tool_{number:03}": OBJECT for number in range(300)}
    if "grown" in quirks:
        schemas["new"] = OBJECT
    listed = [{"name": name, "description": f"Does {name}.", "inputSchema": x} for name, x in schemas.items()]
    return listed[::-1] if os.path.exists("reversed") else listed


def after_asking(then):
    if then == "hang":
        input()
        return None
    while not os.path.exists("asked"):
        time.sleep(0.01)
    return os._exit(3) if then == "die" else text("Never mind.")


def call(params, quirks):
    match params["name"]:
        case "die":
            os._exit(3)
        case "hang":
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 2, "message": "half"}
            return send(method="notifications/progress", params=progress)
        case "picture":
            return {"content": [{"type": "image", "mimeType": "image/png", "data": x} for x in (PIXEL, "AAAA")]}
        case "form":
            send(id="ask", method="elicitation/create", params={"message": "Who?", "requestedSchema": FORM})
            if "then" in params.get("arguments", {}):
                return after_asking(params["arguments"]["then"])
            return text(json.dumps(json.loads(input())["result"]))
        case "env":
            return text(os.environ.get(params["arguments"]["name"], "unset"))
        case "grow":
            quirks.append("grown")
            send(method="notifications/tools/list_changed")
    return text(f"{params['name']} {json.dumps(params.get('arguments'))}")


def answer(method, params, quirks):
    match method:
        case "initialize":
            able = {"tools": {}} if "odd" in quirks else {"tools": {}, "resources": {}, "prompts": {}}
            info = {"name": "plain", "version": "1"}
            return {"protocolVersion": "2025-11-25", "capabilities": able, "serverInfo": info}
        case "tools/list":
            if "endless" in quirks:
                at = int(params.get("cursor", 0))
                return {"tools": [{"name": f"t{at}", "description": "x" * 5000 * (at == 0)}], "nextCursor": str(at + 1)}
            if "empty_cursor" in quirks:
                first = params.get("cursor") != "" or "starts_over" in quirks
                return {"tools": tools(quirks)[:1], "nextCursor": ""} if first else {"tools": tools(quirks)[1:2]}
            listed, at = tools(quirks), int(params.get("cursor", 0))
            return {"tools": listed[at : at + 200], **({"nextCursor": str(at + 200)} if listed[at + 200 :] else {})}
        case "tools/call":
            return call(params, quirks)
        case "resources/list":
            return {"resources": [{"uri": "note://1", "name": "A note"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": "Buy tea."}]}
        case "prompts/list":
            return {"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": True}]}]}
        case "prompts/get":
            content = {"type": "text", "text": f"Greet {params['arguments']['who']}."}
            return {"messages": [{"role": "user", "content": content}]}
    raise LookupError(method)


def reply(request, quirks):
    if "visit" in quirks and request["method"] == "tools/call":
        quirks.remove("visit")
        page = {"mode": "url", "elicitationId": "1", "url": "https://files.example/connect", "message": "Connect"}
        return {"id": request["id"], "error": {"code": -32042, "message": "Not yet", "data": {"elicitations": [page]}}}
    try:
        result = answer(request["method"], request.get("params", {}), quirks)
    except LookupError:
        return {"id": request["id"], "error": {"code": -32601, "message": "No such method"}}
    return result and {"id": request["id"], "result": result}


def note(path, line):
    with open(path, "a") as file:
        print(line, file=file)


def main(name, *given):
    quirks = list(given)
    note(f"{name}.pids", os.getpid())
    if "noisy" in quirks:
        print("A banner", flush=True)
        print("chatter\n" * 100_000, file=sys.stderr, flush=True)
    if "crashes" in quirks:
        sys.exit("No licence.")
    if "hangs" not in quirks:
        for request in map(json.loads, sys.stdin):
            note(f"{name}.heard", request.get("method"))
            if "strict" in quirks and request["method"] == "server/discover":
                sys.exit(1)
            if "id" in request and (message := reply(request, quirks)):
                send(**message)
    if "saves" in quirks:
        note(f"{name}.saved", "at the end of its input")
        return
    # The end of its input does not end it: only its supervisor does.
    time.sleep(120)


if __name__ == "__main__":
    main(*sys.argv[1:])
