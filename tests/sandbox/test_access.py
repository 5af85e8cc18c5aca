"""The closed home folder, one thing more by one approval, and what a command is told about what it met."""

import errno
import os
import re
import shutil
import zipfile

import pytest
import trustme

from tests.sandbox.conftest import PYTHON, SECRET, everywhere, linux_only, plant
from tests.support.git import commit, git
from yuuki_runtime.config.redaction import PLACEHOLDER
from yuuki_runtime.config.settings import Rules
from yuuki_runtime.policy.devices import beyond_a_device
from yuuki_runtime.policy.policy import Policy
from yuuki_runtime.protocol.needs import RunCommand
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.remarks import CommandOutcome, Witnessed, diagnose
from yuuki_runtime.system.key_files import holds_private_key
from yuuki_runtime.system.places import Places


@pytest.fixture
def workspace(home):
    (folder := home.user / "src/app").mkdir(parents=True)
    return folder.resolve()


@pytest.fixture
def other(home):
    plant(folder := home.user / "src/other", "deep/er/.env")
    (folder / "notes.txt").write_text("private words\n")
    return folder


@pytest.fixture
def call(host, model):
    """Returns what the model is told. Without `answer`, the call must not ask."""

    def call(command, answer=None, mode="auto", **arguments):
        if not host.session_id:
            host.new_session(mode=mode)
        model.calls("shell", command=command, **arguments).says("Done.")
        run_id = host.submit("Run it")
        if answer is not None:
            host.respond(True, **answer)
        host.ending(run_id)
        return model.last.results[-1]

    return call


@everywhere
@linux_only
def test_the_home_folder_is_closed_to_a_script_which_is_told_so(sh, model, home, other):
    (home.user / ".zshrc").write_text("private words\n")
    assert "private words" not in sh.ok("grep -rs 'private w[o]rds' ~ || true")
    assert "home folder is closed" in model.last.results[-1]
    sh(f"cat {other}/notes.txt; true")
    assert f'access={{"read": ["{other}/notes.txt"]}}' in model.last.results[-1]
    assert sh.ok("echo fine; git config user.name") == model.last.results[-1] == "fine\nTester\n"


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_a_named_path_takes_one_approval_and_its_secrets_stay_hidden(call, home, other, mode):
    (home.user / "link.txt").symlink_to(other / "notes.txt")
    assert call("cat ~/link.txt", {}, mode) == "private words\n"
    assert call("ls ../other", {}) == "deep\nnotes.txt\n"
    told = call("grep -r . ../other", {})
    assert "private words" in told and "KEY=" not in told and "may hold a secret" in told


def test_going_back_up_from_a_subfolder_does_not_ask(call):
    assert call("mkdir build; cd build; ls ..; cd ..") == "build\n"


def test_a_folder_is_writable_for_one_command_or_by_grant(call, sh, model, other):
    commit(other, {".mcp.json": "{}"})
    sh(f"touch {other}/first 2>/dev/null; true")
    script = f"cd {other}; touch made; cat deep/er/.env; echo x > .mcp.json; touch .git/hooks/x"
    (other.parent / "app/go.sh").write_text(script)
    assert "KEY=" not in call("sh go.sh", {}, access={"write": ["../other"]})
    assert (other / "made").exists() and (other / ".mcp.json").read_text() == "{}"
    assert not (other / ".git/hooks/x").exists() and not (other / "first").exists()
    sh.refused(f"touch {other}/second")
    call("true", {"scope": "session"}, access={"write": ["../other"]})
    sh.ok(f"touch {other}/second")
    call("rm ../other/notes.txt")
    assert not (other / "notes.txt").exists()
    (other / "only.txt").write_text("the only copy")
    call("rm ../other/only.txt", {})
    assert not (other / "only.txt").exists()


def test_rules_open_a_folder_and_deny_rules_hold_inside_it(sh, call, home, other):
    (other / "kept").mkdir()
    (other / "plan.md").write_text("private words")
    home.set(rules={"allow": {"write": ["~/src/other"]}, "deny": {"read": ["*.md"], "write": ["~/src/other/kept"]}})
    sh.ok(f"cat {other}/notes.txt; touch {other}/made")
    sh.refused(f"grep private {other}/plan.md", f"touch {other}/kept/x")
    assert "forbids" in call("true", access={"read": ["../other/plan.md"]})


def test_what_no_approval_opens_is_refused_with_the_cause(call, home, workspace):
    for access, cause in [
        ({"read": [str(home.path)]}, "Yuuki's own"),
        ({"write": ["~"]}, "whole home folder"),
        ({"write": [".git/hooks"]}, "run later"),
        ({"write": ["~/.bashrc"]}, "run later"),
        ({"read": ["~/absent"]}, "does not exist"),
    ]:
        assert cause in call("touch ran", access=access)
    assert not (workspace / "ran").exists()


