"""Processes that do unusual things to themselves keep their samples and their names."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
import unittest

from bridge import Running
from case import Case, tap
from harness import BUILT, wait_for
from workloads import Workload

ODDITIES = BUILT / "oddities"
MS = 300
CHILDREN_MS = 80 * 5

needs_root = unittest.skipUnless(os.geteuid() == 0, "changing user needs root")


def go_on(workload):
    workload.send()
    workload.expect_ready()


class OdditiesTest(Case):
    @contextlib.contextmanager
    def tapped(self, act, *options, arguments=()):
        with Workload([ODDITIES, act, *arguments]) as workload, \
                tap(workload.pid, *options) as bridge:
            yield workload, bridge

    def test_a_process_whose_first_thread_has_ended_has_names(self):
        with Workload([ODDITIES, "leaves-first"]) as workload:
            go_on(workload)
            with tap(workload.pid) as bridge:
                self.assertGreater(bridge.during(lambda: go_on(workload)).under("hot"), MS / 2)

    def test_an_exec_from_a_second_thread_leaves_one_thread(self):
        with self.tapped("execs-from-thread", "--kind", "wall") as (workload, bridge):
            go_on(workload)
            profile = bridge.during(lambda: go_on(workload), kind="wall", idle="true")
        self.assertGreater(profile.under("hot"), MS / 2, profile)
        self.assertLess(profile.total - profile.under("main"), profile.total / 4, profile)

    def test_the_map_of_the_program_before_an_exec_is_not_used(self):
        with self.tapped("execs-with-map") as (workload, bridge):
            go_on(workload)
            written = os.stat(f"/tmp/perf-{workload.pid}.map").st_mtime
            wait_for(lambda: time.time() > written + 0.05, "the map to be older than a tick")
            go_on(workload)
            profile = bridge.during(lambda: go_on(workload))
        self.assertGreater(profile.under("spin"), MS / 2, profile)
        self.assertNotIn("of_the_old_program", profile.frames)

    def test_a_library_that_is_replaced_in_place_has_the_names_of_its_time(self):
        library = self.folder() / "plugin.so"

        def install(name):
            source = f"void {name}(void) {{ for (volatile int i = 0; i < 99999; i++); }}" \
                     f"void enter(void) {{ {name}(); }}"
            built = library.with_suffix(".new")
            subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", built, "-"], check=True,
                           input=source.encode())
            library.write_bytes(built.read_bytes())

        with self.tapped("reloads", arguments=[library]) as (workload, bridge):
            for name in ("first_one", "other_one"):
                install(name)
                profile = bridge.during(lambda: go_on(workload))
                self.assertGreater(profile.under(name), MS / 2, profile)

    def test_short_children_are_accounted_for(self):
        with self.tapped("forks", "--rate", 100) as (workload, bridge):
            go_on(workload)
            # Three periods and 10 ms may go unreported, and /proc cuts two times to hundredths.
            wait_for(lambda: bridge.profile().total >= CHILDREN_MS - 60, "their CPU time")
            self.assertLess(bridge.profile().total, 2 * CHILDREN_MS)

    def test_short_children_that_nobody_waits_for_come_to_be_sampled(self):
        with self.tapped("forks-unwaited", "--rate", 100) as (workload, bridge):
            self.assertGreater(bridge.during(lambda: go_on(workload)).under("hot"), CHILDREN_MS / 4)

    @needs_root
    def test_a_map_that_is_written_after_dropping_root_is_read(self):
        with self.tapped("drops-root") as (workload, bridge):
            go_on(workload)
            wait_for(lambda: bridge.profile().under("compiled_as_nobody") > MS / 2, "its name")

    @needs_root
    def test_root_goes_on_sampling_a_process_that_runs_a_setuid_program(self):
        program = shutil.copy(ODDITIES, self.folder())
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        script = ["sh", "-c", 'echo ready; read line; exec "$0" work', program]
        with Workload(script) as workload, tap(workload.pid) as bridge:
            go_on(workload)
            wait_for(lambda: len(bridge.targets()) > 1, "the new program to be a target")
            self.assertGreater(bridge.during(lambda: go_on(workload)).under("hot"), MS / 2)

    def test_a_reload_signal_reaches_the_command_and_does_not_end_the_recording(self):
        script = "trap 'echo reloaded' USR2; echo ready; while :; do sleep 0.05; done"
        with Running("record", "--", "sh", "-c", script) as running:
            running.wait_for_output("^ready")
            running.process.send_signal(signal.SIGUSR2)
            running.wait_for_output("^reloaded")
            self.assertIsNone(running.process.poll())
