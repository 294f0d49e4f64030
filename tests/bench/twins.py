"""Measures what profiling costs on a machine whose speed drifts.

Two copies of a program do the same work at the same time on the same core, and only one is tapped.
They take turns of a few milliseconds, so whatever slows the one slows the other."""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bridge import Argument, Bridge
from harness import BINARY, RUNTIMES, Service, cpu_ms
from workloads import NATIVE, Workload

CORES = sorted(os.sched_getaffinity(0))
ON_THEIR_CORE = ("taskset", "-c", str(CORES[-1]))
ON_OTHER_CORES = ("taskset", "-c", ",".join(map(str, CORES[:-1] or CORES)))


@dataclass(frozen=True)
class Round:
    """CPU time for a unit of work, as a share of the untapped twin's."""

    target: float
    bridge: float

    def added(self, untapped: float) -> tuple[float, float]:
        """The percentages that the target, and it and the bridge together, take beyond that."""
        return (100 * (self.target / untapped - 1),
                100 * ((self.target + self.bridge) / untapped - 1))


@dataclass(frozen=True)
class Twins:
    pid: int  # The one to tap.
    other: int
    work: Callable[[int], Sequence[int]]  # Takes seconds, and gives the units that each did.

    def tap(self, *options: Argument) -> Bridge:
        bridge = Bridge("--pid", self.pid, *options, program=(*ON_OTHER_CORES, BINARY))
        bridge.profile()
        return bridge

    def round(self, seconds: int, bridge: int | None = None) -> Round:
        def used() -> list[float]:
            return [cpu_ms(pid) if pid else 0 for pid in (self.pid, self.other, bridge)]
        before = used()
        units, other_units = self.work(seconds)
        target, other, ours = (now - then for now, then in zip(used(), before))
        plain = other / other_units * units
        return Round(target / plain, ours / plain)


@contextlib.contextmanager
def native_twins() -> Iterator[Twins]:
    command: list[Argument] = [*ON_THEIR_CORE, NATIVE]
    with Workload(command) as one, Workload(command) as other:
        def work(seconds: int) -> list[int]:
            for each in (one, other):
                each.send("split", 500 * seconds)
            return [one.answer(), other.answer()]
        yield Twins(one.pid, other.pid, work)


@contextlib.contextmanager
def service_twins(route: str, major: int = RUNTIMES[0]) -> Iterator[Twins]:
    """They are warm. Without tiers, and with a fixed pool, they stay alike from then on."""
    env = {"DOTNET_TieredCompilation": "0", "DOTNET_ThreadPool_ForceMinWorkerThreads": "4",
           "DOTNET_ThreadPool_ForceMaxWorkerThreads": "4"}
    with (Service(major, env=env, launcher=ON_THEIR_CORE) as one,
          Service(major, env=env, launcher=ON_THEIR_CORE) as other):
        def work(seconds: int) -> list[int]:
            clients = [subprocess.Popen([*ON_OTHER_CORES, "wrk", "-t1", "-c16", f"-d{seconds}s",
                                         f"http://127.0.0.1:{each.port}{route}"],
                                        stdout=subprocess.PIPE, text=True) for each in (one, other)]
            return [_answered(report) for report in [each.communicate()[0] for each in clients]]
        work(3)
        yield Twins(one.pid, other.pid, work)


def _answered(report: str) -> int:
    count = re.search(r"(\d+) requests in", report)
    if not count or not int(count[1]) or "Non-2xx" in report:
        raise RuntimeError(f"wrk did not get its answers:\n{report}")
    return int(count[1])
