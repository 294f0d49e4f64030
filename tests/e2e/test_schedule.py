"""Schedules, coverage and demands, on live processes."""

import base64
import os
import re
import secrets
import shutil
import time
from pathlib import Path

from bridge import Bridge, flametap, span_of
from case import FAST, Case, Tapped, request, tap, work
from client import BINARY, Client
from harness import Service, wait_for
from jit_files import PerfMap
from sdk_kit import descriptors
from socket_client import PUSHING, SocketClient
from stacks import Stacks
from windows import (AT_ONCE, as_query, demand, eventpipe_threads, instants, is_sampling, range_of,
                     repeating, stints, wait_until_over)
from workloads import NATIVE, Workload

SECOND = 10**9


class InTurn:
    """One round of a schedule, on a service that computes and allocates all the time."""

    def test_no_sample_falls_outside_its_window_and_the_sampler_is_gone_in_the_rest(self):
        service = self.enterContext(Service())
        for path in "/burn/0?ms=1", "/allocate?mb=1":
            service.get(path)
        self.enterContext(repeating(lambda: (service.get("/burn/0?ms=20"),
                                             service.get("/allocate?mb=1")), 0.05))
        bridge = self.enterContext(Bridge("--pid", service.pid, "--sampler", self.sampler,
                                          "--schedule", "cpu:2s,alloc:2s,sleep:2s", *AT_ONCE))

        def rests_after_both():
            (target,) = bridge.targets()
            return (stints(target, "cpu") and stints(target, "alloc")
                    and not target["window"]["kinds"] and not is_sampling(target, "alloc")
                    and eventpipe_threads(service.pid) == 1 and target)
        wait_for(lambda: eventpipe_threads(service.pid) == self.threads_for_cpu, "the sampler")
        rest_ends = int(wait_for(rests_after_both, "a rest with no sampler")["window"]["until"])
        span = as_query(rest_ends - 6 * SECOND, rest_ends)
        taken = instants(bridge.answer("/v1/profile", format="flametap", **span).body)
        (target,) = bridge.targets()

        # A sampler stops a moment after its window, but always before the next one starts.
        starts = sorted(start for kind in ("cpu", "alloc") for start, _ in stints(target, kind))
        for kind, offset in (("cpu", 0), ("alloc", 2)):
            (start, end), = (each for each in stints(target, kind)
                             if rest_ends - 6.1 * SECOND < each[0] < rest_ends)
            self.assertGreaterEqual(start, rest_ends - (6.1 - offset) * SECOND, kind)
            following = min([each for each in starts if each > start] + [rest_ends])
            self.assertLessEqual(end, following, kind)
            samples = [each for each in taken[kind] if 0 < rest_ends - each < 6 * SECOND]
            self.assertGreater(len(samples), 5, kind)
            self.assertEqual([each for each in samples if not start <= each <= following], [], kind)
            self.assertEqual(bridge.profile(kind=kind, **as_query(end, rest_ends)).total, 0, kind)
            with Client(bridge.port) as client:
                profile = client.ask(get={"kind": kind, **span})["profile"]
            (covered,) = map(range_of, profile["coverage"]["ranges"])
            self.assertEqual(covered, (max(start, rest_ends - 6 * SECOND), end), kind)
            self.assertEqual(profile["coverage"]["sampled"], covered[1] - covered[0])
            self.assertIn(f"{kind} was sampled for", profile["notes"][0])
        self.assertIn(work("Burn0"), bridge.profile(**span).frames)
        self.assertEqual(target["losses"], {})


class InTurnUnderEventPipeTest(InTurn, Case):
    sampler = "eventpipe"
    threads_for_cpu = 3


class InTurnUnderPerfTest(InTurn, Case):
    sampler = "perf"
    threads_for_cpu = 1


