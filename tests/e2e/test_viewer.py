"""The page, in a real browser: on a recording whose numbers are known, and on a live service."""

import contextlib
import json
import os
import re
import socket
import tempfile
import threading
import unittest
from pathlib import Path

from bridge import TOKEN, Bridge, Running, flametap
from browser import Browser, Page
from browser_recordings import Target, recording
from case import Case, request, tap, work
from format_readers import flame_graph, pprof
from harness import BINARY, Service, wait_for
from sdk_kit import PATIENCE_MS, Driver
from socket_client import PUSHING, SocketClient
from stacks import Stacks
from wall_time import BLOCKED, QUEUED, WALL, privileged
from workloads import DENY_PERF, OPTIMISED, Workload

MARKUP = "<img src=x onerror=alert(1)>"
ROW = 18
GUTTER = 160
CPU_AND_WALL, PUSHED_WALL = 3, 2
APP = '(await import("./main.js")).app'


def setUpModule():
    global browser
    if os.environ.get("TEST_SANITIZED"):
        raise unittest.SkipTest("test_viewer_recordings runs the same C code with no browser")
    browser = unittest.enterModuleContext(Browser())


class PageCase(Case):
    url: str

    def open(self, state="", url=None, token=TOKEN):
        self.page = self.enterContext(Page(browser))
        self.addCleanup(lambda page=self.page: self.assertEqual(page.problems(), []))
        self.page.open(f"{url or self.url}#token={token}&{state}")
        return self.page

    def evaluate(self, expression):
        return self.page.run(f"(async () => {{ const app = {APP}; return {expression}; }})()")

    def rows(self, table):
        return self.page.run(f"""[...document.querySelectorAll("#{table}-table tbody tr")].map(
            row => [...row.cells].map(cell => cell.textContent))""")

    def expect_rows(self, table, expected):
        """The first rows of the table, once they show."""
        with contextlib.suppress(AssertionError):
            wait_for(lambda: self.rows(table)[:len(expected)] == expected, "the rows")
        self.assertEqual(self.rows(table)[:len(expected)], expected)

    def frame_at(self, share, row, graph="flame"):
        box = self.page.box(f"#{graph} canvas")
        depth = (row + 0.5) * ROW
        return (box["x"] + share * box["width"],
                box["bottom"] - depth if graph == "callers" else box["y"] + depth)

    def tip_at(self, point, part):
        """The pointer moves again until it shows, as the graph may not be drawn yet."""
        def shows():
            self.page.hover(point)
            return part in self.page.text("#tooltip")
        with contextlib.suppress(AssertionError):
            wait_for(shows, "the tooltip")
        return " ".join(self.page.wait_for_text("#tooltip", part).split())

    def split(self):
        """The milliseconds of each state, as the bar gives them."""
        units = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3, "min": 6e4}
        return {label: float(number) * units[unit] for label, number, unit in re.findall(
            r"(\w[A-Za-z ]*) ([\d.]+) (\w+)", self.page.text("#split-times"))}


