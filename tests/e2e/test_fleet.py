"""Real bridges with real targets, a real Redis, and readers that must say what the bridges say."""

import os
import secrets
import signal
import unittest

from bridge import TOKEN, Bridge, flametap, span_of
from browser import Browser, Page
from case import EVENTPIPE, Case, tap, work
from client import Client
from harness import Service, traceparent, wait_for
from redis_server import RedisServer
from socket_client import PUSHED, PUSHING, SocketClient, mark
from stacks import Stacks
from workloads import Workload

GAP = "missing_batches"


def member(pid, redis, host, service, *arguments, sink=""):
    return tap(pid, "--rate", 1000, "--label", f"host={host}", "--service", service,
               "--sink", f"fleet={redis.url}?interval=100ms&{sink}", *arguments)


def sinks_of(bridge):
    return bridge.answer("/v1/sinks").json()["sinks"]


class FleetCase(Case):
    def ask(self, bridge, **query):
        with Client(bridge.port) as client:
            return client.ask(get=query)

    def whole(self, reader, **query):
        """The answer, once no batch is missing from it."""
        def attempt():
            reply = self.ask(reader, **query)
            return GAP not in reply["profile"]["losses"] and reply
        return wait_for(attempt, f"every batch of {query}")

    def assertSame(self, ours, theirs):
        """To 10 microseconds on each stack, as shares of a record are rounded."""
        self.assertGreater(theirs.total, 0)
        for stack in ours.weights.keys() | theirs.weights.keys():
            self.assertAlmostEqual(ours.weights.get(stack, 0), theirs.weights.get(stack, 0),
                                   delta=0.01, msg=stack)


