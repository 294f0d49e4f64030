"""The conversation on /v1/stream, as docs/protocol.md describes it, in both subprotocols."""

import json
import re
import subprocess
import sys
import time

from websockets.exceptions import ConnectionClosed

from bridge import TOKEN, environment
from case import Tapped, work
from client import BINARY, JSON, LZ4
from harness import ROOT, read_line, wait_for
from stacks import Stacks


class Conversation:
    options = ("--requests",)

    def assertError(self, reply, code, last=True):
        self.assertEqual((reply.get("error", {}).get("code"), reply["last"]), (code, last), reply)
        self.assertTrue(reply["error"]["message"])

    def test_the_subprotocol_is_agreed(self):
        self.assertEqual(self.connect().socket.subprotocol, self.subprotocol)

    def test_get_gives_a_requests_profile_as_soon_as_it_has_responded(self):
        client = self.connect()
        reply = client.ask(get={"trace_id": self.request("/burn/0?ms=300&rounds=2")})
        profile = reply["profile"]
        self.assertEqual((profile["kind"], profile["transactions"]), ("wall", 1))
        self.assertGreater(reply["ms"].under(work("Burn0")), 400, reply["ms"])
        self.assertEqual(profile["threads"][0]["id"], 0)
        self.assertEqual(len(profile["thread"]), len(profile["stack"]))
        kinds = {frame["name"]: frame["kind"] for frame in client.frames}
        self.assertEqual(kinds[work("Burn0")], "managed")

    def test_lists_are_the_same_as_over_http(self):
        client, trace = self.connect(), self.request("/orders/1")
        expected = self.bridge.transaction(trace_id=trace)
        (listed,) = client.ask(list_transactions={"trace_id": trace})["transactions"]
        self.assertAlmostEqual(int(listed.pop("start")), int(expected.pop("start")), delta=1e6)
        self.assertEqual(listed, expected)
        (target,) = client.ask(list_targets={"pid": [self.service.pid]})["targets"]
        self.assertEqual(target.keys(), self.bridge.targets()[0].keys())

    def test_each_frame_and_stack_is_sent_once(self):
        client = self.connect()
        query = {"trace_id": self.request("/shapes?ms=30")}
        self.bridge.transaction(**query)
        first, again = client.ask(get=query), client.ask(get=query)
        self.assertTrue(first["dictionary"]["stacks"])
        self.assertFalse(any(again.get("dictionary", {}).values()))
        self.assertEqual(again["ms"].weights, first["ms"].weights)

        client.ask(get={"kind": "wall"})
        frames = [tuple(frame.values()) for frame in client.frames]
        self.assertEqual(len(set(frames)), len(frames))
        self.assertEqual(len(set(client.stacks)), len(client.stacks))

    def test_watch_reports_the_matching_transactions_until_cancelled(self):
        client = self.connect()
        watch = client.subscribe(watch={"query": {"name": "GET /burn/{n}"}, "profiles": True})
        bare = client.subscribe(watch={"query": {"status": "418"}})
        self.request("/status/418", 418)
        trace = self.request("/burn/1?ms=400")

        reply = client.receive(watch)
        self.assertEqual(reply["transaction"]["trace_id"], trace)
        self.assertIn(work("Burn1"), reply["ms"].frames)
        reply = client.receive(bare)
        self.assertEqual(reply["transaction"]["status"], "418")
        self.assertNotIn("profile", reply)
        (last,) = client.rest(client.send(watch, cancel={}))
        self.assertNotIn("transaction", last)

    def assertEmpty(self, reply):
        self.assertEqual([name for name, value in reply.items() if value], ["id"], reply)

    def test_a_confirmed_stream_sees_the_work_that_is_begun_after_its_empty_reply(self):
        client = self.connect()
        watch = client.send(watch={"query": {"status": "409"}, "confirm": True})
        self.assertEmpty(client.receive(watch))
        trace = self.request("/status/409", 409)
        self.assertEqual(client.receive(watch)["transaction"]["trace_id"], trace)

        follow = client.send(follow={"interval": "10ms", "confirm": True})
        self.assertEmpty(client.receive(follow))
        self.assertIn("profile", client.receive(follow))

    def test_the_confirmation_comes_before_the_past_and_never_before_a_refusal(self):
        client, trace = self.connect(), self.request("/orders/1")
        self.bridge.transaction(trace_id=trace)
        watch = client.send(watch={"query": {"trace_id": trace, "last": "1m"}, "confirm": True})
        self.assertEmpty(client.receive(watch))
        self.assertEqual(client.receive(watch)["transaction"]["trace_id"], trace)
        for action in ("follow", "watch"):
            refused = client.send(**{action: {"query": {"pid": [2**31 - 1]}, "confirm": True}})
            self.assertError(client.receive(refused), "not_found")

    def test_the_intervals_of_follow_add_up_to_the_whole(self):
        client = self.connect()
        follow = client.subscribe(follow={"query": {"kind": "wall"}, "interval": "100ms"})
        self.request("/burn/2?ms=400")
        done = time.time_ns()
        replies = [client.receive(follow)]
        while int(replies[-1]["profile"]["end"]) < done:
            replies.append(client.receive(follow))

        edges = [(int(each["profile"]["start"]), int(each["profile"]["end"])) for each in replies]
        self.assertGreater(len(edges), 1)
        for (_, end), (start, _) in zip(edges, edges[1:]):
            self.assertAlmostEqual(start, end, delta=1e5)
        whole = client.ask(get={"kind": "wall", "from": f"{edges[0][0] / 1e9:.6f}",
                                "to": f"{edges[-1][1] / 1e9:.6f}"})["ms"]
        parts = sum((each["ms"] for each in replies), Stacks())
        burnt = whole.under(work("Burn2"))
        self.assertGreater(burnt, 0)
        self.assertAlmostEqual(parts.under(work("Burn2")), burnt, delta=0.02 * burnt)
        self.assertAlmostEqual(parts.total, whole.total, delta=0.02 * whole.total)

    def test_an_attached_transaction_holds_what_ran_until_it_was_detached(self):
        client = self.connect()
        self.request("/burn/3?ms=200")
        self.request("/delay?ms=100")
        job = client.attach(name="draft", tags={"tenant": self.subprotocol})
        self.request("/burn/4?ms=400")
        reply = client.detach(job, name="export", status="ok", tags={"rows": "7"})
        self.request("/burn/5?ms=200")

        ended = reply["transaction"]
        self.assertEqual((ended["name"], ended["status"], ended["open"], ended["tags"]),
                         ("export", "ok", False, {"tenant": self.subprotocol, "rows": "7"}))
        for profile in (reply["ms"], self.bridge.profile(tag=f"tenant:{self.subprotocol}")):
            self.assertEqual({frame for frame in profile.frames if "Work.Burn" in frame},
                             {work("Burn4")})

    def test_a_cancelled_attach_is_discarded_and_frees_its_id(self):
        client = self.connect()
        job = client.attach(name="cancelled")
        self.assertEqual(len(self.bridge.transactions(name="cancelled")), 1)
        self.assertNotIn("profile", client.rest(client.send(job, cancel={}))[-1])
        self.assertEqual(self.bridge.transactions(name="cancelled"), [])
        self.assertTrue(client.ask(id=job, list_targets={})["targets"])

    def test_errors_have_the_documented_codes(self):
        client = self.connect()
        for code, action in (("invalid", {"get": {"kind": "heat"}}),
                             ("invalid", {"follow": {"interval": "1ms"}}),
                             ("invalid", {"follow": {"query": {"percentile": 99}}}),
                             ("invalid", {"watch": {"query": {"to": "2040-01-01T00:00:00Z"}}}),
                             ("invalid", {"attach": {"trace_id": "short"}}),
                             ("invalid", {}),
                             ("not_found", {"get": {"trace_id": "ab" * 16}}),
                             ("not_found", {"attach": {"pid": 2**22 + 1}}),
                             ("gone", {"get": {"to": "2020-01-01T00:00:00Z"}})):
            with self.subTest(action):
                self.assertError(client.receive(client.send(**action)), code)

    def test_an_id_in_use_is_refused_without_ending_its_first_request(self):
        client = self.connect()
        job = client.attach()
        self.assertError(client.receive(client.send(job, get={})), "invalid", last=False)
        self.assertIn("profile", client.detach(job))

    def test_an_id_has_1_to_127_bytes(self):
        client = self.connect()
        client.ask(id="x" * 127, list_targets={})
        for id in ("", "x" * 128):
            client.send(id, list_targets={})
            reply = client.receive_any()
            self.assertError(reply, "invalid")
            self.assertIn(reply["id"], (id, ""))

    def test_a_malformed_message_is_refused_and_the_connection_goes_on(self):
        client = self.connect()
        for message in self.malformed:
            with self.subTest(message[:20]):
                client.send_raw(message)
                self.assertError(client.receive(""), "invalid")
        client.ask(list_targets={})

    def test_a_message_may_come_in_fragments(self):
        client = self.connect()
        message = client.encode({"id": "split", "list_targets": {}})
        client.send_raw([message[:3], message[3:6], message[6:]])
        self.assertTrue(client.receive("split")["targets"])

    def test_an_oversized_message_closes_only_its_own_connection(self):
        client, other = self.connect(), self.connect()
        with self.assertRaises(ConnectionClosed) as closed:
            client.receive(client.send(get={"name": "x" * 65536}))
        self.assertEqual(closed.exception.rcvd and closed.exception.rcvd.code, 1009)
        other.ask(list_targets={})


