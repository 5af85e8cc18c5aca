import base64
import os
from pathlib import Path


def start(host, **fields):
    return host.request("speech.start", **fields)["speechId"]


def send_audio(host, data, size=4001):
    for at in range(0, len(data), size):
        host.request("speech.audio", data=base64.b64encode(data[at : at + size]).decode())


def outcome(host, speech_id):
    """Its `speech.final` or `speech.error`, if it had one, once it is idle."""
    idle = host.until("speech.state", state="idle", speechId=speech_id)
    events = [line for line in list(host.lines) if line.get("speechId") == speech_id]
    outcomes = [event for event in events if event["type"] in ("speech.final", "speech.error")]
    assert events[-1] is idle and len(outcomes) <= 1
    return outcomes[0] if outcomes else None


def kept_audio(home):
    # Unlike `rglob`, this passes over a folder that goes meanwhile.
    return [Path(folder, name) for folder, _, names in os.walk(home.path / "speech") for name in names]
