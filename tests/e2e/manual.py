"""The manual's pages, and the blocks of code in them."""

import re
from pathlib import Path

from harness import ROOT


def pages(root: Path = ROOT) -> list[Path]:
    return [root / "README.md", *root.glob("docs/*.md"), *root.glob("sdk/*/README.md")]


def fenced(page: Path) -> list[tuple[str, str]]:
    """The language and the text of each block."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())


def blocks(page: str, language: str) -> list[str]:
    found = [text for its, text in fenced(ROOT / page) if its == language]
    assert found, f"{page} has no block of {language}"
    return found
