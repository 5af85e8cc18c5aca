"""A rewind never removes or overwrites what may be the only copy."""

import os

import pytest

from tests.undo.conftest import edit, reasons, shell, tree
from yuuki_runtime.system.coverage import MAX_IGNORED_FILE_BYTES


@pytest.fixture(autouse=True)
def project(user):
    user("""git init -q; printf 'data/\\n*.db\\n' >.gitignore; mkdir -p data app/node_modules ../elsewhere
        echo precious | tee data/x ../elsewhere/x app/dev.db >/dev/null; echo 0 >code; echo a >app/a
        echo m >app/node_modules/m; echo made-up >.env; touch -t 202001010000 ../elsewhere/x""")


@pytest.mark.parametrize(
    "commands",
    [
        ["mv data/x x"],
        ["mv data/x code"],
        ["mv data/x y", "mkdir new && mv y new/z"],
        ["mv data moved"],
        ["mv app renamed"],
        ["mv .env settings"],
        ["mv big bigger"],
    ],
    ids=str,
)
def test_what_was_renamed_without_a_copy_is_moved_back_and_that_can_be_undone(agent, user, workspace, commands):
    user("truncate -s 17M big" if "big" in commands[0] else "git init -q app")
    before = tree(workspace)
    agent.does(*map(shell, commands))
    after = tree(workspace)

    preview, result = agent.rewind(preview=True), agent.rewind()
    assert tree(workspace) == before and not reasons(result) and not result["conflicts"]
    assert (result["restored"], result["removed"]) == (preview["restored"], preview["removed"])
    agent.rewind(result["rewindId"])
    assert tree(workspace) == after


@pytest.mark.parametrize(
    ("commands", "kept"),
    [
        (["cp data/x y && rm data/x"], "y"),
        (["cp data/x y", "rm data/x"], "y"),
        (["cp -a data/x y && cp -a y z && rm data/x"], "y"),
        (["cp data/x y", "rm data/x", "mv y z"], "z"),
        (["cp data/x code && rm data/x"], "code"),
        (["cp data/x y && echo other >data/x"], "y"),
        (["tar czf d.tgz data && rm -r data"], "d.tgz"),
        (["echo 'cat data/x >y; rm -r data' | sh"], "y"),
        (["mv ../elsewhere/x y"], "y"),
        (["mv ../elsewhere/x code"], "code"),
        (["mv ../elsewhere here"], "here/x"),
        (["cp ../elsewhere/x y", "rm ../elsewhere/x"], "y"),
        (["echo 'mv ../elsewhere/x y' | sh"], "y"),
    ],
    ids=str,
)
def test_what_may_be_the_only_copy_stays_and_the_rest_goes_back(agent, home, host, cli, workspace, commands, kept):
    home.set(undo={"max_bytes": MAX_IGNORED_FILE_BYTES})
    os.truncate(workspace / "data/x", MAX_IGNORED_FILE_BYTES + 1)
    agent.does(edit("app/a", "a", "b"), shell("echo new >plain"), *map(shell, commands))
    content = (workspace / kept).read_bytes()

    done = cli("sessions", "rewind", host.session_id, "--all")
    assert done.code == 3 and f"not undone    {kept} (it may be the only copy" in done.stdout
    assert (workspace / kept).read_bytes() == content
    assert (workspace / "app/a").read_text() == "a\n" and not (workspace / "plain").exists()


@pytest.mark.parametrize(
    "command",
    [
        "cp data/x y",
        "cp -p ../elsewhere/x y",
        "cp -a ../elsewhere y && mv code z",
        "cp -a ../elsewhere/* app && sh -c true",
        "tar cf ../x.tar -C ../elsewhere x && tar xf ../x.tar",
        "sed s/0/1/ code >../edited && mv ../edited code",
        "mv code y && echo more >>y",
    ],
)
def test_a_copy_of_what_still_exists_goes(agent, workspace, command):
    before = tree(workspace)
    agent.does(shell(command))
    agent.rewind(all=True)
    assert tree(workspace) == before


def test_nothing_is_moved_back_over_a_new_file_or_after_an_edit(agent, user, workspace):
    agent.does(shell("mv data/x x; mv app/dev.db dev"))
    user("echo mine >data/x; echo more >>dev")
    before = tree(workspace)
    assert reasons(agent.rewind()).keys() == {"x", "data/x", "dev", "app/dev.db"}
    assert tree(workspace) == before


def test_the_new_name_stays_if_the_old_one_does_not_come_back(agent, user, workspace):
    agent.does(shell("mv code renamed"))
    user("echo mine >code")
    result = agent.rewind()
    assert (result["conflicts"], reasons(result)) == (["code"], {"renamed": "only_copy"})
    assert (workspace / "renamed").read_text() == "0\n"
