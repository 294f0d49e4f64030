"""The token, and the checks of Host and Origin, on HTTP and on the WebSocket upgrade."""

import http.client

from bridge import TOKEN, Bridge, flametap
from case import Tapped
from harness import TIMEOUT, get
from raw_client import BEARER, UPGRADE


class AccessTest(Tapped):
    options = ("--allow-host", "profiler.example")

    def status(self, path, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.bridge.port, timeout=TIMEOUT)
        self.addCleanup(connection.close)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status

    def check(self, headers, refusal=None):
        with self.subTest(headers):
            self.assertEqual(self.status("/v1/targets", headers), refusal or 200)
            self.assertEqual(self.status("/v1/stream", {**UPGRADE, **headers}), refusal or 101)

    def test_only_the_exact_token_is_accepted(self):
        self.check(BEARER)
        self.check({}, 401)
        for value in ("Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}",
                      f"Bearer {TOKEN.upper()}", "Bearer " + "x" * 1000):
            self.check({"Authorization": value}, 401)

    def test_only_the_page_and_healthz_need_no_token(self):
        for path, status in (("/", 200), ("/healthz", 200), ("/v1/profile", 401),
                             ("/v1/transactions", 401), ("/healthz/../v1/targets", 401)):
            self.assertEqual(self.status(path, {}), status, path)
        self.assertEqual(get(self.bridge.port, "/healthz").text.strip(), "ok")

    def test_host_must_be_loopback_or_allowed_on_any_port(self):
        for host in ("localhost", "localhost:9", "127.0.0.1:9", "[::1]:9", "profiler.example:443"):
            self.check({**BEARER, "Host": host})
        for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example",
                     "profiler.example.other.example", "192.0.2.1"):
            self.check({**BEARER, "Host": host}, 403)
        self.assertEqual(self.status("/", {"Host": "other.example"}), 403)

    def test_origin_must_be_our_own_or_allowed(self):
        own = f"http://127.0.0.1:{self.bridge.port}"
        for origin in (own, "https://profiler.example"):
            self.check({**BEARER, "Origin": origin})
        for origin in ("http://other.example", "http://127.0.0.1:9", "null", own + "0",
                       own + ".other.example"):
            self.check({**BEARER, "Origin": origin}, 403)

    def test_a_given_token_is_never_printed(self):
        with Bridge("--pid", self.service.pid) as bridge:
            bridge.targets()
            self.assertNotIn(TOKEN, bridge.get("/").text + bridge.get("/v1/profile", x=1).text)
            outcome = bridge.stop().expect(0)
        self.assertEqual(outcome.stdout, f"listening on {bridge.url}\n")
        self.assertNotIn(TOKEN, outcome.stderr)

    def test_without_a_token_one_is_made_and_printed_in_a_link(self):
        with Bridge("--pid", self.service.pid, env={"FLAMETAP_TOKEN": None}) as bridge:
            token = bridge.wait_for_output(rf"\A.*\nlink: {bridge.url}#token=(\w{{32,}})\n")[1]
            self.assertEqual(get(bridge.port, "/v1/targets").status, 401)
            self.assertEqual(
                get(bridge.port, "/v1/targets", {"Authorization": f"Bearer {token}"}).status, 200)

    def test_listening_beyond_loopback_without_a_token_is_refused(self):
        # No machine has this address, so nothing listens even if the check is broken.
        for token in (None, ""):
            outcome = flametap("serve", "--pid", self.service.pid, "--listen", "192.0.2.1:0",
                               env={"FLAMETAP_TOKEN": token})
            self.assertIn("FLAMETAP_TOKEN", outcome.complaint(2))

    def test_a_port_in_use_is_one_line_that_names_the_option(self):
        outcome = flametap("serve", "--pid", self.service.pid,
                           "--listen", f"127.0.0.1:{self.bridge.port}")
        self.assertRegex(outcome.complaint(), "in use.*--listen")
