load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

exports_files(["bias_relu.c"])

cc_binary(
    name = "bias_relu",
    srcs = ["bias_relu.c"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:tilepool"],
)

# Each example checks its own results.
[cc_test(
    name = source[:-len(".c")] + "_test",
    size = "small",
    srcs = [source],
    deps = ["//:tilepool"],
) for source in glob(
    ["*.c"],
    exclude = ["openmp.c"],
)]

cc_test(
    name = "openmp_test",
    size = "small",
    srcs = ["openmp.c"],
    copts = ["-fopenmp"],
    # So that the executor is called on a machine with one core too.
    env = {"OMP_NUM_THREADS": "3"},
    linkopts = ["-fopenmp"],
    deps = ["//:tilepool"],
)
