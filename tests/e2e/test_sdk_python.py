"""The Python SDK, through the cases that all SDKs share and some of its own."""

import sys
import time
import unittest

from client import Client
from bridge import flametap
from harness import BUILT, ROOT, wait_for
from sdk_cases import TRACE, BridgeCases, ProtocolCases
from sdk_kit import SANITIZED, NoProfile, SdkCase
from sentry_rules import check_v1
from workloads import SOURCES, python

DRIVER = SOURCES / "sdk/python/driver.py"


class PythonCase(SdkCase):
    @classmethod
    def command(cls):
        return [sys.executable, DRIVER, BUILT / "libworks.so"]

    @classmethod
    def variables(cls):
        return {"PYTHONPATH": str(ROOT / "sdk/python"), "PYTHONDONTWRITEBYTECODE": "1"}


@unittest.skipIf(SANITIZED, "it runs none of our C")
class PythonProtocolTest(ProtocolCases, PythonCase):
    def test_a_forked_child_connects_anew_with_ids_of_its_own(self):
        mock, driver = self.connected()
        span_id = driver.begin("parent")
        pids = [int(driver.do("fork", how)[0])
                for how in ("python", "python", "c", "c", "multiprocessing")]
        driver.end()
        self.ended(mock, span_id)
        wait_for(lambda: sum(len(each.marks) for each in mock.connections[1:]) == 2 * len(pids),
                 "the children's marks")
        self.assertEqual([(each.pid, {mark.thread for mark in each.marks})
                          for each in mock.connections[1:]], [(pid, {pid}) for pid in pids])
        ids = [mark.span_id for mark in mock.marks("BEGIN")] + [driver.transact()]
        self.assertEqual(len(set(ids)), len(ids))

    def test_a_forked_child_shares_its_parents_helper(self):
        mock = self.mock()
        program, runs = self.script(
            f'echo "ready {mock.address}"; exec tail --pid "$3" -s 0.1 -f /dev/null >/dev/null')
        driver = self.drive(helper=program)
        driver.reach(mock)
        pid = int(driver.do("fork", "python")[0])
        wait_for(lambda: pid in [each.pid for each in mock.connections], "the child's connection")
        self.assertEqual(len(runs()), 1)

    def test_a_filling_queue_gives_way_to_the_thread_and_a_full_one_does_not(self):
        program = """
from flametap import _marks
naps = []
_marks.sleep = lambda _: naps.append(len(_marks.queue._marks) >> 10)
_marks.queue.open()
_marks.queue.threaded = True
for _ in range(100_000):
    _marks.queue.add(_marks.SWITCH, 0, 0)
print(naps[0], naps[-1], len(naps))
"""
        outcome = flametap("-c", program, program=[sys.executable], env=self.variables())
        self.assertEqual(outcome.expect(0).stdout.split(), ["128", "944", "52"])

    def test_a_tag_that_has_no_text_is_empty(self):
        mock, driver = self.connected()
        self.assertEqual(self.ended(mock, driver.do("unprintable")[0]).tags, {"value": ""})

    def test_off_linux_it_does_nothing(self):
        mock = self.mock()
        driver = self.drive(mock.address, PLATFORM="darwin")
        self.assertEqual(len(driver.do("overlap", 2, 1, 0)), 2)
        self.assertRaisesRegex(NoProfile, "only on Linux", driver.block, 1)
        self.assertEqual((driver.finish(), mock.connections), (0, []))


class PythonBridgeTest(BridgeCases, PythonCase):
    """Debian's Python cannot name its functions, so the work is native."""

    def assertEachKeepsItsOwn(self, *cue, **env):
        path = self.folder() / "socket"
        bridge, driver = self.serve(path), self.drive(path, **env)
        self.wait_for_samples(driver)
        began = time.time()
        ids = driver.do(*cue)
        client = self.enterContext(Client(bridge.port))
        own = [self.works(client.ask(get={"kind": "cpu", "span_id": span_id})["samples"])
               for span_id in ids]
        everything = client.ask(get={"kind": "cpu", "from": f"{began:.6f}"})
        total = self.works(everything["samples"]).total()
        self.assertGreater(total, 300)
        self.assertGreaterEqual(sum(works[n] for n, works in enumerate(own)), 0.99 * total)

    def test_sentry_would_take_a_transactions_profile(self):
        path = self.folder() / "socket"
        self.serve(path)
        driver = self.drive(path)
        self.wait_for_samples(driver)
        driver.begin("checkout", trace_id=TRACE)
        driver.block(50)
        driver.end()
        document = check_v1(driver.profile("sentry", "event_id", "e" * 32, "release", "1.4",
                                           "rate", 1000)).document
        self.assertEqual((document["event_id"], document["release"],
                          document["transaction"]["trace_id"]), ("e" * 32, "1.4", TRACE))

    def test_threads_keep_their_samples(self):
        self.assertEachKeepsItsOwn("threads", 64, 6)

    def test_tasks_keep_their_samples_on_uvloop(self):
        self.assertEachKeepsItsOwn("overlap", 64, 6, 0, LOOP="uvloop")

    def test_tasks_keep_their_samples_in_functions_that_the_perf_trampoline_names(self):
        self.command = lambda: [python()[0], "-X", "perf", DRIVER]
        self.assertEachKeepsItsOwn("overlap", 64, 6, 0)
