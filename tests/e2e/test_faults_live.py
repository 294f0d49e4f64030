"""`record` and `serve` on live targets, while each allocation and system call fails in turn."""

import asyncio
import contextlib
import http.client
import re
import signal
import time
import unittest

from websockets.exceptions import WebSocketException

from backends import Pyroscope, sink
from bridge import TOKEN, Running, flametap
from case import Case, request
from client import BINARY, JSON, Client
from faults import THOROUGH, check_ending, in_turn
from harness import Service, get, wait_for
from redis_server import RedisServer
from socket_client import PUSHING, SocketClient
from workloads import NATIVE, NODE_JITDUMP, NODE_MAP, Workload, node

# A run takes long, so in `make test` many calls fail in each.
DEPTH, EACH = (4, 1) if THOROUGH else (3, 8)
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
thorough = unittest.skipUnless(THOROUGH, "it is for `make faults`")


@contextlib.contextmanager
def may_be_refused():
    """A client may get an error or lose its connection, but is never left waiting."""
    try:
        yield
    except (TimeoutError, asyncio.TimeoutError) as error:
        raise AssertionError("a client got no answer") from error
    except (OSError, EOFError, ValueError, http.client.HTTPException, WebSocketException):
        pass


class RecordFaults(Case):
    def assertSurvives(self, *arguments, then=lambda: None, **options):
        def scenario(env):
            outcome = flametap("record", "--rate", 2000, *arguments, env=env, **options)
            check_ending(outcome)
            then()
        self.assertGreater(in_turn(scenario, DEPTH, EACH), 50)

    def test_a_launched_command(self):
        self.assertSurvives("--kind", "wall", "--", NATIVE, stdin=b"thread 15\nfork\n")

    @thorough
    def test_node_with_a_map_and_with_a_jitdump(self):
        for flags in NODE_MAP, NODE_JITDUMP:
            with self.subTest(flags), Workload(node(*flags)) as workload:
                def work():
                    workload.send("split", 40)
                work()
                self.assertSurvives("--pid", workload.pid, "--duration", "50ms",
                                    then=lambda: (workload.answer(), work()))

    @thorough
    def test_dotnet_under_each_sampler(self):
        for sampler in "eventpipe", "perf":
            with self.subTest(sampler), Service() as service:
                self.assertSurvives(
                    "--pid", service.pid, "--sampler", sampler, "--requests", "--format",
                    "flametap", "-o", self.folder() / "out",
                    "--while", f"curl -s http://127.0.0.1:{service.port}/burn/0?ms=20",
                    then=lambda: request(service, "/burn/0?ms=1"))


class ServeFaults(Case):
    def assertSurvives(self, visit, *arguments, then=lambda: None):
        def scenario(env):
            with Running("serve", "--listen", "127.0.0.1:0", *arguments,
                         env={"FLAMETAP_TOKEN": TOKEN, **env}) as bridge:
                try:
                    wait_for(lambda: "\n" in bridge.stdout or bridge.process.poll() is not None,
                             "it to listen or to give up")
                    if listening := re.match(r"listening on .*:(\d+)/", bridge.stdout):
                        visit(int(listening[1]))
                finally:
                    check_ending(bridge.stop(signal.SIGTERM))
            then()
        self.assertGreater(in_turn(scenario, DEPTH, EACH), 50)

    def fetch(self, port, *paths):
        for path in paths:
            with may_be_refused():
                get(port, path, AUTHORIZED)

    def test_clients_of_http_and_websockets(self):
        workload = self.enterContext(Workload())

        def visit(port):
            for subprotocol in JSON, BINARY:
                with may_be_refused(), Client(port, subprotocol) as client:
                    client.send(follow={"interval": "100ms"})
                    attached = client.send(attach={"name": "job", "tags": {"a": "b"}})
                    workload.cue("split", 5)
                    client.send(attached, detach={})
                    client.rest(client.send(get={}))
            self.fetch(port, "/", "/v1/targets", "/v1/transactions", "/v1/profile?format=pprof",
                       "/metrics")
            wait_for(lambda: is_gone_or_well(port), "it to recover")

        def is_gone_or_well(port):
            began = time.time()
            workload.cue("split", 5)
            with may_be_refused():
                try:
                    answer = get(port, f"/v1/profile?from={began:.6f}&rate=10000", AUTHORIZED)
                except ConnectionRefusedError:
                    return True
                return answer.status == 200 and answer.body
        self.assertSurvives(visit, "--pid", workload.pid, "--rate", 2000)

    def test_an_sdk(self):
        path = self.folder() / "socket"

        def visit(port):
            if path.exists():
                with may_be_refused(), SocketClient(path) as client:
                    client.ask(hello=PUSHING)
                    span_id = client.transact("job", "f", "g", status="500")
                    client.ask(export={"query": {"span_id": span_id}, "format": "sentry"})
        self.assertSurvives(visit, "--socket", path)

    @thorough
    def test_sinks_and_a_fleet(self):
        workload, redis, backend = (self.enterContext(each())
                                    for each in (Workload, RedisServer, Pyroscope))

        def visit(port):
            workload.cue("split", 30)
            self.fetch(port, "/v1/profile", "/v1/sinks")

        def check_backend():
            faults, backend.faults = backend.faults, []
            # It is right to send again what got no answer.
            self.assertEqual([each for each in faults if "deduplicated" not in each], [])
        self.assertSurvives(visit, "--pid", workload.pid, "--rate", 2000,
                            *sink(backend, flush="1s"), "--sink", f"fleet={redis.url}?flush=1s",
                            then=check_backend)
        self.assertSurvives(visit, "--fleet", redis.url)
