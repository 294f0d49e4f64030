"""The table of docs/limits.md, from `flametap --help limits`. Run this file to rewrite it."""

import re
from dataclasses import dataclass

from bridge import flametap
from harness import ROOT

PAGE = ROOT / "docs/limits.md"
HEAD = "| What | Limit | Why | Past it |\n|---|---|---|---|\n"
ROW = re.compile(r"  (\d+)(\w*) +(.+?)(?: \((--[\w-]+)\))?\n +Why: (.+)\n +Past it: (.+)\n")


@dataclass(frozen=True)
class Limit:
    number: int
    unit: str
    what: str
    option: str | None
    why: str
    past: str

    def row(self) -> str:
        value = (f"`{self.option} {self.number}{self.unit}`" if self.option
                 else f"{self.number:,} {self.unit}".rstrip())
        return f"| {self.what} | {value} | {self.why} | {self.past} |\n"


def limits() -> list[Limit]:
    text = flametap("--help", "limits").expect(0).stdout
    if rest := ROW.sub("", text):
        raise AssertionError(f"this is no limit: {rest}")
    return [Limit(int(match[1]), match[2], match[3], match[4], match[5], match[6])
            for match in ROW.finditer(text)]


def current_page() -> str:
    before, rest = PAGE.read_text().split(HEAD)
    after = re.sub(r"\A(\|.*\n)*", "", rest)
    return before + HEAD + "".join(limit.row() for limit in limits()) + after


if __name__ == "__main__":
    PAGE.write_text(current_page())
