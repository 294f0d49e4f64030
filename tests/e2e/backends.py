"""The sinks' backends. Arc Lamp's is a subscriber to a real Redis. The others are stand-ins that
enforce their documented rules, and read protobuf by its field numbers, not by our schemas."""

import contextlib
import gzip
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from email.message import Message
from typing import Any, Self
from urllib.parse import urlencode

from backend_server import Backend, Received
from bridge import Bridge
from harness import TIMEOUT
from redis_server import RedisError, RedisServer
from sentry_rules import check_envelope
from stacks import Stack, Stacks

SENTRY_KEY = "5ec7e7c0ffee0123456789abcdef0042"
PYROSCOPE_TYPES = {"process_cpu": [("samples", "count"), ("cpu", "nanoseconds")],
                   "wall": [("samples", "count"), ("wall", "nanoseconds")],
                   "memory": [("alloc_space", "bytes")],
                   "mutex": [("delay", "nanoseconds")],
                   "exceptions": [("exceptions", "count")]}
OTLP_UNITS = dict(types[-1] for types in PYROSCOPE_TYPES.values())


def sink(backend: "Backend | ArcLamp", **parameters: object) -> list[str]:
    """The arguments for a sink with short windows, which a slow machine has time to flush."""
    parameters = {"interval": "200ms", "flush": f"{TIMEOUT - 5:.0f}s", **parameters}
    return ["--sink", f"{backend.sink}?{urlencode(parameters, True)}"]


def status(bridge: Bridge, backend: "Backend | ArcLamp") -> Any:
    return next(each for each in bridge.answer("/v1/sinks").json()["sinks"]
                if re.search(rf":{backend.port}\b", each["name"]))


def _varint(data: Iterator[int], first: int) -> int:
    return first & 0x7f | _varint(data, next(data)) << 7 if first & 0x80 else first


class Fields:
    """A protobuf message."""

    def __init__(self, message: bytes) -> None:
        self._values: dict[int, list[Any]] = defaultdict(list)
        data = iter(message)
        for first in data:
            number, kind = divmod(_varint(data, first), 8)
            value = {1: 8, 5: 4}.get(kind) or _varint(data, next(data))
            self._values[number].append(bytes([next(data) for _ in range(value)]) if kind
                                        else value)

    def all(self, number: int) -> list[Any]:
        return self._values[number]

    def one(self, number: int, default: Any = 0) -> Any:
        return [default, *self.all(number)][-1]

    def text(self, number: int) -> str:
        return bytes(self.one(number, b"")).decode()

    def child(self, number: int) -> "Fields":
        return Fields(self.one(number, b""))

    def children(self, number: int) -> list["Fields"]:
        return [Fields(each) for each in self.all(number)]

    def packed(self, number: int) -> list[int]:
        data = iter(b"".join(self.all(number)))
        return [_varint(data, first) for first in data]


def _received(rows: list[tuple[Stack, float, str]], labels: dict[str, Any], size: int,
              nanoseconds: int, duration: int) -> Received:
    """Each row is a stack, a count and a span id."""
    by_span = defaultdict(list)
    for stack, count, span_id in rows:
        by_span[span_id].append((stack, count))
    return Received(Stacks(row[:2] for row in rows), labels, size,
                    {span_id: Stacks(each) for span_id, each in by_span.items()}, nanoseconds,
                    duration)


class Sentry(Backend):
    @property
    def sink(self) -> str:
        return f"sentry={self.site.replace('://', f'://{SENTRY_KEY}@')}/relay/42"

    def take(self, path: str, headers: Message, body: bytes) -> list[Received]:
        assert path == "/relay/api/42/envelope/", path
        assert headers["Content-Type"] == "application/x-sentry-envelope"
        scheme, _, auth = headers["X-Sentry-Auth"].partition(" ")
        assert scheme == "Sentry" and {"sentry_version=7", f"sentry_key={SENTRY_KEY}"} <= set(
            auth.split(", ")), auth
        chunks = check_envelope(body)
        known = {each.labels["chunk_id"] for each in self.received}
        assert not any(chunk.document["chunk_id"] in known for chunk in chunks), "a repeated chunk"
        assert not any(chunk.dropped for chunk in chunks), "a thread has a single sample"
        return [Received(chunk.stacks, chunk.document, len(body)) for chunk in chunks]


