"""Work that never repeats, and clients that ask about it. Each step takes a new number."""

import secrets
import time
from collections.abc import Callable

from bridge import Bridge
from client import BINARY, Client
from harness import Service, traceparent
from workloads import Workload

Step = Callable[[int], None]

FORMATS = ("folded", "pprof", "speedscope", "otlp", "svg", "flametap", "top")
STEPS_PER_THREAD = 150
STEPS_PER_CLIENT = 5


def dotnet(service: Service) -> Step:
    def step(number: int) -> None:
        paths = (f"/dynamic?name=Fresh{number}&ms=3", f"/orders/{number}", "/thread?ms=1",
                 f"/deep?frames={number % 90}&ms=1", f"/status/{200 + number % 300}", "/work",
                 f"/nowhere/{number}", f"/api/items/{number}", "/call?ms=1", "/work")
        path = paths[number % len(paths)]
        response = service.get(path, traceparent(secrets.token_hex(16)))
        if response.status != 200 and not path.startswith(("/status", "/nowhere")):
            raise AssertionError(f"{path} gave {response.status}")
    return step


def node(workload: Workload) -> Step:
    def step(number: int) -> None:
        workload.cue("work", number)
        if number % STEPS_PER_THREAD == 0:
            workload.cue("thread", number)
    return step


class Clients:
    """One client stays throughout. Others come, ask, and leave with their streams open."""

    def __init__(self, bridge: Bridge, pid: int) -> None:
        self._bridge = bridge
        self._pid = pid
        self._lasting = Client(bridge.port, BINARY)
        self.functions: set[str] = set()

    def step(self, number: int) -> None:
        self._bridge.answer("/v1/profile", last="2s", format=FORMATS[number % len(FORMATS)],
                            kind=("cpu", "wall")[number % 2])
        self._bridge.transactions(last="1s")
        attached = self._lasting.attach(pid=self._pid, name=f"client {number}")
        self._lasting.detach(attached)
        stacks = self._lasting.ask(get={"last": "2s", "kind": "cpu"})["ms"].weights
        self.functions |= {frame for stack in stacks for frame in stack if "fresh" in frame.lower()}
        if number % STEPS_PER_CLIENT == 0:
            with Client(self._bridge.port, BINARY) as client:
                client.send(watch={})
                client.send(follow={})
                client.attach(pid=self._pid, name=f"abandoned {number}")
                time.sleep(0.3)

    def close(self) -> None:
        self._lasting.close()
