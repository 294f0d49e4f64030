"""Root samples a target that lays traps where its files should be. The users are mere numbers."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import unittest
from pathlib import Path

from aides import frozen, state
from bridge import TOKEN, Running, flametap
from case import FAST, Case, tap
from harness import BUILT, wait_for
from jit_files import Jitdump, PerfMap
from workloads import NATIVE, Workload, remove_jit_litter

STRANGER, VICTIM, ROOT = 64101, 64102, 0
MS = 30

needs_root = unittest.skipUnless(os.geteuid() == 0, "being several users needs root")


def give(path, user, mode=0o600):
    os.chown(path, user, user)
    path.chmod(mode)
    return path


def make_fifo(_, path):
    os.mkfifo(path)
    give(path, STRANGER)


# Each is the owner of a closed file, and what puts something at a path in that file's stead.
TRAPS = ((VICTIM, os.symlink), (VICTIM, os.link), (ROOT, os.symlink), (ROOT, os.link),
         (STRANGER, make_fifo))


def running(bridge, workload, slot):
    return bridge.during(lambda: workload.cue("run", slot, MS))


@needs_root
class TrapsTest(Case):
    def setUp(self):
        self.home = give(self.folder(), STRANGER, 0o755)
        self.program = Path(shutil.copy(NATIVE, self.home))
        self.workload = self.enterContext(Workload(
            [self.program], {"TMPDIR": str(self.home)}, user=STRANGER, group=STRANGER,
            extra_groups=[]))
        self.workload.folder.chmod(0o755)

    def check_traps(self, bridge, path, secret):
        """`secret` would name slot 1 if it were read."""
        for owner, lay in TRAPS:
            with self.subTest(owner=owner, trap=lay.__name__):
                closed = path.with_name(f"{path.name}.closed")
                closed.write_bytes(secret)
                try:
                    lay(give(closed, owner), path)
                    profile = running(bridge, self.workload, 1)
                finally:
                    closed.unlink()
                    path.unlink()
                self.assertIn("enter_slot", profile.frames)
                self.assertNotIn("secret", profile.frames)
        # The very same bytes are read once they are its own.
        path.write_bytes(secret)
        give(path, STRANGER)
        self.assertIn("secret", running(bridge, self.workload, 1).frames)

    def test_a_map_leads_to_no_file_of_another_user_and_blocks_nothing(self):
        perf_map = PerfMap(self.workload)
        with tap(self.workload.pid) as bridge:
            self.check_traps(bridge, perf_map.path, perf_map.line(1, "secret").encode())

    def test_nor_does_a_jitdump(self):
        dump = Jitdump(self.workload)
        give(dump.path, STRANGER)
        dump.load(0, "own")
        own = dump.path.read_bytes()
        dump.load(1, "secret")
        secret = dump.path.read_bytes()
        dump.path.write_bytes(own)
        with tap(self.workload.pid) as bridge:
            self.assertIn("own", running(bridge, self.workload, 0).frames)
            dump.path.unlink()
            self.check_traps(bridge, dump.path, secret)

    def test_nor_does_the_path_of_its_program(self):
        closed = self.home / "closed"
        closed.write_bytes(NATIVE.read_bytes().replace(b"\0middle\0", b"\0secret\0"))
        self.program.unlink()
        # That is how /proc now gives the path.
        path = Path(f"{self.program} (deleted)")
        for owner, lay in TRAPS:
            with self.subTest(owner=owner, trap=lay.__name__):
                lay(give(closed, owner), path)
                try:
                    with tap(self.workload.pid) as bridge:
                        frames = bridge.during(lambda: self.workload.cue("split", MS)).frames
                finally:
                    path.unlink()
                self.assertEqual(frames & {"middle", "secret"}, {"middle"})

    def test_nor_does_a_link_into_a_closed_folder(self):
        closed = self.home / "closed"
        closed.mkdir()
        debug, stripped = closed / "program.debug", self.home / "stripped"
        subprocess.run(["objcopy", "--only-keep-debug", NATIVE, debug], check=True)
        subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", NATIVE, stripped],
                       check=True)
        give(debug, VICTIM, 0o644)
        (self.home / ".debug").symlink_to(closed)
        workload = self.enterContext(Workload([stripped], user=STRANGER, group=STRANGER,
                                              extra_groups=[]))
        for mode, name in (0o700, "[stripped]"), (0o711, "middle"):
            give(closed, VICTIM, mode)
            with tap(workload.pid) as bridge:
                frames = bridge.during(lambda: workload.cue("split", MS)).frames
            self.assertEqual(frames & {"[stripped]", "middle"}, {name})

    def test_the_socket_of_another_user_is_not_even_connected_to(self):
        pid = self.workload.pid
        started = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[19]
        path, closed = self.home / f"dotnet-diagnostic-{pid}-{started}-socket", self.home / "closed"
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        listener.bind(str(closed))
        listener.listen()
        listener.setblocking(False)

        def was_called(owner, lay):
            lay(give(closed, owner), path)
            flametap("record", "--pid", pid, "--sampler", "eventpipe").complaint()
            path.unlink()
            with contextlib.suppress(BlockingIOError):
                listener.accept()[0].close()
                return True
            return False
        for lay in os.symlink, os.link, make_fifo:
            self.assertFalse(was_called(VICTIM, lay), lay)
        self.assertTrue(was_called(STRANGER, os.link))


@needs_root
class RootTest(Case):
    def test_a_link_stays_within_the_targets_root(self):
        for link in "/dev/shm", "../" * 20 + "dev/shm":
            with self.subTest(link), Workload() as workload:
                jail = give(self.folder(), ROOT, 0o755)
                (jail / "dev/shm").mkdir(parents=True)
                (jail / "tmp").symlink_to(link)
                for root, name in (jail, "inside"), (Path("/"), "outside"):
                    perf_map = PerfMap(workload, root / f"dev/shm/perf-{workload.pid}.map")
                    perf_map.append(perf_map.line(0, name))
                    self.addCleanup(give(perf_map.path, STRANGER).unlink)
                workload.cue("jail", STRANGER, jail)
                with tap(workload.pid) as bridge:
                    frames = running(bridge, workload, 0).frames
                self.assertEqual(frames & {"inside", "outside"}, {"inside"})


@needs_root
class ReusedPidTest(Case):
    # A CPU's ring holds some 120 samples while the bridge is frozen.
    SLOW = ("--rate", 1000)

    def setUp(self):
        self.parent = self.enterContext(Workload())
        self.map = PerfMap(self.parent)

    def fork(self, *pid):
        worker = self.parent.cue("fork", *pid)
        self.addCleanup(remove_jit_litter, worker)
        return worker

    def replace(self, pid):
        """By a process that names the slot which the first ran, and then does other work."""
        self.parent.cue("reap", pid)
        self.fork(pid)
        Path(f"/tmp/perf-{pid}.map").write_text(self.map.line(0, "of the heir"))
        self.parent.cue("worker 1 split", MS)

    def test_the_heir_of_a_targets_pid_is_not_sampled_and_names_nothing(self):
        pid = self.fork()
        with tap(pid, *self.SLOW) as bridge:
            with frozen(bridge.process.pid):
                self.parent.cue("worker 0 run 0", MS)
                self.replace(pid)
            wait_for(lambda: bridge.targets()[0]["state"] == "ended", "the target to end")
            self.parent.cue("worker 1 split", MS)
            self.assertEqual(bridge.profile().frames & {"enter_slot", "outer", "of the heir"},
                             {"enter_slot"})
            self.assertEqual(len(bridge.targets()), 1)

    def test_two_workers_with_one_pid_are_two_targets(self):
        with tap(self.parent.pid, *self.SLOW) as bridge:
            with frozen(bridge.process.pid):
                pid = self.fork()
                self.parent.cue("worker 0 run 0", MS)
                self.replace(pid)
            wait_for(lambda: [each["state"] for each in bridge.targets() if each["pid"] == pid]
                     == ["ended", "running"], "both")
            self.assertEqual(bridge.profile().frames & {"enter_slot", "outer", "of the heir"},
                             {"enter_slot", "outer"})
            heir = bridge.during(lambda: self.parent.cue("worker 1 run 0", MS))
            self.assertIn("of the heir", heir.frames)


class TruncationTest(Case):
    def test_a_map_and_a_jitdump_that_keep_being_cut_are_read_again_when_whole(self):
        with Workload() as workload, tap(workload.pid) as bridge:
            perf_map, dump = PerfMap(workload), Jitdump(workload)
            for slot in range(500):
                perf_map.append(perf_map.line(slot, f"mapped {slot}"))
                dump.load(500 + slot, f"dumped {slot}")
            whole = {path: path.read_bytes() for path in (perf_map.path, dump.path)}
            for turn in range(1, 11):
                workload.send("run", turn, 10)
                for path, content in whole.items():
                    os.truncate(path, len(content) * turn // 11)
                bridge.profile()
                for path, content in whole.items():
                    path.write_bytes(content)
                workload.answer()
            for slot, name in (499, "mapped 499"), (999, "dumped 499"):
                wait_for(lambda: name in running(bridge, workload, slot).frames, name)
            self.assertNotRegex(Path(f"/proc/{bridge.process.pid}/maps").read_text(),
                                r"\.map|\.dump|/native")

    def test_a_library_that_is_cut_while_it_runs_ends_the_target_and_not_us(self):
        library = self.folder() / "plugin.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"], check=True,
                       input=b"void enter(void) { for (;;); }")
        with Workload([BUILT / "oddities", "reloads", library]) as workload, \
                tap(workload.pid) as bridge:
            workload.send()
            wait_for(lambda: "enter" in bridge.profile().frames, "its name")
            self.assertNotIn(library.name, Path(f"/proc/{bridge.process.pid}/maps").read_text())
            with frozen(bridge.process.pid):
                os.truncate(library, 0)
                wait_for(lambda: state(workload.pid) == "Z", "the target to die of it")
            wait_for(lambda: bridge.targets()[0]["state"] == "ended", "its end to be noticed")
            self.assertIn("enter", bridge.profile().frames)


class TerminalTest(Case):
    def test_no_name_reaches_the_output_with_a_control_character(self):
        codes = "\x1b[2J\x9b\x07\x08\u202e"
        program = self.folder() / f"{codes}app"
        program.write_bytes(NATIVE.read_bytes().replace(b"\0middle\0", b"\0\x1b[2Jel\0"))
        program.chmod(0o755)
        workload = self.enterContext(Workload([program, codes], {
            "OTEL_RESOURCE_ATTRIBUTES": f"service.version={codes}"}))
        perf_map, dump = PerfMap(workload), Jitdump(workload)
        perf_map.append(perf_map.line(0, f"{codes}mapped"))
        dump.lines(1, f"{codes}source", [1])
        dump.load(1, f"{codes}dumped")

        def work():
            for cue in "split", "run 0", "run 1":
                workload.cue(cue, MS)

        outputs = []
        with tap(workload.pid) as bridge, \
                Running("watch", bridge.url, "--top", "--interval", "200ms",
                        env={"FLAMETAP_TOKEN": TOKEN}) as watch, \
                Running("record", "--pid", workload.pid, *FAST, "--lines") as record:
            record.wait_for_tap(workload.pid)
            wait_for(lambda: work() or "dumped" in watch.stdout, "watch to show a name")
            outputs += [bridge.answer("/v1/profile", format=form, lines="true").text
                        for form in ("folded", "top", "dot", "svg")]
            for each in record, watch, bridge:
                outcome = each.stop().expect(0)
                outputs += [outcome.stdout, outcome.stderr]
        outputs.append(flametap("ps", "--pid", workload.pid).expect(0).stdout)

        for name in "mapped", "dumped", "source", "[2Jel", "app":
            self.assertIn(name, "".join(outputs))
        for output in outputs:
            self.assertIsNone(re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", output), repr(output))
