"""Writes a fleet's batches with known numbers, going only by docs/fleet.md and the schema."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from browser_recordings import HEADER, MS, ON_CPU, block

INTERVAL_MS = 100


class Host:
    """A bridge with one target. Times are in milliseconds from `epoch`, which lies in the past."""

    def __init__(self, name: str, service: str = "shop", pid: int = 7) -> None:
        self.epoch = (time.time_ns() // (1000 * MS) - 30) * 1000 * MS
        self.sender = secrets.randbits(64)
        self.target: dict[str, Any] = {
            "host": name, "pid": pid, "service": service, "requests": "all",
            "labels": {"host": name, "service": service}, "started": self.epoch}

    def at(self, ms: int) -> int:
        return self.epoch + ms * MS

    def during(self, start: int, end: int) -> dict[str, str]:
        """The parameters of a query."""
        return {"from": f"{self.at(start) // MS / 1000:.3f}",
                "to": f"{self.at(end) // MS / 1000:.3f}"}

    def batch(self, start: int, end: int, stack: str, last: bool = False,
              transactions: Sequence[Any] = (), **changes: object) -> bytes:
        """Its thread 1 ran the folded `stack` all that time. `changes` are to its records."""
        names = stack.split(";")
        count = end - start
        span: dict[str, Any] = {"start": self.at(start), "end": self.at(end)}
        records: dict[str, object] = {
            "kind": "cpu", "start": [self.at(start) + MS // 2] + [MS] * (count - 1),
            "duration": [1] * count, "weight": [MS] * count, "thread": [1] * count,
            "stack": [1] * count, "samples": [1] * count, "state": [ON_CPU] * count}
        return b"".join([
            HEADER,
            block(batch={"sender": self.sender, "interval": INTERVAL_MS * MS, "last": last,
                         **span}),
            block(target={"target": {**self.target, "history": span}, "sampling": "instants",
                          "period": MS, "id": self.sender, "exited": last},
                  threads=[{"id": 1, "name": "main"}],
                  sites=[{"function": {"name": name, "kind": "managed"}} for name in names],
                  stacks=[{"sites": range(len(names))[::-1]}], records=[{**records, **changes}],
                  transactions=transactions),
            block(end=True)])

    def transaction(self, start: int, end: int, name: str, trace_id: str) -> Any:
        length = (end - start) * MS
        return {"transaction": {"name": name, "trace_id": trace_id, "start": self.at(start),
                                "span_id": secrets.token_hex(8), "duration": length, "kept": True,
                                "slices": [{"duration": length, "thread": 1}]}}
