"""What sinks send of allocations, locks and exceptions, and how they allow for rests."""

from backends import Otlp, Pyroscope, sink
from bridge import Bridge, flametap, span_of
from case import Case
from harness import Service, wait_for
from stacks import Stacks
from test_kinds import LITTLE, MUCH, REFUSAL, REFUSE, WAIT
from windows import AT_ONCE, repeating, stints
from workloads import Workload

SECOND = 10**9


def series(backend, label, name):
    return sum((each.stacks for each in backend.received if each.labels[label] == name), Stacks())


class KindsTest(Case):
    def test_each_scheduled_kind_arrives_whole_under_its_own_name(self):
        service, pyroscope, otlp, only = map(self.enterContext,
                                             (Service(), Pyroscope(), Otlp(), Pyroscope()))
        with Bridge("--pid", service.pid, "--schedule", "cpu+alloc+contention+exception", *AT_ONCE,
                    *sink(pyroscope, scale="no", interval="1m"), *sink(otlp, interval="1m"),
                    *sink(only, kind="exception", scale="no", interval="1m")) as bridge:
            wait_for(lambda: bridge.during(lambda: service.get("/throw?times=1"),
                                           kind="exception").total, "the first exception")
            for path in "/allocate?mb=200", "/contend?times=2":
                service.get(path)
            throwing = span_of(lambda: service.get("/throw?times=20"))
            wait_for(lambda: bridge.profile(kind="exception", **throwing).total >= 80,
                     "the last exception")
            allocated, waited, thrown = (bridge.profile(kind=kind)
                                         for kind in ("alloc", "contention", "exception"))
        for backend, label, names in (
                (pyroscope, "__name__", ("memory", "mutex", "exceptions", "process_cpu")),
                (otlp, "type", ("alloc_space", "delay", "exceptions", "cpu"))):
            with self.subTest(names):
                memory, locks, exceptions, cpu = (series(backend, label, name) for name in names)
                for got, truth, frames in ((memory, allocated, [MUCH]),
                                           (memory, allocated, [LITTLE]), (locks, waited, [WAIT]),
                                           (exceptions, thrown, [REFUSE, REFUSAL])):
                    self.assertEqual(got.chain(*frames), truth.chain(*frames))
                    self.assertGreater(got.chain(*frames), 0)
                self.assertGreater(cpu.total, 0)
        self.assertEqual(only.stacks.weights, thrown.weights)

    def test_a_backend_that_cannot_carry_a_kind_is_refused(self):
        for spec, reason in (("sentry=http://key@127.0.0.1:1/1?kind=alloc", "only samples of CPU"),
                             ("arclamp=redis://127.0.0.1:1?kind=exception", "only samples of CPU"),
                             ("otlp=http://127.0.0.1:1?kind=alloc&rate=10", "is sent whole")):
            self.assertIn(reason, flametap("serve", "--check", "--pid", 1, "--sink", spec)
                          .complaint(2))


class RestsTest(Case):
    def test_weights_over_durations_are_the_true_rate_scaled_or_not(self):
        workload, scaled, plain, otlp = map(self.enterContext,
                                            (Workload(), Pyroscope(), Pyroscope(), Otlp()))
        with (repeating(lambda: workload.cue("split", 20), 0.02),
              Bridge("--pid", workload.pid, "--rate", 1000, "--schedule", "cpu:500ms,sleep:1s",
                     *AT_ONCE, *sink(scaled), *sink(plain, scale="no"), *sink(otlp)) as bridge):
            def is_in_a_later_rest():
                target, = bridge.targets()
                return len(stints(target, "cpu")) >= 4 and not target["window"]["kinds"]
            wait_for(is_in_a_later_rest, "four windows")
            windows = stints(bridge.targets()[0], "cpu")
            truth = bridge.profile(to=f"{windows[-1][1] / SECOND + 0.2:.3f}").total * 1e6
        sampled = sum(end - start for start, end in windows)
        whole = windows[-1][1] - windows[0][0]

        def totals(backend):
            received = backend.received
            return (sum(each.nanoseconds for each in received),
                    sum(each.duration for each in received))
        # The bridge may have begun another window before it ended.
        for backend in plain, otlp:
            weight, duration = totals(backend)
            self.assertBetween(0.98 * truth, weight, 1.6 * truth)
            self.assertBetween(0.9 * sampled, duration, 1.4 * sampled)
            self.assertBetween(0.75, weight / duration / (truth / sampled), 1.3)
        weight, duration = totals(scaled)
        self.assertBetween(0.9 * whole, duration, 1.4 * whole)
        self.assertBetween(0.75, weight / duration / (truth / sampled), 1.3)
