"""A target that stops or is replaced, a bridge without descriptors, and company on one target."""

import os
import re
import resource
import secrets
import signal
import subprocess
import time

from aides import frozen
from bridge import Bridge, flametap, span_of
from case import FAST, Case, request, tap, work
from client import Client
from harness import BINARY, TIMEOUT, Service, parse_greeting, read_line, wait_for
from jit_files import PerfMap
from workloads import NATIVE, Workload, installed

MS = 100
NO_DESCRIPTORS = r"descriptors|open files"


def burning(bridge, service, number):
    """Whether the bridge sees the service at work, by name. At 100 Hz one stall could take all
    the samples of a single stretch of wall time."""
    profile = bridge.during(lambda: service.get(f"/burn/{number}?ms={MS}&rounds=3"))
    return work(f"Burn{number}") in profile.frames


def matched_by_each_sampler(case, marker):
    """A .NET service, and a bridge for each sampler that has found it and sees it at work."""
    service = case.enterContext(Service(10, "--marker", marker))
    bridges = [case.enterContext(Bridge("--match", f"Service.dll --marker {marker}",
                                        "--sampler", sampler))
               for sampler in ("perf", "eventpipe")]
    for bridge in bridges:
        wait_for(lambda: burning(bridge, service, 0), "samples")
    return service, bridges


class StoppedTest(Case):
    def test_a_stopped_target_has_no_cpu_time_and_stays_stopped(self):
        with Workload() as workload, frozen(workload.pid), tap(workload.pid) as bridge:
            self.assertEqual(bridge.during(lambda: time.sleep(0.2)).total, 0)
            os.kill(workload.pid, signal.SIGCONT)
            self.assertIn("hot", bridge.during(lambda: workload.cue("split", MS)).frames)

    def test_dotnet_is_stopped_continued_and_restarted_under_each_sampler(self):
        marker = secrets.token_hex(16)
        first, bridges = matched_by_each_sampler(self, marker)
        with frozen(first.pid):
            for bridge in bridges:
                # Time that no sample caught is dated by when it is noticed, which may be only now.
                first_look = bridge.during(lambda: time.sleep(0.1), kind="cpu")
                self.assertLess(first_look.total - first_look.leaf("[unsampled]"), 30)
                wait_for(lambda: bridge.during(lambda: time.sleep(0.3), kind="cpu").total == 0,
                         "a stretch with no CPU time")
        for bridge in bridges:
            self.assertTrue(burning(bridge, first, 1))

        first.stop()
        second = self.enterContext(Service(10, "--marker", marker))
        for bridge in bridges:
            bridge.wait_for_tap(second.pid)
            wait_for(lambda: burning(bridge, second, 2), "samples of the second")
            self.assertNotIn(work("Burn2"), bridge.profile(pid=first.pid).frames)
            self.assertEqual({each["pid"]: each["state"] for each in bridge.targets()},
                             {first.pid: "ended", second.pid: "running"})
        with frozen(second.pid):
            for bridge in bridges:
                bridge.process.terminate()
            for bridge in bridges:
                bridge.wait().expect(0)
        second.get("/exit?code=3")
        self.assertEqual(second.process.wait(TIMEOUT), 3)


class ExecTest(Case):
    def test_dotnet_that_becomes_another_runtime_is_never_named_by_the_old_ones_code(self):
        service, bridges = matched_by_each_sampler(self, secrets.token_hex(16))
        with self.assertRaises(OSError):
            service.get("/exec")
        service.port = parse_greeting(read_line(service.process))[0]
        # The old runtime's socket is in the new one's way, so that has none.
        bridges[0].wait_for_output("its methods have no names")
        after = bridges[0].during(lambda: service.get(f"/burn/1?ms={MS}"))
        self.assertGreater(after.total, 0)
        self.assertEqual([frame for frame in after.frames if "Workload" in frame], [])
        for bridge, states in zip(bridges, (["ended", "running"], ["ended"])):
            wait_for(lambda: [each["state"] for each in bridge.targets()] == states, "the end")
            self.assertIn(work("Burn0"), bridge.profile().frames)
        service.get("/exit?code=3")
        self.assertEqual(service.process.wait(TIMEOUT), 3)


