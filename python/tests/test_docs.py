"""The Python samples of the manual. The blocks of a page run in order, as one program."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = {
    page.name: re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.M | re.S)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PAGES = [name for name, blocks in SAMPLES.items() if blocks]


def test_the_samples_are_found():
    assert set(PAGES) >= {"README.md", "python.md", "pytorch.md", "onnx.md"}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs(page, tmp_path):
    program = tmp_path / "sample.py"
    program.write_text("\n".join(SAMPLES[page]))
    subprocess.run([sys.executable, program], cwd=tmp_path, check=True)
