"""What the tests of wall time share: privileges, and the request with three parts."""

import os
import statistics
import unittest
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge import Bridge, span_of
from case import Case
from stacks import Stacks
from workloads import Workload

BLOCKED = "[blocked]"
QUEUED = "[waiting for CPU]"

# Every sample copies stack memory, and a starved bridge must not lose any.
WALL = ("--kind", "wall", "--rate", "1000")

# Each verdict is that of the median request, because the machine may stall in any one.
REQUESTS = 11

_IS_ROOT = os.geteuid() == 0
_PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

privileged = unittest.skipUnless(_IS_ROOT or _PARANOID < 2, "the stacks of waits need root")
unprivileged = unittest.skipUnless(_PARANOID == 2, "perf_event_paranoid is not 2")

# Goes before a command. Root stays the owner of its files, and loses all else.
NO_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if _IS_ROOT else []


def running(profile: Stacks) -> float:
    return profile.total - profile.leaf(BLOCKED) - profile.leaf(QUEUED)


@dataclass(frozen=True)
class Request:
    profile: Stacks
    measured: Sequence[float]  # by the workload: the milliseconds that each part took


def cue_requests(bridge: Bridge, workload: Workload) -> list[Request]:
    """Each is asked for by its thread and its time."""
    answers: list[list[int]] = []
    spans = [span_of(lambda: answers.append(workload.report("parts"))) for _ in range(REQUESTS)]
    return [Request(bridge.profile(kind="wall", thread=thread, **span), [ns / 1e6 for ns in took])
            for span, (thread, *took) in zip(spans, answers)]


class PartsCase(Case):
    def assertMedian(self, low: float, figure: Callable[[Request], float], high: float,
                     requests: Sequence[Request]) -> None:
        self.assertBetween(low, statistics.median(map(figure, requests)), high,
                           "".join(f"\nfor {each.measured}:{each.profile}" for each in requests))

    def assertParts(self, requests: Sequence[Request], compute: str, nap: str, lock: str) -> None:
        """Takes the frames of the three parts."""
        for index, frame in enumerate((compute, nap, lock)):
            with self.subTest(frame):
                self.assertMedian(0.9, lambda r: r.profile.under(frame) / r.measured[index], 1.1,
                                  requests)
        # On a busy machine any part may also wait for a CPU, and take longer.
        self.assertMedian(27, lambda r: running(r.profile.through(compute)), 60, requests)
        self.assertMedian(0, lambda r: r.profile.through(compute).leaf(BLOCKED), 3, requests)
        self.assertMedian(45, lambda r: r.profile.through(nap).leaf(BLOCKED), 500, requests)
        self.assertMedian(0, lambda r: running(r.profile.through(lock)), 5, requests)
