"""Runs the programs that act on cues. tests/workloads/README.md describes them."""

import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from bridge import Argument, Environment, environment
from harness import BUILT, ROOT, missing, read_line

SOURCES = ROOT / "tests/workloads"
NATIVE = BUILT / "native"
OPTIMISED = BUILT / "optimised"
DENY_PERF = BUILT / "deny_perf"
NODE_APP = SOURCES / "node/app.js"

CHAIN = ("outer", "middle", "hot", "cold")
NODE_MAP = ("--perf-basic-prof-only-functions", "--interpreted-frames-native-stack")
NODE_JITDUMP = ("--perf-prof", "--interpreted-frames-native-stack")
JVM_FLAG = "-XX:+PreserveFramePointer"


def installed(program: str) -> str:
    if found := shutil.which(program):
        return found
    raise missing(program)


@functools.cache
def recent_node() -> str:
    """For the SDK, and for the lines in a jitdump. Debian 12 has Node 18."""
    version = subprocess.check_output([installed("node"), "--version"], text=True)
    if int(version[1:].split(".")[0]) < 20:
        raise missing("Node 20 or later")
    return installed("node")


@functools.cache
def recording_perf() -> str:
    """An old perf is refused by a new kernel unless it is root's."""
    with tempfile.TemporaryDirectory() as folder:
        trial = [installed("perf"), "record", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock"]
        if subprocess.run([*trial, "-g", "true"], cwd=folder, capture_output=True).returncode:
            raise missing("a perf that this user may record with")
    return installed("perf")


# The options in these commands keep the chain from being inlined, and make the compilers finish
# at the same point of the work however busy the machine is. `flags` are those for profiling.

def node(*flags: str) -> list[Argument]:
    return [installed("node"), "--no-turbo-inlining", "--no-concurrent-recompilation",
            "--no-compilation-cache", "--expose-gc", *flags, NODE_APP]


def java(*flags: str) -> list[Argument]:
    installed("javac")
    return [installed("java"), "-XX:-Inline", "-Xbatch", "-XX:-TieredCompilation",
            "-XX:+UseSerialGC", *flags, "-cp", BUILT, "workload.Split"]


def java_parts(*flags: str) -> list[Argument]:
    installed("javac")
    return [installed("java"), "-XX:-Inline", "-Xcomp", "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC", "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=compileonly,workload.Parts::*", *flags, "-cp", BUILT,
            "workload.Parts"]


def python(*flags: str) -> list[Argument]:
    cpython = ROOT / ".tools/cpython/bin/python3"
    if not cpython.exists():
        raise missing("CPython from conda-forge")
    return [cpython, *flags, SOURCES / "python/app.py"]


def erlang(*flags: str) -> list[Argument]:
    return [installed("erl"), *flags, "+S", "1", "+sbwt", "none", "-noshell", "-pa", BUILT,
            "-s", "split", "main"]


def sbcl(*, writes_map: bool = True) -> list[Argument]:
    loads: list[Argument] = ["--load", ROOT / "sdk/lisp/perf-map.lisp"] if writes_map else []
    return [installed("sbcl"), "--noinform", "--non-interactive", "--no-userinit",
            "--load", SOURCES / "lisp/split.lisp", *loads, "--eval", "(obey-cues)"]


def php() -> list[Argument]:
    return [installed("php"), SOURCES / "php/cues.php"]


def node_frame(function: str) -> str:
    line = next(number for number, text in enumerate(NODE_APP.read_text().splitlines(), 1)
                if text.startswith(f"function {function}("))
    return f"{function} ({NODE_APP.name}:{line})"


def jit_litter(pid: int) -> list[Path]:
    """The files in /tmp that a runtime may write for a profiler."""
    names = (f"perf-{pid}.map", f"jit-{pid}.dump", f".java_pid{pid}", f".attach_pid{pid}")
    return [path for name in names if (path := Path("/tmp", name)).exists()]


def remove_jit_litter(pid: int) -> None:
    for path in jit_litter(pid):
        with contextlib.suppress(PermissionError):
            path.unlink()


class Workload:
    """A program that is ready for cues, in a working folder of its own. Use it in a `with`."""

    def __init__(self, command: Sequence[Argument] = (NATIVE,), env: Environment | None = None,
                 **options: Any) -> None:
        """`options` are those of subprocess.Popen."""
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        options.setdefault("cwd", self.folder)
        self.process = subprocess.Popen(
            [str(word) for word in command], env=environment(env), stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, **options)
        self.pid = self.process.pid
        try:
            self.expect_ready()
        except BaseException:
            self.stop()
            raise

    def expect_ready(self) -> None:
        if (line := read_line(self.process)) != "ready":
            raise AssertionError(f"{self.process.args!r} began with {line!r}")

    def send(self, *words: Argument) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), " ".join(map(str, words)).encode() + b"\n")

    def answer(self) -> int:
        return int(read_line(self.process))

    def cue(self, *words: Argument) -> int:
        self.send(*words)
        return self.answer()

    def report(self, *words: Argument) -> list[int]:
        """For a cue whose answer is several numbers."""
        self.send(*words)
        return self.numbers()

    def numbers(self) -> list[int]:
        return [int(number) for number in read_line(self.process).split()]

    def stop(self) -> None:
        if self.process.returncode is None:
            with self.process:
                self.process.kill()
            remove_jit_litter(self.pid)
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
