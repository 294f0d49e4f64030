"""Tokens from files, the viewers' token, and TLS."""

import contextlib
import http.client
import ssl
import subprocess
import tempfile
from pathlib import Path

from bridge import TOKEN, Bridge, Running, flametap
from case import Case, tap
from certificates import Authority
from client import JSON, Client
from harness import BINARY, TIMEOUT, get, missing
from metrics import HEALTH, scrape, wait_for_clients
from raw_client import UPGRADE, connect, frame, head, read_to_end, status_of
from workloads import Workload

VIEWER = "the-token-of-those-who-only-look"


def status_with(bridge, token, path="/v1/targets"):
    return get(bridge.port, path, {"Authorization": f"Bearer {token}"}).status


class Keyed(Case):
    @classmethod
    def setUpClass(cls):
        cls.files = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.workload = cls.enterClassContext(Workload())

    @classmethod
    def write(cls, name, data):
        (cls.files / name).write_bytes(data)
        return cls.files / name

    def complaint(self, *arguments):
        return flametap("serve", "--pid", self.workload.pid, "--listen", "127.0.0.1:0",
                        *arguments).complaint(2)


class TokenTest(Keyed):
    def test_a_file_wins_over_the_variable_however_it_was_saved(self):
        for encoding in ("ascii", "utf-8-sig", "utf-16"):
            path = self.write("token", " from-a-file\r\n\r\n".encode(encoding))
            with self.subTest(encoding), \
                    Bridge("--pid", self.workload.pid, "--token-file", path) as bridge:
                self.assertEqual(status_with(bridge, "from-a-file"), 200)
                self.assertEqual(status_with(bridge, TOKEN), 401)
                flametap("watch", bridge.url, "--token-file", path, "--duration", "50ms").expect(0)
                self.assertNotIn("from-a-file", bridge.stdout + bridge.stderr)

    def test_a_file_that_holds_no_token_is_named_and_never_quoted(self):
        for data, reason in ((b"", "holds no token"), (b" \n", "holds no token"),
                             (b"hush\nhush\n", "one line"), (b"hush\0", "one line"),
                             ("hushé".encode(), "ASCII"), (b"hush" * 300, "at most 1024"),
                             (b"hush" * 300_000, "over 1 MB")):
            for option in ("--token-file", "--viewer-token-file"):
                complaint = self.complaint(option, self.write("token", data))
                self.assertRegex(complaint, f"{option}: .*/token.*{reason}")
                self.assertNotIn("hush", complaint)
        self.assertIn("No such file", self.complaint("--token-file", self.files / "absent"))
        same = self.write("token", b"same")
        self.assertIn("choose another",
                      self.complaint("--token-file", same, "--viewer-token-file", same))

    def test_the_viewers_token_reads_everything_and_changes_nothing(self):
        bridge = self.enterContext(tap(self.workload.pid, env={"FLAMETAP_VIEWER_TOKEN": VIEWER}))
        self.workload.cue("split", 50)
        for path in ("/v1/targets", "/v1/profile", "/v1/transactions", "/v1/sinks", "/metrics"):
            self.assertEqual(status_with(bridge, VIEWER, path), 200, path)
        self.assertEqual(status_with(bridge, VIEWER[:-1]), 401)

        viewer = self.enterContext(Client(bridge.port, token=VIEWER))
        self.assertGreater(viewer.ask(get={})["ms"].under("hot"), 0)
        viewer.ask(export={"format": "top"})
        for action in ({"follow": {"interval": "1m"}}, {"watch": {}}):
            id = viewer.send(viewer.subscribe(**action), cancel={})
            self.assertEqual(viewer.rest(id)[-1]["message"], "cancelled")
        for action in ({"attach": {}}, {"detach": {}}, {"demand": {"kind": "wall"}}):
            self.assertIn("can only read",
                          viewer.receive(viewer.send(**action))["error"]["message"])
        self.assertEqual(bridge.transactions(), [])
        for token, status in ((VIEWER, 403), (TOKEN, 200)):
            demand = head("/v1/demand?kind=wall&duration=1s", Authorization=f"Bearer {token}")
            with connect(bridge.port, demand.replace(b"GET", b"POST")) as connection:
                self.assertEqual(status_of(connection), status)

    def test_a_ticket_may_do_what_its_token_may(self):
        bridge = self.enterContext(tap(self.workload.pid, env={"FLAMETAP_VIEWER_TOKEN": VIEWER}))
        for token, expected in ((VIEWER, b"can only read"), (TOKEN, b'"open":true')):
            hello = get(bridge.port, "/v1/hello", {"Authorization": f"Bearer {token}"}).json()
            self.assertEqual(hello["read_only"], token == VIEWER)
            offer = {"Sec-WebSocket-Protocol": f"{JSON}, ticket.{hello['ticket']}"}
            with connect(bridge.port, head("/v1/stream", **{**UPGRADE, **offer},
                                           Authorization="none")) as connection:
                self.assertEqual(status_of(connection), 101)
                connection.sendall(frame(id="a", attach={}))
                self.assertIn(expected, connection.recv(4096))


