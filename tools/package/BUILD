load("//tools/bazel:archive.bzl", "tp_archive")

exports_files(["exports.map"])

tp_archive(
    name = "archive",
    out = "libtilepool.a",
    library = "//:tilepool",
    visibility = ["//:__pkg__"],
)