class DotnetDemandTest(Tapped):
    runtime = 8
    subprotocol = BINARY
    options = ("--schedule", "sleep", "--requests")

    def tearDown(self):
        demand(self.bridge, duration="0s")
        wait_for(lambda: eventpipe_threads(self.service.pid) == 2, "only names and requests")
        # The bridge learns of the stop a little later, and until then a request counts as profiled.
        wait_until_over(self.bridge, "cpu")

    def test_a_request_in_a_rest_is_not_profiled(self):
        trace = self.request("/burn/1?ms=20")
        self.assertTrue(self.bridge.transaction(trace_id=trace)["not_profiled"])
        refusal = self.bridge.get("/v1/profile", trace_id=trace)
        self.assertEqual(refusal.status, 409)
        self.assertIn("not profiled", refusal.text)
        profile = self.connect().ask(get={"trace_id": trace})["profile"]
        self.assertEqual((profile["coverage"]["not_profiled"], profile["weight"]), (1, []))

    def test_a_method_that_was_compiled_in_a_rest_has_its_name_in_the_next_window(self):
        self.request("/burn/2?ms=1")
        self.connect().ask(demand={"kind": "cpu", "duration": "1m"})
        trace = self.request("/burn/2?ms=400")
        self.assertIn(work("Burn2"), self.bridge.profile(trace_id=trace).frames)
        self.assertFalse(self.bridge.transaction(trace_id=trace)["not_profiled"])
        self.assertEqual(self.bridge.get("/v1/profile", trace_id=trace, kind="alloc").status, 409)

    def test_joined_kinds_are_sampled_together(self):
        (target,) = demand(self.bridge, kind="cpu exception", duration="1m").json()
        self.assertEqual(target["window"]["kinds"], ["cpu", "exception"])
        trace = request(self.service, "/throw?times=5")
        wait_for(lambda: self.bridge.profile(trace_id=trace, kind="exception").total,
                 "its exceptions")
        self.assertTrue(is_sampling(self.bridge.targets()[0], "cpu"))


