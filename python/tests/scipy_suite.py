"""Usage: python scipy_suite.py REPORT.json [PYTEST_ARGUMENT...]

Runs SciPy's own installed tests of filters and morphology, with tilepool.ndimage's functions in
place of its own. Each call is also made to SciPy's, so that the cause of a failure is known.
The report gives each test's outcome. The run fails for any cause that docs/images.md does not name.
"""

import copy
import functools
import inspect
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
from plain_filters import wrapped_error
from scipy._lib._array_api import xp_capabilities_table

import tilepool
from tilepool import ndimage

NAMES = [name for name in ndimage.__all__ if name != "generate_binary_structure"]
UNEXPLAINED = "unexplained"
MENTION = re.compile("|".join([*NAMES, r"getattr\(ndimage"]))
LINEAR = "uniform", "gaussian", "correlate", "convolve"


def cause_of_difference(function, call, exact, ours):
    """Makes two copies of the call to SciPy's function. Gives None if the results are equal."""
    largest = np.abs(np.asarray(call.arguments["input"], float)).max(initial=1)
    theirs = function(*call.args, **call.kwargs)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return UNEXPLAINED
    if np.array_equal(ours, theirs, equal_nan=True):
        return None
    if not function.__name__.startswith(LINEAR):
        return UNEXPLAINED
    if ours.dtype.kind == "f":
        is_close = np.abs(ours - theirs).max() <= 8 * np.finfo(ours.dtype).eps * largest
        return "floats differ by rounding" if is_close else UNEXPLAINED
    exact.arguments["output"] = float
    error = wrapped_error(ours, function(*exact.args, **exact.kwargs))
    return "integers are rounded once" if error <= 0.5 + 1e-6 * largest else UNEXPLAINED


class Suite:
    def __init__(self):
        self.outcomes, self.causes = {}, set()

    def stand_in(self, name):
        ours, theirs = getattr(ndimage, name), getattr(scipy.ndimage, name)
        signature = inspect.signature(theirs)

        @functools.wraps(ours)
        def function(*arguments, **keywords):
            self.causes.add(None)
            copies = [copy.deepcopy((arguments, keywords)) for _ in range(2)]
            result = ours(*arguments, **keywords)
            with warnings.catch_warnings(action="ignore"):
                calls = [signature.bind(*listed, **named) for listed, named in copies]
                self.causes.add(cause_of_difference(theirs, *calls, result))
            return result

        xp_capabilities_table[function] = xp_capabilities_table[theirs]
        return function

    def pytest_pycollect_makeitem(self, name, obj):
        """Leaves out the tests whose code, with its decorators, cannot name one of ours."""
        is_test = name.startswith("test") and inspect.isfunction(obj)
        return [] if is_test and not MENTION.search(inspect.getsource(obj)) else None

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem):
        """A test counts if it calls one of ours. Only an unexplained failure is left to pytest."""
        self.causes, failure = set(), None
        try:
            yield
        except (Exception, pytest.fail.Exception) as error:
            failure = error
        outcome = self.outcome(failure)
        if self.causes:
            self.outcomes[pyfuncitem.nodeid] = outcome
        if outcome == UNEXPLAINED:
            raise failure or AssertionError("a result differs from SciPy's")
        return True

    def outcome(self, failure):
        causes = sorted(self.causes - {None})
        if UNEXPLAINED in causes:
            return UNEXPLAINED
        if failure is None:
            return "passed"
        if isinstance(failure, tilepool.UnsupportedError):
            found = re.search("complex|structure must be flat", str(failure))
            return f"refused: {found[0]}" if found else UNEXPLAINED
        return causes[-1] if causes and isinstance(failure, AssertionError) else UNEXPLAINED


if __name__ == "__main__":
    suite = Suite()
    for name in NAMES:
        setattr(scipy.ndimage, name, suite.stand_in(name))
    tests = Path(scipy.ndimage.__file__).with_name("tests")
    files = [str(tests / f"test_{each}.py") for each in ("filters", "morphology")]
    options = [
        "-qq",
        "-s",
        "--tb=short",
        "--assert=plain",
        "-c",
        "/dev/null",
        "-p",
        "no:cacheprovider",
    ]
    status = pytest.main([*options, *files, *sys.argv[2:]], [suite])
    Path(sys.argv[1]).write_text(json.dumps(suite.outcomes))
    sys.exit(status)
