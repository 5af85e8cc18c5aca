"""What a process that runs an engine sets up first: its log and its limit on open files."""

import logging
import resource
from contextlib import suppress

from yuuki_runtime.config.home import Home, find_home
from yuuki_runtime.config.redaction import KNOWN

MAX_LOG_BYTES = 1024 * 1024
# macOS allows 256 unless asked, which a few dozen jobs and servers would use up.
DESCRIPTORS = 4096


class _Log(logging.Handler):
    """The file is created by the first entry, and a failure to write it is no reason to fail."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self._path = home.log_file

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as file:
            if file.tell() > MAX_LOG_BYTES:
                file.truncate(0)
            print(KNOWN.redact(self.format(record)), file=file)


def prepare_process() -> Home:
    home = find_home()
    logging.basicConfig(handlers=[_Log(home)], format="%(asctime)s %(process)d %(message)s")
    logging.captureWarnings(True)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < DESCRIPTORS:
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS if hard < 0 else min(DESCRIPTORS, hard), hard))
    return home
