"""Many sessions in one process, and prompts that wait their turn."""

from tests.support import steps


def test_many_sessions_run_at_once_without_mixing(host, model):
    gates, runs = [], []
    for n in range(20):
        script = model.on(f"Task {n}")
        gates.append(
            script.holds(steps.text(f"Working on {n}"), then=[steps.call("shell", command=f"echo result {n}.")])
        )
        script.says(f"Done with {n}")
        runs.append(host.submit(f"Task {n}", sessionId=host.new_session(mode="full")))
    for gate in gates:
        gate.wait_reached()
    assert len(host.request("session.list")["sessions"]) == 20
    host.request("run.cancel", runId=runs[0])
    assert host.ending(runs[0])["status"] == "cancelled"

    for gate in gates:
        gate.release()
    for n, run_id in list(enumerate(runs))[1:]:
        assert host.ending(run_id)["status"] == "completed"
        texts = [message["text"] for message in host.records("message", runId=run_id)]
        assert texts == [f"Task {n}", f"Working on {n}", f"Done with {n}"]
        assert f"result {n}." in host.only("tool", runId=run_id)["output"]
    assert all(len(request.contents("user")) == 1 for request in model.requests)


def test_a_second_prompt_waits_and_becomes_a_message_only_when_it_starts(host, model):
    gate = model.holds(steps.text("One"))
    model.says("Two")
    host.submit("First")
    second = host.submit("Second")
    assert host.view[second]["status"] == "queued"
    assert not host.records("message", text="Second")
    gate.release()
    assert host.ending(second)["status"] == "completed"
    assert [message["content"] for message in model.last.messages[1:]] == ["First", "One", "Second"]


def test_a_prompt_that_waits_behind_a_failed_run_is_handed_back(host, model):
    gate = model.holds(then=[steps.head(401), steps.end()])
    host.submit("First")
    second = host.submit("Second")
    gate.release()
    assert host.ending(second)["reason"] == "handed_back"
    assert len(model.requests) == 1


def test_every_command_of_a_burst_gets_exactly_one_answer(host):
    sent = [host.send(op) for op in ["session.new", "session.list", "bootstrap", "no.such"] * 50]
    host.close_stdin()
    assert host.wait() == 0
    assert sorted(line["id"] for line in host.lines if line["type"] in ("reply", "error")) == sorted(sent)