class DescriptorsTest(Case):
    def test_with_too_few_from_the_start_it_says_so_or_gives_a_true_profile(self):
        workload = self.enterContext(Workload())
        cues, answers = (f"/proc/{os.getpid()}/fd/{pipe.fileno()}"
                         for pipe in (workload.process.stdin, workload.process.stdout))
        for limit in range(5, 2000):
            outcome = flametap("record", "--pid", workload.pid, *FAST,
                               "--while", f"echo split 20 >{cues}; read answer <{answers}",
                               program=("prlimit", f"--nofile={limit}", BINARY))
            if outcome.status == 0 and not re.search(NO_DESCRIPTORS, outcome.stderr):
                break
            with self.subTest(limit):
                self.assertIn(outcome.status, (0, 1), outcome)
                self.assertRegex(outcome.stderr, NO_DESCRIPTORS)
        self.assertGreater(limit, 5)
        self.assertIn("hot", outcome.folded().frames)

    def test_what_happens_while_there_are_none_is_marked_and_then_it_recovers(self):
        with Workload() as workload, tap(workload.pid) as bridge, Client(bridge.port) as client:
            limits = resource.prlimit(bridge.process.pid, resource.RLIMIT_NOFILE)
            resource.prlimit(bridge.process.pid, resource.RLIMIT_NOFILE, (8, limits[1]))
            workload.send("exec", NATIVE)
            workload.expect_ready()
            perf_map = PerfMap(workload)
            perf_map.append(perf_map.line(0, "compiled"))
            during = client.ask(get=span_of(lambda: workload.cue("split", 3 * MS)))
            self.assertGreater(during["ms"].total, MS, during)
            self.assertIn("descriptor_shortages", during["profile"]["losses"])
            self.assertRegex(" ".join(during["profile"]["notes"]), NO_DESCRIPTORS)
            self.assertRegex(bridge.stderr, NO_DESCRIPTORS)

            resource.prlimit(bridge.process.pid, resource.RLIMIT_NOFILE, limits)
            wait_for(lambda: "hot" in bridge.during(lambda: workload.cue("split", MS)).frames,
                     "native names")
            wait_for(lambda: "compiled" in bridge.during(lambda: workload.cue("run 0", MS)).frames,
                     "the map's names")
            after = client.ask(get=span_of(lambda: workload.cue("split", MS)))
            self.assertNotIn("descriptor_shortages", after["profile"]["losses"])


class CompanyTest(Case):
    def test_two_bridges_each_see_all_and_one_outlives_the_other(self):
        with Workload() as workload, tap(workload.pid) as first, tap(workload.pid) as second:
            span = span_of(lambda: workload.cue("split", 8 * MS))
            for bridge in first, second:
                self.assertAccounts(bridge.profile(**span).through("outer"), 8 * MS)
            first.stop(signal.SIGKILL)
            self.assertSees(second, lambda: workload.cue("split", 2 * MS), 2 * MS)

    def test_two_bridges_and_dotnet_trace_share_a_service(self):
        trace = self.folder() / "beside.nettrace"
        service = self.enterContext(Service())
        bridges = [self.enterContext(Bridge("--pid", service.pid, "--sampler", sampler,
                                            "--requests")) for sampler in ("perf", "eventpipe")]
        tracer = self.enterContext(subprocess.Popen(
            [installed("dotnet-trace"), "collect", "--process-id", str(service.pid), "-o", trace],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL))
        self.addCleanup(tracer.kill)
        wait_for(lambda: trace.exists() and trace.stat().st_size > 0, "dotnet-trace to attach")

        def check(number):
            trace_id = request(service, f"/burn/{number}?ms=50&rounds=8")
            for bridge in bridges:
                frames = bridge.profile(trace_id=trace_id).frames
                self.assertEqual({frame for frame in frames if "Work.Burn" in frame},
                                 {work(f"Burn{number}")})
        check(0)
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(TIMEOUT), 0)
        self.assertIn(work("Burn0"), flametap("convert", trace).folded().frames)
        check(1)
        bridges.pop().stop().expect(0)
        # The runtime has now cleared its one filter for requests, but samples go on.
        self.assertTrue(burning(bridges[0], service, 2))
        service.get("/exit?code=3")
        self.assertEqual(service.process.wait(TIMEOUT), 3)
