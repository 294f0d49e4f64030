""".NET by the kernel's samples and the runtime's names, and what `auto` picks."""

from bridge import Bridge
from case import FAST, SPLIT_MS, Case, Tapped, request, tap, work
from harness import BINARY, Service
from workloads import CHAIN, DENY_PERF

SPLIT = [f"Workload.Split.{name.title()}" for name in CHAIN]


class UnderPerf:
    sampler = "auto"
    options = FAST

    def during(self, path):
        return self.bridge.during(lambda: self.request(path))

    def test_auto_picks_it_and_cpu_time_is_no_estimate(self):
        (target,) = self.bridge.targets()
        self.assertEqual((target["sampler"], target["hint"]), ("perf", ""))
        self.assertRegex(target["runtime"], rf"^\.NET {self.runtime}\.\d")
        self.bridge.wait_for_output(rf"tapping Service \(process {self.service.pid}, "
                                    rf"\.NET {self.runtime}\.[\d.]+\) with the perf sampler")
        self.assertFalse(self.connect().ask(get={"last": "100ms"})["profile"]["estimated"])

    def test_the_chain_is_whole_and_the_split_is_true(self):
        self.assertSplit(self.during(f"/split?ms={SPLIT_MS}"), *SPLIT)

    def test_precompiled_code_that_is_first_called_now_has_names(self):
        profile = self.during("/precompiled?ms=400").through(work("Precompiled"))
        self.assertGreater(profile.under("System.Numerics.BigInteger.ModPow"), profile.total / 2,
                           profile)

    def test_dynamic_methods_are_named_by_the_code_of_their_time(self):
        for n in range(3):
            frames = self.during(f"/dynamic?name=Passing{n}&ms=150").frames
            self.assertEqual({frame for frame in frames if "Passing" in frame},
                             {f"DynamicMethod.Passing{n}"})

    def test_a_sleeping_thread_has_no_cpu_time(self):
        profile = self.during("/native?ms=200&sleep=300")
        self.assertLess(profile.under(work("Nap")), 10, profile)


class UnderPerfOn10Test(UnderPerf, Tapped):
    runtime = 10


class UnderPerfOn8Test(UnderPerf, Tapped):
    runtime = 8


class ChoiceTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.service = cls.enterClassContext(Service())

    def test_wall_time_takes_the_kernels_sampler_too(self):
        with Bridge("--pid", self.service.pid, "--kind", "wall") as bridge:
            bridge.wait_for_output("with the perf sampler")
            self.assertEqual(bridge.targets()[0]["sampler"], "perf")

    def test_with_only_cpu_time_a_request_still_shows_that_its_thread_waited(self):
        with tap(self.service.pid, "--requests", "--kind", "cpu") as bridge:
            profile = bridge.profile(trace_id=request(self.service, "/mixed?sleep=200"))
        self.assertGreater(profile.under("[off CPU]"), 140, profile)

    def test_where_the_kernel_refuses_it_falls_back_and_says_why(self):
        with Bridge("--pid", self.service.pid, program=[DENY_PERF, BINARY]) as bridge:
            bridge.wait_for_output("with the eventpipe sampler")
            self.assertRegex(bridge.stderr, "seccomp|CAP_PERFMON|perf_event_paranoid")
            profile = bridge.during(lambda: self.service.get("/burn/0?ms=500"), kind="wall")
            self.assertIn(work("Burn0"), profile.frames)

    def test_without_diagnostics_there_are_still_samples_and_a_word_on_their_names(self):
        with Service(env={"DOTNET_EnableDiagnostics": "0"}) as service, tap(service.pid) as bridge:
            self.assertGreater(bridge.during(lambda: service.get("/split?ms=150")).total, 60)
            bridge.wait_for_output("DOTNET_EnableDiagnostics")
