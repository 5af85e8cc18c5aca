"""What the tests drive Yuuki with: a scratch home, a scripted model, a host and the command line."""

import os
import sys

# The disk that ignores case is served from Python, and thousands of files take minutes on it. Workers of `-n` inherit
# the variable, but not the arguments.
if "--mac-disk" in sys.argv:
    os.environ["YUUKI_TEST_PATIENCE"] = "300"

# Seconds. No wait is expected to last this long; it only turns a hang into a failure.
PATIENCE = int(os.environ.get("YUUKI_TEST_PATIENCE", "30"))
