"""What ten times the input costs, with the same distinct stacks."""

import tempfile
from pathlib import Path

from inputs import KINDS
from table import Figure

ROUNDS = 400


def measure(runs: int) -> list[Figure]:
    figures = []
    for name, prepare in KINDS.items():
        with tempfile.TemporaryDirectory() as folder:
            usual, tenfold = (prepare(Path(folder), rounds) for rounds in (ROUNDS, 10 * ROUNDS))
            pairs = [(usual(), tenfold()) for _ in range(runs)]
        figures += [Figure(f"Tenfold, {name}: CPU time", "x",
                           [large.cpu_ms / small.cpu_ms for small, large in pairs], "12x"),
                    Figure(f"Tenfold, {name}: peak memory", "MB",
                           [large.megabytes for _, large in pairs], "the same",
                           [small.megabytes for small, _ in pairs], "the usual input")]
    return figures
