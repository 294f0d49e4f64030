"""--budget, as docs/budget.md describes it. The benchmark `budget` measures how well it holds.

The budgets here are so small that the little CPU time of a busy machine overdraws them too."""

import http.client
import time

from bridge import Bridge, flametap
from case import EVENTPIPE, Case, request
from harness import Service, wait_for
from workloads import Workload


def budget(bridge):
    return bridge.targets()[0]["budget"]


def has_said(bridge, words):
    return any(words in change["text"] for change in budget(bridge)["changes"])


class Budget(Case):
    def test_only_a_percentage_is_a_budget(self):
        for text in ("1", "0%", "101%", "-1%", "%", "1,5%"):
            self.assertIn("is not a percentage",
                          flametap("record", "--pid", 1, f"--budget={text}").complaint(2))
        self.assertIn("--budget", flametap("helper", "--help").stdout)

    def test_the_rate_falls_under_load_and_comes_back_and_weights_stay_time(self):
        with Workload() as workload, Bridge("--pid", workload.pid, "--rate", 8000,
                                            "--budget", "0.5%") as bridge:
            began = time.time()
            wait_for(lambda: workload.cue("split", 200) and budget(bridge)["rate"] < 8000,
                     "a lower rate")
            report = budget(bridge)
            self.assertEqual(report["limit"], 0.005)
            self.assertGreater(min(report["in_target"], report["in_bridge"]), 0)
            self.assertAlmostEqual(report["estimate"], report["in_target"] + report["in_bridge"],
                                   places=4)
            self.assertBetween(began, int(report["changes"][0]["time"]) / 1e9, time.time())
            bridge.wait_for_output(rf"budget of 0.5% for process {workload.pid}: lowered the rate "
                                   r"from 8000 to \d+.* Hz, as sampling cost [\d.]+%")

            bridge.profile()
            before = int(bridge.targets()[0]["samples"])
            self.assertSees(bridge, lambda: workload.cue("split", 500), 500)
            self.assertLess(int(bridge.targets()[0]["samples"]) - before, 3000)
            wait_for(lambda: budget(bridge)["rate"] == 8000, "the rate to come back")
            self.assertTrue(has_said(bridge, "raised the rate"))

    def test_switches_count_even_where_they_are_not_followed(self):
        # Its samples cost a twentieth of this budget at the most.
        with Workload() as workload, Bridge("--pid", workload.pid, "--rate", 1,
                                            "--budget", "0.1%") as bridge:
            wait_for(lambda: workload.report("rally", 300, 0) and has_said(bridge, "now rest"),
                     "a rest")

    def test_record_rests_the_sampler_of_an_idle_runtime_and_says_so(self):
        with Service() as service:
            outcome = flametap("record", "--pid", service.pid, *EVENTPIPE, "--kind", "wall",
                               "--idle", "--budget", "0.05%", "--duration", "3s").expect(0)
        self.assertIn("the samplers now rest between windows", outcome.stderr)
        self.assertIn("is not profiled", outcome.stderr)

    def test_busy_requests_get_a_gap_that_ends_when_they_do(self):
        with Service() as service, Bridge("--pid", service.pid, "--requests", "--kind", "cpu",
                                          "--rate", 10, "--request-limit", 10**9,
                                          "--budget", "0.5%") as bridge:
            connection = http.client.HTTPConnection("127.0.0.1", service.port)
            self.addCleanup(connection.close)

            def is_in_a_gap():
                for _ in range(200):
                    connection.request("GET", "/ping")
                    connection.getresponse().read()
                return bridge.targets()[0]["requests"] == "windows"
            wait_for(is_in_a_gap, "a gap")
            self.assertTrue(has_said(bridge, "requests are now traced in windows"))
            wait_for(lambda: bridge.transactions(trace_id=request(service, "/ping")),
                     "a request to be traced again")
            self.assertLess(budget(bridge)["traced"], 1)
