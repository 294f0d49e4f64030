"""100 targets with 10 threads each at 100 Hz, beside `perf record -g` on the same processes.

Each has a thread that works briefly five times a second, and four have one that hardly rests."""

import contextlib
import secrets
import time

from bridge import Bridge
from harness import cpu_ms
from perf import PerfRecord
from programs import footprint
from table import Figure
from workloads import NATIVE, Workload

TARGETS = 100
BUSY = 4
SETTLING = 5
WINDOW = 5


def measure(runs: int) -> list[Figure]:
    marker = secrets.token_hex(16)
    with contextlib.ExitStack() as stack:
        fleet = [stack.enter_context(Workload([NATIVE, marker])) for _ in range(TARGETS)]
        for index, workload in enumerate(fleet):
            workload.cue("park", 7)
            workload.cue("park", 1, 200)
            workload.cue("park", 1, 2 if index < BUSY else 0)
        with Bridge("--match", marker) as bridge:
            time.sleep(SETTLING)
            began, used = time.time(), sum(cpu_ms(each.pid) for each in fleet)
            ours = [footprint(bridge.process.pid, WINDOW) for _ in range(runs)]
            used = sum(cpu_ms(each.pid) for each in fleet) - used
            sampled = bridge.profile(**{"from": f"{began:.6f}"}).under("outer")
            if len(bridge.targets()) != TARGETS or sampled < 0.7 * used:
                raise RuntimeError(f"{len(bridge.targets())} targets were tapped, and "
                                   f"{sampled:.0f} ms of their {used:.0f} ms were sampled")
        with PerfRecord([each.pid for each in fleet], 100) as recording:
            peer = [footprint(recording.process.pid, WINDOW) for _ in range(runs)]
    what, name = f"{TARGETS} targets, {10 * TARGETS:,} threads", "perf record, without names"
    return [Figure(f"{what}: resident", "MB", [each.megabytes for each in ours], goal="100 MB",
                   peer=[each.megabytes for each in peer], peer_name=name),
            Figure(f"{what}: CPU", "%", [each.percent for each in ours], goal="5%",
                   peer=[each.percent for each in peer], peer_name=name)]
