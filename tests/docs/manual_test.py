#!/usr/bin/python3
"""The manual against the product: its C samples, its list of calls and its links."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def c_sample(page):
    """The blocks of a page are one program."""
    return "".join(re.findall(r"^```c\n(.*?)^```$", page.read_text(), re.M | re.S))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Manual(unittest.TestCase):
    def test_c_samples_print_what_their_comments_say(self):
        samples = {page.name: c_sample(page) for page in PAGES if c_sample(page)}
        self.assertGreaterEqual(set(samples), {"README.md", "tutorial.md", "api.md", "numa.md"})
        flags = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iinclude"]
        for name, sample in samples.items():
            with self.subTest(name), tempfile.TemporaryDirectory() as scratch:
                program = f"{scratch}/sample"
                link = ["libtilepool.so.0", f"-Wl,-rpath,{Path.cwd()}", "-o", program]
                command = ["cc", *flags, "-xc", "-", "-xnone", *link]
                subprocess.run(command, input=sample, text=True, check=True)
                printed = subprocess.check_output(program, text=True).splitlines()
                self.assertEqual(printed, re.findall(r"/\* prints: (.*) \*/", sample))

    def test_the_api_page_lists_every_call(self):
        header = Path("include/tilepool.h").read_text()
        declared = set(re.findall(r"^TP_API .*?\b(tp_\w+)\(", header, re.M))
        self.assertEqual(set(re.findall(r"`(tp_\w+)`", Path("docs/api.md").read_text())), declared)

    def test_the_readme_links_to_every_page(self):
        linked = set(re.findall(r"\]\((docs/[\w-]+\.md)\)", PAGES[0].read_text()))
        self.assertEqual(linked, set(map(str, PAGES[1:])))

    def test_links_between_pages_lead_somewhere(self):
        for page in PAGES:
            for target, anchor in re.findall(
                r"\]\(([\w/.-]+\.md|(?=#))#?([\w-]*)\)", page.read_text()
            ):
                with self.subTest(page=page.name, link=f"{target}#{anchor}"):
                    found = anchors(page.parent / target if target else page)
                    self.assertIn(anchor, found | {""})


if __name__ == "__main__":
    unittest.main()
