"""Checks that memory and descriptors stay flat under ever-new work. Run it with `make soak`."""

import argparse
import contextlib
import itertools
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import traffic
from bridge import Argument, Bridge
from harness import BINARY, Service, cpu_ms
from holdings import Trend, descriptors, megabytes
from workloads import NODE_MAP, SOURCES, Workload, installed

# A runtime's own heap and compiler take and give memory in steps of some megabytes.
BRIDGE_MEGABYTES = 1.5
TARGET_MEGABYTES = 6
DESCRIPTORS = 4

REQUESTS_PER_SECOND = 10
CUES_PER_SECOND = 15
QUERIES_PER_SECOND = 0.5

READINGS = BINARY.with_name("soak.tsv")


@dataclass
class Watched:
    name: str
    pid: int
    allowed: float
    memory: list[float] = field(default_factory=list)
    descriptors: list[float] = field(default_factory=list)


def repeat(step: traffic.Step, per_second: float, until: float) -> int:
    """Returns how many steps it took."""
    for number in itertools.count(1):
        began = time.monotonic()
        if began >= until:
            break
        step(number)
        time.sleep(max(0, began + 1 / per_second - time.monotonic()))
    return number - 1


def observe(watched: list[Watched], until: float, log: TextIO) -> None:
    while time.monotonic() < until:
        for each in watched:
            each.memory.append(megabytes(each.pid, "RssAnon"))
            each.descriptors.append(descriptors(each.pid))
        print(*(f"{each.memory[-1]:.2f}\t{each.descriptors[-1]}" for each in watched), sep="\t",
              file=log, flush=True)
        time.sleep(1)


def judge(watched: list[Watched], loaded: int) -> bool:
    print(f"{'':36}{'Warm':>8}{'Late':>8}{'Idle':>8}{'Allowed':>9}")
    flat = True
    for each in watched:
        for what, readings, allowed in (("MB", each.memory, each.allowed),
                                        ("descriptors", each.descriptors, DESCRIPTORS)):
            trend = Trend.of(readings[:loaded], readings[loaded:])
            flat &= trend.is_flat(allowed)
            print(f"{each.name + ', ' + what:36}{trend.warm:8.1f}{trend.late:8.1f}{trend.idle:8.1f}"
                  f"{allowed:+9.1f}  {'flat' if trend.is_flat(allowed) else 'GROWS'}")
    return flat


def check_work(bridges: list[Bridge], clients: list[traffic.Clients], steps: dict[int, int],
               seconds: float) -> None:
    """A bridge that saw nothing would be flat too."""
    for target in (target for bridge in bridges for target in bridge.targets()):
        if target["transactions"] < 0.9 * steps[target["pid"]]:
            raise AssertionError(f"of {steps[target['pid']]} transactions, it saw only {target}")
    functions = [len(each.functions) for each in clients]
    if min(functions) < seconds / 20:
        raise AssertionError(f"the profiles showed too few new functions: {functions}")
    print(f"{sum(steps.values())} transactions; profiles showed {sum(functions)} new functions")


def soak(stack: contextlib.ExitStack, seconds: float, idle_seconds: float) -> bool:
    socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
    # Short limits, so that all that may fill has filled by the end of the warm-up. History also
    # follows the machine's load, through context switches, and a long one would swamp a leak.
    common: list[Argument] = ["--requests", "--history", f"{seconds / 30:.0f}s",
                              "--keep-memory", "256KB"]
    first = stack.enter_context(Service())
    second = stack.enter_context(Service(env={"DOTNET_EventPipeThreadSamplingRate": "A"}))
    kernel = stack.enter_context(Bridge("--pid", first.pid, "--sampler", "perf", "--socket", socket,
                                        *common))
    own = stack.enter_context(Bridge("--pid", second.pid, "--sampler", "eventpipe", *common))
    node = stack.enter_context(Workload(
        [installed("node"), "--expose-gc", "--no-compilation-cache", *NODE_MAP,
         SOURCES / "sdk/node/soak.js"], {"FLAMETAP_SOCKET": str(socket)}))
    kernel.wait_for_target(node.pid)
    clients = [stack.enter_context(contextlib.closing(traffic.Clients(bridge, service.pid)))
               for bridge, service in ((kernel, first), (own, second))]
    watched = [Watched("Bridge, perf", kernel.process.pid, BRIDGE_MEGABYTES),
               Watched(".NET under it", first.pid, TARGET_MEGABYTES),
               Watched("Node and its SDK", node.pid, TARGET_MEGABYTES),
               Watched("Bridge, eventpipe", own.process.pid, BRIDGE_MEGABYTES),
               Watched(".NET under that", second.pid, TARGET_MEGABYTES)]
    log = stack.enter_context(READINGS.open("w"))
    print(*(f"{each.name}, MB\t{each.name}, descriptors" for each in watched), sep="\t", file=log)
    print(f"each second's readings go to {READINGS}", flush=True)

    until = time.monotonic() + seconds
    with ThreadPoolExecutor(5) as pool:
        loads = {first.pid: pool.submit(repeat, traffic.dotnet(first), REQUESTS_PER_SECOND, until),
                 second.pid: pool.submit(repeat, traffic.dotnet(second), REQUESTS_PER_SECOND,
                                         until),
                 node.pid: pool.submit(repeat, traffic.node(node), CUES_PER_SECOND, until)}
        queries = [pool.submit(repeat, each.step, QUERIES_PER_SECOND, until) for each in clients]
        observe(watched, until, log)
        for query in queries:
            query.result()
    check_work([kernel, own], clients, {pid: load.result() for pid, load in loads.items()}, seconds)
    used = sum(cpu_ms(each.pid) for each in watched) / 1000 + time.process_time()
    print(f"all of it took {used / seconds:.0%} of a core")

    loaded = len(watched[0].memory)
    observe(watched, time.monotonic() + idle_seconds, log)
    return judge(watched, loaded)


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of load")
    parser.add_argument("--idle", type=float, help="minutes of idleness; by default as many")
    options = parser.parse_args()
    idle = options.minutes if options.idle is None else options.idle
    if options.minutes < 1 or idle < options.minutes / 6:
        parser.error("the load needs a minute, and idleness a sixth of the load's time")
    with contextlib.ExitStack() as stack:
        flat = soak(stack, 60 * options.minutes, 60 * idle)
    return 0 if flat else 1


if __name__ == "__main__":
    sys.exit(main())
