"""Sinks whose backends are down, slow, overloaded or not who they claim to be."""

import base64
import os
import re

from backend_server import Answer
from backends import SENTRY_KEY, ArcLamp, Otlp, Pyroscope, Sentry, sink, status
from bridge import Bridge, flametap
from case import Case
from certificates import Authority
from harness import BUILT, wait_for
from redis_server import RedisServer, hold_port
from workloads import Workload

FATES = ("sent", "queued", "dropped", "refused")


class Outage(Case):
    """Every backend but one fails during the work, and is back before the end."""

    @classmethod
    def setUpClass(cls):
        enter = cls.enterClassContext
        workload = enter(Workload())
        cls.healthy = enter(Pyroscope())
        cls.down = [enter(kind(started=False)) for kind in (Sentry, Pyroscope, Otlp)]
        cls.cramped = enter(Pyroscope(started=False))
        cls.slow = enter(Otlp())
        cls.slow.awake.clear()
        cls.busy, cls.broken = ({kind: enter(kind()) for kind in (Sentry, Pyroscope, Otlp)}
                                for _ in range(2))
        for kind in cls.busy:
            cls.busy[kind].failure = Answer(429, {"Retry-After": "1"})
            cls.broken[kind].failure = Answer(500, body=b"disk\nfull")
        cls.unavailable = enter(Otlp())
        cls.unavailable.failure = Answer(503)
        failing = [*cls.busy.values(), *cls.broken.values(), cls.unavailable]
        redis = enter(RedisServer())
        cls.arclamp = enter(ArcLamp(redis))
        redis.kill()

        cls.all = [cls.healthy, *cls.down, cls.slow, *failing, cls.arclamp]
        sinks = [word for backend in cls.all for word in sink(backend, kind="cpu")]
        cls.all.append(cls.cramped)
        with Bridge("--pid", workload.pid, "--rate", 1000, *sinks,
                    *sink(cls.cramped, queue="1KB", interval="100ms")) as bridge:
            bridge.wait_for_tap(workload.pid)
            workload.cue("split", 900)
            wait_for(lambda: bridge.profile().under("outer") > 800
                     or not workload.cue("split", 100), "enough samples")
            cls.truth = bridge.profile().under("outer")
            wait_for(lambda: cls.healthy.stacks.under("outer") >= cls.truth - len(
                cls.healthy.received), "the healthy backend to get everything")
            wait_for(lambda: all(each.requests for each in failing), "each to fail")
            cls.during = {backend: status(bridge, backend) for backend in cls.all}

            redis.start()
            wait_for(lambda: "nobody subscribes" in status(bridge, cls.arclamp)["trouble"],
                     "the sink to wait for Arc Lamp")
            cls.arclamp.subscribe()
            for backend in (*cls.down, cls.cramped):
                backend.start()
            for backend in failing:
                backend.failure = None
            cls.slow.awake.set()
            wait_for(lambda: not any(status(bridge, each)["queued"]["parcels"] for each in cls.all),
                     "every queue to be empty")
            cls.after = {backend: status(bridge, backend) for backend in cls.all}
            cls.log = bridge.stop().expect(0).stderr
        cls.arclamp.finish()

    def assertAccounted(self, backend, **lost_parcels):
        """What did not arrive is counted, under the given fate alone."""
        counts = self.after[backend]
        whole = self.healthy.stacks.total
        rounding = sum(counts[fate]["parcels"] for fate in FATES) + len(self.healthy.received)
        self.assertGreater(whole, 800)
        self.assertAlmostEqual(backend.stacks.total + counts["dropped"]["samples"] +
                               counts["refused"]["samples"], whole, delta=rounding)
        self.assertAlmostEqual(backend.stacks.total, counts["sent"]["samples"], delta=rounding)
        for fate in ("dropped", "refused"):
            self.assertIn(counts[fate]["parcels"], lost_parcels.get(fate, [0]), counts)
        self.assertEqual((counts["trouble"], counts["gaps"]), ("", 0))

    def test_no_failing_backend_holds_up_a_query_or_another_sink(self):
        for backend in self.all[1:]:
            self.assertEqual(self.during[backend]["sent"]["parcels"], 0)
        self.assertGreater(self.during[self.slow]["queued"]["parcels"], 1)

    def test_all_arrives_at_a_backend_that_was_down_or_slow(self):
        for backend in (*self.down, self.slow, self.unavailable, self.arclamp):
            with self.subTest(backend.sink):
                self.assertAccounted(backend)

    def test_profiles_arrive_in_order(self):
        times = [each.labels["ms"] for each in self.down[1].received]
        self.assertEqual(times, sorted(times))

    def test_a_full_queue_drops_its_oldest_and_counts_them(self):
        self.assertAccounted(self.cramped, dropped=range(1, 1000))
        self.assertLessEqual(self.during[self.cramped]["queued_bytes"], 2048)
        self.assertGreater(self.cramped.received[0].labels["ms"],
                           self.healthy.received[0].labels["ms"])
        self.assertRegex(self.log, rf":{self.cramped.port}: its queue is full")
        dropped = self.after[self.cramped]["dropped"]["samples"]
        self.assertRegex(self.log, rf":{self.cramped.port}: \d+ samples were sent, {dropped} drop")

    def test_nothing_is_sent_until_retry_after(self):
        for backend in self.busy.values():
            for refused, following in zip(backend.requests, backend.requests[1:]):
                if refused.status == 429:
                    self.assertGreaterEqual(following.time - refused.time, 1)

    def test_429_costs_only_what_sentry_forbids_sending_again(self):
        self.assertAccounted(self.busy[Pyroscope])
        self.assertAccounted(self.busy[Otlp])
        refusals = sum(each.status == 429 for each in self.busy[Sentry].requests)
        self.assertAccounted(self.busy[Sentry], refused=[refusals])

    def test_500_costs_one_profile_where_it_may_not_be_sent_again(self):
        self.assertAccounted(self.broken[Pyroscope])
        for kind in (Sentry, Otlp):
            self.assertAccounted(self.broken[kind], refused=[1])
            first, *later = (each.body for each in self.broken[kind].requests)
            self.assertNotIn(first, later)
        self.assertIn(b'"reason":"send_error"', self.broken[Sentry].requests[1].body)

    def test_the_log_tells_of_an_outage_once_and_of_its_end(self):
        lines = re.findall(rf":{self.broken[Pyroscope].port}: (.*)", self.log)
        self.assertEqual(lines, ["it answered 500: disk full; its profiles wait in the queue",
                                 "it takes profiles again"])


