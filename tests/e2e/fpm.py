"""A real PHP-FPM pool on a Unix socket, and just enough of FastCGI to ask it for a page."""

import os
import shutil
import socket
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from harness import TIMEOUT, children, wait_for
from workloads import SOURCES, installed, remove_jit_litter

WORKERS = 2
JIT = ("opcache.jit=function", "opcache.jit_buffer_size=16M", "opcache.jit_debug=16",
       "opcache.file_update_protection=0")
HEADER = struct.Struct(">BBHHBx")
BEGIN, END, PARAMETERS, STDIN, STDOUT = 1, 3, 4, 5, 6


class Pool:
    """Use it in a `with`. Under root its workers change user, as they do in production.

    It serves copies of `folders`. `settings` are PHP's, and `pool` are lines of the pool's section,
    where {folder} stands for the copies' place."""

    def __init__(self, settings: Sequence[str] = JIT, pool: Sequence[str] = (),
                 **folders: Path) -> None:
        program = installed("php-fpm")
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        self.folder.chmod(0o755)
        for name, source in (folders or {"www": SOURCES / "php"}).items():
            shutil.copytree(source, self.folder / name)
        (self.folder / "fpm.conf").write_text("\n".join([
            "[global]", f"error_log = {self.folder}/log", "[www]", f"listen = {self.folder}/socket",
            "pm = static", f"pm.max_children = {WORKERS}",
            *(line.format(folder=self.folder) for line in pool),
            *(["user = nobody"] if os.geteuid() == 0 else []), ""]))
        command = [program, "--nodaemonize", "--fpm-config", str(self.folder / "fpm.conf"),
                   *_opcache(program), *(f"-d{setting}" for setting in settings)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self.pid = self.process.pid
        try:
            wait_for(lambda: len(children(self.pid)) == WORKERS, "the pool's workers")
        except BaseException:
            self.__exit__()
            raise

    def split(self, ms: int) -> int:
        """Returns the pid of the worker that did it."""
        return int(self.get("www/index.php", ms=ms))

    def get(self, script: str, traceparent: str = "", **query: object) -> str:
        """The body of the response."""
        parameters = {"REQUEST_METHOD": "GET", "QUERY_STRING": urlencode(query),
                      "SCRIPT_FILENAME": f"{self.folder}/{script}", "HTTP_TRACEPARENT": traceparent}
        pairs = b"".join(struct.pack(">2I", len(name) | 1 << 31, len(value.encode()) | 1 << 31)
                         + (name + value).encode() for name, value in parameters.items())
        responder = struct.pack(">H6x", 1)
        page = b""
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
            connection.settimeout(TIMEOUT)
            connection.connect(str(self.folder / "socket"))
            for kind, body in ((BEGIN, responder), (PARAMETERS, pairs), (PARAMETERS, b""),
                               (STDIN, b"")):
                connection.sendall(HEADER.pack(1, kind, 1, len(body), 0) + body)
            while kind != END:
                _, kind, _, size, padding = HEADER.unpack(replies.read(HEADER.size))
                body = replies.read(size + padding)[:size]
                page += body if kind == STDOUT else b""
        return page.partition(b"\r\n\r\n")[2].decode()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._folder:
            self.process.terminate()
            self.process.wait(TIMEOUT)
            remove_jit_litter(self.pid)


def _opcache(program: str) -> list[str]:
    """Options for only the extension that holds the JIT. From PHP 8.5 on it is built in."""
    built_in = "OPcache" in subprocess.check_output([program, "-n", "-v"], text=True)
    return ["-n"] if built_in else ["-n", "-dzend_extension=opcache"]
