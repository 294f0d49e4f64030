"""Where sdk/dotnet/sdk.mk puts its programs."""

from bridge import Argument
from harness import BUILT, dotnet_host


def dotnet_command(major: int, program: str) -> list[Argument]:
    policy = "Minor" if major == 8 else "LatestMajor"
    return [dotnet_host(major), "--roll-forward", policy,
            BUILT / f"dotnet/bin/{program}/release/{program}.dll"]


def driver_command(major: int) -> list[Argument]:
    return dotnet_command(major, "Driver")
