"""Clients that are silent, deaf, hasty or too many. The target and the others must not notice."""

import contextlib
import os
import select
import socket
import time
from pathlib import Path

from bridge import flametap
from case import Case, tap
from client import BINARY, LZ4, Client, exceptions
from harness import BINARY as PROGRAM
from harness import get, wait_for
from metrics import HEALTH, health_port, scrape, wait_for_clients
from raw_client import UPGRADE, connect, frame, head, read_to_end, status_of, vanish
from socket_client import PUSHING, SocketClient
from workloads import Workload

WEBSOCKET = head("/v1/stream", **UPGRADE)


def descriptors(bridge):
    """All but the two that it opens once, when a sample first falls in the kernel or the vDSO."""
    count = 0
    for link in Path(f"/proc/{bridge.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += not os.readlink(link).startswith(("/proc/kallsyms", "/memfd:vdso"))
    return count


class Crowded(Case):
    def setUp(self):
        self.workload = self.enterContext(Workload())

    def start(self, *arguments, **options):
        # At this rate a whole cue fits in a ring, so no loss is the machine's fault.
        self.bridge = self.enterContext(tap(self.workload.pid, "--rate", 500, *HEALTH, *arguments,
                                            **options))
        return self.bridge

    def connect(self, first=b""):
        return self.enterContext(connect(self.bridge.port, first))

    def websocket(self):
        connection = self.connect(WEBSOCKET)
        self.assertEqual(status_of(connection), 101)
        return connection

    def assert_still_profiles(self):
        self.assertSees(self.bridge, lambda: self.workload.cue("split", 100), 100)
        self.assertEqual(self.bridge.targets()[0]["losses"], {})


class TimeoutTest(Crowded):
    def test_silent_and_slow_connections_are_closed_and_those_that_wait_on_us_are_not(self):
        path = self.folder() / "socket"
        bridge = self.start("--client-timeout", "1s", "--socket", path)
        idle = self.enterContext(Client(bridge.port))
        waiting = self.connect(head("/debug/pprof/profile?seconds=2"))
        silent = [self.connect(), self.connect(b"GET /healthz HTT"),
                  self.connect(head("/healthz")),
                  self.connect(head("/healthz", **{"Content-Length": "9"})
                               .replace(b"GET", b"POST")),
                  self.enterContext(connect(health_port(bridge)))]
        sdk = self.enterContext(SocketClient(path))

        dripping = self.connect(b"GET /healthz HTTP/1.1\r\nPadding: ")

        def drip():
            with contextlib.suppress(ConnectionError):
                dripping.send(b"x")
            return select.select([dripping], [], [], 0.1)[0]
        wait_for(drip, "the end of a connection that sends a byte now and then")
        self.assertEqual(read_to_end(dripping), b"")
        for connection in silent:
            read_to_end(connection)
        self.assertIn(b"no hello came", sdk.receive())
        self.assertEqual(status_of(waiting), 200)
        idle.ask(list_targets={})
        self.assertGreaterEqual(scrape(bridge).drops("timed_out"), 5)

    def test_a_connection_that_was_kept_after_its_answer_is_closed_and_not_counted(self):
        bridge = self.start("--client-timeout", "2s")
        self.assertIn(b"HTTP/1.1 200", read_to_end(self.connect(head("/healthz"))))
        self.assertEqual(scrape(bridge).drops("timed_out"), 0)

    def test_clients_that_never_read_or_answer_are_dropped_and_cost_the_others_nothing(self):
        bridge = self.start("--client-timeout", "1s")
        self.workload.cue("split", 100)
        reader = self.enterContext(Client(bridge.port))
        deaf = self.websocket()
        # Each is answered with an error that quotes its id: some 20 MB in all.
        with contextlib.suppress(ConnectionError):
            deaf.sendall(frame(id="x" * 120, cancel={}) * 70_000)
        pipelining = self.connect(head("/ui/flame.js") * 400)
        self.assert_still_profiles()
        self.assertGreater(reader.ask(get={})["ms"].under("hot"), 0)

        wait_for_clients(bridge, websocket=1, http=0)
        self.assertGreaterEqual(scrape(bridge).drops("timed_out"), 2)
        self.assertLess(read_to_end(deaf).count(b"x" * 120), 70_000)
        self.assertLess(read_to_end(pipelining).count(b"HTTP/1.1 200"), 400)
        reader.ask(list_targets={})

    def test_a_websocket_that_answers_no_ping_is_closed_and_its_transaction_dropped(self):
        bridge = self.start("--client-timeout", "50ms")

        def attach():
            """A busy machine may keep us from sending in so short a time."""
            with contextlib.suppress(AssertionError, ConnectionError):
                connection = self.websocket()
                connection.sendall(frame(id="job", attach={}))
                return b'"open":true' in connection.recv(4096) and connection
        self.assertIn(b"\x89", read_to_end(wait_for(attach, "a WebSocket")))
        wait_for(lambda: scrape_when_let(bridge) == 0, "the transaction to go")


def scrape_when_let(bridge):
    with contextlib.suppress(ConnectionError):
        return scrape(bridge)("flametap_queries")


class CrowdTest(Crowded):
    def test_a_thousand_clients_connect_and_vanish_and_leave_nothing_behind(self):
        bridge = self.start("--client-timeout", "1m")
        self.assert_still_profiles()
        wait_for_clients(bridge, http=0)
        before = descriptors(bridge)
        beginnings = [b"", b"GET /v1/pro", head("/debug/pprof/profile?seconds=600"), WEBSOCKET,
                      WEBSOCKET]
        crowd = [self.connect(beginnings[number % 5]) for number in range(1000)]
        for following, attaching in zip(crowd[3::5], crowd[4::5]):
            self.assertEqual((status_of(following), status_of(attaching)), (101, 101))
            following.sendall(frame(id="a", follow={"interval": "1m"}))
            attaching.sendall(frame(id="a", attach={}) + frame(id="b", get={})[:9])
        wait_for_clients(bridge, http=600, websocket=400)
        wait_for(lambda: scrape(bridge)("flametap_queries") == 600, "all their queries")
        self.assert_still_profiles()

        for number, connection in enumerate(crowd):
            (vanish if number % 2 else socket.socket.close)(connection)
        wait_for_clients(bridge, http=0, websocket=0)
        wait_for(lambda: scrape(bridge)("flametap_queries") == 0, "their queries to go")
        wait_for(lambda: descriptors(bridge) <= before, "their descriptors to go")
        self.assertEqual([each for each in bridge.transactions() if each["open"]], [])
        self.assert_still_profiles()

    def test_clients_cannot_take_the_descriptors_that_a_new_target_needs(self):
        path = self.folder() / "socket"
        bridge = self.start("--client-timeout", "1m", "--socket", path,
                            program=["prlimit", "--nofile=256", PROGRAM])
        client = self.enterContext(Client(bridge.port))
        crowd = [self.connect() for _ in range(400)]
        self.assertRegex(read_to_end(crowd[-1]), rb"(?s)^HTTP/1.1 503 .*ulimit -n")
        for _ in range(100):
            crowd.append(self.enterContext(socket.socket(socket.AF_UNIX)))
            crowd[-1].connect(str(path))
        self.assertIn(b"ulimit -n", read_to_end(crowd[-1]))
        self.assertGreater(scrape(bridge).drops("no_descriptors"), 250)
        self.assertEqual(get(health_port(bridge), "/healthz").status, 200)

        worker = self.workload.cue("fork")
        wait_for(lambda: worker in [each["pid"] for each in client.ask(list_targets={})["targets"]],
                 "the worker to be a target")
        self.workload.cue("worker", 0, "split", 100)
        self.assertGreater(client.ask(get={"pid": [worker]})["ms"].under("hot"), 0)
        for connection in crowd:
            connection.close()
        wait_for_clients(bridge, http=0, sdk=0)
        self.assert_still_profiles()

    def test_past_the_most_clients_the_next_is_told_so_until_one_leaves(self):
        path = self.folder() / "socket"
        bridge = self.start("--max-clients", 2, "--max-sdk-clients", 1, "--socket", path)
        first, _ = self.websocket(), self.websocket()
        self.assertRegex(read_to_end(self.connect()), rb"(?s)^HTTP/1.1 503 .*--max-clients")
        self.assertIn("no more clients", flametap("watch", bridge.url + "#token=x").complaint())
        self.enterContext(SocketClient(path)).ask(hello=PUSHING)
        self.assertIn(b"--max-sdk-clients", self.enterContext(SocketClient(path)).receive())
        self.assertEqual(scrape(bridge).drops("too_many_clients"), 3)
        first.close()
        wait_for_clients(bridge, websocket=1)
        self.assertTrue(bridge.targets())


class PatienceTest(Crowded):
    def test_bytes_that_must_wait_for_an_answer_to_go_out_do_not_keep_the_bridge_busy(self):
        bridge = self.start()
        long_wait = head("/debug/pprof/profile?seconds=600")
        self.connect(long_wait * 2)
        late = self.connect(long_wait)
        wait_for(lambda: scrape(bridge)("flametap_queries") == 2, "both to wait")
        late.sendall(long_wait)
        unread = self.connect(head("/ui/flame.js") * 600)

        def rests():
            """A thread that spins is always running or ready to, however busy the machine."""
            stat = Path(f"/proc/{bridge.process.pid}/task/{bridge.process.pid}/stat")
            return all(time.sleep(0.01) or stat.read_text().rpartition(") ")[2][0] == "S"
                       for _ in range(5))
        wait_for(rests, "the server's thread to sleep")
        wait_for_clients(bridge, http=3)
        unread.sendall(head("/healthz", Connection="close"))
        self.assertEqual(read_to_end(unread).count(b"HTTP/1.1 200"), 601)

    def test_a_client_that_shuts_its_sending_half_still_gets_its_answer(self):
        self.start()
        connection = self.connect(head("/v1/targets"))
        connection.shutdown(socket.SHUT_WR)
        self.assertEqual(status_of(connection), 200)


class MessageTest(Crowded):
    def test_the_size_of_a_request_follows_the_option_packed_or_not(self):
        path = self.folder() / "socket"
        bridge = self.start("--max-message", "128KB", "--socket", path)
        client = self.enterContext(Client(bridge.port, BINARY))
        sdk = self.enterContext(SocketClient(path))
        sdk.ask(hello=PUSHING)

        def ask_packed(size):
            client.send_raw(client.encode({"id": "a", "get": {"name": "x" * size}}, LZ4))
            return client.receive_any()["id"]
        self.assertEqual((ask_packed(100_000), ask_packed(140_000)), ("a", ""))
        self.assertEqual(client.receive(client.send("b", get={"name": "x" * 100_000}))["id"], "b")
        self.assertEqual(sdk.ask(get={"name": "x" * 100_000})["id"], "ask")

        with self.assertRaisesRegex(exceptions.ConnectionClosed, "1009.*131072.*--max-message"):
            client.receive(client.send(get={"name": "x" * 140_000}))
        with contextlib.suppress(ConnectionError):
            sdk.send(b"{" * 140_000)
        self.assertIn(b"at most 131072", sdk.receive())
        self.assertEqual(scrape(bridge).drops("message_too_large"), 2)

    def test_oversized_headers_are_counted_and_logged(self):
        bridge = self.start()
        for request in head("/v1/targets", Cookie="x" * 40_000), head("/" + "x" * 40_000):
            with connect(bridge.port) as connection, contextlib.suppress(ConnectionError):
                connection.sendall(request)
                self.assertEqual(read_to_end(connection), b"")
        self.assertEqual(scrape(bridge).drops("message_too_large"), 2)
        self.assertIn("its headers have more than 32 KB", bridge.stop().stderr)

    def test_a_hasty_client_is_refused_for_a_while_but_can_end_what_it_began(self):
        path = self.folder() / "socket"
        bridge = self.start("--max-message-rate", 5, "--socket", path)
        client = self.enterContext(Client(bridge.port))
        job = client.attach(pid=self.workload.pid)
        ids = [client.send(list_targets={}) for _ in range(200)]
        client.detach(job)
        errors = [reply["error"] for reply in map(client.receive, ids) if "error" in reply]
        self.assertBetween(1, len(errors), 196)
        self.assertEqual(errors[0]["code"], "limit")
        self.assertIn("--max-message-rate", errors[0]["message"])
        self.assertEqual(scrape(bridge).drops("message_rate"), len(errors))
        self.enterContext(Client(bridge.port)).ask(list_targets={})
        wait_for(lambda: "error" not in client.receive(client.send(list_targets={})), "its turn")

        sdk = self.enterContext(SocketClient(path))
        sdk.ask(hello=PUSHING)
        wait_for(lambda: "--max-message-rate" in str(sdk.ask(list_targets={})), "a refusal")
