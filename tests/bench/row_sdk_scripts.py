"""What the Python and PHP SDKs cost the application, with a bridge that takes their marks."""

import os
import subprocess
import sys
import tempfile

from bridge import Argument, Bridge, environment
from eventpipe_session import start_and_stop_us
from fpm import Pool
from harness import ROOT, children, cpu_ms, wait_for
from table import Figure
from workloads import SOURCES, installed

PEER = "an EventPipe session"
REQUESTS = 2000


def measure(runs: int) -> list[Figure]:
    session = [start_and_stop_us()]
    python, bare, marked = _costs(runs, sys.executable, "-B", SOURCES / "sdk/python/costs.py")
    php, = _costs(runs, installed("php"), SOURCES / "sdk/php/costs.php")
    alone, prepended = zip(*((_request_us(False), _request_us(True)) for _ in range(runs)))
    return [Figure("Python: begin plus end", "µs", python, "20 µs", session, PEER),
            Figure("Python: a switch, above asyncio's own", "µs",
                   [ours - alone for ours, alone in zip(marked, bare)], "3 µs", bare,
                   "asyncio's own"),
            Figure("PHP: begin plus end", "µs", php, "20 µs", session, PEER),
            Figure("PHP: an empty FPM request with prepend.php and Excimer", "µs", prepended, "",
                   alone, "without them")]


def _request_us(prepended: bool) -> float:
    """The workers' CPU time."""
    with (tempfile.TemporaryDirectory() as folder,
          Bridge("--socket", f"{folder}/s", "--socket-mode", "0666") as bridge):
        os.chmod(folder, 0o755)
        lines = ["php_admin_value[auto_prepend_file] = {folder}/flametap/prepend.php",
                 f"env[FLAMETAP_SOCKET] = {folder}/s"]
        with Pool(["opcache.file_update_protection=0", "extension=excimer"], lines * prepended,
                  www=SOURCES / "php", flametap=ROOT / "sdk/php") as pool:
            workers = children(pool.pid)
            before = sum(map(cpu_ms, workers))
            for _ in range(REQUESTS):
                pool.split(0)
            used = sum(map(cpu_ms, workers)) - before

            def all_arrived() -> bool:
                counts: list[int] = [each["transactions"] for each in bridge.targets()]
                return sum(counts) == REQUESTS * prepended
            wait_for(all_arrived, "every request to reach the bridge")
    return used * 1000 / REQUESTS


def _costs(runs: int, *command: Argument) -> list[list[float]]:
    """The program prints how many transactions it made, and then its figures."""
    rows = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder, Bridge("--socket", f"{folder}/s") as bridge:
            made, *figures = subprocess.check_output(list(map(str, command)), env=environment({
                "FLAMETAP_SOCKET": f"{folder}/s", "FLAMETAP_RATE": "100",
                "PYTHONPATH": str(ROOT / "sdk/python")})).split()
            target, = bridge.targets()
        if target["transactions"] < int(made) or "dropped_marks" in target["losses"]:
            raise RuntimeError(f"the bridge did not get all {int(made)} transactions: {target}")
        rows.append([float(figure) for figure in figures])
    return [list(column) for column in zip(*rows)]
