"""A client that knows only docs/socket.md, and speaks for a process of its own."""

import base64
import json
import secrets
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import TIMEOUT, read_line

BEGIN, END, TAG, FRAME, SAMPLE, PUSHED = 1, 2, 5, 7, 8, 9
PUSHING = {"pushes": ["cpu", "wall"], "sampler": "own"}

# The kernel takes whoever connects a socket for its owner, whoever then uses it.
CONNECT = """
import os, socket, sys
os.setresuid(*map(int, sys.argv[3:]))
with socket.socket(fileno=int(sys.argv[1])) as connection:
    connection.connect(sys.argv[2].replace("@", "\\0", 1))
print("connected", flush=True)
sys.stdin.read()
"""


def mark(kind: int, key: int, rest: bytes = b"", flags: int = 0) -> bytes:
    return struct.pack("<BBHIQQ", kind, flags, 24 + len(rest), 1, time.monotonic_ns(), key) + rest


class SocketClient:
    """`users` are the real, effective and saved user of the process that it speaks for."""

    def __init__(self, address: str | Path, users: tuple[int, int, int] = (-1, -1, -1)) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        fd = self.socket.fileno()
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", CONNECT, str(fd), str(address), *map(str, users)],
            pass_fds=[fd], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        read_line(self.process)
        self.socket.settimeout(TIMEOUT)
        self._replies = self.socket.makefile("rb")

    def send(self, message: bytes) -> None:
        self.socket.sendall(struct.pack("<I", len(message)) + message)

    def receive(self) -> bytes:
        """Empty once the bridge has closed the connection."""
        try:
            return self._replies.read(int.from_bytes(self._replies.read(4), "little"))
        except ConnectionResetError:
            return b""

    def ask(self, **action: object) -> Any:
        self.send(json.dumps({"id": "ask", **action}).encode())
        return json.loads(self.receive())

    def mark(self, *marks: bytes) -> None:
        self.send(struct.pack("<BQ", 2, time.monotonic_ns()) + b"".join(marks))

    def transact(self, name: str, *functions: str, status: str = "") -> str:
        """Pushes a wall sample of 10 ms in each function, and gives the span id."""
        key, span_id = secrets.randbits(63) + 1, secrets.token_bytes(8)
        marks = [mark(BEGIN, key, bytes(24) + span_id + name.encode(), flags=1)]
        for number, function in enumerate(functions):
            marks += [mark(FRAME, 0, function.encode()),
                      mark(SAMPLE, 10_000_000, struct.pack("<H", number), flags=1)]
        self.mark(*marks, mark(END, key, status.encode()), mark(PUSHED, 0))
        return span_id.hex()

    def export(self, span_id: str, form: str = "folded", **options: str) -> bytes:
        reply = self.ask(export={"query": {"span_id": span_id}, "format": form, "options": options})
        assert "file" in reply, reply
        return base64.b64decode(reply["file"]["data"], validate=True)

    def __enter__(self) -> "SocketClient":
        return self

    def __exit__(self, *exception: object) -> None:
        with self.socket, self._replies, self.process:
            self.process.kill()
