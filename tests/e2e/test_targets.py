"""How targets are named, and queries over several of them."""

from bridge import Bridge
from case import EVENTPIPE, Case, request, work
from client import Client
from harness import Service

OTEL = {"OTEL_SERVICE_NAME": "checkout",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=overruled,region=north%20east,tier=web"}


class TargetsTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.named = cls.enterClassContext(Service(10, env=OTEL))
        cls.plain = cls.enterClassContext(Service(8, env=dict.fromkeys(OTEL, "")))
        cls.both = ("--pid", cls.named.pid, "--pid", cls.plain.pid)

    def test_names_default_from_the_targets_own_variables_or_its_program(self):
        with Bridge(*self.both, env={"OTEL_SERVICE_NAME": "the-bridges-own"}) as bridge:
            (named,) = bridge.targets(pid=self.named.pid)
            (plain,) = bridge.targets(pid=self.plain.pid)
        self.assertEqual((named["service"], plain["service"]), ("checkout", "Service"))
        self.assertLessEqual({"service": "checkout", "region": "north east", "tier": "web"}.items(),
                             named["labels"].items())
        self.assertNotIn("tier", plain["labels"])

    def test_options_overrule_the_targets_variables(self):
        with Bridge("--pid", self.named.pid, "--service", "till", "--label", "tier=edge",
                    "--label", "query=a=b") as bridge:
            (target,) = bridge.targets(tag="service:till")
        self.assertEqual(target["service"], "till")
        self.assertLessEqual({"tier": "edge", "query": "a=b", "region": "north east"}.items(),
                             target["labels"].items())

    def test_a_query_merges_all_targets_unless_it_picks_some(self):
        with Bridge(*self.both, *EVENTPIPE, "--requests") as bridge:
            request(self.named, "/burn/0?ms=400")
            trace = request(self.plain, "/burn/1?ms=400")
            self.assertEqual(bridge.transaction(trace_id=trace)["pid"], self.plain.pid)
            for query, methods in (({}, {"Burn0", "Burn1"}), ({"pid": self.plain.pid}, {"Burn1"}),
                                   ({"tag": "service:checkout"}, {"Burn0"})):
                frames = bridge.profile(name="GET /burn/{n}", **query).frames
                self.assertEqual({frame for frame in frames if "Work.Burn" in frame},
                                 {work(method) for method in methods}, query)

    def test_attach_needs_a_pid_among_several_targets(self):
        with Bridge(*self.both) as bridge, Client(bridge.port) as client:
            self.assertEqual(client.receive(client.send(attach={}))["error"]["code"], "invalid")
            reply = client.detach(client.attach(pid=self.plain.pid))
            self.assertEqual(reply["transaction"]["pid"], self.plain.pid)
