"""A model's review of commands that ask."""

import pytest


@pytest.fixture(autouse=True)
def reviewing(home):
    home.set(review={"allow_low_risk": True}, rules={"deny": {"command": ["touch never"]}})


def test_a_low_rating_lets_a_command_run_and_is_on_record(host, model, workspace):
    model.calls("shell", command="touch a").says("low: It makes an empty file.").says("Done.")
    run = host.run("Make it")
    assert (workspace / "a").exists() and run["usage"]["input"] == 300
    assert host.only("approval", status="allowed", unattended=True)["risk"]["level"] == "low"


@pytest.mark.parametrize(
    ("review", "level"), [("high: No.", "high"), ("Surely low: fine", "unknown"), (500, "unknown")]
)
def test_any_other_review_leaves_it_to_a_person(host, model, workspace, review, level):
    model.calls("shell", command="touch a")
    (model.fails if review == 500 else model.says)(review).says("Done.")
    run_id = host.submit("Make it")
    assert host.respond(allow=False)["risk"]["level"] == level
    host.ending(run_id)
    assert not (workspace / "a").exists()


def test_a_denied_command_and_a_secret_are_never_reviewed(host, model, workspace):
    (workspace / ".env").write_text("TOKEN=made-up")
    model.calls("shell", command="touch never").calls("shell", command="cat .env").says("Done.")
    run_id = host.submit("Try")
    assert "risk" not in host.respond(allow=False)
    host.ending(run_id)
    assert len(model.requests) == 3 and not (workspace / "never").exists()
