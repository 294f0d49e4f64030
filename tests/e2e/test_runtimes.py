"""Real runtimes, attached to while they run: whole chains by name, true splits, and hints."""

import os
import re
import signal
import sys
import unittest
from pathlib import Path

import churn
import workloads
from bridge import Running, flametap, span_of
from case import FAST, SPLIT_MS, Case, Cued, tap
from client import Client
from fpm import WORKERS, Pool
from harness import children, wait_for
from workloads import CHAIN, JVM_FLAG, NODE_JITDUMP, NODE_MAP, Workload, node_frame


class Runtime:
    whole = 0.95

    def test_the_chain_is_whole_and_the_split_is_true(self):
        self.workload.cue("split", 200)
        profile = self.cued("split", SPLIT_MS)
        self.assertSplit(profile, *map(self.frame, CHAIN), whole=self.whole)
        self.assertEqual(self.kinds()[self.frame("hot")], "managed")

        (target,) = self.bridge.targets(pid=self.workload.pid)
        self.assertEqual((target["runtime"], target["hint"]), (self.runtime, ""))
        self.assertNotIn("hint:", self.bridge.stderr)


class Node(Runtime):
    runtime = "Node"
    frame = staticmethod(node_frame)

    def test_under_churn_at_most_one_sample_in_a_thousand_has_a_stale_name(self):
        right = wrong = 0
        # How much of a cue's time the collector takes varies severalfold.
        # Stale names come several at a time, so a rate near the bound takes more samples to tell.
        while right <= 3000 or (right / 1000 < wrong <= 30):
            span = span_of(lambda: self.workload.cue("churn", 1500))
            # Node holds back the end of a jitdump until it has more to write.
            self.workload.cue("churn", 200)
            profile = self.connect().ask(get=span)["samples"]
            more_right, more_wrong = churn.verdicts(profile)
            spelled = profile.under(node_frame("one"))
            self.assertGreater(more_right, max(100, 0.8 * spelled), profile)
            right, wrong = right + more_right, wrong + more_wrong
        self.assertLessEqual(wrong, (right + wrong) / 1000, f"of {right + wrong:.0f}")


class NodeWithMapTest(Node, Cued):
    @classmethod
    def command(cls):
        return workloads.node(*NODE_MAP)

    def test_the_churn_does_reuse_addresses(self):
        starts = []
        while len(starts) < 2000:
            self.workload.cue("churn", 300)
            lines = Path(f"/tmp/perf-{self.workload.pid}.map").read_text().splitlines()
            before, starts = starts, [line.split()[0] for line in lines if "generation" in line]
            self.assertGreater(len(starts), len(before))
        self.assertLess(len(set(starts)), 0.9 * len(starts))

    def test_a_functions_tiers_are_one_frame(self):
        self.workload.cue("split", 200)
        lines = Path(f"/tmp/perf-{self.workload.pid}.map").read_text().splitlines()
        self.assertGreater(len({line.split()[2] for line in lines if "hot /" in line}), 1)
        self.assertEqual({frame for frame in self.bridge.profile().frames if "hot (" in frame},
                         {node_frame("hot")})


class NodeWithJitdumpTest(Node, Cued):
    @classmethod
    def command(cls):
        return workloads.node(*NODE_JITDUMP)

    def cued(self, *words, **parameters):
        """Node may compile again at any time, and holds that back until it has more to write."""
        span = span_of(lambda: self.workload.cue(*words))
        self.workload.cue("churn", 200)
        return self.bridge.profile(**span, **parameters)

    def test_lines_are_those_of_the_functions_body(self):
        workloads.recent_node()
        self.workload.cue("split", 200)
        hot = node_frame("hot")
        first = int(hot.rstrip(")").rpartition(":")[2])
        profile = self.cued("split", 200, lines="true")
        body = "|".join(str(line) for line in range(first, first + 7))
        inside = profile.where(lambda stack: re.fullmatch(rf"hot.* at .*\.js:({body})", stack[-1]))
        self.assertGreater(inside.total, 80, profile)


