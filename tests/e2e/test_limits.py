"""Each limit is where the table says, and what passes it is refused or visibly dropped.

test_memory.py has --memory, and test_crowds.py the limits on clients and their messages."""

import gzip
import re
import struct
import time

import lz4.frame

from bridge import Bridge, flametap
from case import Case
from client import Client
from harness import wait_for
from jit_files import PerfMap
from limits_page import PAGE, current_page, limits
from socket_client import BEGIN, END, FRAME, PUSHED, PUSHING, SAMPLE, TAG, SocketClient, mark
from workloads import Workload


def limit(what):
    (found,) = (each.number for each in limits() if each.what.startswith(what))
    return found


class TableTest(Case):
    def test_the_manual_has_the_table_that_the_program_prints(self):
        self.assertEqual(PAGE.read_text(), current_page(), "run tests/e2e/limits_page.py")

    def test_each_option_in_it_has_that_default(self):
        usage = "".join(flametap(command, "--help").stdout for command in ("serve", "convert"))
        settings = [each for each in limits() if each.option]
        self.assertGreaterEqual(len(settings), 10)
        for each in settings:
            entry = re.search(rf"(?ms)^ +{each.option} .*?(?=^ +--|\Z)", usage)[0]
            self.assertRegex(entry, rf"default:\s+{each.number}{each.unit}\)")


class FileLimitsTest(Case):
    def convert(self, text, *arguments):
        return flametap("convert", "-", *arguments, stdin=text.encode())

    def test_a_stack_is_whole_up_to_the_depth_and_marked_past_it(self):
        frames = [f"f{number}" for number in range(limit("Frames in a stack") - 1)]
        whole = ";".join(frames) + " 3\n"
        self.assertEqual(self.convert(whole).stdout, whole)
        for more in (1, 100_000):
            self.assertEqual(self.convert("root;" * more + whole).stdout, "[truncated];" + whole)

    def test_a_name_is_whole_up_to_its_length_and_cut_between_characters_past_it(self):
        name = "n" * (limit("A function's name") - len("…".encode()) - 1)
        for given, shown in ((name, name), (name * 1000, name + "n…"), (name + "ééé", name + "…"),
                             (name + "n😀", name + "n…"), (name + "…", name + "…")):
            self.assertEqual(self.convert(f"{given} 3\n").stdout, f"{shown} 3\n")

    def test_a_line_past_its_length_is_reported_and_the_rest_is_read(self):
        line = "n" * (limit("A line of a text file") << 20) + " 1\n"
        outcome = self.convert("main 1\n" + line + "main 2\n")
        self.assertEqual(outcome.stdout, "main 3\n")
        self.assertIn("line 2", outcome.stderr)

    def test_a_file_may_unpack_to_the_limit_and_no_further(self):
        text = b"main;hot 100000\n" * (1 << 17)
        for pack in (gzip.compress, lz4.frame.compress):
            with self.subTest(pack.__module__):
                within = flametap("convert", "-", "--max-unpacked", "2MB", stdin=pack(text))
                self.assertEqual(within.folded().total, 100000 << 17)
                past = flametap("convert", "-", "--max-unpacked", "2MB", stdin=pack(2 * text))
                self.assertRegex(past.stderr,
                                 "warning: .*raise --max-unpacked; this is the profile")
                self.assertLessEqual(past.folded().total, within.folded().total)
        flametap("convert", "-", "--max-unpacked", "1KB", stdin=text).expect(0)

    def test_a_map_may_not_unpack_further_either(self):
        path = self.folder() / "map.gz"
        path.write_bytes(gzip.compress(b"1000 10 name\n" * 100_000))
        outcome = self.convert("0x1004 1\n", "--map", path, "--max-unpacked", "1MB")
        self.assertIn("raise --max-unpacked", outcome.complaint())


