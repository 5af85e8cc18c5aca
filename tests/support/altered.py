"""Starts Yuuki as it would be at another time: `python -m tests.support.altered ALTERATION ARGUMENT...`."""

import sys
import time

from yuuki_runtime.cli.main import main
from yuuki_runtime.store.migrations import MIGRATIONS
from yuuki_runtime.store.writer import Writer

YEAR_SECONDS = 366 * 86_400


def serve(alteration):
    return [sys.executable, "-m", __name__, alteration, "serve"]


def next_version():
    # It fails if it is run twice.
    MIGRATIONS.append("CREATE TABLE from_the_future (x);")


def next_year():
    time_ns = time.time_ns
    time.time_ns = lambda: time_ns() + YEAR_SECONDS * 10**9
    time.time = lambda: time.time_ns() / 1e9


def slow_commits():
    """As on a slow disk, where a reply that does not wait for a commit arrives well before it."""
    commit = Writer._commit
    Writer._commit = lambda *arguments: (time.sleep(0.1), commit(*arguments))[1]


def patient_counting():
    """A cancelled run's changes are counted however busy the machine is."""
    from yuuki_runtime.agent import runner

    runner.COUNT_AFTER_CANCEL_SECONDS = runner.COUNT_SECONDS


def slow_counting():
    """As on a busy machine."""
    import anyio

    from yuuki_runtime.undo import review

    patient_counting()
    count = review.count_changes

    async def slowly(*arguments):
        await anyio.sleep(0.05)
        return await count(*arguments)

    review.count_changes = slowly


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
