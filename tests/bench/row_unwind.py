"""What whole stacks cost without frame pointers: the profiler's CPU for each sample, and the
target's speed. The peer is `perf record --call-graph dwarf` for C, and py-spy for Python.

A profiler's CPU time is that of its whole run, from its start to a profile with names. What a
longer run takes above that is the cost of the samples alone."""

import contextlib
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import perf
import workloads
from bridge import Running
from case import tap
from harness import ROOT, read_line
from programs import FOLDER
from row_cost import Sampler, seconds_per_round, slowdown
from stacks import Stacks
from table import Figure
from workloads import OPTIMISED, Workload

RATE = 1000
MS = 2000
LONG_MS = 10000
FAST_RATE = 4000
DWARF = ("--call-graph", "dwarf", "--no-bpf-event")
PY_SPY = ROOT / ".tools/py-spy/bin/py-spy"
SPIED = FOLDER / "py-spy.folded"
ROOTS = ("main", "Py_BytesMain")
DWARF_NAME = "perf record, dwarf"

# Profiles a workload while it acts on a cue, and counts the samples that reach the root.
Profiler = Callable[[Workload, str, int], float]


@dataclass(frozen=True)
class Run:
    microseconds: float
    samples: float


def measure(runs: int) -> list[Figure]:
    with Workload([OPTIMISED]) as native:
        pairs = [[[_run(profiler, native, "sort", ms) for ms in (MS, LONG_MS)]
                  for profiler in (_record, _perf)] for _ in range(runs)]
        figures = [
            Figure(what, "µs", [cost(*mine) for mine, _ in pairs], "a tenth of the peer's",
                   [cost(*peers) for _, peers in pairs], DWARF_NAME + ", script")
            for what, cost in (("CPU for an unwound sample of C", _whole),
                               ("CPU for each further one", _further))] + [
            Figure("Slowdown of C without frame pointers at 100 Hz", "%",
                   _slowdown(runs, native, "sort", FAST_RATE,
                             lambda: tap(native.pid, "--kind", "wall", "--rate", FAST_RATE)), "2%",
                   _slowdown(runs, native, "sort", FAST_RATE,
                             lambda: perf.PerfRecord([native.pid], FAST_RATE, *DWARF)), DWARF_NAME)]
    # py-spy needs no option, so it gets a program that does not pay for one.
    with Workload(workloads.python("-X", "perf")) as ours, Workload(workloads.python()) as plain:
        return figures + [
            Figure("CPU for a sample of Python, 50 frames deep", "µs",
                   _cost(runs, _record, ours, "climb"), "below the peer's",
                   _cost(runs, _py_spy, plain, "climb"), "py-spy"),
            Figure("Slowdown of Python at 100 Hz", "%",
                   _slowdown(runs, ours, "climb", RATE,
                             lambda: tap(ours.pid, "--kind", "wall", "--rate", RATE)), "2%",
                   _slowdown(runs, plain, "climb", RATE, lambda: _spying(plain.pid)), "py-spy"),
            Figure("Slowdown of Python by -X perf itself", "%",
                   [100 * (seconds_per_round(ours, "climb") / seconds_per_round(plain, "climb") - 1)
                    for _ in range(runs)], "")]


def _slowdown(runs: int, workload: Workload, cue: str, rate: int, sampler: Sampler) -> list[float]:
    return [slowdown(workload, cue, rate, sampler) for _ in range(runs)]


def _run(profiler: Profiler, workload: Workload, cue: str, ms: int) -> Run:
    before = _cpu_of_ended_children()
    whole = profiler(workload, cue, ms)
    if whole < RATE * ms / 1000 / 4:
        raise RuntimeError(f"{profiler.__name__} gave only {whole} whole stacks of {cue}")
    return Run((_cpu_of_ended_children() - before) * 1e6, whole)


def _cost(runs: int, profiler: Profiler, workload: Workload, cue: str) -> list[float]:
    short = [_run(profiler, workload, cue, MS) for _ in range(runs)]
    return [run.microseconds / run.samples for run in short]


def _whole(short: Run, _long: Run) -> float:
    return short.microseconds / short.samples


def _further(short: Run, long: Run) -> float:
    return (long.microseconds - short.microseconds) / (long.samples - short.samples)


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _record(workload: Workload, cue: str, ms: int) -> float:
    with Running("record", "--pid", workload.pid, "--rate", RATE) as record:
        record.wait_for_tap(workload.pid)
        workload.cue(cue, ms)
        return record.stop().folded().where(lambda stack: stack[0] in ROOTS).total


def _perf(workload: Workload, cue: str, ms: int) -> float:
    with perf.PerfRecord([workload.pid], RATE, *DWARF):
        workload.cue(cue, ms)
    # Looking for inlined functions, which Flametap does not do, would make it many times slower.
    perf.script("--no-inline")
    return perf.folded().where(lambda stack: any(f.startswith("main+") for f in stack)).total


def _py_spy(workload: Workload, cue: str, ms: int) -> float:
    with _spying(workload.pid):
        workload.cue(cue, ms)
    return Stacks.from_folded(SPIED.read_text()).under("<module> (app.py)")


@contextlib.contextmanager
def _spying(pid: int) -> Iterator[None]:
    with subprocess.Popen([PY_SPY, "record", "--pid", str(pid), "--rate", str(RATE), "--nolineno",
                           "--format", "raw", "--output", SPIED], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as spy:
        try:
            read_line(spy)
            time.sleep(0.1)  # It says that it samples just before it does.
            yield
        finally:
            spy.send_signal(signal.SIGINT)
            spy.communicate()
