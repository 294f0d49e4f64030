"""What the tests of schedules share: demands, stints, and what a process holds."""

import contextlib
import http.client
import struct
import threading
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bridge import TOKEN, Bridge
from browser_recordings import HEADER, block_class
from client import LZ4, lz4_block
from harness import TIMEOUT, Response, wait_for

Range = tuple[int, int]

AT_ONCE = ("--schedule-delay", "0s")


def demand(bridge: Bridge, token: str = TOKEN, **parameters: object) -> Response:
    connection = http.client.HTTPConnection("127.0.0.1", bridge.port, timeout=TIMEOUT)
    with contextlib.closing(connection):
        connection.request("POST", f"/v1/demand?{urlencode(parameters)}",
                           headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        return Response(response.status, response.read())


def range_of(times: Any) -> Range:
    return int(times["start"]), int(times["end"])


def stints(target: Any, kind: str) -> list[Range]:
    return [range_of(each["time"]) for each in target["stints"] if each["kind"] == kind]


def is_sampling(target: Any, kind: str) -> bool:
    return any(end == int(target["history"]["end"]) for _, end in stints(target, kind))


def wait_until_over(bridge: Bridge, kind: str) -> None:
    wait_for(lambda: not any(is_sampling(each, kind) for each in bridge.targets()),
             f"the end of the window of {kind}")


def as_query(start: int, end: int) -> dict[str, str]:
    return {name: f"{time // 10**9}.{time % 10**9:09}"
            for name, time in (("from", start), ("to", end))}


def instants(recording: bytes) -> dict[str, list[int]]:
    """When each kind's samples were taken. Unlike a profile, a recording is not cut to windows."""
    found: dict[str, list[int]] = {}
    at = len(HEADER)
    while at < len(recording):
        size, _ = struct.unpack_from("<II", recording, at)
        body = recording[at + 8:at + 8 + size]
        at += 8 + size
        block = block_class().FromString(
            lz4_block.decompress(body[1:]) if body[0] == LZ4 else body[1:])
        found.setdefault("cpu", []).extend(accumulate(block.ticks.time))
        for rows in block.records:
            found.setdefault(rows.kind, []).extend(
                start + 1 for start, duration in zip(accumulate(rows.start), rows.duration)
                if duration == 1)
    return found


def eventpipe_threads(pid: int) -> int:
    """A runtime has one for each stream, and one more while its sampler runs. That of its
    diagnostics socket has the same name, and is not counted."""
    count = -1
    for path in Path(f"/proc/{pid}/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            count += path.read_text() == ".NET EventPipe\n"
    return count


@contextlib.contextmanager
def repeating(work: Callable[[], object], pause: float) -> Iterator[None]:
    """Does the work again and again on another thread."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(pause):
            work()
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
