"""Reads /metrics with the parser of Prometheus's own Python client."""

import importlib

from bridge import Bridge
from harness import get, wait_for

# Imported by name because Debian ships it without type information that mypy can use.
parser = importlib.import_module("prometheus_client.parser")

HEALTH = ("--health-listen", "127.0.0.1:0")


class Metrics:
    """One scrape. Call it with a metric's name and some of its labels, for their only sample."""

    def __init__(self, text: str) -> None:
        self.families = list(parser.text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name: str, **labels: str) -> float:
        (sample,) = [each for each in self.samples
                     if each.name == name and labels.items() <= each.labels.items()]
        return float(sample.value)

    def drops(self, reason: str) -> float:
        return self("flametap_client_drops_total", reason=reason)


def health_port(bridge: Bridge) -> int:
    """Of a bridge that was given HEALTH."""
    return int(bridge.wait_for_output(r"^health: http://127\.0\.0\.1:(\d+)/healthz\n")[1])


def scrape(bridge: Bridge) -> Metrics:
    """From the listener for probes, so that it works while the port is full."""
    response = get(health_port(bridge), "/metrics")
    assert response.status == 200, response
    return Metrics(response.text)


def wait_for_clients(bridge: Bridge, **counts: int) -> None:
    def matches() -> bool:
        metrics = scrape(bridge)
        return all(metrics("flametap_clients", kind=kind) == counts[kind] for kind in counts)
    wait_for(matches, f"the clients to be {counts}")
