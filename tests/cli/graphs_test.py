#!/usr/bin/python3 -B
"""The named graphs, and explanations as pictures."""

import json
import re
import subprocess
import unittest
from pathlib import Path

from command import CommandTest, sample

# The inputs and outputs of each graph.
PORTS = {
    "stem": (3, 1),
    "stem_train": (4, 2),
    "sppf": (1, 1),
    "spp": (1, 1),
    "poolformer": (1, 1),
    "centernet": (1, 1),
    "cbam": (1, 2),
    "psp": (1, 4),
    "pyramid": (1, 3),
    "ssim": (2, 1),
    "int8_branch": (4, 1),
    "blocked_to_plain": (1, 1),
    "ssim_k7": (2, 1),
    "ssim_k11": (2, 1),
    "arithmetic": (2, 1),
    "keypoints": (1, 1),
    "skeleton": (1, 1),
}


class Graphs(CommandTest):
    def text(self, line):
        return self.succeed(line).decode()

    def draw(self, flags):
        """Has Graphviz lay the picture out. Returns its stages, inputs and outputs."""
        source = self.succeed(f"explain --format graphviz {flags}")
        done = subprocess.run(["dot", "-Tjson0"], input=source, capture_output=True, timeout=120)
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        picture = json.loads(done.stdout)
        stages = [item for item in picture["objects"] if "nodes" in item]
        nodes = [item for item in picture["objects"] if "nodes" not in item]
        # Graphviz invents a node, with no label of its own, for an edge to one never declared.
        self.assertEqual([node["name"] for node in nodes if node["label"] == r"\N"], [])
        read = {edge["tail"] for edge in picture["edges"]}
        written = {edge["head"] for edge in picture["edges"]}
        inputs = [n for n in nodes if n["label"].startswith("input") and n["_gvid"] in read]
        outputs = [n for n in nodes if n["label"].startswith("output") and n["_gvid"] in written]
        return stages, inputs, outputs

    def test_the_help_and_the_manual_list_the_graphs(self):
        listed = self.text("--help").split("\nGraphs")[1]
        self.assertEqual(re.findall(r"(?m)^  (\w+) ", listed), list(PORTS))
        manual = Path("docs/command.md").read_text().split("## Named graphs")[1].split("\n## ")[0]
        self.assertEqual(re.findall(r"(?m)^\| `(\w+)`", manual), list(PORTS))

    def test_every_picture_joins_the_inputs_and_outputs(self):
        for name, ports in PORTS.items():
            for layout in ("ncsp", "nspc"):
                for fusion in ("", "--no-fusion"):
                    with self.subTest(name=name, layout=layout, fusion=fusion):
                        _, inputs, outputs = self.draw(f"--graph {name} --layout {layout} {fusion}")
                        self.assertEqual((len(inputs), len(outputs)), ports)
                        for output in outputs:
                            self.assertIn(layout, output["label"])

    def test_text_is_the_default_and_shows_the_names(self):
        text = self.text("explain --graph sppf")
        self.assertEqual(text, self.text("explain --graph sppf --format text"))
        self.assertNotIn("digraph", text)
        for name in ("once", "twice", "thrice"):
            self.assertIn(name, text)

    def test_plan_flags_reach_a_named_graph(self):
        self.assertEqual(len(self.draw("--graph stem")[0]), 1)
        self.assertEqual(len(self.draw("--graph stem --no-fusion")[0]), 4)
        self.assertIn("blocked8", self.text("explain --graph stem --policy blocked8"))
        self.assertIn("portable", self.text("explain --graph stem --isa portable"))

    def test_programs_are_added_to_the_text(self):
        text = self.text("explain --graph ssim")
        listing = self.text("explain --graph ssim --format programs")
        programs = re.compile(r"\n    program \d+: .*(?:\n      .*)+")
        found = programs.findall(listing)
        self.assertEqual(len(found), sum(map(int, re.findall(r"(\d+) row programs?,", text))))
        self.assertTrue(found and all("store" in program for program in found))
        self.assertEqual(programs.sub("", listing), text)

    def test_a_pool_from_flags_has_a_picture(self):
        self.save("x.npy", sample(1, 2, 9, 9))
        for source in ("x.npy", "--dims 1x2x9x9"):
            stages, inputs, outputs = self.draw(f"--kernel 3 --post add:1 {source}")
            self.assertEqual((len(stages), len(inputs), len(outputs)), (1, 2, 1))

    def test_refusals(self):
        for line, cause in {
            "explain --graph resnet": "not one of " + ", ".join(PORTS),
            "explain --graph": "--graph needs a value",
            "explain --graph stem --format svg": "text, graphviz, programs",
            "explain --graph stem --layout blocked16": "ncsp or nspc",
            "explain --graph stem --dims 1x1x4": "--dims does not apply to --graph",
            "explain --graph stem --kernel 3": "--kernel does not apply to --graph",
            "explain --graph stem --post relu": "--post does not apply to --graph",
            "explain --graph stem y.npy": "not both",
            "run --graph stem": "--graph does not apply to run",
            "run --kernel 2 --dims 1x1x4 --format graphviz": "--format does not apply to run",
            "info --graph stem": "--graph does not apply to info",
            "info --layout nspc": "--layout does not apply to info",
        }.items():
            with self.subTest(line):
                self.refuse(line, cause, status=2)


if __name__ == "__main__":
    unittest.main()