class RecordingTest(PageCase):
    """Release 1 has 1,000 ms of CPU time in its first 1,200 ms. Release 2 has 300 ms of 400."""

    @classmethod
    def setUpClass(cls):
        old = Target(1, {"service": "shop", "release": "1"}, {1: "worker", 2: "janitor"})
        usual = [("main;serve;parse", 10), ("await db", 5), ("main;serve;render", 20)]
        for i in range(19):
            old.request("GET /a", {"plan": "paid" if i < 4 else "free", "zone": "ab"[i % 2]}, usual)
        cls.slow = old.request("GET /a", {"plan": "free"}, [
            ("main;serve;parse", 10), ("await db", 55), ("main;serve;render;retry;parse", 120),
            ("main;serve;render", 20)])
        old.lose(7, 50)
        old.run("main;sweep", 280, thread=2)
        new = Target(2, {"service": "shop", "release": "2"}, {1: "worker"})
        new.run("main;serve;render", 300)
        new.now = 400
        cls.url = cls.view(recording(old, new))

    @classmethod
    def view(cls, contents):
        path = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "shop.flametap")
        path.write_bytes(contents)
        running = cls.enterClassContext(Running("view", path, env={"FLAMETAP_TOKEN": TOKEN}))
        return running.wait_for_output(r"^listening on (\S+)\n")[1]

    def test_tooltips_zoom_and_the_keyboard(self):
        page = self.open("pid=1")
        self.expect_rows("function", [["render", "400 ms", "520 ms"], ["parse", "320 ms", "320 ms"],
                                      ["sweep", "280 ms", "280 ms"]])
        self.assertEqual(page.text("#legend"), "Managed")
        render = self.frame_at(0.5, 3)
        self.assertEqual(self.tip_at(render, "render"),
                         "render Managed Total 520 ms (52.0%) Self 400 ms (40.0%)")
        self.tip_at(self.frame_at(0.9, 2), "sweep")

        page.click_at(render)
        self.tip_at(self.frame_at(0.98, 3), "render")
        self.tip_at(self.frame_at(0.2, 4), "Total\n120 ms")
        page.press("ArrowDown")
        page.wait_for_text("#details", "retry")
        page.press("Escape")
        self.tip_at(self.frame_at(0.9, 2), "sweep")

        page.press("i")
        self.assertIn("Total 320 ms", self.tip_at(self.frame_at(0.1, 1), "parse"))

    def test_search_counts_each_stack_once_and_the_url_keeps_the_view(self):
        page = self.open("pid=1")
        page.wait_for_text("#summary", "1.00 s of CPU time")
        page.press("/")
        page.type("/^re|parse/")
        page.wait_for_text("#matched", "72.0%")
        self.assertEqual({row[0] for row in self.rows("function")}, {"render", "retry", "parse"})
        self.assertNotIn(TOKEN, page.run("location.href"))

        page.run("window.before = true; location.reload()")
        page.wait("!window.before")
        page.wait_for_text("#matched", "72.0%")

    def test_tags_and_threads_narrow_the_graph(self):
        page = self.open("kind=cpu")
        page.wait_for_text("#summary", "1.30 s")
        page.click("#tags")
        page.click('input[value="plan:paid"]')
        page.wait_for_text("#summary", "120 ms of CPU time · 4 transactions")
        page.click('input[value="zone:a"]')
        page.wait_for_text("#summary", "60.0 ms of CPU time · 2 transactions")
        page.run("history.go(-2)")
        page.wait_for_text("#summary", "1.30 s")

        page.click("#threads")
        page.click("#threads-menu label", "janitor")
        page.wait_for_text("#summary", "280 ms of CPU time")

    def test_focus_shows_callers_and_callees_that_the_whole_graph_has_no_room_for(self):
        page = self.open("pid=1&stacks=3")
        page.wait_for_text("#notes", "too many stacks")
        self.assertNotIn("retry", [row[0] for row in self.rows("function")])
        page.click("#function-table td", "render")
        page.wait_for_text("#summary", "520 ms")
        self.assertIn("Total 120 ms", self.tip_at(self.frame_at(0.1, 1), "retry"))
        self.assertIn("Total 520 ms", self.tip_at(self.frame_at(0.5, 1, "callers"), "serve"))

    def test_a_dragged_range_and_its_losses(self):
        page = self.open("pid=1")
        page.wait_for_text("#notes", "7 records were lost")
        box = page.box("#timeline")
        self.tip_at((box["width"] * 895 / 1200, box["y"] + 20), "Lost")
        page.drag((box["width"] * 1000 / 1200, box["y"] + 20),
                  (box["width"] * 1100 / 1200, box["y"] + 20))
        self.expect_rows("function", [["sweep", "100 ms", "100 ms"]])
        self.assertEqual(page.text("#notes"), "")

    def test_the_share_without_names_is_of_all_stretches(self):
        self.open()
        self.assertEqual(self.page.run("""(async () => {
            const { Picture } = await import("./model/picture.js");
            const picture = new Picture({ inverted: false, focus: "" });
            const bare = ["100% of the time is in functions that have no name"];
            return [["unknown", 1, bare], ["native", 3, []], ["native", 96, []]].map(
                ([kind, weight, notes]) => {
                    const frames = [{ name: kind, kind }];
                    picture.append({ profile: { frames, stacks: [[0]], weight: [weight], notes } });
                    return picture.notes.join().slice(0, 4);
                });
        })()"""), ["100%", "25% ", ""])

    def test_a_request_and_why_it_was_slow(self):
        page = self.open("tab=transactions")
        self.expect_rows("name", [["GET /a", "20", "", "35.0 ms", "205 ms"]])
        page.click("#find")
        page.type(self.slow[:-2] + "03")
        wait_for(lambda: [row[3] for row in self.rows("transaction")] == ["35.0 ms"], "the trace")

        page = self.open("tab=transactions&sort=duration")
        page.click("#transaction-table td", "205 ms")
        page.wait_for_text("#summary", "205 ms of wall time")
        page.wait_for_text("#facts", self.slow)
        self.assertEqual(self.split(), {"Running": 150, "Awaiting": 55})
        lanes = page.box("#lanes canvas")
        tip = self.tip_at((lanes["x"] + 160 + (lanes["width"] - 160) * 0.2, lanes["y"] + 48), "db")
        self.assertIn("Lane Awaiting From 10.0 ms For 55.0 ms", tip)

        page.click("#why")
        page.wait_for_text("#compared", "+170 ms: 205 ms here, against 35.0 ms in 19 median")
        self.expect_rows("function", [["parse", "+120 ms", "+120 ms"],
                                      ["db", "+50.0 ms", "+50.0 ms"]])

    def test_the_slowest_percent_against_the_median(self):
        page = self.open("tab=transactions")
        page.click("#name-table td", "GET /a")
        page.click("#slowest")
        page.wait_for_text("#compared", "+170 ms")
        self.assertIn("Here 150 ms Baseline 30.0 ms Change +120 ms",
                      self.tip_at(self.frame_at(0.6, 1), "main"))

    def test_two_releases_are_compared_per_second(self):
        page = self.open("tag=release:1")
        page.wait_for_text("#summary", "1.00 s")
        page.click("#baseline")
        page.click("#tags")
        page.click('input[value="release:2"]')
        page.wait_for_text("#compared", "750 ms here, against 833 ms")
        self.expect_rows("function", [["render", "+417 ms", "+317 ms"],
                                      ["parse", "−267 ms", "−267 ms"]])
        self.tip_at(self.frame_at(0.9, 2), "serve")
        page.click("#widths")
        self.assertIn("Here 0 Baseline 233 ms", self.tip_at(self.frame_at(0.9, 2), "sweep"))

    def test_the_selection_is_downloaded(self):
        folder = self.folder()
        browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        page = self.open("pid=2")
        page.wait_for_text("#summary", "300 ms")
        for extension in (".folded", ".flametap", ".pb.gz", ".svg"):
            page.click("#download")
            page.click("#download-menu button", extension)
            wait_for(lambda: any(path.stat().st_size for path in folder.glob(f"*{extension}")),
                     "the download")
        expected = {("main", "serve", "render"): 300}
        self.assertEqual(Stacks.from_folded(next(folder.glob("*.folded")).read_text()).weights,
                         expected)
        self.assertEqual(flametap("convert", *folder.glob("*.flametap")).folded().weights, expected)
        self.assertEqual(pprof(next(folder.glob("*.pb.gz")), folder).stacks().weights, expected)
        self.assertEqual(flame_graph(page, next(folder.glob("*.svg"))).weights, expected)

    def test_markup_in_any_name_is_text_and_the_policy_is_enforced(self):
        target = Target(3, {"service": MARKUP}, {1: MARKUP})
        target.request(MARKUP, {MARKUP: MARKUP}, [(MARKUP, 50), (f"await {MARKUP}", 50)],
                       has_id=False)
        page = self.open(url=self.view(recording(target)))
        for where in ("#target", "#function-table"):
            page.wait_for_text(where, MARKUP)
        self.tip_at(self.frame_at(0.5, 1), MARKUP)
        page.click("#threads")
        page.wait_for_text("#threads-menu", MARKUP)
        page.click("#tags")
        page.click("#tags-menu label", MARKUP)
        page.click("#tab-transactions")
        page.click("#transaction-table td", MARKUP)
        for where in ("#chips", "#name-table", "#title", "#facts"):
            page.wait_for_text(where, MARKUP)
        page.wait_for_text("#summary", "100 ms of wall time")
        self.assertEqual(page.run("document.images.length"), 1)

        with Page(browser) as other:
            other.open(self.url)
            other.wait_for_text("#notice", "A token is needed")
            with self.assertRaisesRegex(AssertionError, "TrustedHTML"):
                other.run(f"document.body.innerHTML = {json.dumps(MARKUP)}")

    def test_a_long_stream_of_new_functions_does_not_grow_the_model(self):
        page = self.open()
        page.wait_for_text("#summary", "1.30 s")
        largest, weight = page.run("""import("./model/picture.js").then(({Picture}) => {
            const picture = new Picture({inverted: false, focus: ""});
            let largest = 0;
            for (let time = 0; time < 2000; time++) {
                const frames = Array.from({length: 50}, (_, i) => ({name: `f${time}.${i}`}));
                const profile = {frames, stacks: [[...frames.keys()]], weight: [7]};
                picture.append({start: time, end: time + 1, profile});
                picture.dropUpTo(time - 9);
                const {tree, frames: known} = picture.aggregate;
                largest = Math.max(largest, tree.size + known.length);
            }
            return [largest, picture.weight];
        })""")
        self.assertLess(largest, 25_000)
        self.assertEqual(weight, 70)

    def test_a_wrong_token_is_said_and_can_be_mended(self):
        page = self.open(token="wrong")
        page.wait_for_text("#notice", "The token is wrong")
        page.click("#token")
        page.type(TOKEN)
        page.press("Enter")
        page.wait_for_text("#summary", "1.30 s")


