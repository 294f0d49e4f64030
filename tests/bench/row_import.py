"""Reading the text of `perf script`, against writing it. Whole processes, in turns."""

import time

import perf
from harness import BINARY
from programs import FOLDER, cost_of
from stacks import Stacks
from table import Figure
from workloads import NODE_MAP, Workload, node

RATE = 20_000
MS = 5000
OUTPUT = FOLDER / "imported.folded"


def measure(runs: int) -> list[Figure]:
    ours, peer = [], []
    # The map that names its JavaScript lasts as long as the workload.
    with Workload(node(*NODE_MAP)) as workload:
        with perf.PerfRecord([workload.pid], RATE, "--no-bpf-event", "--no-buildid"):
            workload.cue("split", MS)
        for _ in range(runs):
            began = time.monotonic()
            perf.script()
            peer.append(time.monotonic() - began)
            ours.append(cost_of(BINARY, "convert", perf.SCRIPT, "-o", OUTPUT).seconds)

    read, written = Stacks.from_folded(OUTPUT.read_text()).total, perf.folded().total
    if read != written:
        raise RuntimeError(f"perf script wrote {written} samples, and convert read {read}")
    return [Figure("Read the text of perf script", "ms", [1000 * each for each in ours], goal="10x",
                   peer=[1000 * each for each in peer], peer_name="perf script writing it")]
