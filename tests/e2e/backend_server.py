"""What the stand-ins for the sinks' HTTP backends share: a server that can be made to fail."""

import contextlib
import gzip
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from redis_server import hold_port
from stacks import Stacks


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: bytes  # decompressed
    time: float  # monotonic
    status: int


@dataclass
class Received:
    """A profile that a backend has taken. It is weighed in samples."""

    stacks: Stacks
    labels: dict[str, Any]
    size: int
    by_span: dict[str, Stacks] = field(default_factory=dict)
    nanoseconds: int = 0
    duration: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):
            self.close_connection = True
            return
        answer = self.server.backend.answer(self.path, self.headers, body)
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    backend: "Backend"
    tls: ssl.SSLContext | None = None

    def finish_request(self, request: Any, address: Any) -> None:
        with contextlib.suppress(OSError):
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as peer:
                super().finish_request(peer, address)


class Backend:
    """Use it in a `with`, which fails if a request broke the backend's rules.

    Until start() its port refuses connections. While `failure` is set, that is its answer to
    everything, once those in `script` are used up. While `awake` is clear, requests hang."""

    def __init__(self, certificate: tuple[Path, Path] | None = None, started: bool = True) -> None:
        self.requests: list[Request] = []
        self.received: list[Received] = []
        self.faults: list[str] = []
        self.failure: Answer | None = None
        self.script: list[Answer] = []
        self.success = Answer(200)
        self.awake = threading.Event()
        self.awake.set()
        self.reached = threading.Event()
        self._certificate = certificate
        self._holder: socket.socket = hold_port()
        self._server: Server | None = None
        self.port: int = self._holder.getsockname()[1]
        self.site = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}"
        if started:
            self.start()

    @property
    def sink(self) -> str:
        """What --sink must say to reach it."""
        raise NotImplementedError

    def take(self, path: str, headers: Message, body: bytes) -> list[Received]:
        """Raises if the real backend would refuse the request."""
        raise NotImplementedError

    @property
    def stacks(self) -> Stacks:
        return sum((each.stacks for each in self.received), Stacks())

    def start(self) -> None:
        self._server = Server(("127.0.0.1", self.port), Handler)
        self._server.backend = self
        if self._certificate:
            self._server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._server.tls.load_cert_chain(*self._certificate)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, path: str, headers: Message, body: bytes) -> Answer:
        self.reached.set()
        self.awake.wait()
        failure = self.script.pop(0) if self.script else self.failure
        answer = failure or self.success
        try:
            body = gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body
            if not failure:
                self.received += self.take(path, headers, body)
        except Exception as error:
            self.faults.append(repr(error))
            answer = Answer(400)
        self.requests.append(Request(path, headers, body, time.monotonic(), answer.status))
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.awake.set()
        with self._holder:
            if self._server:
                self._server.shutdown()
                self._server.server_close()
        assert not self.faults, f"{type(self).__name__} refused: {self.faults[:3]}"
