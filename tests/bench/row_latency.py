"""From the end of a request, by the service's own stamp, to its profile at a WebSocket client."""

import random
import time

from bridge import Bridge
from client import Client
from harness import SAMPLERS, Service
from load import Load
from table import Figure, p99

BUSY_REQUESTS = 500
QUIET_REQUESTS = 100
FLUSH_MS = 100
ROUTE = "/work?us=2000"


def measure(runs: int) -> list[Figure]:
    return [figure for sampler in SAMPLERS for figure in _measure(runs, sampler)]


def _measure(runs: int, sampler: str) -> list[Figure]:
    busy, quiet = [], []
    with (Service() as service,
          Bridge("--pid", service.pid, "--sampler", sampler, "--requests") as bridge):
        service.get(ROUTE)
        bridge.profile()
        for _ in range(runs):
            with Client(bridge.port) as client:
                watch = client.subscribe(watch={"profiles": True})
                quiet.append(p99([_lone_delay(service, client, watch)
                                  for _ in range(QUIET_REQUESTS)]))
                with Load(service.port, [ROUTE], 100):
                    busy.append(p99([_delay(client, watch) for _ in range(BUSY_REQUESTS)]))
    return [Figure(what, "ms", delays, "160 ms", [FLUSH_MS], "the runtime's flush")
            for what, delays in ((f"Request's end to profile, p99, 100 a second, {sampler}", busy),
                                 ("The same, quiet after each request", quiet))]


def _lone_delay(service: Service, client: Client, watch: str) -> float:
    # Otherwise each request would end at the same point of the runtime's flush cycle.
    time.sleep(random.uniform(0, 0.1))
    service.get(ROUTE)
    return _delay(client, watch)


def _delay(client: Client, watch: str) -> float:
    reply = client.receive(watch)
    now = time.time_ns()
    transaction = reply["transaction"]
    if reply["dropped"] or sum(reply["profile"]["weight"]) < transaction["duration"] * 0.99:
        raise RuntimeError(f"not a whole profile: {reply}")
    return float(now - int(transaction["start"]) - transaction["duration"]) / 1e6
