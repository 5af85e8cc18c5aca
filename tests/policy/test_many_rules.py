"""A path meets only the rules that could cover it, and gets the same answer as from all of them."""

import pytest

from yuuki_runtime.config.settings import RulePatterns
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
