from tests.support import steps


def test_a_run_outlives_its_editor_and_any_host_may_approve(daemon, model, spawn_editor, spawn_host, workspace):
    first, second, host = spawn_editor("--daemon"), spawn_editor("--daemon"), spawn_host(transport="socket")
    second.start()
    first.initialize()
    first.new_session()
    model.responds(steps.text("Writing."), steps.call("write_file", path="a.md", content="a"))
    model.calls("write_file", path="b.md", content="b").says(" Done.")
    turn = first.submit("Write")
    # As an editor may do when its window closes.
    first.choose(first.permission(), None)
    first.close_stdin()
    assert "goes on in the daemon" in first.answer(turn)["error"]["message"]
    assert first.wait() == 0

    second.initialize()
    second.load(first.session_id)
    asked = second.permission()
    host.open(first.session_id)
    host.respond(True)
    second.until("$/cancel_request", requestId=asked["id"])
    second.choose(asked, "deny")
    second.choose(second.permission(), "once")
    assert host.ending(host.only("run")["id"])["status"] == "completed"
    assert sorted(path.name for path in workspace.iterdir()) == ["a.md", "b.md"]

    model.says(" Heard.")
    host.run(" From elsewhere")
    second.wait_for("the other host's answer", lambda: second.text() == "Writing. Done. Heard.")
    assert second.text("user_message_chunk") == "Write From elsewhere"
    assert [call["status"] for call in second.calls()] == ["completed"] * 2
    host.stop()

    gate = model.holds()
    turn = second.submit("Wait")
    gate.wait_reached()
    daemon.stop()
    assert second.answer(turn)["error"]["data"]["code"] in ("interrupted", "disconnected")
    assert second.wait() == 1 and "The daemon has stopped" in second.stderr
