[config_setting(
    name = mode,
    values = {"compilation_mode": mode},
    visibility = ["//:__subpackages__"],
) for mode in [
    "dbg",
    "fastbuild",
]]

config_setting(
    name = "tsan",
    define_values = {"tsan": "true"},
    visibility = ["//visibility:public"],
)
