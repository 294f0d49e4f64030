"""`watch` and `demo`: profiles in the terminal."""

import re
import signal
from pathlib import Path

from bridge import TOKEN, Bridge, Running, flametap
from case import Case, Tapped
from harness import dotnet_host, wait_for
from socket_client import PUSHING, SocketClient
from windows import demand

WITH_TOKEN = {"FLAMETAP_TOKEN": TOKEN}


class WatchTest(Tapped):
    options = ("--requests",)

    def watch_until(self, pattern, paths, *options):
        """Repeats the requests, because nothing tells when `watch` has connected."""
        with Running("watch", self.bridge.url, *options, env=WITH_TOKEN) as watch:
            def shown():
                self.assertIsNone(watch.process.poll(), watch.stderr)
                for path in paths:
                    self.service.get(path)
                return re.search(pattern, watch.stdout)
            wait_for(shown, f"watch to print {pattern!r}")
            return watch.stop(signal.SIGINT).expect(0).stdout

    def test_it_shows_each_request_with_its_hottest_functions(self):
        self.watch_until(r"GET /burn/\{n\} +200 .* trace [0-9a-f]{32}\n +\d+% .*Work\.Burn0\n",
                         ["/burn/0?ms=200"])

    def test_filters_leave_out_other_requests(self):
        shown = self.watch_until(r"(?s) 503 .* 503 ", ["/status/404", "/status/503"],
                                 "--status", "5xx")
        self.assertNotIn(" 404 ", shown)

    def test_top_shows_the_hottest_functions_of_each_interval(self):
        shown = self.watch_until(r"(?s)(FUNCTION\n[^\n]*Work\.Burn1\n.*){2}", ["/burn/1?ms=200"],
                                 "--top", "--interval", "200ms")
        self.assertNotIn("\x1b", shown)

    def test_allocations_are_shown_in_bytes_and_exceptions_as_a_count(self):
        demand(self.bridge, kind="alloc exception")
        self.addCleanup(demand, self.bridge, duration="0s")
        self.watch_until(r"(?s)\dMB alloc_space in .*\dMB +\d+  Workload\.Events\.Much\n",
                         ["/allocate?mb=20"], "--top", "--interval", "200ms", "--kind", "alloc")
        self.watch_until(r" 75% +9  Workload\.Events\.Refuse\n", ["/throw?times=3"],
                         "--kind", "exception")

    def test_it_takes_the_token_from_a_link_and_ends_at_its_duration(self):
        flametap("watch", f"{self.bridge.url}#token={TOKEN}", "--duration", "300ms").expect(0)

    def test_a_wrong_token_is_one_line_with_the_cure(self):
        outcome = flametap("watch", self.bridge.url, env={"FLAMETAP_TOKEN": "not-" + TOKEN})
        self.assertIn("FLAMETAP_TOKEN", outcome.complaint())


class SdkWatchTest(Case):
    def setUp(self):
        path = self.folder() / "socket"
        self.bridge = self.enterContext(Bridge("--socket", path, "--keep", "failed"))
        self.client = self.enterContext(SocketClient(path))

    def test_an_sdk_that_has_begun_nothing_yet_is_awaited(self):
        self.client.ask(hello={**PUSHING, "sdk": "test/1"})
        idle = flametap("watch", self.bridge.url, "--interval", "100ms", "--duration", "600ms",
                        env=WITH_TOKEN).expect(0)
        self.assertEqual((idle.stdout, idle.stderr), ("", ""))

    def test_it_turns_from_functions_to_transactions_once_there_are_any(self):
        self.client.ask(hello=PUSHING)
        with Running("watch", self.bridge.url, "--interval", "100ms", env=WITH_TOKEN) as watch:
            watch.wait_for_output("FUNCTION")
            watch.wait_for_output(f"span {self.client.transact('job')}")
            watch.wait_for_output(f"span {self.client.transact('job')}")
            wait_for(lambda: "\nflametap_queries 1\n" in self.bridge.answer("/metrics").text,
                     "the stream of functions to be cancelled")
            shown = watch.stop(signal.SIGINT).expect(0).stdout
        self.assertNotIn("FUNCTION", shown[shown.index("  job  "):])

    def test_kept_leaves_out_the_others_and_failures_are_marked(self):
        self.client.ask(hello={**PUSHING, "sdk": "test/1"})
        with Running("watch", self.bridge.url, "--kept", env=WITH_TOKEN) as watch:
            def shows():
                self.client.transact("fine", "parse", status="ok")
                self.client.transact("broken", "retry", status="503")
                return watch.stdout.count("retry\n") > 1
            wait_for(shows, "two kept transactions")
            shown = watch.stop(signal.SIGINT).expect(0).stdout
        self.assertRegex(shown, r"broken  503  FAILED .* span [0-9a-f]{16}\n +\d+% .* retry\n")
        self.assertNotIn("fine", shown)


class DemoTest(Case):
    def test_it_prints_requests_with_their_hottest_functions_and_ends_its_shop(self):
        dotnet_host(10)
        with Running("demo", "--listen", "127.0.0.1:0", env={"TMPDIR": str(self.folder())}) as demo:
            demo.wait_for_output(r"\Alistening on http://127\.0\.0\.1:\d+/\n")
            shop = demo.wait_for_output(r"tapping .*process (\d+),")[1]
            self.kill_at_end(int(shop))
            for name in ("GET /search", r"GET /products/\{id\}", "POST /checkout"):
                demo.wait_for_output(rf"{name} +\d{{3}} .*\n( +\d+% .*\n)* +\d+% .* Shop\.\w+\.\w+")
            result = demo.stop(signal.SIGINT).expect(0)
        self.assertNotIn("hint:", result.stderr)
        self.assertFalse(Path("/proc", shop).exists())

    def test_without_dotnet_it_shows_the_hottest_functions_of_a_native_service(self):
        for options, env in ((("--runtime", "native"), {}), ((), {"PATH": str(self.folder())})):
            with self.subTest(options), \
                    Running("demo", "--listen", "127.0.0.1:0", *options, env=env) as demo:
                service = demo.wait_for_output(r"tapping .*process (\d+), native\)")[1]
                self.kill_at_end(int(service))
                demo.wait_for_output(r"FUNCTION\n.*% .*\d  [a-z_]+$")
                demo.stop(signal.SIGINT).expect(0)
                self.assertFalse(Path("/proc", service).exists())
