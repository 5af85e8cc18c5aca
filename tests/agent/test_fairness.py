"""Answers that end together leave room for other sessions' streams."""

import asyncio

import anyio

from yuuki_runtime.agent.fairness import FairModel

ANSWERS = 20


class Instant:
    name = "mock/mock"

    async def respond(self, request, answer):
        pass


def test_a_stream_goes_on_between_any_two_endings():
    happened = []

    async def end(model):
        await model.respond(None, None)
        happened.append("end")

    async def main():
        ending = anyio.Semaphore(1, fast_acquire=True)
        answers = asyncio.gather(*(end(FairModel(Instant(), ending)) for _ in range(ANSWERS)))
        while not answers.done():
            happened.append("delta")
            await asyncio.sleep(0)
        await answers

    asyncio.run(main())
    assert happened.count("end") == ANSWERS and "end end" not in " ".join(happened)


def test_an_answer_that_ends_alone_does_not_wait():
    async def main():
        asyncio.get_running_loop().call_soon(turns.append, "next")
        await FairModel(Instant(), anyio.Semaphore(1, fast_acquire=True)).respond(None, None)
        turns.append("end")

    turns = []
    asyncio.run(main())
    assert turns == ["end", "next"]
