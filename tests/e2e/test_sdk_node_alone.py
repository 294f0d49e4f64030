"""What only the Node SDK does, against the mock."""

import json
import re
import socket
import unittest
from pathlib import Path

from bridge import Running, flametap
from harness import BINARY, ROOT, TIMEOUT, get, traceparent, wait_for
from sdk_cases import TRACE
from sdk_kit import SANITIZED, SdkCase, descriptors
from sdk_mock import PROFILE
from workloads import NODE_MAP, SOURCES, recent_node, remove_jit_litter

SCENES = SOURCES / "sdk/node/scenes.js"
PRELOAD = ROOT / "sdk/node/lib/preload.js"


class SceneCase(SdkCase):
    def scene(self, name, *flags, **env):
        """What it prints. It must end by itself, and complain of nothing."""
        with Running(*flags, SCENES, name, program=[recent_node()], env=env,
                     cwd=self.folder()) as node:
            self.addCleanup(remove_jit_litter, node.process.pid)
            outcome = node.wait().expect(0)
        self.assertEqual(outcome.stderr, "")
        return json.loads(outcome.stdout)


def outcomes(mock):
    """The name, status and failure of each span that has ended, in the order of beginning."""
    mock.check()
    return [(span.name, span.end.texts[0], span.end.flags)
            for each in mock.connections for span in list(each.spans.values()) if span.end]


