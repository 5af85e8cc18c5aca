"""Questions, plans and leaving plan mode."""

import pytest

pytestmark = pytest.mark.every_transport


@pytest.mark.parametrize(
    ("answer", "status", "told"), [("都不要", "answered", "都不要"), (None, "dismissed", "chose not")]
)
def test_a_question_waits_for_its_first_answer(host, model, answer, status, told):
    model.calls("ask_user", question="Which database?", choices=["SQLite", "Postgres"]).says("Noted.")
    run_id = host.submit("Set it up")
    question = host.until("question", status="pending", choices=["SQLite", "Postgres"])
    host.until("session", activity="waiting")
    host.request("question.respond", questionId=question["id"], answer=answer)
    assert host.refused("question.respond", questionId=question["id"], answer="late")["code"] == "already_settled"
    host.ending(run_id)
    assert host.only("question")["status"] == status and told in model.last.results[0]


def test_a_question_is_withdrawn_by_a_cancel_and_expires_in_a_crash(host, model):
    model.calls("ask_user", question="One?").calls("ask_user", question="Two?")
    run_id = host.submit("Ask")
    host.until("question")
    host.request("run.cancel", runId=run_id)
    host.ending(run_id)
    host.submit("Ask again")
    host.until("question", text="Two?")
    host.kill()
    host.restart()
    host.open()
    assert [question["status"] for question in host.records("question")] == ["withdrawn", "expired"]
    assert [call["status"] for call in host.records("tool")] == ["cancelled", "cancelled"]
    host.assert_usable()


def test_a_script_is_never_kept_waiting_by_a_question(cli, model):
    model.calls("ask_user", question="Which?").says("I assumed SQLite.")
    assert cli("run", "Set it up").code == 0
    assert "Nobody is there" in model.last.results[0]


def test_a_terminal_takes_a_choice_by_its_number(cli, model):
    model.calls("ask_user", question="Which?", choices=["SQLite", "Postgres"]).says("Fine.")
    terminal = cli.on_terminal("run", "Set it up")
    terminal.expect("Answer:")
    terminal.type("2\n")
    assert terminal.wait() == 0 and "Postgres" in model.last.results[0]


def test_a_plan_is_one_record_that_changes(host, model):
    for status in "in_progress", "done":
        model.calls("update_plan", items=[{"text": "Fix it", "status": status}])
    model.says("Fixed.")
    host.run("Fix")
    assert host.only("plan")["items"] == [{"text": "Fix it", "status": "done"}]
    assert "$ref" not in model.last.raw.decode()


@pytest.mark.parametrize("allow", [True, False])
def test_plan_mode_ends_only_by_approval(host, home, model, workspace, allow):
    home.set(mode="auto")
    host.new_session(mode="plan")
    model.calls("exit_plan_mode", plan="1. Write a.txt").calls("write_file", path="a.txt", content="a").says("Done.")
    run_id = host.submit("Plan it")
    assert host.respond(allow=allow)["text"] == "1. Write a.txt"
    host.ending(run_id)
    assert (host.only("session")["mode"], (workspace / "a.txt").exists()) == ("auto" if allow else "plan", allow)
