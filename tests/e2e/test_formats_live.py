"""The formats, of live targets: odd names, lines, links to requests, and scrapers."""

import base64
import json
import struct
import time

import format_readers as readers
from bridge import TOKEN, flametap, span_of
from browser import Browser, Page
from case import FAST, Case, Cued, Tapped, overlapping, request, tap, work
from harness import Service, get
from jit_files import SLOT_SIZE, Jitdump
from sentry_rules import check_chunk, check_v1
from stacks import Stacks
from workloads import NATIVE, Workload

ODD = (b"a\"b'c;d\ne</script><script>window.ran=1</script>]]>&lt;\\N\\\"\xff\xef\xbf\xbf(x)\\")
CLEAN = "a\"b'c;d e</script><script>window.ran=1</script>]]>&lt;\\N\\\"\ufffd\uffff(x)\\"
IN_XML = CLEAN.replace("\uffff", "\ufffd")


class OddNamesTest(Cued):
    @classmethod
    def setUpClass(cls):
        cls.workload = cls.enterClassContext(Workload())
        cls.bridge = cls.enterClassContext(tap(cls.workload.pid, "--label", f"note={CLEAN}"))
        dump = Jitdump(cls.workload)
        dump.record(dump.LOAD, struct.pack("=2I4Q", dump.pid, dump.pid, dump.start, dump.start,
                                           SLOT_SIZE, 0) + ODD + b"\0" + bytes(SLOT_SIZE))
        dump.lines(1, "/app/script.toy", [7, 12])
        dump.load(1, "lined", slots=2)
        cls.span = span_of(lambda: [cls.workload.cue("run", slot, 40) for slot in range(3)])
        cls.count = cls.bridge.profile(**cls.span).under(CLEAN.replace(";", ":"))
        assert cls.count > 10, cls.bridge.profile(**cls.span)

    def fetch(self, format, **parameters):
        return self.bridge.answer("/v1/profile", format=format, rate=1000, title=CLEAN,
                                  **self.span, **parameters).body

    def saved(self, format, name, **parameters):
        path = self.folder() / name
        path.write_bytes(self.fetch(format, **parameters))
        return path

    def test_an_odd_name_is_one_frame_in_the_formats_for_programs(self):
        pprof = readers.pprof(self.saved("pprof", "a.pb.gz"), self.folder())
        self.assertEqual(pprof.stacks(note=CLEAN).under(CLEAN), self.count)
        for name, nanoseconds in (
                ("otlp", readers.otlp(self.fetch("otlp")).stacks(note=CLEAN)),
                ("speedscope", Stacks.from_speedscope(json.loads(self.fetch("speedscope"))))):
            self.assertAlmostEqual(nanoseconds.under(CLEAN) / 1e6, self.count, delta=1, msg=name)
        for kept in (check_v1(self.fetch("sentry", release=CLEAN)),
                     check_chunk(self.fetch("sentry-chunk", release=CLEAN))):
            self.assertIn(CLEAN, kept.stacks.frames)
            self.assertEqual(kept.document["release"], CLEAN)
        self.assertRegex(self.fetch("top").decode(), r"(?m)^ *\d.*\d  a\"b'c;d e</script>.*\\$")
        again = flametap("convert", self.saved("flametap", "a.flametap"), "--format", "speedscope")
        self.assertIn(CLEAN, Stacks.from_speedscope(json.loads(again.expect(0).stdout)).frames)

    def test_an_odd_name_is_one_frame_and_text_in_the_pictures(self):
        graph = readers.dot(self.fetch("dot"))
        self.assertEqual(graph.nodes[IN_XML][1], self.count)
        self.assertIn(IN_XML, graph.heading)
        with Browser() as browser, Page(browser) as page:
            self.assertEqual(readers.flame_graph(page, self.saved("svg", "a.svg")).under(IN_XML),
                             self.count)
            self.assertEqual(page.run("[window.ran, document.querySelectorAll('script').length]"),
                             [None, 1])
            self.assertEqual(page.problems(), [])

    def test_files_and_lines_are_fields_of_their_own(self):
        places = {("lined", "/app/script.toy", 7), ("lined", "/app/script.toy", 12)}
        self.assertLess(places, readers.otlp(self.fetch("otlp", lines="true")).places)
        self.assertLess(places, readers.pprof(self.saved("pprof", "a.pb.gz", lines="true"),
                                              self.folder()).places)
        frames = check_v1(self.fetch("sentry", lines="true")).document["profile"]["frames"]
        self.assertLess(places, {(frame["function"], frame.get("abs_path"), frame.get("lineno"))
                                 for frame in frames})
        self.assertLessEqual({("main", "native", True), ("lined", "script.toy", True)},
                             {(frame["function"], frame.get("module"), frame["in_app"])
                              for frame in frames})

    def test_go_tool_pprof_fetches_the_next_second_with_the_token_as_a_password(self):
        url = f"http://:{TOKEN}@127.0.0.1:{self.bridge.port}/debug/pprof/profile"
        began = time.time()
        scraped = readers.pprof(f"{url}?seconds=1", self.folder())
        self.assertGreater(time.time() - began, 1)
        self.assertEqual(scraped.types, ["samples/count", "cpu/nanoseconds"])
        self.assertNotIn(CLEAN, scraped.stacks().frames)
        earlier = readers.pprof(f"{url}?last=5m&rate=1000", self.folder())
        self.assertAlmostEqual(earlier.stacks().under(CLEAN), self.count, delta=1)

    def test_the_scrapers_route_refuses_what_is_wrong(self):
        def status(path, password):
            encoded = base64.b64encode(f":{password}".encode()).decode()
            return get(self.bridge.port, path, {"Authorization": f"Basic {encoded}"}).status
        self.assertEqual(get(self.bridge.port, "/debug/pprof/profile").status, 401)
        self.assertEqual(status("/debug/pprof/profile?last=1s", "wrong"), 401)
        self.assertEqual(status("/v1/profile", TOKEN), 401)
        for wrong in ("seconds=0", "seconds=soon", "seconds=3601", "seconds=1&last=1s"):
            self.assertEqual(status(f"/debug/pprof/profile?{wrong}", TOKEN), 400, wrong)
        self.assertEqual(self.bridge.get("/v1/profile", seconds=1).status, 400)