class Relay:
    """Passes connections on to a port of loopback, except while it is cut."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.is_cut = False
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                pair = [near, socket.create_connection(("127.0.0.1", port))]
                self._sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and not self.is_cut:
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for each in (self._listener, *self._sockets):
            each.close()


class LiveTest(PageCase):
    @classmethod
    def setUpClass(cls):
        cls.service = cls.enterClassContext(Service())
        cls.bridge = cls.enterClassContext(Bridge("--pid", cls.service.pid, "--requests"))
        cls.url = cls.bridge.url

    def burn(self, number):
        """Returns once the page shows it."""
        request(self.service, f"/burn/{number}?ms=300")
        self.page.wait_for_text("#function-table", work(f"Burn{number}"))

    def assert_shows_what_the_bridge_has(self):
        """For the work that the search matches, which has ended."""
        start, end, weight = self.evaluate(
            "(app.render(), [app.shownRange.start, app.shownRange.end, app.matchedWeight])")
        times = {"from": f"{start / 1000:.3f}", "to": f"{end / 1000:.3f}"}
        search = self.evaluate("app.state.search")
        burning = self.bridge.profile(**times).where(lambda stack: search in " ".join(stack))
        self.assertAlmostEqual(weight / 1e6, burning.total, delta=2 + len(burning.weights) / 10)

    def test_the_graph_follows_the_workload_until_it_is_paused(self):
        page = self.open("search=Burn&window=300")
        self.burn(0)
        self.burn(4)

        page.press(" ")
        page.wait_for_text("#status", "Paused")
        trace = request(self.service, "/burn/5?ms=300")
        self.bridge.profile(trace_id=trace)
        self.assertNotIn("Burn5", page.text("#function-table"))
        page.press(" ")
        page.wait_for_text("#function-table", "Burn5")
        self.assert_shows_what_the_bridge_has()

    def test_a_lost_connection_comes_back_and_counts_nothing_twice(self):
        relay = self.enterContext(contextlib.closing(Relay(self.bridge.port)))
        page = self.open("search=Work.Burn&window=300", url=relay.url)
        self.burn(6)
        relay.is_cut = True
        page.wait_for_text("#banner", "connection to the bridge is lost")
        trace = request(self.service, "/burn/7?ms=300")
        relay.is_cut = False
        page.wait_for_text("#function-table", "Burn7")
        self.assertEqual((page.text("#status"), page.text("#banner")), ("Live", ""))
        self.assert_shows_what_the_bridge_has()

        page.press("2")
        # The names push the field down as they come.
        page.wait_for_text("#name-table", "GET /burn")
        page.click("#find")
        page.type(trace[:12])
        wait_for(lambda: len(self.rows("transaction")) == 1, "the request")
        page.click("#transaction-table td")
        page.wait_for_text("#facts", trace)
        milliseconds = self.bridge.transaction(trace_id=trace)["duration"] / 1e6
        number, unit = re.search(r"· ([\d.]+) (\w+)", page.text("#title")).groups()
        self.assertAlmostEqual(float(number) * {"ms": 1, "s": 1000}[unit], milliseconds,
                               delta=milliseconds / 100)

    def test_old_samples_leave_the_window_and_a_real_name_with_markup_is_text(self):
        page = self.open("search=onerror&window=3")
        page.wait_for_text("#status", "Live")

        def shows():
            request(self.service, "/dynamic?ms=200&name=%3Cimg%20src%3Dx%20onerror%3Dalert%3E")
            return "<img src=x onerror=alert>" in page.text("#function-table")
        wait_for(shows, "the function")
        self.assertEqual(page.run("document.images.length"), 1)
        wait_for(lambda: not self.rows("function"), "the function to leave")

    def test_no_target_yet(self):
        bridge = self.enterContext(Bridge("--sampler", "eventpipe", "--", "sleep", "600"))
        self.addCleanup(bridge.stop)
        self.open(url=bridge.url).wait_for_text("#notice", "No target yet")

    def test_no_samples_and_a_target_that_exited(self):
        with Service() as service:
            page = self.open("tag=no:such", self.enterContext(Bridge("--pid", service.pid)).url)
            page.wait_for_text("#notice", "No samples")
        page.wait_for_text("#banner", "exited at")


class SdkTest(PageCase):
    def serve(self, *options, **more):
        self.path = self.folder() / "socket"
        self.bridge = self.enterContext(
            Bridge("--socket", self.path, "--keep", "failed", *options, **more))
        self.url = self.bridge.url

    def client(self, **hello):
        client = self.enterContext(SocketClient(self.path))
        client.ask(hello={"sdk": "test/1", "service": "shop", **hello})
        return client

    def expect_listed(self, *expected):
        """Each is a name and a status."""
        wait_for(lambda: [tuple(row[:2]) for row in self.rows("transaction")] == list(expected),
                 f"the transactions {expected}")

    def test_kept_transactions_are_listed_and_compared_with_all(self):
        self.serve()
        page = self.open("tab=transactions")
        page.wait_for_text("#notice", f"FLAMETAP_SOCKET={self.path} ")
        client = self.client(**PUSHING)
        usual = client.transact("job", "parse", status="ok")
        client.transact("job", "parse", "retry", status="503")
        self.expect_listed(("job", "503"), ("job", "ok"))
        self.assertEqual(page.run('[...document.querySelectorAll("td.failed")].map('
                                  'cell => cell.textContent)'), ["503"])

        page.click("#kept")
        self.expect_listed(("job", "503"))
        page.wait_for_text("#summary", "20.0 ms of wall time · 1 transaction")
        client.transact(MARKUP, "retry", status="error")
        self.expect_listed((MARKUP, "error"), ("job", "503"))
        page.wait_for_text("#summary", "30.0 ms of wall time · 2 transactions")
        page.click("#pause")
        page.wait_for_text("#status", "Paused")
        page.wait('!document.querySelector("#graphs.stale")')
        self.assertIn("2 transactions", page.text("#summary"))
        page.click("#pause")

        page.click("#transaction-table td", "job")
        page.click("#why")
        page.wait_for_text("#compared", "against 15.0 ms in 2 median requests")
        page.press("2")
        self.expect_listed((MARKUP, "error"), ("job", "503"))
        page.click("#find")
        page.type(usual)
        self.expect_listed(("job", "ok"))

    def test_a_kept_transaction_outlives_history_and_its_process(self):
        self.serve("--history", "1s")
        client = self.client(**PUSHING)
        client.transact("fine", "parse")
        span_id = client.transact("broken", "retry", "retry", status="503")
        self.bridge.transaction(span_id=span_id)
        page = self.open()
        # A quiet target's last moments stay in history, so this one sends empty batches.
        wait_for(lambda: client.mark() or not self.bridge.transactions(), "history to pass")
        page.wait_for_text("#status", "Live")
        page.press("k")
        page.click("#transaction-table td", "broken")
        page.wait_for_text("#facts", "beyond history")
        self.expect_listed(("broken", "503"))
        link = page.run("location.hash.slice(1)").replace("kept=true", "")

        client.process.kill()
        page.wait_for_text("#facts", f"shop {client.pid} (exited)")
        page.click("#chips button", "kept")
        self.expect_listed()
        page.click("#show-kept")
        self.expect_listed(("broken", "503"))
        page.wait_for_text("#summary", "20.0 ms of wall time · 1 transaction")

        page = self.open(link)
        page.wait_for_text("#facts", "503 (failed)")
        page.press("1")
        self.expect_rows("function", [["retry", "20.0 ms", "20.0 ms"]])
        self.assertEqual(page.text("#notice"), "")
        page.click("#download")
        page.click("#download-menu button", "Recording")
        page.wait_for_text("#download-menu", "another format")
        page.press("Escape")
        page.click("#why")
        page.wait_for_text("#notice", "no request of this name")

    def test_a_nested_span_has_a_profile_of_its_own(self):
        self.serve()
        driver = self.enterContext(Driver([BINARY.parent / "sdk/c/driver"], {
            "FLAMETAP_SOCKET": str(self.path), "FLAMETAP_HELPER": "none"}))
        driver.do("restart", CPU_AND_WALL, 0)
        driver.do("id", PATIENCE_MS)
        driver.begin("job")
        driver.do("push", PUSHED_WALL, 10**6, 1, "parse")
        driver.do("span", 1, 0, "query", None)
        driver.do("push", PUSHED_WALL, 2 * 10**6, 1, "fetch")
        driver.do("compute", 50)
        driver.do("end", 1, None, 0)
        driver.end(failed=True)

        def expect_functions(*names):
            wait_for(lambda: {row[0] for row in self.rows("function")} & {"parse", "fetch"}
                     == set(names), f"just {names}")

        page = self.open("tab=transactions")
        page.click("#transaction-table td.failed", "failed")
        page.press("1")
        expect_functions("parse", "fetch")
        job = self.bridge.transaction(name="job", in_order="true")
        middle = (int(job["spans"][0]["offset"]) + int(job["spans"][0]["duration"]) / 2)
        box = page.box("#lanes canvas")
        page.click_at((box["x"] + GUTTER + (box["width"] - GUTTER) * middle / int(job["duration"]),
                       box["bottom"] - ROW / 2))
        page.wait_for_text("#title", "job › query")
        expect_functions("fetch")
        page.press("Escape")
        expect_functions("parse", "fetch")
        page.press("ArrowRight")
        expect_functions("fetch")

    def test_a_target_that_nothing_samples_is_not_called_idle(self):
        self.serve(program=[DENY_PERF, BINARY])
        self.client()
        self.assertRegex(self.open().wait_for_text("#notice", "Not sampled"), "seccomp|CAP_PERFMON")


@privileged
class WallTest(PageCase):
    @classmethod
    def setUpClass(cls):
        cls.service = cls.enterClassContext(Service())
        cls.bridge = cls.enterClassContext(
            Bridge("--pid", cls.service.pid, "--requests", "--sampler", "perf", *WALL))
        cls.bridge.wait_for_tap(cls.service.pid)
        cls.url = cls.bridge.url

    def test_a_request_is_split_by_what_its_threads_did(self):
        trace = request(self.service, "/parts")
        self.bridge.transaction(trace_id=trace)
        profile = Stacks.from_folded(
            self.bridge.answer("/v1/profile", trace_id=trace, rate=10_000).text)
        page = self.open(f"request={trace}-")
        page.wait_for_text("#split-times", "Blocked")

        expected = {"Waiting for CPU": profile.leaf(QUEUED), "Blocked": profile.leaf(BLOCKED),
                    "Off CPU": profile.leaf("[off CPU]"), "Awaiting": profile.under("[awaiting]")}
        expected["Running"] = profile.total - sum(expected.values())
        shown = self.split()
        for state, count in expected.items():
            self.assertAlmostEqual(shown.get(state, 0), count / 10, delta=2 + count / 1000,
                                   msg=f"{state} in {shown}")
        self.assertNotEqual(self.rows("function")[0][0], BLOCKED)

    def test_idle_threads_show_when_they_are_asked_for(self):
        with Workload([OPTIMISED]) as workload, tap(workload.pid, *WALL) as bridge:
            workload.cue("park", 4)
            page = self.open("kind=wall&search=run_parked&window=1", bridge.url)
            page.wait_for_text("#notes", "the menu of threads")
            page.wait_for_text("#function-table", "No function matches")
            page.click("#threads")
            page.click("#threads-menu label", "idle threads")
            page.wait_for_text("#function-table", "run_parked")
