"""Each format in its real reader, from recordings whose every sample is known."""

import itertools
import json
import os
import pty
import subprocess
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import format_readers as readers
from bridge import TOKEN, environment, flametap
from browser import Browser, Page
from browser_recordings import EPOCH, MS, Target, recording
from case import Case
from harness import BINARY, TIMEOUT
from sentry_rules import Refused, check_chunk, check_envelope, check_v1
from stacks import Stacks
from test_viewer_recordings import Viewing

ORDER = [("main;serve;price", 30), ("await database", 20), ("main;serve;render;render", 10)]


class Recorded(Case):
    @classmethod
    def setUpClass(cls):
        cls.here = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        shop = Target(41, {"service": "shop", "zone": "a", "service.version": "1.4"},
                      {1: "web", 2: "mailer"})
        shop.run("main;start", 7)
        cls.order = shop.request("GET /order", {"tenant": "acme"}, ORDER)
        cls.search = shop.request("GET /search", {"tenant": "zeta"}, [("main;serve;find", 123)])
        shop.run("System.Thread.Start;send", 14, thread=2)
        for thread in (3, 4, 5):
            shop.run("main;lone", 1, thread)
        jobs = Target(42, {"service": "jobs"}, {1: "worker"})
        jobs.run("main;resize", 46)
        cls.path = cls.save("two.flametap", shop, jobs)
        cls.whole = cls.folded()

    @classmethod
    def save(cls, name, *targets):
        (cls.here / name).write_bytes(recording(*targets))
        return cls.here / name

    @classmethod
    def folded(cls, *options):
        return flametap("convert", cls.path, *options).folded()

    def write(self, name, *options, source=None):
        flametap("convert", source or self.path, "-o", self.here / name, *options).expect(0)
        return self.here / name

    def pprof(self, *options):
        return readers.pprof(self.write("a.pb.gz", *options), self.here)

    def otlp(self, *options):
        return readers.otlp(self.write("a.otlp", *options).read_bytes())

    def chunks(self, *options, **source):
        path = self.write("a.sentry-chunk.json", *options, **source)
        return [check_chunk(line) for line in path.read_bytes().splitlines()]

    def sentry(self, *options, **source):
        return check_v1(self.write("a.sentry.json", *options, **source).read_bytes())