class Pyroscope(Backend):
    """With the server's default limits."""

    @property
    def sink(self) -> str:
        return f"pyroscope={self.site}"

    def take(self, path: str, headers: Message, body: bytes) -> list[Received]:
        assert path == "/push.v1.PusherService/Push", path
        assert headers["Content-Type"] == "application/proto"
        found = []
        for series in Fields(body).children(1):
            pairs = [(label.text(1), label.text(2)) for label in series.children(1)]
            labels = dict(pairs)
            assert len(pairs) == len(labels) <= 30, pairs
            assert labels["__name__"] and labels["service_name"]
            assert all(re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII) for name in labels), labels
            found += [self._read(gzip.decompress(sample.one(1)), labels)
                      for sample in series.children(2)]
        assert 0 < sum(each.size for each in found) <= 2 << 20, "it is over the burst limit"
        return found

    def _read(self, data: bytes, labels: dict[str, Any]) -> Received:
        pprof = Fields(data)
        strings = [each.decode() for each in pprof.all(6)]
        functions = {each.one(1): strings[each.one(2)] for each in pprof.children(5)}
        names = {each.one(1): functions[each.child(4).one(1)] for each in pprof.children(4)}
        types = [(strings[each.one(1)], strings[each.one(2)]) for each in pprof.children(1)]
        assert types == PYROSCOPE_TYPES[labels["__name__"]], types
        assert len(types) > 1 or labels.get("__delta__") == "false", "it would be a running total"
        assert strings[0] == "" and 0 not in {*functions, *names}
        assert len(pprof.all(2)) <= 16000, "it has too many samples"
        labels = {**labels, "ms": pprof.one(9) // 10**6}
        assert all(each.labels != labels for each in self.received), "it would be deduplicated"

        rows: list[tuple[Stack, float, str]] = []
        nanoseconds = 0
        for sample in pprof.children(2):
            ids = {strings[each.one(1)]: strings[each.one(2)] for each in sample.children(3)}
            assert ids.keys() <= {"span_id", "trace_id"}, f"{ids} would make a series of its own"
            values = sample.packed(2)
            assert len(values) == len(types)
            nanoseconds += values[-1]
            rows.append((tuple(names[each] for each in reversed(sample.packed(1))), values[0],
                         ids.get("span_id", "")))
        return _received(rows, labels, len(data), nanoseconds, pprof.one(10))


class Otlp(Backend):
    @property
    def sink(self) -> str:
        return f"otlp={self.site}"

    def take(self, path: str, headers: Message, body: bytes) -> list[Received]:
        assert path == "/v1development/profiles", path
        assert headers["Content-Type"] == "application/x-protobuf"
        assert len(body) <= 4 << 20, "it is too large"
        request = Fields(body)
        tables = request.child(2)
        strings = [each.decode() for each in tables.all(5)]
        functions = [strings[each.one(1)] for each in tables.children(3)]
        names = [functions[each.child(3).one(1)] for each in tables.children(2)]
        stacks = [tuple(names[index] for index in reversed(each.packed(1)))
                  for each in tables.children(7)]
        spans = [each.one(2, b"").hex() for each in tables.children(4)]
        assert not body or (strings[0], stacks[0], spans[0].strip("0")) == ("", (), "")

        found = []
        for resource in request.children(1):
            labels = {each.text(1): each.child(2).text(1) or each.child(2).one(3)
                      for each in resource.child(1).children(1)}
            for profile in resource.child(2).children(2):
                kind, unit = (strings[profile.child(1).one(number)] for number in (1, 2))
                assert unit == OTLP_UNITS[kind], (kind, unit)
                times = [(each, sum(each.packed(4))) for each in profile.children(2)]
                found.append(_received(
                    [(stacks[each.one(1)], time / (profile.one(6) or 1), spans[each.one(3)])
                     for each, time in times],
                    {**labels, "type": kind}, len(body), sum(time for _, time in times),
                    profile.one(4)))
        return found


class ArcLamp:
    """Subscribes to both channels. Use it in a `with`."""

    def __init__(self, redis: RedisServer, channel: str = "arclamp") -> None:
        self.port = redis.port
        self.sink = f"arclamp={redis.url}"
        self.lines: dict[str, list[str]] = {channel: [], f"{channel}-wall": []}
        self._redis = redis
        self._channel = channel
        self._reader: threading.Thread | None = None

    def subscribe(self) -> Self:
        connection = self._redis.connect()
        connection.call("SUBSCRIBE", "sync", *self.lines)

        def read() -> None:
            with connection, contextlib.suppress(OSError, RedisError):
                while (message := connection.read())[:2] != [b"message", b"sync"]:
                    if message[0] == b"message":
                        self.lines[message[1].decode()].append(message[2].decode())
        self._reader = threading.Thread(target=read, daemon=True)
        self._reader.start()
        return self

    def finish(self) -> None:
        """Waits for all that has been published, and stops listening."""
        if self._reader and self._reader.is_alive():
            self._redis.call("PUBLISH", "sync", "")
            self._reader.join()

    def _stacks(self, channel: str) -> Stacks:
        assert not any("\n" in line for line in self.lines[channel]), "a message has two lines"
        return Stacks.from_folded("\n".join(self.lines[channel]))

    @property
    def stacks(self) -> Stacks:
        return self._stacks(self._channel)

    @property
    def wall(self) -> Stacks:
        return self._stacks(f"{self._channel}-wall")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()
