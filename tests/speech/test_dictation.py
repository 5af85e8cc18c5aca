"""A dictation's life, with a scripted helper in place of a speech model."""

import io
import signal
import sys
import wave
from pathlib import Path

import pytest

from tests.speech.dictating import kept_audio, outcome, send_audio, start
from tests.support import steps
from tests.support.waiting import eventually, is_gone, process_named_in


@pytest.fixture(autouse=True)
def helper(home, tmp_path):
    (folder := tmp_path / "helper").mkdir()
    home.set(speech={"helper": [sys.executable, str(Path(__file__).with_name("helper.py")), str(folder)]})
    return folder


@pytest.mark.every_transport
def test_stop_still_transcribes_and_starts_no_run(home, host, helper, model):
    home.env["DEEPSEEK_API_KEY"] = "sk-made-up-0123456789"
    speech_id = start(host, language="zh-CN")
    host.until("speech.state", state="recording")
    reader = process_named_in(helper / "pid")
    assert host.refused("speech.start")["code"] == "busy"
    host.request("speech.stop")
    assert host.until("speech.partial")["text"] == "你好"
    host.request("speech.stop", speechId=speech_id)
    (helper / "go").touch()
    final = outcome(host, speech_id)
    assert (final["text"], final["language"]) == ("你好，世界", "zh-CN")
    assert [line["state"] for line in host.seen("speech.state")] == ["starting", "recording", "transcribing", "idle"]
    assert is_gone(reader) and not model.requests and not host.request("session.list")["sessions"]
    assert "sk-made-up" not in (helper / "variables").read_text()


def test_a_hosts_pieces_become_one_file_and_samples_a_wav(home, host, helper):
    (helper / "go").touch()
    data = bytes(range(256)) * 100
    for fields in {}, {"sampleRate": 44100}:
        speech_id = start(host, source="host", **fields)
        send_audio(host, data)
        host.request("speech.stop")
        heard = outcome(host, speech_id)["text"].encode("latin-1")
        if fields:
            with wave.open(io.BytesIO(heard)) as file:
                assert file.getframerate() == 44100
                heard = file.readframes(len(data))
        assert heard == data and not kept_audio(home)
        assert host.refused("speech.audio", data="AAAA")["code"] == "already_settled"
    speech_id = start(host, source="host")
    host.request("speech.stop")
    assert outcome(host, speech_id)["text"] == ""


@pytest.mark.parametrize("source", ["microphone", "host"])
@pytest.mark.parametrize("stage", ["recording", "transcribing"])
def test_cancel_gives_no_final_and_removes_the_audio_after_its_reader(home, host, helper, source, stage):
    speech_id = start(host, source=source)
    reader = process_named_in(helper / "pid")
    if source == "host":
        send_audio(host, b"audio")
        assert kept_audio(home)
    if stage == "transcribing":
        host.request("speech.stop")
        host.until("speech.partial")
    host.request("speech.cancel")
    host.request("speech.cancel", speechId=speech_id)
    assert outcome(host, speech_id) is None and is_gone(reader) and not kept_audio(home)
    assert (helper / "audio-at-exit").read_text() == str((source, stage) == ("host", "transcribing"))


@pytest.mark.every_transport
@pytest.mark.parametrize("leaving", ["shutdown", "dies"])
def test_a_host_that_leaves_gets_no_final_and_leaves_no_audio(home, host, helper, leaving):
    start(host, source="host")
    send_audio(host, b"audio")
    host.request("speech.stop")
    host.until("speech.partial")
    reader = process_named_in(helper / "pid")
    if leaving == "shutdown":
        host.request("shutdown")
    else:
        host.close_stdout()
        host.close_stdin()
    eventually(lambda: is_gone(reader) and not kept_audio(home), "the helper and the audio to go")
    host.wait()
    assert not host.seen("speech.final")


def test_the_end_of_stdin_finishes_a_file_but_cancels_a_recording(host, helper, workspace):
    (workspace / "录音.txt").write_text("hello")
    speech_id = start(host, path="录音.txt")
    host.close_stdin()
    (helper / "go").touch()
    assert outcome(host, speech_id)["text"] == "hello" and host.wait() == 0
    assert (workspace / "录音.txt").exists()
    host.restart()
    speech_id = start(host)
    host.until("speech.state", state="recording")
    host.close_stdin()
    assert outcome(host, speech_id) is None and host.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_helper_goes_with_the_runtime_and_so_does_the_audio_or_at_the_next_start(home, host, helper, number):
    start(host, source="host")
    send_audio(host, b"audio")
    reader = process_named_in(helper / "pid")
    host.kill(number)
    eventually(lambda: is_gone(reader), "the helper to go")
    if number == signal.SIGKILL:
        host.restart()
        host.request("session.list")
    assert not kept_audio(home)


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["no-such-helper"], "no speech helper"),
        (["./config.toml"], "Permission denied"),
        (["sh", "-c", "exit 3"], "exit code 3"),
        (["sh", "-c", "echo hello; sleep 60"], "'hello', which is no event"),
        (["sh", "-c", r"printf '\377\n'"], "no event"),
        (["sh", "-c", "cat /dev/zero"], "a line of more than"),
    ],
)
def test_a_broken_helper_is_named_and_a_run_goes_on(home, host, model, command, says):
    home.set(speech={"helper": command})
    gate = model.holds(steps.text("Working."))
    run_id = host.submit("Go")
    error = outcome(host, start(host))
    assert error["code"] == "helper_failed" and says in error["message"]
    gate.release()
    assert host.ending(run_id)["status"] == "completed"


def test_mistakes_are_named_and_start_no_helper(host, helper):
    for fields in {"source": "file"}, {"source": "host", "path": "a"}, {"sampleRate": 16000}, {"language": "中文"}:
        assert host.refused("speech.start", **fields)["code"] == "invalid_command"
    for path in "absent.wav", ".", "", "a\0b":
        assert outcome(host, start(host, path=path))["code"] == "bad_audio"
    assert not (helper / "pid").exists()


def test_a_missing_extra_names_its_command(home, host):
    home.hide("faster_whisper")
    home.set(speech=None)
    error = outcome(host, start(host))
    assert error["code"] == "missing_extra" and "[speech]" in error["message"]


def test_a_device_may_send_audio_but_not_use_the_daemons_microphone_or_files(spawn_host, helper):
    device, other = spawn_host(transport="http", admin=False), spawn_host(transport="socket")
    for fields in {}, {"path": "/etc/hostname"}:
        assert device.refused("speech.start", **fields)["code"] == "forbidden"
    speech_id = start(device, source="host")
    send_audio(device, b"mine")
    other.request("speech.cancel", speechId=speech_id)
    device.request("speech.stop")
    (helper / "go").touch()
    assert outcome(device, speech_id)["text"] == "mine"
    other.request("bootstrap")
    assert {line["type"] for line in other.lines} == {"reply"}
