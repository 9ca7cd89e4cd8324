load("@rules_shell//shell:sh_test.bzl", "sh_test")

# Each file runs under the interpreter that its first line names, which has Debian's NumPy.
[sh_test(
    name = source[:-len(".py")],
    size = "medium",
    srcs = [source],
    data = [
        "command.py",
        "expected.py",
        "//:docs/command.md",
        "//tools/cli:tilepool",
    ],
) for source in glob(["*_test.py"])]
