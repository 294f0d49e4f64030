"""--memory is a ceiling on the resident size, whatever fills it."""

import contextlib
import itertools
import os
import re
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

from bridge import Bridge, Running, flametap
from case import Case
from certificates import Authority
from harness import BINARY, get, wait_for
from holdings import megabytes
from jit_files import PerfMap
from metrics import HEALTH, health_port, scrape
from raw_client import UPGRADE, connect, head, read_to_end, status_of
from sdk_kit import SANITIZED
from socket_client import BEGIN, END, FRAME, PUSHED, PUSHING, SAMPLE, TAG, SocketClient, mark
from stacks import Stacks
from workloads import Workload

HELPER = BINARY.with_name("flametap-helper")
SAMPLES = 1000
DEPTH = 100
FORMATS = ("folded", "speedscope", "pprof", "otlp", "flametap", "svg")
numbers = itertools.count(1)


def least_memory(*command):
    complaint = flametap(*command, "--memory", "1MB").complaint(2)
    return int(re.search(r"--memory: it must be at least (\d+)MB", complaint)[1])


def flood(client, batches, ends=True):
    """Each batch has over a megabyte of new names, stacks and transactions."""
    for _ in range(batches):
        marks = [mark(FRAME, 0, f"{next(numbers)}".encode().ljust(200, b"f")) for _ in range(256)]
        for _ in range(SAMPLES):
            key = next(numbers)
            frames = bytearray(2 * DEPTH)
            frames[::2] = os.urandom(DEPTH)
            marks += [mark(BEGIN, key, bytes(32) + b"job %d" % key, flags=1),
                      mark(TAG, key, b"order\0%d" % key), mark(SAMPLE, 10_000_000, frames, flags=1)]
            marks += [mark(END, key, flags=1)] if ends else []
        client.mark(*marks, mark(PUSHED, 0))


def whole_profile(bridge):
    response = bridge.get("/v1/profile", kind="wall", rate=100)
    return response.status == 200 and Stacks.from_folded(response.text)


def dropped_for_memory(bridge):
    """At the very ceiling the question may be refused, until history has given way."""
    def metrics():
        with contextlib.suppress(AssertionError, ConnectionError):
            return scrape(bridge)
    return wait_for(metrics, "metrics").drops("no_memory")


