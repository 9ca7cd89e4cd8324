#!/bin/bash
# Usage: example_test.sh PROGRAM, a build of examples/bias_relu.c.
set -euo pipefail

# The maxima are 5 7 13 15 and 21 23 29 31; the biases -6 and -25, then -6 and 100.
expected='run: 0 1 7 9 0 0 4 6
launch: 0 1 7 9 121 123 129 131'
printed=$("$1")
diff <(echo "$expected") <(echo "$printed")
