"""A launched command's waits are followed from when its SDK connects."""

import contextlib
import subprocess
import sys

from bridge import Bridge
from case import Case
from harness import ROOT, wait_for
from wall_time import BLOCKED

# It takes each step at a line of input.
PROGRAM = """
import sys, time, flametap
print("waiting", flush=True)
input()
flametap.start(service="napper")
input()
with flametap.profile("folded"):
    time.sleep(0.2)
sys.stdin.read()
"""


def step(bridge):
    bridge.process.stdin.write(b"\n")
    bridge.process.stdin.flush()


def sampled(bridge):
    return {stint["kind"] for target in bridge.targets() for stint in target["stints"]}


class LaunchedSdkTest(Case):
    @contextlib.contextmanager
    def launch(self, *options):
        """Gives the bridge once the SDK has connected."""
        with Bridge(*options, "--", sys.executable, "-Bc", PROGRAM, stdin=subprocess.PIPE,
                    env={"PYTHONPATH": str(ROOT / "sdk/python")}) as bridge, bridge.process.stdin:
            bridge.wait_for_output("^waiting$")
            self.assertEqual(wait_for(lambda: sampled(bridge), "sampling to begin"), {"cpu"})
            step(bridge)
            wait_for(lambda: bridge.targets(tag="service:napper"), "the SDK")
            yield bridge
            bridge.process.stdin.close()
            bridge.wait().expect(0)

    def nap(self, bridge):
        step(bridge)
        return bridge.profile(span_id=bridge.transaction()["span_id"])

    def test_its_transactions_have_their_waits(self):
        # A budget gives the target its plan again and again.
        for options in ((), ("--budget", "50%")):
            with self.subTest(options), self.launch(*options) as bridge:
                wait_for(lambda: "wall" in sampled(bridge), "waits to be followed")
                self.assertIn(BLOCKED, self.nap(bridge).frames)
                self.assertEqual(bridge.targets()[0]["schedule"], "wall")

    def test_a_kind_or_a_schedule_that_was_given_stays(self):
        for options in (("--kind", "cpu"), ("--schedule", "cpu")):
            with self.subTest(options), self.launch(*options) as bridge:
                self.assertNotIn(BLOCKED, self.nap(bridge).frames)
                self.assertEqual(sampled(bridge), {"cpu"})
