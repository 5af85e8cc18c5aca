"""What has been answered or has finished survives a kill, whatever the call still waits for."""

import base64
import io

import pytest
from PIL import Image

from tests.hooks.defining import hooks, write
from tests.support import altered
from tests.support.waiting import process_named_in

WEATHER = {"name": "weather", "parameters": {"type": "object"}}


@pytest.fixture
def slow_hook(home):
    home.set(mode="full")
    write(home.path / "hooks.json", hooks(PostToolUse="echo $$ > pid; exec sleep 600"))


def call_after_a_kill(host, model):
    host.kill()
    host.restart()
    host.open()
    call = host.only("tool")
    host.assert_usable()
    assert model.last.results == [call["output"]]
    return call


def test_a_hosts_result_is_stored_whole_before_the_reply(slow_hook, host, model):
    picture = io.BytesIO()
    Image.new("RGB", (2, 2)).save(picture, "PNG")
    image, output = base64.b64encode(picture.getvalue()).decode(), "小雨\n" * 50_000
    host.new_session(tools=[WEATHER])
    model.calls("weather")
    host.submit("Weather?")
    host.request("tool.respond", toolId=host.until("tool", status="running")["id"], output=output, images=[image])
    call = call_after_a_kill(host, model)
    assert call["status"] == "succeeded" and "hooks" in call["output"]
    assert host.artifact(call["cut"]["artifactId"]) == output
    assert image.encode() in model.last.raw


@pytest.mark.parametrize(
    ("name", "arguments"), [("shell", {"command": "cat note"}), ("read_file", {"path": "note"})], ids=["shell", "read"]
)
def test_a_finished_call_keeps_its_result_while_its_hook_runs(slow_hook, host, model, workspace, name, arguments):
    (workspace / "note").write_text("zanzibar\n")
    model.calls(name, **arguments)
    host.submit("Look")
    process_named_in(workspace / "pid")
    call = call_after_a_kill(host, model)
    assert (call["status"], call["output"].count("zanzibar")) == ("succeeded", 1)


@pytest.mark.parametrize("hooked", [False, True])
def test_the_model_gets_an_answer_that_was_acknowledged(request, spawn_host, model, hooked):
    if hooked:
        request.getfixturevalue("slow_hook")
    host = spawn_host(command=altered.serve("slow_commits"))
    model.calls("ask_user", question="Which?").holds()
    host.submit("Set it up")
    host.request("question.respond", questionId=host.until("question")["id"], answer="Postgres")
    assert "Postgres" in call_after_a_kill(host, model)["output"]


def test_the_model_gets_the_note_of_a_denial_that_was_acknowledged(spawn_host, model):
    host = spawn_host(command=altered.serve("slow_commits"))
    model.calls("write_file", path="a", content="1").holds()
    host.submit("Write")
    host.respond(False, note="Call it b.")
    call = call_after_a_kill(host, model)
    assert call["status"] == "denied" and "Call it b." in call["output"]
