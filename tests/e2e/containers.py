"""Namespaces as containers have them: their own pids, /proc and /tmp."""

import functools
import os
import signal
import subprocess
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bridge import Argument, Bridge, Outcome
from harness import BINARY, BUILT, ROOT, children, wait_for

# The checkout may be in /tmp itself, so it is mounted again from the working folder. /tmp/native
# is a program that exists nowhere else.
OWN_TMP = """
cd "$0" && mount -t tmpfs tmpfs /tmp && mkdir -p "$0" && mount --no-canonicalize --rbind . "$0" &&
cp "$1" /tmp/native && cd /tmp && shift && TMPDIR=/tmp exec "$@"
"""
NEW_PIDS = ("unshare", "--pid", "--fork", "--kill-child")


@functools.cache
def allowed() -> bool:
    return subprocess.run([*NEW_PIDS, "--mount-proc", "true"], capture_output=True).returncode == 0


def _with_own_mounts(command: Sequence[Argument]) -> list[Argument]:
    if not allowed():
        raise unittest.SkipTest("making namespaces needs root")
    return ["unshare", "--mount-proc", "sh", "-c", OWN_TMP, ROOT, BUILT / "native", *command]


def contained(command: Sequence[Argument]) -> list[Argument]:
    """Runs it as process 1 of a container, which ends when the process that you start is killed."""
    return [*NEW_PIDS, *_with_own_mounts(command)]


def inside(starter: int) -> int:
    """Our pid for the command that this process has started in a container."""
    found: list[int] = wait_for(lambda: children(starter), "the container's first process")
    return found[0]


def own_id(pid: int, thread: int) -> int:
    """The id by which a thread knows itself."""
    status = Path(f"/proc/{pid}/task/{thread}/status").read_text()
    return int(next(line for line in status.splitlines() if line.startswith("NSpid")).split()[-1])


class Sidecar(Bridge):
    """A bridge that shares the pids of the container of `pid`, and none of its mounts."""

    def __init__(self, pid: int, *arguments: Argument, launcher: Sequence[Argument] = (),
                 **options: Any) -> None:
        super().__init__(*arguments, **options, program=[
            "nsenter", "--target", pid, "--pid", *_with_own_mounts([*launcher, BINARY])])

    def stop(self, number: int = signal.SIGTERM) -> Outcome:
        # nsenter passes on the exit status, but no signal.
        if self.process.poll() is None:
            os.kill(inside(self.process.pid), number)
        return self.wait()
