"""Runs the flametap binary: to its end, in the background, or as a listening bridge."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from harness import BINARY, TIMEOUT, Response, get, wait_for
from stacks import Stacks

TOKEN = "the-token-of-the-end-to-end-tests"

# A shell's background job ignores SIGINT, and what the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

Argument = str | int | Path
Environment = Mapping[str, str | None]
AnyRunning = TypeVar("AnyRunning", bound="Running")


def environment(changes: Environment | None = None) -> dict[str, str]:
    """Ours without the user's own settings. A value of None removes a variable."""
    values: dict[str, str | None] = {name: value for name, value in os.environ.items()
                                     if not name.startswith(("FLAMETAP_", "OTEL_"))}
    values.update(changes or {})
    return {name: value for name, value in values.items() if value is not None}


def span_of(work: Callable[[], object]) -> dict[str, object]:
    """Does the work, and gives its time as the parameters of a query."""
    began = time.time()
    work()
    return {"from": f"{began:.6f}", "to": f"{time.time():.6f}"}


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    def expect(self, status: int) -> "Outcome":
        if self.status != status:
            raise AssertionError(f"exit status {self.status}, not {status}:\n{self.stderr}")
        return self

    def complaint(self, status: int = 1) -> str:
        """The one line of a run that failed with this status and wrote no data."""
        self.expect(status)
        if self.stdout or len(self.stderr.splitlines()) != 1:
            raise AssertionError(f"not just one line of complaint: {self}")
        return self.stderr

    def folded(self) -> Stacks:
        """The profile of a run that succeeded."""
        return Stacks.from_folded(self.expect(0).stdout)


def flametap(*arguments: Argument, stdin: bytes = b"", env: Environment | None = None,
             program: Sequence[Argument] = (BINARY,), **options: Any) -> Outcome:
    """Runs a command to its end. `options` are those of subprocess.run."""
    done = subprocess.run([str(word) for word in (*program, *arguments)], input=stdin,
                          env=environment(env), capture_output=True, timeout=2 * TIMEOUT, **options)
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())


class Running:
    """A command in the background. Leaving a `with` stops it, and checks its exit status."""

    def __init__(self, *arguments: Argument, env: Environment | None = None,
                 program: Sequence[Argument] = (BINARY,), stdin: int = subprocess.DEVNULL,
                 **options: Any) -> None:
        """`options` are those of subprocess.Popen."""
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        self._outcome: Outcome | None = None
        with self._outputs[0].open("ab") as stdout, self._outputs[1].open("ab") as stderr:
            self.process = subprocess.Popen([str(word) for word in (*program, *arguments)],
                                            env=environment(env), stdin=stdin, stdout=stdout,
                                            stderr=stderr, **options)

    @property
    def stdout(self) -> str:
        return self._outputs[0].read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._outputs[1].read_text(errors="replace")

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        """The first match in standard output or error, where ^ and $ match at each line."""
        def search() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            output = self.stdout + self.stderr
            match = re.search(pattern, output, re.MULTILINE)
            if ended and not match:
                raise AssertionError(f"it ended without printing {pattern!r}:\n{output}")
            return match
        return wait_for(search, f"{pattern!r} from {self.process.args!r}")

    def wait_for_tap(self, pid: int) -> None:
        self.wait_for_output(rf"tapping .*\(process {pid},")

    def wait(self) -> Outcome:
        """Waits for it to end by itself. The caller checks the status."""
        if self._outcome is None:
            try:
                self.process.wait(TIMEOUT)
            finally:
                self.process.kill()
                self._outcome = Outcome(self.process.wait(), self.stdout, self.stderr)
        return self._outcome

    def stop(self, number: int = signal.SIGTERM) -> Outcome:
        self.process.send_signal(number)
        return self.wait()

    def __enter__(self: AnyRunning) -> AnyRunning:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._folder:
            if self._outcome is None:
                self.stop().expect(0)


class Bridge(Running):
    """`flametap serve` on a free port of loopback."""

    def __init__(self, *arguments: Argument, env: Environment | None = None,
                 **options: Any) -> None:
        super().__init__("serve", "--listen", "127.0.0.1:0", *arguments,
                         env={"FLAMETAP_TOKEN": TOKEN, **(env or {})}, **options)
        try:
            listening = self.wait_for_output(r"^listening on (https?://127\.0\.0\.1:(\d+)/)\n")
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        self.url, self.port = listening[1], int(listening[2])

    def get(self, path: str, **parameters: object) -> Response:
        """A parameter whose value is a list is repeated."""
        query = "?" + urlencode(parameters, doseq=True) if parameters else ""
        return get(self.port, path + query, {"Authorization": f"Bearer {TOKEN}"})

    def answer(self, path: str, **parameters: object) -> Response:
        response = self.get(path, **parameters)
        if response.status != 200:
            raise AssertionError(f"{path} {parameters} gave {response.status}: {response.text}")
        return response

    def profile(self, **parameters: object) -> Stacks:
        """Weighed in milliseconds."""
        # A runtime that is short of CPU may tell of a request after a query has given up on it.
        if trace_id := parameters.get("trace_id"):
            wait_for(lambda: len(self.transactions(trace_id=trace_id)), f"the trace {trace_id}")
        return Stacks.from_folded(self.answer("/v1/profile", rate=1000, **parameters).text)

    def during(self, work: Callable[[], object], **parameters: object) -> Stacks:
        """The profile of the time that `work` takes."""
        return self.profile(**span_of(work), **parameters)

    def transactions(self, **parameters: object) -> Any:
        return self.answer("/v1/transactions", **parameters).json()

    def transaction(self, **parameters: object) -> Any:
        """The only one that matches, once it has ended."""
        def ended() -> Any:
            found = self.transactions(**parameters)
            return None if any(each["open"] for each in found) else found
        found: list[Any] = wait_for(ended, f"a transaction with {parameters}")
        if len(found) != 1:
            raise AssertionError(f"several transactions have {parameters}: {found}")
        return found[0]

    def wait_for_target(self, pid: int) -> None:
        """For a worker, which the log does not mention."""
        wait_for(lambda: any(each["pid"] == pid for each in self.targets()), f"the target {pid}")

    def targets(self, **parameters: object) -> Any:
        return self.answer("/v1/targets", **parameters).json()
