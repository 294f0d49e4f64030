"""The bridge's own health: /metrics, the listener for probes, the log, and stopping."""

import contextlib
import ctypes
import json
import os
import re
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backends import Pyroscope, sink
from bridge import Bridge, Running, flametap
from case import Case, tap
from client import Client, exceptions
from harness import BINARY, ROOT, Response, get, wait_for
from metrics import HEALTH, Metrics, health_port, scrape, wait_for_clients
from raw_client import UPGRADE, connect, frame, head, read_to_end, status_of
from socket_client import PUSHING, SocketClient
from stacks import Stacks
from workloads import Workload

MEGABYTE = 1 << 20
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000


@contextlib.contextmanager
def thread_stopped(pid, name):
    (thread,) = [int(path.parent.name) for path in Path(f"/proc/{pid}/task").glob("*/comm")
                 if path.read_text().strip().endswith(name)]
    libc = ctypes.CDLL(None, use_errno=True)
    for request in (PTRACE_SEIZE, PTRACE_INTERRUPT):
        assert libc.ptrace(request, thread, None, None) == 0, os.strerror(ctypes.get_errno())
    os.waitpid(thread, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        libc.ptrace(PTRACE_DETACH, thread, None, None)


class MetricsTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.workload = cls.enterClassContext(Workload())
        cls.bridge = cls.enterClassContext(tap(cls.workload.pid, *HEALTH, "--memory", "200MB"))
        cls.bridge.during(lambda: cls.workload.cue("split", 50))

    def test_every_metric_has_a_type_and_help_and_no_series_is_there_twice(self):
        metrics = Metrics(self.bridge.answer("/metrics").text)
        for family in metrics.families:
            self.assertIn(family.type, ("counter", "gauge"), family)
            self.assertTrue(family.documentation and family.samples, family)
        series = [(each.name, *sorted(each.labels.items())) for each in metrics.samples]
        self.assertEqual(len(series), len(set(series)))

    def test_it_has_every_loss_that_the_manual_lists(self):
        names = [each.labels["loss"] for each in scrape(self.bridge).samples
                 if each.name == "flametap_losses_total"]
        manual = (ROOT / "docs/limits.md").read_text().partition("## Losses")[2]
        listed = set(re.findall(r"(?m)^\| `(\w+)` \|", manual))
        self.assertIn("lost_records", listed)
        self.assertLessEqual(listed, set(names))

    def test_memory_and_descriptors_are_what_the_kernel_says(self):
        process = Path(f"/proc/{self.bridge.process.pid}")
        wait_for(lambda: scrape(self.bridge)("flametap_memory_bytes", use="history"), "history")
        metrics = scrape(self.bridge)
        resident = int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) * 1024
        self.assertAlmostEqual(metrics("process_resident_memory_bytes"), resident,
                               delta=resident / 4)
        self.assertLess(metrics("flametap_memory_bytes", use="history"), resident)
        if not os.environ.get("TEST_SANITIZED"):
            self.assertEqual(metrics("flametap_memory_limit_bytes"), 200 * MEGABYTE)
        # The scrape's own connection is the one more.
        wait_for(lambda: scrape(self.bridge)("process_open_fds") - 1
                 == len(os.listdir(process / "fd")), "the descriptors to agree")

    def test_it_counts_targets_clients_and_queries_and_gives_the_lag(self):
        with Client(self.bridge.port) as client:
            client.attach()
            client.subscribe(follow={})
            wait_for_clients(self.bridge, websocket=1, http=0)
            wait_for(lambda: scrape(self.bridge)("flametap_queries") == 2, "two queries")
        wait_for(lambda: scrape(self.bridge)("flametap_queries") == 0, "no query")
        metrics = scrape(self.bridge)
        self.assertEqual(metrics("flametap_targets", state="running"), 1)
        wait_for(lambda: 0 < scrape(self.bridge)("flametap_lag_seconds") < 2, "a small lag")

    def test_the_port_needs_the_token_for_them(self):
        self.assertEqual(get(self.bridge.port, "/metrics").status, 401)

    def test_the_listener_for_probes_takes_any_name_and_serves_nothing_else(self):
        port = health_port(self.bridge)
        self.assertEqual(get(port, "/healthz", {"Host": "pod.example"}).text, "ok\n")
        for request in (head("/"), head("/v1/targets"), head("/v1/hello"),
                        head("/v1/stream", **UPGRADE)):
            with connect(port, request) as connection:
                self.assertIn(b" 404 ", connection.recv(100), request)


