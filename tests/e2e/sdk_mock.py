"""A stand-in for the bridge that holds a client to every rule of docs/socket.md."""

import base64
import contextlib
import json
import secrets
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness import TIMEOUT

PROFILER_ID = "9c1e" * 8
PROFILE = b"main;work 3\n\x00\xff\xfe"

TYPES = dict(enumerate("BEGIN END SWITCH NAME TAG LOST FRAME SAMPLE PUSHED".split(), 1))
FLAGS = {"BEGIN": 3, "END": 1, "FRAME": 1, "SAMPLE": 1}
HELLO = {"sdk": str, "service": str, "labels": dict, "pushes": list, "sampler": str,
         "push_delay": str}
HEAD = struct.Struct("<BBHIQQ")


@dataclass(frozen=True)
class Mark:
    """`texts` is the name, the status, the key and the value, or a frame's three."""

    type: str
    flags: int
    thread: int
    time: int
    key: int
    texts: tuple[str, ...] = ()
    parent: int = 0
    trace_id: str = ""
    span_id: str = ""
    stack: tuple["Mark", ...] = ()


@dataclass
class Span:
    """What the marks of one key add up to."""

    begin: Mark
    name: str
    parent: "Span | None"
    tags: dict[str, str] = field(default_factory=dict)
    end: Mark | None = None


def framed(message: Any) -> bytes:
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    return struct.pack("<I", len(body)) + body


def file_reply(request: Any, data: bytes = PROFILE) -> bytes:
    return framed({"id": request["id"], "last": True, "dropped": 0, "message": "", "file": {
        "notes": ['a note with "data": "AAAA" and } in it'], "content_type": "text/plain",
        "data": base64.b64encode(data).decode()}})


def _texts(data: bytes, limit: int, fields: int = 1) -> tuple[str, ...]:
    parts = data.split(b"\0", fields - 1)
    assert all(len(part) <= limit for part in parts), f"text of over {limit} bytes: {data!r}"
    return tuple(part.decode() for part in parts)


