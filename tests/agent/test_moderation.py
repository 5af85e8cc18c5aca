"""What a provider's moderation refuses is left out of requests, and the session goes on."""

import pytest

from tests.support import steps, wires
from tests.support.model import Script
from tests.tools.test_images import save

BANNED = "forbidden-phrase"


@pytest.fixture
def moderator(model):
    """Refuses every request that holds one of the returned texts, and passes the excerpts that hold none."""
    banned, scripted = [BANNED], model.response_to

    def response_to(request):
        if any(text.encode() in request.raw for text in banned):
            return Script().fails(400, "Content Exists Risk", code="invalid_request_error").responses[0]
        return Script().says("OK").responses[0] if is_check(request) else scripted(request)

    model.response_to = response_to
    return banned


def is_check(request):
    return b"only the word OK" in request.raw


def refused(run):
    return (run["status"], run["error"]["code"]) == ("failed", "content_refused")


def refusals(host, **fields):
    return [notice for notice in host.records("notice", kind="context", **fields) if "error" in notice]


def told(host):
    return refusals(host)[-1]["text"]


def compact(host):
    return host.ending(host.request("session.compact", sessionId=host.session_id)["runId"])


def test_a_refused_result_stays_on_record_and_out_of_every_later_request(host, model, moderator, workspace):
    (workspace / "news.txt").write_text(BANNED)
    session_id = host.new_session(mode="auto")
    model.calls("read_file", path="news.txt")
    assert refused(host.run("Read the news"))
    assert 'the result of read_file "news.txt"' in told(host)
    assert len(host.seen("tool", status="succeeded")) == 1
    model.says("I have not seen it.")
    assert host.run("Go on")["status"] == "completed"
    assert "Left out" in model.last.results[0] and "Read the news" in model.last.contents("user")
    host.assert_usable()
    host.open(host.request("session.fork", sessionId=session_id)["sessionId"])
    host.assert_usable()
    model.says("A summary.")
    assert compact(host)["status"] == "completed"
    host.assert_usable()
    host.open(session_id)
    assert BANNED in host.only("tool", name="read_file", sessionId=session_id)["output"]
    assert len(refusals(host, sessionId=session_id)) == 1


@pytest.mark.parametrize("cause", ["text", "attachment", "image"])
def test_a_refused_prompt_is_left_out_and_what_came_before_is_not(host, model, moderator, workspace, cause):
    (workspace / "notes.txt").write_text(BANNED)
    save(workspace / "shot.png", (8, 8))
    moderator.append("data:image/png")
    model.says("Hello.")
    host.run("Hi")
    text, files = {"text": (BANNED, []), "attachment": ("Look", ["notes.txt"]), "image": ("Look", ["shot.png"])}[cause]
    for _ in "once", "and again":
        assert refused(host.run(text, attachments=files))
        assert f'your message "{text}"' in told(host) and all(name in told(host) for name in files)
    host.assert_usable()
    assert model.last.contents("user")[0] == "Hi" and model.last.contents("assistant")[0] == "Hello."
    host.open()
    assert len(host.records("message", role="user", text=text)) == 2


def test_an_older_cause_is_searched_for_and_the_run_goes_on(home, host, model, moderator, workspace):
    moderator.clear()
    (workspace / "news.txt").write_text(BANNED)
    for number in range(6):
        model.calls("read_file", path="news.txt") if number == 1 else model.calls("list_files")
        model.says(f"Answer {number}.")
        host.run(f"Prompt {number}")
    moderator.append(BANNED)
    home.provider("strict", base_url=model.url)
    host.request("session.update", sessionId=host.session_id, model="strict/any")
    model.says("Going on.")
    assert host.run("Next")["status"] == "completed"
    assert told(host).count("the result of") == 1
    assert model.last.raw.count(b"Left out") == 1 and model.last.prompt == "Next"


def test_the_history_is_valid_on_every_wire_without_the_models_own_call(home, host, model, moderator):
    model.responds(steps.reasoning("Hm."), steps.call("search_text", pattern=BANNED))
    assert refused(host.run("Search"))
    model.says("Going on.")
    assert host.run("Go on")["status"] == "completed"
    assert "its own reply" in told(host)
    model.validates = True
    for wire in wires.NAMES:
        home.provider(f"lab-{wire}", wire=wire, base_url=model.url)
        host.request("session.update", sessionId=host.session_id, model=f"lab-{wire}/any")
        model.answers(wire, "Fine.")
        assert host.run(f"On {wire}")["status"] == "completed"


