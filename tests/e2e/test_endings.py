"""Either side may die at any moment without harm to the other."""

import signal

from bridge import Bridge
from case import Case, request, work
from client import Client
from harness import TIMEOUT, Service, wait_for
from stacks import Stacks
from windows import eventpipe_threads


class Endings:
    sampler = "eventpipe"

    def setUp(self):
        self.service = self.enterContext(Service(self.runtime))
        self.target = ("--pid", self.service.pid, "--sampler", self.sampler)

    def test_killing_the_target_ends_its_consumers_with_what_they_had(self):
        with Bridge(*self.target, "--requests") as bridge, \
                Client(bridge.port) as client:
            job = client.attach()
            follow = client.subscribe(follow={"query": {"kind": "wall"}, "interval": "1m"})
            watch = client.subscribe(watch={})
            trace = request(self.service, "/burn/0?ms=50&rounds=8")
            # What the runtime has not sent yet dies with it, and samples and names come apart.
            bridge.transaction(trace_id=trace)
            bridge.profile(trace_id=trace)
            self.service.stop()

            self.assertIn(work("Burn0"), client.rest(job)[-1]["ms"].frames)
            followed = client.rest(follow)
            self.assertIn(work("Burn0"),
                          sum((each.get("ms", Stacks()) for each in followed), Stacks()).frames)
            self.assertTrue(followed[-1]["message"])
            self.assertEqual(client.rest(watch)[0]["transaction"]["trace_id"], trace)

            self.assertEqual(bridge.targets()[0]["state"], "ended")
            self.assertIn(work("Burn0"), bridge.profile(trace_id=trace).frames)

    def record_until(self, end):
        running = self.start_recording(*self.target, "--kind", "wall")
        self.service.get("/mixed?cpu=300&delay=1000")
        end()
        self.assertIn(work("Compute"), running.wait().folded().frames)

    def test_record_ends_with_its_profile_when_the_target_is_killed(self):
        self.record_until(self.service.stop)

    def test_record_ends_with_its_profile_when_the_target_exits(self):
        self.record_until(lambda: self.service.get("/exit?code=3"))
        self.assertEqual(self.service.process.wait(TIMEOUT), 3)

    def test_killing_us_leaves_the_target_running_and_ready_for_another_tap(self):
        with Bridge(*self.target, "--requests") as bridge:
            bridge.transaction(trace_id=request(self.service, "/ping"))
            bridge.stop(signal.SIGKILL).expect(-signal.SIGKILL)
        # The runtime clears its filter for requests when it finds the old stream closed.
        wait_for(lambda: request(self.service, "/dynamic?name=Fresh&ms=20")
                 and not eventpipe_threads(self.service.pid), "the runtime to notice")
        with Bridge(*self.target, "--requests") as bridge:
            profile = bridge.profile(trace_id=request(self.service, "/burn/1?ms=50&rounds=8"))
            self.assertIn(work("Burn1"), profile.frames)
        self.service.get("/exit")
        self.assertEqual(self.service.process.wait(TIMEOUT), 0)


class EndingsOn10Test(Endings, Case):
    runtime = 10

    def test_the_bridge_exits_cleanly_with_consumers_under_way(self):
        with Bridge(*self.target) as bridge, Client(bridge.port) as client:
            client.attach()
            client.subscribe(follow={})
            client.subscribe(get={"to": "2040-01-01T00:00:00Z"})
            bridge.stop(signal.SIGINT).expect(0)
        request(self.service, "/ping")


class EndingsOn8Test(Endings, Case):
    runtime = 8


class EndingsUnderPerfTest(Endings, Case):
    runtime = 10
    sampler = "perf"
