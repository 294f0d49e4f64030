"""The thread that keeps a connection to the bridge: it sends marks and requests, and reads replies.

The application's threads never touch the socket, so no state of the bridge can hold them up."""

import contextlib
import itertools
import json
import os
import select
import signal
import socket
import threading
import time
from concurrent.futures import Future, InvalidStateError
from typing import Any

from ._finder import Finder
from ._marks import queue
from ._results import NoProfile

_FIRST_DELAY, _LAST_DELAY, _STEADY = 0.1, 5.0, 10.0
_BATCH_MS = 20
_FLOOD = 128 << 10
_FAREWELL_SECONDS = 0.1
_MAX_REQUEST = 64 << 10
_MAX_REPLY = 1 << 30
_HELLO = "hello"


def encode(request_id: str, action: str, value: object) -> bytes:
    body = json.dumps({"id": request_id, action: value}, ensure_ascii=False).encode(
        "utf-8", "replace")
    if len(body) > _MAX_REQUEST:
        raise ValueError(f"the {action} message has {len(body)} bytes; the most is {_MAX_REQUEST}")
    return len(body).to_bytes(4, "little") + body


class Link:
    """Lives from start to stop in one process. `welcome` is empty without a connection."""

    def __init__(self, finder: Finder, hello: bytes) -> None:
        self.welcome: dict[str, Any] = {}
        self._finder = finder
        self._hello = hello
        self._ids = itertools.count(1)
        self._unsent: dict[str, bytes] = {}
        self._awaited: dict[str, Future[Any]] = {}
        self._trouble = ""
        self._stopping = self._released = False
        self._socket: socket.socket | None = None
        self._output = bytearray()
        self._input = bytearray()
        self._bell, self._clapper = socket.socketpair()
        self._bell.setblocking(False)
        self._clapper.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="flametap", daemon=True)
        queue.open()
        try:
            self._thread.start()
        except RuntimeError:
            self.abandon()
            raise

    def wake(self) -> None:
        with contextlib.suppress(OSError):
            self._clapper.send(b"!", socket.MSG_NOSIGNAL)

    def ask(self, action: str, value: object) -> Future[Any]:
        """Gives the reply, or NoProfile. Cancelling the future withdraws the request."""
        request_id = str(next(self._ids))
        try:
            message = encode(request_id, action, value)
        except ValueError as error:
            raise NoProfile("limit", str(error)) from None
        future = self._expect(request_id)
        self._unsent[request_id] = message
        future.add_done_callback(lambda done: self._forget(request_id, done))
        self.wake()
        return future

    def welcomed(self) -> Future[Any]:
        """Gives `welcome` once the bridge has sent it, or NoProfile."""
        future = self._expect(f"{_HELLO} {next(self._ids)}")
        if welcome := self.welcome:
            _settle(future, welcome)
        return future

    def stop(self, patience: float) -> None:
        """Sends what the socket takes promptly. Then the queue is free for another link."""
        self._stopping = True
        self.wake()
        self._thread.join(patience)
        self._released = True
        queue.close()

    def abandon(self) -> None:
        """For where its thread does not run, as in a forked child."""
        queue.close()
        for each in (self._socket, self._bell, self._clapper):
            if each:
                with contextlib.suppress(OSError):
                    each.close()

    def _expect(self, name: str) -> Future[Any]:
        future = self._awaited[name] = Future()
        future.add_done_callback(lambda _: self._awaited.pop(name, None))
        if trouble := self._trouble:
            _settle(future, NoProfile("unavailable", trouble))
        return future

    def _forget(self, request_id: str, future: Future[Any]) -> None:
        # The bridge holds only so many, and one for a span that never ends would stay for good.
        if self._unsent.pop(request_id, None) is None and future.cancelled():
            self._unsent[request_id] = encode(request_id, "cancel", {})
            self.wake()

    def _run(self) -> None:
        # Signals are for the application's threads. Under gevent this is one of them.
        queue.threaded = threading.get_native_id() != os.getpid()
        if queue.threaded:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        delay = _FIRST_DELAY
        while True:
            began = time.monotonic()
            try:
                self._socket = self._finder.connect()
                began = time.monotonic()
                with self._socket:
                    self._converse(self._socket)
                self._fail("the profiler was stopped")
            except Exception as error:  # Whatever went wrong, the application must not hear of it.
                self._fail(str(error) or repr(error))
            if self._socket and time.monotonic() - began >= _STEADY:
                delay = _FIRST_DELAY
            self._socket = None
            if not self._pause(delay):
                break
            delay = min(2 * delay, _LAST_DELAY)
            queue.open()
            self._trouble = ""
        self._bell.close()
        self._clapper.close()

    def _pause(self, seconds: float) -> bool:
        """False if it is time to stop."""
        deadline = time.monotonic() + seconds
        while not self._stopping and (left := deadline - time.monotonic()) > 0:
            self._wait(left * 1000)
        return not self._stopping

    def _fail(self, trouble: str) -> None:
        self._trouble = trouble
        self.welcome = {}
        if not self._released:
            queue.close()
        self._output.clear()
        self._input.clear()
        for future in list(self._awaited.values()):
            _settle(future, NoProfile("unavailable", trouble))

    def _converse(self, connection: socket.socket) -> None:
        self._output += self._hello
        while not self._stopping:
            self._send(connection)
            size = 0 if self._output else self._gather()
            self._send(connection)
            resting = self._output or (not size and queue.rest(self.wake))
            if self._wait(None if resting else 0 if size > _FLOOD else _BATCH_MS, connection):
                self._receive(connection)
        if not self._released:
            self._gather()
            connection.settimeout(_FAREWELL_SECONDS)
            connection.sendall(self._output, socket.MSG_NOSIGNAL)

    def _gather(self) -> int:
        """Gives the size of the output. A request goes after the marks that were made before it."""
        requests = [self._unsent.pop(request_id, b"") for request_id in list(self._unsent)]
        self._output += queue.take() + b"".join(requests)
        return len(self._output)

    def _send(self, connection: socket.socket) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._output:
                del self._output[:connection.send(self._output, socket.MSG_NOSIGNAL)]
        queue.reserve(len(self._output))

    def _wait(self, ms: float | None, connection: socket.socket | None = None) -> bool:
        """True if there is something to receive."""
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        if connection:
            poller.register(connection, select.POLLIN | (select.POLLOUT if self._output else 0))
        events = dict(poller.poll(ms))
        if events.pop(self._bell.fileno(), 0):
            self._bell.recv(4096)
        return any(each & ~select.POLLOUT for each in events.values())

    def _receive(self, connection: socket.socket) -> None:
        if not (data := connection.recv(256 << 10)):
            raise ConnectionError("the bridge closed the connection")
        self._input += data
        while len(self._input) >= 4:
            end = 4 + int.from_bytes(self._input[:4], "little")
            if end > _MAX_REPLY:
                raise ValueError("the bridge sent a reply of over 1 GiB")
            if end > len(self._input):
                break
            self._deliver(self._input[4:end])
            del self._input[:end]

    def _deliver(self, message: bytearray) -> None:
        try:
            reply = json.loads(message)
            request_id = str(reply["id"])
        except (LookupError, TypeError, ValueError):
            raise ValueError("the bridge sent something that is not a reply") from None
        if request_id == _HELLO:
            if error := reply.get("error"):
                raise ConnectionError(f"the bridge refused this process: {error['message']}")
            self.welcome = dict(reply["welcome"])
            for name, each in self._awaited.copy().items():
                if name.startswith(_HELLO):
                    _settle(each, self.welcome)
        elif not request_id and (error := reply.get("error")):
            raise ConnectionError(f"the bridge hung up: {error['message']}")
        elif future := self._awaited.get(request_id):
            _settle(future, reply)


def _settle(future: Future[Any], outcome: object) -> None:
    """Whoever waits for it may have given up."""
    with contextlib.suppress(InvalidStateError):
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
