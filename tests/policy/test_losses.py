"""In `auto`, a command asks before it destroys what a rewind cannot bring back. Only the last tests run any."""

import dataclasses
import os

import pytest

from tests.policy.scene import Scene
from tests.sandbox.conftest import bubblewrap  # noqa: F401
from tests.support.git import commit, git, set_traps
from yuuki_runtime.policy import losses
from yuuki_runtime.protocol.needs import RunCommand
from yuuki_runtime.system import coverage

IGNORED = "data/\n*.sqlite\n*.log\nbuild/\nnode_modules/\n.venv/\n__pycache__/\n*.so\n.env\n"
PRECIOUS = ("data/labels.csv", "data/build/model.bin", "dev.sqlite", "sub/实验 1.log")
REBUILT = ("build/app", "node_modules/x/key.pem", ".venv/lib/a.py", "src/__pycache__/a.pyc", "src/fast.so")


def write(folder, *names, size=4):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "ab") as file:
            file.truncate(size)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("losses").resolve())
    scene.workspace = folder = scene.root / "project"
    write(folder, "assets/same.bin", "assets/edited.bin", size=coverage.MAX_FILE_BYTES + 1)
    commit(folder, {".gitignore": IGNORED, "src/a.py": "a", "sub/b.txt": "b", "new/labels.csv": "c"})
    write(folder, "assets/edited.bin", "video.mov", size=17 << 20)
    write(folder, *PRECIOUS, *REBUILT, "notes.md", "conf/.env", "../shared/report.txt", "../tools/state.db")
    write(folder, "empty.log", size=0)
    (folder / "libs/inner").mkdir(parents=True)
    commit(folder / "libs/inner", {"a.txt": "a"})
    (folder / "shortcut").symlink_to("data")
    return scene


def judge(scene, command, **rules):
    policy = scene.policy("auto", **rules)
    places = dataclasses.replace(policy.places, extra_dirs=(f"{scene.root}/shared",))
    policy = dataclasses.replace(policy, places=places, writable=[f"{scene.root}/tools"])
    return policy.judge("shell", RunCommand(command), sandbox=True)


ASKS = {
    "2 files in data/ (ignored by git)": [
        *("git clean -fdx", "git clean -Xdf data", "git clean --force -d -x -q", "rm -rf data", "rm -r -- ./data/"),
        *("rm -rf d*", "bash -c 'rm -rf data'", "D=data; rm -rf $D", 'rm -rf "$PWD/data"', "rm -rf {build,data}"),
        *("for d in build data; do rm -rf $d; done", "find data -type f -delete", "rsync -a --delete src/ data/"),
        *("mv data old && rm -rf old", "mv data /tmp/", "rm -rf shortcut/", "ls -d da* | xargs rm -rf", "rm -rf *"),
        *("find . -name data -prune -exec rm -rf {} +", "cat list | xargs rm -rf", 'rm -rf "$UNSET"', "env rm -r data"),
    ],
    "dev.sqlite (ignored by git)": [
        *("rm dev.sqlite", "mv notes.md dev.sqlite", "cp notes.md dev.sqlite", "echo > dev.sqlite", ": >| dev.sqlite"),
        *("truncate -s 0 dev.sqlite", "sed -i s/a/b/ dev.sqlite", "sed -i '' -e s/a/b/ dev.sqlite", "tee dev.sqlite"),
        *("dd if=notes.md of=dev.sqlite", "find . -name '*.sqlite' -delete", "find -name '*.sqlite' | xargs rm"),
        *(
            "rm $(find . -name '*.sqlite')",
            "ln -sf notes.md dev.sqlite",
            'rm "$(cat name).sqlite"',
            "unlink dev.sqlite",
        ),
        *("find . -name '*.sqlite' | while read f; do rm \"$f\"; done", "perl -pi -e s/a/b/ dev.sqlite"),
        "find . -name '*.sqlite' -exec sh -c 'rm \"$1\"' _ {} \\;",
    ],
    "data/labels.csv (ignored by git)": ["cp new/labels.csv data", "cp -r new/. data", "mv -t data new/labels.csv"],
    "sub/实验 1.log (ignored by git)": ["cd sub && rm *.log", "git -C sub clean -fX", "(cd sub; rm -f ./*)"],
    "video.mov (over 16 MiB)": ["git clean -f", "rm video.mov"],
    "assets/edited.bin (over 16 MiB)": [
        *("git reset --hard", "git checkout -- assets", "git checkout .", "git restore assets/edited.bin"),
        *("git checkout -f main", "git switch --discard-changes main", "rm -r assets", "git rm -rf assets"),
    ],
    "conf/.env (ignored by git)": ["rm -rf conf"],
    "libs/inner/.git (a repository's history)": ["rm -rf libs", "rm -rf libs/inner", "git clean -ffd libs"],
    "shared/report.txt (outside the workspace)": ["rm -rf ../shared", "echo > ../shared/report.txt"],
    "tools/state.db (outside the workspace)": ["rm ../tools/*"],
}
ORDINARY = [
    *("rm -rf build node_modules .venv", "rm -rf src notes.md", "rm assets/same.bin", "rm empty.log", "rm shortcut"),
    *("echo more >> dev.sqlite", "tee -a dev.sqlite", "make > new.log 2>&1", "git stash --all", "git clean -ndx"),
    *("git clean -fdx build src", "git clean -fd libs", "find . -name '*.pyc' -delete", "mv dev.sqlite old.sqlite"),
    *("find . -name __pycache__ -type d -exec rm -rf {} +", "find . -name '*.py' | xargs sed -i s/a/b/", "rm -f *.tmp"),
    *("git ls-files | xargs sed -i s/a/b/", "grep -rl a src | xargs sed -i s/a/b/", "cp -n notes.md dev.sqlite"),
    *('t=$(mktemp -d); cp -r src "$t"; rm -rf "$t"', 'rm -rf "$TMPDIR/x" /tmp/scratch-of-a-test', "cp -r src data"),
    *("git checkout main", "git checkout -b topic", "git restore --staged .", "git checkout -- src", "git reset"),
    *("sed -i.bak s/a/b/ dev.sqlite", "sed s/a/b/ dev.sqlite", "cp dev.sqlite copy.sqlite", "rsync -a src/ data/"),
    *('for i in $(seq 3); do echo > "out$i.txt"; done', "rm -rf build/* node_modules/x", "git rm --cached -r assets"),
    *("grep -rl a --include='*.py' . | xargs sed -i s/a/b/", "rm -rf ../outside", "find . -type d -empty -delete"),
]


