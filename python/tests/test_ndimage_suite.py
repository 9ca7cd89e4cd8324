"""SciPy's own tests, which scipy_suite.py runs against tilepool.ndimage."""

import collections
import json
import re
import subprocess
import sys
from pathlib import Path

import scipy

HERE = Path(__file__).parent


def test_scipys_tests_pass_or_fail_as_the_manual_says(tmp_path):
    report = tmp_path / "report.json"
    subprocess.run([sys.executable, HERE / "scipy_suite.py", report], cwd=tmp_path, check=True)
    counts = collections.Counter(json.loads(report.read_text()).values())
    print(f"SciPy {scipy.__version__}: {dict(counts)}")
    manual = (HERE.parents[1] / "docs/images.md").read_text()
    listed = re.findall(r"^\| ([\d,]+) \| (.+?) \|$", manual, re.M)
    listed = {outcome.lower(): int(count.replace(",", "")) for count, outcome in listed}
    assert counts.keys() == listed.keys()
    if f"SciPy {scipy.__version__}" in manual:
        assert counts == listed
