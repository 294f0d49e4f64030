"""The PHP SDK by auto_prepend_file in a real FPM pool, whose workers outlive their requests."""

import secrets
import signal
import statistics
import subprocess
import unittest

from bridge import Bridge
from fpm import WORKERS, Pool
from harness import ROOT, traceparent, wait_for
from sdk_kit import SANITIZED, SdkCase
from stacks import Stacks
from workloads import SOURCES, installed

PAGE = "www/sdk/php/page.php"


class PoolCase(SdkCase):
    def setUp(self):
        folder = self.folder()
        folder.chmod(0o755)
        self.socket = folder / "socket"

    def start(self, *lines, rate="100", excimer=True):
        settings = ["opcache.file_update_protection=0", "log_errors=0", "display_errors=0"]
        if excimer:
            subprocess.run([installed("php"), "--ri", "excimer"], check=True, capture_output=True)
            settings.append("extension=excimer")
        self.pool = self.enterContext(Pool(settings, [
            "php_admin_value[auto_prepend_file] = {folder}/flametap/prepend.php",
            f"env[FLAMETAP_SOCKET] = {self.socket}", f"env[FLAMETAP_RATE] = '{rate}'",
            "env[FLAMETAP_SERVICE] = shop", *lines], www=SOURCES, flametap=ROOT / "sdk/php"))

    def get(self, **query):
        """Gives the trace's id and the page."""
        trace_id = secrets.token_hex(16)
        return trace_id, self.pool.get(PAGE, traceparent(trace_id, sampled=True), **query)


@unittest.skipIf(SANITIZED, "it runs none of our C")
class PhpPoolProtocolTest(PoolCase):
    def listen(self):
        self.bridge = self.mock(self.socket)
        self.socket.chmod(0o666)

    def spans(self):
        self.bridge.check()
        return [span for each in self.bridge.connections for span in list(each.spans.values())]

    def finished(self, trace_id):
        return wait_for(lambda: next((span for span in self.spans() if span.end
                                      and span.begin.trace_id == trace_id), None), "the request")

    def lost(self):
        return sum(mark.key for mark in self.bridge.marks("LOST"))

    def on_every_worker(self, **query):
        """Gives the trace of one request for each."""
        traces = {}

        def all_met():
            trace_id, pid = self.get(**query)
            traces[int(pid)] = trace_id
            return len(traces) == WORKERS
        wait_for(all_met, "every worker to answer")
        return traces.values()

    def test_a_worker_keeps_one_connection_until_it_is_recycled(self):
        self.listen()
        self.start("pm.max_requests = 5")
        answers = [self.get() for _ in range(20)]
        for trace_id, _ in answers:
            span = self.finished(trace_id)
            self.assertEqual((span.name, span.end.texts, span.end.flags, span.begin.flags),
                             ("GET page.php", ("200",), 0, 3))
            self.assertEqual(span.tags, {"entry": f"{self.pool.folder}/{PAGE}",
                                         "http.method": "GET"})
        workers = sorted({int(pid) for _, pid in answers})
        self.assertGreater(len(workers), WORKERS)
        self.assertEqual(sorted(each.pid for each in self.bridge.connections), workers)
        for each in self.bridge.connections:
            hello, = each.hellos
            self.assertEqual((hello["service"], hello["pushes"], hello["sampler"]),
                             ("shop", ["cpu", "wall"], "excimer"))
        self.assertEqual(self.lost(), 0)

    def test_workers_remember_a_rest_from_one_request_to_the_next(self):
        self.listen()
        self.start(rate="1000")

        def samples():
            before = len(self.bridge.marks("SAMPLE"))
            for trace_id in self.on_every_worker(ms=20):
                self.finished(trace_id)
            return len(self.bridge.marks("SAMPLE")) - before
        self.assertGreater(samples(), 0)
        self.bridge.open_window()
        self.assertEqual([samples(), samples()], [0, 0])
        self.bridge.open_window("cpu", "wall")
        self.assertGreater(samples(), 0)
        self.assertEqual([len(each.watches) for each in self.bridge.connections], [1] * WORKERS)
        self.assertEqual(self.lost(), 0)

    def test_a_request_ends_however_it_dies(self):
        self.listen()
        self.start()
        for then, status, failed in (("throw", "500", 1), ("exhaust", "500", 1), ("exit", "200", 0),
                                     ("exit late", "200", 0), ("rename", "404", 0)):
            with self.subTest(then):
                span = self.finished(self.get(then=then)[0])
                self.assertEqual((span.end.texts, span.end.flags), ((status,), failed))
        self.assertEqual(self.lost(), 0)

        with self.subTest("where PHP runs no more code, the next request says so"):
            self.get(then="exhaust late")
            for trace_id in self.on_every_worker():
                self.finished(trace_id)
            self.assertEqual(self.lost(), 1)

    def test_the_application_can_rename_and_tag_the_request(self):
        self.listen()
        self.start(excimer=False)
        span = self.finished(self.get(then="rename")[0])
        self.assertEqual((span.name, span.tags["paid"]), ("GET /orders/{id}", "true"))
        self.assertNotIn("pushes", self.bridge.connections[0].hellos[0])

    def test_pages_are_served_while_the_bridge_is_missing_frozen_or_killed(self):
        self.start(rate="0")
        self.on_every_worker()
        self.listen()
        for trace_id in self.on_every_worker():
            self.finished(trace_id)

        with self.subTest("frozen: each mark arrives or is counted"):
            self.bridge.awake.clear()
            for _ in range(800):
                self.assertRegex(self.get()[1], r"^\d+$")
            self.bridge.awake.set()

            def accounted():
                self.get()
                return self.lost() + 4 * len(self.spans()) >= 4 * 800
            wait_for(accounted, "LOST")
            self.assertGreater(self.lost(), 0)
            self.assertEqual(len(self.bridge.connections), WORKERS)

        with self.subTest("a request ends in the middle of a message"):
            self.bridge.awake.clear()
            self.on_every_worker(then="flood")
            self.bridge.awake.set()
            for trace_id in self.on_every_worker():
                self.finished(trace_id)
            self.assertGreater(len(self.bridge.connections), WORKERS)

        with self.subTest("killed"):
            self.bridge.close()
            self.socket.unlink()
            self.listen()
            for trace_id in self.on_every_worker():
                self.finished(trace_id)

    def test_requests_far_shorter_than_the_period_get_their_share_of_samples(self):
        self.listen()
        self.start(rate="1/20ms")
        spans = [self.finished(trace_id) for trace_id, _ in [self.get(ms=2) for _ in range(700)]]
        samples = self.bridge.marks("SAMPLE")
        self.assertEqual({sample.key % 20_000_000 for sample in samples}, {0})
        cpu, wall = (sum(each.key for each in samples if each.flags == kind) for kind in (0, 1))
        # At least 70 samples are due, so chance stays within these bounds by five deviations.
        self.assertBetween(0.45, wall / sum(span.end.time - span.begin.time for span in spans), 1.6)
        self.assertBetween(0.45, cpu / (700 * 2e6), 2)


