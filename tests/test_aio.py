import asyncio
import inspect
import threading

import pytest
from support import WordEmbedder

import amvl


@pytest.mark.parametrize("name", ["Store", "Scope"])
def test_no_call_is_missing(name):
    for member, blocking in vars(getattr(amvl, name)).items():
        if member.startswith("_"):
            continue
        twin = getattr(getattr(amvl.aio, name), member)
        if isinstance(blocking, property):
            assert isinstance(twin, property)
        elif member not in ("scope", "now"):
            assert inspect.signature(twin) == inspect.signature(blocking)
            assert inspect.iscoroutinefunction(twin) or inspect.isasyncgenfunction(twin)


def test_every_way_to_open_works_and_closes(target):
    async def main():
        first = await amvl.aio.open(target, embedder=WordEmbedder())
        await first.scope("a").add("green tea")
        await first.close()
        async with amvl.aio.open(target) as second:
            assert await second.scopes() == ["a"]
        async with await amvl.aio.open(target) as third:
            assert third.policy == amvl.Policy()
        async with await asyncio.create_task(amvl.aio.open(target)) as fourth:
            assert await fourth.check() == []
        for store in (first, second, third, fourth):
            with pytest.raises(amvl.Error, match="closed"):
                await store.scopes()

    asyncio.run(main())


def test_list_iterates_and_errors_come_through(target):
    async def main():
        async with amvl.aio.open(target, embedder=WordEmbedder()) as store:
            scope = store.scope("a")
            ids = await scope.add_many(f"note {n}" for n in range(600))
            assert [memory.id async for memory in scope.list()] == ids
            with pytest.raises(amvl.NotFound):
                await scope.get("nope")
            with pytest.raises(amvl.InvalidInput):
                await anext(scope.list(tier="tepid"))

    asyncio.run(main())


def test_a_slow_embedder_does_not_block_the_loop(target):
    entered, released = threading.Event(), threading.Event()

    class Stuck(WordEmbedder):
        def embed(self, texts):
            entered.set()
            released.wait(10)
            return super().embed(texts)

    async def main():
        async with amvl.aio.open(target, embedder=Stuck()) as store:
            scope = store.scope("a")
            adding = asyncio.create_task(scope.add("green tea"))
            while not entered.is_set():
                await asyncio.sleep(0.001)
            assert (await scope.stats()).count == 0
            assert not adding.done()
            released.set()
            assert (await adding).text == "green tea"

    asyncio.run(main())


def test_pins_vitals_and_the_clock(target, clock):
    async def main():
        async with amvl.aio.open(target, embedder=WordEmbedder(), clock=clock) as store:
            await store.warm_up()
            scope = store.scope("a")
            pin = await scope.add("answer in French", pinned=True)
            assert (await scope.pins(), scope.now()) == ([pin], clock.now())
            assert (await store.vitals()).memories.pinned == 1

    asyncio.run(main())
