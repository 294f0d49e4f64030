"""What ten minutes of history take, of a service with 300 requests a second, and what it takes to
ask about all of them. It runs once, with each way of sampling at the same time."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from bridge import Bridge
from harness import Service
from load import Load
from programs import footprint
from row_footprint import PER_SECOND, ROUTES, WAYS, park_threads
from table import Figure

HISTORY = 600
ID_BYTES = 24

# Three that asked at once would wait for two cores.
asking = threading.Lock()


def measure(runs: int) -> list[Figure]:
    with ThreadPoolExecutor() as pool:
        results = [pool.submit(_measure, *way, runs) for way in WAYS]
    return [figure for result in results for figure in result.result()]


def _measure(sampler: str, kind: str, runs: int) -> list[Figure]:
    with (Service() as service, Load(service.port, ROUTES, PER_SECOND) as load,
          Bridge("--pid", service.pid, "--sampler", sampler, "--kind", kind, "--requests",
                 "--history", f"{HISTORY}s") as bridge):
        full = time.monotonic() + HISTORY + 5
        while time.monotonic() < full:
            time.sleep(min(HISTORY / 20, max(0, full - time.monotonic())))
            park_threads(service, bridge, sampler)
        resident = footprint(bridge.process.pid, 5).megabytes
        held = int(bridge.targets()[0]["memory"]) / 1e6
        with asking:
            seconds = [_ask_for_all(bridge) for _ in range(runs)]
        if load.done < 0.95 * PER_SECOND * HISTORY:
            raise RuntimeError(f"the service answered only {load.done} requests")
    what = f"Ten minutes of history, {sampler}, {kind}"
    return [Figure(f"{what}: resident", "MB", [resident], "32 MB"),
            Figure(f"{what}: history itself", "MB", [held], "",
                   [PER_SECOND * HISTORY * ID_BYTES / 1e6], "its random ids"),
            Figure(f"{what}: a profile of all its requests", "s", seconds, "")]


def _ask_for_all(bridge: Bridge) -> float:
    start = time.monotonic()
    top = bridge.answer("/v1/profile", status="200", format="top").text
    seconds = time.monotonic() - start
    count = re.search(r"(\d+) transactions", top)
    if not count or int(count[1]) < 0.95 * PER_SECOND * HISTORY:
        raise RuntimeError(f"history lacks requests: {top.splitlines()[0]}")
    return seconds
