"""A small file system that can really be filled. It is mounted in a namespace of its own, which nothing else sees."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.home import YUUKI


class SmallDisk:
    def __init__(self, folder, holder):
        # The same folder as processes in the namespace see it.
        self.path = Path(f"/proc/{holder.pid}/root{folder}")
        self._filler = self.path / "filler"
        self._enter = [shutil.which("nsenter"), f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]

    def yuuki(self, cwd):
        return [*self._enter, f"--wd={cwd}", *YUUKI]

    def fill(self, leaving=0):
        with self._filler.open("ab", buffering=0) as filler:
            with contextlib.suppress(OSError):
                while True:
                    filler.write(bytes(1 << 20))
            assert os.statvfs(self.path).f_bavail == 0
            filler.truncate(filler.tell() - leaving)

    def free(self):
        self._filler.unlink()


@contextlib.contextmanager
def mounted_over(folder, megabytes):
    """What the folder holds is copied onto it."""
    if not all(map(shutil.which, ("unshare", "nsenter", "mount"))):
        pytest.skip("a file system of the test's own needs Linux and util-linux")
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && read _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no mount namespace")
        disk = SmallDisk(folder, holder)
        shutil.copytree(folder, disk.path, dirs_exist_ok=True)
        yield disk
