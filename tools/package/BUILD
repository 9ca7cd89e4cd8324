exports_files(["exports.map"])

filegroup(
    name = "files",
    srcs = [
        "copy_files.sh",
        "tilepool.pc.in",
        "//:libtilepool.so.0",
        "//:static/libtilepool.a",
        "//include:tilepool.h",
        "//tools/cli:tilepool",
    ],
    visibility = ["//tests/install:__pkg__"],
)