class LiveLimitsTest(Case):
    def serve(self, *arguments):
        self.address = self.folder() / "socket"
        return self.enterContext(Bridge("--socket", self.address, *arguments))

    def pusher(self):
        client = self.enterContext(SocketClient(self.address))
        self.assertIn("welcome", client.ask(hello=PUSHING))
        return client

    def assertLost(self, bridge, counter, count):
        wait_for(lambda: bridge.targets()[0]["losses"].get(counter) == count, f"{count} {counter}")

    def test_what_is_older_than_history_is_gone_and_says_so(self):
        bridge = self.serve("--history", "1s", "--keep", "none")
        client = self.pusher()
        client.transact("early", "first")
        span = {"to": f"{time.time():.6f}", "last": "100ms", "pid": client.pid}

        def gone():
            client.transact("later", "second")
            response = bridge.get("/v1/profile", **span)
            return response if response.status == 410 else None
        self.assertIn("history", wait_for(gone, "history to age").text)

    def test_a_pushed_stack_and_name_are_cut_visibly(self):
        bridge = self.serve()
        depth, length = limit("Frames in a stack"), limit("A function's name")
        self.pusher().mark(mark(FRAME, 0, b"n" * (length + 1)), mark(FRAME, 0, b"caller"),
                           mark(SAMPLE, 10_000_000, struct.pack("<H", 0) + b"\1\0" * depth),
                           mark(PUSHED, 0))
        (stack,) = wait_for(lambda: bridge.profile(kind="cpu").weights, "the sample")
        self.assertEqual(stack[:-1], ("[truncated]", *["caller"] * (depth - 2)))
        self.assertEqual(stack[-1], "n" * (length - 3) + "…")

    def test_a_sampled_name_is_cut_visibly(self):
        workload = self.enterContext(Workload())
        perf_map = PerfMap(workload)
        length = limit("A function's name")
        perf_map.append(perf_map.line(0, "n" * 3 * length))
        bridge = self.serve("--pid", workload.pid)
        bridge.wait_for_tap(workload.pid)
        profile = bridge.during(lambda: workload.cue("run", 0, 100))
        self.assertGreater(profile.under("n" * (length - 3) + "…"), 0, profile)

    def test_tags_past_their_number_are_counted(self):
        bridge = self.serve()
        most = limit("Tags of a transaction")
        self.pusher().mark(mark(BEGIN, 1, bytes(32) + b"job"),
                           *(mark(TAG, 1, b"key%d\0value" % key) for key in range(most + 3)),
                           mark(END, 1))
        self.assertEqual(len(bridge.transaction(name="job")["tags"]), most)
        self.assertLost(bridge, "overflowed_tags", 3)

    def test_a_target_too_many_ends_the_start_and_names_the_option(self):
        first, second = (self.enterContext(Workload()) for _ in range(2))
        outcome = flametap("record", "--pid", first.pid, "--pid", second.pid, "--max-targets", 1,
                           "--duration", "1s")
        self.assertIn("raise --max-targets", outcome.expect(1).stderr)

    def test_an_sdk_too_many_is_refused_until_another_target_ends(self):
        self.serve("--max-targets", 2)
        first, _ = self.pusher(), self.pusher()

        def hello():
            with SocketClient(self.address) as client:
                return client.ask(hello=PUSHING)
        self.assertIn("raise --max-targets", hello()["error"]["message"])
        first.process.kill()
        first.process.wait()
        wait_for(lambda: "welcome" in hello(), "a free place")

    def test_a_child_too_many_runs_unfollowed_and_is_mentioned(self):
        outcome = flametap("record", "--max-targets", 1, "-o", self.folder() / "out.folded", "--",
                           "sh", "-c", "sleep 0.3 && echo ran; true")
        self.assertEqual(outcome.expect(0).stdout, "ran\n")
        self.assertIn("raise --max-targets", outcome.stderr)

    def test_open_transactions_past_their_number_are_counted_or_refused(self):
        bridge = self.serve("--max-transactions", 5)
        sdk = self.pusher()
        sdk.mark(*(mark(BEGIN, key, bytes(32) + b"job") for key in range(1, 9)))
        self.assertLost(bridge, "dropped_transactions", 3)
        client = self.enterContext(Client(bridge.port))
        (reply,) = client.rest(client.send(attach={"pid": sdk.pid}))
        self.assertEqual(reply["error"]["code"], "limit")
        self.assertIn("raise --max-transactions", reply["error"]["message"])
        sdk.mark(mark(END, 1))
        wait_for(lambda: any(not each["open"] for each in bridge.transactions()), "one to end")
        client.detach(client.attach(pid=sdk.pid))
