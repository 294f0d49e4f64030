"""`convert` on a trace that the test records from the service."""

import gzip
import json
import os
import re
import tempfile
from pathlib import Path

import diagnostics
from bridge import flametap
from case import Case, work
from harness import BINARY, Service
from stacks import Stacks

CREATES_A_FILE = re.compile(
    r"O_CREAT|O_TMPFILE|^\d+ +(creat|mkdir|mknod|link|symlink|rename|memfd_create|bind)\w*\(")


class ConvertTest(Case):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        with Service(tmpdir=folder) as service:
            cls.trace = diagnostics.capture(diagnostics.socket_of(service.pid, folder),
                                            lambda: service.get("/burn/0?ms=1000"))
        cls.path = folder / "service.nettrace"
        cls.path.write_bytes(cls.trace)
        cls.whole = flametap("convert", cls.path).folded()

    def test_names_come_from_the_rundown_at_the_end(self):
        self.assertGreater(self.whole.under(work("Burn0")), 20, self.whole)
        self.assertGreater(self.whole.through(work("Burn0")).named_share(), 0.99, self.whole)

    def test_gzip_and_pipes_give_the_same_profile_whatever_the_name(self):
        packed = self.folder() / "no-telling-name"
        packed.write_bytes(gzip.compress(self.trace, 1))
        for outcome in (flametap("convert", packed), flametap("convert", "-", stdin=self.trace),
                        flametap("convert", "-", stdin=packed.read_bytes())):
            self.assertEqual(outcome.folded().weights, self.whole.weights)

    def test_a_cut_off_trace_gives_the_profile_so_far_and_a_warning(self):
        packed = gzip.compress(self.trace, 1)
        for name, data in (("plain", self.trace[:len(self.trace) // 2]),
                           ("gzip", packed[:len(packed) // 2]), ("end tag", self.trace[:-1])):
            with self.subTest(name):
                outcome = flametap("convert", "-", stdin=data)
                self.assertBetween(1, outcome.folded().total, self.whole.total)
                self.assertRegex(outcome.stderr, "warning: .*cut (off|short)")

    def test_a_file_that_is_no_trace_is_one_line_with_the_cure(self):
        for data in (b"", b"just some text\n" * 10, gzip.compress(b"just some text\n" * 10)):
            with self.subTest(data[:8]):
                self.assertRegex(flametap("convert", "-", stdin=data).complaint(),
                                 "(not a nettrace|empty).*; .*dotnet-trace")

    def test_a_missing_file_is_named(self):
        self.assertIn("absent.nettrace",
                      flametap("convert", self.folder() / "absent.nettrace").complaint())

    def test_a_failure_leaves_an_earlier_output_alone(self):
        output = self.folder() / "earlier.folded"
        output.write_text("main 1\n")
        flametap("convert", "-", "-o", output, stdin=b"just some text\n").complaint()
        self.assertEqual(output.read_text(), "main 1\n")

    def test_an_output_that_cannot_be_written_is_a_failure(self):
        self.assertIn("/dev/full",
                      flametap("convert", self.path, "-o", "/dev/full").expect(1).stderr)

    def test_speedscope_holds_the_same_time_as_folded(self):
        text = flametap("convert", self.path, "--format", "speedscope").expect(0).stdout
        exact = Stacks.from_speedscope(json.loads(text))
        folded = flametap("convert", self.path, "--rate", 1000).folded()
        self.assertAlmostEqual(exact.total / 1e6, folded.total, delta=1)
        self.assertEqual(exact.weights.keys(), self.whole.weights.keys())

    def test_the_format_follows_the_outputs_name_unless_given(self):
        folder = self.folder()
        for name, options, format in (("a.speedscope.json", (), "speedscope"),
                                      ("a.folded", (), "folded"), ("a.unheard-of", (), "folded"),
                                      ("b.speedscope.json", ("--format", "top"), "top")):
            with self.subTest(name):
                outcome = flametap("convert", self.path, "-o", folder / name, *options).expect(0)
                self.assertEqual(outcome.stdout, "")
                self.assertEqual((folder / name).read_text(),
                                 flametap("convert", self.path, "--format", format).stdout)

    def test_no_file_is_created_but_the_output(self):
        log, output = self.folder() / "calls", self.folder() / "profile.speedscope.json"
        # The leak checker uses ptrace, which strace has taken.
        env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        for source, data in ((self.path, b""), ("-", gzip.compress(self.trace, 1))):
            with self.subTest(source):
                flametap("convert", source, "-o", output, stdin=data, env=env,
                         program=("strace", "-f", "-s", 4096, "-o", log, BINARY)).expect(0)
                calls = [line for line in log.read_text(errors="replace").splitlines()
                         if CREATES_A_FILE.search(line) and "/tsan.rodata." not in line]
                self.assertTrue(calls)
                self.assertEqual([call for call in calls if f'"{output}"' not in call], [])
