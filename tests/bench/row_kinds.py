"""What each kind costs a .NET service that allocates, throws and waits for a lock all the time."""

import statistics

from table import Figure
from twins import Twins, service_twins

SECONDS = 6  # One round of the schedule.
ALL = "wall+alloc+contention+exception"
SETTINGS = {
    **{kind: ("--schedule", kind) for kind in ("cpu", *ALL.split("+"))},
    "all at once": ("--schedule", ALL),
    "cpu:2s,alloc:2s,sleep:2s": ("--schedule", "cpu:2s,alloc:2s,sleep:2s"),
    "cpu by eventpipe": ("--schedule", "cpu", "--sampler", "eventpipe"),
}


def measure(runs: int) -> list[Figure]:
    with service_twins("/assorted") as twins:
        untapped = [twins.round(SECONDS).target for _ in range(runs)]
        usual = statistics.mean(untapped)
        figures = [Figure("Kinds, untapped: added to the target", "%",
                          [100 * (each / usual - 1) for each in untapped], "")]
        for name, options in SETTINGS.items():
            figures += _cost(twins, usual, runs, name, options)
    return figures


def _cost(twins: Twins, usual: float, runs: int, name: str,
          options: tuple[str, ...]) -> list[Figure]:
    # This budget never acts. It shows how near its prices come.
    with twins.tap(*options, "--schedule-delay", "0s", "--budget", "100%") as bridge:
        twins.round(1)
        alone, both = zip(*(twins.round(SECONDS, bridge.process.pid).added(usual)
                            for _ in range(runs)))
        target, = bridge.targets()
        for kind in {stint["kind"] for stint in target["stints"]}:
            if not bridge.profile(kind=kind).total:
                raise RuntimeError(f"{name} gave no {kind}")
    if int(target["budget"]["change_count"]) or not target["stints"]:
        raise RuntimeError(f"{name} was not sampled in full: {target}")
    return [Figure(f"Kinds, {name}: added to the target", "%", alone, "",
                   [100 * target["budget"]["in_target"]], "the budget's estimate"),
            Figure(f"Kinds, {name}: with all of the bridge", "%", both, "",
                   [100 * target["budget"]["estimate"]], "the budget's estimate")]
