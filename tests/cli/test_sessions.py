"""`yuuki sessions` lists and shows what is stored."""

from tests.support import steps


def test_the_list_is_newest_first_and_can_be_narrowed(cli, host, workspace, tmp_path):
    older = host.new_session(title="修复登录")
    newer = host.new_session(title="Elsewhere", workspace=str(tmp_path))
    first, second = cli("sessions").stdout.splitlines()
    assert newer in first and "Elsewhere" in first
    assert older in second and "修复登录" in second and str(workspace) in second
    assert cli("sessions", "--json", "--workspace", ".").lines == [host.view[older]]
    assert cli("sessions", "--json", "--limit", "1").lines == [host.view[newer]]


def test_an_empty_store_lists_nothing(cli):
    finished = cli("sessions")
    assert (finished.code, finished.stdout) == (0, "")


def test_show_prints_the_transcript_in_order_without_withdrawn_text(cli, host, model):
    model.responds(steps.text("False start"), steps.cut())
    model.calls("shell", command="echo $((6 * 7))").says("That is the answer.")
    host.new_session(mode="full", title="Sums")
    host.run("Work it out")
    host.stop()
    shown = cli("sessions", "show", host.session_id).stdout
    places = [shown.index(text) for text in ("Work it out", "echo $((6 * 7))", "\n42\n", "That is the answer.")]
    assert places == sorted(places)
    assert "False start" not in shown
    assert {line["id"]: line for line in cli("sessions", "show", host.session_id, "--json").lines} == host.view


def test_stored_escape_sequences_stay_inert(cli, host, model):
    model.says("answer \x1b[2J")
    host.new_session(title="title \x1b[2J")
    host.run("prompt \x1b[2J")
    for args in (), ("show", host.session_id):
        shown = cli("sessions", *args).stdout
        assert "title" in shown and "\x1b" not in shown


def test_showing_an_unknown_session_is_bad_usage(cli):
    finished = cli("sessions", "show", "nothing")
    assert (finished.code, finished.stdout) == (2, "")
    assert "nothing" in finished.stderr


def test_a_session_that_is_named_twice_is_deleted_once(cli, host):
    twice, other, kept = (host.new_session() for _ in range(3))
    finished = cli("sessions", "delete", twice[:12], twice, other[:12])
    assert (finished.code, finished.stderr.count("Deleted")) == (0, 2)
    assert [line["id"] for line in cli("sessions", "--json").lines] == [kept]