class PhpPoolBridgeTest(PoolCase):
    def serve(self):
        return self.enterContext(Bridge("--socket", self.socket, "--socket-mode", "0666"))

    def test_recycled_workers_give_whole_stacks_of_all_that_a_request_did(self):
        bridge = self.serve()
        self.start("pm.max_requests = 2", rate="250")
        # Each of Excimer's samples needs a new thread, and one that is late goes to what follows.
        answers = [self.get(ms=60, sleep=250, then="go on") for _ in range(6)]
        self.assertGreater(len({pid for _, pid in answers}), WORKERS)
        slept = []
        for trace_id, pid in answers:
            transaction = bridge.transaction(trace_id=trace_id)
            self.assertEqual((transaction["pid"], transaction["status"], transaction["incomplete"],
                              transaction["tags"]["entry"]),
                             (int(pid), "200", False, f"{self.pool.folder}/{PAGE}"))
            wall = bridge.profile(trace_id=trace_id)
            self.assertBetween(0.9, wall.total / (transaction["duration"] / 1e6), 1.1, wall)
            slept.append(wall.leaf("{main} (page.php)"))
        self.assertGreater(statistics.median(slept), 200, slept)

        cpu = bridge.profile(name="GET page.php", kind="cpu")
        self.assertBetween(0.7, cpu.total / (6 * 180), 1.3, cpu)
        for chain in (("{main} (page.php)", "work_0"),
                      ("{main} (page.php)", "{closure} (page.php)", "work_1"),
                      ("{closure} (page.php)", "work_2")):
            self.assertGreater(cpu.chain(*chain), 0.5 * 6 * 60, cpu)
        self.assertEqual({(each["service"], each["sampler"]) for each in bridge.targets()},
                         {("shop", "excimer")})

    def test_a_page_gets_its_own_profile_also_from_a_bridge_that_came_back(self):
        self.start(rate="250")
        for _ in range(2):
            bridge, worked = self.serve(), []
            for _ in range(WORKERS + 1):
                _, profiler_id, folded = self.get(ms=120, then="profile")[1].split(" ", 2)
                self.assertRegex(profiler_id, "^[0-9a-f]{32}$")
                worked.append(Stacks.from_folded(folded).under("work_0"))
            self.assertGreater(min(worked), 0, worked)
            self.assertGreater(statistics.median(worked), 60, worked)
            bridge.stop(signal.SIGKILL)
            self.assertRegex(self.get()[1], r"^\d+$")
