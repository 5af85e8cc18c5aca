import signal

import pytest

from tests.support import steps
from tests.support.waiting import eventually, is_gone, process_named_in

SERVER = "echo $$ > pid; echo ready; while [ ! -e go ]; do sleep 0.02; done; echo done; exit 3"


@pytest.fixture
def job(host, home, model):
    home.set(mode="full")
    model.calls("shell", command=SERVER, background=True).says("Started.")
    assert host.run("Start it")["status"] == "completed"
    return host.until_shown("job", status="running", output="ready\n")


def test_a_job_outlives_its_run_and_the_model_gets_each_line_once(host, model, workspace, job):
    assert host.only("session", activity="idle")["jobs"] == 1
    (workspace / "go").touch()
    model.calls("job", id=job["pos"], action="wait").says("It ended.")
    host.run("Wait for it")
    assert f"Job {job['pos']} " in model.last.results[0]
    assert [" ".join(model.last.results).count(word) for word in ("ready", "done", "status 3")] == [1, 1, 1]
    assert host.only("job", status="exited", exitCode=3)["output"].startswith("ready\ndone\n")
    assert "jobs" not in host.only("session")


@pytest.mark.parametrize("stopper", ["model", "host"])
def test_a_job_can_be_stopped(host, model, workspace, job, stopper):
    process = process_named_in(workspace / "pid")
    if stopper == "host":
        host.request("job.stop", jobId=job["id"])
    else:
        model.calls("job", id=job["pos"], action="stop").says("Stopped.")
        host.run("Stop it")
    host.until("job", status="stopped")
    assert is_gone(process)


@pytest.mark.parametrize(("how", "status"), [(None, "stopped"), (signal.SIGTERM, "interrupted"), (9, "interrupted")])
def test_a_job_ends_with_the_runtime_and_its_record_says_how(host, workspace, job, how, status):
    process = process_named_in(workspace / "pid")
    if how:
        host.kill(how)
    else:
        host.close_stdin()
        assert host.wait() == 0
    eventually(lambda: is_gone(process), "the job to end")
    host.restart()
    host.open()
    assert host.only("job")["status"] == status
    assert "jobs" not in host.only("session")


def test_a_cancel_stops_only_the_jobs_of_its_own_run(host, model, job):
    model.calls("shell", command="sleep 60", background=True)
    gate = model.holds(steps.text("Waiting"))
    run_id = host.submit("Another")
    gate.wait_reached()
    host.request("run.cancel", runId=run_id)
    host.until("job", command="sleep 60", status="stopped")
    assert host.only("job", id=job["id"])["status"] == "running"


def test_a_job_that_fails_is_recorded_and_an_unknown_one_is_named(host, home, model):
    home.set(mode="full")
    model.calls("shell", command="echo no port; exit 2", background=True).calls("job", id=999).says("Hm.")
    host.run("Start")
    host.until("job", status="exited", exitCode=2)
    assert "no job 999" in model.last.results[1]
