"""A bridge that is frozen, or gone, keeps no .NET process waiting."""

import contextlib
import os
import signal
import socket
import subprocess
import unittest

from aides import KEEPER, WATCHDOG, aide, aides, frozen, open_files, state
from bridge import Bridge, Running, flametap, span_of
from case import Case, request, tap, work
from client import Client
from harness import BINARY, TIMEOUT, Service, get, read_line, service_command, wait_for
from sdk_dotnet import driver_command
from sdk_kit import HELPER, SANITIZED, Driver, SdkCase
from workloads import Workload


def fill_streams(service):
    """With more spans than a socket holds."""
    for _ in range(100):
        service.get("/" + "n" * 4000)


class Frozen:
    def test_the_target_is_freed_and_a_bridge_that_continues_marks_the_gap(self):
        service = self.enterContext(Service())
        bridge = self.enterContext(Bridge("--pid", service.pid, "--sampler", self.sampler,
                                          "--requests", process_group=0))
        pid = bridge.process.pid
        bridge.transaction(trace_id=request(service, "/ping"))

        first = aide(pid, WATCHDOG)
        os.kill(first, signal.SIGKILL)
        watchdog = aide(pid, WATCHDOG, other_than=first)
        wait_for(lambda: len(open_files(watchdog)) >= 3, "it to hold its link and the streams")
        # This waits for the first names, whose stream would otherwise be a second broken one.
        bridge.profile()

        def freeze():
            with frozen(pid, group=True):
                wait_for(lambda: len(open_files(watchdog)) == 1, "it to shut the streams")
                request(service, "/burn/0?ms=50")
        gap = span_of(freeze)

        with Client(bridge.port) as client:
            profile = client.ask(get=gap)["profile"]
        self.assertEqual(profile["losses"].get("broken_streams"), 1, profile)
        wait_for(lambda: bridge.transactions(trace_id=request(service, "/ping")), "tracing")
        after = bridge.profile(trace_id=request(service, "/burn/0?ms=50&rounds=8"))
        self.assertIn(work("Burn0"), after.frames)
        self.assertEqual([(each["pid"], each["state"]) for each in bridge.targets()],
                         [(service.pid, "running")])

        with frozen(pid, group=True):
            fill_streams(service)
            service.get("/exit?code=3")
            self.assertEqual(service.process.wait(TIMEOUT), 3)
        wait_for(lambda: not aides(pid, WATCHDOG), "the watchdog to go with the last target")


class FrozenUnderEventPipeTest(Frozen, Case):
    sampler = "eventpipe"


class FrozenUnderPerfTest(Frozen, Case):
    sampler = "perf"


class FrozenElsewhereTest(SdkCase):
    def test_record_holds_up_no_exit_whichever_streams_are_open(self):
        with Service() as service, \
                Running("record", "--pid", service.pid, "--sampler", "eventpipe", "--requests",
                        "--kind", "alloc") as running:
            pid = running.process.pid
            watchdog = aide(pid, WATCHDOG)
            running.wait_for_tap(service.pid)
            # Its link; names, requests, and events with their stacks.
            wait_for(lambda: len(open_files(watchdog)) >= 4, "it to hold the streams")
            with frozen(pid):
                fill_streams(service)
                service.get("/exit?code=3")
                self.assertEqual(service.process.wait(TIMEOUT), 3)
            running.wait().expect(0)

    def test_the_streams_of_a_window_are_shut_and_the_window_goes_on(self):
        with Service() as service, Bridge("--pid", service.pid, "--sampler", "eventpipe",
                                          "--schedule", "wall+alloc:10m") as bridge:
            def sampled():
                return work("Burn0") in bridge.during(lambda: service.get("/burn/0?ms=100")).frames
            wait_for(sampled, "the window")
            watchdog = aide(bridge.process.pid, WATCHDOG)
            wait_for(lambda: len(open_files(watchdog)) >= 4, "its link, names, samples and events")
            with frozen(bridge.process.pid):
                wait_for(lambda: len(open_files(watchdog)) == 1, "it to shut the streams")
            wait_for(sampled, "the window to go on")
            self.assertGreater(bridge.targets()[0]["losses"]["broken_streams"], 0)

    @unittest.skipIf(SANITIZED, "the static helper has no sanitizer")
    def test_the_static_helper_has_a_watchdog_too(self):
        program, runs = self.script(f'exec "{HELPER}" "$@"')
        driver = self.enterContext(Driver(driver_command(10), {"FLAMETAP_HELPER": str(program)}))
        wait_for(lambda: "work_0" in driver.block(50), "names")
        helper = int(runs()[-1][1])
        watchdog = aide(helper, WATCHDOG)
        with frozen(helper):
            wait_for(lambda: len(open_files(watchdog)) == 1, "it to shut the streams")
            self.assertEqual(driver.finish(), 0)
        wait_for(lambda: state(helper) == state(watchdog) == "Z", "both to end")


