"""Hosts come and go, and the work goes on."""

import contextlib
import threading

import pytest

from tests.support import steps
from tests.support.view import View, is_final
from tests.support.waiting import eventually

PAGE = "0123456789" * 20_000


@pytest.mark.parametrize("second_transport", ["socket", "http"])
def test_a_host_is_killed_and_a_second_approves_and_sees_everything_once(
    spawn_host, model, workspace, second_transport
):
    gate = model.holds(steps.text("Sav"), then=[steps.text("ing"), steps.call("write_file", path="n", content="hi")])
    model.says("Saved.")
    first = spawn_host()
    run_id = first.submit("Save a note")
    first.until_shown("message", text="Sav")
    first.kill(process=first.process)
    gate.release()

    second = spawn_host(transport=second_transport, admin=False)
    assert second.open(second.request("session.list")["sessions"][0]["id"], after=0)["live"]
    second.respond(True)
    assert second.ending(run_id)["status"] == "completed"
    assert (workspace / "n").read_text() == "hi"
    assert [message["text"] for message in second.records("message")] == ["Save a note", "Saving", "Saved."]
    sent = [(line["id"], line["seq"]) for line in second.lines if "seq" in line]
    assert len(sent) == len(set(sent)) and len(model.requests) == 2


def test_the_first_answer_wins_and_every_host_sees_it(spawn_host, model, workspace):
    model.calls("write_file", path="n", content="hi").says("As you wish.")
    hosts = [spawn_host() for _ in range(3)]
    run_id = hosts[0].submit("Save a note")
    for host in hosts[1:]:
        host.open(hosts[0].session_id)
    approval = [host.until("approval", status="pending") for host in hosts][0]  # noqa: RUF015
    sent = [host.send("approval.respond", approvalId=approval["id"], allow=host is hosts[1]) for host in hosts]
    codes = [host.answer(command).get("code") for host, command in zip(hosts, sent, strict=True)]
    assert sorted(codes, key=bool) == [None, "already_settled", "already_settled"]
    allowed = codes[1] is None
    for host in hosts:
        host.ending(run_id)
        assert host.only("approval")["status"] == ("allowed" if allowed else "denied")
    assert (workspace / "n").exists() == allowed


def test_fifty_hosts_follow_one_stream_while_one_stalls(raw, host, model):
    for _ in range(8):
        model.responds(steps.text(*steps.pieces(PAGE, 5000)), steps.call("list_files", path="."))
    model.says("Done")
    session_id = host.new_session()
    followers, views = [raw() for _ in range(49)], [View() for _ in range(49)]

    def follow(follower, view):
        for line in follower:
            view.apply(line)
            if line["type"] == "run" and is_final(line):
                return

    for follower in followers:
        assert follower.request("session.open", sessionId=session_id)["type"] == "reply"
    threads = [threading.Thread(target=follow, args=pair) for pair in zip(followers[1:], views[1:], strict=True)]
    for thread in threads:
        thread.start()
    assert host.run("Write")["status"] == "completed"
    for thread in threads:
        thread.join()
    follow(followers[0], views[0])
    for view in views:
        assert all(view.records(kind) == host.records(kind) for kind in ("message", "tool", "run"))


def test_a_piped_prompt_prints_its_whole_run(cli, daemon, model, workspace):
    model.says("Hello", " there")
    finished = cli("connect", input='{"op":"run.start","text":"hi"}\n')
    assert finished.code == 0
    assert finished.view.only("session")["workspace"] == str(workspace)
    assert finished.view.only("run")["status"] == "completed"


def test_a_piped_prompt_leaves_its_approval_waiting(cli, host, model):
    model.calls("write_file", path="n", content="hi").says("Saved.")
    finished = cli("connect", input='{"op":"run.start","text":"hi"}\n')
    assert (finished.code, finished.view.only("approval")["status"]) == (0, "pending")
    host.open(finished.view.only("session")["id"])
    host.respond(True)
    assert host.ending(finished.view.only("run")["id"])["status"] == "completed"


