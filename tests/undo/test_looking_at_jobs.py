import re

from tests.support import steps
from tests.undo.conftest import shell


def test_reading_a_job_is_not_declared_as_a_command_that_was_not_saved(agent, user, model):
    user("git init -q")
    first = agent.does(shell("true", background=True))
    agent.does(steps.call("job", id=int(re.search(r"Job (\d+)", model.last.results[-1])[1])))
    assert "no_snapshot" not in {entry["reason"] for entry in agent.rewind(first)["notUndone"]}