class FormatsTest(Recorded):
    def test_more_notes_than_a_header_holds_do_not_cost_the_profile(self):
        targets = [Target(pid, {"service": "shop"}, {1: "main"}, f"process {pid} {'x' * 200}")
                   for pid in range(1, 41)]
        for target in targets:
            target.run("main", 10)
        view = self.enterContext(Viewing(self.save("hints.flametap", *targets)))
        client = self.enterContext(closing(HTTPConnection("127.0.0.1", view.port, TIMEOUT)))
        client.request("GET", "/v1/profile?format=top",
                       headers={"Authorization": f"Bearer {TOKEN}"})
        response = client.getresponse()
        self.assertRegex(response.headers["Flametap-Notes"], r"x\|more notes are left out[^|]*$")
        self.assertEqual(response.read().count(b"x" * 200), 40)

    def test_an_answer_that_rounds_to_nothing_says_so(self):
        target = Target(1, {"service": "shop"}, {1: "main"})
        target.run("main", 2)
        view = self.enterContext(Viewing(self.save("brief.flametap", target)))
        client = self.enterContext(closing(HTTPConnection("127.0.0.1", view.port, TIMEOUT)))
        client.request("GET", "/v1/profile?rate=100", headers={"Authorization": f"Bearer {TOKEN}"})
        response = client.getresponse()
        self.assertEqual(response.read(), b"")
        self.assertIn("higher rate", response.headers["Flametap-Notes"])

    def test_pprof_has_the_counts_of_folded_at_any_rate(self):
        self.assertEqual(self.whole.total, 233)
        for rate in ((), ("--rate", 70)):
            with self.subTest(rate):
                profile = self.pprof(*rate)
                self.assertEqual(profile.types, ["samples/count", "cpu/nanoseconds"])
                self.assertEqual({stack: n for stack, n in profile.stacks().weights.items() if n},
                                 self.folded(*rate).weights)
                self.assertEqual(profile.stacks(1).total, 233 * MS)

    def test_otlp_has_the_time_of_folded(self):
        profile = self.otlp()
        self.assertEqual(profile.types, ["cpu/nanoseconds"])
        self.assertEqual(profile.stacks().weights,
                         {stack: count * MS for stack, count in self.whole.weights.items()})

    def test_samples_of_a_stretch_of_time_say_whose_they_are(self):
        for profile, names in ((self.pprof(), ("service", "pid", "thread", "thread_id")),
                               (self.otlp(), ("service.name", "process.pid", "thread.name",
                                              "thread.id"))):
            def total(**labels):
                return profile.stacks(-1, **labels).total / MS
            with self.subTest(names[0]):
                self.assertEqual(total(trace_id=self.order, tenant="acme", status="200",
                                       transaction="GET /order", zone="a"), 40)
                self.assertEqual(total(trace_id=self.search), total(tenant="zeta"))
                self.assertEqual(total(tenant="zeta"), 123)
                self.assertEqual(total(**dict(zip(names, ("shop", "41", "mailer", "2")))), 14)
                self.assertEqual(total(**dict(zip(names, ("jobs", "42", "worker", "1")))), 46)

    def test_awaiting_belongs_to_its_transaction(self):
        profile = self.pprof("--status", "2xx")
        self.assertEqual(profile.types[1], "wall/nanoseconds")
        self.assertEqual(profile.stacks(1, trace_id=self.order).total, 60 * MS)
        self.assertEqual(profile.stacks(1, tenant="acme").chain("[awaiting]", "database"), 20 * MS)

    def test_fewer_labels_merge_samples(self):
        for labels, keys in (("ids", {"trace_id"}), ("none", set())):
            profile = self.pprof("--labels", labels)
            self.assertEqual({key for sample in profile.samples for key in sample.labels}, keys)
            self.assertEqual(len(profile.samples), len(self.whole.weights))
            self.assertEqual(profile.stacks().weights, self.whole.weights)

    def test_dot_has_the_counts_of_folded_and_counts_recursion_once(self):
        graph = readers.dot(self.write("a.dot").read_bytes())
        self.assertEqual(graph.total, self.whole.total)
        self.assertEqual(graph.nodes, {
            name: (self.whole.where(lambda stack: stack[-1] == name).total, self.whole.under(name))
            for name in self.whole.frames})
        self.assertEqual(graph.edges, {
            call: (self.whole.chain(*call), False)
            for stack in self.whole.weights for call in itertools.pairwise(stack)})

    def test_a_pruned_dot_keeps_the_heaviest_and_says_so(self):
        graph = readers.dot(self.write("a.dot", "--nodes", 2).read_bytes())
        self.assertEqual(graph.edges, {("main", "find"): (123, True)})
        self.assertIn("8 functions", graph.heading)

    def test_top_has_the_total_of_folded(self):
        self.assertIn("233ms of cpu time, 233 samples", self.write("a.top").read_text())

    def test_an_empty_profile_is_a_valid_file_or_a_clear_refusal(self):
        nothing = ("--focus", "absent")
        self.assertEqual(self.pprof(*nothing).samples, [])
        self.assertEqual(self.otlp(*nothing).samples, [])
        self.assertEqual(readers.dot(self.write("a.dot", *nothing).read_bytes()).nodes, {})
        for name in ("sentry", "sentry-chunk"):
            self.assertIn("is empty",
                          flametap("convert", self.path, "--format", name, *nothing).complaint())

    def test_counted_events_keep_their_unit(self):
        source = self.here / "counts.folded"
        source.write_text("main;fault 7\n")
        for profile in (readers.pprof(self.write("a.pprof", "--rate", 9, source=source), self.here),
                        readers.otlp(self.write("a.otlp", source=source).read_bytes())):
            self.assertEqual(profile.types, ["samples/count"])
            self.assertEqual(profile.stacks().weights, {("main", "fault"): 7})
        self.assertIn("hold time", flametap("convert", source, "--format", "sentry").complaint())

    def test_bytes_are_not_sent_to_a_terminal(self):
        ends = pty.openpty()
        done = subprocess.run([BINARY, "convert", self.path, "--format", "pprof"], stdout=ends[1],
                              stderr=subprocess.PIPE, env=environment(), timeout=TIMEOUT)
        for end in ends:
            os.close(end)
        self.assertEqual(done.returncode, 2)
        self.assertIn(b"-o FILE", done.stderr)


