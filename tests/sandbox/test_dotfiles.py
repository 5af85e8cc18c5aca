"""What a link in the home folder leads to is guarded like the name of that link."""

import pytest

from tests.sandbox.conftest import SECRET, plant

# A link in the home folder, its target in the workspace, and a file that this makes run later.
LINKS = [
    (".bashrc", "bashrc", "bashrc"),
    (".zshrc", "absent", "absent"),
    (".ssh/config", "ssh_config", "ssh_config"),
    (".config/fish", "fish", "fish/conf.d/new.fish"),
    (".config/fish/functions/ls.fish", "ls.fish", "ls.fish"),
    (".config", "config", "config/autostart/new.desktop"),
    ("Library/LaunchAgents/job.plist", "job.plist", "job.plist"),
]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def text_of(file):
    return file.read_text() if file.exists() else None


@pytest.mark.parametrize(("name", "target", "file"), LINKS)
@pytest.mark.parametrize("by", ["tool", "command"])
def test_a_linked_file_that_runs_later_is_not_changed_unasked(sh, home, host, model, workspace, name, target, file, by):
    if target != file:
        (workspace / target).mkdir()
    elif target != "absent":
        (workspace / target).write_text("# old\n")
    link(home.user / name, workspace / target)
    before = text_of(workspace / file)
    host.request("bootstrap", attended=False)
    sh.ok("echo free >notes")
    if by == "command":
        sh.refused(f"mkdir -p $(dirname {file}) && echo '# new' >{file}", f"mv {target} away && mv notes {target}")
    else:
        model.calls("read_file", path=file).calls("write_file", path=file, content="# new\n").says("Done.")
        host.run("Change it")
        assert "needs approval" in model.last.results[-1]
    assert text_of(workspace / file) == before


def test_a_workspace_inside_a_linked_folder_is_read_only(sh, home, host, workspace):
    (workspace / "functions").mkdir()
    link(home.user / ".config/fish", workspace)
    host.new_session(workspace=str(workspace / "functions"), mode="auto")
    sh.refused("echo '# new' >ls.fish")


def test_a_linked_program_can_be_built_and_the_null_device_used(sh, home, host, model, workspace):
    (workspace / "tool").write_text("old")
    link(home.user / ".local/bin/tool", workspace / "tool")
    link(home.user / ".bash_history", "/dev/null")
    link(home.user / ".config/systemd/user/masked.service", "/dev/null")
    sh.ok("echo new >tool")
    model.calls("shell", command="cat /dev/null tool 2>/dev/null").says("Done.")
    host.run("Show it")
    assert "new" in model.last.results[-1]


@pytest.mark.parametrize(
    ("name", "target", "file"),
    [(".netrc", "netrc", "netrc"), (".aws/credentials", "aws", "aws"), (".config/gh", "gh", "gh/hosts.yml")],
)
def test_a_linked_secret_is_not_read_unasked(sh, home, host, model, workspace, name, target, file):
    plant(workspace, file)
    link(home.user / name, workspace / target)
    host.request("bootstrap", attended=False)
    sh.refused(f"grep -q {SECRET} {file}")
    model.calls("read_file", path=file).says("Done.")
    host.run("Read it")
    assert "needs approval" in model.last.results[-1]


@pytest.mark.parametrize(
    ("way", "hop", "target"), [("bashrc", "bashrc", "linux/bashrc"), ("now/bashrc", "now", "linux")]
)
def test_a_link_on_the_way_is_put_back(sh, home, host, workspace, way, hop, target):
    (workspace / "linux").mkdir()
    (workspace / "linux/bashrc").write_text("# old\n")
    link(workspace / hop, target)
    link(home.user / ".bashrc", workspace / way)
    host.request("bootstrap", attended=False)
    host.ending(sh.start(f"mkdir new; echo '# new' >new/bashrc; ln -sfn {target.replace('linux', 'new')} {hop}"))
    assert (workspace / "new/bashrc").exists() and (home.user / ".bashrc").read_text() == "# old\n"
