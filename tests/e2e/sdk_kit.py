"""Drives any SDK through a small program in its language, for the cases in sdk_cases.py.

That program starts the SDK with the service `kit` and the label zone=a, prints `ready`, and then
answers each line of its input with one line. It exits with 0 when its input ends. Words are
separated by one space and percent-encoded, and `-` stands for an argument that is left out. H and
PARENT are numbers below 16, under which the program remembers a transaction or a span.

    begin H NAME TRACE_ID SPAN_ID SAMPLED [KEY VALUE]...    ok SPAN_ID
    span H PARENT NAME SPAN_ID                              ok SPAN_ID
    name H NAME                                             ok
    tag H KEY VALUE                                         ok
    end H STATUS FAILED                                     ok
    profile H FORMAT TIMEOUT_MS [OPTION VALUE]...           ok HEX, or: none WHY
    id                                                      ok PROFILER_ID, or: none
    demand KIND MS                                          ok, or: none WHY
    churn COUNT TEXT                                        ok
    block NAME MS                                           ok HEX, or: none WHY
    overlap COUNT MS HOG_MS                                 ok SPAN_ID...

SAMPLED and FAILED are 0 or 1. HEX is the profile's bytes, and WHY is percent-encoded. Where the
SDK says "not profiled", `rest` stands in place of `none`. A first OPTION `kind` chooses the kind.

`churn` begins and ends COUNT transactions in a row, with TEXT as the name and as the tags a, b
and c. `block` has the SDK profile a block that computes in work_0 for MS of CPU time, as folded.

`overlap` begins COUNT transactions, at most 64, and ends them once all have begun. Number N
computes in a function of its own, work_N, for MS of CPU time in five turns, and between turns
gives way to the others as the language does. In its third turn number 0 also computes in work_0
for HOG_MS by the clock. Without function names, call those of build/workloads/libworks.so, which
are `void work_N(double cpu_ms)`."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from bridge import Argument, Environment
from case import Case
from harness import BINARY, TIMEOUT, read_line, wait_for
from sdk_mock import Mock, Span
from workloads import Workload

T = TypeVar("T")
Word = str | bytes | int | None

HELPER = BINARY.parent / "flametap-helper"
SANITIZED = os.environ.get("TEST_SANITIZED") == "1"
RACES = os.environ.get("TEST_RACES") == "1"
PATIENCE_MS = int(TIMEOUT * 1000) // 2


class NoProfile(Exception):
    """The SDK's reason for giving none."""


class NotProfiled(NoProfile):
    """It told this reason from a failure."""


def _encoded(word: Word) -> str:
    return "-" if word is None else quote(str(word) if isinstance(word, int) else word, safe="")


def descriptors(pid: int) -> dict[str, str]:
    """What a process has open, by number."""
    found = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found[path.name] = os.readlink(path)
    return found


class Driver(Workload):
    """A running program of the kind described above."""

    def reply(self, *words: Word) -> list[str]:
        self.send(*map(_encoded, words))
        return read_line(self.process).split(" ")

    def do(self, *words: Word) -> list[str]:
        verdict, *rest = self.reply(*words)
        if verdict in ("none", "rest"):
            raise (NoProfile if verdict == "none" else NotProfiled)(unquote(" ".join(rest)))
        assert verdict == "ok", f"{words} gave {verdict} {rest}"
        return rest

    def begin(self, name: Word, *tags: Word, trace_id: str | None = None,
              span_id: str | None = None, sampled: bool = False) -> str:
        """Begins transaction 0, and gives its span id."""
        return self.do("begin", 0, name, trace_id, span_id, int(sampled), *tags)[0]

    def end(self, status: Word = None, failed: bool = False) -> None:
        self.do("end", 0, status, int(failed))

    def transact(self, name: Word = "probe") -> str:
        span_id = self.begin(name)
        self.end()
        return span_id

    def profile(self, form: str = "folded", *options: Word, ms: int = PATIENCE_MS) -> bytes:
        """Of transaction 0."""
        return bytes.fromhex("".join(self.do("profile", 0, form, ms, *options)))

    def block(self, ms: int) -> str:
        return bytes.fromhex("".join(self.do("block", "block", ms))).decode()

    def probe_until(self, condition: Callable[[], T | None], what: str) -> T:
        """Makes transactions meanwhile, because a client without a thread acts only in a call."""
        def probe() -> T | None:
            self.transact()
            return condition()
        return wait_for(probe, what)

    def reach(self, mock: Mock) -> None:
        """Returns once a transaction that began during this call has arrived whole."""
        sent: list[str] = []

        def arrived() -> bool:
            sent.append(self.transact())
            spans = (span for each in mock.connections for span in list(each.spans.values()))
            mock.check()
            wanted = set(sent)
            return any(span.end and span.begin.span_id in wanted for span in spans)
        wait_for(arrived, "a transaction to reach the mock")

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def finish(self) -> int:
        """Ends its input, and gives its exit status."""
        assert self.process.stdin and self.process.stdout
        with self.process.stdin, self.process.stdout:
            self.process.stdin.close()
            return self.process.wait(TIMEOUT)


class SdkCase(Case):
    """An SDK's test class inherits this after the cases, and gives `command`."""

    # How much a process may grow by while it makes over 30 MB of marks that nobody reads.
    growth_mb = 16

    @classmethod
    def command(cls) -> Sequence[Argument]:
        raise NotImplementedError

    @classmethod
    def variables(cls) -> Environment:
        """What else the program needs in its environment."""
        return {}

    @staticmethod
    def work_number(frame: str) -> int | None:
        """N, if this is the frame of work_N."""
        match = re.search(r"(?i)\bwork_?(\d+)\b", frame)
        return int(match[1]) if match else None

    def drive(self, socket: str | Path | None = None, helper: str | Path = "none",
              **env: str) -> Driver:
        """Without a socket it starts the helper."""
        if socket is None and Path("/run/flametap/socket").exists():
            self.skipTest("the client would choose this machine's shared bridge")
        return self.enterContext(Driver(self.command(), {
            **self.variables(), "FLAMETAP_SOCKET": None if socket is None else str(socket),
            "FLAMETAP_HELPER": str(helper), **env}))

    def mock(self, address: str | Path | None = None, **welcome: object) -> Mock:
        return self.enterContext(Mock(None if address is None else str(address), **welcome))

    def connected(self) -> tuple[Mock, Driver]:
        mock = self.mock()
        driver = self.drive(mock.address)
        driver.reach(mock)
        return mock, driver

    def ended(self, mock: Mock, span_id: str) -> Span:
        def found() -> Span | None:
            span = mock.span(span_id)
            return span if span and span.end else None
        return wait_for(found, f"the end of span {span_id}")

    def script(self, body: str) -> tuple[Path, Callable[[], list[list[str]]]]:
        """A stand-in for the helper, and what gives the time, pid and arguments of its runs."""
        folder = self.folder()
        program, log = folder / "a helper", folder / "log"
        log.touch()
        program.write_text(f'#!/bin/sh\necho "$(date +%s.%N) $$ $*" >>"{log}"\n{body}\n')
        program.chmod(0o755)
        return program, lambda: [line.split() for line in log.read_text().splitlines()]
