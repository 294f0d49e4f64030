"""Wall time from context switches: running, blocked and waiting for a CPU."""

import os
import secrets
from pathlib import Path

import workloads
from bridge import Bridge, flametap, span_of
from case import Case, tap
from client import Client
from harness import BINARY, Service, traceparent, wait_for
from wall_time import (BLOCKED, NO_PRIVILEGE, QUEUED, REQUESTS, WALL, PartsCase, Request,
                       cue_requests, privileged, running, unprivileged)
from workloads import JVM_FLAG, OPTIMISED, Workload

C_PARTS = ("compute", "nap", "take_lock")
DOTNET_PARTS = [f"Workload.Parts.{name}" for name in ("Compute", "Nap", "TakeLock")]


def notes(bridge, **parameters):
    with Client(bridge.port) as client:
        return " ".join(client.ask(get={"kind": "wall", **parameters})["profile"]["notes"])


def length(span):
    return 1000 * (float(span["to"]) - float(span["from"]))


def wait_until_asleep(pid):
    """Gives the ids of its threads."""
    def state(thread):
        return Path(f"/proc/{pid}/task/{thread}/stat").read_text().rpartition(")")[2].split()[0]
    threads = sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    wait_for(lambda: all(state(thread) == "S" for thread in threads), "every thread to sleep")
    return threads


def play(bridge, workload, *cue):
    """For each of a match's two threads: its profile, and its own wall and CPU time."""
    answer = []
    span = span_of(lambda: answer.extend(workload.report(*cue)))
    return [(bridge.profile(kind="wall", thread=thread, **span), wall / 1e6, cpu / 1e6)
            for thread, wall, cpu, _ in (answer[:4], answer[4:])]


def play_unbroken(bridge, workload, *cue):
    """What a thread did while a ring was full is not known, so such a match tells nothing."""
    def gaps():
        return bridge.targets()[0]["losses"].get("full_rings", 0)

    def match():
        before, sides = gaps(), play(bridge, workload, *cue)
        return gaps() == before and sides
    return wait_for(match, "a match in which no ring is full")


def dotnet_requests(bridge, service):
    service.get("/parts")
    traces = [secrets.token_hex(16) for _ in range(REQUESTS)]
    answers = [service.get("/parts", traceparent(trace)).json() for trace in traces]
    return [Request(bridge.profile(trace_id=trace), [ns / 1e6 for ns in took])
            for trace, took in zip(traces, answers)]