class Connection:
    """One client. `spans` is by key, and `size` is the bytes that it has sent."""

    def __init__(self, mock: "Mock", peer: socket.socket) -> None:
        self.mock, self.peer = mock, peer
        self.pid: int = struct.unpack(
            "3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        self.hellos: list[Any] = []
        self.requests: list[Any] = []
        self.watches: list[str] = []
        self.marks: list[Mark] = []
        self.spans: dict[int, Span] = {}
        self.size = self.sent_until = 0
        self.reader = threading.Thread(target=self._serve, daemon=True)

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self.peer.sendall(data)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.peer.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            self.mock.awake.wait()
            if not (more := self.peer.recv(size - len(data))):
                raise EOFError
            data += more
        self.size += size
        return data

    def _serve(self) -> None:
        try:
            while True:
                size, = struct.unpack("<I", self._read(4))
                assert 0 < size <= 1 << 20, f"a message of {size} bytes"
                message = self._read(size)
                if message[0] == 2:
                    self._batch(message)
                else:
                    assert message[:1] == b"{" and size <= 1 << 16, f"{message[:80]!r}, {size}"
                    self._request(json.loads(message.decode()))
        except (EOFError, ConnectionError):
            pass
        except Exception as fault:
            self.mock.faults.append(repr(fault))
        finally:
            self.peer.close()

    def _request(self, request: Any) -> None:
        assert len(request) == 2 and 0 < len(request["id"].encode()) < 128, request
        # The bridge's parser refuses half of a surrogate pair, and so does this.
        json.dumps(request, ensure_ascii=False).encode()
        if "hello" not in request:
            assert self.hellos, f"{request} came before hello"
            if "watch_windows" in request:
                self.watches.append(request["id"])
                self.tell_window()
            else:
                self.requests.append(request)
                self.send(self.mock.answer(request))
            return
        for name, value in request["hello"].items():
            assert isinstance(value, HELLO[name]), request
        self.hellos.append(request["hello"])
        self.send(framed({"id": request["id"], "last": True, "welcome": {
            "pid": self.pid, "sampler": "perf", "hint": "", "on_demand": False,
            "profiler_id": PROFILER_ID, "window": self.mock.window, **self.mock.welcome}}))

    def tell_window(self) -> None:
        for watch in self.watches:
            self.send(framed({"id": watch, "last": False, "window": self.mock.window}))

    def _batch(self, batch: bytes) -> None:
        assert self.hellos, "marks came before hello"
        until, = struct.unpack_from("<Q", batch, 1)
        now = time.monotonic_ns()
        assert max(self.sent_until, self.mock.born) <= until <= now, f"a batch up to {until}"
        self.sent_until = until
        frames: list[Mark] = []
        at = 9
        while at < len(batch):
            number, flags, size, thread, when, key = HEAD.unpack_from(batch, at)
            kind = TYPES[number]
            assert HEAD.size <= size <= len(batch) - at, f"a {kind} of {size} bytes"
            assert not flags & ~FLAGS.get(kind, 0), f"a {kind} with the flags {flags}"
            assert kind == "FRAME" or 0 < when <= now, f"a {kind} at {when}, but it is {now}"
            rest = batch[at + HEAD.size:at + size]
            mark = Mark(kind, flags, thread, when, key, **self._rest(kind, rest, frames))
            self._apply(mark)
            (frames if kind == "FRAME" else self.marks).append(mark)
            at += size

    @staticmethod
    def _rest(kind: str, rest: bytes, frames: list[Mark]) -> dict[str, Any]:
        if kind == "BEGIN":
            parent, trace_id, span_id = struct.unpack_from("<Q16s8s", rest)
            return {"parent": parent, "trace_id": trace_id.hex(), "span_id": span_id.hex(),
                    "texts": _texts(rest[32:], 255)}
        if kind in ("END", "NAME"):
            return {"texts": _texts(rest, 255)}
        if kind == "TAG":
            assert b"\0" in rest, f"a tag without a value: {rest!r}"
            return {"texts": _texts(rest, 255, 2)}
        if kind == "FRAME":
            return {"texts": _texts(rest, 1023, 3)}
        if kind == "SAMPLE":
            return {"stack": tuple(frames[number] for number, in struct.iter_unpack("<H", rest))}
        assert not rest, f"a {kind} with {rest!r}"
        return {}

    def _apply(self, mark: Mark) -> None:
        span = self.spans.get(mark.key)
        if mark.type in ("SWITCH", "SAMPLE") or (mark.type == "BEGIN" and mark.flags & 1):
            assert mark.thread, f"no thread in {mark}"
        if mark.type == "BEGIN":
            assert mark.key and not span, f"the key of {mark} is 0 or was used before"
            self.spans[mark.key] = Span(mark, mark.texts[0], self.spans.get(mark.parent))
        elif span and mark.type == "END":
            assert not span.end and mark.time >= span.begin.time, f"{mark} ends {span}"
            span.end = mark
        elif span and not span.end and mark.type == "NAME":
            span.name = mark.texts[0]
        elif span and not span.end and mark.type == "TAG":
            while span.parent:
                span = span.parent
            span.tags[mark.texts[0]] = mark.texts[1]


class Mock:
    """Listens at `address`: a path, an `@name`, or by default a new name as long as a helper's.

    `answer` gives the bytes to send for a request, and `welcome` overrides fields of that reply.
    While `awake` is cleared it reads nothing. Leaving a `with` fails if a client broke a rule."""

    def __init__(self, address: str | None = None, **welcome: object) -> None:
        self.address = address or f"@flametap-test-{secrets.token_hex(64)}"[:108]
        self.welcome = welcome
        self.window: dict[str, object] = {"kinds": ["cpu", "wall"], "until": "0"}
        self.answer: Callable[[Any], bytes] = file_reply
        self.connections: list[Connection] = []
        self.faults: list[str] = []
        self.born = time.monotonic_ns() - int(TIMEOUT * 1e9)
        self.awake = threading.Event()
        self.awake.set()
        self._listener = socket.socket(socket.AF_UNIX)
        abstract = self.address.startswith("@")
        self._listener.bind("\0" + self.address[1:] if abstract else self.address)
        self._listener.listen()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                connection = Connection(self, self._listener.accept()[0])
                self.connections.append(connection)
                connection.reader.start()

    def check(self) -> None:
        assert not self.faults, f"the client broke the protocol: {self.faults}"

    def marks(self, kind: str) -> list[Mark]:
        self.check()
        return [mark for each in self.connections for mark in each.marks if mark.type == kind]

    def span(self, span_id: str) -> Span | None:
        self.check()
        return next((span for each in self.connections for span in list(each.spans.values())
                     if span.begin.span_id == span_id), None)

    def open_window(self, *kinds: str) -> None:
        """With no kinds it is a rest."""
        self.window = {**self.window, "kinds": kinds}
        for connection in self.connections:
            connection.tell_window()

    def hang_up(self) -> None:
        """Closes the connections, and goes on listening."""
        for connection in self.connections:
            connection.close()

    def close(self) -> None:
        """As a killed bridge, it leaves the socket's file."""
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self.hang_up()
        self.awake.set()
        for connection in self.connections:
            connection.reader.join()

    def __enter__(self) -> "Mock":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
        self.check()
