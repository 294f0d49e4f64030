"""Perf maps and jitdumps as they appear, grow, change and go wrong."""

import re
import struct
from pathlib import Path

from bridge import Running, span_of
from case import FAST, Cued, tap
from harness import wait_for
from jit_files import Jitdump, PerfMap
from workloads import Workload

MS = 60


class Slots(Cued):
    """Each test has slots of its own."""

    def name_of(self, slot, **parameters):
        """Runs the slot, and gives the one frame that its samples have."""
        return self.only_name(self.cued("run", slot, MS, **parameters))

    def only_name(self, profile):
        # The copied code has a frame of its own, except at its first and last instructions.
        names = {stack[stack.index("enter_slot") + 1]
                 for stack in profile.through("enter_slot").weights if stack[-1] != "enter_slot"}
        names = {name for name in names if not name.endswith("_[k]")}
        self.assertEqual(len(names), 1, profile)
        return names.pop()

    def malformed(self):
        return self.bridge.targets()[0]["losses"].get("malformed_map_entries", 0)

    def check_reuse(self, slot, name_slot):
        """Asks only at the end, so that a name given too late or too early would show."""
        moments = []
        for name in ("first", "second", "third"):
            name_slot(slot, name)
            moments.append((name, span_of(lambda: self.workload.cue("run", slot, MS))))
            self.settle()
        for name, span in moments:
            self.assertEqual(self.only_name(self.bridge.profile(**span)), name)


class PerfMapTest(Slots):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.map = PerfMap(cls.workload)

    def settle(self):
        # A map has no times, so a name is known to be older only if it was read before the next.
        self.bridge.profile()

    def test_code_that_no_line_names_is_unknown_and_keeps_its_callers(self):
        self.assertEqual(self.name_of(0), "[unknown]")

    def test_a_line_names_its_code_as_managed(self):
        self.map.append(self.map.line(1, "a name with spaces; and more"))
        self.assertEqual(self.name_of(1), "a name with spaces: and more")
        self.assertEqual(self.kinds()["a name with spaces; and more"], "managed")

    def test_a_reused_address_has_the_name_of_its_time(self):
        self.check_reuse(2, lambda slot, name: self.map.append(self.map.line(slot, name)))

    def test_a_map_that_is_rewritten_in_place_is_read_again(self):
        self.check_reuse(3, lambda slot, name: self.map.path.write_text(self.map.line(slot, name)))

    def test_a_map_that_is_replaced_is_read_again(self):
        def replace(slot, name):
            draft = self.map.path.with_suffix(".draft")
            draft.write_text(self.map.line(slot, name))
            draft.replace(self.map.path)
        self.check_reuse(4, replace)

    def test_half_a_line_waits_for_its_end(self):
        before = self.malformed()
        # A writer's buffer cuts a line where the file's size is a multiple of the buffer's.
        self.map.append(self.map.line(7, "filler"))
        half = self.map.line(5, "half")[:-1]
        room = -(self.map.path.stat().st_size + len(self.map.line(7, "x") + half)) % 512
        self.map.append(self.map.line(7, "x" * (room + 1)) + half)
        self.assertEqual(self.name_of(5), "[unknown]")
        self.map.append(" and whole\n")
        self.assertEqual(self.name_of(5), "half and whole")
        self.assertEqual(self.malformed(), before)

    def test_malformed_lines_are_skipped_and_counted(self):
        before = self.malformed()
        self.map.append("no address here\n1000\n1000 zz name\n" + self.map.line(6, "survivor"))
        self.assertEqual(self.name_of(6), "survivor")
        wait_for(lambda: self.malformed() == before + 3, "three malformed lines to be counted")
        profile = self.connect().ask(get={})["profile"]
        self.assertRegex(" ".join(profile["notes"]), "malformed")

    def test_a_map_names_code_in_a_file_too(self):
        with Workload() as workload, tap(workload.pid) as bridge:
            maps = Path(f"/proc/{workload.pid}/maps").read_text()
            start, end = re.search(r"^(\w+)-(\w+) r-xp .*/native$", maps, re.MULTILINE).groups()
            PerfMap(workload).append(f"{start} {int(end, 16) - int(start, 16):x} heap-image\n")
            profile = bridge.during(lambda: workload.cue("split", MS))
        sampled = profile.total - profile.leaf("[unsampled]")
        self.assertGreater(profile.leaf("heap-image"), sampled / 2, profile)


class JitdumpTest(Slots):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.dump = Jitdump(cls.workload)

    def settle(self):
        pass

    def test_a_reused_address_has_the_name_of_its_time(self):
        self.check_reuse(0, self.dump.load)

    def test_moved_code_keeps_its_name_and_its_old_address_loses_it(self):
        self.dump.load(1, "wanderer")
        self.assertEqual(self.name_of(1), "wanderer")
        self.dump.move(1, to=2)
        self.assertEqual(self.name_of(2), "wanderer")
        self.assertEqual(self.name_of(1), "[unknown]")

    def test_lines_divide_a_function_only_when_asked_for(self):
        self.dump.lines(3, "script.toy", [7, 12])
        self.dump.load(3, "lined", slots=2)
        self.assertEqual(self.name_of(3, lines="true"), "lined at script.toy:7")
        self.assertEqual(self.name_of(4, lines="true"), "lined at script.toy:12")
        self.assertEqual(self.name_of(4), "lined")

    def test_a_jitdump_that_was_there_before_is_found_and_record_gives_its_lines(self):
        self.dump.lines(5, "early.toy", [3])
        self.dump.load(5, "early")
        with Running("record", "--pid", self.workload.pid, *FAST, "--lines") as running:
            running.wait_for_tap(self.workload.pid)
            self.workload.cue("run", 5, MS)
            self.assertEqual(self.only_name(running.stop().folded()), "early at early.toy:3")

    def test_malformed_records_are_skipped_and_counted(self):
        before = self.malformed()
        self.dump.record(Jitdump.LOAD, b"too short")
        self.dump.record(Jitdump.LINES, struct.pack("=2Q", self.dump.address(6), 2**40))
        self.dump.load(6, "survivor")
        self.assertEqual(self.name_of(6), "survivor")
        wait_for(lambda: self.malformed() == before + 2, "two malformed records to be counted")
