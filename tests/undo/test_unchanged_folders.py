"""Within a run, a snapshot reads only the folders that have changed."""

from tests.undo.conftest import shell, tree

# Longer than a tick of the file system's clock, after which a folder's listing is remembered.
SETTLE = shell("sleep 0.05; echo x >> log")


def test_changes_in_folders_that_were_remembered_are_undone(agent, user, workspace):
    user("git init -q; mkdir -p a/b a/c a/d a/e; echo 1 | tee a/b/kept a/c/gone a/d/moved a/e/edited")
    before = tree(workspace)
    change = "echo 2 | tee a/b/new a/e/edited; rm a/c/gone; mv a/d a/old; mkdir a/d; touch a/d/other"
    agent.does(SETTLE, SETTLE, shell(change), SETTLE, shell("rm a/b/kept; touch -t 200101010000 a/b"))
    assert not agent.rewind()["conflicts"]
    assert tree(workspace) == before
