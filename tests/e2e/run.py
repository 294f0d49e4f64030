"""Runs the end-to-end tests: all, or those whose full name holds one of the given words. A word
that begins with a minus leaves out those that hold it.

The tests mostly wait, so two classes run at a time, or as many as TEST_JOBS says."""

import io
import itertools
import multiprocessing
import os
import resource
import signal
import sys
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

# One for each class. The workers inherit them, because a test cannot be sent to another process.
suites: list[unittest.TestSuite] = []


class Result(unittest.TextTestResult):
    """Counts passes, which do not follow from testsRun once subtests or fixtures fail."""

    passed = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passed += 1


@dataclass(frozen=True)
class Report:
    log: str
    passed: int
    failed: list[str]
    skipped: list[str]


def tests_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from tests_in(each) if isinstance(each, unittest.TestSuite) else [each]


def run_suite(index: int) -> Report:
    log = io.StringIO()
    result = unittest.TextTestRunner(log, verbosity=2, resultclass=Result).run(suites[index])
    assert isinstance(result, Result)
    failed = [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses
    return Report(log.getvalue(), result.passed, [f"failed {test.id()}" for test in failed],
                  [f"skipped {test.id()}: {reason}" for test, reason in result.skipped])


def main(words: list[str]) -> int:
    # Under nohup, every process of a test would otherwise ignore it.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    # Some tests open thousands of connections, and a user begins with a limit of 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    loader = unittest.TestLoader()
    unwanted = [word[1:] for word in words if word.startswith("-")]
    loader.testNamePatterns = [f"*{word}*" for word in words if not word.startswith("-")] or None
    found = (test for test in tests_in(loader.discover(str(Path(__file__).parent)))
             if not any(word in test.id() for word in unwanted))
    suites.extend(unittest.TestSuite(tests) for _, tests in itertools.groupby(found, type))

    start, passed = time.monotonic(), 0
    failed: list[str] = []
    skipped: list[str] = []
    jobs = int(os.environ.get("TEST_JOBS", 2))
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        try:
            for done in as_completed([pool.submit(run_suite, n) for n in range(len(suites))]):
                report = done.result()
                print(report.log, flush=True)
                passed += report.passed
                failed += report.failed
                skipped += report.skipped
        finally:
            pool.shutdown(cancel_futures=True)

    for line in skipped + failed:
        print(line)
    if not passed and not failed:
        print("no test ran to its end")
    print(f"{passed} passed, {len(failed)} failed, {len(skipped)} skipped "
          f"in {time.monotonic() - start:.0f} s")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
