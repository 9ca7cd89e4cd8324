#!/bin/bash
# Usage: exports_test.sh HEADER SHARED_LIBRARY ARCHIVE
# Both libraries define the header's functions and nothing else, and need no C++ runtime.
set -euo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR

defined_by() {
    nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort
}

declared=$(sed -n 's/^TP_API .*[ *]\(tp_[a-z_]*\)(.*/\1/p' "$1" | sort)
grep -qx tp_run <<<"$declared"
diff <(echo "$declared") <(defined_by --dynamic "$2")
diff <(echo "$declared") <(defined_by "$3")
[[ $(readelf --dynamic "$2") != *libstdc++* ]]
