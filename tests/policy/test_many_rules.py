"""A path meets only the rules that could cover it, and gets the same answer as from all of them."""

import pytest
from pathspec import GitIgnoreSpec

from yuuki_runtime.config.settings import RulePatterns
from yuuki_runtime.policy.ignore_files import read_ignore_file
from yuuki_runtime.policy.rules import PathPattern, RuleSet
from yuuki_runtime.system.places import Places

PATTERNS = ["src/*.py", "./src", "*.pem", "/", "/etc/**", "~/Notes", "..", "linked/a", "Café/**/x", "", "//etc", "."]


@pytest.fixture
def places(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "linked").symlink_to(tmp_path / "elsewhere")
    data = f"{tmp_path}/data"
    return Places(str(work), f"{tmp_path}/home", (), (data,), f"{data}/artifacts", f"{data}/yuuki.db")


@pytest.mark.parametrize("restricts", [True, False])
def test_the_first_rule_that_covers_a_path_is_named(places, tmp_path, restricts):
    inner = ["work", "work/src", "work/SRC/a.py", "work/src/a.py", "work/src2", "work/a.pem", "work/linked/a/b"]
    inner += ["elsewhere/a", "home/notes/a", "home/Notes", "work/cafe\u0301/a/x", "work/Café/x"]
    paths = ["/", "/etc", "/etc/hosts", "//etc/a", "/opt/a.pem", *(f"{tmp_path}/{path}" for path in inner)]
    for texts in *([text] for text in PATTERNS), PATTERNS, PATTERNS[::-1]:
        rules = RuleSet(RulePatterns(read=texts), places, restricts=restricts)
        for path in paths:
            first = next((pattern.text for pattern in rules.paths["read"] if pattern.covers(path)), None)
            assert rules.for_path("read", path) == (None if first is None else ("read", first, "", ""))


def test_rules_about_other_folders_are_not_asked(places, monkeypatch):
    rules = RuleSet(RulePatterns(read=[f"./private{n}/*.txt" for n in range(100)]), places, restricts=True)
    asked, covers = [], PathPattern.covers
    monkeypatch.setattr(
        PathPattern, "covers", lambda pattern, path: asked.append(pattern.text) or covers(pattern, path)
    )
    assert rules.for_path("read", f"{places.workspace}/private7/a.txt")
    assert not rules.for_path("read", f"{places.workspace}/src/a.txt")
    assert asked == ["./private7/*.txt"]


def test_an_ignore_file_judges_a_path_once_until_it_changes(tmp_path, monkeypatch):
    asked, check = [], GitIgnoreSpec.check_file
    monkeypatch.setattr(GitIgnoreSpec, "check_file", lambda spec, path: asked.append(path) or check(spec, path))
    (file := tmp_path / ".cursorignore").write_text("*.log\n")
    ignores = read_ignore_file(str(file), (str(tmp_path),))
    assert all(ignores.rule_for(f"{tmp_path}/a.log") for _ in range(3)) and asked == ["a.log"]
    file.write_text("*.other\n")
    assert not read_ignore_file(str(file), (str(tmp_path),)).rule_for(f"{tmp_path}/a.log")
