"""`convert` and `view` on other tools' profiles: perf script, DTrace, folded stacks and pprof."""

import gzip
import json
import os
import re
import struct
import subprocess
import unittest
from collections import Counter

import lz4.frame

from bridge import TOKEN, flametap
from browser import Browser, Page
from case import Case
from harness import BINARY, ROOT
from test_viewer_recordings import Viewing
from workloads import NATIVE, Workload, installed, recording_perf

FIXTURES = ROOT.parent / "shared/fixtures"

PERF = """\
web worker 1 20/21 [001] 100.000100:    1000000 cpu-clock:
\tffffffff81000cb2 vfs_read+0x22 ([kernel.kallsyms])
\t    7f0000001010 Lcafé/Menu;::read me+0x10 (/tmp/perf-20.map)
\t            11d3 main+0x18 (/srv/my app)

web worker 1 20/21 [001] 100.001100:    1000000 cpu-clock:
\t            11d3 main+0x18 (/srv/my app)

"""
DTRACE = """\
CPU     ID                    FUNCTION:NAME
  0  64091                        :tick-60s

              app`main+0x18
                1

              genunix`vfs_read+0x22

              Lcafé/Menu;::read me
              app`main+0x18
                1
"""
FOLDED = "main 1\nmain;Lcafé/Menu;::read me;vfs_read_[k] 1\n"
CLEAN = "main 1\nmain;Lcafé/Menu:::read me;vfs_read_[k] 1\n"

BARE = "\n0x7f0000001010\n0x7f0000002080\nhhvm`main+0x10\n5\n".replace("\n", "\n" + 14 * " ")
MAP = """\
7f0000001000 100 replaced
7f0000001000 100 PHP::/srv/a.php::Cart::add
7f0000002000 80 naïve; caller
"""

GO_PROGRAM = """
package main

import ("os"; "runtime"; "runtime/pprof")

var kept [][]byte

func keep(size int) { kept = append(kept[:len(kept)%99], make([]byte, size)) }

func main() {
    cpu, _ := os.Create("cpu")
    heap, _ := os.Create("heap")
    pprof.StartCPUProfile(cpu)
    for i := 0; i < 10000; i++ { keep(200000) }
    pprof.StopCPUProfile()
    runtime.GC()
    pprof.WriteHeapProfile(heap)
}
"""

SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "comments": lambda text: ("# took 5\n" + text.replace("\n", "\n#;x 1\n  # y 2\n")).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\t\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "tabs expanded": lambda text: text.expandtabs().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "LZ4": lambda text: lz4.frame.compress(text.encode()),
    "UTF-16 in LZ4": lambda text: lz4.frame.compress(text.encode("utf-16")),
}


def convert(data, *options):
    return flametap("convert", "-", *options,
                    stdin=data.encode() if isinstance(data, str) else data)


