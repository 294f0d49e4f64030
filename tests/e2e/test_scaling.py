"""Ten times the input, with the same stacks, takes no more memory. The benchmark `scaling` has the
time that it takes."""

import unittest

from bridge import flametap
from case import Case
from inputs import HELD, KINDS, STACKS, lz4_frame, nettrace, perf_script, pprof
from sdk_kit import SANITIZED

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
