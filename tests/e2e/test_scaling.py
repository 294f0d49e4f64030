"""Ten times the input, with the same stacks, takes no more memory. The benchmark `scaling` has the
time that it takes."""

import unittest

from bridge import flametap
from browser_recordings import Target, recording
from case import Case, tap
from harness import read_line
from inputs import HELD, KINDS, STACKS, lz4_frame, nettrace, perf_script, pprof
from sdk_kit import SANITIZED
from workloads import Workload

ROUNDS = 60
SLACK_MEGABYTES = 2.5  # Buffers have yet to reach their full size.


@unittest.skipIf(SANITIZED, "a sanitizer has memory of its own")
class ScalingTest(Case):
    def test_memory_follows_the_distinct_stacks(self):
        for name, prepare in KINDS.items():
            with self.subTest(name):
                folder = self.folder()
                usual, tenfold = (prepare(folder, rounds)() for rounds in (ROUNDS, 10 * ROUNDS))
                held = HELD.get(name, 0) * 9 * ROUNDS * len(STACKS) / 2**20
                self.assertLess(tenfold.megabytes - usual.megabytes, SLACK_MEGABYTES + held)


class TwoPassTest(Case):
    def test_a_long_file_gives_one_profile_however_it_comes(self):
        folder = self.folder()
        processes = perf_script(300).replace(b"app 7/8 1", b"app 9/9 1")
        for name, content in (("pprof", pprof(300)), ("ticks", nettrace(300)),
                              ("processes", processes)):
            source = path = folder / name
            source.write_bytes(content)
            if name != "pprof":
                path = folder / f"{name}.flametap"
                flametap("convert", source, "-o", path).expect(0)
            packed = folder / "packed"
            packed.write_bytes(lz4_frame.compress(path.read_bytes()))
            expected = sorted(flametap("convert", source).expect(0).stdout.splitlines())
            self.assertEqual({line.split()[-1] for line in expected[1:]}, {"300"})
            for way, operand, stdin in (("file", path, None), ("LZ4", packed, None),
                                        ("pipe", "-", path.read_bytes())):
                with self.subTest(name, way=way):
                    outcome = flametap("convert", operand, stdin=stdin).expect(0)
                    self.assertEqual(sorted(outcome.stdout.splitlines()), expected)

    def test_waits_get_the_same_stacks_as_when_all_is_held(self):
        path = self.folder() / "waits.flametap"
        with Workload() as workload, tap(workload.pid, "--schedule", "wall") as bridge:
            for _ in range(3):
                workload.send("rally", 300, 20000)
                read_line(workload.process)
                workload.cue("naps", 50)
            path.write_bytes(bridge.answer("/v1/profile", format="flametap").body)
        passed, held = (flametap("convert", path, "--kind", "wall", "--rate", 1000, *more)
                        for more in ((), ("--pid", workload.pid)))
        self.assertEqual(passed.stderr, held.stderr)
        self.assertGreater(held.folded().total, 900)
        for frame in held.folded().frames:
            self.assertAlmostEqual(passed.folded().under(frame), held.folded().under(frame),
                                   delta=2, msg=frame)

    def test_a_recording_has_more_targets_than_live_at_once_up_to_a_limit(self):
        target = Target(7, {"service": "job"}, {})
        target.run("main", 1)
        self.assertEqual(flametap("convert", "-", stdin=recording(*[target] * 4200))
                         .expect(0).stdout, "main 4200\n")
        self.assertIn("more than 16384 targets",
                      flametap("convert", "-", stdin=recording(*[target] * 16385)).complaint())
