"""What `record` and `ps` do and say when a run does not go as its user expects."""

import contextlib
import os
import pty
import secrets
import select
import signal
import subprocess
from pathlib import Path

import workloads
from bridge import Running, flametap
from case import Case
from harness import BINARY, TIMEOUT, children, missing, wait_for
from workloads import NODE_MAP, Workload

ENDED = "a target ended"
BURN = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"


class GuardsTest(Case):
    def start(self, *command):
        process = self.enterContext(subprocess.Popen(command))
        self.addCleanup(process.kill)
        return process.pid

    def sleeper(self):
        return self.start("sleep", "300")

    def test_all_that_while_started_ends_with_the_recording(self):
        # An orphan in a session of its own, a child with no environment, and a plain one.
        report = "sh -c 'echo started $$; exec sleep 300'"
        script = f"(setsid {report} &); env -i {report} & {report}; true"
        bystander = self.sleeper()
        with Running("record", "--pid", bystander, "--while", script) as running:
            pids = running.wait_for_output(r"started (\d+)\n(?s:.*)" * 3).groups()
            handles = [os.pidfd_open(int(pid)) for pid in pids]
            for pid, handle in zip(pids, handles):
                self.kill_at_end(int(pid))
                self.addCleanup(os.close, handle)
        for handle in handles:
            self.assertTrue(select.select([handle], [], [], TIMEOUT)[0], "it runs on")
        self.assertIn("State:\tS", Path(f"/proc/{bystander}/status").read_text())

    def test_while_has_the_terminal_and_gets_its_ctrl_c(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        # Our end hangs the terminal up, perhaps before the shell has got round to its trap.
        script = ("trap '' TERM HUP; trap 'echo interrupted; exit' INT; read word; echo got $word;"
                  "while sleep 0.05; do :; done")
        with Running("record", "--pid", self.sleeper(), "--while", script, stdin=theirs,
                     program=("setsid", "--ctty", BINARY)) as running:
            os.write(ours, b"this\n")
            running.wait_for_output("^got this")
            os.write(ours, b"\x03")
            running.wait().expect(0)
            wait_for(lambda: "interrupted" in running.stderr, "the script's trap")

    def test_a_client_that_ends_within_the_delay_is_named_as_the_cause(self):
        outcome = flametap("record", "--pid", self.sleeper(), "--delay", "5m", "--while", "true")
        self.assertRegex(outcome.expect(1).stderr, "--while, which starts at once, ended during")

    def test_a_command_that_simply_ends_is_no_lost_target(self):
        self.assertNotIn(ENDED, flametap("record", "--", "sh", "-c", BURN).expect(0).stderr)

    def test_a_target_is_said_to_have_ended_only_if_no_other_ran_on(self):
        for others in ((), ("--pid", self.sleeper())):
            pid = self.sleeper()
            with Running("record", "--pid", pid, *others) as running:
                running.wait_for_tap(pid)
                os.kill(pid, signal.SIGKILL)
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
                outcome = running.stop() if others else running.wait()
            self.assertEqual(ENDED in outcome.expect(0).stderr, not others, outcome)

    def test_the_empty_profile_of_a_wrapper_points_to_its_children(self):
        wrapper = self.start("sh", "-c", "sleep 300; true")
        (child,) = wait_for(lambda: children(wrapper), "the wrapper's child")
        self.kill_at_end(child)
        wait_for(lambda: Path(f"/proc/{child}/comm").read_text() == "sleep\n", "its program")
        said = flametap("record", "--pid", wrapper, "--duration", "100ms").expect(0).stderr
        self.assertIn(f"give --pid one of these: {child} (sleep)\n", said)
        self.assertNotIn("idle", said)

    def test_a_hint_is_said_once_and_missing_lines_are_explained(self):
        for flags in ((), workloads.NODE_JITDUMP):
            with Workload(workloads.node(*flags)) as node, \
                    Running("record", "--pid", node.pid, "--lines") as running:
                running.wait_for_tap(node.pid)
                node.cue("split", 300)
                said = running.stop().expect(0).stderr
            self.assertEqual(said.count("restart it with"), 0 if flags else 1, said)
            self.assertEqual("Node writes with --perf-prof" in said, not flags, said)

    def test_ps_shows_the_script_and_not_the_flags_before_it(self):
        folder = self.folder()
        (folder / "shop.js").write_text("console.log('ready'); process.stdin.resume()")
        with Workload([workloads.installed("node"), *NODE_MAP, "-r", "os", "shop.js", "--fast"],
                      cwd=folder) as node:
            self.assertIn("  node shop.js --fast  ", flametap("ps", "--pid", node.pid).stdout)

    def test_ps_fails_when_nothing_matches(self):
        self.assertIn("no process matches",
                      flametap("ps", "--match", secrets.token_hex(16)).complaint())

    def test_ps_fails_for_a_process_that_it_may_not_look_at(self):
        if os.geteuid() != 0:
            raise missing("root")
        with contextlib.chdir(BINARY.parent):
            outcome = flametap("ps", "--pid", self.sleeper(), user=65534,
                               program=(f"./{BINARY.name}",))
        self.assertIn("permission is denied", outcome.complaint())
