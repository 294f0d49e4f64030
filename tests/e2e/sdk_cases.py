"""The cases that every SDK passes: `class XTest(ProtocolCases, SdkCase)`, and so BridgeCases."""

import contextlib
import itertools
import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aides import frozen, state
from bridge import Bridge
from client import Client
from harness import BINARY, children, wait_for
from sdk_kit import SANITIZED, Driver, NoProfile, NotProfiled, SdkCase, descriptors
from sdk_mock import PROFILE, PROFILER_ID, file_reply, framed
from stacks import Stacks

# At run time the cases are no TestCase, or they would be found and run without an SDK.
if TYPE_CHECKING:
    Base = SdkCase
else:
    Base = object

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
LONG = "x" * 250
AWKWARD = 'a "b" \\ \n\t\x01 é 🔥 </script>'


class ProtocolCases(Base):
    """Against the mock. To save starting a runtime, each test has several parts."""

    def test_marks_say_what_the_application_did(self) -> None:
        mock, driver = self.connected()
        hello = mock.connections[0].hellos[0]
        self.assertRegex(hello["sdk"], r"^\w+/\d+\.\d+\.\d+$")
        self.assertEqual((hello["service"], hello["labels"]["zone"]), ("kit", "a"))
        self.assertEqual(mock.connections[0].pid, driver.pid)

        with self.subTest("a transaction"):
            before = time.monotonic_ns()
            self.assertEqual(SPAN, driver.begin("GET", "a", "1", "b", AWKWARD, trace_id=TRACE,
                                                span_id=SPAN, sampled=True))
            driver.do("name", 0, AWKWARD)
            driver.do("tag", 0, "a", "2")
            driver.end("500", failed=True)
            after = time.monotonic_ns()
            span = self.ended(mock, SPAN)
            assert span.end
            self.assertEqual((span.begin.texts, span.begin.trace_id, span.begin.parent),
                             (("GET",), TRACE, 0))
            self.assertEqual((span.name, span.tags), (AWKWARD, {"a": "2", "b": AWKWARD}))
            self.assertEqual((span.begin.flags & 2, span.end.flags, span.end.texts),
                             (2, 1, ("500",)))
            self.assertTrue(before <= span.begin.time < span.end.time <= after, span)
            self.assertTrue(Path(f"/proc/{driver.pid}/task/{span.begin.thread}").exists(), span)

        with self.subTest("a nested span"):
            outer = driver.begin("outer")
            inner, = driver.do("span", 1, 0, "SELECT", "00000000000000a1")
            driver.do("end", 1, None, 0)
            driver.end()
            self.assertEqual(inner, "00000000000000a1")
            root, child = self.ended(mock, outer), self.ended(mock, inner)
            assert root.end
            self.assertEqual((child.name, child.begin.parent), ("SELECT", root.begin.key))
            self.assertEqual((root.begin.flags & 2, root.end.flags), (0, 0))

        with self.subTest("no span begins in one that has ended, as its work would be nobody's"):
            outer = driver.begin("outer")
            driver.do("span", 1, 0, "ended", None)
            driver.do("end", 1, None, 0)
            late, = driver.do("span", 2, 1, "late", None)
            driver.do("end", 2, None, 0)
            driver.end()
            root, orphan = self.ended(mock, outer), mock.span(late)
            self.assertTrue(orphan is None or orphan.parent is root, orphan)

        with self.subTest("ids are made up where they are missing or wrong"):
            made = [driver.transact() for _ in range(3)]
            for wrong in ("xyz", "g" * 16, "0" * 16, SPAN + "00"):
                made.append(driver.begin("wrong", trace_id=wrong, span_id=wrong))
                driver.end()
            self.assertEqual(len(set(made)), len(made))
            for span_id in made:
                self.assertRegex(span_id, r"^(?!0{16})[0-9a-f]{16}$")
                self.ended(mock, span_id)

        for character, before_it in (("é", 254), ("€", 253), ("🔥", 252), ("🔥", 251), ("y", 254)):
            with self.subTest("text is cut between characters", character=character):
                text = "x" * before_it + character * 300
                cut = text.encode()[:255].decode(errors="ignore")
                span_id = driver.begin(text, text, text)
                driver.do("name", 0, text)
                driver.end(text)
                span = self.ended(mock, span_id)
                assert span.end
                self.assertEqual((span.begin.texts, span.name, span.tags, span.end.texts),
                                 ((cut,), cut, {cut: cut}, (cut,)))

        with self.subTest("a NUL in a key does not move the value"):
            span_id = driver.begin("a\0b", "k\0ey", "value")
            driver.end()
            (key, value), = self.ended(mock, span_id).tags.items()
            self.assertEqual((key[0], value), ("k", "value"))

        with self.subTest("what comes after the end changes nothing"):
            span_id = driver.transact("once")
            driver.do("name", 0, "late")
            driver.end("again")
            driver.reach(mock)
            self.assertEqual(self.ended(mock, span_id).name, "once")

        with self.subTest("the last marks are sent when the program ends"):
            span_id = driver.transact()
            self.assertEqual(driver.finish(), 0)
            self.ended(mock, span_id)

    def test_a_profile_is_asked_for_by_span_id_whatever_the_answer(self) -> None:
        mock, driver = self.connected()
        span_id = driver.transact()

        def once_ended(request: Any) -> bytes:
            span = mock.span(request["export"]["query"]["span_id"])
            assert span and span.end, "it asked before it had sent the end"
            return file_reply(request)

        with self.subTest("options are passed on"):
            mock.answer = once_ended
            self.assertEqual(PROFILE, driver.profile("sentry", "release", AWKWARD,
                                                     "event_id", TRACE))
            export = mock.connections[0].requests[-1]["export"]
            self.assertEqual((export["query"]["span_id"], export["format"], export["options"]),
                             (span_id, "sentry", {"release": AWKWARD, "event_id": TRACE}))
            self.assertEqual(driver.do("id"), [PROFILER_ID])

        for kind in ("cpu", "wall", "alloc", "contention", "exception"):
            with self.subTest("any kind can be asked for", kind=kind):
                driver.profile("folded", "kind", kind)
                export = mock.connections[0].requests[-1]["export"]
                self.assertEqual((export["query"]["kind"], export.get("options") or {}), (kind, {}))

        with self.subTest("a block"):
            self.assertEqual(PROFILE, bytes.fromhex(driver.do("block", "job", 1)[0]))

        for data in (b"", b"a", b"ab", bytes(range(256)) * 100):
            with self.subTest("after a reply to someone else", size=len(data)):
                mock.answer = lambda request: (file_reply({"id": "other"})
                                               + file_reply(request, data))
                self.assertEqual(driver.profile(), data)

        with self.subTest("an error gives its message"):
            mock.answer = lambda request: framed({"id": request["id"], "last": True, "error": {
                "code": "not_found", "message": 'no "such" spän'}})
            with self.assertRaisesRegex(NoProfile, 'no "such" spän') as raised:
                driver.profile()
            self.assertNotIsInstance(raised.exception, NotProfiled)

        with self.subTest("not profiled is an outcome of its own"):
            mock.answer = lambda request: framed({"id": request["id"], "last": True, "error": {
                "code": "not_profiled", "message": "it fell in a rest"}})
            self.assertRaisesRegex(NotProfiled, "in a rest", driver.profile)
            self.assertRaises(NotProfiled, driver.block, 1)

        with self.subTest("a kind can be asked for now"):
            mock.answer = lambda request: framed({"id": request["id"], "last": True, "targets": [
                {"pid": driver.pid, "window": mock.window}]})
            driver.do("demand", "wall+alloc", 1500)
            self.assertEqual(mock.connections[0].requests[-1]["demand"],
                             {"kind": "wall+alloc", "duration": "1500ms"})
            mock.answer = lambda request: framed({"id": request["id"], "last": True, "error": {
                "code": "invalid", "message": "too long"}})
            self.assertRaisesRegex(NoProfile, "too long", driver.do, "demand", "cpu", 10**9)

        with self.subTest("a late answer is not taken for the next one"):
            mock.answer = lambda request: b""
            requests = mock.connections[-1].requests
            asked = len(requests)

            def unanswered() -> list[Any]:
                self.assertRaises(NoProfile, driver.profile, ms=50)
                return requests[asked:]
            first = wait_for(unanswered, "a request to leave in time")[0]
            wait_for(lambda: {"id": first["id"], "cancel": {}} in requests, "its cancellation")
            late = file_reply(first, b"late")
            mock.answer = lambda request: late + file_reply(request)
            driver.reach(mock)
            self.assertEqual(driver.profile(), PROFILE)

        with self.subTest("a request that is too long is not sent"):
            self.assertRaises(NoProfile, driver.profile, "sentry", "release", "x" * 70000)
            mock.check()

        # The client may hang up on the last three, and each time waits longer to come back.
        garbage: list[Callable[[Any], bytes]] = [
            lambda request: framed({"id": request["id"], "last": True, "file": 7}),
            lambda request: framed({"id": request["id"], "last": True, "file": {"data": [1]}}),
            lambda request: framed(b'{"id": "' + b"\xff[" * 50) + framed(b"") + framed(b"null"),
            lambda request: b"\xff\xff\xff\xff{"]
        for number, mock.answer in enumerate(garbage):
            with self.subTest("garbage is no profile", number=number):
                driver.reach(mock)
                self.assertRaises(NoProfile, driver.profile, ms=100)
        mock.hang_up()
        mock.answer = file_reply
        driver.reach(mock)
        self.assertEqual(driver.profile(), PROFILE)

    def churn_without_growing(self, driver: Driver) -> None:
        driver.do("churn", 10000, LONG)
        before = driver.resident_mb()
        driver.do("churn", 30000, LONG)
        if not SANITIZED:
            self.assertLess(driver.resident_mb() - before, self.growth_mb)

    def test_it_goes_on_while_the_bridge_is_missing_frozen_or_killed(self) -> None:
        path = self.folder() / "socket"
        driver = self.drive(path)
        with self.subTest("missing"):
            driver.transact()
            self.assertRaises(NoProfile, driver.profile, ms=100)
            self.assertRaises(NoProfile, driver.do, "id")
        mock = self.mock(path)
        driver.reach(mock)

        with self.subTest("frozen"):
            mock.awake.clear()
            self.churn_without_growing(driver)
            driver.transact()
            self.assertRaises(NoProfile, driver.profile, ms=50)
            mock.awake.set()
            driver.probe_until(lambda: sum(mark.key for mark in mock.marks("LOST")) > 30000,
                               "LOST to account for what was dropped")
            self.assertLess(sum(each.size for each in mock.connections), 4 << 20)
            driver.reach(mock)

        with self.subTest("killed in the middle of a transaction"):
            driver.begin("cut short")
            mock.close()
            driver.do("tag", 0, "a", "b")
            driver.end()
            self.assertRaises(NoProfile, driver.profile, ms=100)
            path.unlink()
            driver.reach(self.mock(path))
            self.assertEqual(driver.profile(), PROFILE)

    def test_it_does_not_grow_without_a_bridge(self) -> None:
        driver = self.drive(self.folder() / "socket")
        self.churn_without_growing(driver)
        self.assertEqual(driver.finish(), 0)

    def test_it_starts_a_helper_and_another_when_that_dies(self) -> None:
        mock = self.mock()
        program, runs = self.script(
            f'echo "ready {mock.address}"; exec tail --pid "$3" -s 0.1 -f /dev/null >/dev/null')
        driver = self.drive(helper=program)
        driver.reach(mock)
        (_, pid, *arguments), = runs()
        self.assertEqual(arguments, ["helper", "--pid", str(driver.pid)])

        os.kill(int(pid), signal.SIGKILL)
        # The mock outlives it, so a client that still found it alive would just connect again.
        wait_for(lambda: state(int(pid)) == "Z", "the helper to die")
        mock.hang_up()
        driver.probe_until(lambda: len(mock.connections) > 1, "a second connection")
        driver.reach(mock)
        self.assertEqual(len(runs()), 2)
        self.assertEqual(driver.finish(), 0, "the helper must not keep the program running")

    def test_the_bridges_reason_for_hanging_up_is_passed_on(self) -> None:
        mock, driver = self.connected()
        mock.answer = lambda request: framed({"id": "", "last": True, "error": {
            "code": "limit", "message": "no room for you"}})
        driver.transact()
        self.assertRaisesRegex(NoProfile, "no room for you", driver.profile)

    def test_a_relative_folder_on_the_path_gives_no_helper(self) -> None:
        (near, near_runs), (far, far_runs) = self.script("exit 1"), self.script("exit 1")
        for program in near, far:
            program.rename(program.with_name("flametap-helper"))
        relative = "../" * len(near.parts) + str(near.parent)
        driver = self.drive(helper="", PATH=f"{relative}:{far.parent}:{os.environ['PATH']}")
        driver.probe_until(far_runs, "the helper in the absolute folder")
        self.assertFalse(near_runs())

    def test_a_helper_that_fails_is_tried_less_and_less_often(self) -> None:
        pipes = self.folder() / "pipes"
        program, runs = self.script(
            f'echo $(readlink /proc/$$/fd/[12]) >>"{pipes}"; echo nonsense; exit 1')
        driver = self.drive(helper=program)
        driver.probe_until(lambda: len(runs()) >= 4, "four tries")
        times = [float(run[0]) for run in runs()]
        for (earlier, later), delay in zip(itertools.pairwise(times), (0.1, 0.2, 0.4)):
            self.assertGreater(later - earlier, 0.9 * delay, times)
        self.assertLessEqual(len(children(driver.pid)), 2, "dead helpers pile up")
        held = descriptors(driver.pid)
        self.assertEqual(set(pipes.read_text().split()[:2]) & set(held.values()) - {held["2"]},
                         set(), "so do their pipes")


