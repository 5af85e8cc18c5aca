"""Real Whisper on clips from espeak-ng. `tests/speech/check` installs what this needs, and runs it."""

import os
import random
import subprocess
import wave

import pytest

from tests.speech.dictating import kept_audio, outcome, send_audio, start
from tests.support.waiting import eventually

MODEL = os.environ.get("YUUKI_TEST_WHISPER")
pytestmark = [
    pytest.mark.real_model,
    pytest.mark.own_environment,
    pytest.mark.skipif(not MODEL, reason="run tests/speech/check"),
]
SENTENCE = "This is a test. Please open the door."


@pytest.fixture(autouse=True)
def whisper(home, tmp_path):
    home.set(speech={"model": MODEL})
    # No test may reach the machine's own microphone.
    (tmp_path / "alsa.conf").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
    home.env |= {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"), "PULSE_SERVER": f"unix:{tmp_path}/pulse"}


@pytest.fixture
def clip(workspace):
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", workspace / "clip.wav", SENTENCE], check=True)
    return workspace / "clip.wav"


@pytest.fixture
def play(home, tmp_path):
    """Plays a clip into a microphone that is made up, on a sound server of the test's own."""
    modules = [f"module-native-protocol-unix socket={tmp_path}/pulse auth-anonymous=1", "module-null-sink"]
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={x}" for x in modules)]
    with subprocess.Popen(command, env=home.environment(), stderr=subprocess.DEVNULL) as server:
        eventually(lambda: (tmp_path / "pulse").exists(), "the sound server")
        yield lambda clip: subprocess.run(["paplay", clip], env=home.environment(), check=True)
        server.terminate()


def listeners(home):
    return subprocess.check_output(["pactl", "list", "short", "source-outputs"], env=home.environment())


def is_the_sentence(final):
    return "open the door" in final["text"].lower() and final["language"] == "en"


def test_a_file_is_transcribed(host, clip):
    assert is_the_sentence(outcome(host, start(host, path=clip.name)))
    assert host.seen("speech.partial")


def test_a_hosts_samples_are_transcribed_though_stopped_twice(home, host, clip):
    with wave.open(str(clip)) as file:
        speech_id = start(host, source="host", sampleRate=file.getframerate())
        send_audio(host, file.readframes(file.getnframes()))
    host.request("speech.stop")
    host.until("speech.state", state="transcribing")
    host.request("speech.stop")
    assert is_the_sentence(outcome(host, speech_id)) and not kept_audio(home)


def test_the_microphone_is_open_only_while_it_records(home, host, clip, play):
    for ending in "speech.stop", "speech.cancel":
        assert not listeners(home)
        speech_id = start(host, language="en")
        host.until("speech.state", state="recording", speechId=speech_id)
        assert listeners(home)
        play(clip)
        host.request(ending)
        final = outcome(host, speech_id)
        assert is_the_sentence(final) if ending == "speech.stop" else final is None
    eventually(lambda: not listeners(home), "the microphone to close")


def test_cancel_while_transcribing_gives_no_final(home, host, clip):
    with wave.open(str(clip)) as file:
        speech_id = start(host, source="host", sampleRate=file.getframerate())
        send_audio(host, file.readframes(file.getnframes()) * 100, size=1 << 20)
    host.request("speech.stop")
    host.until("speech.partial")
    host.request("speech.cancel")
    assert outcome(host, speech_id) is None and not kept_audio(home)


@pytest.mark.parametrize("samples", [bytes(96_000), b"\0\0"], ids=["three seconds", "one sample"])
def test_silence_is_an_empty_transcript(host, samples):
    speech_id = start(host, source="host", sampleRate=16000)
    send_audio(host, samples)
    host.request("speech.stop")
    assert outcome(host, speech_id)["text"] == ""


def test_what_is_no_audio_is_named(host, clip, workspace):
    playlist = f"ffconcat version 1.0\nfile {clip.name}\n".encode()
    for data in b"", random.Random(1).randbytes(20_000), clip.read_bytes()[:30], playlist:
        (workspace / "bad.wav").write_bytes(data)
        assert outcome(host, start(host, path="bad.wav"))["code"] == "bad_audio"


@pytest.mark.parametrize("container", ["webm", "ogg"])
def test_a_hole_is_an_error_but_a_missing_end_is_not(host, clip, workspace, container):
    import av

    with av.open(clip) as source, av.open(path := workspace / f"clip.{container}", "w") as target:
        stream = target.add_stream("libopus", rate=48000, layout="mono")
        for frame in *source.decode(audio=0), None:
            target.mux(stream.encode(frame))
    whole = path.read_bytes()
    path.write_bytes(whole[:-100])
    assert "test" in outcome(host, start(host, path=path.name))["text"]
    path.write_bytes(whole[: len(whole) // 2] + bytes(600) + whole[len(whole) // 2 + 600 :])
    assert outcome(host, start(host, path=path.name))["code"] == "bad_audio"


def test_no_microphone_and_no_model_are_named(home, host, clip, tmp_path):
    assert outcome(host, start(host))["code"] == "no_microphone"
    assert outcome(host, start(host, path=clip.name, language="xx"))["code"] == "no_model"
    for file in "config.json", "model.bin", "tokenizer.json":
        (tmp_path / file).write_text("{}")
    for name in "small", "./absent", str(home.user), str(tmp_path), "no such size":
        home.set(speech={"model": name})
        assert outcome(host, start(host, path=clip.name))["code"] == "no_model"
