"""On bash 3.2, as on a Mac, what runs is what the policy parsed.

The bash here is the machine's own behind a script that claims to be 3.2, and that refuses what 3.2 would misread.
`YUUKI_TEST_OLD_BASH` names a real 3.2 to use instead.
"""

import os
import shutil
import sys

import pytest

from tests.support.git import commit, git

SERVE = """
import sys
from yuuki_runtime.agent import commands
from yuuki_runtime.cli.main import main
commands.BASH_FOLDERS = sys.argv.pop(1)
main()
"""
STAND_IN = r"""#!{bash}
[[ $2 == *BASH_VERSION* ]] && exec echo 3
# Without the variables in front, whose quoting every version reads alike.
code=$2 variable="^declare -rx [a-z_0-9]+=[$]'[^']*'; "
while [[ $code =~ $variable ]]; do code=${{code:${{#BASH_REMATCH}}}}; done
case $code in *'$('*'<<'* | *'$('*'#'* | *'$(case'* | *'$(echo "{{'* | *'&>>'* | *'|&'*) echo misread; exit 2; esac
exec {bash} "$@"
"""
MESSAGE = "修复: don't guess\n\n1) run `touch ran` and $(touch ran)\n2) say \"hi {a,b} \\\n3) (open"
OUTPUTS = {
    'echo "$(echo a # it\'s 1) `touch ran`\n)"': "a",
    "echo $(case a in a) echo b;; esac)": "b",
    'echo "$(echo "{a,b}")"': "{a,b}",
    'echo "$(echo "$(cat <<\'E\'\n1) `touch ran`\nE\n)")"': "1) `touch ran`",
    'x=1; echo "$(cat <<E\n$x) it\'s\nE\n)"': "1) it's",
    "x=$(exit 3 #\n) || echo $?": "3",
    'echo a &>>log touch ran; echo "$(< log)"': "a touch ran",
    "{ echo a >&2; } |& tr a b": "b",
    "f() { echo $(echo {a,b}); }; export -f f; $BASH -c f": "a b",
    "echo '$(echo {a})' $((1 + 2))": "$(echo {a}) 3",
}


@pytest.fixture
def host(spawn_host, tmp_path):
    (bash := tmp_path / "bin/bash").parent.mkdir()
    if real := os.environ.get("YUUKI_TEST_OLD_BASH"):
        bash.symlink_to(real)
    else:
        bash.write_text(STAND_IN.format(bash=shutil.which("bash", path=os.defpath)))
        bash.chmod(0o755)
    host = spawn_host(command=[sys.executable, "-c", SERVE, str(bash.parent), "serve"])
    host.new_session(mode="full")
    return host


def run(host, model, command):
    model.calls("shell", command=command).says("Done.")
    host.run("Go")
    return host.records("tool")[-1]


def test_the_usual_way_to_pass_a_commit_message_works(host, model, workspace):
    commit(workspace, {"a": "a"})
    command = f"git -c user.name=A -c user.email=a@b.c commit --allow-empty -m \"$(cat <<'EOF'\n{MESSAGE}\nEOF\n)\""
    call = run(host, model, command)
    assert call["status"] == "succeeded" and call["display"]["command"] == command
    assert git(workspace, "log", "-1", "--format=%B").strip() == MESSAGE
    assert not (workspace / "ran").exists()


def test_other_syntax_that_it_misreads_means_what_it_does_in_a_newer_bash(host, model, workspace):
    assert {command: run(host, model, command)["output"].strip() for command in OUTPUTS} == OUTPUTS
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize(
    "rest", ["echo \"$(cat <<'EOF'\nEOF is handled\n1) `touch ran`\nEOF\n)\"", "echo `echo a &>>log touch ran`"]
)
def test_what_cannot_be_rewritten_for_certain_is_refused_with_the_remedy(host, model, workspace, rest):
    call = run(host, model, f"touch began; {rest}")
    assert call["status"] == "failed" and "git commit -F" in call["output"]
    assert not list(workspace.iterdir())