class MemoryTest(Case):
    def serve(self, *arguments):
        self.address = self.folder() / "socket"
        self.ceiling = least_memory("serve", "--socket", self.address) + 16
        return self.enterContext(Bridge("--socket", self.address, "--memory", f"{self.ceiling}MB",
                                        *arguments))

    def pusher(self):
        client = self.enterContext(SocketClient(self.address))
        self.assertIn("welcome", client.ask(hello=PUSHING))
        return client

    def assertWithin(self, running):
        """It also shows that the flood was enough to matter."""
        if not SANITIZED:
            self.assertBetween(self.ceiling / 2, megabytes(running.process.pid, "VmHWM"),
                               self.ceiling)

    def assertAnswers(self, client):
        """A query may be refused for a moment, until history has given way."""
        def answers():
            with contextlib.suppress(AssertionError):
                return b"afterwards" in client.export(client.transact("small", "afterwards"))
        wait_for(answers, "a whole answer")

    def test_too_little_is_refused_with_the_least_that_works(self):
        with Workload() as workload:
            least = least_memory("serve", "--pid", workload.pid)
            flametap("serve", "--pid", workload.pid, "--memory", f"{least - 1}MB").complaint(2)
            with Bridge("--pid", workload.pid, "--memory", f"{least}MB") as bridge:
                self.assertIn("hot", bridge.during(lambda: workload.cue("split", 200)).frames)

    def test_floods_and_large_queries_at_once(self):
        bridge = self.serve(*HEALTH)
        clients = [self.pusher() for _ in range(3)]
        began = time.time()

        def ask(form):
            return [bridge.get("/v1/profile", kind="wall", format=form) for _ in range(2)]
        flood(clients[0], 15)
        with ThreadPoolExecutor(2 * len(FORMATS)) as pool:
            asked = pool.map(ask, 2 * FORMATS)
            cut_off = set()
            for client in 8 * clients:
                try:
                    flood(client, 2)
                except ConnectionError:
                    cut_off.add(client)
            responses = [response for pair in asked for response in pair]
        for response in responses:
            if response.status != 200:
                self.assertEqual(response.status, 503, response.text)
                self.assertRegex(response.text, "--memory|ask again soon")
        self.assertGreaterEqual(dropped_for_memory(bridge), len(cut_off))

        def newcomer():
            """It is refused until history has given way."""
            with contextlib.suppress(AssertionError, ConnectionError):
                return self.pusher()
        self.assertAnswers(wait_for(newcomer, "a place") if clients[0] in cut_off else clients[0])
        self.assertWithin(bridge)
        wait_for(lambda: bridge.get("/v1/profile", pid=clients[0].pid, to=f"{began + 0.001:.6f}",
                                    last="1ms").status == 410, "history to be shortened")

    def test_clients_that_never_read_large_answers_cost_no_history(self):
        self.address = self.folder() / "socket"
        bridge = self.enterContext(Bridge("--socket", self.address, "--memory", "160MB"))
        # A megabyte of stacks, which take 20 as text.
        flood(self.pusher(), 1)
        wait_for(lambda: int(bridge.targets()[0]["samples"]) == SAMPLES, "the samples")
        deaf = []
        for _ in range(5):
            def is_answered():
                deaf.append(self.enterContext(connect(bridge.port, head("/v1/profile?kind=wall"))))
                return status_of(deaf[-1]) == 200
            wait_for(is_answered, "room for an answer")
            if not SANITIZED:
                self.assertLess(megabytes(bridge.process.pid, "VmHWM"), 100)
        self.assertLess(len(read_to_end(deaf[0])), 20e6)
        self.assertEqual(wait_for(lambda: whole_profile(bridge), "an answer").total, SAMPLES)

    def test_transactions_that_never_end_are_dropped_and_counted(self):
        bridge = self.serve(*HEALTH)
        clients = [self.pusher() for _ in range(6)]
        cut_off = 0
        for client in clients:
            try:
                flood(client, 35, ends=False)
            except ConnectionError:
                cut_off += 1
        self.assertGreaterEqual(dropped_for_memory(bridge), cut_off)
        wait_for(lambda: any(each["losses"].get("dropped_transactions")
                             for each in self.targets(bridge)), "a counted drop")
        # Nothing takes back what they hold, so they must leave room for queries.
        wait_for(lambda: bridge.get("/v1/transactions", limit=1).status == 200, "room for a query")
        self.assertWithin(bridge)

    def targets(self, bridge):
        try:
            response = bridge.get("/v1/targets")
        except ConnectionError:
            return []
        return response.json() if response.status == 200 else []

    def test_live_code_leaves_room_for_answers_and_goes_back_to_the_system(self):
        workload = self.enterContext(Workload())
        perf_map = PerfMap(workload)
        perf_map.append("".join(f"{(1 << 44) + 16 * number:x} 10 {number:x>900}\n"
                                for number in range(60_000)))
        bridge = self.serve("--pid", workload.pid)
        if SANITIZED:
            self.skipTest("a sanitizer's memory would count")
        workload.cue("run", 0, 100)
        wait_for(lambda: any(each["losses"].get("dropped_names") for each in self.targets(bridge)),
                 "a counted drop")
        self.assertAnswers(self.pusher())
        self.assertWithin(bridge)
        workload.stop()
        wait_for(lambda: megabytes(bridge.process.pid, "RssAnon") < 8, "memory to go back")

    def test_strangers_with_long_headers_take_neither_the_room_nor_the_probes(self):
        bridge = self.serve("--client-timeout", "1m", *HEALTH)
        client = self.pusher()
        crowd = [self.enterContext(connect(bridge.port)) for _ in range(1800)]
        self.assertRegex(read_to_end(crowd[-1]), rb"(?s)^HTTP/1.1 503 .*--memory")
        for connection in crowd:
            with contextlib.suppress(ConnectionError):
                connection.sendall(head("/healthz", Cookie="x" * 30_000)[:-2])
        crowd[0].sendall(b"\r\n")
        self.assertEqual(status_of(crowd[0]), 200)
        self.assertAnswers(client)
        self.assertEqual(get(health_port(bridge), "/healthz").status, 200)
        self.assertGreater(scrape(bridge).drops("too_many_clients"), 1000)
        if not SANITIZED:
            self.assertLess(megabytes(bridge.process.pid, "VmHWM"), 0.6 * self.ceiling)

    def test_websockets_under_tls_are_refused_before_they_fill_the_room(self):
        authority = Authority(self.folder())
        certificate, key = authority.issue("IP:127.0.0.1")
        trust = ssl.create_default_context(cafile=authority.path)
        bridge = self.serve("--tls-cert", certificate, "--tls-key", key, *HEALTH)
        with self.assertRaises(OSError):
            for _ in range(1000):
                connection = self.enterContext(trust.wrap_socket(
                    self.enterContext(connect(bridge.port)), server_hostname="127.0.0.1"))
                connection.sendall(head("/v1/stream", **UPGRADE))
                self.assertEqual(status_of(connection), 101)
        self.assertGreater(scrape(bridge)("flametap_clients", kind="websocket"), 200)
        self.assertEqual(scrape(bridge).drops("too_many_clients"), 1)

    def test_what_the_ceiling_refuses_to_any_thread_is_counted(self):
        if SANITIZED:
            self.skipTest("a sanitizer's memory would count")
        bridge = self.serve(*HEALTH)
        client = self.pusher()
        # Little for history, and 40 MB as text.
        flood(client, 2)
        reply = client.ask(export={"query": {"kind": "wall"}, "format": "folded"})
        self.assertIn("does not fit in --memory", str(reply.get("error")))
        self.assertGreater(scrape(bridge)("flametap_allocation_failures_total"), 0)

    def test_the_helper_has_the_ceiling_too(self):
        program = [HELPER if HELPER.exists() else BINARY]
        self.ceiling = least_memory("helper", "--pid", os.getpid())
        with Running("helper", "--pid", os.getpid(), program=program,
                     env={"FLAMETAP_MEMORY": f"{self.ceiling}MB"}) as helper:
            self.address = helper.wait_for_output(r"^ready (.*)\n")[1]
            client = self.pusher()
            for form in FORMATS:
                flood(client, 6)
                client.ask(export={"query": {"kind": "wall"}, "format": form})
            self.assertAnswers(client)
            self.assertWithin(helper)
