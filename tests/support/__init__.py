"""What the tests drive Yuuki with: a scratch home, a scripted model, a host and the command line."""

import sys

# Seconds. No wait is expected to last this long; it only turns a hang into a failure.
# The disk that ignores case is served from Python, so thousands of files take minutes on it.
PATIENCE = 300 if "--mac-disk" in sys.argv else 30
