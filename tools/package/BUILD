load("//tools/bazel:archive.bzl", "tp_archive")

exports_files(["exports.map"])

tp_archive(
    name = "archive",
    out = "libtilepool.a",
    library = "//:tilepool",
    visibility = ["//:__pkg__"],
)

filegroup(
    name = "files",
    srcs = [
        "copy_files.sh",
        "libtilepool.a",
        "tilepool.pc.in",
        "tilepoolConfig.cmake.in",
        "tilepoolConfigVersion.cmake.in",
        "//:libtilepool.so.0",
        "//include:tilepool.h",
        "//tools/cli:tilepool",
    ],
    visibility = ["//tests/install:__pkg__"],
)
