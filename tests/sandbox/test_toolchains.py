"""Real toolchains in the sandbox, with the user's caches and settings. Each registry is made up here, and is gone by
the time that a sandboxed command installs from it."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.sandbox.conftest import SECRET
from tests.support.home import CHECKOUT, YUUKI
from tests.support.site import Site
from yuuki_runtime.cli.workflows import WORKFLOWS
from yuuki_runtime.sandbox import seeding
from yuuki_runtime.sandbox.caches import cache_folder, caches_folder, remove_caches
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.toolchains import readable, user_caches

LASTING = {"Cache-Control": "max-age=86400"}
PYTHON = Path(sys.executable).resolve()


@pytest.fixture
def registry():
    site = Site()
    yield site
    site.close()


@pytest.fixture
def uv(home):
    if not (found := shutil.which("uv", path=f"{CHECKOUT}/.uv/bin:{home.env['PATH']}")):
        pytest.skip("uv is not installed")
    home.env["PATH"] = f"{Path(found).parent}:{home.env['PATH']}"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def tarball(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (info := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return data.getvalue()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def outside(home, folder, script):
    folder.mkdir(exist_ok=True)
    ended = subprocess.run(["bash", "-ec", script], cwd=folder, env=home.env, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def contents(folder):
    found = {path: path.lstat() for path in folder.rglob("*")}
    assert found
    return {path: (status.st_size, status.st_mtime_ns, status.st_nlink) for path, status in found.items()}


def delete_session(host):
    host.request("session.delete", sessionId=host.session_id)


def publish_to_npm(registry, home):
    package = {"name": "made-up", "version": "1.0.0"}
    data = tarball({"package/package.json": json.dumps(package), "package/index.js": "console.log('made up')"})
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
    version = package | {"dist": {"tarball": f"{registry.url}/made-up.tgz", "integrity": integrity}}
    listing = {"name": "made-up", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    registry.pages["/made-up"] = 200, LASTING | {"Content-Type": "application/json"}, json.dumps(listing).encode()
    registry.pages["/made-up.tgz"] = 200, LASTING, data
    write(home.user, {".npmrc": f"registry={registry.url}/\naudit=false\n//other.invalid/:_authToken={SECRET}\n"})


def publish_to_pypi(registry):
    info = {"METADATA": "Metadata-Version: 2.1\nName: madeup\nVersion: 1\n", "RECORD": ""}
    info["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files = {f"madeup-1.dist-info/{name}": text for name, text in info.items()} | {"madeup.py": "print('made up')"}
    registry.pages[wheel := "/madeup-1-py3-none-any.whl"] = 200, LASTING, zipped(files)
    registry.pages["/madeup/"] = 200, LASTING | {"Content-Type": "text/html"}, f'<a href="{wheel}">x</a>'.encode()
    return wheel


@pytest.mark.needs("node", "npm")
def test_npm_installs_from_the_users_cache_with_their_mirror_and_no_warning(sh, home, workspace, registry, tmp_path):
    publish_to_npm(registry, home)
    outside(home, tmp_path / "other", "echo {} > package.json; npm install --no-update-notifier made-up")
    registry.close()
    before = contents(home.user / ".npm")
    write(workspace, {"package.json": "{}"})
    output = sh.ok("npm install --offline made-up; node node_modules/made-up; npm config list -l")
    assert "made up" in output and "npm warn" not in output and "update-notifier = false" in output
    assert SECRET not in sh.ok('cat "$npm_config_userconfig"')
    assert contents(home.user / ".npm") == before


@pytest.mark.needs("node", "pnpm")
def test_pnpm_shares_node_modules_with_the_user_both_ways(sh, host, home, workspace, registry):
    publish_to_npm(registry, home)
    outside(home, workspace, "echo {} > package.json; pnpm add made-up")
    registry.close()
    before = contents(store := Path(user_caches(home.env, str(home.user))["pnpm"]))
    sh.ok("pnpm remove made-up; rm -r node_modules; pnpm add --offline made-up")
    assert {path: state[:2] for path, state in contents(store).items()} == {p: s[:2] for p, s in before.items()}
    delete_session(host)
    assert "made up" in outside(home, workspace, "node node_modules/made-up; pnpm remove made-up")


def test_uv_installs_from_the_users_cache_into_an_environment_that_lasts(
    sh, host, home, workspace, registry, tmp_path, uv
):
    publish_to_pypi(registry)
    write(home.user, {".config/uv/uv.toml": f'index-url = "{registry.url}"\n'})
    outside(home, tmp_path / "other", f"uv venv -p {PYTHON}; uv pip install madeup")
    registry.close()
    before = contents(home.user / ".cache/uv")
    write(workspace, {"requirements.txt": "madeup"})
    assert "warning" not in sh.ok(f"uv venv -p {PYTHON}; uv pip install --offline madeup")
    assert contents(home.user / ".cache/uv") == before
    delete_session(host)
    shutil.rmtree(home.user / ".cache/uv")
    assert outside(home, workspace, ".venv/bin/python -m madeup") == "made up\n"


@pytest.mark.needs("node", "pnpm")
def test_pnpm_works_with_a_store_that_the_user_has_moved(sh, home, workspace):
    write(workspace, {"package.json": "{}", "lib/package.json": '{"name": "lib"}'})
    write(workspace, {"two/package.json": '{"name": "two"}'})
    outside(home, workspace, f"pnpm add --store-dir '{home.user}/my store' file:lib")
    sh.ok("pnpm add file:two")
    outside(home, workspace, f"pnpm remove --store-dir '{home.user}/my store' lib")


def test_uv_finds_the_users_interpreter_and_the_environment_outlasts_the_session(sh, host, home, workspace, uv):
    offered = json.loads(outside(home, workspace, f"uv python list --only-installed --output-format json {PYTHON}"))[0]
    (programs := home.user / ".local/share/uv/python" / offered["key"] / "bin").mkdir(parents=True)
    (programs / f"python3.{sys.version_info.minor}").symlink_to(PYTHON)
    home.env["PATH"] += f":{PYTHON.parent}"
    sh.ok("uv venv --offline --managed-python")
    delete_session(host)
    outside(home, workspace, ".venv/bin/python -c pass")


def test_pip_installs_from_the_users_cache(sh, home, workspace, registry, tmp_path):
    if subprocess.run([PYTHON, "-m", "pip", "--version"], capture_output=True).returncode:
        pytest.skip("pip is not installed")
    # pip asks an index every time, so the file is named by its address.
    install = f"{PYTHON} -m pip install --retries 0 --target lib {registry.url}{publish_to_pypi(registry)}"
    write(home.user, {".config/pip/pip.conf": "[global]\ntrusted-host = 127.0.0.1\ndisable-pip-version-check = 1\n"})
    outside(home, tmp_path / "other", install)
    registry.close()
    before = contents(cache := Path(user_caches(home.env, str(home.user))["pip"]))
    write(workspace, {"requirements.txt": ""})
    assert "Using cached" in sh.ok(install)
    assert contents(cache) == before


@pytest.mark.needs("cargo")
def test_cargo_builds_from_the_users_cache_with_their_mirror(sh, home, workspace, registry, tmp_path):
    found = subprocess.run(["rustc", "--print", "sysroot"], capture_output=True, text=True, check=True)
    home.env["PATH"] = f"{found.stdout.strip()}/bin:{home.env['PATH']}"
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarball({"madeup-1.0.0/Cargo.toml": manifest.format("madeup"), "madeup-1.0.0/src/lib.rs": ""})
    line = {"name": "madeup", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    registry.pages["/config.json"] = 200, {}, json.dumps({"dl": registry.url}).encode()
    registry.pages["/ma/de/madeup"] = 200, {"ETag": '"1"'}, json.dumps(line).encode()
    registry.pages["/madeup/1.0.0/download"] = 200, {}, crate
    mirror = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{registry.url}/"\n'
    write(home.user, {".cargo/config.toml": mirror})
    project = {"Cargo.toml": manifest.format("day") + '[dependencies]\nmadeup = "1"\n', "src/lib.rs": ""}
    write(tmp_path / "other", project)
    outside(home, tmp_path / "other", "cargo fetch")
    registry.close()
    write(workspace, project)
    outside(home, workspace, "cargo check --offline")
    before = contents(home.user / ".cargo")
    assert "warning" not in sh.ok("cargo check --offline")
    assert contents(home.user / ".cargo") == before
    assert "Checking" not in outside(home, workspace, "cargo check --offline 2>&1")


@pytest.mark.needs("go")
def test_go_gets_a_module_from_the_users_cache(sh, home, workspace, registry, tmp_path):
    name, base = "example.invalid/MadeUp", "/example.invalid/!made!up/@v/v1.0.0".replace("!", "%21")
    files = {f"{name}@v1.0.0/go.mod": f"module {name}\n", f"{name}@v1.0.0/made.go": "package made\n"}
    for ending, body in (
        (".info", b'{"Version": "v1.0.0"}'),
        (".mod", f"module {name}\n".encode()),
        (".zip", zipped(files)),
    ):
        registry.pages[base + ending] = registry.pages[base.replace("%21", "!") + ending] = 200, {}, body
    project = {"go.mod": f"module day\ngo 1.21\nrequire {name} v1.0.0\n", "day.go": f'package day\nimport _ "{name}"\n'}
    write(tmp_path / "other", project)
    outside(home, tmp_path / "other", f"go env -w GOPROXY={registry.url} GOSUMDB=off GOFLAGS=-modcacherw; go mod tidy")
    registry.close()
    before = contents(home.user / "go")
    write(workspace, project)
    assert registry.url in sh.ok("go mod tidy; go build ./...; go env GOPROXY")
    assert contents(home.user / "go") == before


@pytest.mark.needs("mvn")
def test_maven_has_the_users_mirror_and_cache_but_no_password(sh, home, workspace, registry, tmp_path):
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    parent = "<groupId>made</groupId><artifactId>up</artifactId><version>1</version>"
    registry.pages["/made/up/1/up-1.pom"] = 200, {}, pom.format(parent).encode()
    settings = f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
        <servers><server><id>other</id><password>{SECRET}</password></server></servers>
        <mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>{registry.url}</url></mirror></mirrors></settings>"""
    write(home.user, {".m2/settings.xml": settings})
    project = {"pom.xml": pom.format(f"<parent>{parent}</parent><artifactId>day</artifactId>")}
    write(tmp_path / "other", project)
    outside(home, tmp_path / "other", f"MAVEN_OPTS=-Duser.home={home.user} mvn -B validate")
    registry.close()
    before = contents(home.user / ".m2")
    write(workspace, project)
    output = sh.ok('mvn -B -o validate; own=${MAVEN_OPTS#*-Duser.home=}; cat "${own%% *}/.m2/settings.xml"')
    assert registry.url in output and SECRET not in output and "Picked up" not in output
    assert contents(home.user / ".m2") == before


