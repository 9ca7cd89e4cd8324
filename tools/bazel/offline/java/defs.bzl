"""Stands in for rules_java with Bazel's native rules."""

def java_import(**attributes):
    native.java_import(**attributes)

def java_runtime(**attributes):
    native.java_runtime(**attributes)

def java_toolchain(**attributes):
    native.java_toolchain(**attributes)
