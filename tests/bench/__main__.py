"""Measures Flametap beside its peers and prints one table. Run it with `make bench`."""

import argparse
import importlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from programs import say
from table import Figure, render

# The `measure` of each row_NAME.py takes the number of runs, and raises if what it measured was not
# the real work.
ROWS: dict[str, Callable[[int], list[Figure]]] = {
    path.stem.removeprefix("row_"): importlib.import_module(path.stem).measure
    for path in sorted(Path(__file__).parent.glob("row_*.py"))
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)}; all by default")
    parser.add_argument("--runs", type=int, default=3, help="measurements of each figure")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; choose from {', '.join(ROWS)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    figures: list[Figure] = []
    failed = []
    for name in options.rows or ROWS:
        say(f"measuring {name}")
        try:
            figures += ROWS[name](options.runs)
        except Exception:  # The other rows took minutes, so they are still worth printing.
            traceback.print_exc()
            failed.append(name)
        except KeyboardInterrupt:
            failed.append(name)
            break
    print(render(figures))
    if failed:
        say(f"failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
