"""In a tree that is large enough to be watched, a later look finds what a first one would."""

import os
import subprocess

import pytest

from yuuki_runtime.sandbox.survey import WATCHED_FROM_FOLDERS, Survey


def look(survey):
    return survey.look((), lambda: None)


@pytest.mark.parametrize(
    "script",
    [
        "touch d7/in/.env",
        "rm -r keys",
        "mv keys d7/in/moved",
        "mv keys ../out; mkdir -p keys/deep; touch keys/deep/id_rsa",
        "mkdir -p ../new/deep; touch ../new/deep/.env; mv ../new d7/in",
        "mv keys ../out; ln -s ../out keys",
        "cd ..; mv tree was; mkdir -p tree/a; touch tree/a/.env",
    ],
)
def test_a_change_is_found_and_so_is_the_next(tmp_path, script):
    root = tmp_path.resolve() / "tree"
    for number in range(2 * WATCHED_FROM_FOLDERS):
        (root / f"d{number}/in").mkdir(parents=True)
    (root / "keys/deep").mkdir(parents=True)
    (root / "keys/deep/.env").touch()
    survey = Survey(str(root))
    last = look(survey)
    assert look(survey) == last

    for change in script, "find . -type d -exec sh -c 'for d; do : >$d/.npmrc; done' - {} +":
        subprocess.run(["sh", "-ec", change], cwd=root, check=True)
        found = look(survey)
        assert found != last
        assert sorted(found.notable) == sorted(look(Survey(str(root))).notable)
        last = found


@pytest.mark.skipif("config.getoption('mac_disk')", reason="FUSE's events are not relied on")
def test_folders_that_have_not_changed_are_not_looked_at(tmp_path, monkeypatch):
    root = tmp_path.resolve()
    for number in range(2 * WATCHED_FROM_FOLDERS):
        (root / f"d{number}").mkdir()
    survey = Survey(str(root))
    look(survey), look(survey)
    (root / "d7/.env").touch()
    seen, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda path: seen.append(path) or lstat(path))
    assert look(survey).notable == [f"{root}/d7/.env"]
    assert set(seen) == {f"{root}/d7"}
