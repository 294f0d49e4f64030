"""Prints a number of transactions, and the microseconds of CPU time for one of them, for a switch
of tasks without the SDK, and for one with it. The SDK's own thread is counted."""

import asyncio
import contextlib
import statistics
import time

import flametap

TRANSACTIONS = 20_000
TASKS, TURNS = 64, 100
ROUNDS = 15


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


def round_us(run: object, marked: bool) -> float:
    setattr(asyncio.Handle, "_run", run)
    return asyncio.run(switch_us(marked))


# The start wraps the event loop. The machine's speed drifts, so the two take turns.
plain = asyncio.Handle._run
assert flametap.profiler_id(timeout=15), "no bridge"
wrapped = asyncio.Handle._run
assert wrapped is not plain
rounds = [(round_us(plain, False), round_us(wrapped, True)) for _ in range(ROUNDS)]
bare, marked = map(statistics.median, zip(*rounds))

start = time.process_time()
for _ in range(TRANSACTIONS):
    last = flametap.begin("GET /orders/{id}", trace_id="4bf92f3577b34da6a3ce929d0e0e4736")
    last.end(200)
pair = (time.process_time() - start) * 1e6 / TRANSACTIONS
last.profile(timeout=15)
print(TRANSACTIONS, pair, bare, marked)
