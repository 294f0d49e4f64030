"""`convert` while each of its allocations and system calls fails in turn."""

import gzip
import re
import tempfile
from pathlib import Path

import lz4.frame

import diagnostics
from bridge import flametap
from case import Case
from faults import THOROUGH, check_ending, in_turn
from harness import Service
from test_import import BARE, DTRACE, FOLDED, MAP, PERF

RECORDING = Path(__file__).with_name("version-1.flametap")
ADMISSION = re.compile(r"out of memory|warning: ")


class ConvertFaults(Case):
    def assertSurvives(self, data, *arguments, by="order", same=lambda output: output):
        """A run gives the right output, or says that it did not."""
        source, output = self.folder() / "in", self.folder() / "out"
        source.write_bytes(data)
        command = ("convert", source, "-o", output, *arguments)
        clean = flametap(*command).expect(0)
        right = same(output.read_bytes())

        def scenario(env):
            output.unlink(missing_ok=True)
            outcome = flametap(*command, env=env)
            check_ending(outcome)
            if outcome.status:
                self.assertFalse(output.exists(), "it left a file behind")
            elif same(output.read_bytes()) != right:
                news = set(outcome.stderr.splitlines()) - set(clean.stderr.splitlines())
                self.assertRegex("\n".join(news), ADMISSION, "the output is wrong")
        for lasting in (False, True) if THOROUGH else (False,):
            self.assertGreater(in_turn(scenario, by, lasting=lasting), 20)

    def test_perf_script_in_gzip_to_pprof(self):
        self.assertSurvives(gzip.compress(PERF.encode()), "--format", "pprof")

    def test_dtrace_in_utf_16_to_svg(self):
        self.assertSurvives(DTRACE.encode("utf-16"), "--format", "svg")

    def test_folded_in_lz4_to_dot(self):
        self.assertSurvives(lz4.frame.compress(FOLDED.encode()), "--format", "dot")

    def test_addresses_and_a_map_to_top(self):
        names = self.folder() / "map"
        names.write_text(MAP)
        self.assertSurvives(BARE.encode(), "--map", names, "--format", "top")

    def test_pprof_to_speedscope(self):
        pprof = self.folder() / "pprof"
        flametap("convert", "-", "--format", "pprof", "-o", pprof, stdin=PERF.encode()).expect(0)
        self.assertSurvives(pprof.read_bytes(), "--format", "speedscope")

    def test_a_recording_to_each_format_with_transactions(self):
        for form in ("flametap", "otlp", "sentry-chunk"):
            with self.subTest(form):
                self.assertSurvives(RECORDING.read_bytes(), "--format", form,
                                    by="order" if THOROUGH else 3, same=len)

    def test_a_recording_in_two_passes_to_folded(self):
        self.assertSurvives(RECORDING.read_bytes(), by="order" if THOROUGH else 3)

    def test_a_dotnet_trace_to_folded(self):
        with tempfile.TemporaryDirectory() as folder, Service(tmpdir=folder) as service:
            trace = diagnostics.capture(diagnostics.socket_of(service.pid, Path(folder)),
                                        lambda: service.get("/burn/0?ms=50"))
        self.assertSurvives(trace, by=8 if THOROUGH else 3)