def test_a_command_cannot_write_through_a_link_to_the_users_cache(sh, home, workspace):
    write(home.user, {".cargo/registry/cache/index/made-1.crate": "the user's"})
    write(workspace, {"Cargo.toml": ""})
    crate = '"$CARGO_HOME/registry/cache/index/made-1.crate"'
    assert sh.ok(f"cat {crate}") == "the user's"
    sh.refused(f"echo changed > {crate}")
    assert (home.user / ".cargo/registry/cache/index/made-1.crate").read_text() == "the user's"


def fill(tmp_path, command="cargo build"):
    (cache := tmp_path / "cache").mkdir(exist_ok=True)
    sources = user_caches({}, str(tmp_path / "user"))
    seeding.seed(str(cache), sources, Layout(str(tmp_path / "project")), command, lambda: None)
    return sorted(path.name for path in cache.rglob("*.crate"))


def test_only_a_command_that_uses_a_tool_waits_for_it_and_the_lockfile_comes_first(tmp_path, monkeypatch):
    crates = {f"cache/index/{name}-1.0.0.crate": "" for name in ("first", "needed", "other")}
    write(tmp_path / "user/.cargo/registry", crates | {"index/index/config.json": "{}"})
    write(tmp_path / "project", {"Cargo.lock": '[[package]]\nname = "needed"\nversion = "1.0.0"\n'})
    assert fill(tmp_path, "cat src/lib.rs") == []
    monkeypatch.setattr(seeding, "SEED_SECONDS", -1)
    assert fill(tmp_path, "make") == ["needed-1.0.0.crate"]
    assert [len(fill(tmp_path, "cargo add other")) for _ in range(5)][-1] == 3


