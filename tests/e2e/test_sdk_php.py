"""The PHP SDK in command-line scripts, by the cases that all SDKs share and some of its own."""

import itertools
import time
import unittest
from pathlib import Path

from bridge import flametap
from harness import ROOT, wait_for
from sdk_cases import BridgeCases, ProtocolCases, PushingCases
from sdk_kit import SANITIZED, SdkCase
from sentry_rules import check_v1
from workloads import SOURCES, installed

DRIVER = SOURCES / "sdk/php/driver.php"
PREPEND = ROOT / "sdk/php/prepend.php"


class PhpCase(SdkCase):
    @classmethod
    def command(cls):
        return [installed("php"), DRIVER]

    @classmethod
    def variables(cls):
        return {"FLAMETAP_RATE": "1000"}


@unittest.skipIf(SANITIZED, "it runs none of our C")
class PhpProtocolTest(ProtocolCases, PushingCases, PhpCase):
    def test_a_script_that_makes_no_call_follows_the_windows_with_the_same_timers(self):
        mock, driver = self.connected()

        def sampled():
            began = time.monotonic_ns()
            driver.do("compute", 50)
            return any(mark.time > began for mark in mock.marks("SAMPLE"))
        timers = []
        for _ in range(3):
            mock.open_window()
            wait_for(lambda: not sampled() and not sampled(), "the rest")
            mock.open_window("cpu")
            wait_for(sampled, "the next window")
            timers.append(Path(f"/proc/{driver.pid}/timers").read_text().count("ID:"))
        self.assertEqual(timers, timers[:1] * 3)

    def test_a_forked_child_connects_and_samples_anew(self):
        mock = self.mock()
        driver = self.drive(mock.address)
        span_id = driver.begin("parent")
        pid = int(driver.do("fork", "sdk", 50)[0])
        driver.end("the parent's")
        self.assertEqual(self.ended(mock, span_id).end.texts, ("the parent's",))
        child = wait_for(lambda: next((each for each in mock.connections if each.pid == pid
                                       and any(mark.type == "END" for mark in each.marks)), None),
                         "the child's transaction")
        self.assertEqual([span.name for span in child.spans.values()], ["child"])
        self.assertEqual({mark.thread for mark in child.marks}, {pid})
        self.assertIn("work_1", {frame.texts[0] for mark in child.marks for frame in mark.stack})

    def test_children_neither_hang_nor_abort_in_excimers_threads(self):
        driver = self.drive(self.mock().address)
        sleeps = [0]
        for _ in range(40):
            self.assertRegex(" ".join(driver.do("fork", "sdk", 1)), r"^\d+$")
            sleeps.append(int(driver.do("sleeps")[0]))
        self.assertLess(min(after - before for before, after in itertools.pairwise(sleeps)), 100,
                        "each child waits for threads that are not there")

    def test_a_script_that_could_fork_gets_excimer_only_by_asking(self):
        mock = self.mock()
        driver = self.drive(mock.address, FLAMETAP_RATE="")
        pid = int(driver.do("fork", "plain", 1)[0])
        wait_for(lambda: mock.marks("END"), "the child's transaction")
        self.assertEqual([each.pid for each in mock.connections], [driver.pid, pid])
        self.assertNotIn("pushes", wait_for(lambda: mock.connections[0].hellos, "its hello")[0])

    def test_a_script_has_no_helper_to_wait_for_and_no_sigpipe_from_it(self):
        mock = self.mock()
        driver = self.drive(helper=self.script(
            f'echo "ready {mock.address}"; exec tail --pid "$3" -s 0.1 -f /dev/null')[0])
        driver.reach(mock)
        self.assertEqual(driver.do("wait"), ["-1"])
        driver.transact()
        driver.do("sigpipe")
        mock.close()
        driver.transact()
        self.assertEqual(driver.finish(), 0)

    def test_a_hardened_php_or_a_missing_helper_fails_no_script(self):
        mock = self.mock()
        helper, runs = self.script(f'echo "ready {mock.address}"')
        script = self.folder() / "script.php"
        script.write_text('<?php echo Flametap\\Flametap::profile(fn () => "done")->value;')

        def run(setting, program=helper):
            with self.subTest(setting):
                outcome = flametap(
                    f"-d{setting}", f"-dauto_prepend_file={PREPEND}", script.name,
                    program=[installed("php")], cwd=script.parent,
                    env={"FLAMETAP_HELPER": str(program), **self.variables()}).expect(0)
                self.assertEqual((outcome.stdout, outcome.stderr), ("done", ""))

        run("disable_functions=", program=script.parent / "missing")
        run(f"open_basedir={script.parent}:{PREPEND.parent}")
        self.assertEqual(len(runs()), 1)
        for function in ("file_get_contents", "getenv", "getmypid", "getrusage", "ini_get",
                         "proc_get_status", "proc_open", "posix_kill", "realpath", "scandir",
                         "stream_select", "stream_set_blocking", "stream_socket_client", "usleep"):
            run(f"disable_functions={function}")

    def test_a_script_that_cannot_see_its_threads_goes_without_excimer(self):
        script = self.folder() / "script.php"
        script.write_text("<?php echo Flametap\\Sampler::create(100) ? 'on' : 'off';")
        for more, expected in (("", "off"), (":/proc", "on")):
            outcome = flametap(f"-dopen_basedir={script.parent}:{PREPEND.parent}{more}",
                               f"-dauto_prepend_file={PREPEND.with_name('load.php')}", script,
                               program=[installed("php")]).expect(0)
            self.assertEqual((outcome.stdout, outcome.stderr), (expected, ""))

    def test_frames_name_functions_with_their_files_and_lines(self):
        mock = self.mock()
        driver = self.drive(mock.address)
        driver.do("block", "block", 100)
        stack = next(mark.stack for mark in mock.marks("SAMPLE") if mark.stack[0].texts[0] == "hot")
        self.assertEqual([frame.texts[0] for frame in stack], [
            "hot", "work_0", "{closure} (driver.php)", "Flametap\\Flametap::profile",
            "{closure} (driver.php)", "{main} (driver.php)"])
        root = stack[-1]
        self.assertEqual(root.texts[1], str(DRIVER))
        self.assertIn("$cues[", DRIVER.read_text().splitlines()[root.key - 1])


class PhpBridgeTest(BridgeCases, PhpCase):
    rate = 1000

    def test_text_that_is_not_utf_8_is_mended_and_sentry_would_take_the_profile(self):
        path = self.folder() / "socket"
        bridge, driver = self.serve(path), self.drive(path)
        span_id = driver.begin(b"caf\xe9", "key", b"\x80" * 300)
        driver.block(50)
        driver.end()
        self.assertRegex(bridge.transaction(span_id=span_id)["name"], "^caf.$")
        document = check_v1(driver.profile("sentry", "release", b"caf\xe9", "rate", 1000)).document
        self.assertEqual((document["release"], document["platform"]), ("caf\ufffd", "php"))
