load("@rules_cc//cc:defs.bzl", "cc_library")

# What the library, the command and the Python package all know of the header's types and ops.
cc_library(
    name = "tables",
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = ["//include:header"],
)

filegroup(
    name = "sources",
    srcs = glob(["*.h"]),
    visibility = ["//tests:__subpackages__"],
)