@privileged
class NativeTest(PartsCase):
    @classmethod
    def setUpClass(cls):
        cls.workload = cls.enterClassContext(Workload([OPTIMISED]))
        cls.bridge = cls.enterClassContext(tap(cls.workload.pid, *WALL))

    def test_each_part_of_a_request_is_under_its_function(self):
        self.assertParts(cue_requests(self.bridge, self.workload), *C_PARTS)

    def test_the_same_session_gives_cpu_time_without_the_waits(self):
        profile = self.bridge.during(lambda: [self.workload.report("parts") for _ in range(8)],
                                     kind="cpu")
        self.assertGreater(profile.under("compute"), 160, profile)
        self.assertLess(profile.under("nap"), 40, profile)
        self.assertFalse({BLOCKED, QUEUED} & profile.frames, profile)

    def test_two_threads_on_one_cpu_wait_for_it(self):
        sides = play_unbroken(self.bridge, self.workload, "compete", 300)
        for profile, wall, cpu in sides:
            self.assertBetween(0.9 * wall, profile.under("compete"), 1.1 * wall, profile)
            self.assertGreater(running(profile), 0.9 * cpu - 2, profile)
        both = (sides[0][0] + sides[1][0]).through("compete")
        self.assertGreater(both.leaf(QUEUED), 0.9 * 300, both)
        self.assertLess(both.leaf(BLOCKED), 0.05 * both.total, both)
        self.assertEqual([name for name in both.through(QUEUED).frames if "_[k]" in name], [])

        with Client(self.bridge.port) as client:
            client.ask(get={"kind": "wall"})
        kinds = {frame["name"]: frame["kind"] for frame in client.frames}
        self.assertEqual((kinds[BLOCKED], kinds[QUEUED]), ("blocked", "queued"))

    def test_totals_stay_right_at_100000_switches_a_second(self):
        with Workload([OPTIMISED]) as workload, tap(workload.pid, *WALL) as bridge:
            # Until it has seen the pace, it copies a stack at every switch and loses some.
            ((first, wall, _), _) = play(bridge, workload, "rally", 300, 20000)
            self.assertGreater(first.total, 0.9 * wall, first)
            sides = play_unbroken(bridge, workload, "rally", 500, 20000)
        for profile, wall, cpu in sides:
            self.assertGreater(profile.total, 0.9 * wall, profile)
            # Only some of the waits have stacks.
            self.assertBetween(1, profile.under("rally"), 1.1 * wall, profile)
            # The kernel charges a thread for the switches too, which may be most of this work.
            self.assertBetween(0.1 * cpu, running(profile), 1.5 * cpu + 0.1 * wall, profile)
        both = sides[0][0] + sides[1][0]
        self.assertLess(running(both), 1.1 * max(wall for _, wall, _ in sides), both)

    def test_record_shows_the_waits_of_a_launched_command(self):
        outcome = flametap("record", *WALL, "--", OPTIMISED, stdin=b"parts\n" * 3)
        self.assertGreater(outcome.folded().through("nap").leaf(BLOCKED), 135, outcome.stdout)

    def test_a_recording_is_converted_to_the_time_of_its_waits_and_not_their_number(self):
        saved = self.folder() / "saved.flametap"
        flametap("record", *WALL, "-o", saved, "--", OPTIMISED, stdin=b"parts\n" * 3).expect(0)
        outcome = flametap("convert", saved)
        self.assertGreater(outcome.folded().through("nap").leaf(BLOCKED), 135, outcome.stdout)


@privileged
class AsleepBeforeTest(Case):
    """Four threads of a pool, and two that wait for a lock, have slept since before we came."""

    @classmethod
    def setUpClass(cls):
        cls.workload = cls.enterClassContext(Workload([OPTIMISED]))
        cls.workload.cue("park", 4)
        cls.pool = set(wait_until_asleep(cls.workload.pid)) - {cls.workload.pid}
        cls.workload.cue("jam", 2)
        wait_until_asleep(cls.workload.pid)
        cls.bridge = cls.enterClassContext(tap(cls.workload.pid, *WALL))
        cls.span = span_of(lambda: cls.workload.report("parts"))
        cls.ms = length(cls.span)

    def assertThreads(self, count, function, **parameters):
        profile = self.bridge.profile(kind="wall", **self.span, **parameters)
        self.assertAlmostEqual(profile.through(function).leaf(BLOCKED), count * self.ms,
                               delta=0.05 * self.ms * count, msg=profile)

    def test_an_idle_pool_is_hidden_and_a_note_says_so(self):
        self.assertThreads(0, "run_parked")
        self.assertRegex(notes(self.bridge, **self.span), r"\b4 .*idle|idle.* 4\b")

    def test_it_has_its_stacks_when_it_is_asked_for(self):
        self.assertThreads(4, "run_parked", idle="true")
        self.assertThreads(1, "run_parked", thread=min(self.pool))

    def test_record_takes_an_option_for_it(self):
        record = ("record", *WALL, "--pid", self.workload.pid, "--duration", "200ms")
        self.assertNotIn("run_parked", flametap(*record).folded().frames)
        self.assertIn("run_parked", flametap(*record, "--idle").folded().frames)

    def test_threads_that_wait_for_a_lock_are_not_idle(self):
        self.assertThreads(2, "run_jammed")