class NativeTest(Case):
    def setUp(self):
        self.workload = self.enterContext(Workload())

    def bridge(self, schedule, *options):
        return self.enterContext(tap(self.workload.pid, "--schedule", schedule, *options))

    def test_a_rest_takes_no_samples_and_still_follows_new_workers(self):
        bridge = self.bridge("sleep")
        worker = self.workload.cue("fork")
        resting = span_of(lambda: self.workload.cue("split", 50))
        self.assertEqual(bridge.profile(**resting).total, 0)
        bridge.wait_for_target(worker)
        self.assertEqual([each["samples"] for each in bridge.targets()], [0, 0])

        self.assertEqual(len(demand(bridge, kind="cpu", pid=worker).json()), 1)
        self.assertSees(bridge, lambda: self.workload.cue("worker", 0, "split", 200), 200,
                        pid=worker)
        self.assertLess(bridge.profile(pid=self.workload.pid).leaf("[unsampled]"), 40)

    def test_a_rest_leaves_no_event_on_the_target_and_what_changed_in_it_is_caught_up_with(self):
        bridge = self.bridge("sleep")

        def events():
            return list(descriptors(bridge.process.pid).values()).count("anon_inode:[perf_event]")
        other = shutil.copy(NATIVE, self.folder() / "other")
        for count, program in enumerate((NATIVE, other), 2):
            wait_until_over(bridge, "cpu")
            # Each ring has one, which is on the bridge itself.
            wait_for(lambda: events() <= os.cpu_count(), "the events to be closed")
            self.workload.send("exec", program)
            self.workload.expect_ready()
            demand(bridge, kind="cpu")
            # The exec is noticed by the end of a round, and what ran before that is not its own.
            wait_for(lambda: len(bridge.targets()) == count, "the new program")
            self.assertSees(bridge, lambda: self.workload.cue("thread", 200), 200)
            self.assertGreater(events(), os.cpu_count())
            self.assertEqual(len(bridge.targets()), count)
            demand(bridge, duration="0s")
        self.workload.stop()
        wait_for(lambda: all(each["state"] == "ended" for each in bridge.targets()), "its end")

    def test_a_program_that_began_in_a_rest_keeps_the_map_that_it_wrote_at_once(self):
        bridge = self.bridge("sleep")
        self.workload.send("exec", shutil.copy(NATIVE, self.folder() / "other"))
        self.workload.expect_ready()
        names = PerfMap(self.workload)
        names.append(names.line(0, "compiled early"))
        wait_for(lambda: len(bridge.targets()) == 2, "the new program")
        demand(bridge, kind="cpu")
        self.assertIn("compiled early",
                      bridge.during(lambda: self.workload.cue("run", 0, 60)).frames)

    def test_workers_that_match_in_a_rest_keep_step_with_their_parent(self):
        word = secrets.token_hex(8)
        workload = self.enterContext(Workload([NATIVE, word]))
        bridge = self.enterContext(Bridge("--match", f"native {word}", "--schedule",
                                          "cpu:12h,sleep:12h"))
        for _ in range(3):
            bridge.wait_for_target(workload.cue("fork"))
        ends = [int(each["window"]["until"]) / SECOND for each in bridge.targets()]
        self.assertAlmostEqual(min(ends), max(ends), delta=0.1)

    def test_a_thread_that_was_renamed_in_a_rest_has_its_new_name(self):
        script = 'echo ready; while read name; do printf $name >/proc/$$/comm; echo 0; done'
        shell = self.enterContext(Workload(["sh", "-c", script]))
        bridge = self.enterContext(tap(shell.pid, "--schedule", "sleep"))
        client = self.enterContext(Client(bridge.port))
        for name in ("first", "second"):
            wait_until_over(bridge, "cpu")
            shell.cue(name)
            demand(bridge, kind="wall")
            wait_for(lambda name=name: name in [
                each["name"] for each in client.ask(get={"kind": "wall"})["profile"]["threads"]],
                f"the name {name}")
            demand(bridge, duration="0s")

    def test_rings_have_room_for_wall_time_where_a_demand_or_a_rule_is_to_ask_for_it(self):
        def ring_sizes(*options):
            with Bridge("--pid", self.workload.pid, *options) as bridge:
                bridge.wait_for_tap(self.workload.pid)
                maps = Path(f"/proc/{bridge.process.pid}/maps").read_text()
            return {int(end, 16) - int(start, 16)
                    for start, end in re.findall(r"(?m)^(\w+)-(\w+) .*perf_event]$", maps)}
        config = self.folder() / "config"
        config.write_text("[service native]\nkind = wall\n")
        for_wall = ring_sizes("--kind", "wall")
        self.assertEqual(ring_sizes("--schedule", "sleep"), for_wall)
        self.assertEqual(ring_sizes("--config", config), for_wall)

    def test_a_demand_ends_by_itself_and_the_schedule_resumes(self):
        bridge = self.bridge("cpu")
        client = self.enterContext(Client(bridge.port))
        watch = client.send(watch_windows={"pid": self.workload.pid})
        self.assertEqual(client.receive(watch)["window"]["kinds"], ["cpu"])
        client.ask(demand={"kind": "wall", "duration": "1500ms"})
        demanded, resumed = client.receive(watch)["window"], client.receive(watch)["window"]
        self.assertEqual((demanded["kinds"], demanded["demanded"]), (["cpu", "wall"], True))
        self.assertEqual((resumed["kinds"], resumed["until"]), (["cpu"], "0"))

        wait_until_over(bridge, "wall")
        reply = client.ask(get={"kind": "wall"})
        ((start, end),) = stints(bridge.targets()[0], "wall")
        self.assertAlmostEqual(reply["ms"].total, (end - start) / 1e6, delta=1)
        self.assertEqual(len(stints(bridge.targets()[0], "cpu")), 1)

    def test_wall_time_adds_up_across_rests_in_answers_timelines_and_recordings(self):
        bridge = self.bridge("wall:300ms,sleep:200ms", *AT_ONCE)
        client = self.enterContext(Client(bridge.port))
        job = client.attach(thread=self.workload.pid, name="job")
        wait_for(lambda: len(stints(bridge.targets()[0], "wall")) > 3, "some windows")
        reply = client.detach(job)
        length, coverage = reply["transaction"]["duration"], reply["profile"]["coverage"]
        self.assertAlmostEqual(reply["ms"].total, length / 1e6, delta=1)
        self.assertAlmostEqual(reply["ms"].under("[not profiled]"),
                               (length - coverage["sampled"]) / 1e6, delta=1)
        self.assertBetween(0.01, coverage["sampled"] / length, 0.99)

        span = {"kind": "wall", **as_query(*range_of(reply["profile"]))}
        timeline = client.ask(get={"step": "50ms", **span})["profile"]["timeline"]
        self.assertEqual((sum(timeline["sampled"]), sum(timeline["time"])),
                         (coverage["sampled"], length))
        for weight, sampled in zip(timeline["weight"], timeline["sampled"], strict=True):
            self.assertAlmostEqual(weight, sampled, delta=1e6)

        saved = bridge.answer("/v1/profile", format="flametap", **span).body
        converted = flametap("convert", "-", "--kind", "wall", "--rate", 1000, stdin=saved)
        self.assertAlmostEqual(converted.folded().total, coverage["sampled"] / 1e6, delta=3)
        self.assertIn(f"wall was sampled for {100 * coverage['sampled'] / length:.0f}%",
                      converted.stderr)

    def test_each_target_begins_after_a_delay_of_its_own(self):
        other = self.enterContext(Workload())
        bridge = self.bridge("cpu:12h,sleep:12h", "--pid", other.pid)
        windows = [each["window"] for each in bridge.targets()]
        self.assertEqual([each["kinds"] for each in windows], [[], []])
        first, second = (int(each["until"]) / SECOND - time.time() for each in windows)
        self.assertLess(max(first, second), 24 * 3600)
        self.assertGreater(abs(first - second), 0.1)

    def test_record_follows_a_schedule_from_its_start(self):
        outcome = flametap("record", *FAST, "--schedule", "cpu:400ms,sleep:1h", "--duration", "2s",
                           "--", "sh", "-c", "while :; do sleep 0.05; done")
        self.assertGreater(outcome.folded().total, 0)
        self.assertRegex(outcome.stderr, r"cpu was sampled for \d\d?% of this time")

    def test_a_bad_demand_is_refused_with_its_reason(self):
        viewer = "a-token-that-can-only-read-profiles"
        bridge = self.enterContext(tap(self.workload.pid, env={"FLAMETAP_VIEWER_TOKEN": viewer}))
        for parameters, status, reason in [
                ({}, 400, "say what to sample"),
                ({"kind": "heap"}, 400, "heap"),
                ({"kind": "alloc"}, 400, "no target that matches has it"),
                ({"kind": "cpu", "duration": "11m"}, 400, "at most 600s"),
                ({"kind": "cpu", "last": "1s"}, 400, "last: a demand takes only"),
                ({"kind": "cpu", "tag": "service:none"}, 404, "no running process"),
                ({"kind": "wall", "token": viewer}, 403, "")]:
            with self.subTest(parameters):
                refusal = demand(bridge, **parameters)
                self.assertEqual(refusal.status, status, refusal)
                self.assertIn(reason, refusal.text)
        self.assertEqual(bridge.get("/v1/demand", kind="wall").status, 405)
        self.assertFalse(bridge.targets()[0]["window"]["demanded"])


