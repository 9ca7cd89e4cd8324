"""Stands in for rules_shell with Bazel's native rules."""

def sh_test(**attributes):
    native.sh_test(**attributes)
