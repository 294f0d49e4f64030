"""What libflametap's marks cost the application, and how fast a bridge takes and answers them."""

import contextlib
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bridge import Bridge
from eventpipe_session import start_and_stop_us
from harness import BINARY, cpu_ms
from sdk_kit import HELPER, PATIENCE_MS, Driver
from table import Figure, p99

DRIVER = BINARY.parent / "sdk/c/driver"

# A burst fits in the client's queue. A mark that is dropped would cost less.
BURST, BURSTS = 5000, 20
DELAYS = 300
PER_MS, FLOOD_MS = 50, 10_000
# The work takes 64 steps, so a slow machine needs the coarser one.
STEPS_MS = (2, 16)


def measure(runs: int) -> list[Figure]:
    with _connected() as (bridge, driver):
        pairs, pairs_cpu = zip(*(_each_us(driver, "pairs") for _ in range(runs)))
        switches = [_each_us(driver, "switches")[0] for _ in range(runs)]
        if losses := bridge.targets()[0]["losses"]:
            raise RuntimeError(f"some marks were not the real work: {losses}")
    with _connected("--rate", "1000") as (_, driver):
        _delay(driver)
        delays = [p99([_delay(driver) for _ in range(DELAYS)]) for _ in range(runs)]
    lost, cost = zip(*(_flood() for _ in range(runs)))
    return [Figure("C SDK: begin plus end", "µs", pairs, goal="1 µs",
                   peer=[start_and_stop_us() for _ in range(runs)],
                   peer_name="an EventPipe session"),
            Figure("The same in CPU time, with the thread that sends", "µs", pairs_cpu, goal=""),
            Figure("C SDK: a switch", "µs", switches, goal="1 µs"),
            Figure("End to profile in hand, p99", "ms", delays, goal="25 ms"),
            Figure(f"Lost of {PER_MS * 1000:,} transactions a second for {FLOOD_MS // 1000} s", "",
                   lost, goal="0"),
            Figure("The bridge's CPU time for each of them", "µs", cost, goal=""),
            Figure("Helper started to first sample", "ms",
                   [_first_sample() for _ in range(3 * runs)], goal="50 ms")]


@contextlib.contextmanager
def _connected(*options: str) -> Iterator[tuple[Bridge, Driver]]:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "socket"))
        with (Bridge("--socket", path, *options) as bridge,
              Driver([DRIVER], {"FLAMETAP_SOCKET": path}) as driver):
            driver.do("id", PATIENCE_MS)
            yield bridge, driver


def _each_us(driver: Driver, command: str) -> tuple[float, float]:
    """By the clock in the thread that marks, and by the CPU time of the whole process."""
    count, used = BURST * BURSTS, cpu_ms(driver.pid)
    ns = sum(int(driver.do(command, BURST)[0]) for _ in range(BURSTS))
    return ns / 1e3 / count, (cpu_ms(driver.pid) - used) * 1e3 / count


def _delay(driver: Driver) -> float:
    # Otherwise each would end at the same point of the bridge's cycle.
    time.sleep(random.uniform(0, 0.02))
    ns, named = driver.do("delay", 3)
    if named != "1":
        raise RuntimeError("a profile did not name the work")
    return int(ns) / 1e6


def _flood() -> tuple[float, float]:
    made = PER_MS * FLOOD_MS
    with _connected() as (bridge, driver):
        used = cpu_ms(bridge.process.pid)
        took_ms = int(driver.do("flood", PER_MS, FLOOD_MS)[0]) / 1e6
        used = cpu_ms(bridge.process.pid) - used
        if took_ms > 1.05 * FLOOD_MS:
            raise RuntimeError(f"the bridge took {took_ms:.0f} ms to get through them")
        return made - bridge.targets()[0]["transactions"], 1000 * used / made


def _first_sample() -> float:
    """It counts from flametap_start(), and errs high by up to a step."""
    with Driver([DRIVER], {"FLAMETAP_HELPER": str(HELPER), "FLAMETAP_RATE": "2000"}) as driver:
        driver.do("id", PATIENCE_MS)
        for step_ms in STEPS_MS:
            if (ns := int(driver.do("first", step_ms * 10**6)[0])) >= 0:
                return ns / 1e6
    raise RuntimeError("the work was over before the first sample")
