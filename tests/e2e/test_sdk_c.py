"""libflametap: the cases of all SDKs, and what a C library owes to the process that it lives in."""

import contextlib
import errno
import gzip
import os
import re
import signal
import socket
import time
import unittest
from pathlib import Path

from harness import BINARY, TIMEOUT, wait_for
from sdk_cases import SPAN, TRACE, BridgeCases, ProtocolCases
from sdk_kit import HELPER, PATIENCE_MS, RACES, SANITIZED, NoProfile, SdkCase
from sdk_mock import file_reply, framed
from sentry_rules import check_v1
from stacks import Stacks

CPU, WALL = 1, 2


def echo(request):
    return file_reply(request, request["export"]["query"]["span_id"].encode())


def signals(task, field):
    mask = int(re.search(rf"{field}:\s*(\w+)", (task / "status").read_text())[1], 16)
    return {number for number in signal.valid_signals() if mask >> number - 1 & 1}


def descriptors(pid):
    found = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[int(path.name)] = os.readlink(path)
    return found


class CCase(SdkCase):
    @classmethod
    def command(cls):
        return [BINARY.parent / "sdk/c/driver"]

    def drive(self, socket=None, helper="none", **env):
        if RACES and helper != "none":
            self.skipTest("this sanitizer takes the clone() of a helper's start for a fork")
        return super().drive(socket, helper, **env)


class CProtocolTest(ProtocolCases, CCase):
    growth_mb = 3


class CBridgeTest(BridgeCases, CCase):
    def test_pushed_samples_keep_their_weight_in_the_transaction(self):
        path = self.folder() / "socket"
        self.serve(path)
        driver = self.drive(path)
        driver.do("restart", CPU | WALL, 0)
        driver.do("id", PATIENCE_MS)
        driver.begin("job")
        driver.do("push", WALL, 60 * 10**9, 2, "render")
        driver.end()
        profile = Stacks.from_folded(driver.profile("folded", "rate", 1).decode())
        self.assertEqual(profile.where(lambda stack: "render" in stack[-1]).under("main"), 60)

    @unittest.skipIf(SANITIZED, "a static program cannot have the sanitizers")
    def test_the_static_helper_gives_every_format_and_serves_forked_children(self):
        program, runs = self.script(f'exec "{HELPER}" "$@"')
        driver = self.drive(helper=program, FLAMETAP_RATE=str(self.rate))
        self.wait_for_samples(driver)
        driver.begin("job")
        driver.do("compute", 50)
        driver.end()
        for form in ("folded", "top", "speedscope", "svg", "dot", "otlp", "sentry-chunk"):
            self.assertIn(b"work_0", driver.profile(form), form)
        self.assertIn(b"work_0", gzip.decompress(driver.profile("pprof")))
        event = check_v1(driver.profile("sentry", "event_id", TRACE, "release", "1.4")).document
        self.assertEqual((event["event_id"], event["release"]), (TRACE, "1.4"))
        with self.assertRaisesRegex(NoProfile, "flame"):
            driver.profile("flame")

        driver.do("fork", 3)
        self.assertEqual(len(runs()), 1)


