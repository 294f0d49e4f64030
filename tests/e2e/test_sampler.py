"""The perf sampler misses no thread, and says what it did miss."""

import resource
import signal
import time

from aides import frozen
from bridge import Running, span_of
from case import Case, tap
from client import Client
from harness import cpu_ms, wait_for
from stacks import Stacks
from workloads import Workload


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


class SamplerTest(Case):
    def setUp(self):
        self.workload = self.enterContext(Workload())

    def test_threads_that_were_there_before_are_all_sampled(self):
        self.workload.cue("park", 6, 1)
        with tap(self.workload.pid) as bridge, Client(bridge.port) as client:
            wait_for(lambda: len(client.ask(get={})["profile"]["threads"]) > 6, "six threads")
            self.assertIn("run_parked", bridge.profile().frames)

    def test_a_thread_for_each_request_of_5_ms_is_accounted_for_and_soon_has_stacks(self):
        with tap(self.workload.pid, "--rate", 100) as bridge:
            began, before = time.time(), cpu_ms(self.workload.pid)

            def mostly_sampled():
                profile = bridge.during(lambda: self.workload.cue("requests", 60))
                return profile.chain("run_job", "repeat", "outer") > 0.7 * 60 * 5
            wait_for(mostly_sampled, "the short threads to be sampled")
            used = cpu_ms(self.workload.pid) - before

            def accounted():
                profile = bridge.profile(**{"from": f"{began:.6f}"})
                return profile if profile.total > 0.9 * used else None
            self.assertAccounts(wait_for(accounted, f"all of {used:.0f} ms"), used)

    def test_short_threads_in_a_brief_recording_do_not_vanish(self):
        with Running("record", "--pid", self.workload.pid) as running:
            running.wait_for_tap(self.workload.pid)
            before = cpu_ms(self.workload.pid)
            self.workload.cue("requests", 160)
            used = cpu_ms(self.workload.pid) - before
            outcome = running.stop()
        in_ms = Stacks((stack, 10 * count) for stack, count in outcome.folded().weights.items())
        self.assertAccounts(in_ms, used)

    def check_later_threads_and_forks(self, bridge):
        self.assertGreater(bridge.during(lambda: self.workload.cue("split", 100)).under("hot"), 40)

        # A thread without an inherited event is sampled from when it has been noticed.
        self.workload.cue("park", 1, 1)
        wait_for(lambda: bridge.profile().chain("run_parked", "outer") > 20, "a later thread")
        worker = self.workload.cue("fork")
        bridge.wait_for_target(worker)
        profile = bridge.during(lambda: self.workload.cue("worker 0 split 100"), pid=worker)
        self.assertGreater(profile.under("hot"), 40, profile)

    def test_a_process_with_very_many_threads_is_followed(self):
        self.workload.cue("park", 1100)
        with tap(self.workload.pid) as bridge:
            self.check_later_threads_and_forks(bridge)

    def test_a_process_is_followed_when_descriptors_are_short(self):
        self.workload.cue("park", 130)
        with tap(self.workload.pid, preexec_fn=few_descriptors) as bridge:
            self.check_later_threads_and_forks(bridge)

    def test_records_lost_while_we_were_stopped_are_counted_and_the_target_is_unharmed(self):
        with tap(self.workload.pid, "--rate", 10000) as bridge, Client(bridge.port) as client:
            def lost_some(ms=iter((1000, 2000, 4000, 8000))):
                bridge.process.send_signal(signal.SIGSTOP)
                try:
                    self.workload.cue("split", next(ms))
                finally:
                    bridge.process.send_signal(signal.SIGCONT)
                # The kernel reports a loss with the next record that fits.
                bridge.profile()
                bridge.during(lambda: self.workload.cue("split", 50))
                return bridge.targets()[0]["losses"].get("lost_records")
            wait_for(lost_some, "a ring to overflow")

            profile = client.ask(get={})["profile"]
            self.assertGreater(profile["losses"]["lost_records"], 0)
            self.assertRegex(" ".join(profile["notes"]), "records were lost")
            after = bridge.during(lambda: self.workload.cue("split", 100))
            self.assertGreater(after.under("hot"), 40, after)

    def test_a_full_ring_marks_the_profiles_of_a_target_that_wrote_nothing_after_it(self):
        other = self.enterContext(Workload())
        with (tap(self.workload.pid, "--pid", other.pid, "--rate", 10000) as bridge,
              Client(bridge.port) as client):
            bridge.wait_for_target(other.pid)

            def marked(ms=iter((1000, 2000, 4000, 8000))):
                with frozen(bridge.process.pid):
                    self.workload.cue("split", next(ms))
                    gap = span_of(lambda: other.cue("split", 20))
                profile = client.ask(get={**gap, "pid": [other.pid]})["profile"]
                return profile["losses"].get("full_rings") and profile
            self.assertRegex(" ".join(wait_for(marked, "a full ring")["notes"]), "ring was full")

    def test_killing_us_leaves_the_target_running_and_ready_for_another_tap(self):
        with tap(self.workload.pid) as bridge:
            bridge.stop(signal.SIGKILL).expect(-signal.SIGKILL)
        with tap(self.workload.pid) as bridge:
            self.assertIn("hot", bridge.during(lambda: self.workload.cue("split", 50)).frames)
