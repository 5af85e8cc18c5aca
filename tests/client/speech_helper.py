"""Stands in for a recogniser. In its folder, `script` may say `fail` or `silence`, and `heard` gets a file's audio."""

import json
import shutil
import sys
from pathlib import Path

COMMAND = [sys.executable, __file__]


def say(kind, **fields):
    print(json.dumps({"type": f"speech.{kind}", **fields}), flush=True)


def main(folder):
    start = json.loads(input())
    script = (folder / "script").read_text() if (folder / "script").exists() else ""
    if script == "fail":
        return say("error", code="not_permitted", message="The microphone is not permitted.")
    if start["source"] == "file":
        shutil.copy(start["path"], folder / "heard")
    else:
        say("state", state="recording")
        say("partial", text="你好 <b>so far</b>")
        input()
    say("state", state="transcribing")
    return say("final", text="" if script == "silence" else f"你好 from the {start['source']}", language="zh")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
