"""The wall clock is stepped under the bridge, by a preload that no other process has."""

import json
import os
import struct
import time

from bridge import flametap
from case import FAST, Case, tap
from client import Client
from harness import BUILT
from jit_files import PerfMap
from stacks import Stacks
from workloads import Workload

MS = 100
HOUR = 3600


class Stepped:
    def setUp(self):
        self.workload = self.enterContext(Workload())
        self.lead = self.folder() / "lead"
        self.lead.write_bytes(bytes(8))
        # The address sanitizer would insist on being the first library.
        self.env = {"LD_PRELOAD": str((BUILT / "stepped_clock.so").resolve(strict=True)),
                    "ASAN_OPTIONS": os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
                    "STEPPED_CLOCK": str(self.lead)}

    def step_clock(self):
        with self.lead.open("r+b") as file:
            file.write(struct.pack("=q", self.step))

    def work_across_step(self):
        self.workload.cue("step", MS, "templates")
        self.step_clock()
        self.workload.cue("split", MS)

    def assertWhole(self, profile):
        for frame in "call_templates", "outer":
            self.assertBetween(0.5 * MS, profile.under(frame), 2 * MS, profile)

    def test_history_moves_with_the_clock_and_nothing_under_way_is_lost(self):
        began = time.time()
        with tap(self.workload.pid, env=self.env) as bridge, Client(bridge.port) as client:
            job = client.attach()
            follow = client.subscribe(follow={"interval": "50ms"})
            self.work_across_step()
            attached = client.detach(job)
            self.assertWhole(attached["ms"])
            self.assertWhole(bridge.profile(last="1m"))
            self.assertWhole(bridge.profile(**{"from": f"{began + self.step:.6f}",
                                               "to": f"{time.time() + self.step:.6f}"}))
            self.workload.stop()
            updates = [each for each in client.rest(follow) if "profile" in each]
        self.assertWhole(sum((each["ms"] for each in updates), Stacks()))
        for each in attached, *updates:
            lasted = (int(each["profile"]["end"]) - int(each["profile"]["start"])) / 1e9
            self.assertBetween(0, lasted, time.time() - began)

    def test_record_keeps_both_sides_of_the_step_and_their_order(self):
        folder = self.folder()
        began = time.time()
        outputs = [folder / name for name in ("a.folded", "a.flametap", "a.json")]
        runs = [self.start_recording("--pid", self.workload.pid, "--rate", 1000,
                                     "--duration", "10m", "-o", path, *options, env=self.env)
                for path, options in zip(outputs, ((), (), ("--format", "sentry-chunk")))]
        self.work_across_step()
        for running in runs:
            running.stop().expect(0)
        self.assertWhole(Stacks.from_folded(outputs[0].read_text()))
        self.assertWhole(flametap("convert", outputs[1], "--rate", 1000).folded())
        times = [sample["timestamp"] for line in outputs[2].read_text().splitlines()
                 for sample in json.loads(line).get("profile", {}).get("samples", ())]
        self.assertBetween(MS / 1000, max(times) - min(times), time.time() - began)

    def test_a_map_that_is_begun_after_the_step_is_read_and_a_stale_one_is_not(self):
        perf_map = PerfMap(self.workload)
        draft = PerfMap(self.workload, perf_map.path.with_suffix(".draft"))

        def write(name, when):
            draft.append(draft.line(0, name))
            os.utime(draft.path, (when, when))
            draft.path.replace(perf_map.path)

        def frames():
            self.workload.cue("run", 0, MS // 2)
            return bridge.profile().frames

        write("stale", time.time() - HOUR / 2)
        with tap(self.workload.pid, *FAST, env=self.env) as bridge:
            self.step_clock()
            self.assertNotIn("stale", frames())
            write("fresh", time.time() + self.step)
            self.assertIn("fresh", frames())


class SteppedForwardTest(Stepped, Case):
    step = HOUR


class SteppedBackTest(Stepped, Case):
    step = -HOUR
