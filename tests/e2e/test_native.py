"""The kernel's samples of a C program, and names from its ELF files."""

import os
import re
import shutil
import socket
import subprocess
import time
import unittest

from case import SPLIT_MS, Case, Cued, tap
from harness import cpu_ms
from workloads import CHAIN, NATIVE, Workload


class NativeTest(Cued):
    def test_the_chain_is_whole_and_the_split_is_true(self):
        before = cpu_ms(self.workload.pid)
        profile = self.cued("split", SPLIT_MS)
        self.assertSplit(profile, *CHAIN)
        self.assertAccounts(profile, cpu_ms(self.workload.pid) - before)
        self.assertGreater(profile.under("main"), 0.95 * profile.under("outer"), profile)
        self.assertEqual(self.kinds()["hot"], "native")

    def test_the_target_says_what_it_is(self):
        (target,) = self.bridge.targets()
        self.assertEqual([target[key] for key in ("service", "runtime", "sampler", "hint")],
                         ["native", "native", "perf", ""])
        self.assertIn(f"tapping native (process {self.workload.pid}, native) with the perf sampler",
                      self.bridge.stderr)

    def test_cxx_and_rust_names_are_demangled_without_parameters(self):
        profile = self.cued("step", 100, "templates")
        self.assertGreater(profile.chain("ledger::book::settle", "shop::Basket<long>::total"), 40,
                           profile)

    def test_time_in_the_c_library_is_named_after_a_function_or_the_file(self):
        profile = self.cued("step", 100, "libc")
        named = profile.where(lambda stack: re.search(r"memchr|^\[libc\.so\.6\]$", stack[-1]))
        self.assertGreater(named.total, 40, profile)

    def test_a_function_of_the_vdso_has_its_name(self):
        profile = self.cued("step", 200, "vdso")
        self.assertGreater(profile.leaf("time"), 10, profile)

    @unittest.skipUnless(os.geteuid() == 0, "sampling the kernel needs root")
    def test_kernel_frames_are_named_and_follow_the_programs_own(self):
        profile = self.cued("step", 200, "kernel").through("vfs_read_[k]")
        self.assertGreater(profile.under("main"), 80, profile)
        for stack in profile.weights:
            in_kernel = [frame.endswith("_[k]") for frame in stack]
            self.assertEqual(in_kernel, sorted(in_kernel), stack)
        self.assertEqual(self.kinds()["vfs_read"], "kernel")

    def test_a_later_thread_is_sampled_under_its_id_and_name(self):
        thread = self.workload.cue("thread", 200)
        reply = self.connect().ask(get={"thread": [thread]})
        self.assertGreater(reply["ms"].chain("run_job", "repeat", "outer"), 80, reply["ms"])
        self.assertIn({"pid": self.workload.pid, "id": thread, "name": "job",
                       "host": socket.gethostname()},
                      reply["profile"]["threads"])

    def test_cpu_time_is_no_estimate_and_wall_time_says_that_it_lacks_waits(self):
        client, began = self.connect(), time.time()
        self.workload.cue("split", 100)
        span = {"from": f"{began:.6f}", "to": f"{time.time() + 0.2:.6f}"}
        cpu, wall = (client.ask(get={"kind": kind, **span}) for kind in ("cpu", "wall"))
        self.assertFalse(cpu["profile"]["estimated"])
        self.assertAlmostEqual(wall["ms"].under("outer"), cpu["ms"].under("outer"), delta=1)
        self.assertRegex(" ".join(wall["profile"]["notes"]), "not followed.*--kind wall")

    def test_a_follow_at_10_ms_adds_up_to_the_whole(self):
        client = self.connect()
        follow = client.subscribe(follow={"interval": "10ms"})
        whole = self.cued("step", 200, "templates").under("call_templates")
        done, streamed = time.time_ns(), 0
        while True:
            reply = client.receive(follow)
            streamed += reply["ms"].under("call_templates")
            if int(reply["profile"]["end"]) > done:
                break
        self.assertGreater(whole, 80)
        self.assertAlmostEqual(streamed, whole, delta=0.05 * whole)


class StrippedTest(Case):
    def strip(self, *, linked):
        """A copy of the workload without symbols. Its debug file is beside it."""
        program = self.folder() / "stripped"
        shutil.copy(NATIVE, program)
        debug = f"{program}.debug"
        subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
        link = [f"--add-gnu-debuglink={debug}"] if linked else []
        subprocess.run(["objcopy", "--strip-all", *link, program], check=True)
        return program

    def profile(self, workload):
        with tap(workload.pid) as bridge:
            return bridge.during(lambda: workload.cue("split", 100))

    def test_names_come_from_a_separate_debug_file(self):
        profile = self.profile(self.enterContext(Workload([self.strip(linked=True)])))
        self.assertGreater(profile.chain("outer", "middle", "hot"), 40, profile)

    def test_a_run_of_nameless_frames_is_one_frame_that_names_the_file(self):
        profile = self.profile(self.enterContext(Workload([self.strip(linked=False)])))
        self.assertGreater(profile.leaf("[stripped]"), 40, profile)
        self.assertEqual(profile.chain("[stripped]", "[stripped]"), 0, profile)

    @unittest.skipUnless(os.geteuid() == 0, "opening a deleted library needs root")
    def test_a_program_that_was_replaced_on_disk_keeps_its_own_names(self):
        program = shutil.copy(NATIVE, self.folder())
        workload = self.enterContext(Workload([program]))
        os.replace(shutil.copy(shutil.which("sh"), self.folder()), program)
        profile = self.profile(workload)
        self.assertGreater(profile.chain("outer", "middle", "hot"), 40, profile)