def test_a_refused_summary_is_left_out_and_the_prompt_is_not(host, model, moderator):
    model.says("Hello.").says(f"A summary with a {BANNED}.").says("Going on.")
    host.run("Hi")
    compact(host)
    host.restart()
    assert host.run("Next")["status"] == "completed"
    assert "the summary" in told(host) and model.last.prompt == "Next"
    host.open()
    assert BANNED in host.only("notice", kind="compaction")["summary"]
    host.assert_usable()


def test_a_compaction_that_is_refused_goes_on_without_the_cause(host, model, moderator):
    model.says(f"An answer with a {BANNED}.").says("A summary.")
    host.run("Hi")
    assert compact(host)["status"] == "completed"
    assert "its own reply" in told(host)
    host.assert_usable()


def test_a_response_that_is_stopped_halfway_is_the_cause(host, model, moderator):
    error = {"code": "data_inspection_failed", "message": "Output data may contain inappropriate content."}
    model.responds(steps.text(BANNED), steps.raw(steps.event({"error": error})), steps.end())
    assert refused(host.run("Tell me"))
    host.assert_usable()
    assert model.last.contents("user")[0] == "Tell me"


def test_refused_instructions_are_named_and_cost_no_history(host, model, moderator, workspace):
    model.says("Hello.")
    host.run("Hi")
    (workspace / "AGENTS.md").write_text(BANNED)
    assert refused(host.run("One")) and refused(host.run("Two"))
    assert "AGENTS.md" in told(host)
    (workspace / "AGENTS.md").unlink()
    host.assert_usable()
    assert {"Hi", "Two"} < set(model.last.contents("user"))


def test_yuuki_run_says_what_was_left_out_and_replays_it(cli, model, moderator, tmp_path):
    finished = cli("run", "--record", tmp_path / "tape", BANNED)
    assert (
        finished.code == 1 and "content_refused" in finished.stderr and "does not get your message" in finished.stderr
    )
    assert cli("replay", tmp_path / "tape").code == 0
    assert "Reword" in finished.stderr and "yuuki run --continue" in finished.stderr


def test_the_model_learns_how_each_call_ended_and_the_user_how_to_go_on(cli, model, moderator, workspace):
    (workspace / "news.txt").write_text(BANNED)
    commands = "tee -a log <news.txt", "cat news.txt; false"
    model.responds(*(steps.call("shell", command=command) for command in commands))
    finished = cli("run", "--mode", "full", "Work")
    assert '"Go on"' in finished.stderr and "--continue" in finished.stderr and "Reword" not in finished.stderr
    model.says("Going on.")
    assert cli("run", "--continue", "Go on").code == 0
    done, failed = model.last.results
    assert "itself succeeded" in done and "did not succeed" in failed


def test_of_several_new_parts_only_the_refused_one_is_left_out(host, model, moderator, workspace):
    (workspace / "news.txt").write_text(BANNED)
    (workspace / "menu.txt").write_text("dumplings")
    model.responds(steps.call("read_file", path="news.txt"), steps.call("read_file", path="menu.txt"))
    assert refused(host.run("Read both"))
    assert "news.txt" in told(host) and "menu.txt" not in told(host)
    model.says("Going on.")
    assert host.run("Go on")["status"] == "completed"
    assert "Left out" in model.last.results[0] and "dumplings" in model.last.results[1]


def test_a_filter_that_ends_every_response_without_an_error_does_not_end_the_session(host, model, workspace):
    scripted = model.response_to

    def response_to(request):
        if BANNED.encode() in request.raw:
            return Script().responds(steps.finish("content_filter")).responses[0]
        return Script().says("OK").responses[0] if is_check(request) else scripted(request)

    model.response_to = response_to
    (workspace / "news.txt").write_text(BANNED)
    model.calls("read_file", path="news.txt").says("Going on.")
    assert host.run("Read the news")["reason"] == "content_filter"
    assert not any(map(is_check, model.requests))
    assert host.run("Go on")["answer"] == "Going on."
    assert 'the result of read_file "news.txt"' in told(host) and "Read the news" in model.last.contents("user")
    host.assert_usable()
