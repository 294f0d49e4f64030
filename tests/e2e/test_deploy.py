"""The recipes in packaging/, under the conditions that systemd and Kubernetes would set up."""

import os
import re
import unittest

import yaml

import workloads
from bridge import flametap
from case import Case, request, tap, work
from containers import Sidecar, contained, inside
from harness import BINARY, ROOT, Service, get, wait_for
from sdk_kit import SANITIZED
from workloads import DENY_PERF, JVM_FLAG, NODE_MAP, Workload, node_frame

# The checkout and the runtimes may be closed to others, so it may pass through any folder.
# Neither /proc nor a socket heeds that, and access(), which .NET uses, only with this secure bit.
READER = "+dac_read_search"
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs",
          "--pdeathsig=keep", "--securebits=+no_setuid_fixup",
          f"--inh-caps={READER}", f"--ambient-caps={READER}")


def recipe(name):
    """Its settings, and its bridge's container."""
    settings, owner = yaml.safe_load_all((ROOT / f"packaging/kubernetes/{name}.yaml").read_text())
    return (settings["data"]["flametap.conf"],
            owner["spec"].get("template", owner)["spec"]["containers"][-1])


@unittest.skipUnless(os.geteuid() == 0, "being two users needs root")
@unittest.skipIf(SANITIZED, "a sanitizer needs rights of its own")
class DeployTest(Case):
    def test_the_sidecar_needs_no_root_no_shared_folder_and_no_perf_event_open(self):
        settings = recipe("sidecar")[0].replace("0.0.0.0:7118", "127.0.0.1:0")
        # A mount's own /tmp hides ours, so the file comes by a descriptor.
        file = os.memfd_create("settings")
        self.addCleanup(os.close, file)
        os.write(file, settings.encode())
        service = self.enterContext(Service(launcher=contained(NOBODY)))
        bridge = self.enterContext(Sidecar(inside(service.pid), "--config", f"/dev/fd/{file}",
                                           "--budget", "100%", launcher=[*NOBODY, DENY_PERF],
                                           pass_fds=[file]))
        wait_for(lambda: bridge.transactions(trace_id=request(service, "/ping")), "tracing")
        profile = bridge.profile(trace_id=request(service, "/burn/0?ms=50&rounds=8"))
        self.assertIn(work("Burn0"), profile.frames)
        self.assertEqual(bridge.targets()[0]["sampler"], "eventpipe")
        port = bridge.wait_for_output(r"health.*127\.0\.0\.1:(\d+)")[1]
        self.assertEqual(get(int(port), "/healthz").status, 200)

    def test_the_capabilities_of_the_unit_and_the_daemonset_are_enough_for_other_users(self):
        settings, container = recipe("daemonset")
        path = self.folder() / "flametap.conf"
        path.write_text(settings)
        flametap("serve", "--config", path, "--check").expect(0)
        names = container["securityContext"]["capabilities"]["add"]
        unit = (ROOT / "packaging/flametap.service").read_text()
        self.assertEqual(re.search("^CapabilityBoundingSet=(.*)", unit, re.M)[1].split(),
                         [f"CAP_{name}" for name in names])
        bounds = ",".join(["-all", *(f"+{name.lower()}" for name in names)])
        bounded = {"program": ["setpriv", "--no-new-privs", f"--bounding-set={bounds}", BINARY]}

        for command, frame in ((workloads.node(*NODE_MAP), node_frame("hot")),
                               (workloads.java(JVM_FLAG), "workload.Split.hot")):
            with self.subTest(frame), Workload(contained([*NOBODY, *command])) as workload, \
                    tap(inside(workload.pid), **bounded) as bridge:
                self.assertIn(frame, bridge.during(lambda: workload.cue("split", 200)).frames)
        with Service(launcher=contained(NOBODY)) as service, \
                tap(inside(service.pid), "--requests", **bounded) as bridge:
            wait_for(lambda: bridge.transactions(trace_id=request(service, "/ping")), "tracing")
            profile = bridge.profile(trace_id=request(service, "/burn/0?ms=50&rounds=8"))
            self.assertIn(work("Burn0"), profile.frames)
            self.assertEqual(bridge.targets()[0]["sampler"], "perf")
