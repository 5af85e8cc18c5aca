"""`yuuki daemon`."""

import sys
from importlib import import_module

# The module of each action, and what it does.
ACTIONS = {
    "start": ("control", "start it, unless it is running"),
    "stop": ("control", "stop it, which interrupts its runs"),
    "status": ("control", "say whether it runs, and how busy it is"),
    "run": ("foreground", "be the daemon, in the foreground"),
    "install": ("service", "have launchd or systemd start it at login"),
    "uninstall": ("service", "undo that"),
    "pair": ("devices", "show a code with which a device gets its token"),
    "devices": ("devices", "list the paired devices"),
    "revoke": ("devices", "shut a device out"),
}
USAGE = "\n".join(["usage: yuuki daemon ACTION [--help]\n", *(f"  {x:<11}{what}" for x, (_, what) in ACTIONS.items())])


def main(arguments: list[str]) -> int:
    name, *rest = arguments or [""]
    if name in ACTIONS:
        status: int = import_module(f"{__name__}.{ACTIONS[name][0]}").main(name, rest)
        return status
    asked = name in ("-h", "--help")
    print(USAGE, file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2
