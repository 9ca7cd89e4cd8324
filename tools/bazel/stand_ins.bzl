"""Lets Bazel build with no network, here or in a workspace that depends on tilepool."""

# Bazel's built-in workspace would download these.
_RULE_SETS = [
    "bazel_skylib",
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
    "rules_shell",
]

def _stand_in(context):
    directory = context.path(Label("//tools/bazel:BUILD")).dirname.get_child("offline")
    for entry in directory.readdir():
        context.symlink(entry, entry.basename)

_stand_in_repository = repository_rule(_stand_in, local = True)

# buildifier: disable=unnamed-macro
def stand_in_for_rule_sets():
    """Declares each rule set as tools/bazel/offline, which forwards to Bazel's native rules."""
    for name in _RULE_SETS:
        _stand_in_repository(name = name)
