"""A run's searches and syntax checks share a worker each, which leaves with the run."""

import psutil
import pytest

from tests.support import steps
from tests.support.waiting import children_of, eventually, is_gone, runs

SEARCH, SYNTAX = "search.worker", "syntax_worker"


def workers(host, module):
    return children_of(host.process.pid, runs(module))


def pause(model, *call, **arguments):
    """A response that waits, and then makes this call."""
    return model.holds(then=[steps.call(*call, **arguments)])


@pytest.fixture(autouse=True)
def session(host, tree):
    tree({"a.txt": "needle"})
    host.new_session(mode="auto")


def test_one_worker_of_each_kind_serves_a_whole_run_and_sees_files_as_they_are(host, model):
    model.calls("search_text", pattern="needle").calls("write_file", path="b.py", content="needle = 1\n")
    early = pause(model, "write_file", path=".gitignore", content="a.txt\n")
    model.calls("write_file", path="c.py", content="needle(\n").calls("search_text", pattern="needle")
    model.calls("find_files", glob="*.py")
    late = model.holds(then=[steps.text("Done")])
    run_id = host.submit("Go")
    early.wait_reached()
    [searcher], [checker] = workers(host, SEARCH), workers(host, SYNTAX)
    descriptors = searcher.num_fds()
    early.release()
    late.wait_reached()
    assert (workers(host, SEARCH), workers(host, SYNTAX), searcher.num_fds()) == ([searcher], [checker], descriptors)
    *_, written, matches, paths = model.last.results
    assert "c.py:1: '(' was never closed" in written
    assert "c.py" in matches and "a.txt" not in matches and paths == "b.py\nc.py"
    late.release()
    assert host.ending(run_id)["status"] == "completed"
    eventually(lambda: is_gone(searcher) and is_gone(checker), "the workers to leave")
    eventually(lambda: len(host.runtime.children(recursive=True)) <= 1, "all but a spare supervisor to leave")


@pytest.mark.parametrize("victim", [lambda worker: worker, psutil.Process.parent], ids=["worker", "supervisor"])
def test_a_worker_that_was_killed_between_two_calls_is_replaced(host, model, victim):
    model.calls("search_text", pattern="needle")
    gate = pause(model, "search_text", pattern="need")
    model.says("Done")
    run_id = host.submit("Go")
    gate.wait_reached()
    [worker] = workers(host, SEARCH)
    victim(worker).kill()
    eventually(lambda: is_gone(worker), "the worker to end")
    gate.release()
    assert host.ending(run_id)["status"] == "completed" and "a.txt" in model.last.results[-1]


def test_searches_at_once_and_after_a_failed_one_get_their_own_answers(host, model, tree):
    tree({f"{n}.txt": f"word{n}" for n in range(4)})
    model.calls("search_text", pattern="needle").calls("search_text", pattern="a|(")
    model.responds(*(steps.call("search_text", pattern=f"word{n}") for n in range(4))).says("Done")
    assert host.run("Go")["status"] == "completed"
    _, failed, *results = model.last.results
    assert "not a valid Python regular expression" in failed
    assert [f"{n}.txt" in result for n, result in enumerate(results)] == [True] * 4


def test_an_idle_worker_ends_with_a_runtime_that_is_killed(host, model):
    model.calls("search_text", pattern="needle")
    gate = model.holds()
    host.submit("Go")
    gate.wait_reached()
    [worker] = workers(host, SEARCH)
    host.kill()
    eventually(lambda: is_gone(worker), "the worker to end")
