"""Counting the samples of a large capture, against TraceEvent's EventPipeEventSource.

Both programs time themselves, reading the file included. Each one's first pass is left out, so
that start-up and a cold page cache do not count."""

import subprocess
import time
from pathlib import Path

from capture import large_capture
from programs import FOLDER
from table import Figure


def measure(runs: int) -> list[Figure]:
    capture = large_capture()
    our_counts, peer_counts, ours, peer, rates, reads = set(), set(), [], [], [], []
    # In turns, because the machine's speed drifts.
    for _ in range(2 * runs + 1):
        count, seconds = _pass(FOLDER / "decode", capture)
        our_counts.add(count)
        ours.append(seconds)
        count, seconds = _pass(FOLDER / "decode", "history", capture)
        our_counts.add(count)
        rates.append(1e9 * seconds / count)
        reads.append(1e9 * _read(capture) / count)
        count, seconds = _pass("dotnet", FOLDER / "traceevent/CountSamples.dll", capture)
        peer_counts.add(count)
        peer.append(seconds)
    samples = max(our_counts)
    if samples == 0 or not our_counts == peer_counts == {samples}:
        raise RuntimeError(f"we count {our_counts} samples and TraceEvent counts {peer_counts}")
    what = f"Decode {capture.stat().st_size / 1e6:.0f} MB, {samples:,} samples"
    return [Figure(what, "s", ours, goal="10x", peer=peer, peer_name="TraceEvent"),
            Figure("The same into history, for each sample", "ns", rates, goal="33 ns",
                   peer=reads, peer_name="read()")]


def _read(capture: Path) -> float:
    room, began = bytearray(256 * 1024), time.monotonic()
    with capture.open("rb", buffering=0) as file:
        while file.readinto(room):
            pass
    return time.monotonic() - began


def _pass(*command: str | Path) -> tuple[int, float]:
    count, took = subprocess.check_output([*command, "2"], text=True).splitlines()[1].split()
    return int(count), int(took) / 1e9
