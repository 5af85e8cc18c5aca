"""The README's set-up, for someone whose uv points at a mirror."""

import contextlib
import hashlib
import io
import subprocess
import zipfile

import pytest

from tests.support.home import CHECKOUT
from tests.support.site import Site

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["heron"]\n'
LOCK = """version = 1
requires-python = ">=3.11"

[[package]]
name = "app"
version = "1"
source = {{ virtual = "." }}
dependencies = [{{ name = "heron" }}]

[package.metadata]
requires-dist = [{{ name = "heron" }}]

[[package]]
name = "heron"
version = "1"
source = {{ registry = "{origin}/simple" }}
wheels = [{{ url = "{origin}/heron-1-py3-none-any.whl", hash = "sha256:{digest}" }}]
"""


def wheel(version):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        info = f"heron-{version}.dist-info"
        archive.writestr("heron.py", f"print({version})")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: heron\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return data.getvalue()


@pytest.mark.skipif(not (CHECKOUT / ".uv/bin/uv").exists(), reason="run scripts/install once")
def test_the_locked_versions_come_from_the_mirror_and_the_lock_stays(home, workspace):
    with contextlib.closing(Site()) as origin, contextlib.closing(Site()) as mirror:
        wheels = {f"/heron-{version}-py3-none-any.whl": wheel(version) for version in (1, 2)}
        links = "".join(f'<a href="{path}">{path[1:]}</a>' for path in wheels)
        mirror.pages = {path: (200, {}, data) for path, data in wheels.items()}
        mirror.pages["/simple/heron/"] = 200, {"Content-Type": "text/html"}, links.encode()
        lock = LOCK.format(origin=origin.url, digest=hashlib.sha256(next(iter(wheels.values()))).hexdigest())
        (workspace / "pyproject.toml").write_text(PROJECT)
        (workspace / "uv.lock").write_text(lock)

        env = home.environment({"UV_DEFAULT_INDEX": f"{mirror.url}/simple"})
        subprocess.run([CHECKOUT / "scripts/install"], cwd=workspace, env=env, check=True)

    assert subprocess.check_output([workspace / ".venv/bin/python", "-m", "heron"]) == b"1\n"
    assert (workspace / "uv.lock").read_text() == lock and not origin.visits