class TlsTest(Keyed):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.authority = Authority(cls.files)
        cls.certificate, cls.key = cls.authority.issue("IP:127.0.0.1")
        cls.options = ("--tls-cert", cls.certificate, "--tls-key", cls.key)
        cls.bridge = cls.enterClassContext(tap(cls.workload.pid, *cls.options, *HEALTH))

    def trust(self):
        return ssl.create_default_context(cafile=self.authority.path)

    def fetch(self, port, path):
        with contextlib.closing(http.client.HTTPSConnection(
                "127.0.0.1", port, timeout=TIMEOUT, context=self.trust())) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
            return connection.getresponse().read()

    def test_http_and_the_websocket_give_profiles(self):
        self.workload.cue("split", 50)
        self.assertTrue(self.bridge.url.startswith("https://"))
        self.assertIn(b";hot", self.fetch(self.bridge.port, "/v1/profile"))
        with Client(self.bridge.port, ssl=self.trust()) as client:
            self.assertGreater(client.ask(get={})["ms"].under("hot"), 0)
            ids = [client.send(get={"name": "x" * size}) for size in range(1, 60_000, 3000)]
            self.assertEqual([client.receive(id)["id"] for id in ids], ids)

    def test_plain_http_and_old_versions_get_nothing(self):
        with connect(self.bridge.port, head("/v1/targets")) as connection:
            self.assertNotIn(b"HTTP", read_to_end(connection))
        for version, status in (("-tls1_1", 1), ("-tls1_2", 0), ("-tls1_3", 0)):
            done = subprocess.run(["openssl", "s_client", version, "-cipher", "ALL:@SECLEVEL=0",
                                   "-connect", f"127.0.0.1:{self.bridge.port}"], input="",
                                  capture_output=True, text=True, timeout=TIMEOUT)
            self.assertEqual(done.returncode, status, done.stderr)
        wait_for_clients(self.bridge, http=0)

    def test_a_handshake_that_stops_halfway_times_out(self):
        with Bridge("--pid", self.workload.pid, *self.options, *HEALTH,
                    "--client-timeout", "1s") as bridge, \
                connect(bridge.port) as silent, connect(bridge.port, b"\x16\x03\x01\x02") as cut:
            self.assertEqual((read_to_end(silent), read_to_end(cut)[:4] == b"HTTP"), (b"", False))
            self.assertEqual(scrape(bridge).drops("timed_out"), 2)

    def test_watch_checks_the_authority_and_the_name(self):
        def watch(url, *options):
            return flametap("watch", f"{url}#token={TOKEN}", *options)
        trusted = ("--tls-ca", self.authority.path)
        with Running("watch", f"{self.bridge.url}#token={TOKEN}", *trusted, "--top") as running:
            self.workload.cue("split", 50)
            running.wait_for_output("FUNCTION")
        self.assertRegex(watch(self.bridge.url).complaint(), "cannot trust.*issuer.*--tls-ca")
        self.assertRegex(watch(f"https://localhost:{self.bridge.port}/", *trusted).complaint(),
                         "(?i)cannot trust.*hostname mismatch")

    def test_one_file_may_hold_the_key_and_the_chain_however_it_was_saved(self):
        text = "".join(path.read_text() for path in (self.key, self.certificate,
                                                     self.authority.path))
        both = self.write("both.pem", text.replace("\n", "\r\n").encode("utf-16"))
        with Bridge("--pid", self.workload.pid, "--tls-cert", both) as bridge:
            self.assertEqual(self.fetch(bridge.port, "/healthz"), b"ok\n")

    def test_each_wrong_file_is_refused_with_its_cause(self):
        locked = self.files / "locked.key"
        subprocess.run(["openssl", "pkey", "-in", self.key, "-aes128", "-passout", "pass:word",
                        "-out", locked], check=True)
        cut = self.write("cut.pem", self.certificate.read_bytes()[:200])
        for certificate, key, reason in (
                (self.files / "absent", self.key, "--tls-cert: .*No such file"),
                (self.key, self.key, "holds no certificate"), (cut, self.key, "cut short"),
                (self.certificate, self.certificate, "holds no whole key"),
                (self.certificate, locked, "is encrypted"),
                (self.authority.path, self.key, "is not that of the first certificate")):
            self.assertRegex(self.complaint("--tls-cert", certificate, "--tls-key", key), reason)
        self.assertIn("needs --tls-cert", self.complaint("--tls-key", self.key))

    def test_beyond_loopback_it_takes_tls_or_the_flag(self):
        # In a network of its own, where nobody can come.
        apart = ["unshare", "--map-current-user", "--net"]
        if subprocess.run([*apart, "true"], capture_output=True).returncode:
            raise missing("a network namespace")
        words = ("view", self.write("profile.folded", b"main 1\n"), "--listen", "0.0.0.0:0")
        options = {"env": {"FLAMETAP_TOKEN": TOKEN}, "program": [*apart, BINARY]}
        self.assertRegex(flametap(*words, **options).complaint(2), "--tls-cert.*--allow-plaintext")
        for extra, scheme in ((self.options, "https"), (["--allow-plaintext"], "http")):
            with Running(*words, *extra, **options) as running:
                running.wait_for_output(rf"^listening on {scheme}://0\.0\.0\.0:")
