"""The page, with the kinds that count events, with rests, demands and a budget."""

import secrets

import test_viewer
from bridge import Bridge
from case import request
from harness import Service, wait_for
from test_kinds import LOSS, PAUSE, REFUSAL, REFUSE
from windows import AT_ONCE
from workloads import Workload

setUpModule = test_viewer.setUpModule


class KindsTest(test_viewer.PageCase):
    @classmethod
    def setUpClass(cls):
        cls.service = cls.enterClassContext(Service())
        cls.bridge = cls.enterClassContext(Bridge(
            "--pid", cls.service.pid, "--requests", "--schedule", "wall+alloc+contention+exception",
            *AT_ONCE))
        cls.url = cls.bridge.url
        wait_for(lambda: cls.bridge.during(lambda: cls.service.get("/throw?times=1"),
                                           kind="exception").total, "the first exception")

    def open_request(self, path):
        trace = request(self.service, path)
        self.open(f"request={trace}-{self.bridge.transaction(trace_id=trace)['span_id']}")
        self.page.wait_for_text("#facts", trace)
        return trace

    def test_a_requests_exceptions_are_counted_by_function_and_by_type(self):
        self.open_request("/throw?times=7")
        self.page.click("#kind-exception")
        self.page.wait_for_text("#summary", "28 exceptions")
        self.expect_rows("type", [[REFUSAL, "21"], [LOSS, "7"]])
        self.expect_rows("function", [[REFUSE, "21", "21"]])

    def test_allocations_are_in_bytes(self):
        self.open_request("/allocate?mb=200")
        self.page.click("#kind-alloc")
        self.assertRegex(self.page.wait_for_text("#summary", "of allocations"), r"\d+ Mi?B")
        self.page.wait_for_text("#type-table", "System.Char[]")
        self.assertEqual(self.rows("type")[0][0], "System.Byte[]")

    def test_a_pause_is_part_of_a_requests_time_and_on_the_timeline(self):
        trace = self.open_request("/collect?times=3")
        paused = self.bridge.profile(trace_id=trace).leaf(PAUSE)
        self.page.wait_for_text("#split-times", "GC")
        shown, = (ms for label, ms in self.split().items() if "GC" in label)
        self.assertAlmostEqual(shown, paused, delta=3 + paused / 50)
        wait_for(lambda: self.evaluate(
            "[...app.activity.value?.bars.values() ?? []].some(bar => bar.paused)"), "a mark")


class PlanTest(test_viewer.PageCase):
    def test_a_rest_is_not_idleness_and_a_demand_ends_it(self):
        workload = self.enterContext(Workload())
        bridge = self.enterContext(Bridge("--pid", workload.pid, "--schedule", "sleep:1h,cpu:1s",
                                          *AT_ONCE))
        page = self.open(url=bridge.url)
        page.wait_for_text("#notice", "Flametap was not sampling CPU time")
        page.wait_for_text("#plan-now", "Resting for another")
        self.assertEqual(page.text("#schedule"), "sleep:1h,cpu:1s")

        page.click("#demand")
        page.click("#demand-start")
        page.wait_for_text("#plan-now", "Sampling CPU time on demand")
        workload.cue("split", 300)
        page.wait_for_text("#function-table", "hot")
        page.wait_for_text("#summary", "sampled for")
        self.assertNotIn("was sampled for", page.text("#notes"))
        page.click("#demand-end")
        page.wait_for_text("#plan-now", "Resting")

    def test_a_target_that_a_rule_passes_by_is_not_said_to_keep_a_budget(self):
        workload, config = self.enterContext(Workload()), self.folder() / "config"
        config.write_text(f"pid = {workload.pid}\nbudget = 1%\n[service *]\ntap = no\n")
        bridge = self.enterContext(Bridge("--config", config))
        self.open(url=bridge.url).wait_for_text("#plan-now", "Resting by a rule")
        self.page.wait_for_text("#notice", "ot profiled")

    def test_a_budget_shows_its_changes_and_a_viewer_can_demand_nothing(self):
        workload, token = self.enterContext(Workload()), secrets.token_hex(8)
        bridge = self.enterContext(Bridge("--pid", workload.pid, "--rate", 8000, "--budget", "0.5%",
                                          env={"FLAMETAP_VIEWER_TOKEN": token}))
        page = self.open(url=bridge.url, token=token)
        page.wait_for_text("#budget", "of a budget of 0.5%")
        wait_for(lambda: workload.cue("split", 200)
                 and bridge.targets()[0]["budget"]["rate"] < 8000, "a lower rate")
        page.click("#budget")
        page.wait_for_text("#budget-menu", "Lowered the rate from 8000")
        page.press("Escape")
        page.click("#demand")
        page.wait_for_text("#demand-remark", "This token can only read")
        self.assertTrue(page.run('document.querySelector("#demand-fields").disabled'))