class ThreeHostsTest(FleetCase):
    @classmethod
    def setUpClass(cls):
        enter = cls.enterClassContext
        redis = enter(RedisServer())
        cls.front, cls.back, cls.job = enter(Service()), enter(Service()), enter(Workload())
        cls.reader = enter(Bridge("--fleet", redis.url))
        keep = ("--requests", "--keep")
        cls.bridges = {
            "web-1": enter(member(cls.front.pid, redis, "web-1", "front", *EVENTPIPE, *keep,
                                  "none", sink="transactions=all")),
            "web-2": enter(member(cls.back.pid, redis, "web-2", "back", *keep, "failed",
                                  "--keep", "100ms")),
            "batch-1": enter(member(cls.job.pid, redis, "batch-1", "job"))}
        wait_for(lambda: len(cls.reader.targets()) == 3, "three targets")

    def work_everywhere(self):
        self.job.send("split", 150)
        self.front.get("/split?ms=150")
        self.back.get("/split?ms=150")
        self.job.answer()

    def traced(self, front, back):
        trace_id = secrets.token_hex(16)
        self.front.get(front, traceparent(trace_id))
        self.back.get(back, traceparent(trace_id))
        for host in "web-1", "web-2":
            self.bridges[host].transaction(trace_id=trace_id)
        return trace_id

    def test_each_host_has_the_profile_that_its_own_bridge_has(self):
        time = span_of(self.work_everywhere)
        everything = Stacks()
        for host, bridge in self.bridges.items():
            with self.subTest(host):
                own = self.ask(bridge, kind="cpu", **time)["ms"]
                self.assertSame(self.whole(self.reader, tags={"host": host}, **time)["ms"], own)
                everything += own
        self.assertSame(self.whole(self.reader, **time)["ms"], everything)
        for host, bridge in self.bridges.items():
            with self.subTest(host, kind="wall"):
                query = {"kind": "wall", "idle": True, **time}
                self.assertAlmostEqual(
                    self.whole(self.reader, tags={"host": host}, **query)["ms"].total,
                    self.ask(bridge, **query)["ms"].total, delta=0.1)

    def test_a_trace_id_gives_the_request_across_services(self):
        trace_id = self.traced("/burn/1?ms=150", "/burn/2?ms=150")
        wait_for(lambda: len(self.reader.transactions(trace_id=trace_id)) == 2, "both parts")
        query = {"trace_id": trace_id, "kind": "cpu"}
        own = {host: self.ask(self.bridges[host], **query)["ms"] for host in ("web-1", "web-2")}
        for host, part in own.items():
            self.assertSame(self.whole(self.reader, tags={"host": host}, **query)["ms"], part)

        merged = self.whole(self.reader, **query)
        self.assertEqual(merged["profile"]["transactions"], 2)
        self.assertEqual(merged["samples"].total, sum(
            self.ask(self.bridges[host], **query)["samples"].total for host in own))
        self.assertLessEqual({work("Burn1"), work("Burn2")}, merged["ms"].frames)

    def test_a_service_that_did_not_keep_its_part_is_left_out_of_the_trace(self):
        def quick_trace():
            trace_id = self.traced("/ping", "/ping")
            return not self.bridges["web-2"].transaction(trace_id=trace_id)["kept"] and trace_id
        trace_id = wait_for(quick_trace, "a request that is not kept")
        failure = self.traced("/ping", "/status/500")
        wait_for(lambda: len(self.reader.transactions(trace_id=failure)) == 2, "a later trace")
        self.assertEqual([each["service"] for each in self.reader.transactions(trace_id=trace_id)],
                         ["front"])

    def test_live_streams_cover_all_hosts(self):
        client = self.enterContext(Client(self.reader.port))
        following = client.subscribe(follow={"interval": "200ms"})
        watching = client.subscribe(watch={"query": {"status": "503"}})
        time = span_of(self.work_everywhere)
        self.traced("/status/503", "/status/503")
        self.assertCountEqual([client.receive(watching)["transaction"]["host"] for _ in "12"],
                              ["web-1", "web-2"])

        replies = [client.receive(following)]
        while int(replies[-1]["profile"]["end"]) < float(time["to"]) * 1e9:
            replies.append(client.receive(following))
        covered = {"from": nanoseconds(replies[0]["profile"]["start"]),
                   "to": nanoseconds(replies[-1]["profile"]["end"])}
        streamed = sum((reply["ms"] for reply in replies), Stacks())
        # On a machine so busy that a batch comes seconds late, the stream goes on and says so.
        if not any(GAP in reply["profile"]["losses"] for reply in replies):
            self.assertSame(streamed, self.whole(self.reader, **covered)["ms"])

    @unittest.skipIf(os.environ.get("TEST_SANITIZED"), "the others run the same C code")
    def test_three_bridges_appear_in_one_viewer(self):
        page = self.enterContext(Page(self.enterContext(Browser())))
        page.open(f"{self.reader.url}#token={TOKEN}&order=total")
        options = "[...document.querySelectorAll('#target option')]"
        page.wait(f"{options}.length == 4")
        self.assertEqual(page.run(f"{options}.map(each => each.text)"),
                         ["All targets", f"back · web-2 · {self.back.pid}",
                          f"front · web-1 · {self.front.pid}", f"job · batch-1 · {self.job.pid}"])
        self.work_everywhere()
        for function in "outer", "Workload.Split":
            page.wait_for_text("#function-table", function)
        page.click("#threads")
        page.wait_for_text("#threads-menu", "several hosts")
        page.press("Escape")

        page.run("document.querySelector('#target').focus()")
        page.press("j")
        page.wait_for_text("#chips", "batch-1")
        wait_for(lambda: "Workload." not in page.text("#function-table"), "only the job")
        self.assertIn("outer", page.text("#function-table"))

        trace_id = self.traced("/burn/1?ms=150", "/burn/2?ms=150")
        wait_for(lambda: len(self.reader.transactions(trace_id=trace_id)) == 2, "both parts")
        page.click("#tab-transactions")

        def admits_to_lacking_some():
            self.back.get("/ping")  # too quick to be kept, unless the machine stalls
            return "sent only some" in page.text("aside")
        wait_for(admits_to_lacking_some, "a remark on the list")
        page.click("#find")
        page.type(trace_id)
        page.click("#transaction-table tr", "The whole trace")
        page.wait_for_text("#title", "One trace")
        page.wait_for_text("#summary", "2 transactions")
        page.click("#transaction-table tr", "back: ")
        page.wait_for_text("#facts", "web-2")
        self.assertEqual(page.problems(), [])


