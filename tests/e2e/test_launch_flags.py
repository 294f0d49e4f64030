"""`-- COMMAND` for every runtime: its flags are added, and nothing is left behind."""

import re
import signal
import subprocess
from pathlib import Path

import workloads
from bridge import Running, flametap
from case import Case
from stacks import Stacks
from workloads import NATIVE, jit_litter, node_frame, remove_jit_litter

RECORD = ("record", "--rate", 1000, "--")
SERVE = ("serve", "--listen", "127.0.0.1:0", "--")


class LaunchCase(Case):
    def setUp(self):
        self.working = self.folder()

    def tapped(self, stderr):
        pids = {int(pid) for pid in re.findall(r"tapping .*\(process (\d+),", stderr)}
        self.assertTrue(pids, stderr)
        for pid in pids:
            self.addCleanup(remove_jit_litter, pid)
        return pids

    def assertNoLitter(self, stderr):
        self.assertEqual([path for pid in self.tapped(stderr) for path in jit_litter(pid)], [])
        self.assertEqual(list(self.working.iterdir()), [])


class FlagsTest(LaunchCase):
    def check(self, command, *chain, env=None):
        outcome = flametap(*RECORD, *command, stdin=b"split 400\n", cwd=self.working, env=env)
        profile = outcome.folded()
        self.assertGreater(profile.chain(*chain), 160, profile)
        self.assertNotIn("hint:", outcome.stderr)
        self.assertNoLitter(outcome.stderr)

    def test_node(self):
        self.check(workloads.node(), *map(node_frame, ("outer", "middle", "hot")))

    def test_node_behind_a_script_keeps_the_users_own_options(self):
        script = ["sh", "-c", 'case $NODE_OPTIONS in *--no-warnings*) "$@";; esac; true', "sh"]
        self.check([*script, *workloads.node()], node_frame("middle"), node_frame("hot"),
                   env={"NODE_OPTIONS": "--no-warnings"})

    def test_the_jvm(self):
        self.check(workloads.java(), *(f"workload.Split.{name}" for name in ("middle", "hot")))

    def test_php(self):
        self.check(workloads.php(), "hot")

    def test_erlang(self):
        self.check(workloads.erlang(), "split:middle/1", "split:hot/2")

    def test_a_map_that_the_user_asked_for_is_kept(self):
        outcome = flametap(*RECORD, *workloads.node(*workloads.NODE_MAP), cwd=self.working)
        (pid,) = self.tapped(outcome.expect(0).stderr)
        self.assertIn(Path(f"/tmp/perf-{pid}.map"), jit_litter(pid))


class CommandTest(LaunchCase):
    def start(self, *arguments):
        """Returns when the launched command is waiting for cues."""
        running = self.enterContext(Running(*arguments, stdin=subprocess.PIPE, cwd=self.working))
        self.addCleanup(running.process.stdin.close)
        running.wait_for_output("^ready$")
        return running

    def test_it_is_sampled_from_its_start_and_its_status_becomes_ours(self):
        outcome = flametap(*RECORD, NATIVE, stdin=b"split 400\nexit 7\n").expect(7)
        self.assertWorked(Stacks.from_folded(outcome.stdout), 400)

    def test_every_descendant_is_taken_however_briefly_it_lives(self):
        script = 'for n in 1 2 3 4 5; do echo split 40 | "$0"; done'
        profile = flametap(*RECORD, "sh", "-c", script, NATIVE).folded()
        self.assertGreater(profile.chain("outer", "middle"), 130, profile)

    def test_a_command_that_a_signal_kills_gives_the_shells_status_for_it(self):
        flametap(*RECORD, "sh", "-c", "kill -KILL $$").expect(128 + signal.SIGKILL)

    def test_signals_are_passed_on(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            script = f"trap 'echo caught >&2; exit 42' {number}; echo ready; read line"
            for options in (SERVE, RECORD):
                with self.subTest(options[0], signal=number):
                    outcome = self.start(*options, "sh", "-c", script).stop(number)
                    self.assertIn("caught\n", outcome.expect(42).stderr)

    def test_ctrl_c_gives_the_profile_and_leaves_no_litter(self):
        running = self.start(*RECORD, *workloads.node())
        running.process.stdin.write(b"split 200\n")
        running.process.stdin.flush()
        running.wait_for_output("^0$")
        outcome = running.stop(signal.SIGINT)
        self.assertIn(node_frame("hot"), outcome.folded().frames)
        self.assertNoLitter(outcome.stderr)