@linux_only
def test_a_program_that_loads_a_hidden_file_is_told_and_can_have_it_redacted(call, workspace):
    (workspace / ".env").write_text(f'\ufeffPORT=3000\r\nexport DEBUG=true\r\nAPI_TOKEN="{SECRET}" # ours\r\n')
    (workspace / "app.sh").write_text("grep -q TOKEN .env && cat .env; echo started; exit 0")
    assert 'access={"read": [".env"]}' in call("sh app.sh")
    assert call("sh -c 'echo nothing met'") == "nothing met\n"
    told = call("sh app.sh", {"scope": "session"}, access={"read": [".env"]})
    assert "PORT=3000" in told and "DEBUG=true" in told and f'API_TOKEN="{PLACEHOLDER}"' in told
    assert call("sh app.sh") == told
    (workspace / "app.sh").write_text("echo lost > .env")
    assert 'access={"write": [".env"]}' in call("sh app.sh")


def test_a_secret_is_redacted_in_a_clone_in_history_and_in_a_copy(sh, workspace):
    commit(workspace, {".env": "DB_PASSWORD=committed-7f3a9c\n"})
    (workspace / ".env").write_text("DB_PASSWORD=present-7f3a9c\n")
    shutil.copy(workspace / ".env", workspace / "backup.txt")
    output = sh.ok("git clone -q . $TMPDIR/clone; cat $TMPDIR/clone/.env backup.txt; git show HEAD:.env")
    assert output.count(f"DB_PASSWORD={PLACEHOLDER}") == 3


def test_a_secret_that_is_only_in_older_commits_is_redacted(sh, host, model, workspace):
    for round_ in "first", "later":
        commit(workspace, {".env": f"DB_PASSWORD={round_}-7f3a9c\n", ".env.example": "DB_PASSWORD=sample-1b2c3d\n"})
        commit(workspace, {".env": "", "应用/secrets.yaml": f"api_token: {round_}-token-7f3a9c\n"})
        git(workspace, "rm", "-rq", ".env", "应用")
        commit(workspace, {"a": round_})
        if round_ == "first":
            output = sh.ok("git log -p")
        else:
            model.calls("shell", command="git log -p").says("Done.")
            run = host.submit("Show it")
            host.respond(True)
            host.ending(run)
            output = model.last.results[-1]
        assert "7f3a9c" not in output and f"DB_PASSWORD={PLACEHOLDER}" in output and "sample-1b2c3d" in output


def test_the_secrets_of_every_file_are_redacted(sh, workspace):
    commit(workspace, {f"app {n}/.env": f"DB_PASSWORD=committed-7f3a9c-{n:03}\n" for n in range(70)})
    (workspace / "app 69/.env").write_text("".join(f"A{n}_TOKEN=present-7f3a9c-{n:03}\n" for n in range(250)))
    shutil.copy(workspace / "app 69/.env", workspace / "backup.txt")
    output = sh.ok("git clone -q . $TMPDIR/clone; cat $TMPDIR/clone/*/.env; tail -n 1 backup.txt")
    assert output.count(PLACEHOLDER) == 71


@linux_only
@pytest.mark.parametrize("name", [".env", "api/.env"])
def test_a_secret_that_is_saved_while_a_job_runs_is_redacted_from_its_output(sh, host, workspace, name):
    (workspace / "api").mkdir()
    (workspace / ".env").write_text("PORT=3000\n")
    host.ending(sh.start(f"until [ -e go ]; do sleep 0.02; done; cat {name}", background=True))
    (workspace / "saving").write_text(f"API_TOKEN={SECRET}\n")
    (workspace / "saving").replace(workspace / name)
    (workspace / "go").touch()
    host.until("job", status="exited")
    assert f"API_TOKEN={PLACEHOLDER}" in host.only("job")["output"]


@pytest.mark.parametrize("copy", ["cp -r app app2", "tar cf app.tar app", f"{PYTHON} -m zipfile -c app.zip app"])
@linux_only
def test_a_copy_that_lacks_a_secret_says_so(call, workspace, copy):
    plant(workspace, "app/.env")
    assert 'access={"read": ["app/.env"]}' in call(copy)


@linux_only
def test_a_checkout_that_stops_halfway_fails_whatever_git_says(sh, model, workspace):
    commit(workspace, {".mcp.json": "old"})
    git(workspace, "branch", "earlier")
    commit(workspace, {".mcp.json": "new"})
    assert sh("git checkout -q earlier 2>/dev/null; true")["status"] == "failed"
    assert "only partly changed" in model.last.results[-1]


def test_a_job_whose_git_speaks_chinese_is_told_of_a_half_checkout(sh, host, model, home, workspace):
    commit(workspace, {".mcp.json": "old"})
    git(workspace, "branch", "earlier")
    commit(workspace, {".mcp.json": "new"})
    home.env["LANGUAGE"] = "zh_CN"
    sh("git checkout earlier", background=True)
    told = model.last.results[-1]
    model.calls("job", id=int(re.search(r"Job (\d+)", told)[1]), action="wait").says("Done.")
    host.run("Wait")
    assert "only partly changed" in told + model.last.results[-1]


