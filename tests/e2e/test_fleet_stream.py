"""A reader of a fleet, on a real Redis whose entries have known numbers, or are bad."""

import itertools
import os
import random
import secrets
import signal
import struct
import zlib

from bridge import Bridge, flametap
from browser_recordings import HEADER, MS, Target, recording
from case import Case
from certificates import Authority
from client import Client
from fleet_batches import Host
from harness import wait_for
from redis_server import RedisServer, hold_port
from workloads import Workload

PASSWORD = "a secret: of the tests"
GAP = "missing_batches"


class StreamTest(Case):
    """Each test has a stream of its own."""

    @classmethod
    def setUpClass(cls):
        cls.redis = cls.enterClassContext(RedisServer())

    def setUp(self):
        self.stream = secrets.token_hex(4)

    def add(self, *batches, stream=""):
        with self.redis.connect() as connection:
            return [connection.call("XADD", self.stream + stream, "*", "batch", batch)
                    for batch in batches]

    def reader(self, *streams):
        names = "&".join(f"stream={self.stream}{each}" for each in streams or [""])
        return self.enterContext(Bridge("--fleet", f"{self.redis.url}?{names}"))

    def losses(self, reader, **query):
        with Client(reader.port) as client:
            return client.ask(get=query)["profile"]["losses"]

    def test_equal_pids_on_two_hosts_stay_apart(self):
        one, two = Host("one"), Host("two", "cart")
        two.epoch = one.epoch
        trace_id = secrets.token_hex(16)
        self.add(one.batch(0, 100, "main;a", True, [one.transaction(0, 30, "GET /", trace_id)]),
                 two.batch(0, 70, "main;b", True, [two.transaction(5, 25, "GET /", trace_id)]))
        reader = self.reader()

        self.assertEqual([(each["host"], each["pid"]) for each in reader.targets()],
                         [("one", 7), ("two", 7)])
        self.assertEqual(reader.profile(pid=7).weights, {("main", "a"): 100, ("main", "b"): 70})
        self.assertEqual(reader.profile(pid=7, tag="host:two").weights, {("main", "b"): 70})
        self.assertEqual(reader.profile(tag="service:shop").weights, {("main", "a"): 100})
        self.assertEqual(reader.profile(trace_id=trace_id).weights,
                         {("main", "a"): 30, ("main", "b"): 20})
        self.assertEqual([(each["host"], each["service"]) for each in reader.transactions()],
                         [("one", "shop"), ("two", "cart")])
        with Client(reader.port) as client:
            threads = client.ask(get={})["profile"]["threads"][1:]
        self.assertCountEqual([each["host"] for each in threads], ["one", "two"])

        saved = reader.answer("/v1/profile", format="flametap").body
        self.assertEqual(flametap("convert", "-", stdin=saved).folded().total, 170)

    def test_a_batch_that_was_added_again_counts_once(self):
        host = Host("one")
        first = host.batch(0, 100, "a", transactions=[host.transaction(0, 9, "job", "")])
        last = host.batch(100, 150, "b", last=True)
        self.add(first, first, last, first, last)
        reader = self.reader()
        self.assertEqual(reader.profile().weights, {("a",): 100, ("b",): 50})
        self.assertEqual(len(reader.transactions()), 1)
        self.assertEqual(self.losses(reader), {})

    def test_entries_that_were_trimmed_unread_leave_a_marked_gap(self):
        host = Host("one")
        self.add(host.batch(0, 100, "a"))
        reader = self.reader()
        with self.redis.connect() as connection:
            connection.call("MULTI")
            for batch in host.batch(100, 200, "b"), host.batch(200, 300, "c", last=True):
                connection.call("XADD", self.stream, "MAXLEN", 1, "*", "batch", batch)
            connection.call("EXEC")
        wait_for(lambda: reader.targets()[0]["state"] == "ended", "the last batch")

        self.assertEqual(reader.profile().weights, {("a",): 100, ("c",): 100})
        self.assertEqual(self.losses(reader, **host.during(150, 160)), {GAP: 1})
        self.assertEqual(self.losses(reader, **host.during(0, 100)), {})
        self.assertEqual(self.losses(reader, **host.during(200, 300)), {})

    def test_a_silent_host_is_noted_until_its_batches_come(self):
        host = Host("one")
        self.add(host.batch(0, 100, "a"))
        reader = self.reader()
        self.assertEqual(self.losses(reader, **host.during(0, 200)), {GAP: 1})

        self.add(host.batch(100, 200, "b"))
        wait_for(lambda: not self.losses(reader, **host.during(0, 200)), "the late batch")
        self.assertEqual(reader.profile().total, 200)

    def test_a_trace_notes_a_gap_in_which_a_part_of_it_may_lie(self):
        front, back = Host("front"), Host("back")
        back.epoch = front.epoch
        early, late = secrets.token_hex(16), secrets.token_hex(16)
        requests = [front.transaction(10, 20, "GET /", early),
                    front.transaction(110, 120, "GET /", late)]
        self.add(front.batch(0, 300, "a", True, requests), back.batch(0, 100, "b"),
                 back.batch(200, 300, "b", last=True))
        reader = self.reader()
        self.assertEqual(self.losses(reader, trace_id=early), {})
        self.assertEqual(self.losses(reader, trace_id=late), {GAP: 1})

    def test_a_reader_takes_only_the_streams_that_it_names(self):
        for service in "shop", "cart", "mail":
            self.add(Host(service, service).batch(0, 10, service, last=True), stream=service)
        self.assertEqual(self.reader("shop", "mail").profile().frames, {"shop", "mail"})

    def test_a_long_stream_is_read_before_the_first_answer(self):
        host = Host("one")
        self.add(*(host.batch(ms, ms + 1, "a", last=ms == 699) for ms in range(700)))
        self.assertEqual(self.reader().profile().total, 700)

    def test_an_entry_too_large_for_a_reply_is_passed_over_among_others(self):
        host = Host("one")
        self.add(*(host.batch(ms, ms + 1, "a") for ms in range(20)))
        self.redis.call("XADD", self.stream, "*", *["x"] * 300_000)
        reader = self.reader()
        times = itertools.count(20)

        def shows_a_later_batch():
            ms = next(times)
            self.add(host.batch(ms, ms + 1, "b"))
            return "b" in reader.profile(to=f"{(host.epoch + (ms + 1) * MS) / 1e9:.6f}").frames
        wait_for(shows_a_later_batch, "a batch from after it")

    def test_a_bad_entry_is_named_and_skipped(self):
        host = Host("one")
        good = host.batch(0, 10, "a")
        local = Target(1, {"service": "shop"}, {})
        local.run("a", 1)
        ahead = Host("hasty")
        ahead.epoch += 3600_000 * MS
        counting = Host("counting")
        counting.target.update(counted="cycles", unit="count")
        cases = {"no field named batch": ("other", good),
                 "not a recording": ("batch", b""),
                 "cut short": ("batch", good[:-3]),
                 "wrong checksum": ("batch", good[:-1] + b"x"),
                 "version 2.*later Flametap": ("batch", good[:8] + b"\2" + good[9:]),
                 "not a batch": ("batch", recording(local)),
                 "not sampled live": ("batch", counting.batch(0, 1, "a")),
                 "makes no sense": ("batch", host.batch(0, 1, "a", duration=[0])),
                 "clock of hasty is .* ahead": ("batch", ahead.batch(0, 1, "a"))}
        for number, (complaint, entry) in enumerate(cases.items()):
            with self.subTest(complaint):
                id = self.redis.call("XADD", f"{self.stream}{number}", "*", *entry).decode()
                self.add(host.batch(10, 15, "b", last=True), stream=str(number))
                reader = self.reader(str(number))
                self.assertEqual(reader.profile().weights, {("b",): 5})
                self.assertRegex(reader.stderr, f"skipped entry {id} .*{complaint}")
                reader.process.terminate()

    def test_batches_with_wrong_bytes_and_right_checksums_spare_the_others(self):
        chance = random.Random(1)
        for number in range(400):
            host = Host(f"odd-{number}")
            batch = host.batch(0, 5, "x;y", transactions=[host.transaction(1, 4, "job", "")])
            self.add(mutate(batch, chance))
        self.add(Host("sound", "sound").batch(0, 10, "a", last=True))

        reader = self.reader()
        self.assertGreater(len(reader.targets()), 50)
        self.assertEqual(reader.profile(tag="host:sound").under("a"), 10)
        for query in {}, {"kind": "wall"}, {"name": "job"}, {"format": "flametap"}:
            self.assertEqual(reader.get("/v1/profile", **query).status, 200)


