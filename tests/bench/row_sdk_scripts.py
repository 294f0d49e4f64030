"""What the Python and PHP SDKs cost the application, with a bridge that takes their marks."""

import subprocess
import sys
import tempfile

from bridge import Argument, Bridge, environment
from eventpipe_session import start_and_stop_us
from harness import ROOT
from table import Figure
from workloads import SOURCES, installed

PEER = "an EventPipe session"


def measure(runs: int) -> list[Figure]:
    session = [start_and_stop_us()]
    python, bare, marked = _costs(runs, sys.executable, "-B", SOURCES / "sdk/python/costs.py")
    php, = _costs(runs, installed("php"), SOURCES / "sdk/php/costs.php")
    return [Figure("Python: begin plus end", "µs", python, "20 µs", session, PEER),
            Figure("Python: a switch, above asyncio's own", "µs",
                   [ours - alone for ours, alone in zip(marked, bare)], "3 µs", bare,
                   "asyncio's own"),
            Figure("PHP: begin plus end", "µs", php, "20 µs", session, PEER)]


def _costs(runs: int, *command: Argument) -> list[list[float]]:
    """The program prints how many transactions it made, and then its figures."""
    rows = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder, Bridge("--socket", f"{folder}/s") as bridge:
            made, *figures = subprocess.check_output(list(map(str, command)), env=environment({
                "FLAMETAP_SOCKET": f"{folder}/s", "FLAMETAP_RATE": "100",
                "PYTHONPATH": str(ROOT / "sdk/python")})).split()
            target, = bridge.targets()
        if target["transactions"] < int(made):
            raise RuntimeError(f"the bridge did not get all {int(made)} transactions: {target}")
        rows.append([float(figure) for figure in figures])
    return [list(column) for column in zip(*rows)]