class Links:
    kind = "wall"

    def test_samples_of_overlapping_requests_carry_their_own_ids(self):
        overlapping(self.service, [f"/burn/{n}?ms=1" for n in range(4)])
        traces = []
        span = span_of(lambda: traces.extend(
            overlapping(self.service, [f"/burn/{n}?ms=25&rounds=20" for n in range(4)])))
        span["kind"] = self.kind
        # A query by time does not wait for a request whose last slices are flushed late.
        span_ids = [self.bridge.transaction(trace_id=trace)["span_id"] for trace in traces]
        profile = readers.otlp(self.bridge.answer("/v1/profile", format="otlp", **span).body)
        self.assertAlmostEqual(profile.stacks().total / 1e6, self.bridge.profile(**span).total,
                               delta=1)
        for n, trace in enumerate(traces):
            own = profile.stacks(trace_id=trace, span_id=span_ids[n])
            self.assertGreater(own.under(work(f"Burn{n}")), 0, own)
            self.assertGreater(own.under(work(f"Burn{n}")),
                               0.95 * profile.stacks().under(work(f"Burn{n}")))

    def test_a_request_is_a_sentry_profile_with_the_total_of_folded(self):
        # It burns wall time, which must outlast any wait of the runtime's sampler for a CPU.
        trace = self.request("/mixed?cpu=400&delay=40")
        kept = check_v1(self.bridge.answer("/v1/profile", trace_id=trace, format="sentry",
                                           rate=1000).body)
        self.assertEqual(len(kept.samples), self.bridge.profile(trace_id=trace).total)
        self.assertEqual(kept.document["platform"], "csharp")
        self.assertEqual([kept.document["transaction"][key] for key in ("name", "trace_id")],
                         ["GET /mixed", trace])
        self.assertEqual({frame["function"]: (frame.get("module"), frame["in_app"])
                          for frame in kept.document["profile"]["frames"]}[work("Compute")],
                         ("Service", True))


class LinksUnderEventPipeTest(Links, Tapped):
    options = ("--requests", "--rate", "500")


class LinksUnderPerfTest(Links, Tapped):
    sampler = "perf"
    options = ("--requests", *FAST)
    kind = "cpu"


class RecordQueryTest(Case):
    def test_record_picks_requests_by_name(self):
        service = self.enterContext(Service())
        running = self.start_recording("--pid", service.pid, "--requests", "--kind", "cpu", *FAST,
                                       "--name", "GET /burn/{n}")
        for path in ("/mixed?cpu=60", "/burn/1?ms=60", "/mixed?cpu=60"):
            request(service, path)
        profile = running.stop().folded()
        self.assertGreater(profile.under(work("Burn1")), 0, f"{running.stderr}{profile}")
        self.assertEqual(profile.under(work("Compute")), 0, profile)

    def test_record_picks_a_function_of_a_launched_command_by_its_label(self):
        def record(tag):
            return flametap("record", *FAST, "--label", "zone=a", "--tag", tag, "--focus", "hot",
                            "--", NATIVE, stdin=b"split 100\n")
        profile = record("zone:a").folded()
        self.assertGreater(profile.total, 0)
        self.assertEqual(profile.under("hot"), profile.total)
        self.assertEqual(record("zone:b").folded().total, 0)
