"""A folder like a Mac's disk: it ignores letter case and Unicode form, keeps the spelling, and takes only UTF-8."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys
import time
import unicodedata

import pytest

from tests.support.waiting import eventually

_NOW = (1 << 30) - 1


def ignores_case(folder):
    return folder.with_name(folder.name.swapcase()).exists()


def takes_any_bytes(folder):
    """Whether a name in it may be other than UTF-8."""
    try:
        (probe := folder / os.fsdecode(b"\xff")).touch()
    except OSError:
        return False
    probe.unlink()
    return True


@contextlib.contextmanager
def caseless(folder):
    """Makes the empty `folder` ignore case, unless it already does."""
    if ignores_case(folder):
        yield
        return
    if not (shutil.which("fusermount3") and os.access("/dev/fuse", os.R_OK | os.W_OK)):
        pytest.skip("a folder that ignores case needs a Mac's disk or FUSE")
    with subprocess.Popen([sys.executable, "-P", __file__, folder], env=_with_this_checkout()) as server:
        try:
            eventually(lambda: os.path.ismount(folder) or server.poll() is not None, "the mount")
            assert server.poll() is None
            yield
        finally:
            subprocess.run(["fusermount3", "-uz", folder], check=False)
            server.kill()


def _with_this_checkout():
    return os.environ | {"PYTHONPATH": os.path.abspath(f"{__file__}/../../..")}


def _fold(name):
    return unicodedata.normalize("NFD", name).casefold()


def _serve(folder):
    import mfusepy

    # The files lie in the folder itself, under the mount.
    backing = f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/."
    os.umask(0)
    spellings = {}

    def key(parent, name):
        return os.stat(parent).st_ino, _fold(name)

    def noted(path):
        parent, name = os.path.split(path)
        spellings[key(parent, name)] = name
        return path

    def real(path):
        if os.path.lexists(backing + path):
            return backing + path
        parent, name = os.path.split(path)
        known = f"{(parent := real(parent))}/{spellings.get(key(parent, name), name)}"
        return known if os.path.lexists(known) else f"{parent}/{name}"

    def new(path):
        if path.encode(errors="ignore") != os.fsencode(path):
            raise OSError(errno.EILSEQ, path)
        return noted(real(path))

    def passed_on(function, find=real):
        return lambda self, path, *more: function(find(path), *more) or 0

    class Caseless(mfusepy.Operations):
        use_ns = True
        chmod, chown, readlink, rmdir, unlink = map(passed_on, (os.chmod, os.lchown, os.readlink, os.rmdir, os.unlink))
        mkdir, mknod = passed_on(os.mkdir, new), passed_on(os.mknod, new)

        def getattr(self, path, fh=None):
            status = os.lstat(real(path)) if path else os.fstat(fh)
            times = {f"st_{x}": getattr(status, f"st_{x}_ns") for x in ("atime", "mtime", "ctime")}
            fields = "mode", "ino", "nlink", "size", "blocks", "uid", "gid"
            return times | {f"st_{x}": getattr(status, f"st_{x}") for x in fields}

        def statfs(self, path):
            status = os.statvfs(backing)
            return {x: getattr(status, x) for x in dir(status) if x.startswith("f_") and x != "f_fsid"}

        def readdir(self, path, fh):
            entries = ((x.name, x.stat(follow_symlinks=False)) for x in os.scandir(real(path)))
            return [(name, {"st_mode": status.st_mode, "st_ino": status.st_ino}, 0) for name, status in entries]

        def rename(self, old, name):
            source, replaced = real(old), new(name)
            os.rename(source, replaced)
            os.rename(replaced, noted(os.path.join(os.path.dirname(replaced), os.path.basename(name))))

        def symlink(self, path, target):
            os.symlink(target, new(path))

        def link(self, path, source):
            os.link(real(source), new(path), follow_symlinks=False)

        def utimens(self, path, times=None):
            status = os.lstat(path := real(path))
            # FUSE passes on UTIME_NOW and UTIME_OMIT as they are.
            special = [{_NOW: time.time_ns(), _NOW - 1: kept} for kept in (status.st_atime_ns, status.st_mtime_ns)]
            times = tuple(meant.get(x, x) for meant, x in zip(special, times or (_NOW, _NOW), strict=True))
            os.utime(path, ns=times, follow_symlinks=False)

        def open(self, path, flags):
            return os.open(real(path), flags)

        def create(self, path, mode, fi=None):
            return os.open(new(path), os.O_RDWR | os.O_CREAT, mode)

        def read(self, path, size, offset, fh):
            return os.pread(fh, size, offset)

        def write(self, path, data, offset, fh):
            return os.pwrite(fh, data, offset)

        def truncate(self, path, length, fh=None):
            os.truncate(fh or real(path), length)

        def release(self, path, fh):
            os.close(fh)

    uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    options = {"use_ino": True, "hard_remove": True, "allow_other": os.getuid() == 0, **uncached}
    # The kernel checks the modes: this process may have rights that the caller has dropped.
    mfusepy.FUSE(Caseless(), folder, foreground=True, nothreads=True, default_permissions=True, **options)


if __name__ == "__main__":
    _serve(sys.argv[1])
