"""Finds the binary and the runtimes, and runs the workload service, for tests and benchmarks."""

import contextlib
import functools
import http.client
import json
import os
import re
import select
import subprocess
import time
import unittest
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TEST_BINARY", ROOT / "build/flametap")).absolute()
BUILT = BINARY.parent / "workloads"
SERVICE_DLL = BUILT / "service/Service.dll"
RUNTIMES = (10, 8)
SAMPLERS = ("perf", "eventpipe")

# Seconds. Only a test that fails waits this long, so it can allow for a very busy machine.
TIMEOUT = 30.0


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = TIMEOUT) -> T:
    """Returns the first true value of `condition`. `what` reads well after "waiting for"."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(0.01)
    return value


def children(pid: int) -> list[int]:
    found: list[int] = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        # Its thread may have ended since.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, path.read_text().split())
    return found


def cpu_ms(pid: int) -> float:
    """The CPU time of a whole process, ended threads included, by the kernel's own account."""
    clock_of_process = (~pid << 3) | 2
    return time.clock_gettime_ns(clock_of_process) / 1e6


def read_line(process: "subprocess.Popen[Any]", timeout: float = TIMEOUT) -> str:
    """The next line of a piped standard output. It reads no further, and bypasses the buffer."""
    assert process.stdout is not None
    deadline = time.monotonic() + timeout
    line = b""
    while not line.endswith(b"\n"):
        if not select.select([process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            raise AssertionError(f"no line from {process.args!r} within {timeout:g} s")
        if not (byte := os.read(process.stdout.fileno(), 1)):
            raise AssertionError(f"the output of {process.args!r} ended after {line!r}")
        line += byte
    return line[:-1].decode()


def missing(what: str) -> Exception:
    """Skips the test, or in CI fails it."""
    reason = f"{what} is missing; run scripts/setup test"
    return AssertionError(reason) if os.environ.get("CI") == "true" else unittest.SkipTest(reason)


@functools.cache
def dotnet_host(major: int) -> str:
    """The `dotnet` for that runtime."""
    found = subprocess.run([ROOT / "scripts/find-dotnet", str(major)], stdout=subprocess.PIPE,
                           text=True)
    if found.returncode == 0:
        return found.stdout.strip()
    raise missing(f"the ASP.NET {major} runtime")


def service_command(major: int, *arguments: str) -> list[str]:
    """The command line that runs Service.dll on that runtime."""
    # A host with several runtimes would otherwise always choose the oldest.
    policy = "Minor" if major == 8 else "LatestMajor"
    return [dotnet_host(major), "--roll-forward", policy, str(SERVICE_DLL), *arguments]


def traceparent(trace_id: str, sampled: bool = False) -> str:
    """A W3C header that makes a request part of the trace with these 32 hex digits."""
    return f"00-{trace_id}-00f067aa0ba902b7-{sampled:02x}"


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


def get(port: int, path: str, headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT) -> Response:
    """One request to loopback on a connection of its own. No status is an error."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return Response(response.status, response.read())
    finally:
        connection.close()


class Service:
    """A listening tests/workloads/service. Use it in a `with`, or call stop().

    Its diagnostics socket is in `tmpdir` if that is given."""

    def __init__(self, major: int = RUNTIMES[0], *arguments: str,
                 env: Mapping[str, str] | None = None, tmpdir: str | Path | None = None,
                 launcher: Sequence[str | int | Path] = ()) -> None:
        environment = {**os.environ, **(env or {})}
        if tmpdir is not None:
            environment["TMPDIR"] = str(tmpdir)
        sockets = Path(environment.get("TMPDIR") or "/tmp")
        self.process = subprocess.Popen([*map(str, launcher), *service_command(major, *arguments)],
                                        env=environment, stdin=subprocess.DEVNULL,
                                        stdout=subprocess.PIPE)
        self.pid = self.process.pid
        self._runtime_files: list[Path] = []
        try:
            self.port, _, self.runtime = parse_greeting(read_line(self.process))
        except BaseException:
            self.stop()
            raise
        for pattern in (f"dotnet-diagnostic-{self.pid}-*", f"clr-debug-pipe-{self.pid}-*"):
            self._runtime_files += sockets.glob(pattern)

    def get(self, path: str, traceparent: str | None = None) -> Response:
        """Any thread may call this."""
        return get(self.port, path, {"traceparent": traceparent} if traceparent else None)

    def stop(self) -> None:
        """Kills the process if it still runs, and removes what a killed runtime leaves behind."""
        with self.process:
            self.process.kill()
        while self._runtime_files:
            self._runtime_files.pop().unlink(missing_ok=True)

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def parse_greeting(line: str) -> tuple[int, int, int]:
    """The port, pid and major runtime version in the service's first line."""
    match = re.fullmatch(r"listening on http://127\.0\.0\.1:(\d+) pid (\d+) runtime (\d+)", line)
    if not match:
        raise AssertionError(f"not the service's first line: {line!r}")
    return int(match[1]), int(match[2]), int(match[3])
