"""A mock of rules_cc and rules_shell, for analysis alone. Its rules take their attributes, and build nothing."""

# buildifier: disable=provider-params
CcInfo = provider()

cc_common = struct(create_cc_toolchain_config_info = lambda **_attributes: [])

def find_cc_toolchain(_ctx):
    return struct(ld_executable = "", objcopy_executable = "", ar_executable = "", all_files = depset())

def use_cc_toolchain():
    return []

def _anything(**fields):
    return struct(**fields)

feature = _anything
flag_group = _anything
flag_set = _anything
tool_path = _anything

_LABEL_LISTS = ["additional_linker_inputs", "data", "hdrs", "srcs", "textual_hdrs"]
_ATTRIBUTES = (
    {name: attr.label_list(allow_files = True) for name in _LABEL_LISTS} |
    {name: attr.string_list() for name in ["copts", "defines", "includes", "linkopts", "local_defines"]} |
    {name: attr.bool() for name in ["alwayslink", "linkshared", "linkstatic"]} |
    {"deps": attr.label_list(providers = [CcInfo]), "env": attr.string_dict()}
)

def _library(_ctx):
    return [CcInfo(linking_context = struct(linker_inputs = depset()))]

def _program(ctx):
    program = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(program, "exit 1")
    return [DefaultInfo(executable = program)]

cc_library = rule(_library, attrs = _ATTRIBUTES)
cc_binary = rule(_program, attrs = _ATTRIBUTES, executable = True)
cc_test = rule(_program, attrs = _ATTRIBUTES, test = True)
sh_binary = rule(_program, attrs = _ATTRIBUTES, executable = True)
sh_test = rule(_program, attrs = _ATTRIBUTES, test = True)

def cc_toolchain(name, toolchain_config, **_files):
    native.filegroup(name = name, srcs = [toolchain_config])
