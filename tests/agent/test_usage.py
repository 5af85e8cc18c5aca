"""Usage, cost and budgets."""

import json
import sys
from datetime import datetime

import pytest

from tests.support import steps

CACHED = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}


@pytest.fixture
def priced(home):
    home.provider("mock", prices={"input": 1000, "cached_input": 100, "output": 2000})


@pytest.mark.parametrize(
    ("budget", "reason"), [({"rounds": 5}, "max_rounds"), ({"tokens": 550}, "budget"), ({"cost": 0.55}, "budget")]
)
def test_a_budget_stops_an_endless_run_in_a_resumed_session(host, model, priced, budget, reason):
    host.new_session(budget=budget)
    model.says("Hello.")
    host.run("Hi")
    host.restart()
    for _ in range(9):
        model.calls("list_files")
    run = host.run("Go on for ever")
    assert (run["status"], run["reason"], len(model.requests)) == ("incomplete", reason, 6)
    assert (run["usage"]["input"], host.only("session")["usage"]["input"]) == (500, 600)
    host.assert_usable()


def test_every_ending_has_its_usage_and_the_session_has_the_sum(host, model):
    model.calls("list_files").says("Done.")
    model.calls("list_files").responds(steps.text("Cut"), steps.finish("content_filter"))
    model.calls("list_files").fails(401)
    runs = [host.run("Go") for _ in range(3)]
    gate = model.calls("list_files").holds()
    run_id = host.submit("Go")
    gate.wait_reached()
    host.request("run.cancel", runId=run_id)
    used = {run["status"]: run["usage"]["input"] for run in [*runs, host.ending(run_id)]}
    assert used == {"completed": 200, "incomplete": 200, "failed": 100, "cancelled": 100}
    assert host.until_shown("session", activity="idle")["usage"]["input"] == 600


@pytest.mark.skipif("config.getoption('mac_disk')", reason="over FUSE, the sandbox's self-test outlasts the budget")
def test_time_runs_out_during_a_command_and_during_an_approval(host, model):
    for mode, status in ("full", "cancelled"), ("ask", "not_run"):
        session_id = host.new_session(mode=mode)
        model.calls("shell", command="touch a; sleep 60")
        run = host.run("Wait", budget={"seconds": 1.5})
        assert (run["status"], run["reason"]) == ("incomplete", "timeout")
        assert host.only("tool", sessionId=session_id)["status"] == status
    assert host.only("approval")["status"] == "expired"
    host.assert_usable()


def test_a_request_without_usage_is_unknown_and_the_budget_says_so(cli, model):
    model.responds(steps.call("list_files"), steps.finish(usage=None)).calls("list_files").says("Never asked.")
    done = cli("run", "Go", "--max-tokens", "100", "--json")
    assert (done.code, done.lines[-1]["usage"]["input"], done.lines[-1]["usage"]["unreported"]) == (3, 100, 1)
    assert done.lines[-1]["usage"]["cost"] is None
    blind, spent = (notice["text"] for notice in done.view.records("notice", kind="budget"))
    assert "unknown" in blind and "budget of tokens is 100" in spent


@pytest.mark.parametrize(
    ("beijing_time", "peak"),
    [
        pytest.param("2027-01-04 09:30", True, id="a Monday morning"),
        pytest.param("2027-01-04 13:00", False, id="a Monday's lunch"),
        pytest.param("2027-01-09 09:30", False, id="a Saturday"),
        pytest.param("2027-02-08 15:00", False, id="a Monday in the Spring Festival"),
        pytest.param("2026-10-10 15:00", False, id="a Saturday that is a working day"),
    ],
)
def test_deepseek_is_priced_by_the_library_and_its_own_calendar(spawn_host, home, model, beijing_time, peak):
    from genai_prices import Usage, calc_price

    home.env["DEEPSEEK_API_KEY"] = "made-up-key-0123456789"
    home.provider("deepseek", base_url=model.url)
    moment = datetime.fromisoformat(f"{beijing_time}+08:00")
    code = f"import time; time.time = lambda: {moment.timestamp()}; from yuuki_runtime.cli.main import main; main()"
    host = spawn_host(command=[sys.executable, "-c", code, "serve"])
    costs = {}
    for name in "deepseek-flash", "unheard-of":
        host.new_session(model=f"deepseek/{name}")
        model.responds(steps.text("Hello."), steps.finish(usage=CACHED))
        costs[name] = host.run("Hi")["usage"]["cost"]
    used, night = Usage(input_tokens=1000, output_tokens=100, cache_read_tokens=800), moment.replace(hour=22)
    off_peak = calc_price(used, "deepseek-flash", provider_id="deepseek", genai_request_timestamp=night).total_price
    assert costs == {"deepseek-flash": pytest.approx(float(off_peak) * (2 if peak else 1)), "unheard-of": None}


