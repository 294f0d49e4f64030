"""Bare connections to a bridge, for clients that do not behave as a library would make them."""

import contextlib
import json
import socket
import struct

from bridge import TOKEN
from harness import TIMEOUT

BEARER = {"Authorization": f"Bearer {TOKEN}"}
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
           "Sec-WebSocket-Protocol": "flametap.v1.json"}


def head(path: str, **headers: str) -> bytes:
    lines = [f"GET {path} HTTP/1.1", "Host: localhost",
             *(f"{name}: {value}" for name, value in {**BEARER, **headers}.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def frame(**request: object) -> bytes:
    """One message in JSON, masked with zeros."""
    body = json.dumps(request).encode()
    size = bytes([0x80 | len(body)]) if len(body) < 126 else struct.pack(">BH", 0xfe, len(body))
    return b"\x81" + size + bytes(4) + body


def connect(port: int, first: bytes = b"") -> socket.socket:
    """Its buffer is small, so that the bridge soon notices when it does not read."""
    connection = socket.socket()
    try:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(TIMEOUT)
        connection.connect(("127.0.0.1", port))
        connection.sendall(first)
    except BaseException:
        connection.close()
        raise
    return connection


def status_of(connection: socket.socket) -> int:
    """Reads a response's headers, and nothing after them."""
    text = b""
    while not text.endswith(b"\r\n\r\n"):
        byte = connection.recv(1)
        assert byte, f"the connection ended after {text!r}"
        text += byte
    return int(text.split()[1])


def read_to_end(connection: socket.socket) -> bytes:
    """All that comes until the bridge closes the connection."""
    received = bytearray()
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(65536):
            received += more
    return bytes(received)


def vanish(connection: socket.socket) -> None:
    """Resets the connection, as the kernel does for a killed process."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()
