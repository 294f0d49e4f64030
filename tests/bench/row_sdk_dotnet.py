"""What the .NET SDK costs the application, beside an EventPipe session for each transaction."""

import tempfile
from pathlib import Path

from bridge import Bridge
from eventpipe_session import start_and_stop_us
from harness import RUNTIMES
from sdk_dotnet import driver_command
from sdk_kit import Driver
from table import Figure


def measure(runs: int) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "socket")
        with Bridge("--socket", path) as bridge, \
                Driver(driver_command(RUNTIMES[0]), {"FLAMETAP_SOCKET": str(path)}) as driver:
            driver.block(1)

            def timed(what: str) -> list[float]:
                """The first runs are for the compiler."""
                return [float(driver.do("bench", what)[0]) for _ in range(2 + runs)][2:]

            transactions, switches = timed("transaction"), timed("switch")
            driver.block(1)
            target, = bridge.targets()
            assert target["transactions"] > 25000 * (2 + runs), f"marks were dropped: {target}"
    return [Figure(".NET: begin plus end", "µs", transactions, "5 µs",
                   [start_and_stop_us() for _ in range(runs)], "an EventPipe session"),
            Figure(".NET: a switch, above AsyncLocal's own", "µs", switches, "1 µs")]
