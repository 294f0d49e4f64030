"""Recordings, and what else the bridge does for the page. No browser is needed."""

import gzip
import json
import struct
import sys
import time
from pathlib import Path

import diagnostics
from bridge import TOKEN, Bridge, Running, flametap
from browser_recordings import EPOCH, HEADER, MS, Target, block, recording
from case import Case, request, work
from client import Client
from harness import Service, get, wait_for
from wall_time import WALL, privileged

# Written by the first release that had the format. It must never be written anew.
FIRST_VERSION = Path(__file__).with_name("version-1.flametap")


class Viewing(Bridge):
    """`flametap view`, with the ways to ask of a bridge."""

    def __init__(self, path, *options):
        Running.__init__(self, "view", path, *options, env={"FLAMETAP_TOKEN": TOKEN})
        self.port = int(self.wait_for_output(r"^listening on http://127\.0\.0\.1:(\d+)/\n")[1])


def small():
    target = Target(1, {"service": "shop"}, {1: "worker"})
    for length in range(10, 110, 10):
        target.request("job", {}, [("main;work", length)])
    target.lose(3, 50)
    return target


class RoundTripTest(Case):
    def answers(self, bridge, queries):
        """Each profile by stack and thread, with all that is said of it."""
        with Client(bridge.port) as client:
            for query in queries:
                profile = client.ask(get=query)["profile"]
                rows = {(client.names(stack), tuple(profile["threads"][thread].values())):
                        (weight, samples) for stack, thread, weight, samples
                        in zip(*(profile[key] for key in ("stack", "thread", "weight", "samples")))}
                yield rows, [profile.get(key) for key in (
                    "kind", "start", "end", "transactions", "notes", "losses", "timeline")]

    def check(self, *options):
        service = self.enterContext(Service())
        live = self.enterContext(Bridge("--pid", service.pid, "--requests", *options))
        traces = [request(service, path) for path in (
            "/mixed?cpu=200&delay=30&sleep=30", "/call?ms=30", "/parallel?ms=60", "/status/200")]
        live.transaction(trace_id=traces[-1])
        with Client(live.port) as client:
            client.detach(client.attach(name="by hand", backdate="200ms", tags={"plan": "paid"}))
        alive = {"to": f"{time.time():.6f}"}
        service.stop()
        live.wait_for_output("history is served")

        path = self.folder() / "saved.flametap"
        path.write_bytes(live.answer("/v1/profile", format="flametap").body)
        saved = self.enterContext(Viewing(path))
        self.assertEqual(saved.transactions(in_order=1), live.transactions(in_order=1))

        history = live.targets()[0]["history"]
        start, end = (int(history[edge]) / 1e9 for edge in ("start", "end"))
        margin = (end - start) / 4
        middle = {"from": f"{start + margin:.3f}", "to": f"{end - margin:.3f}"}
        selections = [middle, {**middle, "step": "50ms"}, {**middle, "lines": True},
                      {**middle, "idle": True},
                      {**alive, "name": "GET /mixed", "focus": work("Compute")},
                      {**alive, "tags": {"plan": "paid"}},
                      *({"trace_id": trace} for trace in traces)]
        queries = [{**each, "kind": kind} for each in selections for kind in ("cpu", "wall")]
        for query, before, after in zip(queries, self.answers(live, queries),
                                        self.answers(saved, queries)):
            with self.subTest(query):
                self.assertEqual(after[1], before[1])
                self.assertEqual(after[0].keys(), before[0].keys())
                for row, (weight, samples) in before[0].items():
                    # Shares are rounded to nanoseconds at each step of the reading.
                    self.assertAlmostEqual(after[0][row][0], weight, delta=1000)
                    self.assertEqual(after[0][row][1], samples)
        self.assertGreater(saved.profile(trace_id=traces[0]).under(work("Compute")), 0)

    def test_the_runtimes_samples_answer_as_they_did_live(self):
        self.check("--sampler", "eventpipe")

    def test_the_samples_that_auto_picks_answer_as_they_did_live(self):
        self.check()

    @privileged
    def test_the_kernels_waits_answer_as_they_did_live(self):
        self.check("--sampler", "perf", *WALL)

    def test_record_keeps_requests(self):
        service = self.enterContext(Service())
        path = self.folder() / "run.flametap"
        # The second request of a connection begins when the first has ended.
        fetch = (f"import http.client as h; c = h.HTTPConnection('127.0.0.1', {service.port}); "
                 "[(c.request('GET', p), c.getresponse().read()) "
                 "for p in ('/burn/1?ms=300', '/ping')]")
        flametap("record", "--pid", service.pid, "--requests", "-o", path, "--while",
                 f'{sys.executable} -c "{fetch}"').expect(0)
        self.assertIn(work("Burn1"), flametap("convert", path).folded().frames)
        with Viewing(path) as saved:
            self.assertIn(work("Burn1"), saved.profile(name="GET /burn/{n}").frames)

    def test_a_nettrace_is_viewed_and_saved_as_it_is_converted(self):
        folder = self.folder()
        trace, saved = folder / "service.nettrace", folder / "service.flametap"
        with Service(tmpdir=folder) as service:
            def has_work():
                """On a crowded machine the runtime's sampler may hardly get a turn."""
                trace.write_bytes(diagnostics.capture(diagnostics.socket_of(service.pid, folder),
                                                      lambda: service.get("/burn/0?rounds=15")))
                return work("Burn0") in flametap("convert", trace, "--kind", "cpu").folded().frames
            service.get("/burn/0")
            wait_for(has_work, "a trace with a sample of the work")
        flametap("convert", trace, "-o", saved).expect(0)
        for kind in ("cpu", "wall"):
            whole = flametap("convert", trace, "--kind", kind, "--rate", 1000).folded()
            self.assertIn(work("Burn0"), whole.frames)
            for path in (trace, saved):
                with self.subTest(kind=kind, path=path.name), Viewing(path) as viewing:
                    self.assertEqual(viewing.profile(kind=kind).weights, whole.weights)
                    with Client(viewing.port) as client:
                        profile = client.ask(get={"kind": kind, "step": "10ms"})["profile"]
                    self.assertAlmostEqual(sum(profile["timeline"]["weight"]) / MS, whole.total,
                                           delta=1)


