"""Starts Yuuki as on a kernel whose Landlock does not know Unix sockets, and so refuses the ruleset."""

from yuuki_runtime.cli.main import main
from yuuki_runtime.sandbox import bubblewrap

if __name__ == "__main__":
    bubblewrap._LANDLOCK = bubblewrap._LANDLOCK.replace("1 << 16", "1 << 62")
    main()
