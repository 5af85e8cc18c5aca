"""Yuuki as a newcomer gets it. Opt in with `tests/install/check`."""

import os
import re
import shutil
import subprocess
import tarfile
import urllib.request
import zipfile

import pytest

from tests.install.installers import COMMANDS, UV, Installation
from tests.speech.dictating import outcome, send_audio, start
from tests.support.git import git
from tests.support.home import CHECKOUT

PYTHONS = os.environ.get("YUUKI_TEST_PYTHONS", "").split(os.pathsep)
GIT_URL = f"git+{CHECKOUT.as_uri()}"

pytestmark = [
    pytest.mark.own_environment,
    pytest.mark.skipif(PYTHONS == [""], reason="It installs packages. Run tests/install/check."),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is made from it."""
    subprocess.run([UV, "build", "-q", "-o", folder := tmp_path_factory.mktemp("dist"), CHECKOUT], check=True)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A folder with uv and pipx."""
    folder = tmp_path_factory.mktemp("tools")
    env = os.environ | {"UV_TOOL_DIR": str(folder / "venvs"), "UV_TOOL_BIN_DIR": str(folder)}
    subprocess.run([UV, "tool", "install", "-q", "pipx"], env=env, check=True)
    (folder / "uv").symlink_to(UV)
    return folder


@pytest.fixture
def yuuki(tmp_path, tools, home, daemon):
    del home.env["PYTHONPATH"]
    installation = Installation(root := tmp_path / "installed", tools, home)
    yield installation
    daemon.stop()
    shutil.rmtree(root)


def test_the_archives_hold_the_package_and_nothing_built(built):
    known = set(git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines())
    package = {name for name in known if name.startswith("yuuki_runtime/") and (CHECKOUT / name).exists()}
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        assert package <= {name.partition("/")[2] for name in sdist.getnames()} <= known | {"PKG-INFO"}
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == package


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", COMMANDS)
@pytest.mark.parametrize("python", PYTHONS)
def test_it_does_a_task_serves_its_page_and_gains_extras(
    yuuki, python, installer, source, built, home, model, workspace
):
    yuuki.install(installer, python, built[1] if source == "wheel" else GIT_URL)

    (workspace / "note.md").write_text("你好\n")
    model.calls("read_file", path="note.md").calls("shell", command="cat note.md").says("Done.")
    done = yuuki("run", "Read the note", cwd=workspace)
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert ["你好" in result for result in model.last.results] == [True, True]

    address = yuuki("web", "--no-open", "--port", "0").stdout.partition("/#pair=")[0]
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with fetch(address) as page, fetch(f"{address}/app.js") as script:
        assert re.search(rb"<script[^>]*app\.js", page.read()) and len(script.read()) > 100_000
    without_qr = yuuki("daemon", "pair").stderr
    yuuki("daemon", "stop")
    yuuki.follow(without_qr)

    add_aws(yuuki, home, model)
    # The second extra has not cost it the first.
    yuuki("daemon", "start", "--http", "0")
    assert "█" in yuuki("daemon", "pair").stdout


def add_aws(yuuki, home, model):
    home.provider("bedrock", base_url=model.url, region="eu-west-1")
    home.env |= {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
    task = "run", "--model", "bedrock/amazon.nova-micro-v1:0", "Hello"
    yuuki.follow(yuuki(*task).stderr)
    model.answers("bedrock", "Hi.")
    assert yuuki(*task).stdout == "Hi.\n"


@pytest.mark.parametrize("installer", ["pip", "uv", "uv-tool"])
def test_an_extra_can_be_added_after_the_wheel_is_deleted(yuuki, installer, built, tmp_path, home, model):
    yuuki.install(installer, PYTHONS[0], wheel := shutil.copy(built[1], tmp_path))
    os.remove(wheel)
    add_aws(yuuki, home, model)


@pytest.mark.parametrize("installer", COMMANDS)
def test_the_large_extras_are_added_by_the_commands_that_it_names(yuuki, installer, built, spawn_host):
    def local_failure():
        return yuuki("run", "--model", "local/./absent", "Hello").stderr

    def speech_failure():
        host = spawn_host(command=[yuuki.yuuki, "serve"])
        speech_id = start(host, source="host", sampleRate=16_000)
        send_audio(host, bytes(32_000))
        host.request("speech.stop")
        return outcome(host, speech_id)

    yuuki.install(installer, PYTHONS[0], built[1])
    yuuki.follow(local_failure())
    yuuki.follow(speech_failure()["message"])
    assert "There is no folder" in local_failure()
    assert speech_failure()["code"] == "no_model"
