"""The .NET SDK: the shared cases, and what only it has."""

import gzip
import signal
import unittest
from urllib.parse import quote

from aides import state
from bridge import Bridge
from harness import BINARY, RUNTIMES, get, traceparent, wait_for
from sdk_cases import SPAN, TRACE, BridgeCases, ProtocolCases
from sdk_dotnet import driver_command
from sdk_kit import SANITIZED, NoProfile, SdkCase, descriptors
from sentry_rules import check_chunk, check_v1
from stacks import Stacks
from workloads import DENY_PERF


class OnRuntime(SdkCase):
    runtime = RUNTIMES[0]

    @classmethod
    def command(cls):
        return driver_command(cls.runtime)


@unittest.skipIf(SANITIZED, "it runs none of our C")
class DotnetProtocolTest(ProtocolCases, OnRuntime):
    runtime = 8


def sockets(pid):
    return {name for name in descriptors(pid).values() if name.startswith("socket:")}


class DotnetBridgeTest(BridgeCases, OnRuntime):
    def test_a_profile_comes_in_any_format_with_its_options(self):
        path = self.folder() / "socket"
        _, driver = self.serve(path), self.drive(path)
        self.wait_for_samples(driver)
        driver.begin("job", trace_id=TRACE)
        driver.do("work", 1, 50)
        driver.end()

        sentry = check_v1(driver.profile("sentry", "event_id", TRACE, "release", "1.4")).document
        self.assertEqual((sentry["event_id"], sentry["release"], sentry["platform"]),
                         (TRACE, "1.4", "csharp"))
        chunk = check_chunk(driver.profile("sentry-chunk", "release", "1.4").strip()).document
        self.assertEqual([chunk["profiler_id"]], driver.do("id"))
        pprof = gzip.decompress(driver.profile("pprof", "kind", "cpu"))
        self.assertIn(b"DynamicMethod.work_1", pprof)
        self.assertRaisesRegex(NoProfile, "nonsense", driver.profile, "nonsense")

    def test_a_runtime_that_is_stuck_on_a_frozen_bridge_can_end_or_go_on(self):
        def stuck(*launcher):
            """With more names for the bridge than a socket holds."""
            path = self.folder() / "socket"
            bridge = self.enterContext(Bridge("--socket", path, "--rate", self.rate,
                                              program=(*launcher, BINARY)))
            driver = self.drive(path)
            self.wait_for_samples(driver)
            before = sockets(driver.pid)
            bridge.process.send_signal(signal.SIGSTOP)
            self.addCleanup(bridge.process.send_signal, signal.SIGCONT)
            # Its other threads go on reading until the one that takes the signal gets a CPU.
            wait_for(lambda: state(bridge.process.pid) == "T", "the bridge to stop")
            driver.do("compile", 400)
            return bridge, driver, before

        going_on = [stuck(), stuck(DENY_PERF)]
        self.assertEqual(stuck()[1].finish(), 0)
        for bridge, driver, before in going_on:
            wait_for(lambda: before - sockets(driver.pid), "the runtime to close its stream")
            driver.do("work", 1, 1)
            bridge.process.send_signal(signal.SIGCONT)

            def named():
                driver.begin("after the thaw")
                driver.do("work", 1, 20)
                driver.do("work", 2, 20)
                driver.end()
                return set(self.works(Stacks.from_folded(driver.profile().decode()))) == {1, 2}
            wait_for(named, "the names of code that was compiled since")
            self.assertEqual(bridge.targets()[0]["losses"]["broken_streams"], 1)


def running(connection, thread, time):
    """The span that the marks have a thread run at a time, by the rules of docs/socket.md."""
    span, ended = None, set()

    def lineage(each):
        while each:
            yield each.begin.key
            each = each.parent

    for mark in list(connection.marks):
        if mark.time > time:
            break
        if mark.thread == thread and mark.type in ("BEGIN", "SWITCH"):
            span = None if mark.key in ended else connection.spans.get(mark.key)
        elif mark.type == "END":
            ended.add(mark.key)
            if mark.key in lineage(span):
                span = connection.spans[mark.key].parent
    return span


