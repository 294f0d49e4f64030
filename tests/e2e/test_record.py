"""`record`: the ways in which it ends, and where its profile goes."""

import json
import os
import pty
import secrets
import shlex
import signal
import subprocess
import sys
import tty

from bridge import Running, environment, flametap
from case import EVENTPIPE, Case, work
from harness import BINARY, Service
from stacks import Stacks

WALL_MS = ("--kind", "wall", "--rate", 1000)


class RecordTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.marker = secrets.token_hex(16)
        cls.service = cls.enterClassContext(Service(10, "--marker", cls.marker))
        cls.record = ("record", "--pid", cls.service.pid)

    def fetching(self, path):
        """A shell command that makes this request."""
        program = f"import http.client as h; c = h.HTTPConnection('127.0.0.1', {self.service.port})"
        program += f"; c.request('GET', '{path}'); c.getresponse().read()"
        return shlex.join([sys.executable, "-c", program])

    def test_a_script_that_is_no_program_is_refused_with_advice(self):
        script = self.folder() / "app.js"
        script.write_text("")
        self.assertIn("put its interpreter before it", flametap("record", "--", script).complaint())

    def test_duration_sets_how_much_time_is_recorded(self):
        profile = flametap(*self.record, *WALL_MS, "--duration", "1s").folded()
        self.assertBetween(700, profile.under("Workload.Program.Main"), 1050, profile)

    def test_while_records_the_cpu_time_of_what_its_command_causes(self):
        outcome = flametap(*self.record, *EVENTPIPE, "--while", self.fetching("/burn/0?ms=800"))
        profile = outcome.folded()
        self.assertBetween(8, profile.under(work("Burn0")), 90, profile)
        self.assertLess(profile.under("Workload.Program.Main"), 3, profile)
        self.assertIn("estimate", outcome.stderr)

    def test_the_output_of_the_while_command_stays_out_of_the_profile(self):
        outcome = flametap(*self.record, *WALL_MS, "--while", "echo chatter")
        self.assertNotIn("chatter", outcome.expect(0).stdout)

    def test_match_finds_the_process_by_its_command_line(self):
        outcome = flametap("record", "--match", f"marker +{self.marker}$", *WALL_MS,
                           "--while", self.fetching("/burn/1?ms=200"))
        self.assertIn(work("Burn1"), outcome.folded().frames)

    def test_a_signal_ends_it_with_the_profile_so_far(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number), Running(*self.record, *WALL_MS) as running:
                running.wait_for_output("tapping")
                self.service.get("/burn/2?ms=300")
                self.assertGreater(running.stop(number).folded().under(work("Burn2")), 200)

    def test_the_format_follows_the_outputs_name(self):
        output = self.folder() / "service.speedscope.json"
        outcome = flametap(*self.record, "--kind", "wall", "--duration", "300ms", "-o", output)
        self.assertEqual(outcome.expect(0).stdout, "")
        self.assertIn("Workload.Program.Main",
                      Stacks.from_speedscope(json.loads(output.read_text())).frames)

    def test_an_output_that_cannot_be_created_fails_before_recording(self):
        output = self.folder() / "absent/profile.folded"
        self.assertIn(str(output), flametap(*self.record, "-o", output).complaint())

    def test_options_come_from_variables_unless_given(self):
        env = {"FLAMETAP_PID": str(self.service.pid), "FLAMETAP_DURATION": "300ms",
               "FLAMETAP_KIND": "wall", "FLAMETAP_FORMAT": "speedscope"}
        self.assertIn("Workload.Program.Main",
                      flametap("record", "--format", "folded", env=env).folded().frames)

    def test_progress_shows_only_on_a_terminal(self):
        command = [str(word) for word in (*self.record, "--duration", "1500ms")]
        self.assertNotRegex(flametap(*command).expect(0).stderr, "[\r\x1b]")

        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, device)
        tty.setraw(device)
        subprocess.run([BINARY, *command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                       stderr=device, env=environment({"TERM": "xterm"}), check=True, timeout=60)
        os.write(device, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(terminal, 4096)
        self.assertRegex(shown, rb"\r[^\n]*\d")