class ImportTextTest(Case):
    def file(self, data):
        path = self.folder() / "file"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def test_text_gives_the_same_profile_however_it_was_saved(self):
        for format, text in (("perf", PERF), ("dtrace", DTRACE), ("folded", FOLDED)):
            for way, save in {"clean": str.encode, **SAVINGS}.items():
                with self.subTest(format, way=way):
                    outcome = convert(save(text)).expect(0)
                    self.assertEqual((outcome.stdout, outcome.stderr), (CLEAN, ""))

    def test_a_map_names_bare_addresses_however_it_was_saved(self):
        for way, save in {"clean": str.encode, **SAVINGS}.items():
            with self.subTest(way):
                outcome = convert(BARE, "--map", self.file(save(MAP))).expect(0)
                self.assertEqual((outcome.stdout, outcome.stderr),
                                 ("main;naïve: caller;Cart::add 5\n", ""))

    def test_a_map_names_them_in_each_format_but_not_offsets_into_files(self):
        perf = ("app 1 5.0: cycles:\n\t7f0000001010 [unknown] (/tmp/perf-1.map)\n"
                "\t7f0000001010 [unknown] (/lib/libc.so.6)\n")
        for text, folded in ((perf, "[libc.so.6];Cart::add 1\n"),
                             ("main;0x99;0x7f0000001010 2\n", "main;0x99;Cart::add 2\n")):
            self.assertEqual(convert(text, "--map", self.file(MAP)).stdout, folded)

    def test_a_jitdump_names_an_address_by_the_code_that_was_there_then(self):
        def load(seconds, name):
            body = struct.pack("<IIQQQQ", 1, 1, 0x1000, 0x1000, 16, 0) + name + bytes(17)
            return struct.pack("<IIQ", 0, 16 + len(body), seconds * 10**9) + body

        move = struct.pack("<IIQIIQQQQQ", 1, 64, 30 * 10**9, 1, 1, 0x2000, 0x1000, 0x2000, 16, 0)
        dump = (struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 1, 1, 0)
                + load(10, b"first") + load(20, b"second") + move)
        perf = "".join(f"app 1 {time}.0: cycles:\n\t{address} [unknown] ([unknown])\n\n"
                       for time, address in ((11, 1004), (21, 1004), (31, 2004)))
        self.assertEqual(convert(perf, "--map", self.file(dump)).stdout, "first 1\nsecond 2\n")

    def test_a_map_that_is_wrong_or_missing_is_said_to_be(self):
        self.assertIn("--map", convert(BARE).expect(0).stderr)
        self.assertIn("--map", convert("a;" * 20 + "0x7f0000001010 3\n").expect(0).stderr)
        self.assertIn("named no frame", convert(BARE, "--map", self.file("10 10 far\n")).stderr)
        self.assertIn("no entries", convert(BARE, "--map", self.file("")).expect(0).stderr)
        self.assertIn("line 4 ('oops')", convert(BARE, "--map", self.file(MAP + "oops")).stderr)
        self.assertRegex(convert(BARE, "--map", self.file(FOLDED)).complaint(), "line 1 .*START")
        self.assertRegex(convert(BARE, "--map", self.folder() / "no").complaint(), "--map: .*/no")

    def test_a_line_that_cannot_be_read_is_reported_by_number_and_costs_no_other(self):
        for text in (PERF, DTRACE, FOLDED):
            lines = text.splitlines(keepends=True)
            for at in range(len(lines) + 1):
                with self.subTest(text[:8], at=at):
                    outcome = convert("".join([*lines[:at], "oh dear\n", *lines[at:]])).expect(0)
                    self.assertIn(f"line {at + 1} ('oh dear') cannot be read", outcome.stderr)
                    self.assertEqual(outcome.stdout, CLEAN)

    def test_a_file_that_is_cut_short_gives_its_whole_lines_and_a_warning(self):
        text = "".join(f"main;f{each} 1000\n" for each in range(20_000)).encode()
        for packed in (gzip.compress(text), lz4.frame.compress(text, block_size=4)):
            outcome = convert(packed[:len(packed) // 2])
            self.assertEqual(set(outcome.folded().weights.values()), {1000})
            self.assertRegex(outcome.stderr, r"cut short.* up to line \d+")

    def test_a_kernel_function_is_focused_on_by_the_name_that_is_shown(self):
        for name in "vfs_read", "vfs_read_[k]":
            self.assertEqual(convert("main;vfs_read_[k] 3\nmain 4\n", "--focus", name).stdout,
                             "main;vfs_read_[k] 3\n")

    def test_a_thread_that_the_file_lacks_gives_a_warning(self):
        self.assertIn("--thread", convert(PERF, "--thread", 1).stderr)
        self.assertNotIn("--thread", convert(PERF, "--thread", 21).stderr)

    def test_what_a_file_lacks_is_told_of_any_part_of_it_and_in_its_recording(self):
        samples = [f"app {each % 3 + 1}/1 {each}.5: 1000 cpu-clock:\n\t10 f{each} (/a)\n\n"
                   for each in range(1, 900)]
        lossy = "app 2/2 1.0: PERF_RECORD_LOST lost 77\n" + "".join(samples)
        self.assertIn("lost 77", convert(lossy, "--pid", 1, "--to", 10).stderr)

        saved = self.folder() / "saved.flametap"
        for data, words in ((lossy, "77 records"),
                            (gzip.compress("".join(samples).encode())[:-900], "ended early")):
            convert(data, "-o", saved).expect(0)
            self.assertIn(words, flametap("convert", saved, "--to", 10).stderr)
            for pid in 1, 2, 3:
                self.assertRegex(flametap("convert", saved, "--pid", pid).stderr,
                                 f"{words}|lacks some samples")

    def test_a_folded_stack_is_not_silently_taken_for_something_else(self):
        for text in ("Python 3.11: worker;main 12\n", "a long thread's name: one;main 12\n"):
            self.assertEqual(convert(text).expect(0).stdout, text)
        self.assertIn("(2, from line 2 on)", convert("a 1\n#run;b 2\n# c;d 3\n#e 4\n").stderr)
        self.assertEqual(convert(" #run;b 2\n").stdout, "#run;b 2\n")

    def test_time_without_a_name_is_noted_also_where_it_waited(self):
        outcome = convert("main;[unknown];[blocked] 3\nmain;work 1\n").expect(0)
        self.assertIn("75% of the total is in functions that have no name", outcome.stderr)

    def test_what_cannot_be_read_is_refused_by_name(self):
        for data, words in ((b"PERFILE2" + bytes(96), "perf script -i"),
                            (b"goroutine profile: total 1\n1 @ 0x42d836 0x45da85\n", "debug=1"),
                            (b"heap profile: 1: 8 [2: 16] @ heap/1048576\n", "debug=1"),
                            (b"\x28\xb5\x2f\xfd", "zstd"), (b"# one\nno stack\n", "line 2")):
            self.assertIn(words, convert(data).complaint())

    def test_a_hostile_name_stays_one_frame_and_stays_text(self):
        name = b"\"a'</script>\xff\x1b[2J\0 (x; y)"
        for data in (b"app 1 5.0: cycles:\n\t10 " + name + b"+0x1 (/bin/app)\n",
                     b"  app`" + name + b"+0x1\n    1\n", name.replace(b"[", b"[]") + b" 1\n"):
            document = json.loads(convert(data, "--format", "speedscope").expect(0).stdout)
            ((frame,),) = document["profiles"][0]["samples"]
            self.assertEqual(document["shared"]["frames"][frame]["name"].replace("[]", "["),
                             "\"a'</script>\ufffd\ufffd[2J\ufffd (x; y)")

    def test_events_are_never_added_together(self):
        perf = "".join(f"app 1 5.{at}: {period} {event}:\n\t10 main (/bin/app)\n\n" for at,
                       (period, event) in enumerate([(7, "cycles:u"), (100, "cycles:k"),
                                                     (1000, "cache-misses"), (7, "cycles:u")]))
        self.assertRegex(convert(perf).stderr, r"profile of cycles:u \(2 .*cycles:k.*cache-misses")
        self.assertEqual(convert(perf).stdout, "main 2\n")
        for event, count in (("cycles", 14), ("cycles:k", 100), ("cache-misses", 1000)):
            self.assertEqual(convert(perf, "--periods", "--event", event).stdout, f"main {count}\n")
        self.assertRegex(convert(perf, "--event", "cache").complaint(), "no event.*cache-misses")

        dtrace = "reads:\n\n    app`a\n      3\nwrites:\n\n    app`a\n      40\n"
        self.assertEqual(convert(dtrace).stdout, "a 3\n")
        self.assertEqual(convert(dtrace, "--event", "writes").stdout, "a 40\n")

    def test_a_count_keeps_its_unit_and_every_digit_through_a_recording(self):
        perf = f"app 1 5.0: {2**57 + 1} cache-misses:\n\t10 main (/bin/app)\n"
        saved = self.folder() / "saved.flametap"
        convert(perf, "--periods", "-o", saved).expect(0)
        self.assertEqual(flametap("convert", saved).stdout, f"main {2**57 + 1}\n")
        self.assertIn("144P cache-misses", flametap("convert", saved, "--format", "top").stdout)
        self.assertIn("--rate counts time", convert(perf, "--periods", "--rate", 100).stderr)

    def test_samples_out_of_order_or_at_one_instant_all_count(self):
        perf = "".join(f"app {1 + at % 3}/9 {9 - at // 3000}.0: 1000 cpu-clock:\n\t10 f{at % 7}\n\n"
                       for at in range(21_000))
        self.assertEqual(convert(perf).stdout, "".join(f"f{each} 3000\n" for each in range(7)))
        self.assertEqual(convert(perf, "--pid", 2).folded().total, 7000)

    def test_memory_does_not_grow_with_the_file(self):
        def peak(copies):
            packed = lz4.frame.compress(PERF.encode("utf-16") * copies)
            outcome = flametap("convert", "-", stdin=packed,
                               program=("/usr/bin/time", "--format=%M", BINARY),
                               env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
            self.assertEqual(outcome.stdout, CLEAN.replace(" 1\n", f" {copies}\n"))
            return int(outcome.stderr)

        # Kept as records, the further samples would take 6,400 KB.
        self.assertLess(peak(120_000), peak(20_000) + 3000)

    def test_the_viewer_shows_counts_as_what_they_are(self):
        perf = "app 7/8 5.0: 1200 page-faults:\n\t10 main (/bin/app)\n"
        with Browser() as browser:
            for text, summary, timed in ((perf, "1,200 page-faults", True),
                                         (FOLDED, "2 samples", False)):
                with Viewing(self.file(text), "--periods") as view, Page(browser) as page:
                    self.assertEqual(view.answer("/v1/profile").text,
                                     convert(text, "--periods").stdout)
                    page.open(f"http://127.0.0.1:{view.port}/#token={TOKEN}")
                    page.wait_for_text("#summary", summary)
                    self.assertEqual(page.run("[kinds.hidden, timeline.hidden]"), [True, not timed])


@unittest.skipUnless((FIXTURES / "perf-script").is_dir(), "../shared/fixtures is missing")
class ImportFixturesTest(Case):
    def test_perf_script_gives_the_known_counts(self):
        for name, count, *options in (
                ("dd-stacks", 11), ("funcab-cmd", 169), ("iperf-stacks-pidtid", 201),
                ("java-stacks", 46), ("js-stacks", 2), ("java-faults", 23),
                ("java-faults", 200, "--periods"), ("cycles-instructions", 333),
                ("cycles-instructions", 111, "--event", "cycles")):
            with self.subTest(name, options=options):
                outcome = flametap("convert", FIXTURES / f"perf-script/{name}.txt", *options)
                self.assertEqual(outcome.folded().total, count)
                self.assertNotIn("warning", outcome.stderr)
                self.assertEqual("--periods" in outcome.stderr, count == 23)

    def test_dtrace_gives_the_known_count(self):
        outcome = flametap("convert", FIXTURES / "dtrace/illumos-kernel.txt.gz")
        self.assertEqual((outcome.folded().total, outcome.stderr), (57441, ""))
        self.assertEqual({frame[-4:] for frame in outcome.folded().frames}, {"_[k]"})


class ImportLivePerfTest(Case):
    def perf(self, *words):
        return subprocess.run([*self.program, *words, "-i", self.data], capture_output=True,
                              check=True).stdout

    def record(self, *options):
        folder = self.folder()
        self.program, self.data = (recording_perf(), "--buildid-dir", folder), folder / "perf.data"
        with Workload([*self.program, "record", "--quiet", "--no-bpf-event", "--no-buildid", "-o",
                       self.data, "-F", 2000, *options, "--", NATIVE]) as workload:
            workload.cue("split", 200)
            workload.process.stdin.close()
            workload.process.wait()

    def report(self, event):
        """The samples and the period of each function that has a name."""
        text = self.perf("report", "--stdio", "--no-children", "-g", "none", "-t", "\t",
                         "-F", "sample,period,sym", "--sort", "sym").decode()
        (table,) = (each for each in text.split("# Samples:") if f"of event '{event}" in each)
        samples, periods = Counter(), Counter()
        for count, period, name in re.findall(r"^ *(\d+) *\t *(\d+) *\t\[.\] (?!0x|0+\b)(\S+)",
                                              table, re.MULTILINE):
            samples[name] += int(count)
            periods[name] += int(period)
        self.assertTrue(samples, text)
        return samples, periods

    def leaves(self, text, *options):
        leaves = Counter()
        for stack, weight in convert(text, *options).folded().weights.items():
            if not stack[-1].startswith("["):
                leaves[stack[-1].removesuffix("_[k]")] += weight
        return leaves

    def test_each_event_agrees_with_perf_report(self):
        self.record("-g", "-e", "cpu-clock,page-faults")
        text = self.perf("script", "--header", "--show-task-events", "--no-inline")
        self.assertEqual(self.leaves(text, "--event", "cpu-clock"), self.report("cpu-clock")[0])
        samples, periods = self.report("page-faults")
        self.assertEqual(self.leaves(text, "--event", "page-faults"), samples)
        self.assertEqual(self.leaves(text, "--event", "page-faults", "--periods"), periods)

    def test_every_layout_agrees_with_perf_report(self):
        for options in (("-g",), ()):
            self.record("-e", "cpu-clock", "--sample-cpu", *options)
            samples, _ = self.report("cpu-clock")
            for fields in ("+pid,+misc", "ip,sym", "comm,ip,sym,dso", "period,event,ip,sym",
                           "comm,tid,cpu,period,event,ip,sym,symoff", "time,ip,sym"):
                with self.subTest(options, fields=fields):
                    text = self.perf("script", "--no-inline", "-F", fields)
                    self.assertEqual(self.leaves(text), samples)


class ImportPprofTest(Case):
    def test_what_go_writes_agrees_with_go_tool_pprof(self):
        folder = self.folder()
        (folder / "profiles.go").write_text(GO_PROGRAM)
        subprocess.run([installed("go"), "run", "profiles.go"], cwd=folder, check=True,
                       env={**os.environ, "GOCACHE": str(folder / "cache"), "CGO_ENABLED": "0"})
        for name, event, *options in (("heap", "inuse_space"),
                                      ("heap", "alloc_objects", "--event", "alloc_objects"),
                                      ("cpu", "samples")):
            with self.subTest(name, event=event):
                traces = subprocess.run(
                    [installed("go"), "tool", "pprof", "-traces", f"-sample_index={event}",
                     *(["-unit=B"] if "space" in event else []), folder / name],
                    capture_output=True, text=True, check=True).stdout
                theirs = Counter()
                for trace in re.split(r"-+\+-+\n", traces)[1:-1]:
                    count, *frames = re.sub(r"(?m)^ *bytes:.*| \(inline\)", "", trace).split()
                    theirs[tuple(reversed(frames))] += int(count.removesuffix("B"))
                self.assertTrue(+theirs)
                self.assertEqual(flametap("convert", folder / name, *options).folded().weights,
                                 +theirs)
        self.assertRegex(flametap("convert", folder / "heap", "--format", "top").stdout,
                         r"^heap: [\d.]+MB .*inuse_space")

    def test_our_own_comes_back_with_its_threads_and_time(self):
        path = self.folder() / "ours.pb.gz"
        convert(PERF, "--format", "pprof", "-o", path).expect(0)
        for data in (path.read_bytes(), gzip.decompress(path.read_bytes())):
            self.assertEqual(convert(data).stdout, CLEAN)
            (profile,) = json.loads(convert(data, "--format", "speedscope").stdout)["profiles"]
            self.assertEqual((profile["name"], profile["endValue"]),
                             ("web worker 1, thread 21 of process 20", 2_000_000))
        self.assertIn("cut short", convert(gzip.decompress(path.read_bytes())[:-1]).complaint())