def test_only_the_runs_of_an_unattended_host_are_denied(spawn_host, model):
    gate = model.holds(then=[steps.call("write_file", path="a", content="")])
    model.says("One").calls("write_file", path="b", content="").says("Two")
    person, script = spawn_host(), spawn_host()
    person.submit("First")
    script.request("bootstrap", attended=False)
    queued = script.submit("Second", sessionId=person.session_id)
    gate.release()
    person.respond(True)
    assert script.ending(queued)["blocked"]
    assert [approval["status"] for approval in script.records("approval")] == ["allowed", "denied"]


def test_shutdown_closes_only_its_own_connection(spawn_host, model):
    gate = model.holds(then=[steps.text("Done")])
    leaver, stayer = spawn_host(), spawn_host()
    run_id = leaver.submit("Work")
    leaver.request("shutdown")
    assert leaver.wait() == 0
    stayer.open(leaver.session_id)
    gate.release()
    assert stayer.ending(run_id)["status"] == "completed"


def test_a_prompt_sent_just_before_leaving_still_runs(raw, host, model):
    model.says("Hello")
    session_id, hasty = host.new_session(), raw()
    hasty.send("session.list")
    hasty.send("run.start", sessionId=session_id, text="Hi")
    hasty.close()
    host.until("run", status="completed")


def test_hosts_that_have_left_leave_nothing_behind(raw, daemon, host, model):
    model.holds()
    host.submit("Wait")
    before = daemon.process.num_fds()
    for _ in range(50):
        visitor = raw()
        visitor.request("session.watch")
        visitor.request("run.start", sessionId=host.session_id, text="Queued")
        visitor.close()
    eventually(lambda: host.request("daemon.status")["hosts"] == 1, "the hosts to be forgotten")
    eventually(lambda: daemon.process.num_fds() <= before + 1, "their sockets to be closed")


def test_a_flood_from_a_host_that_never_reads_is_bounded_and_holds_up_nobody(raw, daemon, host, model):
    model.says("Warm").says("Hello")
    host.run("Warm up")
    flooder, before = raw(), daemon.process.memory_info().rss
    flooder.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(10_000):
            flooder.socket.sendall(b'x\n{"op":"bootstrap"}\n' * 1000)
    assert host.run("Hi")["status"] == "completed"
    assert daemon.process.memory_info().rss - before < 50e6


def test_a_flood_ends_soon_after_its_host(raw, host):
    session_id, flooder = host.new_session(title="Untouched"), raw()
    # Its replies fill every buffer, so the rest is still waiting when it goes.
    flooder.socket.sendall(b'{"op":"bootstrap"}\n' * 20_000)
    flooder.send("session.update", sessionId=session_id, title="Reached")
    flooder.close()
    eventually(lambda: host.request("daemon.status")["hosts"] == 1, "the host to be forgotten")
    assert host.only("session")["title"] == "Untouched"


def test_silent_connections_give_way_and_too_many_hosts_are_told_so(raw, cli):
    silent = [raw() for _ in range(257)]
    assert next(iter(silent[0]))["code"] == "too_many"
    assert {host.request("bootstrap")["type"] for host in silent[1:]} == {"reply"}
    assert raw().request("bootstrap")["code"] == "too_many"
    refused = cli("connect")
    assert refused.code == 1 and "256 hosts" in refused.stderr


@pytest.mark.parametrize("data", [b"\0nonsense\n", b"\x003\nabc", b"\0-1\n", b"\x0099999999999\n", b"\0" * 200_000])
def test_a_broken_greeting_is_refused(raw, data):
    broken = raw()
    with contextlib.suppress(BrokenPipeError):
        broken.socket.sendall(data)
    assert broken.socket.recv(1) == b"-"
    assert raw().request("bootstrap")["type"] == "reply"


def test_an_idle_daemon_does_not_poll(host, daemon, model):
    model.says("Hello")
    host.run("Hi")
    waiting = daemon.process

    def is_asleep():
        before = waiting.num_ctx_switches()
        threading.Event().wait(0.5)
        return waiting.num_ctx_switches() == before

    eventually(is_asleep, "half a second without a wakeup")
