"""The Python SDK under the line protocol of tests/e2e/sdk_kit.py, and a few more cues.

Its argument is libworks.so, or nothing if Python's own functions have names."""

import asyncio
import ctypes
import importlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, unquote

import flametap
import flametap._marks

PATIENCE = 15
TURNS = 5
WORK = """
def work_{0}(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(500))
"""

spans: dict[str, flametap.Span] = {}


def load_works() -> list[Callable[[float], None]]:
    if len(sys.argv) > 1:
        # PyDLL keeps the interpreter's lock, as a hog in an extension would.
        library = ctypes.PyDLL(sys.argv[1])
        functions = [library[f"work_{n}"] for n in range(64)]
        for function in functions:
            function.argtypes, function.restype = [ctypes.c_double], None
        return list(functions)
    made: dict[str, Any] = {"time": time}
    exec("".join(WORK.format(n) for n in range(64)), made)
    return [made[f"work_{n}"] for n in range(64)]


works = load_works()


def pairs(words: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(words[::2], words[1::2]))


def begin(slot: str, name: str, trace_id: str, span_id: str, sampled: str, *tags: str) -> str:
    spans[slot] = flametap.begin(name, trace_id=trace_id, span_id=span_id, sampled=sampled == "1",
                                 tags=pairs(tags))
    return spans[slot].span_id


def span(slot: str, parent: str, name: str, span_id: str) -> str:
    spans[slot] = spans[parent].span(name, span_id=span_id)
    return spans[slot].span_id


def profile(slot: str, form: str, ms: str, *words: str) -> str:
    options = pairs(words)
    kind = options.pop("kind", None)
    return spans[slot].profile(form, options, kind=kind, timeout=int(ms) / 1000).hex()


def profiler_id() -> str:
    if found := flametap.profiler_id(PATIENCE):
        return found
    raise flametap.NoProfile("unavailable", "no id")


def churn(count: str, text: str) -> None:
    for _ in range(int(count)):
        flametap.begin(text, tags={"a": text, "b": text, "c": text}).end()


def block(name: str, ms: str) -> str:
    with flametap.profile(name=name, timeout=PATIENCE) as profiled:
        works[0](float(ms))
    return profiled.result().hex()


def turn(number: int, which: int, ms: float, hog_ms: float) -> None:
    works[number](ms / TURNS)
    deadline = time.monotonic() + hog_ms / 1000
    while (number, which) == (0, 2) and time.monotonic() < deadline:
        works[0](100)


def overlap(count: str, ms: str, hog_ms: str) -> str:
    """The five turns are taken in five of the ways in which asyncio runs code."""
    async def transaction(number: int, everyone: asyncio.Barrier) -> str:
        def take(which: int) -> None:
            turn(number, which, float(ms), float(hog_ms))

        async def child() -> None:
            await asyncio.sleep(0.001)
            take(1)

        with flametap.begin(f"number {number}") as begun:
            await everyone.wait()
            take(0)
            await asyncio.create_task(child())
            with flametap.span("nested"):
                await asyncio.sleep(0)
                take(2)
            asyncio.get_running_loop().call_soon(take, 3)
            await asyncio.sleep(0)
            await asyncio.to_thread(take, 4)
        return begun.span_id

    async def all_of_them() -> Iterable[str]:
        everyone = asyncio.Barrier(int(count))
        return await asyncio.gather(*(transaction(n, everyone) for n in range(int(count))))

    loops = importlib.import_module(os.environ.get("LOOP", "asyncio"))
    with asyncio.Runner(loop_factory=loops.new_event_loop) as runner:
        return " ".join(runner.run(all_of_them()))


def threads(count: str, ms: str) -> str:
    """As `overlap`, with a thread for each, which hands one turn to yet another."""
    everyone = threading.Barrier(int(count))
    ids = [""] * int(count)

    def transaction(number: int) -> None:
        with flametap.begin(f"number {number}") as begun:
            ids[number] = begun.span_id
            everyone.wait()
            other = threading.Thread(target=flametap.bind(works[number]), args=[float(ms) / 2])
            other.start()
            works[number](float(ms) / 2)
            other.join()

    started = [threading.Thread(target=transaction, args=[n]) for n in range(int(count))]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()
    return " ".join(ids)


def fork_from_c() -> int:
    """CPython hangs in such a child if another thread was asking for the GIL, so ours must rest."""
    def asleep(thread: threading.Thread) -> bool:
        with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "S"

    others = [each for each in threading.enumerate() if each is not threading.current_thread()]
    while not (flametap._marks.queue._wake and all(map(asleep, others))):
        time.sleep(0.001)
    return int(ctypes.PyDLL(None).fork())


def fork(how: str) -> str:
    """Gives the pid of a child that made one transaction. Forking from C runs no hooks."""
    def transact() -> None:
        with flametap.begin("child"):
            flametap.profiler_id(math.inf)

    if how == "multiprocessing":
        process = importlib.import_module(how).get_context("fork").Process(target=transact)
        process.start()
        process.join()
        return str(process.pid)
    pid = os.fork() if how == "python" else fork_from_c()
    if pid == 0:
        transact()
        flametap.stop()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
    return str(pid)


def unprintable() -> str:
    value = type("Detached", (), {"__str__": lambda self: 1 / 0})()
    with flametap.begin("odd", tags={"value": value}) as begun:
        return begun.span_id


CUES: dict[str, Callable[..., str | None]] = {
    "begin": begin, "span": span, "id": profiler_id, "churn": churn, "block": block,
    "overlap": overlap, "threads": threads, "fork": fork, "unprintable": unprintable,
    "name": lambda slot, name: spans[slot].set_name(name),
    "tag": lambda slot, key, value: spans[slot].set_tag(key, value),
    "end": lambda slot, status, failed: spans[slot].end(status, failed=failed == "1"),
    "profile": profile,
    "demand": lambda kind, ms: flametap.demand(kind, int(ms) / 1000, timeout=PATIENCE),
}

setattr(sys, "platform", os.environ.get("PLATFORM", sys.platform))
flametap.start(service="kit", labels={"zone": "a"})
print("ready", flush=True)
for line in sys.stdin:
    cue, *words = line.rstrip("\n").split(" ")
    try:
        answer = CUES[cue](*(None if word == "-" else unquote(word, errors="surrogateescape")
                             for word in words))
        print("ok" if answer is None else f"ok {answer}", flush=True)
    except flametap.NoProfile as reason:
        print("rest" if reason.not_profiled else "none", quote(str(reason)), flush=True)
