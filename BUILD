load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(["docs/command.md"])

filegroup(
    name = "manual",
    srcs = [
        "CHANGELOG.md",
        "README.md",
        "//tools/benchmark:README.md",
    ] + glob(["docs/*.md"]),
)

# The library, for Bazel's users. A room that is listed here must be visible to //:__pkg__.
cc_library(
    name = "tilepool",
    linkstatic = True,
    deps = [
        "//include:header",
        "//src/plan",
    ],
)

# The number in the name is the ABI's version.
cc_binary(
    name = "libtilepool.so.0",
    additional_linker_inputs = ["//tools/package:exports.map"],
    linkopts = [
        "-Wl,-soname,libtilepool.so.0",
        "-Wl,--version-script=$(location //tools/package:exports.map)",
    ],
    linkshared = True,
    deps = [":tilepool"],
)

# Its rule needs a recent rules_cc, which a user of the targets above may lack.
alias(
    name = "archive",
    actual = "//tools/package:archive",
)
