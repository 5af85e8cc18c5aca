"""A daemon that has fallen quiet frees what its work has left."""

import asyncio
import gc
import weakref

from yuuki_runtime.system import spare_memory


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_goes_once_the_work_has_stopped(monkeypatch):
    monkeypatch.setattr(spare_memory, "WORK_CPU_SECONDS", 0)
    monkeypatch.setattr(spare_memory, "QUIET_SECONDS", 0)

    async def work_and_rest():
        memory, freed = spare_memory.SpareMemory(), asyncio.Event()
        weakref.finalize(Cycle(), freed.set)
        for _ in range(20):
            memory.note_work()
            await asyncio.sleep(0)
        assert not freed.is_set()
        await asyncio.wait_for(freed.wait(), 30)

    gc.disable()
    try:
        asyncio.run(work_and_rest())
    finally:
        gc.enable()
