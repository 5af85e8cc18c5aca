"""Gives back the memory that finished work has left, once a long-lived process falls quiet."""

import asyncio
import ctypes
import gc
import time
from contextvars import Context

QUIET_SECONDS = 5
# A collection holds everything up for a moment, so it waits until there has been real work.
WORK_CPU_SECONDS = 2
_M_ARENA_MAX = -8


class SpareMemory:
    """Python looks for old garbage only as its heap grows, and glibc keeps freed pages that lie between used ones."""

    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        self._glibc = libc if hasattr(libc, "malloc_trim") else None
        if self._glibc:
            # Threads take turns anyway, and a heap for each would keep each one's gaps.
            self._glibc.mallopt(_M_ARENA_MAX, 1)
        self._freed_at = 0.0
        self._was_busy = self._is_due = False

    def note_work(self) -> None:
        self._was_busy = True
        if not self._is_due and time.process_time() - self._freed_at > WORK_CPU_SECONDS:
            self._is_due = True
            self._free_if_quiet()

    def _free_if_quiet(self) -> None:
        if self._was_busy:
            self._was_busy = False
            asyncio.get_running_loop().call_later(QUIET_SECONDS, self._free_if_quiet, context=Context())
            return
        gc.collect()
        if self._glibc:
            self._glibc.malloc_trim(ctypes.c_size_t(0))
        self._freed_at, self._is_due = time.process_time(), False
