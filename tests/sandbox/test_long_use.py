"""What a sandbox makes for its mounts does not pile up in a process that serves one workspace after another."""

from pathlib import Path

import pytest

from tests.sandbox.conftest import ON_MACOS, SECRET, plant
from tests.support.waiting import eventually
from yuuki_runtime.sandbox.crowds import MAX_KEYS
from yuuki_runtime.sandbox.sources import MAX_UNUSED

pytestmark = pytest.mark.skipif(ON_MACOS, reason="Seatbelt mounts nothing")

SECRETS_EACH = 60


def visit_others(sh, host, tmp_path, count):
    for number in range(count):
        plant(other := tmp_path / f"other{number}", *(f"part{part}/.env" for part in range(SECRETS_EACH)))
        host.new_session(mode="auto", workspace=str(other))
        assert SECRET not in sh.ok("cat */.env")


def test_stand_ins_and_their_watches_are_let_go(sh, host, home, tmp_path):
    visit_others(sh, host, tmp_path, 2 * MAX_UNUSED // SECRETS_EACH)
    descriptors = Path(f"/proc/{host.process.pid}/fdinfo").iterdir()
    # Only the watches on stand-ins wait for reads alone.
    watches = sum(path.read_text().count(" mask:1 ") for path in descriptors if path.exists())
    files = list(home.path.glob("**/sandbox/yuuki-scratch-*/*"))
    assert MAX_UNUSED < watches < MAX_UNUSED + 3 * SECRETS_EACH
    assert MAX_UNUSED < len(files) < MAX_UNUSED + 3 * SECRETS_EACH


def test_a_job_keeps_what_it_is_shown(sh, host, workspace, tmp_path):
    # So many keys in one folder are hidden by a copy of the folder.
    plant(workspace, *(f"crowd/{number}.key" for number in range(MAX_KEYS + 1)))
    (workspace / "crowd/notes.txt").write_text("still here\n")
    sh("until [ -e go ]; do sleep 0.05; done; cat crowd/notes.txt crowd/1.key > draft; mv draft seen", background=True)
    visit_others(sh, host, tmp_path, MAX_UNUSED // SECRETS_EACH + 3)
    (workspace / "go").touch()
    eventually((workspace / "seen").exists, "the job to read")
    seen = (workspace / "seen").read_text()
    assert seen.startswith("still here\n#") and SECRET not in seen
