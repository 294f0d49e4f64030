"""From when a target begins a function, by its own stamp, to when a client first has a sample of
it. The client follows at 10 ms, the rate is 1 kHz, and the function is already in the perf map."""

import random
import time

from case import tap
from client import Client
from jit_files import PerfMap
from table import Figure, p99
from workloads import Workload

FUNCTIONS = 300
MS = 5
INTERVAL_MS = 10


def measure(runs: int) -> list[Figure]:
    delays = [_run() for _ in range(runs)]
    return [Figure("Sample to a streaming client, p99", "ms", delays, goal="50 ms",
                   peer=[INTERVAL_MS], peer_name="the interval asked for")]


def _run() -> float:
    with Workload() as workload:
        perf_map = PerfMap(workload)
        perf_map.append("".join(perf_map.line(slot, f"slot{slot}") for slot in range(FUNCTIONS)))
        with tap(workload.pid, "--rate", 1000) as bridge, Client(bridge.port) as client:
            bridge.during(lambda: workload.cue("split", 100))
            follow = client.subscribe(follow={"interval": f"{INTERVAL_MS}ms"})
            return p99([_delay(workload, client, follow, slot) for slot in range(FUNCTIONS)])


def _delay(workload: Workload, client: Client, follow: str, slot: int) -> float:
    # Otherwise each function would begin at the same point of an interval.
    time.sleep(random.uniform(0, 0.01))
    workload.send("run", slot, MS)
    deadline = time.monotonic() + 5
    while f"slot{slot}" not in client.receive(follow)["ms"].frames:
        if time.monotonic() > deadline:
            raise RuntimeError(f"no sample of slot {slot} arrived")
    return (time.monotonic_ns() - workload.answer()) / 1e6