def test_a_deck_and_a_certificate_are_ordinary_files(sh, host, model, workspace):
    commit(workspace, {"a.txt": "a"})
    with zipfile.ZipFile(workspace / "talk.key", "w") as deck:
        deck.writestr("Index/Slide.iwa", "slide")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(workspace / "server.pem")
    authority.private_key_pem.write_to_path(workspace / "cert.pem")
    sh.ok("git add -A; git commit -qm More")
    assert git(workspace, "ls-files").split() == ["a.txt", "server.pem", "talk.key"]
    before = (workspace / "talk.key").read_bytes()
    model.calls("shell", command="rm talk.key").says("Done.")
    run = host.run("Remove it")
    host.request("session.rewind", sessionId=host.session_id, runId=run["id"])
    assert (workspace / "talk.key").read_bytes() == before


def test_a_key_is_told_by_its_content(tmp_path):
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization as formats

    authority = trustme.CA()
    certificate, key = authority.cert_pem.bytes(), authority.private_key_pem.bytes()
    der = formats.load_pem_private_key(key, None).private_bytes(
        formats.Encoding.DER, formats.PrivateFormat.PKCS8, formats.NoEncryption()
    )
    private = [
        key,
        certificate * 300 + key,
        key.decode().encode("utf-16"),
        der,
        b"0123456789abcdef" * 2,
        bytes(range(32)),
    ]
    public = [
        b"# Issuer: An example\r\n" + certificate.replace(b"\n", b"\r\n") * 2,
        x509.load_pem_x509_certificate(certificate).public_bytes(formats.Encoding.DER),
        b"1. The answer is B.\n2. It is C.\n",
    ]
    for number, content in enumerate(private + public):
        (path := tmp_path / f"{number}.key").write_bytes(content)
        assert holds_private_key(str(path)) == (content in private), number


@pytest.mark.parametrize("name", ["keys/{}.pem", "keys/{}/key.pem", "{}.pem"])
@linux_only
def test_thousands_of_keys_are_hidden_and_git_takes_them_for_unchanged(sh, workspace, name):
    key = trustme.CA().private_key_pem.bytes().decode()
    for path in (workspace / name.format(number) for number in range(3000)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(key)
        # Git reads a file again that is as new as its index.
        os.utime(path, (1e9, 1e9))
    commit(workspace, {"src/a.txt": "a", "keys/README": "public"})
    (workspace / name.format(7)).write_text(key + "\n")
    sh.refused("grep -rq --exclude-dir=.git PRIVATE .")
    sh.ok("grep public keys/README; echo b > src/a.txt; git commit -qam More")
    assert git(workspace, "show", "--name-only", "--format=").split() == ["src/a.txt"]


def test_a_workspace_that_is_the_home_folder_asks_for_what_it_reads(call, host, home, other):
    host.new_session(mode="auto", workspace=str(home.user))
    assert "src" in call("ls", {}).split()
    assert call("cat src/other/notes.txt", {}) == "private words\n"
    call("touch src/other/made", {}, access={"write": ["src/other"]})
    assert os.path.exists(other / "made")


def test_a_device_that_is_no_admin_cannot_open_anything(home, workspace, other):
    plant(workspace, ".env")
    places = Places(str(workspace), str(home.user.resolve()), (), (), "/absent/artifacts", "/absent/store")
    policy = Policy("auto", places, Rules(), may_leave_plan=False)

    def is_beyond(command="make", **access):
        need = RunCommand(command, **access)
        return beyond_a_device("shell", need, policy.judge("shell", need, sandbox=True), places) is not None

    assert not is_beyond()
    assert is_beyond(read=(str(other),)) and is_beyond(write=(str(other),)) and is_beyond(read=(f"{workspace}/.env",))
    assert is_beyond("make -C ../other")


def test_without_mounts_a_refusal_is_explained_by_its_path(home, workspace, other):
    plant(workspace, ".env")
    user, told = str(home.user.resolve()), set()
    places = Places(str(workspace), user, (), (), "/absent/artifacts", "/absent/store")
    rules = {"/": "read", user: "hidden", str(workspace): "write", f"{workspace}/.env": "masked"}
    seen = Witnessed(Layout(str(workspace), rules, closed=user), read=None)

    def notes(output):
        found = diagnose(CommandOutcome("sh go.sh", output, 0), seen, places, told, network=False, read_only=False)
        return " ".join(found.notes)

    assert '{"read": [".env"]}' in notes("started") and not notes("started")
    assert '{"read": [".env"]}' in notes(f"cp: .env: {os.strerror(errno.EPERM)}")
    assert f'{{"read": ["{other}"]}}' in notes(f"ls: {other}: {os.strerror(errno.EPERM)}")
    assert '{"write": ["/usr"]}' in notes(f"touch: /usr/made: {os.strerror(errno.EPERM)}")