class StuckTest(Case):
    def test_probes_are_answered_while_history_is_stuck_and_say_so(self):
        with Bridge("--socket", self.folder() / "socket", *HEALTH) as bridge:
            def verdict():
                return get(health_port(bridge), "/healthz")
            with thread_stopped(bridge.process.pid, "history"):
                wait_for(lambda: time.sleep(0.2) or verdict().status == 503, "the verdict")
                self.assertIn("stuck", verdict().text)
                self.assertGreater(scrape(bridge)("flametap_heartbeat_age_seconds"), 5)
            wait_for(lambda: verdict().status == 200, "it to recover")


class LossesTest(Case):
    def test_a_loss_is_counted_and_stays_when_its_target_has_gone(self):
        path = self.folder() / "socket"
        with Bridge("--socket", path, "--history", "1s", *HEALTH) as bridge:
            def malformed():
                return scrape(bridge)("flametap_losses_total", loss="malformed_events")
            self.assertEqual(malformed(), 0)
            with SocketClient(path) as client:
                client.ask(hello=PUSHING)
                wait_for_clients(bridge, sdk=1)
                for _ in range(3):
                    client.send(struct.pack("<BQ", 2, time.monotonic_ns()) + b"cut")
                wait_for(lambda: malformed() == 3, "three malformed batches")
                self.assertEqual(bridge.targets()[0]["losses"]["malformed_events"], 3)
            wait_for(lambda: not bridge.targets(), "the target to age out")
            with SocketClient(path) as client:
                client.ask(hello=PUSHING)
                client.send(struct.pack("<BQ", 2, time.monotonic_ns()) + b"cut")
                wait_for(lambda: malformed() == 4, "the old losses and the new one")

    def test_sinks_show_what_they_sent_and_whether_they_fail(self):
        with Workload() as workload, Pyroscope() as up, Pyroscope(started=False) as down, \
                tap(workload.pid, *sink(up), *sink(down, flush="100ms"), *HEALTH) as bridge:
            workload.cue("split", 50)
            wait_for(lambda: scrape(bridge)("flametap_sink_sent_samples_total", position="1")
                     and scrape(bridge)("flametap_sink_failing", position="2"), "both to try")
            metrics = scrape(bridge)
            self.assertEqual(metrics("flametap_sink_failing", position="1"), 0)
            self.assertEqual(metrics("flametap_sink_sent_samples_total", position="2"), 0)