@unittest.skipIf(SANITIZED, "it runs none of our C")
class DotnetFollowingTest(OnRuntime):
    def named(self, mock, name):
        def found():
            spans = list(mock.connections[0].spans.values())
            return [span for span in spans if span.name == name and span.end]
        return wait_for(found, f"a span named {name}")[-1]

    def test_spans_follow_awaits_threads_and_activities(self):
        mock, driver = self.connected()
        probes = [probe.split(":") for probe in driver.do("flow")]
        driver.reach(mock)

        self.assertGreater(len(probes), 25)
        for where, expected, thread, time in probes:
            with self.subTest(where):
                span = running(mock.connections[0], int(thread), int(time))
                self.assertEqual(span.begin.texts[0] if span else "", expected)

        job, query = self.named(mock, "renamed"), self.named(mock, "query")
        self.assertEqual((job.parent, job.end.texts, job.end.flags), (None, ("error",), 1))
        self.assertEqual(job.begin.flags & 2, 0, "no tracer recorded it")
        self.assertEqual((query.parent.name, query.begin.trace_id), ("by-hand", job.begin.trace_id))
        self.assertIsNone(self.named(mock, "message").parent)
        self.assertEqual(self.named(mock, "chosen").parent.tags, {"from": job.begin.span_id})
        self.assertEqual(self.named(mock, "block").parent.name, "around")
        self.assertEqual(self.named(mock, "throws").end.flags, 1)

    def serve(self, logs):
        mock, driver = self.connected()
        port = int(driver.do("web", logs)[0])

        def request(path, name, sampled=False):
            """Gives the response, and the transaction."""
            before = len(mock.connections[0].spans)
            response = get(port, path, {"traceparent": traceparent(TRACE, sampled)})

            def ended():
                return [span for span in list(mock.connections[0].spans.values())[before:]
                        if span.end and span.name == name]
            return response, wait_for(ended, f"{name} for {path}")[0]
        return mock, request

    def test_one_line_makes_transactions_of_requests(self):
        mock, request = self.serve(logs=1)

        response, span = request("/orders/7?secret=1", "GET /orders/{id}", sampled=True)
        self.assertEqual((span.begin.trace_id, span.begin.span_id), (TRACE, response.text))
        self.assertEqual(span.tags, {"http.method": "GET", "http.route": "/orders/{id}"})
        self.assertEqual((span.begin.flags & 2, span.end.flags, span.end.texts), (2, 0, ("200",)))

        for path, name, status in (("/throw/1", "GET /throw/{id}", 500),
                                   ("/throw/1?handled", "GET /throw/{id}", 500),
                                   ("/bad", "GET /bad", 413),
                                   ("/rename", "checkout", 200),
                                   ("/mvc/carts/show/3", "GET /mvc/Carts/Show/{id?}", 200),
                                   ("/" + quote("no such"), "GET", 404)):
            with self.subTest(path):
                response, span = request(path, name)
                self.assertEqual((response.status, span.end.texts, span.end.flags,
                                  span.begin.flags & 2), (status, (str(status),), status == 500, 0))

        for sampled in (False, True):
            with self.subTest("a call is a nested span, and passes the trace on", sampled=sampled):
                response, span = request("/call", "GET /call", sampled)
                call = self.named(mock, "HTTP")
                self.assertIs(call.parent, span)
                self.assertEqual(response.text, f"00-{TRACE}-{call.begin.span_id}-{sampled:02x}")

    def test_requests_need_no_activity(self):
        mock, request = self.serve(logs=0)

        response, span = request("/orders/7", "GET /orders/{id}", sampled=True)
        self.assertEqual((response.text, span.begin.trace_id, span.begin.flags & 2), ("", TRACE, 2))
        self.assertNotEqual(span.begin.span_id, SPAN)
        self.assertEqual(request("/call", "GET /call")[0].text, "", "calls get no new header")

        with self.subTest("an error page is no second transaction"):
            before = len(mock.connections[0].spans)
            self.assertEqual(request("/throw/1?outside", "GET /throw/{id}")[1].end.flags, 1)
            request("/orders/7", "GET /orders/{id}")
            self.assertEqual(len(mock.connections[0].spans), before + 2)


class Dotnet8FollowingTest(DotnetFollowingTest):
    runtime = 8
