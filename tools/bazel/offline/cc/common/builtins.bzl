"""Bazel's own symbols under other names, since a file cannot export a name that it shadows."""

builtins = struct(cc_common = cc_common, CcInfo = CcInfo)