class FileTest(Case):
    def convert(self, contents):
        return flametap("convert", "-", stdin=contents)

    def test_a_recording_of_the_first_version_still_opens(self):
        with Viewing(FIRST_VERSION) as saved:
            found = saved.transaction(name="GET /mixed")
            self.assertEqual(found["tags"], {"http.method": "GET", "http.route": "/mixed"})
            profile = saved.profile(trace_id=found["trace_id"])
            self.assertEqual([profile.under(frame) for frame in (
                work("Compute"), "[awaiting]", work("Nap"))], [97, 100, 101])

    def test_it_survives_gzip_and_being_saved_again(self):
        path = self.folder() / "again.flametap"
        flametap("convert", "-", "-o", path, stdin=gzip.compress(recording(small()))).expect(0)
        outcome = flametap("convert", path)
        self.assertEqual(outcome.folded().weights, {("main", "work"): 550})
        self.assertIn("3 records were lost", outcome.stderr)

    def test_one_whose_records_span_years_is_saved_again(self):
        target = Target(1, {"service": "shop"}, {})
        years = 10 * 365 * 86_400_000
        for start in (years, 0):
            target.now = start
            target.run("main", 1, thread=1 + bool(start))
        target.now = years + 1
        path = self.folder() / "again.flametap"
        flametap("convert", "-", "-o", path, stdin=recording(target)).expect(0)
        self.assertEqual(flametap("convert", path).folded().total, 2)

    def test_unknown_fields_and_kinds_are_passed_over(self):
        later = block(b"\xfa\x07\x03new", records=[{"kind": "joules", "start": [1, 2]}])
        outcome = self.convert(b"".join([HEADER, *small().blocks(), later, block(end=True)]))
        self.assertEqual(outcome.folded().total, 550)
        self.assertIn("2 records are of a kind", outcome.stderr)

    def test_damage_is_named(self):
        whole = recording(small())
        start = whole[:-len(block(end=True))]
        row = {"kind": "cpu", "start": [EPOCH], "duration": [1], "weight": [1], "thread": [1],
               "stack": [1], "samples": [1], "state": [2]}
        senseless = [
            {"stacks": [{"sites": [99]}]}, {"sites": [{}]}, {"ticks": {"time": [EPOCH, 0]}},
            {"target": {"sampling": "ticks"}}, {"transactions": [{}]},
            {"transactions": [{"transaction": {"start": EPOCH, "slices": [{"duration": 5}]}}]},
            *({"records": [{**row, **wrong}]} for wrong in (
                {"stack": [9]}, {"duration": [0]}, {"weight": [2 ** 63]}, {"start": [-1]},
                {"thread": []}))]
        for contents, words in (
                (whole[:10], "cut short"), (whole[:200], "cut short"), (start, "cut short"),
                (whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "byte 12 has a wrong checksum"),
                (whole + b"\0", "more follows"),
                (whole[:8] + struct.pack("<I", 2) + whole[12:], "version 2.*later Flametap"),
                (HEADER + block(target={"sampling": "tarot"}), "later Flametap"),
                *((start + block(**fields), "makes no sense") for fields in senseless)):
            with self.subTest(words=words, size=len(contents)):
                self.assertRegex(self.convert(contents).complaint(), f"cannot read .*{words}")
        self.assertIn("cut short", flametap("view", "-", stdin=start).complaint())
        self.assertIn("give the file", flametap("view").complaint(2))