class Answers(Case):
    def run_until(self, condition, *arguments, **options):
        """A bridge with a target that gives a profile in every window, once `condition` holds."""
        workload = self.enterContext(Workload())
        workload.cue("park", 1, 5)
        bridge = self.enterContext(Bridge("--pid", workload.pid, "--rate", 1000, *arguments,
                                          **options))
        wait_for(lambda: condition(bridge), "the sinks to be answered")
        return bridge

    def test_sentry_pauses_only_for_limits_on_profiles(self):
        limited, everything, others = (self.enterContext(Sentry()) for _ in range(3))
        for backend, limits in ((limited, "0:error:key, 3600.5:span;profile_chunk:organization"),
                                (everything, "3600::key"),
                                (others, "3600:error;profile_chunk_ui:key, nonsense")):
            backend.success = Answer(200, {"x-sentry-rate-limits": limits})
        bridge = self.run_until(
            lambda bridge: len(others.requests) > 2 and all(
                status(bridge, each)["queued"]["parcels"] > 1 and each.requests
                for each in (limited, everything)),
            *sink(limited), *sink(everything), *sink(others))
        self.assertRegex(bridge.stop().expect(0).stderr,
                         rf":{limited.port}/relay/42: \d+ samples were sent, [1-9]\d* dropped")
        self.assertEqual((len(limited.requests), len(everything.requests)), (1, 1))

    def test_a_refusal_is_counted_and_explained(self):
        elsewhere = self.enterContext(Otlp())
        protobuf = {"Content-Type": "application/x-protobuf"}
        reasons = {}
        for kind, answer, reason in (
            (Otlp, Answer(400, protobuf, b"\x12\x03bad"), "400: bad"),
            (Otlp, Answer(200, protobuf, b"\x0a\x07\x08\x01\x12\x03old"), "200: old"),
            (Otlp, Answer(404), "service.profilesSupport"),
            (Otlp, Answer(307, {"Location": elsewhere.site}), "a redirect"),
            (Pyroscope, Answer(400, body=b"\xff\x1b[2J" * 100000), "400: \ufffd\ufffd[2J"),
            (Sentry, Answer(413), "max_size"),
        ):
            backend = self.enterContext(kind())
            backend.failure = answer
            reasons[backend] = reason
        redis = self.enterContext(RedisServer())
        arclamp = self.enterContext(ArcLamp(redis, "half-wall")).subscribe()
        reasons[arclamp] = "nobody subscribes to half;"
        bridge = self.run_until(
            lambda bridge: all(status(bridge, each)["refused"]["parcels"] > 1 for each in reasons),
            *[word for backend in reasons for word in (
                sink(backend, channel="half") if backend is arclamp else sink(backend))])
        for backend, reason in reasons.items():
            counts = status(bridge, backend)
            self.assertIn(reason, counts["trouble"])
            self.assertEqual((counts["retries"], counts["sent"]["parcels"]), (0, 0))
        self.assertEqual(elsewhere.requests, [])
        self.assertIn("waits are not followed", bridge.stderr)

    def test_pyroscope_gives_up_on_a_profile_only_after_500s_in_a_row(self):
        poisoned, restarted = (self.enterContext(Pyroscope()) for _ in range(2))
        poisoned.failure = Answer(500)
        restarted.script = [Answer(500), Answer(503), Answer(500)]
        bridge = self.run_until(
            lambda bridge: status(bridge, poisoned)["refused"]["parcels"] and restarted.received,
            *sink(poisoned, patience="1ms"), *sink(restarted, patience="1ms"))
        poisoned.failure = None
        wait_for(lambda: poisoned.received, "the profiles behind it")
        first, *later = (each.body for each in poisoned.requests)
        self.assertEqual((later[0], later.count(first)), (first, 1))
        self.assertEqual(status(bridge, restarted)["refused"]["parcels"], 0)

    def test_a_proxy_is_used_for_all_but_loopback(self):
        proxy, local = self.enterContext(Otlp()), self.enterContext(Otlp())
        proxy.failure = Answer(502)
        remote = f"http://ip6-localhost:{local.port}"
        self.run_until(lambda _: proxy.requests and local.requests, *sink(local),
                       "--sink", f"otlp={remote}?interval=200ms",
                       env={"http_proxy": proxy.site, "no_proxy": None, "NO_PROXY": None})
        self.assertEqual({each.path for each in proxy.requests},
                         {f"{remote}/v1development/profiles"})

    def test_tls_is_verified(self):
        folder = self.folder()
        ours, theirs = Authority(folder), Authority(folder, "other")
        good = ours.issue("IP:127.0.0.1")
        trusted = [self.enterContext(kind(good)) for kind in (Sentry, Pyroscope, Otlp)]
        forged, misnamed, unknown = (self.enterContext(Pyroscope(certificate)) for certificate in (
            theirs.issue("IP:127.0.0.1"), ours.issue("DNS:other.example"), good))
        holder = self.enterContext(hold_port())
        port = holder.getsockname()[1]
        redis = self.enterContext(RedisServer("--tls-port", port, "--tls-cert-file", good[0],
                                              "--tls-key-file", good[1], "--tls-auth-clients", "no",
                                              password="hunter2"))
        arclamp = self.enterContext(ArcLamp(redis)).subscribe()
        arclamp.sink = f"arclamp=rediss://127.0.0.1:{port}"
        self.run_until(
            lambda bridge: all(each.stacks.total for each in (*trusted, arclamp)) and all(
                "certificate" in status(bridge, each)["trouble"]
                for each in (forged, misnamed, unknown)),
            *[word for backend in (*trusted, forged, misnamed, arclamp)
              for word in sink(backend, ca=ours.path)], *sink(unknown),
            env={"FLAMETAP_REDIS_PASSWORD": "hunter2\n"})
        self.assertFalse(any(each.reached.is_set() for each in (forged, misnamed, unknown)))

    def test_credentials_reach_the_backend_and_nothing_else(self):
        backends = basic, bearer, otlp, sentry = [
            self.enterContext(kind()) for kind in (Pyroscope, Pyroscope, Otlp, Sentry)]
        encoded = base64.b64encode(b"me:hunter2").decode()
        for backend, echo in zip(backends, (encoded, "glc_hunter2", "hunter2=", SENTRY_KEY)):
            backend.failure = Answer(400, body=f"cannot use {echo}".encode())
        variables = {"FLAMETAP_PYROSCOPE_AUTH": "me:hunter2", "FLAMETAP_B_AUTH": "glc_hunter2\r\n",
                     "FLAMETAP_C_AUTH": "api-key = hunter2%3D, X-Team=a",
                     "SENTRY_DSN": sentry.sink.partition("=")[2] + "\n"}
        with Bridge(*sink(basic), *sink(bearer, credentials="FLAMETAP_B_AUTH"),
                    *sink(otlp, credentials="FLAMETAP_C_AUTH"),
                    "--sink", "sentry?interval=200ms", "--rate", 1000, "--", "sh", "-c",
                    "env | grep ^FLAMETAP_; while :; do :; done", env=variables) as bridge:
            wait_for(lambda: all(status(bridge, each)["trouble"] for each in backends), "refusals")
            told = bridge.answer("/v1/sinks").text
            outcome = bridge.stop()
        self.assertEqual([basic.requests[0].headers["Authorization"],
                          bearer.requests[0].headers["Authorization"],
                          otlp.requests[0].headers["api-key"], otlp.requests[0].headers["X-Team"]],
                         [f"Basic {encoded}", "Bearer glc_hunter2", "hunter2=", "a"])
        self.assertIn(SENTRY_KEY, sentry.requests[0].headers["X-Sentry-Auth"])
        self.assertNotRegex(told + outcome.stdout + outcome.stderr,
                            f"hunter2|{encoded}|{SENTRY_KEY}")

    def test_a_launched_command_inherits_no_variable_that_credentials_names(self):
        pyroscope, otlp = self.enterContext(Pyroscope()), self.enterContext(Otlp())
        redis = self.enterContext(RedisServer())
        withheld = {"SHOP_KEY": "hunter2", "STREAM_KEY": "hunter2"}
        inherited = {"SHOP": "a", "SHOP_KEYS": "b", "OTEL_EXPORTER_OTLP_HEADERS": "team=c"}
        seen = flametap("serve", "--listen", "127.0.0.1:0", *sink(otlp),
                        *sink(pyroscope, credentials="SHOP_KEY"), "--sink",
                        f"fleet={redis.url}?credentials=STREAM_KEY&flush=100ms",
                        "--", "env", env={**withheld, **inherited}).expect(0).stdout.splitlines()
        for name, value in {**withheld, **inherited}.items():
            self.assertEqual(f"{name}={value}" in seen, name in inherited, name)


