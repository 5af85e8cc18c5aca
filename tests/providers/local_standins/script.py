"""What the stand-in libraries share with a test: a script to follow, and a diary of what they were asked."""

import json
import os
from pathlib import Path

FOLDER = Path(os.environ["HF_HOME"])


def scripted(key, default=None):
    return json.loads((FOLDER / "script.json").read_text()).get(key, default)


def note(kind, **fields):
    """Returns how many notes of this kind came before."""
    with (FOLDER / f"{kind}.jsonl").open("a+") as diary:
        diary.seek(0)
        before = len(diary.readlines())
        diary.write(json.dumps({"pid": os.getpid(), **fields}) + "\n")
    return before
