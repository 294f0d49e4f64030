"""A real Redis server on loopback, and just enough of its protocol to look inside."""

import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import TIMEOUT, wait_for
from workloads import installed

Word = str | int | bytes


class RedisError(Exception):
    pass


class Connection:
    """Use it in a `with`. Text comes back as bytes, and an error is raised."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), TIMEOUT)
        self._replies = self._socket.makefile("rb")

    def call(self, *words: Word) -> Any:
        encoded = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        self._socket.sendall(b"*%d\r\n" % len(words) + b"".join(
            b"$%d\r\n%s\r\n" % (len(word), word) for word in encoded))
        return self.read()

    def read(self) -> Any:
        """The next reply, or the next message of a subscription."""
        line = self._replies.readline()
        kind, rest = line[:1], line[1:-2]
        if kind in (b"-", b""):
            raise RedisError(rest.decode() or "the server hung up")
        if kind == b"+":
            return rest
        if kind == b":":
            return int(rest)
        if int(rest) < 0:
            return None
        if kind == b"$":
            return self._replies.read(int(rest) + 2)[:-2]
        return [self.read() for _ in range(int(rest))]

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self._replies.close()
        self._socket.close()


def hold_port() -> socket.socket:
    """Keeps a port from others, while a server that also sets SO_REUSEADDR may listen on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class RedisServer:
    """Use it in a `with`. It keeps its port across kill() and start(), and saves only at SAVE."""

    def __init__(self, *options: str | int | Path, password: str | None = None) -> None:
        self._program = installed("redis-server")
        self._folder = tempfile.TemporaryDirectory()
        self._holder = hold_port()
        self._password = password
        self._options = [*options, *(["--requirepass", password] if password else [])]
        self.port: int = self._holder.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise

    def start(self) -> None:
        command = [self._program, "--bind", "127.0.0.1", "--port", self.port, "--save", "",
                   "--dir", self._folder.name, *self._options]
        self.process = subprocess.Popen([str(word) for word in command],
                                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        wait_for(self._answers, "Redis to answer")

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise AssertionError(f"{self.process.args!r} ended with {self.process.returncode}")
        try:
            return bool(self.call("PING"))
        except (OSError, RedisError):
            return False

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def connect(self) -> Connection:
        connection = Connection(self.port)
        if self._password:
            connection.call("AUTH", self._password)
        return connection

    def call(self, *words: Word) -> Any:
        with self.connect() as connection:
            return connection.call(*words)

    def __enter__(self) -> "RedisServer":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._folder, self._holder:
            self.kill()