class TextStreamTest(Conversation, Tapped):
    subprotocol = JSON
    malformed = ("", "{", "[]", "null", '{"id": {}, "get": {}}', "[" * 30000)

    def test_a_field_of_the_wrong_type_is_refused(self):
        client = self.connect()
        for action in ({"get": 5}, {"get": {"pid": "one"}}, {"get": {"tags": ["a"]}},
                       {"get": {"pid": [-1]}}, {"get": {}, "watch": {}}):
            with self.subTest(action):
                client.send_raw(json.dumps({"id": "typed", **action}))
                self.assertError(client.receive("typed"), "invalid")

    def test_the_client_on_the_protocol_page_works(self):
        page = (ROOT / "docs/protocol.md").read_text()
        (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        url = f"ws://127.0.0.1:{self.bridge.port}/v1/stream"
        process = self.enterContext(subprocess.Popen(
            [sys.executable, "-c", program, url], stdout=subprocess.PIPE,
            env=environment({"FLAMETAP_TOKEN": TOKEN})))
        self.addCleanup(process.kill)

        def printed():
            self.assertIsNone(process.poll())
            self.request("/burn/6?ms=200")
            try:
                return re.fullmatch(r"GET /burn/\{n\} \d+\.\d ms Workload\.Work\.Burn6",
                                    read_line(process, timeout=1))
            except AssertionError:
                return None  # It had not connected yet.
        wait_for(printed, "the example to print a request")


class BinaryStreamTest(Conversation, Tapped):
    subprotocol = BINARY
    malformed = (b"", b"\x07abc", b"\x00\xff\xff\xff", b"\x01\x10", b"\x01\x10\0\0\0\xff\xff")

    def test_a_request_that_would_expand_beyond_the_limit_is_refused(self):
        client = self.connect()
        client.send_raw(client.encode({"id": "large", "get": {"name": "x" * 65536}}, LZ4))
        self.assertError(client.receive(""), "limit")

    def test_a_large_reply_is_compressed(self):
        self.request("/shapes?ms=10")
        client = self.connect()
        self.assertGreater(client.ask(get={"kind": "wall"})["ms"].total, 0)
        self.assertEqual(client.compressed_replies, 1)

    def test_a_request_may_be_compressed(self):
        client = self.connect()
        client.send_raw(client.encode({"id": "z" * 100, "list_targets": {}}, LZ4))
        self.assertTrue(client.receive("z" * 100)["targets"])