class QueryOptionsTest(Recorded):
    def test_each_parameter_of_a_query_is_an_option(self):
        for options, total in ((("--focus", "serve"), 163), (("--pid", 42), 46),
                               (("--thread", 2, "--thread", 3), 15), (("--tag", "zone:a"), 187),
                               (("--tag", "tenant:acme"), 40), (("--name", "GET /search"), 123),
                               (("--trace-id", self.order), 60), (("--status", "5xx"), 0),
                               (("--min-duration", "100ms"), 123), (("--percentile", 60), 123),
                               (("--max-percentile", 40, "--kind", "cpu"), 40),
                               (("--last", "17ms"), 17), (("--to", f"{EPOCH // 10**9}.005"), 10),
                               (("--from", f"{EPOCH // 10**9}.190"), 17)):
            with self.subTest(options):
                self.assertEqual(self.folded("--rate", 1000, *options).total, total)

    def test_max_stacks_keeps_the_total(self):
        coarse = self.folded("--max-stacks", 4)
        self.assertEqual((len(coarse.weights), coarse.total), (4, 233))

    def test_a_wrong_option_is_named(self):
        for option, value in (("--trace-id", "12"), ("--focus", ""), ("--event-id", "0" * 32),
                              ("--labels", "some"), ("--nodes", 0), ("--release", "x" * 256)):
            with self.subTest(option):
                self.assertIn(option, flametap("convert", self.path, option, value).complaint(2))
        self.assertIn("not both",
                      flametap("convert", self.path, "--last", "1s", "--from", 5).complaint(2))
        self.assertIn("--requests",
                      flametap("record", "--name", "x", "--pid", 2**31 - 1).complaint(2))

    def test_what_the_file_lacks_is_a_failure(self):
        self.assertIn("pid 7", flametap("convert", self.path, "--pid", 7).complaint())
        self.assertIn("that id", flametap("convert", self.path, "--span-id", "1" * 16).complaint())

    def test_the_variable_for_a_live_target_is_not_one_for_a_file(self):
        self.assertEqual(flametap("convert", self.path, env={"FLAMETAP_PID": "7"}).folded().total,
                         233)


