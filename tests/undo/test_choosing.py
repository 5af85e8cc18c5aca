"""A rewind takes back by itself only what is certainly the agent's. The rest is the user's choice."""

import pytest

from tests.support.waiting import eventually
from tests.undo.conftest import edit, reasons, shell, tree, write


@pytest.fixture(autouse=True)
def project(user):
    user("git init -q; printf '__pycache__/\\nout/\\n' >.gitignore; echo 0 | tee a b >/dev/null")


@pytest.fixture
def beside_the_user(host, model, user, workspace):
    """One run, with a command among its calls during which the user runs a script."""

    def run(script, before=(), after=()):
        started, done = workspace.parent / "started", workspace.parent / "done"
        waiting = shell(f"touch {started}; until [ -e {done} ]; do sleep 0.02; done; rm {started} {done}")
        model.responds(*before, waiting, *after).says("Done.")
        run_id = host.submit("Do it")
        eventually(started.exists, "the command")
        user(f"{script}; touch {done}")
        assert host.ending(run_id)["status"] == "completed"
        return run_id

    return run


def texts(workspace, *names):
    return [(workspace / name).read_text() if (workspace / name).exists() else None for name in names]


def test_what_the_user_saves_during_a_command_stays_unless_it_is_asked_for(agent, beside_the_user, workspace):
    before = tree(workspace)
    run_id = beside_the_user("echo mine | tee b notes; mkdir empty", [edit("a", "0", "1")])

    result = agent.rewind()
    assert (result["restored"], result["removed"], result["uncertain"]) == (["a"], [], ["b", "empty/", "notes"])
    assert texts(workspace, "a", "b", "notes") == ["0\n", "mine\n", "mine\n"]
    assert "were not put back, so they may differ from what the conversation shows: b," in agent.told()[0]
    assert agent.rewind(run_id, paths=["b"])["restored"] == ["b"] and (workspace / "notes").exists()
    everything = agent.rewind(run_id, all=True)
    assert tree(workspace) == before

    agent.rewind(everything["rewindId"])
    assert agent.rewind(run_id)["uncertain"] == ["empty/", "notes"]


def test_a_file_that_both_have_changed_is_kept_whole(agent, beside_the_user, workspace):
    beside_the_user("echo mine | tee -a a b", [edit("a", "0", "1")], [edit("b", "0", "1")])
    assert agent.rewind()["uncertain"] == ["a", "b"]
    assert texts(workspace, "a", "b") == ["1\nmine\n"] * 2


def test_paths_limit_a_rewind_and_leave_the_chat(agent, host, user, workspace):
    user("mkdir -p old/deep; echo 0 | tee old/deep/{x,y}")
    before = tree(workspace)
    agent.does(edit("a", "0", "1"), write("new/deep/c", "c"), write("newer", "d"), shell("rm -r old"))
    after = tree(workspace)

    first = agent.rewind(paths=["new/deep/c", str(workspace / "old/deep/x")])
    assert (first["restored"], first["removed"], first["recordsRemoved"]) == (["old/deep/x"], ["new/deep/c"], 0)
    assert not (workspace / "new").exists() and not host.records("message", removed="rewound")
    assert agent.rewind(paths=["./OLD/", "new"])["restored"] == ["old/deep/y"]
    assert texts(workspace, "a", "newer") == ["1\n", "d"]
    assert "Put back as they were earlier: old/deep/y." in agent.told()[-1]

    assert agent.rewind(first["targetId"])["recordsRemoved"] and tree(workspace) == before
    agent.rewind(first["rewindId"])
    assert tree(workspace) == after


def test_with_paths_and_the_chat_the_model_learns_which_files_stayed(agent):
    agent.does(edit("a", "0", "1"), edit("b", "0", "1"))
    assert agent.rewind(paths=["a"], chat=True)["recordsRemoved"]
    assert "conversation shows: b." in agent.told()[0]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"paths": ["a", "b"]}, "not_found"),
        ({"paths": []}, "invalid_command"),
        ({"paths": ["a"], "files": False}, "invalid_command"),
        ({"expect": "made up"}, "conflict"),
    ],
)
def test_a_bad_choice_changes_nothing(agent, host, workspace, fields, code):
    agent.does(edit("a", "0", "1"))
    assert host.refused("session.rewind", sessionId=host.session_id, **fields)["code"] == code
    assert texts(workspace, "a") == ["1\n"] and not host.records("run", kind="rewind")


@pytest.mark.parametrize("meanwhile", ["a run", "a run that only talks", "an edit", "a rewind"])
def test_a_rewind_that_would_differ_from_its_preview_is_refused(agent, host, user, workspace, meanwhile):
    run_id = agent.does(edit("a", "0", "1"), edit("b", "0", "1"))
    token = agent.rewind(run_id, preview=True)["token"]
    {
        "a run": lambda: agent.does(write("c", "c")),
        "a run that only talks": agent.does,
        "an edit": lambda: user("echo mine >b"),
        "a rewind": lambda: agent.rewind(paths=["b"]),
    }[meanwhile]()
    before = tree(workspace)

    assert host.refused("session.rewind", sessionId=host.session_id, runId=run_id, expect=token)["code"] == "conflict"
    assert tree(workspace) == before and not host.records("message", removed="rewound")
    assert "a" in agent.rewind(run_id, expect=agent.rewind(run_id, preview=True)["token"])["restored"]


