"""The model is told the mode that holds, and each request still begins with the one before."""

import re

from tests.support import steps, wires


def modes_told(request):
    return re.findall(r"From here on the session is in (\w+) mode", request.raw.decode())


def assert_prefix_survives(host, model):
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.raw.startswith(earlier.raw.removesuffix(b"]}"))
    assert not host.records("notice", kind="context")


def set_mode(host, mode):
    host.request("session.update", sessionId=host.session_id, mode=mode)


def test_an_approved_plan_ends_the_order_to_only_investigate(host, model):
    host.new_session(mode="plan")
    model.calls("exit_plan_mode", plan="1. Look").calls("list_files").says("Done.")
    run_id = host.submit("Plan it")
    host.respond(allow=True)
    host.ending(run_id)
    host.assert_usable()
    assert [modes_told(request) for request in model.requests] == [["plan"]] + 4 * [["plan", "ask"]]
    assert "plan mode" not in model.requests[0].contents("system")[0] and model.requests[0].prompt == "Plan it"
    assert_prefix_survives(host, model)


def test_a_hosts_change_is_told_during_a_run_and_between_runs(host, model):
    host.new_session(mode="auto")
    gate = model.holds(then=[steps.call("list_files"), steps.call("list_files")])
    model.says("A plan.").says("Done.")
    run_id = host.submit("Go")
    gate.wait_reached()
    set_mode(host, "plan")
    gate.release()
    host.ending(run_id)
    set_mode(host, "ask")
    set_mode(host, "full")
    host.restart()
    host.run("Do it")
    assert [modes_told(request) for request in model.requests] == [[], ["plan"], ["plan", "full"]]
    assert_prefix_survives(host, model)


def test_a_mode_that_no_answer_was_given_in_is_not_told_again(host, model):
    host.new_session(mode="plan")
    model.fails(400).says("Done.")
    host.run("One")
    set_mode(host, "auto")
    host.run("Two")
    assert [modes_told(request) for request in model.requests] == [["plan"], []]


def test_the_mode_is_told_after_a_compaction_and_a_rewind(host, model):
    host.new_session(mode="plan")
    model.says("A plan.").says("We are planning.").says("Still planning.").says("Done.").says("Done again.")
    host.run("Plan it")
    host.ending(host.request("session.compact", sessionId=host.session_id)["runId"])
    host.run("More")
    assert modes_told(model.last) == ["plan"]
    set_mode(host, "auto")
    host.run("Do it")
    host.request("session.rewind", sessionId=host.session_id)
    host.run("Do it another way")
    assert modes_told(model.last) == ["plan", "auto"]


def test_the_notes_are_valid_on_every_wire(home, host, model):
    host.new_session(mode="plan")
    model.calls("exit_plan_mode", plan="1. Look").says("Done.")
    run_id = host.submit("Plan it")
    host.respond(allow=True)
    host.ending(run_id)
    model.validates = True
    for wire in wires.NAMES:
        home.provider(f"lab-{wire}", wire=wire, base_url=model.url)
        host.request("session.update", sessionId=host.session_id, model=f"lab-{wire}/any")
        model.answers(wire, "Fine.")
        assert host.run("Again")["status"] == "completed" and modes_told(model.last) == ["plan", "ask"]
