"""The .NET SDK where the kernel's sampler is denied, so that the runtime's own has to do."""

import contextlib
import time
from pathlib import Path

from bridge import Bridge, span_of
from client import Client
from harness import BINARY, RUNTIMES, wait_for
from sdk_cases import BridgeCases
from sdk_dotnet import driver_command
from sdk_kit import Driver, SdkCase
from stacks import Stacks
from workloads import DENY_PERF

OFF = "the runtime's sampler was off"


class Denied(SdkCase):
    works = BridgeCases.works

    @classmethod
    def command(cls):
        return driver_command(RUNTIMES[0])

    def start(self, *options):
        path = self.folder() / "socket"
        self.bridge = self.enterContext(Bridge("--socket", path, *options,
                                               program=(DENY_PERF, BINARY)))
        self.client = self.enterContext(Client(self.bridge.port))
        self.driver = self.drive(path)


class DotnetEventPipeTest(Denied):
    def test_64_overlapping_transactions_keep_their_samples_though_one_hogs(self):
        self.start()
        self.driver.block(1)
        self.assertEqual([target["sampler"] for target in self.bridge.targets()], ["eventpipe"])
        began = f"{time.time():.6f}"
        ids = self.driver.do("overlap", 64, 10, 2000)

        def works(**query):
            return self.works(self.client.ask(get={"kind": "wall", **query})["samples"])
        own = [works(span_id=span_id) for span_id in ids]
        everything = works(**{"from": began})

        for numbers in (range(1), range(1, 64)):
            total = sum(everything[n] for n in numbers)
            self.assertGreater(total, 50)
            self.assertGreaterEqual(sum(own[n][n] for n in numbers), 0.99 * total)
            self.assertLessEqual(sum(own[n].total() - own[n][n] for n in numbers), 0.01 * total)


def most_wakeups(pid, work):
    """The most times a second that any one thread went to sleep during the work. The runtime's
    sampler does so after each round, whether or not anybody reads its samples."""
    def counts():
        found = {}
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                status = (thread / "status").read_text()
                found[thread] = int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
        return found

    before, began = counts(), time.monotonic()
    work()
    after, seconds = counts(), time.monotonic() - began
    return max(count - before.get(thread, 0) for thread, count in after.items()) / seconds


def bytes_drained(pid):
    """All that a bridge has read of the runtimes' streams."""
    task, = (path.parent for path in Path(f"/proc/{pid}/task").glob("*/comm")
             if path.read_text().endswith("drain\n"))
    return int((task / "io").read_text().split()[1])


class DotnetOnDemandTest(Denied):
    def samples(self):
        return self.bridge.targets()[0]["samples"]

    def wakeups(self):
        return most_wakeups(self.driver.pid, lambda: self.driver.do("work", 2, 200))

    def transact(self, number, sampled):
        span_id = self.driver.begin("job", sampled=sampled)
        if sampled:
            before = self.samples()
            wait_for(lambda: self.samples() > before, "the sampler to start")
        self.driver.do("work", number, 100)
        self.driver.end()
        return self.client.ask(get={"span_id": span_id})

    def test_the_sampler_runs_only_while_a_sampled_transaction_is_open(self):
        self.start("--on-demand")
        wait_for(self.bridge.targets, "the target")

        with self.subTest("a transaction that is not sampled says so"):
            reply = self.transact(1, sampled=False)
            self.assertEqual(self.samples(), 0)
            self.assertGreater(reply["ms"].under("[unsampled]"), 95, reply["ms"])
            self.assertIn(OFF, str(reply["profile"]["notes"]))

        with self.subTest("the first burst has the names of all earlier code"):
            profile = self.transact(1, sampled=True)["ms"]
            self.assertGreater(self.works(profile)[1], 50, profile)
            self.assertGreater(profile.named_share(), 0.99, profile)
        first_burst = bytes_drained(self.bridge.process.pid)

        with self.subTest("then the sampler stops, and the CPU time is still accounted for"):
            def rest():
                before = self.samples()
                window = span_of(lambda: self.driver.do("work", 2, 200))
                reply = self.client.ask(get={"kind": "cpu", **window})
                return self.samples() == before and reply
            reply = wait_for(rest, "a time without samples")
            self.assertEqual(reply["ms"].frames, {"[unsampled]"})
            self.assertIn(OFF, str(reply["profile"]["notes"]))
            wait_for(lambda: self.wakeups() < 50, "the kernel to see the sampler's thread rest")

        with self.subTest("a later burst has the names of code that was compiled in between"):
            before = bytes_drained(self.bridge.process.pid)
            profile = self.transact(2, sampled=True)["ms"]
            self.assertGreater(self.works(profile)[2], 50, profile)
            self.assertLess(bytes_drained(self.bridge.process.pid) - before, first_burst / 2,
                            "it took another rundown")

        with self.subTest("a time that was all sampled has no note"):
            self.driver.begin("open", sampled=True)
            self.transact(3, sampled=True)
            wait_for(lambda: self.wakeups() > 50, "the kernel to see the sampler's thread run")
            window = span_of(lambda: self.driver.do("work", 3, 50))
            self.assertNotIn(OFF, str(self.client.ask(get=window)["profile"]["notes"]))


class Dotnet8DeniedHelperTest(SdkCase):
    def test_the_option_reaches_a_helper_that_is_denied_the_kernel(self):
        driver = self.enterContext(Driver([DENY_PERF, *driver_command(8), "--on-demand"],
                                          {"FLAMETAP_HELPER": str(BINARY)}))
        # The helper starts the sampler only after the block has begun.
        profile = Stacks.from_folded(driver.block(1000))
        self.assertGreater(profile.under("DynamicMethod.work_0"), 0, profile)

        def unsampled():
            driver.begin("not sampled")
            driver.do("work", 1, 50)
            driver.end()
            return Stacks.from_folded(driver.profile().decode()).frames == {"[unsampled]"}
        wait_for(unsampled, "a transaction without samples")
        self.assertEqual(driver.finish(), 0)
