"""The manual's links."""

import re
import unittest

from harness import ROOT
from manual import pages


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def dead_links(root):
    """Those that lead to no file, or to no heading in it."""
    for page in pages(root):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page.relative_to(root)}: {path}#{anchor}"


class LinksTest(unittest.TestCase):
    def test_none_is_dead(self):
        self.assertEqual(list(dead_links(ROOT)), [])

    def test_the_readme_lists_every_page(self):
        for page in ROOT.glob("docs/*.md"):
            self.assertIn(f"](docs/{page.name})", (ROOT / "README.md").read_text()
                          .partition("## Manual")[2])
