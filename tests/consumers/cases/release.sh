#!/bin/bash
# The examples of 0.1.0 and the samples of its manual run unchanged, the C ones with its header.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tools/lib/python.sh"

release=652efdc
need_build_packages git
git -C "$root" archive "$release" README.md docs examples include tests/docs tests/install \
    python/tests/test_docs.py | tar -x
build //:libtilepool.so.0
cp "$root/bazel-bin/libtilepool.so.0" .

# Each example checks its own results. Three threads make OpenMP's call its executor.
for source in examples/*.c; do
    cc -fopenmp -Iinclude "$source" libtilepool.so.0 -lm \
        -Wl,-rpath,"$PWD" -o "${source%.c}"
    OMP_NUM_THREADS=3 "${source%.c}"
done
tests/install/example_test.sh examples/bias_relu

# The release's own tests of its manual compare what the C samples print, and run the Python ones.
use_checkout_package
"${python:?}" tests/docs/manual_test.py Manual.test_c_samples_print_what_their_comments_say
"$python" -m pytest -p no:cacheprovider python/tests/test_docs.py