def mutate(batch, chance):
    """Changes a byte in one of its first two blocks."""
    at = len(HEADER)
    if chance.random() < 0.9:
        at += 8 + struct.unpack_from("<I", batch, at)[0]
    (size,) = struct.unpack_from("<I", batch, at)
    body = bytearray(batch[at + 8:at + 8 + size])
    body[chance.randrange(1, size)] = chance.choice([0, 1, 0x7f, 0xff, chance.randrange(256)])
    return batch[:at + 4] + struct.pack("<I", zlib.crc32(body)) + body + batch[at + 8 + size:]


class ConnectionTest(Case):
    def test_a_wrong_url_is_refused_without_being_repeated(self):
        with hold_port() as unused:
            site = f"127.0.0.1:{unused.getsockname()[1]}"
            cases = {("--fleet", f"redis://me:hunter2@{site}"): "password",
                     ("--fleet", f"http://{site}"): "redis://",
                     ("--fleet", f"redis://{site}/x"): "DATABASE",
                     ("--fleet", f"redis://{site}?maxlen=5"): "no such parameter",
                     ("--fleet", f"redis://{site}?stream="): "no value",
                     ("--fleet", f"redis://{site}?ca=/dev/null"): "rediss://",
                     ("--fleet", f"redis://{site}", "--sink", f"fleet=redis://{site}"): "apart",
                     **{("--pid", os.getpid(), "--sink", f"fleet=redis://{site}?{bad}"):
                        bad.split("=")[0] + ": "
                        for bad in ("rate=1", "focus=f", "maxlen=0", "transactions=some")}}
            for arguments, part in cases.items():
                with self.subTest(arguments):
                    complaint = flametap("serve", "--listen", "127.0.0.1:0",
                                         *arguments).complaint(2)
                    self.assertIn(part, complaint)
                    self.assertNotIn("hunter2", complaint)

    def test_a_refusal_at_the_start_ends_the_reader(self):
        redis = self.enterContext(RedisServer(password=PASSWORD))
        redis.call("SET", "flametap", "no stream")
        for password, part in ((None, "wants a password; set FLAMETAP_REDIS_PASSWORD"),
                               ("hunter2", "refused the user or the password"),
                               (PASSWORD, "WRONGTYPE")):
            with self.subTest(part):
                outcome = flametap("serve", "--listen", "127.0.0.1:0", "--fleet", redis.url,
                                   env={"FLAMETAP_REDIS_PASSWORD": password})
                self.assertIn(part, outcome.complaint())
                self.assertNotRegex(outcome.stderr, "hunter2|secret")

    def test_a_reader_stops_while_redis_does_not_answer(self):
        redis = self.enterContext(RedisServer())
        with Bridge("--fleet", redis.url) as reader:
            redis.process.send_signal(signal.SIGSTOP)
            self.assertEqual(reader.targets(), [])

    def test_tls_with_a_user_and_a_database(self):
        authority = Authority(self.folder())
        certificate, key = authority.issue("IP:127.0.0.1")
        port = self.enterContext(hold_port()).getsockname()[1]
        redis = self.enterContext(RedisServer(
            "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key,
            "--tls-auth-clients", "no", password="the administrator's"))
        redis.call("ACL", "SETUSER", "tap", "on", f">{PASSWORD}", "~flametap", "+select", "+xadd",
                   "+xread", "+time")
        url = f"rediss://tap@127.0.0.1:{port}/3"
        env = {"FLAMETAP_REDIS_PASSWORD": PASSWORD + "\n"}
        trusting = f"{url}?ca={authority.path}"

        workload = self.enterContext(Workload())
        self.enterContext(Bridge("--pid", workload.pid, "--sink", f"fleet={trusting}", env=env))
        reader = self.enterContext(Bridge("--fleet", trusting, env=env))
        reader.wait_for_target(workload.pid)
        self.assertIn(b"db3:keys=1", redis.call("INFO", "keyspace"))

        for doubtful, reason in ((url, "issuer"),
                                 (trusting.replace("127.0.0.1", "localhost"), "mismatch")):
            with self.subTest(reason), Bridge("--fleet", doubtful, env=env) as doubter:
                self.assertRegex(doubter.stderr, f"certificate is not trusted: .*{reason}")
                self.assertEqual(doubter.targets(), [])
