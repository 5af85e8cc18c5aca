"""The scripts and the tests also have to work on a Mac, which has BSD's tools, bash 3.2 and no /proc."""

import ast
import re

import pytest

from tests.support.home import CHECKOUT

LINUX_ONLY = re.compile(
    r"""sed\ -i\ (?!'') | readlink\ -[em] | stat\ (-c|--) | date\ (-d|--) | touch\ -d\ [-\d]+\  | grep\ -\w*P | cp\ --
    | head\ -[nc]\ - | \ -printf\  | xargs\ -d | base64\ -w | sleep\ inf | (?<!/usr)/bin/(true|false)\b
    | (?<![-.\w])(timeout\ \d | (setsid|flock|shuf|tac)\ [-\w] | (nproc|sha256sum|md5sum|mapfile|readarray)\b)
    | declare\ -[Ang] | \$\{\w+(,,|\^\^)\} | &>> | /proc/ | /dev/(full|shm)
    | \.(rlimit|prlimit|cpu_affinity|io_counters|memory_maps|pidfd_open|sched_getaffinity|[gs]etxattr|pipe2)\(""",
    re.VERBOSE,
)
# What shows that a test, or a whole file by its `pytestmark`, has thought of other systems.
GUARD = re.compile(r"linux|darwin|macos|bubblewrap|skipif|\btraced\b", re.IGNORECASE)
# Their commands are only judged, or they are run by hand, or they are reached only on Linux.
EXEMPT = {"policy", "fuzz", "benchmarks", "support", "test_portability.py"}


@pytest.mark.parametrize(
    ("text", "found"),
    [("sed -i s/a/b/ f", True), ("sed -i.bak s/a/b/ f", False), ("x; timeout 5 y", True), ("/usr/bin/true", False)],
)
def test_the_search_tells_gnu_from_portable(text, found):
    assert bool(LINUX_ONLY.search(text)) is found


def test_a_test_that_needs_linux_says_so():
    found, tests = [], CHECKOUT / "tests"
    for file in tests.rglob("test_*.py"):
        if file.relative_to(tests).parts[0] in EXEMPT or not LINUX_ONLY.search(text := file.read_text("utf-8")):
            continue
        parts = [ast.unparse(statement) for statement in ast.parse(text).body]
        guarded = [part for part in parts if GUARD.search(part)]
        if not any(part.startswith("pytestmark") for part in guarded):
            for part in {*parts} - {*guarded}:
                # A constant or a helper is as good as the tests that use it.
                name = re.search(r"\w+(?=\(| =)|$", part)[0]
                users = {other for other in parts if other != part and re.search(rf"\b{name}\b", other)}
                if (match := LINUX_ONLY.search(part)) and not (users and users <= {*guarded}):
                    found.append(f"{file.relative_to(tests)}, {name}: {match[0]}")
    assert not found


def test_the_scripts_use_nothing_of_gnu():
    patterns = ".ci/*", "scripts/*", "hosts/*", "hosts/*/check", "hosts/*/make-app", "tests/*/check"
    files = [file for pattern in patterns for file in CHECKOUT.glob(pattern) if file.is_file()]
    scripts = {file: text for file in files if (text := file.read_text("utf-8", "replace")).startswith("#!")}
    assert CHECKOUT / "scripts/install" in scripts
    assert not {file: match[0] for file, text in scripts.items() if (match := LINUX_ONLY.search(text))}