class SentryFormatsTest(Recorded):
    def test_a_transaction_keeps_its_order_and_takes_the_ids_that_it_is_given(self):
        kept = self.sentry("--trace-id", self.order, "--rate", 1000, "--environment", "test",
                           "--event-id", "A2669CD2-C7E0-47ED-8298-4AAF9666A6B6",
                           "--transaction-id", "1" * 32, "--thread-id", 77)
        self.assertEqual(kept.stacks.weights,
                         self.folded("--trace-id", self.order, "--rate", 1000).weights)
        document = kept.document
        self.assertEqual(document["transaction"], {
            "id": "1" * 32, "name": "GET /order", "trace_id": self.order, "active_thread_id": "77"})
        self.assertEqual([document[key] for key in ("event_id", "release", "environment")],
                         ["a2669cd2c7e047ed82984aaf9666a6b6", "shop@1.4", "test"])
        self.assertEqual(document["transaction_tags"], {"tenant": "acme"})
        self.assertEqual({sample["thread_id"] for sample in kept.samples}, {"77"})
        self.assertEqual([len(list(run)) for _, run in itertools.groupby(
            sample["stack_id"] for sample in kept.samples)], [30, 20, 10])

    def test_chunks_are_by_target_and_lose_no_lone_samples(self):
        shop, jobs = self.chunks()
        self.assertEqual((shop.stacks + jobs.stacks).weights, self.whole.weights)
        self.assertNotEqual(shop.document["profiler_id"], jobs.document["profiler_id"])
        self.assertEqual(shop.document["profile"]["thread_metadata"], {
            "1": {"name": "web"}, "2": {"name": "mailer"}, "0": {"name": "other threads"}})
        self.assertAlmostEqual(shop.samples[0]["timestamp"], EPOCH / 1e9, delta=0.002)

    def test_totals_hold_at_any_rate(self):
        for rate in (30, 170, 5000):
            with self.subTest(rate):
                total = self.folded("--rate", rate, "--pid", 41).total
                options = ("--rate", rate, "--pid", 41)
                for kept in (self.sentry(*options), *self.chunks(*options)):
                    self.assertEqual(len(kept.samples), total)
                    self.assertAlmostEqual(kept.seconds * rate, total, delta=0.01 * total)

    def test_sentry_shows_the_time_of_threads_that_pause_or_run_once_and_together(self):
        target = Target(1, {"service": "pool"}, {1: "main"})
        for _ in range(20):
            target.run("main;tick", 2)
            target.now += 1
        for thread in range(2, 12):
            target.run("main;once", 1, thread)
            target.now -= 1
        target.now += 1
        source = self.save("pool.flametap", target)
        first = self.sentry(source=source)
        for kept in (first, *self.chunks(source=source)):
            self.assertEqual(kept.stacks.weights, {("main", "tick"): 40, ("main", "once"): 10})
            self.assertAlmostEqual(kept.seconds, 0.05, delta=0.0001)
        self.assertEqual(len({sample["thread_id"] for sample in first.samples}), 11)

    def test_a_sample_begins_when_its_time_does(self):
        kept = self.sentry("--trace-id", self.order, "--rate", 100)
        self.assertEqual([int(sample["elapsed_since_start_ns"]) // MS for sample in kept.samples],
                         [0, 10, 20, 30, 40, 50])

    def test_samples_that_outlast_a_payload_are_all_in_it(self):
        target = Target(1, {"service": "pool"}, {1: "main"})
        for thread in range(1, 21):
            target.run("main;once", 5000, thread)
            target.now -= 5000
        target.now += 5000
        source = self.save("slow.flametap", target)
        for kept in (self.sentry("--rate", "1/5s", source=source),
                     *self.chunks("--rate", "1/5s", source=source)):
            self.assertEqual(len(kept.samples), 20)

    def test_a_lone_sample_keeps_its_time(self):
        self.assertEqual(self.chunks("--thread", 2, "--thread", 3)[0].stacks.under("lone"), 1)
        for kept, count in ((self.sentry("--thread", 3), 1), (self.chunks("--thread", 3)[0], 2)):
            self.assertEqual(kept.stacks.under("lone"), count)
            self.assertAlmostEqual(kept.seconds, 0.001, delta=0.00001)

    def test_transactions_of_two_targets_that_only_awaited_are_in_order(self):
        targets = [Target(pid, {"service": "proxy"}, {1: "main"}) for pid in (1, 2)]
        for target in targets:
            target.request("GET /", {}, [("await upstream", 20)])
        kept = self.sentry("--name", "GET /", "--rate", 1000, "--thread-id", 9,
                           source=self.save("waits.flametap", *targets))
        self.assertEqual([sample["thread_id"] for sample in kept.samples], ["9"] * 40)

    def test_a_gap_is_marked_idle(self):
        profile = self.chunks("--pid", 41, "--thread", 1)[0].document["profile"]
        self.assertEqual([round(1000 * (sample["timestamp"] - profile["samples"][0]["timestamp"]))
                          for sample in profile["samples"]
                          if not profile["stacks"][sample["stack_id"]]], [37, 190])

    def test_in_app_leaves_out_the_runtime_or_follows_prefixes(self):
        def own(*options):
            frames = self.sentry("--thread", 2, *options).document["profile"]["frames"]
            return [frame["function"] for frame in frames if frame["in_app"]]
        self.assertEqual(own(), ["send"])
        self.assertEqual(own("--in-app", "Shop., System.Thread"), ["System.Thread.Start"])

    def test_a_long_profile_is_split_into_chunks_or_cut_with_a_note(self):
        target = Target(1, {"service": "slow"}, {1: "main"})
        for _ in range(150):
            target.run("main;tick", 2)
            target.now += 998
        source = self.save("long.flametap", target)
        chunks = self.chunks(source=source)
        self.assertEqual([len(chunk.samples) for chunk in chunks], [120, 120, 60])
        self.assertEqual([len({chunk.document[key] for chunk in chunks})
                          for key in ("chunk_id", "profiler_id")], [3, 1])
        outcome = flametap("convert", source, "--format", "sentry").expect(0)
        self.assertEqual(len(check_v1(outcome.stdout).samples), 60)
        self.assertIn("240 samples after the first 30s", outcome.stderr)

    def test_the_checker_refuses_what_relay_does(self):
        first, chunk = self.sentry().document, self.chunks()[1].document
        late = {"thread_id": "1", "stack_id": 0, "elapsed_since_start_ns": "30000000001",
                "timestamp": EPOCH / 1e9 + 67}
        for check, document in ((check_v1, first), (check_chunk, chunk)):
            profile = document["profile"]
            for change in ({"version": 1}, {"release": ""},
                           {"profile": {**profile, "samples": profile["samples"][:1]}},
                           {"profile": {**profile, "samples": [*profile["samples"], late]}},
                           {"profile": {**profile, "frames": profile["frames"][:1]}}):
                self.assertRaises(Refused, check, json.dumps(document | change))
        for kind, document in (("profile", first), ("profile_chunk", chunk)):
            self.assertRaises(Refused, check_envelope,
                              f'{{}}\n{{"type":"{kind}"}}\n{json.dumps(document)}\n'.encode())


class PicturesTest(Recorded):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.page = cls.enterClassContext(Page(cls.enterClassContext(Browser())))

    def widths(self):
        return self.page.run("""Object.fromEntries([...document.querySelectorAll("#boxes > svg")]
            .filter(box => getComputedStyle(box).display != "none")
            .map(box => [box.firstChild.textContent.split("\\n")[0],
                         Math.round(100 * box.width.baseVal.value /
                                    box.parentNode.width.baseVal.value)]))""")

    def middle_of(self, name):
        return tuple(self.page.run(f"""(box => [box.x + box.width / 2, box.y + 8])(
            [...document.querySelectorAll("#boxes title")].find(title => title.textContent
                .startsWith("{name}\\n")).nextSibling.getBoundingClientRect())"""))

    def details(self):
        return self.page.run("document.getElementById('details').textContent")

    def test_the_flame_graph_has_the_counts_of_folded(self):
        self.assertEqual(readers.flame_graph(self.page, self.write("a.svg", "--rate", 70)).weights,
                         self.folded("--rate", 70).weights)

    def test_it_zooms_tells_and_searches(self):
        readers.flame_graph(self.page, self.write("b.svg"))
        before = self.widths()
        self.assertEqual((before["serve"], before["find"]), (70, 53))
        self.page.hover(self.middle_of("serve"))
        self.assertEqual(self.details(), "serve · 163ms (70%), 163 samples")
        self.page.click_at(self.middle_of("serve"))
        self.assertEqual(self.widths(), {"all": 100, "main": 100, "serve": 100, "find": 75,
                                         "price": 18, "render": 6})
        self.page.press("/")
        self.page.type("RENDER")
        self.assertEqual(self.details(), "6.1% of what is shown matches.")
        self.assertEqual(self.page.run("document.querySelectorAll('.match').length"), 2)
        self.page.press("Escape")
        self.assertEqual(self.widths(), before)
        self.assertEqual(self.page.problems(), [])

    def test_too_many_boxes_lose_the_narrowest_and_keep_the_total(self):
        target = Target(1, {"service": "wide"}, {1: "main"})
        target.run_each(f"main;part{n % 7};leaf{n}" for n in range(25000))
        target.run("main;part3;heavy", 50)
        source = self.save("wide.flametap", target)
        seen = readers.flame_graph(self.page, self.write("c.svg", "--nodes", 20, source=source))
        self.assertEqual((seen.total, seen.chain("main", "part3", "heavy")), (25050, 50))
        self.assertEqual(seen.under("part6"), 25000 // 7)
        self.assertIn("25000 narrowest boxes",
                      self.page.run("document.documentElement.textContent"))

    def test_speedscope_shows_the_totals_of_both_of_its_formats(self):
        self.assertEqual(readers.speedscope(self.page, self.write("a.folded")),
                         {name: str(self.whole.under(name)) for name in self.whole.frames})
        path = self.write("a.json", "--status", 200)
        expected = self.folded("--status", 200, "--rate", 1000)
        self.assertEqual(readers.speedscope(self.page, path),
                         {name: f"{expected.under(name)}.00ms" for name in expected.frames})
        self.assertEqual(Stacks.from_speedscope(json.loads(path.read_text())).total, 183 * MS)
