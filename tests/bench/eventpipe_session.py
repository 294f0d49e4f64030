"""The other way to profile one transaction: an EventPipe session of its own."""

import statistics
import tempfile
import time
from pathlib import Path

from diagnostics import capture, socket_of
from harness import Service

SESSIONS = 7


def start_and_stop_us() -> float:
    """With the rundown, without which its samples have no names."""
    times = []
    with tempfile.TemporaryDirectory() as folder, Service(tmpdir=folder) as service:
        for _ in range(SESSIONS):
            began = time.monotonic()
            trace = capture(socket_of(service.pid, Path(folder)), lambda: None)
            times.append(time.monotonic() - began)
            if not trace.startswith(b"Nettrace"):
                raise RuntimeError(f"not a trace: {trace[:20]!r}")
    return 1e6 * statistics.median(times)
