"""The sandbox on macOS. It has never been run: until the self-test passes on a Mac, that Mac has no sandbox.

Of two rules for the same operation the later wins, but one for `file-read-data` beats one for `file-read*` in either
order. So every rule about a path names the same two operations.
"""

import errno
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from yuuki_runtime.sandbox.layout import Layout, defer_loading
from yuuki_runtime.system.processes import Child, Launcher

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# No service that starts programs or holds the keychain is listed. Nor is `kern.procargs2`, by which a command could
# read the runtime's environment.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow file-read* user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.")
  (sysctl-name-prefix "kern.proc.pgrp.") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "kern.boottime") (sysctl-name "sysctl.proc_cputype")
  (sysctl-name "sysctl.proc_translated") (sysctl-name "vm.loadavg"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.system.logger")
  (global-name "com.apple.logd") (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control"))
(allow system-socket (socket-domain AF_UNIX))
"""
_DEVICES = """(allow file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd")
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"""
# Names are looked up through the one Unix socket here.
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder") (control-name "com.apple.netsrc"))
(allow system-socket)
(allow mach-lookup
  (global-name "com.apple.networkd") (global-name "com.apple.ocspd") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SystemConfiguration.configd"))
"""


def candidates(launcher: Launcher) -> list["Seatbelt"]:
    if not os.access(SANDBOX_EXEC, os.X_OK):
        raise OSError(errno.ENOENT, f"{SANDBOX_EXEC} is missing from this version of macOS.")
    return [Seatbelt(launcher)]


def arguments(layout: Layout, network: bool) -> list[str]:
    """Paths are parameters, so that no name can change the profile's text."""
    lines, paths = [_BASE], list[str]()

    def parameter(path: str) -> str:
        paths.append(path)
        return f'(param "P{len(paths) - 1}")'

    for path, access in layout.ordered():
        place = f"(subpath {parameter(path)})"
        # A secret's size and times stay readable, by which git sees that it has not changed.
        lines.append(f"({'deny' if access in ('hidden', 'masked') else 'allow'} file-read-data {place})\n")
        lines.append(f"({'allow' if access in ('write', 'private') else 'deny'} file-write* {place})\n")
        if access == "private":
            lines.append(f"(allow network-bind network-inbound network-outbound {place})\n")
    writable = [path for path, access in layout.rules.items() if access in ("write", "private")]
    lines += [f"(deny file-write-unlink (literal {parameter(folder)}))\n" for folder in (*layout.pins(), *writable)]
    # macOS has no private loopback. To allow a command's own server would be to allow every server on the machine.
    lines += [_DEVICES, _NETWORK if network else ""]
    return ["-p", "".join(lines), *(f"-DP{number}={path}" for number, path in enumerate(paths))]


class Seatbelt:
    name = "Seatbelt"
    mounts = False

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher

    async def isolated_network(self) -> list[int]:
        return []

    def start(
        self, layout: Layout, argv: Sequence[str], env: Mapping[str, str], isolated: list[int] | None
    ) -> AbstractAsyncContextManager[Child]:
        command, env = defer_loading(argv, env)
        command = [SANDBOX_EXEC, *arguments(layout, isolated is None), "--", *command]
        return self._launcher.start(command, layout.workspace, env)