class SdkTest(FleetCase):
    def test_pushed_samples_and_failures_reach_a_reader_and_a_file(self):
        redis = self.enterContext(RedisServer())
        path = self.folder() / "socket"
        bridge = self.enterContext(Bridge("--socket", path, "--keep", "failed",
                                          "--sink", f"fleet={redis.url}?interval=100ms"))
        reader = self.enterContext(Bridge("--fleet", redis.url))
        client = self.enterContext(SocketClient(path))
        client.ask(hello={**PUSHING, "service": "script"})
        client.transact("fine", "a")
        span_id = client.transact("broken", "b", "b", "c", status="error")
        wait_for(lambda: client.mark(mark(PUSHED, 0)) or reader.transactions(), "the transaction")
        client.process.kill()

        (kept,) = reader.transactions()
        self.assertEqual([kept[key] for key in ("name", "service", "failed", "kept")],
                         ["broken", "script", True, True])
        self.assertEqual(reader.profile(span_id=span_id).weights, {("b",): 20, ("c",): 10})
        everything = {("a",): 10, ("b",): 20, ("c",): 10}
        self.assertEqual(reader.profile(kind="wall").weights, everything)
        for source in bridge, reader:
            saved = source.answer("/v1/profile", format="flametap").body
            converted = flametap("convert", "-", "--kind", "wall", "--rate", 1000, stdin=saved)
            self.assertEqual(converted.folded().weights, everything)
            total = flametap("convert", "-", "--name", "fine", stdin=saved).expect(0)
            self.assertEqual("only some of its transactions" in total.stderr, source is reader)


def nanoseconds(text):
    return f"{text[:-9]}.{text[-9:]}"


class RestartTest(FleetCase):
    def setUp(self):
        self.redis = self.enterContext(RedisServer())
        self.workload = self.enterContext(Workload())

    def join(self, sink=""):
        bridge = self.enterContext(member(self.workload.pid, self.redis, "one", "job", sink=sink))
        reader = self.enterContext(Bridge("--fleet", self.redis.url))
        reader.wait_for_target(self.workload.pid)
        return bridge, reader

    def work(self):
        return span_of(lambda: self.workload.cue("split", 200))

    def test_what_ran_while_redis_was_down_arrives_once(self):
        bridge, reader = self.join()
        before = self.work()
        self.whole(reader, **before)
        self.redis.call("SAVE")
        self.redis.kill()
        meanwhile = self.work()
        reader.wait_for_output("trying again")
        self.redis.start()
        for time in meanwhile, before:
            self.assertSame(self.whole(reader, **time)["ms"], self.ask(bridge, **time)["ms"])

    def test_what_did_not_fit_the_queue_is_a_marked_gap(self):
        bridge, reader = self.join("queue=4KB")
        self.redis.kill()
        meanwhile = self.work()
        # The idle batches that follow push the busy ones out.
        wait_for(lambda: sinks_of(bridge)[0]["dropped"]["samples"] > 100, "the queue to overflow")
        self.redis.start()

        # It goes on overflowing until the bridge next tries.
        def arrives():
            time = self.work()
            return GAP not in self.ask(reader, **time)["profile"]["losses"] and time
        after = wait_for(arrives, "batches to arrive again")
        self.assertSame(self.ask(reader, **after)["ms"], self.ask(bridge, **after)["ms"])
        self.assertIn(GAP, self.ask(reader, **meanwhile)["profile"]["losses"])

    def test_a_reader_that_is_killed_and_started_again_has_it_all(self):
        bridge, reader = self.join()
        start = self.work()["from"]
        reader.stop(signal.SIGKILL)
        time = {**self.work(), "from": start}
        own = self.ask(bridge, **time)["ms"]

        # Its last batch is flushed, and ends its target.
        bridge.stop().expect(0)
        for _ in range(2):
            reader = self.enterContext(Bridge("--fleet", self.redis.url))
            self.assertSame(self.ask(reader, **time)["ms"], own)
            (target,) = reader.targets()
            self.assertEqual((target["state"], target["losses"].get(GAP)), ("ended", None))

    def test_the_stream_is_capped_and_split_by_service(self):
        sinks = [word for service in ("job", "other") for word in (
            "--sink", f"fleet={self.redis.url}?stream={service}&tag=service:{service}"
                      "&interval=100ms&maxlen=2")]
        self.redis.call("CONFIG", "SET", "stream-node-max-entries", 1)
        bridge = self.enterContext(tap(self.workload.pid, "--service", "job", *sinks))
        wait_for(lambda: all(each["sent"]["parcels"] > 4 for each in sinks_of(bridge)),
                 "five batches")
        for service, count in ("job", 1), ("other", 0):
            self.assertEqual(self.redis.call("XLEN", service), 2)
            with Bridge("--fleet", f"{self.redis.url}?stream={service}") as reader:
                self.assertEqual(len(reader.targets()), count)
