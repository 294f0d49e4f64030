"""Marks as they go over the socket, and the queue in which they wait for it."""

import struct
import threading
from collections.abc import Callable
from time import monotonic_ns, sleep

BEGIN, END, SWITCH, NAME, TAG, LOST = range(1, 7)
RUNS, SAMPLED = 1, 2

_MAX_TEXT = 255
_HEAD = struct.Struct("<BBHIQQ")
_BATCH = struct.Struct("<IBQ")
_HEAD_SIZE, _pack_head = _HEAD.size, _HEAD.pack

# The protocol's limit, less room for the marks of threads that find the queue not full at once.
_CAPACITY = (1 << 20) - (64 << 10)

# A busy event loop lets go of the GIL too briefly for the link's thread ever to get it. So past
# this size, whoever adds takes a nap for each step by which the queue grows.
_CROWDED, _STEP, _NAP_SECONDS = 128 << 10, 16 << 10, 0.0002


def text(value: object) -> bytes:
    """As UTF-8 without NUL, cut between characters."""
    try:
        data = str(value).replace("\0", " ").encode("utf-8", "replace")
    except Exception:  # A name or a tag is not worth the application's request.
        return b""
    return data if len(data) <= _MAX_TEXT else data[:_MAX_TEXT].decode("utf-8", "ignore").encode()


class _Thread(threading.local):
    """Asking the kernel for the id would be half the cost of a mark."""

    def __init__(self) -> None:
        self.id = threading.get_native_id()


class MarkQueue:
    """Any thread adds, and the link's thread does the rest.

    There is no lock, because a signal handler or a finalizer may add in the middle of an add.
    Appending to a bytearray and deleting from its front are each atomic."""

    __slots__ = ("threaded", "_marks", "_room", "_ease", "_lost", "_lost_since", "_wake", "_thread")

    def __init__(self) -> None:
        self.threaded = False  # The link has a thread of the kernel's, and no green one.
        self._marks = bytearray()
        self._thread = _Thread()
        self._room = self._ease = self._lost = self._lost_since = 0
        self._wake: Callable[[], None] | None = None

    def add(self, kind: int, flags: int, key: int, rest: bytes = b"") -> None:
        marks = self._marks
        if len(marks) < self._ease or self._give_way():
            marks += _pack_head(kind, flags, _HEAD_SIZE + len(rest), self._thread.id,
                                monotonic_ns(), key) + rest
            if wake := self._wake:
                self._wake = None
                wake()
        else:
            if not self._lost:
                self._lost_since = monotonic_ns()
            self._lost += 1

    def _give_way(self) -> bool:
        """False if there is no room."""
        size = len(self._marks)
        if size >= self._room:
            return False
        self._ease = min(size + _STEP, self._room)
        if self.threaded:
            sleep(_NAP_SECONDS)
        return True

    def open(self) -> None:
        self._thread = _Thread()  # This may be a forked child.
        self._lost = 0
        self.reserve(0)

    def close(self) -> None:
        """Discards what it holds, and what is added until it is opened again."""
        self._room = self._ease = self._lost = 0
        self._wake = None
        self._marks.clear()

    def reserve(self, unsent: int) -> None:
        """What was taken but is not sent yet counts against the limit."""
        self._room = _CAPACITY - unsent
        self._ease = _CROWDED - unsent

    def take(self) -> bytes:
        """All that it holds as one message, or nothing."""
        # In this order, so that LOST follows the BEGIN of every transaction that it touches.
        until, lost = monotonic_ns(), self._lost
        marks = self._marks[:]
        del self._marks[:len(marks)]
        if lost:
            marks += _pack_head(LOST, 0, _HEAD_SIZE, 0, self._lost_since, lost)
            self._lost -= lost
        return _BATCH.pack(_BATCH.size - 4 + len(marks), 2, until) + marks if marks else b""

    def rest(self, wake: Callable[[], None]) -> bool:
        """True if there is nothing to take, and then the next add calls `wake`."""
        self._wake = wake
        if self._marks or self._lost:
            self._wake = None
            return False
        return True


queue = MarkQueue()
