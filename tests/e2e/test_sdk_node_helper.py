"""The Node SDK with a real helper: threads, clusters, and the package as a user installs it."""

import json
import shutil
import tempfile
import unittest
from pathlib import Path

from bridge import flametap
from harness import BINARY, ROOT, missing
from sdk_kit import SANITIZED
from stacks import Stacks
from test_sdk_node_alone import SceneCase
from workloads import NODE_MAP, installed, recent_node

TOOLS = ROOT / ".tools/node/node_modules"


class HelperCase(SceneCase):
    def setUp(self):
        if Path("/run/flametap/socket").exists():
            self.skipTest("the client would choose this machine's shared bridge")


class NodeHelperTest(HelperCase):
    def assertOwnWork(self, profiles):
        for number, profile in enumerate(map(Stacks.from_folded, profiles)):
            self.assertEqual({self.work_number(frame) for frame in profile.frames} - {None},
                             {number}, profile)

    def test_threads_share_one_helper_and_keep_their_own_samples(self):
        for flags in ((), ("--no-turbo-inlining", *NODE_MAP)):
            with self.subTest(flags=flags):
                program, runs = self.script(f'exec "{BINARY}" "$@"')
                result = self.scene("threads", *flags, FLAMETAP_HELPER=str(program),
                                    FLAMETAP_RATE="1000")
                self.assertEqual((len(runs()), len(result["profiles"])), (1, 4))
                self.assertOwnWork(result["profiles"])

    def test_each_process_of_a_cluster_is_profiled(self):
        profiles = self.scene("cluster", FLAMETAP_HELPER=str(BINARY))["profiles"]
        self.assertEqual(len(profiles), 2)
        self.assertOwnWork(profiles)

    def test_v8s_samples_of_a_blocked_thread_are_wall_time_and_not_cpu_time(self):
        result = self.scene("waits", FLAMETAP_HELPER=str(BINARY), FLAMETAP_RATE="500")
        wall, cpu = Stacks.from_folded(result["wall"]), Stacks.from_folded(result["cpu"])
        stall, = (frame for frame in wall.frames if frame.startswith("stall "))
        self.assertRegex(stall, r"^stall \(scenes\.js:\d+\)$")
        self.assertGreater(wall.under(stall), 300, wall)
        self.assertGreater(wall.chain("[awaiting]", "SELECT"), 80, wall)
        self.assertLess(cpu.total, wall.under(stall) / 3, cpu)
        self.assertEqual(result["bridge"]["sampler"], "v8")
        self.assertRegex(result["bridge"]["profilerId"], "^[0-9a-f]{32}$")
        self.assertIn("no such format", result["problem"])


@unittest.skipIf(SANITIZED, "the package holds no sanitized helper")
class NodePackageTest(HelperCase):
    @classmethod
    def setUpClass(cls):
        cls.project = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        npm = installed("npm")
        package = max((BINARY.parent / "packages").glob("flametap-*.tgz"),
                      key=lambda path: path.stat().st_mtime)
        (cls.project / "package.json").write_text("{}")
        flametap("install", "--offline", "--no-audit", "--cache", cls.project / "cache", package,
                 program=[npm], cwd=cls.project).expect(0)
        cls.installed = cls.project / "node_modules/flametap"

    def run_alone(self, *arguments, **env):
        """With nothing on PATH, so that the only helper is the package's."""
        outcome = flametap(*arguments, program=[recent_node()], cwd=self.project,
                           env={"PATH": "", "FLAMETAP_RATE": "1000", **env}).expect(0)
        self.assertEqual(outcome.stderr, "")
        return outcome.stdout

    def example(self, name, **env):
        return self.run_alone(shutil.copy(self.installed / "examples" / name, self.project), **env)

    def test_it_brings_nothing_else_and_has_the_bridges_version(self):
        self.assertEqual([path.name for path in self.installed.parent.glob("[!.]*")], ["flametap"])
        manifest = json.loads((self.installed / "package.json").read_text())
        self.assertIn(manifest["version"], flametap("--version").stdout.split())
        self.assertTrue((self.installed / manifest["types"]).exists())
        self.assertTrue((self.installed / "bin/NOTICES.md").exists())

    def test_import_require_and_the_preload_are_one_client(self):
        output = self.run_alone("--require", "flametap/preload", "--input-type=module", "-e", """
            import { createRequire } from "node:module";
            import whole, { begin, ready } from "flametap";
            const required = createRequire(`${process.cwd()}/`)("flametap");
            console.log(whole === required, begin === required.begin, (await ready()).sampler);""")
        self.assertEqual(output, "true true v8\n")

    def test_the_server_example_prints_its_requests_profile(self):
        self.assertRegex(self.example("server.js"),
                         r"(?s)^GET /primes/\{id\}\n.*countPrimes \(server\.js:\d+\)")

    def test_opentelemetry_spans_get_their_own_profiles(self):
        if not (TOOLS / "@opentelemetry").exists():
            raise missing("OpenTelemetry for Node")
        lines = self.example("opentelemetry.js", NODE_PATH=str(TOOLS)).splitlines()
        spans = {span["name"]: span for span in map(json.loads, lines)}

        def work(name):
            frames = {frame.split(" (")[0] for frame in
                      Stacks.from_folded(spans[name]["profile"]).frames}
            return frames & {"hashPassword", "sortOrders", "SELECT users", "SELECT orders"}
        self.assertEqual(work("POST /login"), {"hashPassword", "SELECT users"})
        self.assertEqual(work("GET /orders"), {"sortOrders", "SELECT orders"})
        self.assertEqual(work("check password"), {"hashPassword"})
        self.assertEqual(spans["check password"]["traceId"], spans["POST /login"]["traceId"])
