"""What each kind of sink delivers, as docs/sinks.md describes it."""

import socket

from backends import SENTRY_KEY, ArcLamp, Otlp, Pyroscope, Sentry, sink, status
from bridge import Bridge, flametap
from case import Case, request
from harness import Service, wait_for
from redis_server import RedisServer
from workloads import NATIVE, Workload

WHOLE_RUN = "1m"
SMALL_KB = {"sentry": 16, "pyroscope": 1, "otlp": 1}


class Delivery(Case):
    """One run feeds all the sinks, and is over before the tests look at what they got."""

    @classmethod
    def setUpClass(cls):
        enter = cls.enterClassContext
        cls.workload = enter(Workload())
        redis = enter(RedisServer())
        kinds = {"sentry": Sentry, "pyroscope": Pyroscope, "otlp": Otlp}
        cls.plain, cls.flushed, cls.small = (
            {name: enter(kind()) for name, kind in kinds.items()} for _ in range(3))
        cls.arclamp = enter(ArcLamp(redis)).subscribe()
        cls.thinned = enter(ArcLamp(redis, "thin")).subscribe()
        cls.focused, cls.wall, cls.stranger = (enter(Pyroscope()) for _ in range(3))
        sinks = [*sink(cls.arclamp),
                 *sink(cls.thinned, channel="thin", rate=50, entry="api.php", interval=WHOLE_RUN),
                 *sink(cls.focused, focus="cold", label="part:cold", tenant="team-a"),
                 *sink(cls.wall, kind="wall"), *sink(cls.stranger, tag="service:other")]
        for name in kinds:
            sinks += sink(cls.plain[name], kind="cpu")
            sinks += sink(cls.flushed[name], kind="cpu", interval=WHOLE_RUN)
            sinks += sink(cls.small[name], kind="cpu", interval=WHOLE_RUN,
                          max_size=f"{SMALL_KB[name]}KB")
        with Bridge("--pid", cls.workload.pid, "--rate", 1000, "--kind", "wall", "--service",
                    "shop", "--label", "k8s.pod=a b", *sinks,
                    env={"SENTRY_RELEASE": "1.4"}) as bridge:
            bridge.wait_for_tap(cls.workload.pid)
            cls.workload.cue("split", 500)
            cls.workload.report("parts")
            cls.workload.cue("step", 100, "libc")
            cls.truth = bridge.profile(kind="cpu").through("main")
            wait_for(lambda: cls.plain["pyroscope"].received, "a profile before the end")
            cls.early = [len(each.requests) for each in cls.flushed.values()]
            cls.status = status(bridge, cls.plain["pyroscope"])
            cls.log = bridge.stop().expect(0).stderr
        cls.arclamp.finish()
        cls.thinned.finish()

    def assertComplete(self, stacks, parts):
        """Each part rounds once. A part of Sentry's with one sample holds its two halves."""
        self.assertGreater(self.truth.total, 500)
        for frame in ("main", "hot", "cold"):
            self.assertAlmostEqual(stacks.under(frame), self.truth.under(frame), delta=parts + 1)
        self.assertGreater(stacks.chain("outer", "middle", "hot"), 0.9 * stacks.under("hot"))

    def test_each_backend_gets_what_the_folded_profile_holds(self):
        for name, backend in self.plain.items():
            with self.subTest(name):
                self.assertGreater(len(backend.received), 1)
                self.assertComplete(backend.stacks, len(backend.received))
        self.assertComplete(self.arclamp.stacks, len(self.plain["otlp"].received))

    def test_the_last_window_is_flushed_at_shutdown(self):
        self.assertEqual(self.early, [0, 0, 0])
        for name, backend in self.flushed.items():
            with self.subTest(name):
                self.assertComplete(backend.stacks, 1)

    def test_a_profile_is_cut_to_fit_and_loses_nothing(self):
        for name, backend in self.small.items():
            with self.subTest(name):
                limit = SMALL_KB[name] * 1024
                if self.flushed[name].received[0].size > limit:
                    self.assertGreater(len(backend.received), 1)
                self.assertAlmostEqual(backend.stacks.total, self.flushed[name].stacks.total,
                                       delta=len(backend.received))
                self.assertLessEqual(max(each.size for each in backend.received), limit)

    def test_each_sink_has_its_own_query(self):
        self.assertEqual(self.focused.stacks.total, self.focused.stacks.under("cold"))
        self.assertAlmostEqual(self.focused.stacks.total, self.truth.under("cold"),
                               delta=len(self.focused.received) + 1)
        self.assertEqual(self.wall.received[0].labels["__name__"], "wall")
        self.assertGreater(self.wall.stacks.leaf("[blocked]"), 50)
        self.assertEqual(self.stranger.requests, [])

    def test_each_sink_has_its_own_rate(self):
        self.assertAlmostEqual(self.thinned.stacks.total, self.arclamp.stacks.total / 20, delta=2)

    def test_pyroscope_series_are_named_by_the_target(self):
        self.assertLessEqual({"__name__": "process_cpu", "service_name": "shop", "k8s_pod": "a b",
                              "host": socket.gethostname(), "part": "cold"}.items(),
                             self.focused.received[0].labels.items())
        self.assertEqual(self.focused.requests[0].headers["X-Scope-OrgID"], "team-a")

    def test_otlp_resources_are_named_by_the_target(self):
        self.assertLessEqual({"service.name": "shop", "process.pid": self.workload.pid}.items(),
                             self.plain["otlp"].received[0].labels.items())

    def test_sentry_chunks_of_a_target_share_a_profiler_id(self):
        chunks = [each.labels for each in self.plain["sentry"].received]
        self.assertEqual({(chunk["profiler_id"], chunk["release"]) for chunk in chunks},
                         {(chunks[0]["profiler_id"], "1.4")})

    def test_arclamp_gets_wall_time_on_a_channel_of_its_own(self):
        self.assertEqual(self.arclamp.stacks.leaf("[blocked]"), 0)
        self.assertGreater(self.arclamp.wall.leaf("[blocked]"), 50)

    def test_arclamp_lines_begin_with_the_entry_point_or_else_the_service(self):
        self.assertEqual({stack[0] for stack in self.thinned.stacks.weights}, {"/api.php"})
        self.assertEqual({stack[0] for stack in self.arclamp.stacks.weights}, {"shop"})

    def test_a_sink_that_loses_nothing_says_nothing(self):
        self.assertNotIn("sink", self.log)
        self.assertEqual((self.status["dropped"]["parcels"], self.status["refused"]["parcels"],
                          self.status["gaps"], self.status["trouble"]), (0, 0, 0, ""))