@unittest.skipIf(SANITIZED, "it runs none of the bridge")
class NodeAloneTest(SceneCase):
    def test_values_errors_and_the_current_span_pass_through(self):
        mock = self.mock()
        self.assertEqual(self.scene("semantics", FLAMETAP_SOCKET=mock.address),
                         {"value": 8, "profile": [len(PROFILE), "text/plain", 1]})
        self.assertEqual(outcomes(mock), [
            ("returns", "ok", 0), ("throws", "error", 1), ("rejects", "error", 1),
            ("block", "error", 1), ("outer", "ok", 0), ("inner", "ok", 0), ("nested", "ok", 0),
            ("other", "ok", 0), ("forgotten", "error", 1), ("", "ok", 0), ("b", "ok", 0)])
        self.assertEqual([span.tags for span in mock.connections[0].spans.values() if span.tags],
                         [{"a": "1"}, {"s": "Symbol(s)", "n": "", "half \ufffd": "10"}])

    def test_off_linux_it_does_nothing_and_the_application_runs_the_same(self):
        mock, elsewhere = self.mock(), self.folder() / "darwin.js"
        elsewhere.write_text('Object.defineProperty(process, "platform", { value: "darwin" });')
        result = self.scene("semantics", "--require", elsewhere, FLAMETAP_SOCKET=mock.address)
        self.assertEqual(result["value"], 8)
        self.assertIn("needs Linux", result["profile"])
        self.assertEqual(mock.connections, [])

    def test_what_the_permission_model_forbids_is_only_a_reason_for_no_profile(self):
        if Path("/run/flametap/socket").exists():
            self.skipTest("the client would choose this machine's shared bridge")
        flags = flametap("--help", program=[recent_node()]).stdout
        result = self.scene("semantics", re.search(r"--(experimental-)?permission", flags)[0],
                            f"--allow-fs-read={ROOT}/*", "--no-warnings",
                            FLAMETAP_HELPER=str(BINARY))
        self.assertIn("restricted", result["profile"])

    def test_it_ends_though_marks_wait_for_a_frozen_bridge_or_a_silent_helper(self):
        mock = self.mock()
        mock.awake.clear()
        self.assertEqual(self.scene("flood", FLAMETAP_SOCKET=mock.address), "done")
        program, runs = self.script('exec tail --pid "$3" -s 0.1 -f /dev/null')
        self.assertEqual(self.scene("flood", FLAMETAP_HELPER=str(program)), "done")
        self.assertEqual(len(wait_for(runs, "the helper's run")), 1)

    def test_it_pushes_only_where_the_kernels_samples_would_have_no_names(self):
        for flags, env, offered, pushes in (
                ((), {}, "perf", [True]),
                (NODE_MAP[:1], {}, "perf", [True]),
                (NODE_MAP, {}, "perf", [False]),
                ((), {"NODE_OPTIONS": " ".join(NODE_MAP)}, "perf", [False]),
                (NODE_MAP, {}, "none", [False]),
                ((), {"FLAMETAP_NODE_SAMPLER": "perf"}, "none", [False])):
            with self.subTest(flags=flags, env=env, offered=offered):
                mock = self.mock(sampler=offered)
                self.scene("hint", *flags, FLAMETAP_SOCKET=mock.address, **env)
                self.assertEqual(["pushes" in hello for hello in mock.connections[0].hellos],
                                 pushes)
                self.assertEqual(bool(mock.marks("PUSHED")), pushes[-1])

    def test_it_leaves_v8s_sampler_to_those_who_would_print_its_profiles(self):
        mock = self.mock(sampler="none")
        for flags, env, rival in ((["--cpu-prof"], {}, "--cpu-prof"),
                                  ([], {"NODE_V8_COVERAGE": "coverage"}, "coverage")):
            with self.subTest(rival):
                bridge = self.scene("hint", *flags, FLAMETAP_SOCKET=mock.address, **env)
                self.assertEqual(bridge["hint"], f"V8's sampler is off: {rival} uses it")

    def test_it_keeps_v8s_sampler_off_where_that_could_hang_the_process(self):
        mock = self.mock(sampler="none")
        for env in {}, {"FLAMETAP_NODE_SAMPLER": "v8"}:
            bridge = self.scene("hint", *NODE_MAP, FLAMETAP_SOCKET=mock.address, **env)
            self.assertIn("start without that flag", bridge["hint"])

    def test_the_preload_makes_each_request_a_transaction_and_opens_no_port(self):
        mock = self.mock()
        server = Running("--require", PRELOAD, SCENES, "serve", program=[recent_node()],
                         env={"FLAMETAP_SOCKET": mock.address})
        self.enterContext(server)
        self.addCleanup(server.stop)
        port = int(server.wait_for_output(r"^(\d+)\n")[1])

        for path in ("/orders/42/lines?card=4111", "/v1/8c1f0e52-77aa-4c1b-9d3e-0b6f2a914c70",
                     "/status/503", "/status/404", "/rename/checkout"):
            self.assertEqual(get(port, path, {"traceparent": "00-nonsense"}).text, "true")
        get(port, "/traced", {"traceparent": traceparent(TRACE, sampled=True)})

        def begun(count):
            wait_for(lambda: len(mock.marks("BEGIN")) == count, f"{count} transactions")
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
            client.sendall(b"POST /upload HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n"
                           b"Content-Length: 4\r\n\r\n")
            begun(7)
            client.sendall(b"body")
            self.assertTrue(client.recv(1000).endswith(b"true"), "the body's events went astray")
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
            client.sendall(b"GET /hang HTTP/1.1\r\nHost: a\r\n\r\n" * 2)
            begun(9)

        wait_for(lambda: len(outcomes(mock)) == 9, "all transactions to end")
        self.assertEqual(outcomes(mock), [
            ("GET /orders/{id}/lines", "200", 0), ("GET /v1/{id}", "200", 0),
            ("GET /status/{id}", "503", 1), ("GET", "404", 0), ("checkout", "200", 0),
            ("GET /traced", "200", 0), ("POST /upload", "200", 0),
            ("GET /hang", "aborted", 1), ("GET /hang", "aborted", 1)])
        self.assertEqual([(mark.trace_id, mark.flags) for mark in mock.marks("BEGIN")[4:6]],
                         [("0" * 32, 0), (TRACE, 2)])
        self.assertEqual(mock.connections[0].spans[7].tags, {"http.method": "POST"})

        wait_for(lambda: mock.marks("PUSHED"), "V8's sampler")
        self.assertEqual(listening_ports(server.process.pid), [port])


def listening_ports(pid):
    held = set(descriptors(pid).values())
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [int(row[1].split(":")[1], 16) for row in rows
            if row[3] == "0A" and f"socket:[{row[9]}]" in held]
