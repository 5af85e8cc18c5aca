"""A speech helper that "hears" a file's bytes as text: `helper.py FOLDER`. It transcribes once `FOLDER/go` exists."""

import json
import os
import signal
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
order = {}


def tell(kind, **fields):
    print(json.dumps({"type": f"speech.{kind}", **fields}), flush=True)


def leave(*_):
    tell("final", text="too late")
    time.sleep(0.1)
    (folder / "audio-at-exit").write_text(str(os.path.exists(order.get("path", ""))))
    os._exit(0)


signal.signal(signal.SIGTERM, leave)
(folder / "pid").write_text(str(os.getpid()))
(folder / "variables").write_text(json.dumps(dict(os.environ)))
order = json.loads(sys.stdin.readline())
if order["source"] == "microphone":
    tell("state", state="recording")
    assert json.loads(sys.stdin.readline()) == {"op": "speech.stop"}
tell("state", state="transcribing")
tell("partial", text="你好")
while not (folder / "go").exists():
    time.sleep(0.01)
heard = Path(order["path"]).read_bytes().decode("latin-1") if "path" in order else "你好，世界"
tell("final", text=heard, language=order.get("language"))
