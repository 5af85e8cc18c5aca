"""Idle memory on Linux: the PSS of the shell's processes, without the runtime. Run it under xvfb-run."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTLE_SECONDS = 20


def family(pid):
    process = Path(f"/proc/{pid}")
    if b"yuuki\0serve" not in (process / "cmdline").read_bytes():
        kib = int(re.search(r"^Pss: +(\d+)", (process / "smaps_rollup").read_text(), re.M)[1])
        yield (process / "comm").read_text().strip(), kib / 1024
        for children in process.glob("task/*/children"):
            for child in children.read_text().split():
                yield from family(child)


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
    env = os.environ | {"HOME": home, "YUUKI_HOME": home, "DBUS_SESSION_BUS_ADDRESS": "disabled:", "NO_AT_BRIDGE": "1"}
    with subprocess.Popen([Path(sys.executable).with_name("yuuki-webview")], env=env, cwd=home) as shell:
        try:
            time.sleep(SETTLE_SECONDS)
            sizes = list(family(shell.pid))
        finally:
            shell.terminate()
for name, size in [*sizes, ("total", sum(size for _, size in sizes))]:
    print(f"{size:6.1f} MiB  {name}")
