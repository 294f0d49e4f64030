"""Ten times the input, with the same stacks, takes no more memory. The benchmark `scaling` has the
time that it takes."""

import unittest

from case import Case
from inputs import HELD, KINDS, STACKS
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
