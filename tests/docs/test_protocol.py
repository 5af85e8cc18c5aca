"""Commands and lines in the docs."""

import json
import sys
from functools import partial

from tests.docs.ledger import runs, unlisted
from tests.docs.transcripts import abridges, fits
from tests.protocol.test_schema import validator
from tests.support import steps


def test_lines_without_a_test_of_their_own_fit_the_schema():
    for block in unlisted():
        for line in map(json.loads, block.text.splitlines() if block.language == "jsonl" else []):
            assert validator("Command" if "op" in line else "Output").is_valid(line), f"{block}: {line}"


def play(example, host, workspace):
    """Sends each `>` line, and yields each `<` line once it has come."""
    shown = []
    for text in example.text.replace("/src/app", str(workspace)).splitlines():
        if text.startswith(("<", ">")):
            session_id = host.until_shown("session")["id"] if '"s1' in text else ""
            line = json.loads(text[1:].replace('"s1', f'"{session_id}'))
            if text.startswith(">"):
                host.write(json.dumps(line).encode() + b"\n")
            else:
                shown.append(line)
                yield host.until(line["type"], **{name: partial(fits, value) for name, value in line.items()})
    assert abridges(shown, host.lines)


@runs(example=("protocol/README.md", "Save a note"))
def test_the_exchange(example, host, model, workspace):
    gate = model.holds(steps.text("Saving it."), then=[steps.call("write_file", path="n.md", content="hi")])
    model.says("Saved.")
    for line in play(example, host, workspace):
        if line["type"] == "delta":
            gate.release()
    assert (workspace / "n.md").read_text() == "hi"


@runs(example=("protocol/README.md", '"weather"'))
def test_a_hosts_tool(example, host, model, workspace):
    model.calls("weather", city="Kyoto").says("Take an umbrella.")
    assert list(play(example, host, workspace))
    host.until("run", status="completed")
    assert model.last.results == ["Rain"]


@runs(example=("docs/reference/settings.md", "settings.save"))
def test_saving_settings(example, host, home):
    home.set(idle_timeout=5)
    home.provider("lab", base_url="http://127.0.0.1:8080/v1")
    saved = host.request(**json.loads(example.text))["settings"]
    assert saved["mode"] == "auto" and "idle_timeout" not in saved and len(saved["providers"]["lab"]) == 2


@runs(example=("docs/reference/settings.md", '"notes"'))
def test_the_update_manifest(example, host, home):
    (home.path / "manifest.json").write_text(example.text)
    home.set(update_manifest="manifest.json")
    result, manifest = host.request("update.check"), json.loads(example.text)
    assert [result[name] for name in ("latest", "url", "notes")] == list(manifest.values())


@runs(example=("docs/reference/speech.md", '"speech.stop"'))
def test_what_a_speech_helper_reads(example, host, home):
    echo = """import json
first = input()
print('{"type":"speech.state","state":"recording"}', flush=True)
print(json.dumps({"type": "speech.final", "text": f"[{first},{input()}]"}))"""
    home.set(speech={"helper": [sys.executable, "-c", echo]})
    start, stop = lines = list(map(json.loads, example.text.splitlines()))
    host.request(**start)
    host.until("speech.state", state="recording")
    host.request(**stop)
    assert json.loads(host.until("speech.final")["text"]) == lines
