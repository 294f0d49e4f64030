"""Changing windows leaks nothing in either process. `make windows` makes a thousand changes."""

import contextlib
import os
import sys
import time
from pathlib import Path

from bridge import Bridge
from case import Case
from harness import Service, wait_for
from holdings import megabytes
from windows import AT_ONCE, eventpipe_threads, repeating, stints

CHANGES = int(os.environ.get("WINDOW_CHANGES", 15))
IS_LONG = CHANGES >= 1000
KINDS = ("cpu", "alloc")
CHANGES_IN_ROUND = 3

# Two kilobytes for each of a thousand changes. A stream's buffers alone are a hundred.
GROWTH_KB = 2048

# A runtime opens a pair once, early on. A leak would be one for each round.
LATE_DESCRIPTORS = 2


def descriptors(pid, service):
    """Libraries and threads may come late. So it leaves out one descriptor for each file that
    exists, and for each thread one of the kernel's events on each CPU."""
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(link))
    files = set(filter(os.path.exists, paths))
    events = os.cpu_count() * len(os.listdir(f"/proc/{service}/task"))
    return len(paths) - len(files) - min(events, paths.count("anon_inode:[perf_event]"))


class Changes:
    def rounds(self, count):
        """Waits until each kind has had that many more stints, and gives the least that each
        process held meanwhile, which is what it holds in a rest."""
        ends = {kind: set() for kind in KINDS}
        since = time.time_ns()
        held = []

        def has_had(number):
            (target,) = self.bridge.targets()
            for kind in KINDS:
                ends[kind] |= {end for _, end in stints(target, kind)
                               if since < end < int(target["history"]["end"])}
            held.append({name: (descriptors(pid, target["pid"]),
                                round(1024 * megabytes(pid, "RssAnon")), eventpipe_threads(pid))
                         for name, pid in self.pids.items()})
            time.sleep(0.04)
            return min(map(len, ends.values())) >= number and held[-1]["service"][2] == 1
        for number in range(count):
            wait_for(lambda: has_had(number + 1), "one more round, and a rest")
        return {name: [min(values) for values in zip(*(each[name] for each in held))]
                for name in self.pids}

    def test_they_leak_no_descriptors_threads_or_memory(self):
        # The service's own garbage must not pass for growth.
        service = self.enterContext(Service(self.runtime, env={
            "DOTNET_GCgen0size": "100000", "DOTNET_TieredCompilation": "0"}))
        self.enterContext(repeating(lambda: service.get("/burn/0?ms=2"), 0.1))
        self.bridge = self.enterContext(Bridge(
            "--pid", service.pid, "--sampler", self.sampler, "--history", "5s", *AT_ONCE,
            "--schedule", "cpu:200ms,alloc:400ms,sleep:300ms"))
        self.pids = {"service": service.pid, "bridge": self.bridge.process.pid}

        self.rounds(40 if IS_LONG else 1)
        before = self.rounds(10 if IS_LONG else 2)
        self.rounds(-(-CHANGES // CHANGES_IN_ROUND))
        if IS_LONG:
            after = self.rounds(10)
            print(f"{self.id()}: descriptors, KB and EventPipe threads went from {before} to "
                  f"{after}", file=sys.stderr)
            for name in self.pids:
                self.assertLess(after[name][1] - before[name][1], GROWTH_KB, name)
        for name, pid in self.pids.items():
            wait_for(lambda: descriptors(pid, service.pid) <= before[name][0] + LATE_DESCRIPTORS,
                     f"the {name}'s descriptors")
        self.assertEqual(self.bridge.targets()[0]["losses"], {})


class ChangesUnderEventPipeTest(Changes, Case):
    runtime, sampler = 10, "eventpipe"


class ChangesUnderPerfTest(Changes, Case):
    runtime, sampler = 8, "perf"
