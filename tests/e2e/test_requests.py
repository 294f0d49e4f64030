"""With --requests, each ASP.NET request is a transaction, with no change to the application."""

import secrets
import time

from bridge import Bridge
from case import Case, Tapped, overlapping, request, work
from client import Client
from harness import Service, traceparent, wait_for


class Requests:
    options = ("--requests", "--activity-source", "Workload.Jobs")

    def test_a_request_has_its_trace_id_route_and_status(self):
        for path, route, status in (("/orders/17", "/orders/{id}", 200),
                                    ("/api/items/3", "/api/items/{id}", 200),
                                    ("/status/503", "/status/{code}", 503)):
            with self.subTest(path):
                trace = self.request(path, status)
                found = self.bridge.transaction(trace_id=trace)
                self.assertEqual((found["trace_id"], found["name"], found["status"], found["pid"]),
                                 (trace, f"GET {route}", str(status), self.service.pid))
                self.assertEqual(found["tags"], {"http.method": "GET", "http.route": route})
                self.assertRegex(found["span_id"], r"^[0-9a-f]{16}$")
                self.assertFalse(found["incomplete"])
                self.assertEqual(found["failed"], status == 503)
        self.assertIn(trace, [each["trace_id"] for each in self.bridge.transactions(kept="true")])

    def test_a_request_without_a_route_is_not_named_after_its_path(self):
        found = self.bridge.transaction(trace_id=self.request("/no/such/secret-17", 404))
        self.assertEqual(found["status"], "404")
        self.assertNotIn("secret-17", found["name"])

    def test_a_request_without_a_traceparent_has_the_id_that_the_application_sees(self):
        trace = self.service.get("/trace").json()["trace_id"]
        self.assertEqual(self.bridge.transaction(trace_id=trace)["name"], "GET /trace")

    def test_start_and_duration_are_those_of_the_request(self):
        before = time.time()
        found = self.bridge.transaction(trace_id=self.request("/mixed?sleep=300"))
        start, duration = int(found["start"]) / 1e9, found["duration"] / 1e9
        self.assertGreaterEqual(duration, 0.3)
        self.assertBetween(before - 0.01, start, time.time() - duration)

    def test_the_sampled_flag_reaches_the_application_unchanged(self):
        for sampled in (False, True):
            trace = secrets.token_hex(16)
            seen = self.service.get("/trace", traceparent(trace, sampled)).json()
            self.assertEqual(seen, {"trace_id": trace, "recorded": sampled})
            self.bridge.transaction(trace_id=trace)

    def mixed_request(self):
        """The wall profile, which must add up, and the duration of a request with 3 equal parts."""
        self.request("/mixed?cpu=1&delay=1&sleep=1")
        trace = self.request("/mixed?cpu=400&delay=400&sleep=400")
        profile = self.bridge.profile(trace_id=trace)
        duration = self.bridge.transaction(trace_id=trace)["duration"] / 1e6
        # Two threads can both be in the request while one hands over to the other.
        self.assertBetween(duration - 2, profile.total, duration * 1.1, profile)
        return profile, duration

    def test_a_cpu_profile_of_a_request_leaves_out_its_waits(self):
        self.request("/mixed?cpu=1&delay=1")
        profile = self.bridge.profile(trace_id=self.request("/mixed?cpu=400&delay=300"), kind="cpu")
        self.assertGreater(profile.under(work("Compute")), profile.total / 2, profile)
        self.assertNotIn("[awaiting]", profile.frames)

    def test_the_wait_for_an_http_call_is_named_after_it(self):
        self.request("/call?ms=1")
        profile = self.bridge.profile(trace_id=self.request("/call?ms=400"), name="GET /call")
        wait = ("[awaiting]", f"HTTP GET 127.0.0.1:{self.service.port}")
        self.assertGreater(profile.weights.get(wait, 0), 280, profile)

    def test_an_activity_of_a_named_source_is_a_transaction(self):
        self.request("/job?ms=400")
        job = self.bridge.transaction(name="resize-image")
        self.assertGreaterEqual(job["duration"], 400e6)
        profile = self.bridge.profile(span_id=job["span_id"])
        self.assertWorked(profile, "Job")


class RequestsUnderPerf(Requests):
    sampler = "perf"

    def assertWorked(self, profile, method):
        # Without privileges, the time in which a method waited for a CPU has no stack.
        self.assertGreater(profile.under(work(method)), 0, profile)
        waited = profile.weights.get(("[waiting for CPU]",), 0) + profile.under("[unsampled]")
        self.assertGreater(profile.under(work(method)) + waited, 280, profile)

    def test_a_wall_profile_accounts_for_the_whole_duration(self):
        profile, duration = self.mixed_request()
        self.assertWorked(profile, "Compute")
        self.assertBetween(280, profile.under("[awaiting]"), duration - 560, profile)
        self.assertBetween(280, profile.leaf("[blocked]"), duration - 560, profile)


class RequestsUnderEventPipe(Requests):
    def assertWorked(self, profile, method):
        self.assertGreater(profile.under(work(method)), 280, profile)

    def test_a_wall_profile_accounts_for_the_whole_duration(self):
        profile, duration = self.mixed_request()
        for frame in (work("Compute"), "[awaiting]", work("Nap")):
            self.assertBetween(280, profile.under(frame), duration - 560, f"{frame}{profile}")


class RequestsOn10Test(RequestsUnderEventPipe, Tapped):
    runtime = 10


class RequestsOn8Test(RequestsUnderEventPipe, Tapped):
    runtime = 8


class RequestsUnderPerfOn10Test(RequestsUnderPerf, Tapped):
    runtime = 10


class RequestsUnderPerfOn8Test(RequestsUnderPerf, Tapped):
    runtime = 8


class RequestTracingTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.service = cls.enterClassContext(Service())

    def test_nothing_is_traced_unless_asked_for(self):
        with Bridge("--pid", self.service.pid) as bridge:
            trace = request(self.service, "/job?ms=1")
            self.assertEqual(bridge.get("/v1/profile", trace_id=trace).status, 404)
            self.assertEqual(bridge.transactions(), [])
            self.assertEqual(bridge.targets()[0]["requests"], "off")

    def test_requests_are_traced_in_a_service_without_logging(self):
        with Service(10, "--no-logging") as service:
            with Bridge("--pid", service.pid, "--requests") as bridge:
                found = bridge.transaction(trace_id=request(service, "/orders/1"))
                self.assertEqual((found["name"], found["status"]), ("GET /orders/{id}", "200"))

    def test_above_the_request_limit_tracing_runs_in_marked_windows(self):
        with Bridge("--pid", self.service.pid, "--requests", "--request-limit", 20) as bridge:
            self.assertEqual(bridge.targets()[0]["requests"], "all")

            def rests_under_load():
                # A rest grows with the excess, so the load is only a few times the limit.
                overlapping(self.service, ["/delay?ms=80"] * 8)
                return bridge.targets()[0]["untraced"]
            rest = wait_for(rests_under_load, "a rest between windows")[0]
            self.assertLess(int(rest["start"]), int(rest["end"]))
            self.assertEqual(bridge.targets()[0]["requests"], "windows")
            with Client(bridge.port) as client:
                notes = client.ask(get={"name": "GET /delay"})["profile"]["notes"]
            self.assertIn("window", " ".join(notes))

            wait_for(lambda: bridge.transactions(trace_id=request(self.service, "/orders/1")),
                     "the next window")
