"""What each kind costs a .NET service that allocates, throws and waits for a lock all the time."""

from table import Figure
from twins import Twins, service_twins

SECONDS = 6  # One round of the schedule.
ALL = "wall+alloc+contention+exception"
SETTINGS = {
    **{kind: ("--schedule", kind) for kind in ("sleep", "cpu", *ALL.split("+"))},
    "all at once": ("--schedule", ALL),
    "cpu:2s,alloc:2s,sleep:2s": ("--schedule", "cpu:2s,alloc:2s,sleep:2s"),
    "cpu by eventpipe": ("--schedule", "cpu", "--sampler", "eventpipe"),
}


def measure(runs: int) -> list[Figure]:
    with service_twins("/assorted") as twins:
        return [figure for name, options in SETTINGS.items()
                for figure in _cost(twins, runs, name, options)]


def _cost(twins: Twins, runs: int, name: str, options: tuple[str, ...]) -> list[Figure]:
    before = twins.round(SECONDS // 2).target
    # This budget never acts. It shows how near its prices come.
    with twins.tap(*options, "--schedule-delay", "0s", "--budget", "100%") as bridge:
        twins.round(1)
        rounds = [twins.round(SECONDS, bridge.process.pid) for _ in range(runs)]
        target, = bridge.targets()
        kinds = {stint["kind"] for stint in target["stints"]}
        if not all(bridge.profile(kind=kind).total for kind in kinds):
            raise RuntimeError(f"{name} gave an empty profile")
    if int(target["budget"]["change_count"]) or bool(kinds) == (name == "sleep"):
        raise RuntimeError(f"{name} was not sampled as asked: {target}")
    untapped = (before + twins.round(SECONDS // 2).target) / 2
    alone, both = zip(*(each.added(untapped) for each in rounds))
    return [Figure(f"Kinds, {name}: added to the target", "%", alone, "",
                   [100 * target["budget"]["in_target"]], "the budget's estimate"),
            Figure(f"Kinds, {name}: with all of the bridge", "%", both, "",
                   [100 * target["budget"]["estimate"]], "the budget's estimate")]
