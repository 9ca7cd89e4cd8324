"""One static archive of a library and all that it depends on."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

# The objects become one, whose hidden symbols can then be made local: a program that links the
# archive sees the same names as one that links the shared library.
_COMMAND = """
set -e
ld=$1 objcopy=$2 ar=$3 merged=$4 archive=$5
shift 5
"$ld" -r -o "$merged" "$@"
"$objcopy" --localize-hidden "$merged"
"$ar" rcsD "$archive" "$merged"
"""

def _objects(library):
    return [
        object
        for linker_input in library[CcInfo].linking_context.linker_inputs.to_list()
        for part in linker_input.libraries
        for object in part.pic_objects or part.objects
    ]

def _archive(ctx):
    toolchain = find_cc_toolchain(ctx)
    objects = _objects(ctx.attr.library)
    merged = ctx.actions.declare_file(ctx.label.name + "/tilepool.o")
    tools = [toolchain.ld_executable, toolchain.objcopy_executable, toolchain.ar_executable]
    ctx.actions.run_shell(
        command = _COMMAND,
        arguments = tools + [file.path for file in [merged, ctx.outputs.out] + objects],
        inputs = depset(objects, transitive = [toolchain.all_files]),
        outputs = [merged, ctx.outputs.out],
        mnemonic = "MergeArchive",
    )
    return DefaultInfo(runfiles = ctx.runfiles([ctx.outputs.out]))

tp_archive = rule(
    implementation = _archive,
    attrs = {
        "library": attr.label(mandatory = True, providers = [CcInfo]),
        "out": attr.output(mandatory = True),
        "_cc_toolchain": attr.label(default = "@rules_cc//cc:current_cc_toolchain"),
    },
    toolchains = use_cc_toolchain(),
)
