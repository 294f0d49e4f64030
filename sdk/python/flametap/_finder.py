"""Finds a shared bridge, or starts a private helper. Only the link's thread waits here."""

import contextlib
import os
import select
import shutil
import signal
import socket
import time

_SHARED = "/run/flametap/socket"
_READY_SECONDS = 10

# The helpers that are yet to be reaped, also those of earlier finders.
_children: list[int] = []


class Finder:
    """A forked child keeps its parent's, and so shares the parent's helper."""

    def __init__(self, address: str | None, program: str | None) -> None:
        self._address = address or os.environ.get("FLAMETAP_SOCKET")
        self._program = program or os.environ.get("FLAMETAP_HELPER")
        self._helper: tuple[int, str] | None = None

    def connect(self) -> socket.socket:
        """Gives a socket that does not block, or raises an OSError that says why not."""
        _children[:] = [pid for pid in _children if _is_running_child(pid)]
        if self._address:
            return _connect(self._address)
        with contextlib.suppress(OSError):
            return _connect(_SHARED)
        with contextlib.suppress(ConnectionError):
            return self._connect_to_helper()
        self._helper = self._start_helper()
        return self._connect_to_helper()

    def _connect_to_helper(self) -> socket.socket:
        if self._helper:
            pid, address = self._helper
            # Anyone may take an abstract name that its owner has left.
            if _exists(pid):
                return _connect(address)
        raise ConnectionError("the helper has ended")

    def _start_helper(self) -> tuple[int, str]:
        program = self._program or _on_path("flametap-helper") or _on_path("flametap")
        if not program or program == "none":
            raise OSError(f"no bridge listens on {_SHARED}, and there is no helper to start; "
                          "set FLAMETAP_SOCKET or FLAMETAP_HELPER")
        output, its_output = os.pipe()
        try:
            try:
                pid = os.posix_spawnp(
                    program, [program, "helper", "--pid", str(os.getpid())], dict(os.environ),
                    file_actions=[(os.POSIX_SPAWN_DUP2, its_output, 1)], setsigmask=())
            finally:
                os.close(its_output)
            _children.append(pid)
            line = _first_line(output)
        finally:
            os.close(output)
        if line.startswith(b"ready "):
            return pid, os.fsdecode(line.removeprefix(b"ready "))
        if _is_running_child(pid):
            os.kill(pid, signal.SIGKILL)
        raise OSError(f"the helper {program} did not become ready")


def _connect(address: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.setblocking(False)
        connection.connect("\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        connection.close()
        raise type(error)(f"cannot connect to {address}: {error.strerror or error}") from None
    return connection


def _first_line(pipe: int) -> bytes:
    """Empty unless it comes whole and in time."""
    deadline = time.monotonic() + _READY_SECONDS
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    line = b""
    while b"\n" not in line:
        wait_ms = max(0, deadline - time.monotonic()) * 1000
        if len(line) > 4096 or not poller.poll(wait_ms) or not (more := os.read(pipe, 256)):
            return b""
        line += more
    return line.partition(b"\n")[0]


def _is_running_child(pid: int) -> bool:
    """Reaps it if it has ended, unless the application already has."""
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _on_path(name: str) -> str | None:
    """A relative entry would let whoever can write to the working folder choose the program."""
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))
