"""The results: what a row reports, and how it is printed."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """Repeated measurements of one thing. Less is better. The peer may be a physical limit."""

    what: str
    unit: str
    ours: Sequence[float]
    goal: str
    peer: Sequence[float] = ()
    peer_name: str = ""


def p99(values: Sequence[float]) -> float:
    return sorted(values)[len(values) * 99 // 100 - 1]


def render(figures: Sequence[Figure]) -> str:
    lines = [("What", "Flametap", "Peer or limit", "Its figure", "Its/ours", "Goal")]
    for figure in figures:
        lines.append((figure.what, _summary(figure.ours, figure.unit), figure.peer_name,
                      _summary(figure.peer, figure.unit), _ratio(figure), figure.goal))
    widths = [max(map(len, column)) for column in zip(*lines)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    key = "A figure is a median (least to greatest, number of runs), unless there is only one."
    return "\n".join([*text, key])


def _summary(values: Sequence[float], unit: str) -> str:
    if not values:
        return ""
    median, least, greatest = map(_number, (statistics.median(values), min(values), max(values)))
    spread = f" ({least} to {greatest}, {len(values)})" if len(values) > 1 else ""
    return f"{median} {unit}".rstrip() + spread


def _ratio(figure: Figure) -> str:
    if not figure.peer or statistics.median(figure.ours) <= 0:
        return ""
    return _number(statistics.median(figure.peer) / statistics.median(figure.ours)) + "x"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
