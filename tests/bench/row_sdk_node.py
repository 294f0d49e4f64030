"""What the Node SDK costs the application, with a bridge that takes every mark."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bridge import Bridge, environment
from eventpipe_session import start_and_stop_us
from harness import wait_for
from table import Figure
from workloads import SOURCES, installed

PROGRAM = SOURCES / "sdk/node/bench.js"


def measure(runs: int) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        with Bridge("--socket", socket) as bridge:
            def run(what: str) -> list[Any]:
                return [_run(bridge, socket, what) for _ in range(runs)]
            pairs, switches, storage, pauses, idle = map(
                run, ("transactions", "switches", "storage", "pauses", "idle"))

    def of(results: list[Any], field: str = "cost") -> list[float]:
        return [each[field] for each in results]
    added = [ours - bare for ours, bare in zip(of(switches), of(storage))]
    heap = f"{pauses[0]['heap'] / 1e6:.0f} MB of heap"
    return [
        Figure("Node: begin plus end", "µs", of(pairs), "5 µs",
               [start_and_stop_us() for _ in range(runs)], "an EventPipe session"),
        Figure("Node: an await that switches transactions", "µs", of(switches), "",
               of(storage), "AsyncLocalStorage"),
        Figure("Node: a switch, above AsyncLocalStorage's", "µs", added, "1 µs"),
        Figure(f"Node: pause to start V8's sampler, {heap}", "ms", of(pauses, "first"), "once"),
        Figure(f"Node: pause to collect its samples, {heap}", "ms", of(pauses), "",
               of(pauses, "restart"), "Profiler.stop and start"),
        Figure("Node: idle under V8's sampler, CPU", "%", of(idle), ""),
        Figure("Node: idle under V8's sampler, event loop utilization", "%",
               of(idle, "utilization"), ""),
    ]


def _run(bridge: Bridge, socket: Path, what: str) -> Any:
    settings = environment({"FLAMETAP_SOCKET": str(socket), "FLAMETAP_NODE_SAMPLER": "perf"})
    result = json.loads(subprocess.check_output([installed("node"), PROGRAM, what], env=settings))
    if "transactions" in result:
        def counted() -> bool:
            target, = bridge.targets(pid=result["pid"])
            return bool(target["transactions"] == result["transactions"])
        wait_for(counted, "the bridge to count every transaction")
    return result
