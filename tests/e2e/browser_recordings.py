"""Writes recordings with known numbers, going only by docs/recordings.md and the schema."""

import functools
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory  # type: ignore

from harness import ROOT

MS = 1_000_000
EPOCH = 1_800_000_000_000 * MS
HEADER = b"FLAMETAP" + struct.pack("<I", 1)
ROWS_PER_BLOCK = 20_000
ON_CPU = 2


@functools.cache
def block_class() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        schemas = Path(folder, "schemas")
        subprocess.run(["protoc", "--include_imports", f"--descriptor_set_out={schemas}",
                        "proto/recording.proto"], cwd=ROOT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(schemas.read_bytes()).file
    return message_factory.GetMessages(list(files))["flametap.v1.Block"]


def block(extra: bytes = b"", **fields: object) -> bytes:
    """One uncompressed block. `extra` is appended to its protobuf."""
    body: bytes = b"\0" + block_class()(**fields).SerializeToString() + extra
    return struct.pack("<II", len(body), zlib.crc32(body)) + body


class Target:
    """A process that the kernel sampled each millisecond, one piece of work after another.

    Times are in milliseconds from its start."""

    def __init__(self, pid: int, labels: Mapping[str, str], threads: Mapping[int, str],
                 hint: str = "") -> None:
        self.now = 0
        self._head: dict[str, Any] = {"pid": pid, "labels": labels, "service": labels["service"],
                                      "requests": "all", "hint": hint}
        self._threads = threads
        self._sites: dict[str, int] = {}
        self._stacks: list[list[int]] = []
        self._numbers: dict[str, int] = {}
        self._samples: list[tuple[int, int, int]] = []
        self._transactions: list[Any] = []
        self._losses: list[Any] = []

    def run(self, stack: str, length: int, thread: int = 1) -> None:
        """`stack` is folded: root first, with semicolons."""
        self.run_each([stack] * length, thread)

    def run_each(self, stacks: Iterable[str], thread: int = 1) -> None:
        """A millisecond of each."""
        for stack in stacks:
            if stack not in self._numbers:
                self._stacks.append([self._sites.setdefault(name, len(self._sites))
                                     for name in reversed(stack.split(";"))])
                self._numbers[stack] = len(self._stacks)
            self._samples.append((self.now, thread, self._numbers[stack]))
            self.now += 1

    def request(self, name: str, tags: Mapping[str, str], work: Iterable[tuple[str, int]],
                has_id: bool = True) -> str:
        """Returns its trace id. Work that begins with "await " is a child span of that name."""
        start = self.now
        parts: dict[str, Any] = {"slices": [], "spans": []}
        for stack, length in work:
            part: dict[str, Any] = {"offset": (self.now - start) * MS, "duration": length * MS}
            if stack.startswith("await "):
                parts["spans"].append({**part, "name": stack.removeprefix("await ")})
                self.now += length
            else:
                parts["slices"].append({**part, "thread": 1})
                self.run(stack, length)
        trace_id = f"{self._head['pid']:016x}{len(self._transactions) + 1:016x}" if has_id else ""
        self._transactions.append({"transaction": {
            "name": name, "status": "200", "tags": tags, "trace_id": trace_id,
            "start": EPOCH + start * MS, "duration": (self.now - start) * MS, **parts}})
        return trace_id

    def lose(self, count: int, length: int) -> None:
        self._losses.append({"name": "lost_records", "count": count, "start": EPOCH + self.now * MS,
                             "end": EPOCH + (self.now + length) * MS})
        self.now += length

    def blocks(self) -> Iterable[bytes]:
        history = {"start": EPOCH, "end": EPOCH + self.now * MS}
        yield block(target={"target": {**self._head, "history": history}, "sampling": "instants",
                            "period": MS},
                    threads=[{"id": id, "name": name} for id, name in self._threads.items()],
                    sites=[{"function": {"name": name, "kind": "managed"}} for name in self._sites],
                    losses=self._losses, transactions=self._transactions)
        for stacks in _batches(self._stacks):
            yield block(stacks=[{"sites": sites} for sites in stacks])
        for rows in _batches(self._samples):
            times, threads, numbers = zip(*rows)
            starts = [EPOCH + time * MS + MS // 2 for time in times]
            yield block(records=[{
                "kind": "cpu", "start": [b - a for a, b in zip([0, *starts], starts)],
                "thread": threads, "stack": numbers, "duration": [1] * len(rows),
                "weight": [MS] * len(rows), "samples": [1] * len(rows),
                "state": [ON_CPU] * len(rows)}])


def _batches(items: Sequence[Any]) -> Iterable[Sequence[Any]]:
    return (items[i:i + ROWS_PER_BLOCK] for i in range(0, len(items), ROWS_PER_BLOCK))


def recording(*targets: Target) -> bytes:
    return b"".join([HEADER, *(each for target in targets for each in target.blocks()),
                     block(end=True)])