@pytest.mark.parametrize("named", ASKS)
def test_it_asks_and_names_what_would_be_lost(project, named):
    verdicts = {command: judge(project, command) for command in ASKS[named]}
    assert {command: verdict.reason for command, verdict in verdicts.items() if named not in verdict.reason} == {}
    assert all(each.decision == "ask" and each.sensitive and not each.grants for each in verdicts.values())


def test_ordinary_work_does_not_ask(project):
    assert {command: reason for command in ORDINARY if (reason := judge(project, command).reason)} == {}


def test_a_rule_for_the_command_allows_it(project):
    assert judge(project, "rm -rf data", allow={"command": ["rm -rf data"]}).decision == "allow"


def test_what_is_not_checked_in_time_asks(project, monkeypatch):
    monkeypatch.setattr(losses, "CHECK_SECONDS", -1)
    assert "could not all be checked" in judge(project, "rm -rf src").reason


def test_checking_changes_nothing_and_runs_no_helper(own_scene):
    sprung = set_traps(own_scene.workspace)
    before = sorted(own_scene.workspace.rglob("*"))
    commands = ("git clean -fdx --no-dry-run", "git reset --hard", "find . -fprint made -delete", "find tmp -delete")
    for command in *commands, "find . -name a -exec touch made ';' -exec rm {} +", "rm -rf keys src":
        judge(own_scene, command)
    assert (sprung.exists(), sorted(own_scene.workspace.rglob("*"))) == (False, before)


def test_outside_git_only_what_a_snapshot_leaves_out_asks(own_scene, monkeypatch):
    own_scene.workspace = folder = own_scene.root / "plain"
    write(folder, "notes.md", "data/a.csv", "Cargo.toml")
    write(folder, "target/app", "node_modules/x.node", size=17 << 20)
    assert judge(own_scene, "rm -rf *").decision == "allow"
    monkeypatch.setattr(coverage, "MAX_COPIED_BYTES", 10)
    assert "more than a rewind can bring back" in judge(own_scene, "rm -rf *").reason
    write(folder, "talk.mov", size=17 << 20)
    write(folder, "data/server.key")
    assert "data/server.key (may hold secrets), talk.mov (over 16 MiB)" in judge(own_scene, "rm -rf *").reason


@pytest.mark.usefixtures("bubblewrap")
def test_a_session_may_destroy_its_own_output_but_not_the_users(host, model, workspace):
    commit(workspace, {".gitignore": IGNORED})
    write(workspace, "data/labels.csv", "dev.sqlite")
    os.utime(workspace / "dev.sqlite", (1, 1))
    host.new_session(mode="auto")

    def submit(command):
        model.calls("shell", command=command).says("Done.")
        return host.submit("Run it")

    for command in "echo 1 > run.log", "echo 2 > run.log", "rm run.log", "mv dev.sqlite old.sqlite":
        assert host.ending(submit(command))["status"] == "completed"
    submit("git clean -fdx")
    reason = host.until("approval", status="pending")["reason"]
    assert "data/labels.csv (ignored by git), old.sqlite (ignored by git)" in reason
    assert git(workspace, "clean", "-ndx").count("Would remove") == 2


@pytest.mark.parametrize(("command", "asks"), [("rm a.bin", False), ("rm a.bin b.bin", True), ("rm held.bin", False)])
def test_it_asks_for_what_would_not_fit_in_the_space_for_undo(tmp_path, command, asks):
    scene = Scene(tmp_path.resolve())
    scene.workspace = scene.root / "project"
    write(scene.workspace, "held.bin", size=400_000)
    commit(scene.workspace, {"a.txt": "a"})
    write(scene.workspace, "a.bin", "b.bin", size=100_000)
    policy = dataclasses.replace(scene.policy("auto"), undo_bytes=200_000)
    assert ("undo.max_bytes" in str(policy.judge("shell", RunCommand(command), sandbox=True))) == asks


def test_results_that_were_saved_in_a_build_folder_ask(own_scene):
    own_scene.workspace = folder = own_scene.root / "built"
    write(folder, "build/app", "build/lib/deep/notes.md", "vendor/library/README.md")
    commit(folder, {".gitignore": "build/\nvendor/\n"})
    assert judge(own_scene, "rm -rf build vendor").decision == "allow"
    write(folder, "build/runs/第 1 次.CSV")
    for command in "rm -rf build", "rm -rf build/*", "git clean -fdx", "echo > 'build/runs/第 1 次.CSV'":
        assert ": build/runs/第 1 次.CSV (ignored by git)." in judge(own_scene, command).reason
    assert judge(own_scene, "rm -rf build/lib build/app").decision == "allow"
