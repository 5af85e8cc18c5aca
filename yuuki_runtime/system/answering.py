"""The worker's side of `workers.KeptWorkers`. It imports little, so that a worker starts fast."""

import marshal
import os
import sys
from collections.abc import Callable

# Importing `typing` would slow the start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LENGTH_BYTES = 8


def answer_requests(answer: Callable[..., "Any"]) -> None:
    """Each request on stdin is a marshalled tuple of arguments. Each answer is a length, and then marshalled.

    A failure is a line of text in place of the length, whose first byte is always zero, and ends the process.
    """
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        try:
            data = marshal.dumps(answer(*marshal.load(sys.stdin.buffer)))
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
            os.write(sys.stdout.fileno(), reason.encode(errors="replace"))
            os._exit(1)
        sys.stdout.buffer.write(len(data).to_bytes(LENGTH_BYTES) + data)
        sys.stdout.flush()