class QueryTest(Case):
    def view(self, target):
        path = self.folder() / "file.flametap"
        path.write_bytes(recording(target))
        return self.enterContext(Viewing(path))

    def test_a_timeline_has_weight_and_losses_by_time(self):
        with Client(self.view(small()).port) as client:
            self.assertEqual(client.ask(get={"step": "200ms"})["profile"]["timeline"], {
                "start": str(EPOCH), "step": 200 * MS, "weight": [200 * MS, 200 * MS, 150 * MS],
                "losses": [0, 0, 3],
                "paused": [], "sampled": [], "time": []})
            for query in ({"step": "1us"}, {"step": "1s", "focus": "main"},
                          {"percentile": 60, "max_percentile": 40}):
                self.assertEqual(client.receive(client.send(get=query))["error"]["code"], "invalid")

    def test_percentiles_bound_a_selection_from_both_sides(self):
        saved = self.view(small())
        for bounds, expected in (({"percentile": 40, "max_percentile": 60}, [60, 50]),
                                 ({"percentile": 50, "max_percentile": 50}, [60]),
                                 ({"max_percentile": 1}, [10])):
            self.assertEqual([each["duration"] / MS for each in saved.transactions(**bounds)],
                             expected)

    def test_max_stacks_cuts_the_lightest_short_and_focus_brings_them_back(self):
        target = Target(1, {"service": "shop"}, {})
        for i in range(50):
            target.run(f"main;serve;rare{i};leaf", 1)
        for i in range(3):
            target.run(f"main;serve;hot{i}", 100)
        saved = self.view(target)
        self.assertEqual(saved.profile(max_stacks=5).weights, {
            **{("main", "serve", f"hot{i}"): 100 for i in range(3)},
            ("main", "serve", "[other]"): 50})
        self.assertEqual(saved.profile(max_stacks=1).weights, {("[other]",): 350})
        self.assertEqual(saved.profile(max_stacks=5, focus="rare7").weights,
                         {("main", "serve", "rare7", "leaf"): 1})

    def test_the_page_is_compressed_for_those_who_accept_it(self):
        port = self.view(small()).port
        plain = get(port, "/main.js").body
        self.assertIn(b"new App()", plain)
        for accepted in ("gzip", "br, GZIP;q=0.5, zstd"):
            body = get(port, "/main.js", {"Accept-Encoding": accepted}).body
            self.assertEqual(gzip.decompress(body), plain)
        for accepted in ("gzip; q=0.0", "br, gzipped", ",;"):
            self.assertEqual(get(port, "/main.js", {"Accept-Encoding": accepted}).body, plain)

    def test_the_page_needs_no_token_and_only_the_token_gets_a_ticket(self):
        saved = self.view(small())
        for path, status in (("/", 200), ("/ui/flame.js", 200), ("/viewer.mk", 401),
                             ("/v1/hello", 401)):
            self.assertEqual(get(saved.port, path).status, status, path)

        ticket = json.loads(saved.answer("/v1/hello").body)["ticket"]
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
                   "Sec-WebSocket-Key": "dGhlIHRlc3RzJyBub25jZQ=="}
        for offered, origin, status in ((ticket, "", 101), (ticket[:-1], "", 401), ("", "", 401),
                                        (ticket, "http://other.example", 403)):
            headers = {**upgrade, "Sec-WebSocket-Protocol": f"flametap.v1, ticket.{offered}",
                       **({"Origin": origin} if origin else {})}
            self.assertEqual(get(saved.port, "/v1/stream", headers).status, status, offered)
        self.assertEqual(get(saved.port, "/v1/targets",
                             {"Authorization": f"Bearer {ticket}"}).status, 401)
