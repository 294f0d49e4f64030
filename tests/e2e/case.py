"""What many tests share: one service under one bridge, and requests that can be found again."""

import contextlib
import os
import secrets
import select
import signal
import tempfile
import unittest
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

from bridge import Argument, Bridge, Running, span_of
from client import JSON, Client
from harness import RUNTIMES, TIMEOUT, Service, parse_greeting, traceparent, wait_for
from stacks import Stacks
from workloads import NATIVE, Workload

EVENTPIPE = ("--sampler", "eventpipe")

# Enough samples in little time: 800 ms of CPU time give a 90:10 split to within half a point.
FAST = ("--rate", "4000")
SPLIT_MS = 800


def work(method: str) -> str:
    """The frame of a method in the service's Work.cs."""
    return f"Workload.Work.{method}"


def request(service: Service, path: str, status: int = 200) -> str:
    """Makes a request in a trace of its own, and returns that trace's id."""
    trace_id = secrets.token_hex(16)
    response = service.get(path, traceparent(trace_id))
    assert response.status == status, f"{path} gave {response}"
    return trace_id


def overlapping(service: Service, paths: Iterable[str]) -> list[str]:
    """Makes the requests all at once, and returns their traces' ids."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda path: request(service, path), paths))


@contextlib.contextmanager
def tap(pid: int, *arguments: Argument, **options: Any) -> Iterator[Bridge]:
    """A bridge that is sampling the process: fast, unless the arguments give a rate."""
    with Bridge("--pid", pid, *FAST, *arguments, **options) as bridge:
        bridge.wait_for_tap(pid)
        yield bridge


class Case(unittest.TestCase):
    def folder(self) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def launched_service(self, running: Running) -> int:
        """The port of the service that was launched with `--`. It does not outlive the test."""
        port, pid, _ = parse_greeting(running.wait_for_output(r"^(listening .* runtime \d+)\n")[1])
        self.kill_at_end(pid)
        return port

    def start_recording(self, *arguments: Argument, **options: Any) -> Running:
        """A `record` whose time has begun, which is a little after it logs "tapping"."""
        running = self.enterContext(Running("record", *arguments, "--while",
                                            "echo begun >&2; exec sleep 600", **options))
        running.wait_for_output("^begun$")
        return running

    def kill_at_end(self, pid: int) -> None:
        """For a process that is not our own child, and whose pid may be free again by then."""
        handle = os.pidfd_open(pid)
        self.addCleanup(os.close, handle)
        self.addCleanup(_kill, handle)

    def assertBetween(self, low: float, value: float, high: float, message: object = "") -> None:
        self.assertTrue(low <= value <= high, f"{value} is not in {low} to {high} {message}")

    def assertAccounts(self, profile: Stacks, ms: float) -> None:
        """The sampler's clock also runs while a hypervisor keeps the CPU, so more is allowed."""
        self.assertBetween(0.85 * ms, profile.total, 1.5 * ms, profile)

    def assertSees(self, bridge: Bridge, work: Callable[[], object], ms: float,
                   **parameters: object) -> None:
        """That it accounts for a cue that computes in `outer`. What no sample caught is dated when
        it is noticed, so the time asked for has no end."""
        bridge.profile(**parameters)
        since = {"from": span_of(work)["from"], **parameters}

        def whole() -> Stacks | None:
            profile = bridge.profile(**since)
            return profile if profile.total >= 0.85 * ms else None
        self.assertWorked(wait_for(whole, f"all of {ms} ms"), ms)

    def assertWorked(self, profile: Stacks, ms: float) -> None:
        """For a cue that computes in `outer`, of which a busy machine leaves some unsampled."""
        self.assertAccounts(profile.through("outer") + profile.through("[unsampled]"), ms)
        self.assertGreater(profile.under("outer"), 0.4 * ms, profile)

    def assertSplit(self, profile: Stacks, *frames: str, whole: float = 0.95) -> None:
        """Takes the frames of outer, middle, hot and cold, and a profile of the cue `split`."""
        outer, middle, hot, cold = frames
        self.assertGreater(profile.under(hot), 0.6 * SPLIT_MS, profile)
        self.assertGreaterEqual(profile.chain(outer, middle, hot), whole * profile.under(hot),
                                profile)
        share = 100 * profile.under(hot) / (profile.under(hot) + profile.under(cold))
        self.assertBetween(87, share, 93, profile)


def _kill(handle: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    select.select([handle], [], [], TIMEOUT)


class Cued(Case):
    """Its tests share a workload that acts on cues, and a bridge that samples it fast."""

    workload: ClassVar[Workload]
    bridge: ClassVar[Bridge]

    @classmethod
    def command(cls) -> Sequence[Argument]:
        return [NATIVE]

    @classmethod
    def setUpClass(cls) -> None:
        cls.workload = cls.enterClassContext(Workload(cls.command()))
        cls.bridge = cls.enterClassContext(tap(cls.workload.pid))

    def cued(self, *words: Argument, **parameters: object) -> Stacks:
        return self.bridge.during(lambda: self.workload.cue(*words), **parameters)

    def connect(self) -> Client:
        return self.enterContext(Client(self.bridge.port))

    def kinds(self) -> dict[str, str]:
        """The kind of each frame so far, by its name."""
        client = self.connect()
        client.ask(get={})
        return {frame["name"]: frame["kind"] for frame in client.frames}


class Tapped(Case):
    """Its tests share a service and a bridge, which must exit cleanly after the last of them."""

    runtime: ClassVar[int] = RUNTIMES[0]
    sampler: ClassVar[str] = "eventpipe"
    options: ClassVar[tuple[str, ...]] = ()
    subprotocol: ClassVar[str] = JSON
    service: ClassVar[Service]
    bridge: ClassVar[Bridge]

    @classmethod
    def setUpClass(cls) -> None:
        cls.service = cls.enterClassContext(Service(cls.runtime))
        cls.bridge = cls.enterClassContext(Bridge("--pid", cls.service.pid,
                                                  "--sampler", cls.sampler, *cls.options))

    def connect(self) -> Client:
        return self.enterContext(Client(self.bridge.port, self.subprotocol))

    def request(self, path: str, status: int = 200) -> str:
        return request(self.service, path, status)
