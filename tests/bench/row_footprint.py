"""The bridge's memory and CPU beside a service with 30 sampled threads and 300 requests a second,
once its 60 s of history are full: by itself, and streaming every request's profile."""

import contextlib
import re
import time

from bridge import TOKEN, Bridge, Running
from harness import Service
from load import Load
from programs import Footprint, footprint
from table import Figure

THREADS = 30
PER_SECOND = 300
HISTORY = 60
WINDOW = 5
WAYS = (("eventpipe", "wall"), ("perf", "cpu"), ("perf", "wall"))
ROUTES = ("/work?us=500", "/orders/7", "/api/items/7", "/mixed?cpu=1&delay=2&sleep=0")


def measure(runs: int) -> list[Figure]:
    return [figure for way in WAYS for figure in _measure(runs, *way)]


def _measure(runs: int, sampler: str, kind: str) -> list[Figure]:
    figures = []
    with (Service() as service, Load(service.port, ROUTES, PER_SECOND) as load,
          Bridge("--pid", service.pid, "--sampler", sampler, "--kind", kind, "--requests",
                 "--history", f"{HISTORY}s") as bridge):
        for pause in (5, HISTORY / 2, HISTORY / 2):
            time.sleep(pause)
            park_threads(service, bridge, sampler)
        time.sleep(5)
        for what, goals, watched in ((f"The bridge, {sampler}, {kind}", ("25 MB", "1%"), False),
                                     ("The same, streaming each profile", ("", ""), True)):
            with contextlib.ExitStack() as stack:
                if watched:
                    watch = stack.enter_context(Running("watch", f"{bridge.url}#token={TOKEN}"))
                    watch.wait_for_output("trace")
                windows = [_window(bridge, load) for _ in range(runs)]
            figures += [Figure(f"{what}: resident", "MB", [w.megabytes for w in windows], goals[0]),
                        Figure(f"{what}: CPU", "%", [w.percent for w in windows], goals[1])]
        (target,) = bridge.targets()
        if target["transactions"] < 0.9 * load.done or (
                sampler == "eventpipe" and _sampled_threads(bridge) < THREADS - 3):
            raise RuntimeError(f"the bridge did not have the whole load: {target}")
    return figures


def park_threads(service: Service, bridge: Bridge, sampler: str) -> None:
    """The thread pool retires idle threads, so their number must be made up now and then."""
    # The kernel samples only the threads that run, so parked ones would mean nothing to it.
    if sampler == "eventpipe":
        service.get(f"/park?threads={max(0, THREADS - _sampled_threads(bridge))}")


def _sampled_threads(bridge: Bridge) -> int:
    top = bridge.answer("/v1/profile", kind="wall", last="1s", format="top").text
    match = re.search(r"(\d+) threads", top)
    assert match, top
    return int(match[1])


def _window(bridge: Bridge, load: Load) -> Footprint:
    done = load.done
    found = footprint(bridge.process.pid, WINDOW)
    if load.done - done < 0.95 * PER_SECOND * WINDOW:
        raise RuntimeError(f"the service answered only {load.done - done} requests in {WINDOW} s")
    return found