class CLibraryTest(CCase):
    def helper_for(self, mock):
        return self.script(f'echo a warning >&2; echo "ready {mock.address}"; '
                           'exec tail --pid "$3" -s 0.1 -f /dev/null >/dev/null 2>&1')

    def test_enter_and_leave_switch_and_a_block_gives_the_thread_back(self):
        mock, driver = self.connected()
        span_id = driver.begin("job")
        driver.do("enter", None)
        driver.do("enter", 0)
        driver.do("block", "inner", 0)
        driver.end()
        driver.do("enter", 0)
        driver.reach(mock)
        key = mock.span(span_id).begin.key
        self.assertEqual([(mark.thread, mark.key) for mark in mock.marks("SWITCH")],
                         [(driver.pid, each) for each in (0, key, key, 0)])

    def test_bytes_that_are_not_utf8_are_replaced(self):
        mock, driver = self.connected()
        text = b"a\xff\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80z\xe2\x82"
        span_id = driver.transact(text)
        driver.profile("folded", text, text)
        replaced = "a" + "?" * 10 + "z??"
        self.assertEqual(mock.span(span_id).name, replaced)
        self.assertEqual(mock.connections[0].requests[0]["export"]["options"], {replaced: replaced})

    def test_options_of_older_and_newer_headers_are_read_as_far_as_they_go(self):
        older, newer = self.connected()[1].do("sizes", SPAN)
        self.assertNotEqual(older, SPAN)
        self.assertEqual(newer, SPAN)

    def test_samples_are_pushed_with_their_frames(self):
        mock, driver = self.connected()
        self.assertEqual(driver.do("restart", WALL, 10001), [str(errno.EINVAL)] * 2)
        self.assertEqual(driver.do("restart", WALL, 500), ["0", str(errno.EALREADY)])
        for kind, depth, error in ((CPU, 1, errno.EINVAL), (WALL, 1025, errno.EINVAL),
                                   (WALL, 1024, 0), (WALL, 2, 0)):
            self.assertEqual(driver.do("push", kind, 60 * 10**9, depth, "é" * 600), [str(error)])
        driver.reach(mock)
        hello = mock.connections[1].hellos[0]
        self.assertEqual((hello["pushes"], hello["sampler"], hello["push_delay"]),
                         (["wall"], "lua", "500ms"))
        deep, sample = mock.marks("SAMPLE")
        self.assertEqual((len(deep.stack), sample.flags, sample.key, sample.thread),
                         (1024, 1, 60 * 10**9, driver.pid))
        self.assertEqual([(frame.flags, frame.key, frame.texts) for frame in sample.stack],
                         [(0, 7, ("é" * 511, "app.lua", "")), (1, 0, ("main", "", "host"))])
        self.assertGreaterEqual(mock.marks("PUSHED")[-1].time, sample.time)

    def test_threads_each_get_their_own_answers(self):
        mock, driver = self.connected()
        mock.answer = echo
        driver.do("crowd", 20)
        begun = [mark for mark in mock.marks("BEGIN") if mark.texts == ("crowd",)]
        self.assertEqual((len(begun), len({mark.thread for mark in begun})), (80, 4))

    @unittest.skipIf(SANITIZED, "a child may inherit the sanitizer's allocator locked")
    def test_forked_children_connect_anew_to_their_parents_helper(self):
        mock = self.mock()
        program, runs = self.helper_for(mock)
        driver = self.drive(helper=program)
        driver.reach(mock)
        span_id = driver.begin("open in the parent")
        pids = [int(pid) for pid in driver.do("fork", 20)]
        driver.end("parent")

        self.assertEqual(self.ended(mock, span_id).end.texts, ("parent",))
        self.assertEqual([each.pid for each in mock.connections], [driver.pid, *pids])
        begun = [span.begin for each in mock.connections[1:] for span in each.spans.values()]
        self.assertEqual([mark.thread for mark in begun], pids)
        self.assertEqual(len({mark.span_id for mark in begun}), len(pids))
        self.assertEqual(len(runs()), 1)

    def test_at_exit_it_stays_a_moment_for_a_helper_that_has_yet_to_look_at_it(self):
        path = self.folder() / "socket"
        with socket.create_server(str(path), family=socket.AF_UNIX) as server:
            server.settimeout(TIMEOUT)
            driver = self.drive(path)
            driver.transact()
            with server.accept()[0]:
                began = time.monotonic()
                self.assertEqual(driver.finish(), 0)
                # Load can only make it longer.
                self.assertGreaterEqual(time.monotonic() - began, 0.1)

    def test_the_application_notices_nothing_of_the_helper(self):
        mock = self.mock()
        program, runs = self.helper_for(mock)
        driver = self.drive(helper=program)
        driver.reach(mock)
        secret = str(self.folder() / "secret")
        self.assertEqual(driver.do("wait", secret), ["0", "0"], "a child, or SIGCHLD")

        helper = Path("/proc", runs()[-1][1])
        wait_for(lambda: (helper / "comm").read_text() == "tail\n", "the helper to settle")
        self.assertIn(secret, descriptors(driver.pid).values())
        ours = {*descriptors(driver.pid).values()} - {os.devnull}
        self.assertFalse(ours.intersection(descriptors(helper.name).values()))
        self.assertEqual(signals(helper, "SigBlk"), set())

    def test_a_verbose_helper_writes_to_our_standard_error(self):
        mock = self.mock()
        program, runs = self.script(f'echo "ready {mock.address}"; '
                                    'exec tail --pid "$3" -s 0.1 -f /dev/null >/dev/null')
        driver = self.drive(helper=program, FLAMETAP_VERBOSE="1")
        driver.reach(mock)
        self.assertEqual(*(os.readlink(f"/proc/{pid}/fd/2") for pid in (runs()[0][1], driver.pid)))

    @unittest.skipIf(RACES, "this sanitizer has a thread of its own")
    def test_it_leaves_signals_alone(self):
        _, driver = self.connected()
        process = Path(f"/proc/{driver.pid}")
        sender, = (task for task in process.glob("task/*") if task.name != process.name)
        self.assertEqual(signals(sender, "SigBlk"),
                         signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
        sanitizers = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE}
        self.assertEqual(signals(process, "SigCgt") - sanitizers, set())
        self.assertEqual(signals(process, "SigBlk"), set())
        self.assertNotIn(signal.SIGPIPE, signals(process, "SigIgn"))

    def test_a_descriptor_that_the_application_has_taken_over_is_left_to_it(self):
        mock, driver = self.connected()
        fd, = (fd for fd, file in descriptors(driver.pid).items() if fd > 2 and "socket" in file)
        flags = re.search(r"flags:\s*(\d+)", Path(f"/proc/{driver.pid}/fdinfo/{fd}").read_text())
        self.assertTrue(int(flags[1], 8) & os.O_CLOEXEC)
        driver.do("steal", fd)
        driver.reach(mock)
        self.assertEqual(len(mock.connections), 2)
        self.assertEqual(descriptors(driver.pid)[fd], descriptors(driver.pid)[1])

    def test_a_cancelled_thread_does_not_take_the_lock_with_it(self):
        mock, driver = self.connected()
        mock.answer = lambda request: b""
        driver.transact()
        self.assertEqual(driver.do("cancel"), [str(errno.ETIMEDOUT)])
        driver.reach(mock)

    def test_a_failure_names_its_cause(self):
        def cause(driver, pattern):
            def named():
                driver.transact()
                try:
                    driver.profile()
                except NoProfile as why:
                    return re.search(pattern, str(why))
            wait_for(named, repr(pattern))

        nowhere = self.folder() / "nowhere"
        cause(self.drive(nowhere), "cannot connect to .*nowhere: No such file")
        cause(self.drive("x" * 200), "File name too long")
        cause(self.drive(helper=nowhere), "cannot start .*nowhere: No such file")
        cause(self.drive(helper=self.script("echo 'out of luck' >&2")[0]), "out of luck")
        cause(self.drive(), "set FLAMETAP_HELPER")
        mock, driver = self.connected()
        mock.answer = lambda request: framed({"id": "", "error": {"message": "full 🔥"}})
        cause(driver, "full 🔥")