def test_links_go_when_the_user_cleans_their_cache(tmp_path):
    write(crates := tmp_path / "user/.cargo/registry/cache/index", {"old-1.crate": "", "new-1.crate": ""})
    assert fill(tmp_path) == ["new-1.crate", "old-1.crate"]
    (crates / "old-1.crate").unlink()
    os.utime(crates, (2**32, 2**32))
    assert fill(tmp_path) == ["new-1.crate"]


def test_filling_follows_no_link_that_a_command_left(tmp_path):
    write(tmp_path / "user/.cargo/registry", {"cache/index/made-1.crate": ""})
    (tmp_path / "cache/cargo/registry").mkdir(parents=True)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (tmp_path / "cache/cargo/registry/cache").symlink_to(elsewhere)
    fill(tmp_path)
    assert not list(elsewhere.iterdir())


def test_an_interpreter_that_uv_downloaded_outlasts_the_cache(tmp_path):
    cache = Path(cache_folder(caches_folder(str(tmp_path)), "/made/up"))
    write(cache, {"kept/uv-python/cpython-3/bin/python": "", "uv/wheel": ""})
    remove_caches(str(tmp_path), [])
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["python"]


def test_installations_and_gits_includes_stay_readable_but_no_other_project(tmp_path):
    home = tmp_path.resolve()
    names = ("tools/jdk/bin/java", "tools/jdk/lib/modules", "src/app/bin/run", "src/app/private.txt", "dots/work")
    write(home, dict.fromkeys((*names, ".local/share/tool/bin/tool", ".local/share/notes"), ""))
    write(home, {"dots/git": '[includeIf "gitdir:~/src/"]\r\n\tpath = "~/dots/work" # mine\r\n'})
    (home / ".gitconfig").symlink_to("dots/git")
    (home / ".local/bin").mkdir()
    (home / ".local/share/tool/bin/tool").chmod(0o755)
    (home / ".local/bin/tool").symlink_to("../share/tool/bin/tool")
    found = readable({"PATH": f"{home}/tools/jdk/bin:{home}/src/app/bin:{home}/.local/bin"}, str(home))
    assert {os.path.relpath(path, home) for path in found} == {
        *(".gitconfig", "dots/git", "dots/work", "tools/jdk", "src/app/bin"),
        *(".local/bin", ".local/share/tool/bin/tool"),
    }


def test_the_doctor_runs_the_workflows_whose_programs_are_installed(home, tmp_path, host):
    (programs := tmp_path / "programs").mkdir()
    # Nothing that would reach a registry is on this PATH.
    left_out = {name for workflow in WORKFLOWS for name in workflow.programs}
    for name in {*os.listdir("/bin"), *os.listdir("/usr/bin")} - left_out:
        (programs / name).symlink_to(f"/bin/{name}" if os.path.exists(f"/bin/{name}") else f"/usr/bin/{name}")
    (programs / "git").symlink_to(shutil.which("git"))
    env = home.environment({"PATH": str(programs)})
    ended = subprocess.run([*YUUKI, "doctor", "--workday"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "2 of 2 work" in ended.stdout and "not installed: cargo" in ended.stdout
    assert not list(home.path.glob("workday-*"))