@pytest.mark.parametrize(("cached", "shown"), [(999, "99% cached · $"), (0, "0% cached · $"), (None, "$")])
def test_a_run_shows_the_cached_share_beside_its_cost_if_it_is_known(cli, model, priced, cached, shown):
    usage = CACHED | {"prompt_tokens_details": {"cached_tokens": cached}}
    model.responds(steps.text("One."), steps.finish(usage=usage))
    assert f"1k in · 100 out · {shown}" in cli("run", "Hi").stderr


def test_usage_is_grouped_and_neither_forked_nor_deleted(host, home, model, cli, priced, workspace):
    home.provider("other", base_url=model.url)
    model.responds(steps.text("One."), steps.finish(usage=CACHED))
    host.run("Hi")
    host.request("session.fork", sessionId=host.session_id)
    host.request("session.delete", sessionId=host.session_id)
    host.new_session(model="other/quiet")
    model.responds(steps.text("Two."), steps.finish(usage=None))
    host.run("Hi")
    report = host.request("usage.query", groupBy=["provider", "workspace"])
    known, unknown = report["rows"]
    assert known["group"] == {"provider": "mock", "workspace": str(workspace)}
    assert (known["input"], known["cachedInput"], known["cost"]) == (1000, 800, pytest.approx(0.48))
    assert (unknown["input"], unknown["cost"], unknown["unreported"]) == (None, None, 1)
    by_session = host.request("usage.query", groupBy=["session"])
    assert (len(by_session["rows"]), by_session["titles"]) == (2, {host.session_id: "Hi"})
    table = cli("usage").stdout.splitlines()
    assert table[2].split()[-2:] == ["unknown"] * 2 and table[3].split()[-2:] == ["80%", "0.4800+"]
    assert "give a date" in cli("usage", "--since", "yesterday").stderr
    assert json.loads(cli("usage", "--json", "--until", "2001-01-01").stdout)["total"]["requests"] == 0


def test_a_sum_of_priced_and_unpriced_requests_says_so_in_either_order(host, home, model, priced):
    home.provider("other", base_url=model.url)
    for names in ("mock/a", "other/b"), ("other/b", "mock/a"):
        session_id = host.new_session()
        for name in names:
            host.request("session.update", sessionId=session_id, model=name)
            model.says("Hello.")
            assert host.run("Hi")["usage"]["unpriced"] == (name == "other/b")
            host.restart()
        host.open(session_id)
        usage = host.only("session", id=session_id)["usage"]
        total = host.request("usage.query", sessionId=session_id)["total"]
        assert (usage["cost"], usage["unpriced"]) == (total["cost"], total["unpriced"]) == (pytest.approx(0.12), 1)


def test_usage_without_figures_counts_as_unreported(host, model, priced):
    model.responds(steps.call("list_files"), steps.finish(usage={"prompt_tokens": -1})).says("Done.")
    usage = host.run("Go")["usage"]
    assert (usage["cost"], usage["unreported"], usage["unpriced"]) == (pytest.approx(0.12), 1, 1)


def test_a_budget_says_when_a_sub_agent_has_no_price(host, model, priced):
    model.on("Go").calls("delegate", tasks=[{"prompt": "Look"}]).calls("list_files").says("Never asked.")
    model.on("Look").responds(steps.text("Seen."), steps.finish(usage={"prompt_tokens": 100}))
    run = host.run("Go", budget={"cost": 0.2})
    assert (run["reason"], run["usage"]["cost"], run["usage"]["unpriced"]) == ("budget", pytest.approx(0.24), 1)
    blind, spent = (notice["text"] for notice in host.records("notice", kind="budget"))
    assert "cannot count" in blind and "at least $0.24" in spent


def test_a_response_that_a_crash_cut_off_counts_as_unreported(host, model):
    model.holds(steps.text("Half"))
    host.submit("Go")
    host.until("message", status="streaming")
    host.kill()
    host.restart()
    host.open()
    total = host.request("usage.query")["total"]
    assert (total["requests"], total["unreported"], total["unpriced"]) == (1, 1, 1)