class Shutdown(Case):
    def test_a_backend_or_a_resolver_that_hangs_does_not_keep_the_bridge(self):
        workload = self.enterContext(Workload())
        healthy, hung, nameless = (self.enterContext(Otlp()) for _ in range(3))
        # libcurl knows localhost itself without asking.
        nameless.site = nameless.site.replace("127.0.0.1", "ip6-localhost")
        hung.awake.clear()
        unresolved = self.enterContext(ArcLamp(self.enterContext(RedisServer())))
        unresolved.sink = unresolved.sink.replace("127.0.0.1", "localhost")
        # The address sanitizer would insist on being the first library.
        variables = {"LD_PRELOAD": str((BUILT / "stuck_dns.so").resolve(strict=True)),
                     "ASAN_OPTIONS": os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
                     "no_proxy": "*"}
        with Bridge("--pid", workload.pid, "--rate", 1000, *sink(healthy),
                    *[word for backend in (unresolved, hung, nameless)
                      for word in sink(backend, flush="200ms")], env=variables) as bridge:
            bridge.wait_for_tap(workload.pid)
            workload.cue("split", 300)
            wait_for(lambda: healthy.stacks.total > 250 and hung.reached.is_set() and all(
                status(bridge, each)["queued"]["samples"] >= 100
                for each in (unresolved, hung, nameless)), "profiles")
            self.assertEqual(status(bridge, unresolved)["retries"], 0)
            log = bridge.stop().expect(0).stderr
        for backend in (hung, unresolved, nameless):
            self.assertRegex(log, rf":{backend.port}: 0 samples were sent, [1-9]\d\d+ dropped")
