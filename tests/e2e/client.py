"""A WebSocket client that knows only docs/protocol.md and proto/flametap.proto."""

import asyncio
import contextlib
import functools
import importlib
import itertools
import json
import subprocess
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from bridge import TOKEN
from harness import ROOT, TIMEOUT
from stacks import Stack, Stacks

# Imported by name because Debian ships these without type information that mypy can use.
descriptor_pb2 = importlib.import_module("google.protobuf.descriptor_pb2")
descriptor_pool = importlib.import_module("google.protobuf.descriptor_pool")
exceptions = importlib.import_module("websockets.exceptions")
json_format = importlib.import_module("google.protobuf.json_format")
lz4_block = importlib.import_module("lz4.block")
message_factory = importlib.import_module("google.protobuf.message_factory")
websockets = importlib.import_module("websockets.legacy.client")

T = TypeVar("T")
Reply = dict[str, Any]

JSON = "flametap.v1.json"
BINARY = "flametap.v1"
PLAIN, LZ4 = 0, 1


@functools.cache
def message_class(name: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "schema")
        subprocess.run(["protoc", f"--descriptor_set_out={compiled}", "flametap.proto"],
                       cwd=ROOT / "proto", check=True)
        schema = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema.file[0])
    descriptor = pool.FindMessageTypeByName(f"flametap.v1.{name}")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(pool).GetPrototype(descriptor)


def as_json(message: Any) -> Reply:
    """A protobuf as the text subprotocol is documented to give it."""
    result: Reply = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type is None:
            if field.type == field.TYPE_FIXED64:
                value = str(value)
            result[field.name] = value if isinstance(value, str | int | float) else list(value)
        elif field.message_type.GetOptions().map_entry:
            result[field.name] = dict(value)
        elif not hasattr(value, "DESCRIPTOR"):
            result[field.name] = [as_json(item) for item in value]
        elif message.HasField(field.name):
            result[field.name] = as_json(value)
    return result


def encode_binary(request: Mapping[str, Any], packing: int) -> bytes:
    body: bytes = json_format.ParseDict(request, message_class("Request")()).SerializeToString()
    if packing == LZ4:
        body = len(body).to_bytes(4, "little") + lz4_block.compress(body, store_size=False)
    return bytes([packing]) + body


def decode_binary(data: bytes) -> Reply:
    body = data[1:]
    assert data[0] in (PLAIN, LZ4), f"a message begins with the byte {data[0]}"
    if data[0] == LZ4:
        size = int.from_bytes(body[:4], "little")
        body = lz4_block.decompress(body[4:], uncompressed_size=size)
        assert len(body) == size, f"{len(body)} bytes were announced as {size}"
    return as_json(message_class("Reply").FromString(body))


class Client:
    """One connection, which is read only while a method waits for a reply.

    A reply with a profile gains "ms" and "samples": its rows as Stacks with those weights."""

    def __init__(self, port: int, subprotocol: str = JSON, token: str = TOKEN, prefix: str = "",
                 **options: Any) -> None:
        self.subprotocol = subprotocol
        self.frames: list[dict[str, str]] = []
        self.stacks: list[tuple[int, ...]] = []
        self.compressed_replies = 0
        self._unread: defaultdict[str, deque[Reply]] = defaultdict(deque)
        self._ids = (f"request-{number}" for number in itertools.count())
        self._loop = asyncio.new_event_loop()

        async def connect() -> Any:
            return await websockets.connect(
                f"{'wss' if 'ssl' in options else 'ws'}://127.0.0.1:{port}{prefix}/v1/stream",
                subprotocols=[subprotocol], max_size=None,
                extra_headers={"Authorization": f"Bearer {token}"}, ping_interval=None,
                open_timeout=TIMEOUT, close_timeout=1, **options)
        try:
            self.socket = self._run(connect())
        except BaseException:
            self._loop.close()
            raise

    def _run(self, step: Awaitable[T], timeout: float = TIMEOUT) -> T:
        return self._loop.run_until_complete(asyncio.wait_for(step, timeout))

    def send_raw(self, message: str | bytes | list[str] | list[bytes]) -> None:
        """A list is sent as the fragments of one message."""
        self._run(self.socket.send(message))

    def encode(self, request: Mapping[str, Any], packing: int = PLAIN) -> str | bytes:
        return json.dumps(request) if self.subprotocol == JSON else encode_binary(request, packing)

    def send(self, id: str | None = None, **action: Any) -> str:
        """Returns the request's id, which is a new one unless given."""
        id = next(self._ids) if id is None else id
        self.send_raw(self.encode({"id": id, **action}))
        return id

    def receive(self, id: str) -> Reply:
        """The next reply with this id."""
        deadline = time.monotonic() + TIMEOUT
        while not self._unread[id]:
            reply = self._decode(self._run(self.socket.recv(), deadline - time.monotonic()))
            self._unread[reply["id"]].append(reply)
        return self._unread[id].popleft()

    def receive_any(self) -> Reply:
        """The next reply from the socket, whatever its id."""
        return self._decode(self._run(self.socket.recv()))

    def rest(self, id: str) -> list[Reply]:
        """The replies with this id, up to and with the last."""
        replies = [self.receive(id)]
        while not replies[-1]["last"]:
            replies.append(self.receive(id))
        return replies

    def ask(self, **action: Any) -> Reply:
        """The only reply to a request that must succeed."""
        (reply,) = self.rest(self.send(**action))
        assert "error" not in reply, reply
        return reply

    def attach(self, **fields: Any) -> str:
        """Returns the id, once the transaction is open."""
        id = self.send(attach=fields)
        reply = self.receive(id)
        assert not reply["last"] and reply["transaction"]["open"], reply
        return id

    def detach(self, id: str, **fields: Any) -> Reply:
        (reply,) = self.rest(self.send(id, detach=fields))
        assert "error" not in reply, reply
        return reply

    def subscribe(self, **action: Any) -> str:
        """Starts a `follow` or `watch` with no `confirm`. A later reply shows that it has begun."""
        id = self.send(**action)
        self.ask(list_targets={})
        return id

    def _decode(self, message: str | bytes) -> Reply:
        assert isinstance(message, str) == (self.subprotocol == JSON), "the wrong type of message"
        if isinstance(message, str):
            reply: Reply = json.loads(message)
        else:
            reply = decode_binary(message)
            self.compressed_replies += message[0] == LZ4
        if news := reply.get("dictionary"):
            if news["reset"]:
                self.frames, self.stacks = [], []
            self.frames += news["frames"]
            self.stacks += [tuple(stack["frames"]) for stack in news["stacks"]]
        if profile := reply.get("profile"):
            stacks = [self.names(stack) for stack in profile["stack"]]
            # Added up as integers, so that the order of the rows makes no difference.
            exact = Stacks(zip(stacks, profile["weight"], strict=True))
            reply["ms"] = Stacks((stack, ns / 1e6) for stack, ns in exact.weights.items())
            reply["samples"] = Stacks(zip(stacks, profile["samples"], strict=True))
        return reply

    def names(self, stack: int) -> Stack:
        return tuple(self.frames[frame]["name"] for frame in self.stacks[stack])

    def close(self) -> None:
        if not self._loop.is_closed():
            with contextlib.suppress(exceptions.ConnectionClosed):
                self._run(self.socket.close())
            self._loop.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