class Windows(Case):
    def test_each_sample_of_processes_that_come_and_go_is_sent_once(self):
        in_windows, at_once = self.enterContext(Otlp()), self.enterContext(Otlp())
        flametap("serve", "--listen", "127.0.0.1:0", "--rate", 2000,
                 *sink(in_windows, interval="100ms"), *sink(at_once, interval=WHOLE_RUN), "--",
                 "sh", "-c", 'for _ in $(seq 30); do echo split 20 | "$0"; done', NATIVE).expect(0)
        self.assertGreater(at_once.stacks.under("outer"), 600)  # half of the work
        self.assertAlmostEqual(in_windows.stacks.under("outer"), at_once.stacks.under("outer"),
                               delta=0.01 * at_once.stacks.total)


class Requests(Case):
    def test_samples_carry_their_span_and_a_query_chooses_requests(self):
        service = self.enterContext(Service())
        pyroscope, otlp, chosen = (self.enterContext(kind()) for kind in (Pyroscope, Otlp, Otlp))
        with Bridge("--pid", service.pid, "--requests", "--rate", 1000, *sink(pyroscope),
                    *sink(otlp), *sink(chosen, name="GET /parts")) as bridge:
            bridge.wait_for_tap(service.pid)
            service.get("/nothing")
            span_id = bridge.transaction(trace_id=request(service, "/parts"))["span_id"]
            cpu, wall = (bridge.profile(span_id=span_id, kind=kind) for kind in ("cpu", "wall"))
        for backend, truth in ((pyroscope, cpu), (otlp, cpu), (chosen, wall)):
            parts = [each.by_span[span_id] for each in backend.received if span_id in each.by_span]
            self.assertAlmostEqual(sum(part.total for part in parts), truth.total,
                                   delta=0.1 * truth.total + 2)
        self.assertEqual({span for each in chosen.received for span in each.by_span}, {span_id})


class Usage(Case):
    def test_a_mistake_is_named_and_no_secret_is_repeated(self):
        site = "http://127.0.0.1:1"
        for text, words, *env in (
            (site, "KIND is one of sentry, pyroscope, otlp, arclamp"),
            ("pyroscope", "needs a URL"),
            ("sentry", "or set SENTRY_DSN"),
            ("sentry", "SENTRY_DSN: its URL must begin", {"SENTRY_DSN": "hunter2"}),
            ("otlp=127.0.0.1:1", "must begin with a scheme"),
            ("otlp=grpc://127.0.0.1:1", "must begin with https://HOST"),
            ("otlp=http://127.0.0.1:70000", "port from 1 to 65535"),
            (f"arclamp={site}", "redis://"),
            ("arclamp=redis://me:hunter2@127.0.0.1:1", "holds a password"),
            ("pyroscope=http://hunter2@127.0.0.1:1", "put credentials in FLAMETAP_PYROSCOPE_AUTH"),
            (f"sentry={site}/1", "FLAMETAP_SENTRY_AUTH must hold the key"),
            (f"sentry=http://{SENTRY_KEY}@127.0.0.1:1", "lacks the project"),
            (f"sentry=http://{SENTRY_KEY}@127.0.0.1:1/1?interval=2m", "at most"),
            (f"otlp={site}?token=hunter2", "token: a sink has no such parameter"),
            (f"otlp={site}?last=1s", "last: a sink has no such parameter"),
            (f"otlp={site}?credentials=hunter2", "an environment variable that is set"),
            (f"otlp={site}?rate=fast", "rate: "),
            (f"otlp={site}?kind=heap", "kind: "),
            (f"otlp={site}?name=", "name: it has no value"),
            (f"otlp={site}?name=100%", "%25"),
            (f"otlp={site}?interval=1ms", "at least 100ms"),
            (f"otlp={site}?interval=4m", "half of --history"),
            (f"otlp={site}?queue=1", "queue: "),
            (f"otlp={site}?flush=soon", "flush: "),
            (f"pyroscope={site}?patience=some", "patience: "),
            (f"otlp={site}?ca=/nowhere", "cannot read /nowhere"),
            (f"otlp={site}?ca={__file__}", "no use without https://"),
            (f"pyroscope={site}?tenant=a%0D%0AHost:b", "control character"),
            (f"otlp={site}", "must hold headers", {"OTEL_EXPORTER_OTLP_HEADERS": "hunter2"}),
            (f"pyroscope={site}", "control character", {"FLAMETAP_PYROSCOPE_AUTH": "hunter2\nA:b"}),
        ):
            with self.subTest(text):
                complaint = flametap("serve", "--listen", "127.0.0.1:0", "--sink", text,
                                     "--", "true",
                                     env={"SENTRY_DSN": None, **dict(*env)}).complaint(2)
                self.assertIn(words, complaint)
                self.assertNotRegex(complaint, f"hunter2|{SENTRY_KEY}")
