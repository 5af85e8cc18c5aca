"""Creating, opening, paging and listing sessions."""

import pytest

from tests.support import steps

pytestmark = pytest.mark.every_transport


def chat(host, model, turns):
    for n in range(turns):
        model.says(f"Answer {n}")
        host.run(f"Question {n}")
    host.until_shown("session", id=host.session_id, activity="idle")


def sent_for(host, op, **fields):
    """The record lines that come before a command's reply, and its result."""
    start = len(host.lines)
    result = host.request(op, sessionId=host.session_id, **fields)
    return [line for line in host.lines[start:] if "seq" in line], result


def test_a_new_session_is_announced_before_its_reply_with_the_defaults(host, workspace, home, transport):
    session_id = host.request("session.new")["sessionId"]
    record, _ = host.lines
    assert (record["id"], record["seq"], record["pos"]) == (session_id, 1, 1)
    folder = home.user if transport == "http" else workspace
    assert (record["workspace"], record["mode"], record["model"]) == (str(folder), "ask", "mock/scripted")


def test_a_prompt_without_a_session_goes_to_the_connections_last_one(host, model):
    model.says("One").says("Two").says("Three")
    first, second = (host.request("run.start", text="Hi") for _ in range(2))
    assert first["sessionId"] == second["sessionId"]
    host.ending(second["runId"])
    newer = host.new_session()
    assert host.request("run.start", text="Hi")["sessionId"] == newer


def test_what_does_not_exist_gets_a_typed_error(host, workspace):
    session_id = host.new_session()
    for name in "nothing", f"{session_id}-99", "a-" + "9" * 40, "../x", "中-1":
        assert host.refused("session.open", sessionId=name)["code"] == "not_found"
        assert host.refused("session.history", sessionId=name)["code"] == "not_found"
        assert host.refused("run.start", sessionId=name, text="Hi")["code"] == "not_found"
        assert host.refused("run.cancel", runId=name)["code"] == "not_found"
        assert host.refused("approval.respond", approvalId=name, allow=True)["code"] == "not_found"
        assert host.refused("artifact.read", artifactId=name)["code"] == "not_found"
    assert host.refused("run.cancel", runId=session_id)["code"] == "not_found"
    for folder in str(workspace / "absent"), "a\0b":
        assert host.refused("session.new", workspace=folder)["code"] == "missing_workspace"
    assert len(host.request("session.list")["sessions"]) == 1


def test_opening_sends_the_newest_page_and_history_sends_the_rest_once(host, model):
    chat(host, model, 5)
    live = host.view
    host.restart()
    lines, page = sent_for(host, "session.open", limit=4)
    assert (page["more"], page["live"]) == (True, True)
    assert page["seq"] == max(record["seq"] for record in live.values())
    assert host.only("session") and host.only("message", text="Answer 4")
    assert len(lines) <= 5
    while page["more"]:
        older, page = sent_for(host, "session.history", before=page["before"], limit=4)
        assert 0 < len(older) <= 4
        lines += [line for line in older if line["type"] != "session"]
    assert host.view == live
    assert len(lines) == len(live)


def test_opening_after_a_cursor_sends_just_what_changed_in_order(host, model):
    chat(host, model, 1)
    cursor = max(record["seq"] for record in host.view.values())
    chat(host, model, 2)
    changed = sorted((record for record in host.view.values() if record["seq"] > cursor), key=lambda x: x["seq"])
    host.restart()
    assert sent_for(host, "session.open", after=cursor)[0] == changed
    assert host.refused("session.open", sessionId=host.session_id, after=10_000)["code"] == "bad_cursor"


def test_opening_mid_stream_gives_the_text_so_far_and_then_the_rest_with_no_gap(host, model):
    second = steps.Gate()
    first = model.holds(steps.text("One "), then=[steps.text("two "), second, steps.text("three")])
    run_id = host.submit("Count")
    host.until_shown("message", text="One ")
    host.view.clear()
    host.open(limit=1)
    assert host.only("message", role="assistant")["text"] == "One "
    assert host.only("run")["status"] == "running"
    first.release()
    host.until_shown("message", text="One two ")
    second.release()
    assert host.ending(run_id)["status"] == "completed"


def test_the_list_pages_through_every_session_once_newest_first(host):
    created = [host.new_session(title=f"Session {n}") for n in range(7)]
    listed, page = [], host.request("session.list", limit=3)
    while page["cursor"]:
        assert len(page["sessions"]) == 3
        listed += page["sessions"]
        page = host.request("session.list", limit=3, cursor=page["cursor"])
    assert [session["id"] for session in listed + page["sessions"]] == created[::-1]
    assert host.refused("session.list", cursor="nonsense")["code"] == "bad_cursor"


def test_the_list_filters_by_workspace_and_by_literal_text(host, workspace):
    def titles(**filters):
        return {session["title"] for session in host.request("session.list", **filters)["sessions"]}

    (workspace / "项目").mkdir()
    host.new_session(title="修复登录问题", workspace=str(workspace / "项目"))
    host.new_session(title='100%" sure')
    host.new_session(title="1000 things")
    assert titles(workspace=str(workspace / "项目")) == titles(query="登录") == {"修复登录问题"}
    assert titles(workspace=str(workspace)) == {'100%" sure', "1000 things"}
    assert titles(query="100%") == titles(query='%"') == {'100%" sure'}


def test_a_session_can_be_renamed_at_any_time_but_moves_only_between_runs(host, model):
    gate = model.holds(steps.text("Hello"))
    run_id = host.submit("Hi")
    host.request("session.update", sessionId=host.session_id, title="Greetings")
    assert host.refused("session.update", sessionId=host.session_id, workspace="..")["code"] == "busy"
    gate.release()
    host.ending(run_id)
    host.request("session.update", sessionId=host.session_id, mode="plan", model="mock/other")
    host.restart()
    host.open()
    assert host.only("session", title="Greetings", mode="plan", model="mock/other")


def test_a_prompt_titles_an_untitled_session_and_moves_it_to_the_top(host, model):
    older, _ = host.new_session(), host.new_session()
    model.says("Hello")
    host.run("Fix the login page", sessionId=older)
    top = host.request("session.list")["sessions"][0]
    assert (top["id"], top["title"]) == (older, "Fix the login page")
