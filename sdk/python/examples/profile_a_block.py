"""Prints the profile of a block. Run it with `python3 -X perf` to see Python's own functions."""

import sys

import flametap


def count_primes(below: int) -> int:
    return sum(all(n % d for d in range(2, int(n ** 0.5) + 1)) for n in range(2, below))


flametap.start(service="primes")
with flametap.profile("top") as block:
    print(count_primes(200_000), "primes")
try:
    print(block.result().decode())
except flametap.NoProfile as reason:
    sys.exit(f"no profile: {reason}")
