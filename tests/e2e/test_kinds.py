"""Allocations, waits for locks, exceptions and pauses, against what the runtime itself counted."""

import json
import secrets
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import format_readers
from bridge import Bridge, Running, environment, flametap, span_of
from case import Case, Tapped
from harness import TIMEOUT, Service, service_command, traceparent, wait_for
from stacks import Stacks
from workloads import Workload

MUCH, LITTLE, REFUSE, LOSE, WAIT, COLLECT = (f"Workload.Events.{name}" for name in (
    "Much", "Little", "Refuse", "Lose", "WaitForLock", "CollectAll"))
REFUSAL = "System.InvalidOperationException"
LOSS = "System.Collections.Generic.KeyNotFoundException"
PAUSE = "[GC pause]"
HOLD_NS = 100e6
KINDS = ("alloc", "contention", "exception")


class Truths(Case):
    """Each takes a profile, and what the workload said of itself."""

    def assertNear(self, value, truth, share, message=""):
        self.assertBetween((1 - share) * truth, value, (1 + share) * truth, message)

    def assertAllocated(self, profile, much, little, whole):
        self.assertNear(much / little, 3, 0.1)
        self.assertNear(profile.chain(MUCH, "System.Byte[]")
                        / profile.chain(LITTLE, "System.Char[]"), much / little, 0.1, profile)
        self.assertNear(profile.total, whole, 0.15, profile)

    def assertThrown(self, profile, refused, lost):
        self.assertEqual((profile.chain(REFUSE, REFUSAL), profile.chain(LOSE, LOSS), profile.total),
                         (refused, lost, refused + lost), profile)

    def assertWaited(self, profile, times, waited):
        """Its own figure also has the spinning before each wait, and any stall around one."""
        self.assertBetween(0.9 * times * HOLD_NS, profile.leaf(WAIT), 1.1 * waited, profile)


class Live:
    options = ("--requests", "--schedule", "wall+alloc+contention+exception:1h",
               "--schedule-delay", "0s")

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        wait_for(lambda: cls.bridge.during(lambda: cls.service.get("/throw?times=1"),
                                           kind="exception").total, "the first exception")

    def wait_for_events(self):
        """They come in order, on a stream whose flush an answer awaits for only 150 ms."""
        span = span_of(lambda: self.service.get("/throw?times=1"))
        wait_for(lambda: self.bridge.profile(kind="exception", **span).total, "an exception")

    def traced(self, path):
        """The request's trace id, and its answer."""
        trace = secrets.token_hex(16)
        answer = self.service.get(path, traceparent(trace)).json()
        self.wait_for_events()
        self.bridge.transaction(trace_id=trace)
        return trace, answer

    def test_two_sites_that_allocate_three_to_one(self):
        # Objects of 60 KB would get a third too much if each tick of .NET 8 kept its own amount.
        for size in (128, 60000):
            with self.subTest(size=size):
                trace, truth = self.traced(f"/allocate?mb=1500&size={size}")
                self.assertAllocated(self.bridge.profile(trace_id=trace, kind="alloc"), *truth)

    def test_overlapping_requests_each_have_exactly_their_own_exceptions(self):
        with ThreadPoolExecutor(3) as pool:
            answers = list(pool.map(self.traced, (f"/throw?times={n}" for n in (100, 150, 200))))
        for trace, truth in answers:
            self.assertThrown(self.bridge.profile(trace_id=trace, kind="exception"), *truth)

    def test_waits_for_a_lock(self):
        trace, truth = self.traced("/contend?times=3")
        self.assertWaited(self.bridge.profile(trace_id=trace, kind="contention"), 3, *truth)

    def test_a_pause_is_in_the_request_that_it_held_up_and_on_the_timeline(self):
        trace, (paused,) = self.traced("/collect?times=4")
        found = self.bridge.transaction(trace_id=trace)
        profile = self.bridge.profile(trace_id=trace)
        # Collections that the request did not ask for come on top.
        self.assertGreater(profile.leaf(PAUSE), 0.9 * paused / 1e6, profile)
        self.assertBetween(found["duration"] / 1e6 - 2, profile.total,
                           found["duration"] / 1e6 * 1.1 + 2, profile)

        start = int(found["start"]) / 1e9
        timeline = self.connect().ask(get={
            "from": f"{start:.6f}", "to": f"{start + found['duration'] / 1e9:.6f}",
            "step": "10ms", "kind": "cpu"})["profile"]["timeline"]
        self.assertNear(sum(map(int, timeline["paused"])) / 1e6, profile.leaf(PAUSE), 0.1)

    def test_a_client_learns_the_kinds_and_gets_each_in_its_unit(self):
        self.assertEqual(self.bridge.targets()[0]["kinds"], ["cpu", "wall", *KINDS])
        trace, truth = self.traced("/throw?times=5")
        client = self.connect()
        profiles = [client.ask(get={"trace_id": trace, "kind": kind})["profile"] for kind in KINDS]
        self.assertEqual([each["unit"] for each in profiles], ["bytes", "nanoseconds", "count"])
        self.assertEqual(sum(map(int, profiles[-1]["weight"])), sum(truth))
        self.assertEqual({frame["kind"] for frame in client.frames if frame["name"] == REFUSAL},
                         {"type"})

    def test_a_recording_gives_what_the_bridge_gave(self):
        traces = []
        time = span_of(lambda: traces.extend(self.traced(path)[0] for path in (
            "/allocate?mb=50", "/contend?times=1", "/throw?times=5", "/collect?times=1")))
        path = self.folder() / "all.flametap"
        path.write_bytes(self.bridge.answer("/v1/profile", format="flametap", **time).body)
        self.assertNotIn(b"a secret", path.read_bytes())
        for trace, kind in zip(traces, (*KINDS, "wall"), strict=True):
            live = self.bridge.profile(trace_id=trace, kind=kind)
            saved = flametap("convert", path, "--trace-id", trace, "--kind", kind,
                             "--rate", "1000").folded()
            if kind == "wall":
                self.assertAlmostEqual(saved.leaf(PAUSE), live.leaf(PAUSE), delta=5)
                self.assertGreater(saved.leaf(PAUSE), 0)
            else:
                self.assertEqual(saved.weights, live.weights)
                self.assertGreater(saved.total, 0)


