"""Stands in for rules_cc with Bazel's own symbol."""

load(":builtins.bzl", "builtins")

cc_common = builtins.cc_common