class PushingCases(Base):
    """Against the mock, for an SDK that takes its own samples."""

    def test_it_samples_only_in_the_bridges_windows(self) -> None:
        mock = self.mock(sampler="none")
        driver = self.drive(mock.address)

        def samples_work() -> bool:
            began = time.monotonic_ns()
            driver.do("block", "job", 50)
            return any(mark.time > began for mark in mock.marks("SAMPLE"))

        for rest in ((), ("alloc",)):
            wait_for(samples_work, "samples in a window")
            mock.open_window(*rest)
            wait_for(lambda: not samples_work(), "the rest to begin")
            self.assertEqual([samples_work() for _ in range(3)], [False] * 3)
            mock.open_window("cpu")
        wait_for(samples_work, "samples after the rest")
        self.assertEqual([len(each.watches) for each in mock.connections], [1])

        with self.subTest("a rest ends with the bridge that called for it"):
            mock.open_window()
            wait_for(lambda: not samples_work(), "the rest to begin")
            mock.window["kinds"] = ["cpu"]
            mock.hang_up()
            driver.probe_until(lambda: len(mock.connections) > 1, "a second connection")
            driver.reach(mock)
            wait_for(samples_work, "samples for the next bridge")


class BridgeCases(Base):
    """Against the real bridge."""

    # The CPU time of each of the overlapping transactions, and the samples a second.
    overlap_ms = 10
    rate = 2000

    def serve(self, path: Path) -> Bridge:
        return self.enterContext(Bridge("--socket", path, "--rate", self.rate))

    def works(self, profile: Stacks) -> Counter[int]:
        """The weight in each of the functions work_N."""
        found: Counter[int] = Counter()
        for stack, weight in profile.weights.items():
            for number in {self.work_number(frame) for frame in stack}:
                if number is not None:
                    found[number] += round(weight)
        return found

    def wait_for_samples(self, driver: Driver) -> None:
        def sampled() -> bool:
            with contextlib.suppress(NoProfile):
                return 0 in self.works(Stacks.from_folded(driver.block(30)))
            return False
        wait_for(sampled, "a profile of a block with its work in it")

    def test_64_overlapping_transactions_keep_their_samples_though_one_hogs(self) -> None:
        path = self.folder() / "socket"
        bridge, driver = self.serve(path), self.drive(path)
        self.wait_for_samples(driver)
        began = time.time()
        ids = driver.do("overlap", 64, self.overlap_ms, 2000)

        # Samples are counted, because in a transaction their weights are cut to fit its slices.
        client = self.enterContext(Client(bridge.port))
        own = [self.works(client.ask(get={"kind": "cpu", "span_id": span_id})["samples"])
               for span_id in ids]
        whole = client.ask(get={"kind": "cpu", "from": f"{began:.6f}"})
        everything = self.works(whole["samples"])

        listed = [each for each in bridge.transactions(limit=10000) if each["span_id"] in ids]
        self.assertEqual(len(listed), 64)
        self.assertLess(max(int(each["start"]) for each in listed),
                        min(int(each["start"]) + each["duration"] for each in listed), "no overlap")
        self.assertGreater(listed[[each["span_id"] for each in listed].index(ids[0])]["duration"],
                           2e9)
        # Apart, or the hog's samples would hide what happens to those of the others.
        for numbers in (range(1), range(1, 64)):
            total = sum(everything[n] for n in numbers)
            work = whole["ms"].where(lambda stack: any(self.work_number(frame) in numbers
                                                       for frame in stack))
            self.assertGreater(work.total, 0.5 * self.overlap_ms * len(numbers))
            self.assertGreaterEqual(sum(own[n][n] for n in numbers), 0.99 * total)
            self.assertLessEqual(sum(own[n].total() - own[n][n] for n in numbers), 0.01 * total)

    def test_work_in_a_rest_is_not_profiled_until_it_is_demanded(self) -> None:
        path = self.folder() / "socket"
        self.enterContext(Bridge("--socket", path, "--rate", self.rate, "--schedule", "sleep"))
        driver = self.drive(path)

        def rests() -> bool:
            try:
                driver.block(5)
            except NoProfile as reason:
                return isinstance(reason, NotProfiled)
            return False
        wait_for(rests, "a block that is not profiled")
        self.assertRaisesRegex(NoProfile, "heat", driver.do, "demand", "heat", 1000)
        driver.do("demand", "wall", 300_000)
        self.wait_for_samples(driver)
        driver.do("demand", "wall", 0)
        wait_for(rests, "the rest to resume")

    def test_profiling_resumes_after_the_bridge_is_frozen_and_killed(self) -> None:
        path = self.folder() / "socket"
        bridge, driver = self.serve(path), self.drive(path)
        self.wait_for_samples(driver)

        with frozen(bridge.process.pid):
            driver.do("churn", 5000, LONG)
            driver.transact()
            self.assertRaises(NoProfile, driver.profile, ms=50)
        self.wait_for_samples(driver)

        driver.begin("cut short")
        bridge.stop(signal.SIGKILL)
        driver.end()
        self.assertRaises(NoProfile, driver.profile, ms=100)
        self.serve(path)
        self.wait_for_samples(driver)

    def test_a_private_helper_profiles_the_program_and_ends_with_it(self) -> None:
        program, runs = self.script(f'exec "{BINARY}" "$@"')
        driver = self.drive(helper=program, FLAMETAP_RATE=str(self.rate))
        self.wait_for_samples(driver)
        os.kill(int(runs()[-1][1]), signal.SIGKILL)
        driver.probe_until(lambda: len(runs()) > 1, "another helper")
        self.wait_for_samples(driver)

        helper = Path(f"/proc/{runs()[-1][1]}/cmdline")
        self.assertEqual(driver.finish(), 0)

        def gone() -> bool:
            with contextlib.suppress(OSError):
                return not helper.read_bytes()
            return True
        wait_for(gone, "the helper to end")