def test_a_preview_vouches_for_less_than_it_showed_but_not_for_more(agent, host):
    agent.does(edit("a", "0", "1"))
    token = agent.rewind(preview=True, chat=False)["token"]
    assert host.refused("session.rewind", sessionId=host.session_id, expect=token)["code"] == "conflict"
    assert agent.rewind(chat=False, expect=agent.rewind(preview=True)["token"])["restored"] == ["a"]


def test_a_preview_warns_only_of_what_is_left(agent):
    agent.does(shell("sed -i.bak s/0/1/ a"), shell("mkdir __pycache__ && touch __pycache__/a.pyc"))
    assert agent.rewind(preview=True)["notUndone"] == []
    agent.does(shell("mkdir -p out/deep && touch out/deep/1 out/deep/2 out/deep/3 out/deep/4"))
    assert reasons(agent.rewind(preview=True)) == {"out/deep/": "ignored"}


def test_the_command_line_keeps_uncertain_files_and_says_how_to_take_them(agent, host, cli, beside_the_user, workspace):
    run_id = beside_the_user("echo mine | tee b notes", [edit("a", "0", "1")])
    rewind = "sessions", "rewind", host.session_id, "--run", run_id

    kept = cli(*rewind)
    assert kept.code == 3 and "uncertain     notes" in kept.stdout and "--all" in kept.stdout
    assert cli(*rewind, "--path", "b").code == 0 and texts(workspace, "a", "b", "notes") == ["0\n", "0\n", "mine\n"]
    assert "Nothing has changed 'other'" in cli(*rewind, "--path", "other").stderr
    assert cli(*rewind, "--all").code == 0 and not (workspace / "notes").exists()


def test_at_a_terminal_it_shows_each_uncertain_change_and_asks(agent, host, cli, beside_the_user, workspace):
    beside_the_user(r"printf 'mine\033[2J\n' | tee b notes", [edit("a", "0", "1")])
    terminal = cli.on_terminal("sessions", "rewind", host.session_id)
    for answer in "y\n", "\n":
        terminal.expect("+mine")
        terminal.expect("[y/N]")
        terminal.type(answer)
    assert terminal.wait() == 0 and "\033[2J" not in terminal.output
    assert texts(workspace, "a", "b") == ["0\n", "0\n"] and (workspace / "notes").exists()


@pytest.mark.parametrize("top", ["文档", "手册"])
def test_either_name_undoes_a_rename(agent, user, workspace, top):
    user("mkdir -p 文档/空 文档/sub 文档/node_modules")
    user("cd 文档; echo same | tee 说明.md sub/说明.md node_modules/m; touch e")
    before = tree(workspace)
    run_id = agent.does(shell("mv 文档 手册"))

    one = agent.rewind(run_id, paths=[f"{top}/说明.md"])
    assert (one["restored"], one["removed"], reasons(one)) == (["文档/说明.md"], ["手册/说明.md"], {})
    assert (workspace / "手册/node_modules/m").exists()
    agent.rewind(one["rewindId"], chat=False)
    agent.rewind(run_id, paths=[top])
    assert tree(workspace) == before


def test_a_rewind_that_changes_nothing_is_not_recorded(agent, host, cli, user):
    agent.does(edit("a", "0", "1"))
    user("echo mine >a")
    done = cli("sessions", "rewind", host.session_id, "--path", "a")
    assert done.code == 3 and "conflict" in done.stdout and "To undo this" not in done.stdout
    assert "[rewind]" not in cli("sessions", "show", host.session_id).stdout


def test_a_path_starts_at_the_current_folder_only_inside_the_workspace(agent, host, cli, workspace):
    agent.does(edit("a", "0", "1"), edit("b", "0", "1"), write("pkg/a", "new"), write("pkg/stays", "new"))
    rewind = "sessions", "rewind", host.session_id, "--path"
    assert cli(*rewind, "a", "--path", "../b", cwd=workspace / "pkg").code == 0
    assert texts(workspace, "a", "b") == ["1\n", "0\n"] and not (workspace / "pkg/a").exists()
    assert cli(*rewind, "a", cwd=workspace.parent).code == 0 and texts(workspace, "a") == ["0\n"]


def test_undoing_a_rewind_of_files_says_nothing_of_the_chat(agent, host, cli):
    agent.does(edit("a", "0", "1"))
    done = cli("sessions", "rewind", host.session_id, "--run", agent.rewind(chat=False)["rewindId"])
    assert "restored      a" in done.stdout and "chat" not in done.stdout


def test_a_removed_file_that_does_not_come_back_exits_3_and_is_counted_in_an_export(agent, host, cli, user):
    user("echo TOKEN=made-up-value >.env")
    agent.does(edit("a", "0", "1"), shell("rm .env"))
    assert cli("sessions", "rewind", host.session_id, "--files-only").code == 3
    assert "1 not put back." in cli("sessions", "export", host.session_id, "--format", "markdown").stdout


def test_more_files_than_are_written_at_once_all_come_back(agent, user, workspace):
    user("mkdir many; for i in $(seq 600); do echo $((i % 400)) >many/$i; done; seq 900000 | tee many/2x >many/5x")
    before = tree(workspace)
    agent.does(shell("mv many more"))
    agent.rewind(all=True)
    assert tree(workspace) == before
