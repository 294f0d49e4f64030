"""Frames read like the C# that they came from, and CPU time is told apart from waiting."""

import itertools
import time

from bridge import span_of
from case import Tapped, work
from harness import wait_for


class Frames:
    def during(self, path, **parameters):
        began = time.time()
        self.assertEqual(self.service.get(path).status, 200)
        return self.bridge.profile(**{"kind": "wall", "from": f"{began:.6f}", **parameters})

    def test_generics_lambdas_and_state_machines_read_like_csharp(self):
        shapes = {"Workload.Box<T>.Generic", "Workload.Shapes.Lambda.lambda0",
                  "Workload.Shapes.Outer.Local", "Workload.Shapes.AwaitingAsync",
                  "Workload.Shapes.Iterator"}
        frames = set()
        wait_for(lambda: frames.update(self.during("/shapes?ms=100").frames) or shapes <= frames,
                 "a sample of each shape")
        for frame in frames:
            self.assertNotRegex(frame, r"`\d|<>c|>[bdg]__|__Canon|DisplayClass|::|\+")

    def test_gc_polls_are_folded_into_their_caller(self):
        profile = self.during("/burn/0?ms=400")
        self.assertIn(work("Burn0"), profile.frames)
        self.assertEqual([frame for frame in profile.frames if "PollGC" in frame], [])

    def bottom(self, frames):
        def sampled():
            profile = self.during(f"/deep?frames={frames}&ms=200").through(work("Bottom"))
            return profile if profile.total else None
        return wait_for(sampled, "a sample at the bottom")

    def test_only_a_stack_that_was_cut_says_so_at_its_root(self):
        deep = self.bottom(150)
        self.assertEqual({stack[0] for stack in deep.weights}, {"[truncated]"})
        shallow = self.bottom(10)
        self.assertIn(10, {stack.count(work("Recurse")) for stack in shallow.weights})
        self.assertNotIn("[truncated]", shallow.where(
            lambda stack: stack.count(work("Recurse")) == 10).frames)

    def test_dynamic_methods_are_named_by_the_code_of_their_time(self):
        client, numbers = self.connect(), itertools.count()

        def run(name):
            return span_of(lambda: self.assertTrue(
                self.service.get(f"/dynamic?name={name}&ms=250").json()))

        def all_were_sampled():
            names = [f"Passing{next(numbers)}" for _ in range(4)]
            found = []
            for name, span in zip(names, list(map(run, names))):
                samples = client.ask(get={"kind": "wall", **span})["samples"]
                sampled = samples.where(lambda stack: samples.weights[stack] > 0)
                found.append({frame for frame in sampled.frames if "Passing" in frame})
                self.assertLessEqual(found[-1], {f"DynamicMethod.{name}"})
            return all(found)
        wait_for(all_were_sampled, "a sample in each of four methods")

    def test_an_idle_process_shows_next_to_no_cpu(self):
        self.service.get("/park?threads=10")
        began = time.time() + 0.5
        span = {"from": f"{began:.6f}", "to": f"{began + 1.5:.6f}"}
        self.assertGreater(self.bridge.profile(kind="wall", **span).total, 10 * 1000)
        cpu = self.bridge.profile(kind="cpu", **span)
        self.assertLess(cpu.total, 75, cpu)

    def test_busy_native_code_shows_as_cpu_and_sleep_does_not(self):
        began = time.time()
        self.service.get("/native?ms=1000&sleep=1000")
        reply = self.connect().ask(get={"kind": "cpu", "from": f"{began:.6f}"})
        # A share of a busy machine's core, not the whole second.
        spin = reply["ms"].under(work("NativeSpin"))
        self.assertBetween(100, spin, 1200, reply["ms"])
        self.assertLess(reply["ms"].under(work("Nap")), spin / 3, reply["ms"])

    def test_cpu_time_is_marked_as_an_estimate_and_wall_time_is_not(self):
        client = self.connect()
        cpu = client.ask(get={"last": "100ms"})["profile"]
        self.assertEqual((cpu["kind"], cpu["estimated"]), ("cpu", True))
        self.assertIn("estimate", " ".join(cpu["notes"]))
        self.assertFalse(client.ask(get={"kind": "wall", "last": "100ms"})["profile"]["estimated"])


class FramesOn10Test(Frames, Tapped):
    runtime = 10


class FramesOn8Test(Frames, Tapped):
    runtime = 8