class AidesTest(Case):
    def test_a_native_target_has_no_watchdog(self):
        with Workload() as workload, tap(workload.pid) as bridge:
            self.assertEqual(aides(bridge.process.pid, WATCHDOG), [])

    def test_a_stopped_watchdog_does_not_keep_the_bridge_from_ending(self):
        with Service() as service, tap(service.pid) as bridge:
            watchdog = aide(bridge.process.pid, WATCHDOG)
            os.kill(watchdog, signal.SIGSTOP)
            wait_for(lambda: state(watchdog) == "T", "the watchdog to stop")
            bridge.stop()
            self.assertEqual(state(watchdog), "Z")

    def test_children_pass_the_port_while_we_are_frozen_and_aides_hold_nothing_of_ours(self):
        sockets = self.folder()
        with Bridge("--", *service_command(10), env={"TMPDIR": str(sockets)}) as bridge:
            pid = bridge.process.pid
            port = self.launched_service(bridge)
            first = aide(pid, KEEPER)
            os.kill(first, signal.SIGKILL)
            keeper, watchdog = aide(pid, KEEPER, other_than=first), aide(pid, WATCHDOG)
            wait_for(lambda: open_files(keeper) & open_files(pid), "the new keeper to get the port")
            with frozen(pid):
                self.assertEqual(get(port, "/spawn").text, "hello\n")

            watchdog = aide(pid, WATCHDOG)
            listed = flametap("ps", "--pid", keeper, "--pid", watchdog, "--pid", pid).stdout
            self.assertEqual([int(line.split()[0]) for line in listed.splitlines()[1:]], [pid])
            self.assertFalse({keeper, watchdog} & {each["pid"] for each in bridge.targets()})
            self.assertRegex(" ".join(open_files(watchdog)), r"^(socket:\S+ ?)+$")
            for each in keeper, watchdog:
                self.assertNotIn(os.readlink(f"/proc/{pid}/fd/2"), open_files(each))
                with open(f"/proc/{each}/environ") as environment:
                    self.assertNotIn("TOKEN", environment.read())

            bridge.stop(signal.SIGKILL)
            wait_for(lambda: state(watchdog) == "Z", "the watchdog to end with the bridge")
            get(port, "/exit")
            wait_for(lambda: state(keeper) == "Z", "the keeper to end with the command")
            self.assertEqual(list(sockets.iterdir()), [])

    def test_a_runtime_that_passed_a_frozen_bridge_has_its_names(self):
        script = 'echo ready; read line; exec "$@"'
        cue, writer = os.pipe()
        self.addCleanup(os.close, writer)
        self.addCleanup(os.close, cue)
        with Bridge("--sampler", "eventpipe", "--", "sh", "-c", script, "sh", *service_command(10),
                    stdin=cue, env={"TMPDIR": str(self.folder())}) as bridge:
            bridge.wait_for_output("^ready")
            with frozen(bridge.process.pid):
                os.write(writer, b"\n")
                port = self.launched_service(bridge)
                get(port, "/burn/0?ms=1")
            bridge.wait_for_output("tapping")
            wait_for(lambda: "Workload.Program.Main" in bridge.during(
                lambda: get(port, "/delay"), kind="wall", idle="true").frames, "its first names")

    def test_no_runtime_waits_behind_those_who_call_the_port_and_fall_silent(self):
        sockets = self.folder()
        with Bridge("--", *service_command(10), env={"TMPDIR": str(sockets)}) as bridge:
            port = self.launched_service(bridge)
            (path,) = sockets.glob("flametap-*.port")
            for number in range(600):
                caller = self.enterContext(socket.socket(socket.AF_UNIX))
                caller.connect(str(path))
                greeting = b"ADVR_V1\0" + os.urandom(26)
                with contextlib.suppress(ConnectionError):
                    caller.sendall(greeting[:(0, 1, len(greeting))[number % 3]])
            self.assertEqual(get(port, "/spawn").text, "hello\n")

    def test_a_runtime_passes_the_port_under_a_low_limit_on_descriptors(self):
        with Running("record", "-o", self.folder() / "profile", "--",
                     *service_command(10, "hello"), env={"TMPDIR": str(self.folder())},
                     program=["prlimit", "--nofile=256", BINARY]) as running:
            self.assertEqual(running.wait().expect(0).stdout, "hello\n")

    def test_a_runtime_that_starts_after_the_command_and_the_bridge_have_ended_passes(self):
        sockets = self.folder()
        cue, writer = os.pipe()
        self.addCleanup(os.close, writer)
        reader, output = os.pipe()
        script = f'(read line <&3; "$@") 3</dev/fd/{cue} >/dev/fd/{output} 2>&1 &'
        flametap("record", "--", "sh", "-c", script, "sh", *service_command(10, "hello"),
                 env={"TMPDIR": str(sockets)}, pass_fds=(cue, output)).expect(0)
        os.close(cue)
        os.close(output)
        with subprocess.Popen(["head", "-n1"], stdin=reader, stdout=subprocess.PIPE) as head:
            self.addCleanup(head.kill)
            os.close(reader)
            os.write(writer, b"\n")
            try:
                self.assertEqual(read_line(head), "hello")
            finally:
                head.kill()
        wait_for(lambda: not list(sockets.iterdir()), "the port to be removed")
