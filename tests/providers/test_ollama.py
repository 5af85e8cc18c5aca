"""Ollama cuts a prompt that exceeds the window of the loaded model, so Yuuki asks for that window."""

import json

from tests.support import steps, wires


def answers_with_window(model, tokens):
    for body in (
        {"done": True},
        {"models": [{"name": "big:latest"}, {"name": "small:latest", "context_length": tokens}]},
    ):
        model.replays(json.dumps(body).encode(), content_type="application/json")


def test_a_request_that_would_be_cut_is_not_sent_and_a_raised_window_is_seen(home, host, model, monkeypatch):
    objection = wires.objection
    monkeypatch.setattr(wires, "objection", lambda sent, mock: "/api/" not in sent.path and objection(sent, mock))
    home.provider("ollama", base_url=model.url)
    host.new_session(model="ollama/small")
    answers_with_window(model, 512)
    error = host.run("Hi")["error"]
    assert error["code"] == "context_overflow" and "OLLAMA_CONTEXT_LENGTH" in error["message"]
    assert [request.path for request in model.requests] == ["/api/generate", "/api/ps"]
    answers_with_window(model, 64_000)
    model.responds(steps.text("Hello"))
    assert host.run("Hi again")["status"] == "completed"


def test_a_server_that_tells_no_window_still_answers(home, host, model, monkeypatch):
    objection = wires.objection
    monkeypatch.setattr(wires, "objection", lambda sent, mock: "/api/" not in sent.path and objection(sent, mock))
    home.provider("ollama", base_url=model.url)
    host.new_session(model="ollama/small")
    model.fails(404).fails(404).says("Hello")
    assert host.run("Hi")["status"] == "completed"
