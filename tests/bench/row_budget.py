"""What `--budget 2%` makes of two workloads that cost far more without it."""

import statistics

from bridge import Argument
from table import Figure
from twins import Round, Twins, native_twins, service_twins

BUDGET = ("--budget", "2%")
SHORT = 2

# What an account holds at the start is spent by then, and the rate has been chosen.
SETTLING = 4


def measure(runs: int) -> list[Figure]:
    with native_twins() as twins:
        figures = _compare("C at 10 kHz", twins, ("--rate", 10000), runs, SHORT, runs)
    # Gaps last many seconds, so this is one long round, which holds several windows.
    with service_twins("/ping") as twins:
        return figures + _compare("A busy .NET route, --requests", twins,
                                  ("--requests", "--request-limit", 10**9), runs, 20 * runs, 1)


def _compare(what: str, twins: Twins, options: tuple[Argument, ...], runs: int, seconds: int,
             budgeted_runs: int) -> list[Figure]:
    untapped = [twins.round(SHORT).target for _ in range(runs)]
    with twins.tap(*options) as bridge:
        twins.round(1)
        free = [twins.round(SHORT, bridge.process.pid) for _ in range(runs)]
    with twins.tap(*options, *BUDGET) as bridge:
        twins.round(SETTLING)
        held = [twins.round(seconds, bridge.process.pid) for _ in range(budgeted_runs)]
        target, = bridge.targets()
    if not int(target["budget"]["change_count"]) or not int(target["samples"]):
        raise RuntimeError(f"the budget did nothing, or nothing was sampled: {target}")
    untapped += [twins.round(SHORT).target for _ in range(runs)]

    def figures(name: str, rounds: list[Round], goal: str) -> list[Figure]:
        alone, both = zip(*(each.added(statistics.mean(untapped)) for each in rounds))
        return [Figure(f"{what}, {name}: added to the target", "%", alone, ""),
                Figure(f"{what}, {name}: with all of the bridge", "%", both, goal)]
    return [*figures("no budget", free, "over 10%"), *figures("--budget 2%", held, "4%"),
            Figure(f"{what}, --budget 2%: its own estimate", "%",
                   [100 * target["budget"]["estimate"]], "")]
