"""The process's one link to a bridge: its options, its lazy start, and its fate in a fork."""

import asyncio
import atexit
import os
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from . import _context
from ._finder import Finder
from ._link import Link, encode
from ._marks import text
from ._results import NoProfile, check_granted
from ._version import VERSION

# How long the link's thread gets to hand its last marks to the socket.
_STOP_SECONDS = 0.5
# A lock refuses to wait for math.inf.
_LONGEST_WAIT = 1e6


def _hello(service: str | None, labels: Mapping[str, object]) -> bytes:
    hello: dict[str, object] = {"sdk": f"python/{VERSION}", "labels": {
        text(key).decode(): text(value).decode() for key, value in labels.items()}}
    if service:
        hello["service"] = text(service).decode()
    return encode("hello", "hello", hello)


class Client:
    """`pid` is the process in which the link runs, or 0."""

    def __init__(self) -> None:
        self.pid = 0
        self.link: Link | None = None
        self._hello = _hello(None, {})
        self._finder: Finder | None = None
        self._lock = threading.RLock()
        self._trouble = "Flametap runs only on Linux"
        self._next_try = 0.0

    def configure(self, finder: Finder, hello: bytes) -> None:
        self.stop()
        self._finder, self._hello = finder, hello

    def start(self) -> None:
        if sys.platform != "linux":
            return
        self.notice_fork()
        with self._lock:
            if self.link or time.monotonic() < self._next_try:
                return
            self._finder = self._finder or Finder(None, None)
            try:
                self.link = Link(self._finder, self._hello)
            except (OSError, RuntimeError) as error:
                self._trouble = f"cannot start the profiler's thread: {error}"
                self._next_try = time.monotonic() + 1
                return
            self.pid = os.getpid()
            _context.follow_asyncio()
            self._stop_with_multiprocessing()

    def _stop_with_multiprocessing(self) -> None:
        """A process that it has forked ends by os._exit, which skips atexit."""
        util: Any = sys.modules.get("multiprocessing.util")
        if util and sys.modules["multiprocessing.process"].parent_process():
            util.Finalize(None, self.stop, exitpriority=-sys.maxsize)

    def stop(self) -> None:
        self.notice_fork()
        with self._lock:
            if self.link:
                self.link.stop(_STOP_SECONDS)
            self.pid, self.link = 0, None

    def notice_fork(self) -> None:
        """Not only a hook, because a server written in C may fork without running Python's."""
        if self.pid and self.pid != os.getpid():
            link, self.pid, self.link = self.link, 0, None
            if link:
                link.abandon()
            _context.running.set(None)

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self.notice_fork()

    def linked(self) -> Link:
        self.start()
        if link := self.link:
            return link
        raise NoProfile("unavailable", self._trouble)


client = Client()
atexit.register(client.stop)
if sys.platform == "linux":
    os.register_at_fork(after_in_child=client.after_fork)


def wait(future: Future[Any], timeout: float) -> Any:
    try:
        return future.result(min(timeout, _LONGEST_WAIT))
    except TimeoutError:
        raise _too_late(timeout) from None
    finally:
        future.cancel()


async def wait_async(future: Future[Any], timeout: float) -> Any:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(future), timeout)
    except TimeoutError:
        raise _too_late(timeout) from None


def _too_late(timeout: float) -> NoProfile:
    return NoProfile("timeout", f"the bridge did not answer within {timeout:g} s")


def start(*, service: str | None = None, labels: Mapping[str, object] | None = None,
          socket: str | os.PathLike[str] | None = None,
          helper: str | os.PathLike[str] | None = None) -> None:
    """Sets the options, and connects in the background. Without it, the first `begin` connects.

    Raises ValueError if the labels do not fit in 64 KiB."""
    finder = Finder(os.fspath(socket or ""), os.fspath(helper or ""))
    client.configure(finder, _hello(service, labels or {}))
    client.start()


def stop() -> None:
    """Sends the last marks and disconnects, as happens at exit. A later `begin` connects again."""
    client.stop()


def _demand(kind: str, seconds: float) -> Future[Any]:
    return client.linked().ask("demand", {"kind": kind, "duration": f"{seconds * 1000:.0f}ms"})


def demand(kind: str, seconds: float, *, timeout: float = 5) -> None:
    """Has the bridge sample this process from now, in place of its schedule, or raises NoProfile.

    `kind` is as in "cpu" or "wall". With 0 seconds it ends the demand."""
    check_granted(wait(_demand(kind, seconds), timeout))


async def demand_async(kind: str, seconds: float, *, timeout: float = 5) -> None:
    """As `demand`, without holding up the event loop."""
    check_granted(await wait_async(_demand(kind, seconds), timeout))


def profiler_id(timeout: float = 0) -> str | None:
    """The id that this process's Sentry chunks carry, or None if no bridge has told it in time."""
    try:
        return str(wait(client.linked().welcomed(), timeout).get("profiler_id") or "") or None
    except NoProfile:
        return None
