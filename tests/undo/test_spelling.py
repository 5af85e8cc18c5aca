"""On a disk that ignores letter case and Unicode form, names come back as they were spelled and nothing is lost."""

import unicodedata

import pytest

from tests.support import steps
from tests.support.caseless import caseless
from tests.undo.conftest import shell, tree, write

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture
def workspace(workspace):
    with caseless(workspace):
        yield workspace


@pytest.fixture(autouse=True)
def project(user):
    user(f"""git init -q --template=; echo '*.db' >.gitignore; mkdir -p src/deep src/node_modules
        for f in readme.md {COMPOSED} src/a src/deep/b src/node_modules/m src/in.db top.db; do echo $f >$f; done""")


def renaming(old, new):
    """`mv` would put a folder into itself."""
    return f"mv {old} between && mv between {new}"


@pytest.mark.parametrize(
    "command",
    [
        renaming("readme.md", "README.md"),
        renaming("readme.md", "README.md") + " && echo more >>README.md",
        renaming(COMPOSED, DECOMPOSED),
        renaming("top.db", "TOP.db"),
        renaming("src", "Src"),
        f"{renaming('src', 'Src')} && {renaming('Src/deep', 'Src/DEEP')} && rm Src/a && echo new >Src/new",
    ],
)
@pytest.mark.parametrize("ending", ["", " # gdb"], ids=["traced", "untraced"])
def test_the_old_spelling_comes_back_and_that_can_be_undone(agent, workspace, command, ending):
    before = tree(workspace)
    agent.does(shell(command + ending))
    after = tree(workspace)
    assert after != before

    result = agent.rewind()
    assert tree(workspace) == before and not (result["conflicts"] or result["uncertain"] or result["notUndone"])
    agent.rewind(result["rewindId"])
    assert tree(workspace) == after


def test_a_file_tool_changes_the_file_under_the_name_that_it_has(agent, workspace):
    before = tree(workspace)
    reads = (steps.call("read_file", path=path) for path in ("README.md", DECOMPOSED))
    writes = (write(path, "tool\n") for path in ("README.md", DECOMPOSED, "SRC/new"))
    agent.does(*reads)
    agent.does(*writes, shell("echo command | tee -a readme.md src/new"))
    assert tree(workspace).keys() == before.keys() | {"src/new"}
    assert (workspace / "readme.md").read_text() == "tool\ncommand\n"

    assert agent.rewind()["restored"] == [COMPOSED, "readme.md"]
    assert tree(workspace) == before


@pytest.mark.parametrize("path", ["readme.md", "README.md", "ReadMe.MD"])
def test_either_name_chooses_the_whole_rename(agent, workspace, path):
    before = tree(workspace)
    agent.does(shell(renaming("readme.md", "README.md")))
    agent.rewind(paths=[path])
    assert tree(workspace) == before


def test_a_renamed_file_that_the_user_has_edited_stays(agent, user, workspace):
    agent.does(shell(renaming("readme.md", "README.md")))
    user("echo mine >>README.md")
    before = tree(workspace)
    assert "README.md" in agent.rewind()["conflicts"]
    assert tree(workspace) == before