class LogTest(Case):
    def setUp(self):
        self.workload = self.enterContext(Workload())

    def test_json_lines_have_levels_and_a_flood_is_cut_short_and_owned_up_to(self):
        with Bridge("--pid", self.workload.pid, "--log-format", "json", "--log-level", "debug",
                    *HEALTH) as bridge:
            for _ in range(400):
                get(bridge.port, "/v1/targets")
            metrics = scrape(bridge)
            lines = [json.loads(line) for line in bridge.stop().expect(0).stderr.splitlines()]
        self.assertEqual({tuple(line) for line in lines}, {("time", "level", "message")})
        self.assertIn("info", [line["level"] for line in lines if "tapping" in line["message"]])
        refusals = [line["message"] for line in lines
                    if line["level"] == "debug" and "with 401" in line["message"]]
        written = sum(each.startswith("refused") for each in refusals)
        left_out = sum(int(each.split()[0]) for each in refusals if "left out" in each)
        self.assertBetween(100, written, 399)
        self.assertEqual(written + left_out, 400)
        self.assertEqual(metrics("flametap_log_drops_total", reason="rate"), left_out)
        self.assertEqual(metrics.drops("denied"), 400)

    def test_a_log_that_nobody_reads_holds_nothing_up(self):
        path = self.folder() / "log"
        os.mkfifo(path)
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(pipe, bytes(4096))
        with Bridge("--pid", self.workload.pid, *HEALTH,
                    program=["sh", "-c", 'exec "$@" 2>"$0"', path, BINARY]) as bridge:
            bridge.wait_for_target(self.workload.pid)
            wait_for(lambda: scrape(bridge)("flametap_log_drops_total", reason="unread"), "a drop")

    def test_a_higher_level_leaves_out_the_rest_but_never_the_reason_for_failing(self):
        with Bridge("--pid", self.workload.pid, "--log-level", "warning") as bridge:
            bridge.wait_for_target(self.workload.pid)
            self.assertNotIn("tapping", bridge.stop().expect(0).stderr)
        outcome = flametap("convert", self.folder() / "absent", "--log-level", "error",
                           "--log-format", "json")
        self.assertEqual(json.loads(outcome.complaint())["level"], "error")


class StoppingTest(Case):
    def test_sigterm_finishes_every_open_profile_and_then_says_goodbye(self):
        with Workload() as workload, Pyroscope() as backend, ThreadPoolExecutor() as pool, \
                tap(workload.pid, *sink(backend, interval="1m"), *HEALTH) as bridge, \
                Client(bridge.port) as client:
            future = {"to": f"{time.time() + 600:.0f}"}
            attached = client.attach(kind="cpu")
            followed = client.subscribe(follow={"interval": "1m"})
            waiting = client.subscribe(get=future)
            over_http = pool.submit(bridge.profile, **future)
            wait_for(lambda: scrape(bridge)("flametap_queries") >= 4, "all of them to be open")
            workload.cue("split", 200)
            with connect(bridge.port) as silent:
                bridge.stop().expect(0)
                self.assertEqual(read_to_end(silent), b"")

            for id in (attached, followed, waiting):
                self.assertAccounts(sum((each.get("ms", Stacks()) for each in client.rest(id)),
                                        Stacks()), 200)
            self.assertAccounts(over_http.result(), 200)
            self.assertGreater(backend.stacks.under("hot"), 0)
            with self.assertRaises(exceptions.ConnectionClosed) as closed:
                client.receive_any()
            self.assertEqual(closed.exception.code, 1001)
            self.assertGreater(workload.cue("split", 1), 0)

    def test_probes_hear_that_it_is_stopping_while_a_client_is_owed_an_answer(self):
        with Workload() as workload, tap(workload.pid, *HEALTH) as bridge, \
                connect(bridge.port, head("/v1/stream", **UPGRADE)) as deaf:
            port = health_port(bridge)
            self.assertEqual(status_of(deaf), 101)
            deaf.sendall(frame(id="x" * 120, cancel={}) * 70_000)
            bridge.process.terminate()
            wait_for(lambda: get(port, "/healthz") == Response(503, b"stopping\n"), "its verdict")
            bridge.wait().expect(0)

    def test_probes_hear_it_too_while_a_launched_command_is_slow_to_end(self):
        with Bridge(*HEALTH, "--", "sh", "-c", "trap '' TERM; echo deaf; read line",
                    stdin=subprocess.PIPE) as bridge:
            port = health_port(bridge)
            bridge.wait_for_output("deaf")
            bridge.process.terminate()
            wait_for(lambda: get(port, "/healthz") == Response(503, b"stopping\n"), "its verdict")
            bridge.process.stdin.write(b"\n")
            bridge.process.stdin.close()
            bridge.wait().expect(0)

    def test_sigterm_makes_record_write_what_it_has(self):
        with Workload() as workload, \
                Running("record", "--pid", workload.pid, "--rate", 1000) as running:
            running.wait_for_tap(workload.pid)
            workload.cue("split", 200)
            self.assertGreater(running.stop().folded().under("hot"), 100)