class LiveOn10(Live, Tapped, Truths):
    sampler = "perf"


class LiveOn8(Live, Tapped, Truths):
    runtime = 8


class Recorded(Truths):
    def test_record_takes_one_kind_and_convert_finds_it_again(self):
        path = self.folder() / "thrown.flametap"
        service = self.enterContext(Service())
        record = self.start_recording("--pid", service.pid, "--kind", "exception",
                                      "--output", path)
        truth = service.get("/throw?times=50").json()
        record.stop().expect(0)
        self.assertThrown(flametap("convert", path).folded(), *truth)

    def test_a_kind_that_is_not_sampled_says_so(self):
        with Service() as service, Bridge("--pid", service.pid) as bridge:
            bridge.wait_for_tap(service.pid)
            time = span_of(lambda: service.get("/throw"))
            self.assertIn("not profiled",
                          bridge.answer("/v1/profile", kind="exception", format="top", **time).text)


class Saved:
    """A trace that the runtime wrote itself, with its sampler's samples among the events."""

    @classmethod
    def setUpClass(cls):
        cls.trace = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "events.nettrace")
        cls.truth = json.loads(subprocess.run(
            service_command(cls.runtime, "events"), check=True, stdout=subprocess.PIPE,
            timeout=TIMEOUT, env=environment({
                "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(cls.trace),
                "DOTNET_EventPipeConfig": "Microsoft-Windows-DotNETRuntime:8000000c001:5,"
                                          "Microsoft-DotNETCore-SampleProfiler:0:5"})).stdout)

    def convert(self, kind, *arguments, source=None):
        return flametap("convert", source or self.trace, "--kind", kind, *arguments)

    def written(self, kind, name):
        path = self.folder() / name
        self.convert(kind, "--output", path).expect(0)
        return path

    def test_each_kind_is_what_the_runtime_counted(self):
        self.assertAllocated(self.convert("alloc").folded().through("Workload.Events.Allocate"),
                             *self.truth["allocate"])
        self.assertThrown(self.convert("exception").folded(), *self.truth["throw"])
        self.assertWaited(self.convert("contention").folded(), 5, *self.truth["contend"])

    def test_a_recording_of_it_has_every_kind(self):
        recording = self.written("wall", "all.flametap")
        for kind in (*KINDS, "wall"):
            self.assertEqual(self.convert(kind, source=recording).folded().weights,
                             self.convert(kind).folded().weights, kind)


class SavedOn8(Saved, Truths):
    runtime = 8


class SavedOn10(Saved, Truths):
    runtime = 10

    def test_formats_agree_on_each_stack_and_name_the_unit(self):
        for kind, measure, unit in (("alloc", "alloc_space/bytes", "bytes"),
                                    ("contention", "delay/nanoseconds", "nanoseconds"),
                                    ("exception", "exceptions/count", "none")):
            with self.subTest(kind):
                folded = self.convert(kind).folded().weights
                pprof = self.written(kind, "out.pb.gz")
                for read in (format_readers.pprof(pprof, self.folder()),
                             format_readers.otlp(self.written(kind, "out.otlp").read_bytes())):
                    self.assertEqual((read.types, read.stacks().weights), ([measure], folded))
                self.assertEqual(self.convert(kind, source=pprof).folded().weights, folded)

                document = json.loads(self.written(kind, "out.json").read_text())
                self.assertEqual({each["unit"] for each in document["profiles"]}, {unit})
                self.assertEqual(Stacks.from_speedscope(document).weights, folded)

    def test_formats_for_people_count_exceptions(self):
        refused, lost = self.truth["throw"]
        top = self.convert("exception", "--format", "top").expect(0).stdout
        self.assertRegex(top, rf"75\.0% +{refused} +75\.0% +{refused} +{refused}  {REFUSE}\n")
        self.assertRegex(top, rf"TYPE\n 75\.0% +{refused}  {REFUSAL}\n 25\.0% +{lost}  {LOSS}\n")
        for name in ("svg", "dot"):
            picture = self.convert("exception", "--format", name).expect(0).stdout
            self.assertIn(f"{refused + lost} exceptions", picture)
            self.assertIn(REFUSAL, picture)

    def test_the_formats_of_sentry_refuse_them(self):
        for kind in KINDS:
            for name in ("sentry", "sentry-chunk"):
                self.assertIn(f"not the kind {kind}; use pprof",
                              self.convert(kind, "--format", name).complaint())

    def test_a_file_without_a_kind_says_so(self):
        old = Path(__file__).with_name("version-1.flametap")
        outcome = self.convert("alloc", source=old)
        self.assertEqual(outcome.folded().total, 0)
        self.assertIn("no events of this kind", outcome.stderr)


class OtherRuntimeTest(Case):
    def test_it_is_said_at_once_that_only_dotnet_has_them(self):
        with (Workload() as workload,
              Running("record", "--pid", workload.pid, "--kind", "alloc") as record):
            record.wait_for_output("other kinds need .NET")
            self.assertEqual(record.stop().folded().total, 0)