class SocketTest(Case):
    def test_a_client_that_samples_itself_hears_of_windows_and_may_demand_one(self):
        path = self.folder() / "socket"
        with Bridge("--socket", path, "--schedule", "sleep"), SocketClient(path) as client:
            self.assertEqual(client.ask(hello=PUSHING)["welcome"]["window"]["kinds"], [])
            query = {"span_id": client.transact("resting", "first")}
            self.assertEqual(client.ask(export={"query": query})["error"]["code"], "not_profiled")

            (target,) = client.ask(demand={"kind": "wall"})["targets"]
            self.assertEqual(target["pid"], client.pid)
            query = {"span_id": client.transact("demanded", "second")}
            folded = base64.b64decode(client.ask(export={"query": query})["file"]["data"])
            self.assertIn("second", Stacks.from_folded(folded.decode()).frames)
            self.assertTrue(client.ask(watch_windows={})["window"]["demanded"])

    def test_a_worker_that_greets_in_a_rest_joins_its_parent(self):
        path = self.folder() / "socket"
        with tap(os.getpid(), "--socket", path, "--schedule", "cpu:12h,sleep:12h") as bridge, \
                SocketClient(path) as client:
            window = client.ask(hello={})["welcome"]["window"]
            (parent,) = bridge.targets(pid=os.getpid())
            self.assertAlmostEqual(int(window["until"]), int(parent["window"]["until"]),
                                   delta=SECOND / 10)


class RefusalTest(Case):
    def test_a_bad_schedule_is_refused_with_its_place_and_reason(self):
        for words, reason in [
                (("serve", "--schedule", "cpu:1m,heap:1m"), "entry 2, 'heap:1m' at column 8"),
                (("serve", "--schedule", "cpu", "--kind", "wall"), "both say what to sample"),
                (("serve", "--schedule-delay", "soon"), "or random"),
                (("record", "--schedule", "sleep"), "it samples nothing"),
                (("record", "--schedule", "cpu:1s,sleep:1s", "--kind", "alloc"),
                 "no window of alloc")]:
            with self.subTest(words):
                self.assertIn(reason, flametap(*words, "--", "true").complaint(2))
