"""`yuuki replay` names the first difference, or the damaged line."""

import os
import subprocess
import sys


def test_a_change_is_named_and_can_be_accepted(cli, note):
    prompt = note.edited("prompt.jsonl", "Save a note", "Burn a note", -1)
    output = note.edited("output.jsonl", '"text":"Saved."', '"text":"Lost."')
    verdict = note.edited("verdict.jsonl", '"decision":"ask"', '"decision":"allow"')
    finished = cli("replay", note, prompt, output, verdict)
    assert finished.code == 1
    assert "recording.jsonl: ok" in finished.stdout
    assert f"line {note.line_of('run.start')}: the prompt of s1.run1 is not the one" in finished.stdout
    assert 's1.message4 differs in text\n  recorded: "Saved."\n  replayed: "Lost."' in finished.stdout
    assert "s1.tool1 differs in went" in finished.stdout

    before = note.text
    updated = cli("replay", "--update", note, prompt, output, verdict)
    assert (updated.code, note.text) == (0, before)
    assert "approval.respond does not apply" in updated.stdout
    assert cli("replay", prompt, output, verdict).code == 0


def test_a_recording_without_its_responses_cannot_be_updated_into_passing(cli, note):
    steps = ('"is":"request"', '"is":"response"', '"is":"stream"')
    note.path.write_text("".join(line for line in note.text.splitlines(True) if not any(x in line for x in steps)))
    before = note.text
    finished = cli("replay", "--update", note)
    assert (finished.code, note.text, "Record it again" in finished.stdout) == (1, before, True)


def test_damage_is_named_by_its_line(cli, note, tmp_path):
    damage = {
        '"is":"request"': '"is":"request',
        '"version":1': '"version":2',
        '"op":"approval.respond"': '"op":"approval.nod"',
        '"decision":"ask"': '"decision":7',
        '"is":"start"': '"is":"result"',
        '{"is":"end"}': "",
    }
    files = [note.edited(f"{number}.jsonl", old, new) for number, (old, new) in enumerate(damage.items())]
    (empty := tmp_path / "empty").touch()
    finished = cli("replay", "--update", *files, empty, "absent")
    assert finished.code == 2
    for file, old in zip(files, damage, strict=True):
        assert f"{file.path}, line {note.line_of(old)}: " in finished.stderr
    assert "empty, line 1" in finished.stderr
    assert "absent cannot be read" in finished.stderr


def test_another_editors_line_ends_and_a_long_retry_delay_do_no_harm(cli, note):
    patient = note.edited("patient.jsonl", '"retryAfter":0.0', '"retryAfter":100.0')
    note.path.write_bytes(b"\xef\xbb\xbf" + note.text.replace("\n", "\r\n\r\n").encode())
    assert cli("replay", note, patient).code == 0


def test_a_recording_in_which_markup_counted_as_an_answer_still_replays(cli, note):
    assert cli("replay", note.edited("markup.jsonl", '"Saved."', '"<tool_call>{}</tool_call>"', -1)).code == 0


THEIR_TESTS = """
import sys
import pytest

def test_nothing_is_loaded_until_it_is_used():
    assert "msgspec" not in sys.modules

def test_check(yuuki_replay):
    with pytest.raises(AssertionError, match="differs in text"):
        yuuki_replay.check("changed.jsonl")

def test_serve(yuuki_replay):
    host = yuuki_replay.serve("recording.jsonl")
    run_id = host.request("run.start", text="Save a note")["runId"]
    host.request("run.steer", runId=run_id, text="Keep it short")
    host.request("approval.respond", approvalId=host.until(type="approval")["id"], allow=True)
    host.until(id=run_id, status="completed")
    assert "Saved." in [record.get("text") for record in host.view.values()]
"""


def test_other_projects_get_a_pytest_fixture(home, note, tmp_path):
    note.edited("changed.jsonl", '"text":"Saved."', '"text":"Lost."')
    (tmp_path / "test_theirs.py").write_text(THEIR_TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "yuuki_replay", os.fspath(tmp_path / "test_theirs.py")]
    env = home.environment({"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout + done.stderr