@privileged
class OtherRuntimesTest(PartsCase):
    def test_the_parts_of_a_python_request(self):
        with Workload(workloads.python("-X", "perf")) as workload, \
                tap(workload.pid, *WALL) as bridge:
            requests = cue_requests(bridge, workload)
        self.assertParts(requests, "compute (app.py)", "nap (app.py)", "Contest.take_lock (app.py)")
        self.assertMedian(45, lambda r: r.profile.chain("timed (app.py)", "nap (app.py)",
                                                        "time_sleep"), 500, requests)

    def test_the_parts_of_a_jvm_request(self):
        with Workload(workloads.java_parts(JVM_FLAG)) as workload, \
                tap(workload.pid, *WALL) as bridge:
            self.assertParts(cue_requests(bridge, workload),
                             *(f"workload.Parts.{name}" for name in ("compute", "nap", "takeLock")))


class InDotnet:
    @classmethod
    def setUpClass(cls):
        cls.service = cls.enterClassContext(Service(cls.runtime))
        cls.bridge = cls.enterClassContext(tap(cls.service.pid, "--requests", "--rate", 1000))

    @privileged
    def test_a_request_has_its_three_parts_and_its_await(self):
        requests = dotnet_requests(self.bridge, self.service)
        self.assertParts(requests, *DOTNET_PARTS)
        self.assertMedian(10, lambda r: r.profile.under("[awaiting]"), 500, requests)
        self.assertMedian(0, lambda r: r.profile.under("[truncated]"), 3, requests)

    def test_a_method_entered_by_on_stack_replacement_is_once_under_its_caller(self):
        caller, loop = "Workload.Replacement.Caller", "Workload.Replacement.Loop"
        profile = self.bridge.during(lambda: self.service.get("/replacement?ms=300"), kind="cpu")
        right = profile.where(lambda stack: stack.count(loop) == 1).chain(caller, loop)
        self.assertGreater(right, max(150, 0.95 * profile.under(loop)), profile)


class InDotnet10Test(InDotnet, PartsCase):
    runtime = 10


class InDotnet8Test(InDotnet, PartsCase):
    runtime = 8


@unprivileged
class UnprivilegedTest(PartsCase):
    PROGRAM = [*NO_PRIVILEGE, BINARY]

    def start(self):
        workload = self.enterContext(Workload([*NO_PRIVILEGE, OPTIMISED]))
        return workload, self.enterContext(tap(workload.pid, *WALL, program=self.PROGRAM))

    def test_durations_stay_exact_and_a_note_says_what_is_missing(self):
        workload, bridge = self.start()
        requests = cue_requests(bridge, workload)
        self.assertMedian(27, lambda r: running(r.profile), 60, requests)
        self.assertMedian(55, lambda r: r.profile.leaf(BLOCKED), 1000, requests)
        span = span_of(lambda: workload.cue("naps", 100))
        self.assertAlmostEqual(bridge.profile(kind="wall", **span).total, length(span), delta=3)
        self.assertRegex(notes(bridge), "CAP_PERFMON|root")

    def test_a_long_wait_gets_its_stack(self):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if scope.exists() and int(scope.read_text()):
            self.skipTest("ptrace_scope keeps users from reading their own processes")
        workload, bridge = self.start()
        workload.cue("park", 1)
        wait_for(lambda: bridge.profile(kind="wall", idle="true", last="100ms")
                 .through("run_parked").leaf(BLOCKED) > 90, "the stack of the parked thread")

    def test_dotnet_lends_the_stacks_of_its_own_sampler(self):
        with Service(launcher=NO_PRIVILEGE) as service, \
                Bridge("--pid", service.pid, "--requests", *WALL, program=self.PROGRAM) as bridge:
            bridge.wait_for_output("with the perf sampler")
            requests = dotnet_requests(bridge, service)
        # That sampler is uneven, so it shares out the blocked time only roughly.
        self.assertMedian(15, lambda r: r.profile.through(DOTNET_PARTS[1]).leaf(BLOCKED), 500,
                          requests)
