"""Workers, execs and restarts are followed, and nothing else is taken."""

import os
import secrets
import shutil
import signal
import time

from bridge import Bridge, Running, flametap
from case import FAST, Case, tap
from client import Client
from harness import TIMEOUT, wait_for
from stacks import Stacks
from workloads import NATIVE, Workload


class PoolTest(Case):
    def test_each_worker_old_or_new_is_a_target_and_all_are_one_service(self):
        server = self.enterContext(Workload())
        workers = [server.cue("fork")]
        bridge = self.enterContext(tap(server.pid, "--service", "pool", "--label", "zone=north"))
        bridge.wait_for_target(workers[0])
        workers.append(server.cue("fork"))
        bridge.wait_for_target(workers[1])
        server.cue("worker 1 split 200")
        server.cue("worker 0 step 200 templates")

        self.assertEqual({each["pid"] for each in bridge.targets(tag="zone:north")},
                         {server.pid, *workers})
        old, new = (bridge.profile(pid=worker) for worker in workers)
        self.assertEqual((old.under("outer"), new.under("call_templates")), (0, 0))
        self.assertGreater(new.chain("outer", "middle"), 80, new)
        pool = bridge.profile(tag="service:pool")
        self.assertGreater(min(pool.under("outer"), pool.under("call_templates")), 80, pool)
        self.assertLess(bridge.profile(pid=server.pid).total, 50)

    def test_a_child_that_runs_another_program_is_left_out(self):
        with Workload(["sh", "-c", '"$0"; true', NATIVE]) as shell, tap(shell.pid) as bridge:
            self.assertNotIn("hot", bridge.during(lambda: shell.cue("split", 100)).frames)
            self.assertEqual([each["pid"] for each in bridge.targets()], [shell.pid])

    def test_exec_is_followed_and_each_program_keeps_its_own_names(self):
        other = shutil.copy(NATIVE, self.folder() / "other")
        with Workload() as workload, tap(workload.pid) as bridge:
            workload.cue("step 100 templates")
            workload.send("exec", other)
            workload.expect_ready()
            workload.cue("split", 100)
            profile = bridge.profile()
            self.assertGreater(profile.under("call_templates"), 40, profile)
            self.assertGreater(profile.chain("outer", "middle"), 40, profile)
            self.assertIn("other", [each["service"] for each in bridge.targets()])


class MatchTest(Case):
    def setUp(self):
        self.marker = secrets.token_hex(16)
        self.match = ("--match", f"native {self.marker}$", *FAST)

    def start(self):
        return self.enterContext(Workload([NATIVE, self.marker]))

    def restart(self, workload, running):
        workload.stop()
        workload = self.start()
        running.wait_for_tap(workload.pid)
        return workload

    def test_serve_and_its_streams_carry_on_across_a_restart(self):
        first, bystander = self.start(), self.enterContext(Workload())
        with Bridge(*self.match) as bridge, Client(bridge.port) as client:
            bridge.wait_for_tap(first.pid)
            follow = client.subscribe(follow={"interval": "50ms"})
            first.cue("step 100 templates")
            bystander.cue("step 50 vdso")
            second = self.restart(first, bridge)
            second.cue("split", 100)

            streamed, deadline = Stacks(), time.monotonic() + TIMEOUT
            while streamed.under("outer") <= 40:
                self.assertLess(time.monotonic(), deadline, streamed)
                reply = client.receive(follow)
                self.assertFalse(reply["last"], reply)
                streamed += reply.get("ms", Stacks())
            for profile in (streamed, bridge.profile(tag="service:native")):
                self.assertGreater(profile.under("call_templates"), 40, profile)
                self.assertGreater(profile.under("outer"), 40, profile)
                self.assertNotIn("read_clock", profile.frames)
            self.assertEqual({each["pid"]: each["state"] for each in bridge.targets()},
                             {first.pid: "ended", second.pid: "running"})

    def test_a_recording_with_a_duration_carries_on_across_a_restart(self):
        first = self.start()
        with Running("record", *self.match, "--duration", "10m") as running:
            running.wait_for_tap(first.pid)
            # The duration starts after that line, and --while would hide what is tested here.
            first.cue("step 400 templates")
            self.restart(first, running).cue("split", 100)
            self.assertLessEqual({"call_templates", "outer"}, running.stop().folded().frames)


class RecordingTest(Case):
    def setUp(self):
        self.workload = self.enterContext(Workload())
        self.options = ("--pid", self.workload.pid, "--rate", 1000)
        self.record = ("record", *self.options)

    def test_while_profiles_a_warm_server_for_as_long_as_its_client_runs(self):
        self.workload.cue("step 50 templates")
        cues, answers = self.workload.process.stdin.fileno(), self.workload.process.stdout.fileno()
        mine = f"/proc/{os.getpid()}/fd"
        client = f"echo split 400 > {mine}/{cues}; read answer < {mine}/{answers}"
        profile = flametap(*self.record, "--while", client).folded()
        self.assertWorked(profile, 400)
        self.assertNotIn("call_templates", profile.frames)

    def test_it_ends_with_its_profile_when_the_target_exits(self):
        with Running(*self.record) as running:
            running.wait_for_tap(self.workload.pid)
            self.workload.cue("split", 400)
            self.workload.send("exit", 3)
            self.assertWorked(running.wait().folded(), 400)

    def test_delay_leaves_out_the_warm_up(self):
        started = time.monotonic()
        running = self.start_recording(*self.options, "--delay", "1s")
        begun = time.monotonic()
        self.workload.cue("step 30 templates")
        was_in_time = time.monotonic() < started + 1
        wait_for(lambda: time.monotonic() > begun + 1, "the delay to pass")
        self.workload.cue("split", 100)
        profile = running.stop(signal.SIGINT).folded()
        self.assertGreater(profile.under("outer"), 40, profile)
        self.assertFalse(was_in_time and "call_templates" in profile.frames, profile)

    def test_a_delay_that_outlasts_the_target_gives_no_samples(self):
        with Running(*self.record, "--delay", "10m") as running:
            running.wait_for_tap(self.workload.pid)
            self.workload.cue("split", 50)
            self.workload.stop()
            outcome = running.wait()
        self.assertIn(outcome.status, (0, 1))
        self.assertEqual(outcome.stdout, "")
