"""Fails each allocation and system call of a command in turn, by tests/workloads/tools/faults.c.

With FAULTS=all, as in `make faults`, calls are told apart more finely and fail one to a run."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from bridge import Outcome
from harness import BINARY, BUILT

THOROUGH = os.environ.get("FAULTS") == "all"
LOGGING = r"^(write|send|poll) < \S+ at log\.c"
Scenario = Callable[[dict[str, str]], None]


class Silence(AssertionError):
    """It is excused if writing the message was among the calls that failed."""


def check_ending(outcome: Outcome) -> None:
    """It did not crash or leak, and if it gave up, it said why."""
    if outcome.status == 127 and "memory for thread-local data" in outcome.stderr:
        return  # The C library itself gives up there, in a library that was loaded late.
    assert outcome.status in (0, 1), f"exit status {outcome.status}:\n{outcome.stderr}"
    if outcome.status and not re.search("^flametap: .", outcome.stderr, re.MULTILINE):
        raise Silence("it failed without a word")


def _describe(log: str) -> str:
    """The calls that failed, each with the functions that led to it."""
    lines = []
    for fault in log.split("failed ")[1:]:
        offsets = re.findall(rf"^{re.escape(str(BINARY))}\(\+(0x\w+)\)", fault, re.MULTILINE)
        calls = [hex(int(offset, 16) - 1) for offset in offsets[:6]] or ["0"]
        places = subprocess.run(["addr2line", "-fspie", BINARY, *calls], capture_output=True,
                                text=True).stdout.replace(" (inlined by) ", "").splitlines()
        lines.append(" < ".join([fault.split()[0], *places]))
    return "\n".join(lines)


def in_turn(scenario: Scenario, by: int | str, each: int = 1, lasting: bool = False) -> int:
    """Runs the scenario, which must pass its argument to the command as its environment, until
    no call is left to fail. Returns how many did. Raises with all that the scenario raised."""
    complaints: list[str] = []
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        tried, log = Path(folder, "tried"), Path(folder, "log")
        tried.write_bytes(bytes(1 << 20))
        env = {"LD_PRELOAD": str(BUILT / "faults.so"), "FAULTS_TRIED": str(tried),
               "FAULTS_LOG": str(log), "FAULTS_BY": str(by), "FAULTS_EACH": str(each),
               "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
               **({"FAULTS_LAST": "1"} if lasting else {})}
        while len(complaints) < 20:
            try:
                scenario(env)
            except (AssertionError, subprocess.TimeoutExpired) as error:
                calls = _describe(log.read_text())
                if not (isinstance(error, Silence) and re.search(LOGGING, calls, re.MULTILINE)):
                    complaints.append(f"{calls}\n  => {str(error)[:3000]}")
            if not (count := log.read_text().count("failed ")):
                break
            failed += count
    assert not complaints, "\n\n".join(complaints)
    return failed
