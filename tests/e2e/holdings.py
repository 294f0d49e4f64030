"""What a process holds, by the kernel's account, and whether that stays flat."""

import os
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


def megabytes(pid: int, field: str) -> float:
    """A field of its status, such as VmHWM for the peak of its resident size."""
    match = re.search(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    if not match:
        raise AssertionError(f"process {pid} has ended")
    return int(match[1]) / 1024


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


@dataclass(frozen=True)
class Trend:
    """Medians of readings, which no spike moves."""

    warm: float
    late: float
    idle: float

    @classmethod
    def of(cls, loaded: Sequence[float], idle: Sequence[float]) -> "Trend":
        """The first third of the load is its warm-up. The next sixth is held against the last."""
        sixth = len(loaded) // 6
        return cls(statistics.median(loaded[2 * sixth:3 * sixth]),
                   statistics.median(loaded[-sixth:]), statistics.median(idle[-len(idle) // 4:]))

    def is_flat(self, allowed: float) -> bool:
        return max(self.late, self.idle) <= self.warm + allowed