class JvmTest(Runtime, Cued):
    runtime = "JVM"
    frame = "workload.Split.{}".format

    @classmethod
    def command(cls):
        return workloads.java(JVM_FLAG)

    def test_a_method_that_is_compiled_after_the_first_map_gets_its_name(self):
        self.assertIn(self.frame("hot"), self.cued("split", 100).frames)
        profile = self.cued("late", 300)
        self.assertGreater(profile.under(self.frame("late")), 120, profile)

    def test_a_jvm_whose_socket_was_removed_gets_a_hint(self):
        with Workload(self.command()) as workload, tap(workload.pid) as bridge:
            self.assertIn(self.frame("hot"),
                          bridge.during(lambda: workload.cue("split", 100)).frames)
            Path(f"/tmp/.java_pid{workload.pid}").unlink()

            def hint():
                workload.cue("late", 100)
                return bridge.targets()[0]["hint"]
            self.assertIn("restart it", wait_for(hint, "a hint"))


class SbclTest(Runtime, Cued):
    runtime = "SBCL"
    frame = staticmethod(str.upper)
    command = staticmethod(workloads.sbcl)


class ErlangTest(Runtime, Cued):
    runtime = "Erlang"
    # Each turn of a loop enters its function again, and a sample there lacks the direct caller.
    whole = 0.7

    @staticmethod
    def frame(function):
        return f"split:{function}/{2 if function in ('hot', 'cold') else 1}"

    @classmethod
    def command(cls):
        return workloads.erlang("+JPperf", "true")


class PhpPoolTest(Case):
    def test_the_hot_function_is_named_in_old_and_new_workers_and_the_pool_is_one_service(self):
        with Pool() as pool, tap(pool.pid, "--service", "shop") as bridge:
            old = children(pool.pid)
            for worker in old:
                bridge.wait_for_target(worker)
            worker = pool.split(300)
            self.assertIn(worker, old)
            self.assertGreater(bridge.profile(pid=worker).leaf("hot"), 120, bridge.profile())

            for worker in old:
                os.kill(worker, signal.SIGKILL)
            wait_for(lambda: len(set(children(pool.pid)) - set(old)) == WORKERS, "new workers")
            worker = pool.split(300)
            bridge.wait_for_target(worker)
            self.assertGreater(bridge.profile(pid=worker).leaf("hot"), 120, bridge.profile())

            self.assertGreater(bridge.profile(tag="service:shop").leaf("hot"), 240)
            self.assertEqual({(each["runtime"], each["hint"]) for each in bridge.targets()},
                             {("PHP", "")})


class MissingFlagsTest(Case):
    def check_hint(self, command, *flags):
        """A profile all the same, and the flags by name wherever a user might look."""
        with Workload(command) as workload, tap(workload.pid) as bridge, \
                Client(bridge.port) as client:
            self.assertGreater(bridge.during(lambda: workload.cue("split", 150)).total, 60)
            said = bridge.wait_for_output("hint: .*")[0]
            noted = " ".join(client.ask(get={})["profile"]["notes"])
            for text in (said, noted, bridge.targets(pid=workload.pid)[0]["hint"]):
                for flag in flags:
                    self.assertIn(flag, text)

    def test_node(self):
        self.check_hint(workloads.node(), "--perf-", "--interpreted-frames-native-stack")

    def test_the_jvm(self):
        self.check_hint(workloads.java(), JVM_FLAG)

    def test_php(self):
        self.check_hint(workloads.php(), "opcache.jit_debug")

    def test_php_without_its_cache(self):
        script = self.folder() / "app.php"
        script.write_text("<?php usleep(300000);")
        for options, lacks in (([], False), (["-n"], True)):
            outcome = flametap("record", "--", workloads.installed("php"), *options, script)
            self.assertEqual("loads OPcache" in outcome.expect(0).stderr, lacks, outcome.stderr)

    @unittest.skipIf(sys.version_info >= (3, 12), "the system's Python can name its functions")
    def test_an_old_python(self):
        outcome = flametap("record", "--", sys.executable, "-c", "sum(range(10_000_000))")
        self.assertRegex(outcome.expect(0).stderr, "hint: .*no names; restart it with Python 3.12")

    def test_sbcl(self):
        self.check_hint(workloads.sbcl(writes_map=False), "perf-map.lisp")

    def test_erlang(self):
        self.check_hint(workloads.erlang(), "+JPperf true")

    def test_a_brief_recording_gives_the_hint_too(self):
        with Workload(workloads.node()) as workload, \
                Running("record", "--pid", workload.pid, *FAST) as running:
            running.wait_for_tap(workload.pid)
            workload.cue("split", 50)
            outcome = running.stop()
        self.assertGreater(outcome.folded().total, 0)
        self.assertRegex(outcome.stderr, "hint: .*--interpreted-frames-native-stack")
