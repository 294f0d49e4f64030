"""The small processes that stand by a bridge, and freezing a bridge."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from harness import children, wait_for

WATCHDOG = "flametap-guard"
KEEPER = "flametap-port"


def aides(bridge: int, name: str) -> list[int]:
    found = []
    for child in children(bridge):
        with contextlib.suppress(OSError):
            # It takes the name once it runs, and no longer has its loader's files open.
            if Path(f"/proc/{child}/comm").read_text() == f"{name}\n":
                found.append(child)
    return found


def aide(bridge: int, name: str, other_than: int = 0) -> int:
    found: list[int] = wait_for(lambda: [pid for pid in aides(bridge, name) if pid != other_than],
                                name)
    return found[0]


def open_files(pid: int) -> set[str]:
    files = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.add(os.readlink(link))
    return files


def state(pid: int) -> str:
    """As in ps. It is "Z" for one that has ended, whether or not it has been reaped."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


@contextlib.contextmanager
def frozen(pid: int, group: bool = False) -> Iterator[None]:
    """With `group` it is stopped as by Ctrl-Z, so it must lead a process group."""
    os.kill(-pid if group else pid, signal.SIGTSTP if group else signal.SIGSTOP)
    try:
        wait_for(lambda: state(pid) == "T", f"process {pid} to stop")
        yield
    finally:
        os.kill(-pid if group else pid, signal.SIGCONT)
