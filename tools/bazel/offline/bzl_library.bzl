"""Stands in for bazel_skylib."""

def bzl_library(name, **_attributes):
    native.filegroup(name = name)
