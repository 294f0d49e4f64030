"""Prints a number of transactions, and the microseconds of CPU time for one of them, for a switch
of tasks without the SDK, and for one with it. The SDK's own thread is counted."""

import asyncio
import contextlib
import time

import flametap

TRANSACTIONS = 20_000
TASKS, TURNS = 64, 500


async def switch_us(marked: bool) -> float:
    async def task() -> None:
        with contextlib.ExitStack() as stack:
            if marked:
                stack.enter_context(flametap.begin("task"))
            for _ in range(TURNS):
                await asyncio.sleep(0)

    began = time.process_time()
    await asyncio.gather(*(task() for _ in range(TASKS)))
    return (time.process_time() - began) * 1e6 / (TASKS * TURNS)


# Before the start, which wraps the event loop.
bare = asyncio.run(switch_us(False))
assert flametap.profiler_id(timeout=15), "no bridge"
marked = asyncio.run(switch_us(True))

start = time.process_time()
for _ in range(TRANSACTIONS):
    last = flametap.begin("GET /orders/{id}", trace_id="4bf92f3577b34da6a3ce929d0e0e4736")
    last.end(200)
pair = (time.process_time() - start) * 1e6 / TRANSACTIONS
last.profile(timeout=15)
print(TRANSACTIONS, pair, bare, marked)
