"""Families of work on which a library that is tuned for a few shapes falls off a cliff."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cells
from cells import Cell

RIVALS = ("onednn", "pytorch")
STEM = "max 1x64x112x112 3x3 2x2 1x1"
BRANCH = "avg_exclude 1x64x56x56 3x3 1x1 1x1"
LARGE_LAYERS = [
    ("max 48x64x112x112 3x3 2x2 1x1", "ncsp", "fwd"),
    ("max 48x64x112x112 3x3 2x2 1x1", "nspc", "fwd"),
    ("avg_include 48x64x112x112 2x2 2x2 0x0", "ncsp", "fwd"),
    ("avg_include 48x64x112x112 2x2 2x2 0x0", "nspc", "fwd"),
    ("max 48x64x112x112 3x3 2x2 1x1", "nspc", "bwd"),
]
NARROW_TYPES = ["bf16", "f16", "f8_e4m3", "f8_e5m2", "s8", "u8"]


def layer(shape: str, *sides: str, **changes: Any) -> Cell:
    own = replace(cells.parse_shape(shape), **changes)
    cell = cells.layer_cell(f"'{shape}'", own)
    unusual = (word for word in (own.form, own.data) if word not in ("plain", "clean"))
    return replace(cell, name=" ".join([cell.name, *unusual]), sides=sides)


def graph(name: str, size: int, *sides: str) -> Cell:
    return replace(cells.graph_cell(f"{name}:{size}", "ncsp"), sides=sides)


def over(cell: Cell, twin: Cell) -> Cell:
    return replace(cell, twin=twin, sides=("twin",))


def against_peers() -> Iterator[tuple[str, Cell]]:
    for layout in "ncsp", "blocked8":
        shape = "avg_exclude 8x192x17x17 5x5 3x3 0x0"
        yield "backward_strides", layer(shape, *RIVALS, direction="bwd", layout=layout)
    shape = "avg_include 8x64x4000 7 1 3"
    yield "backward_1d", layer(shape, *RIVALS, direction="bwd", layout="blocked8")
    yield "backward_small_planes", layer("max 8x832x7x7 3x3 1x1 1x1", *RIVALS, direction="bwd")
    yield "other_windows", layer("avg_include 8x64x56x56 4x4 4x4 0x0", *RIVALS, layout="blocked8")
    yield "other_windows", layer(shape, *RIVALS)
    for layout in "nspc", "blocked8":
        yield "small_windows", layer(STEM, *RIVALS, layout=layout)
    for dims, layout in ("1x1x2048x2048", "ncsp"), ("1x64x360x480", "nspc"):
        shape = f"max {dims} 2x2 2x2 0x0"
        yield "unpool", layer(shape, "pytorch", direction="bwd", layout=layout, form="unpool")
    yield "backward_wide", layer("avg_include 1x1x30000 1025 1 0", "pytorch", direction="bwd")
    yield "backward_frames", layer("avg_include 8x1x160000 400 160 0", *RIVALS, direction="bwd")
    yield "batch_sum", graph("batch_sum", 500_000, "pytorch")
    for shape in "avg_include 262144x1x2x2 2x2 2x2 0x0", "max 262144x1x2x2 2x2 2x2 0x0":
        yield "tiny_images", layer(shape, *RIVALS, direction="bwd")
    yield "tiny_images", layer("max 131072x1x8 8 1 0", *RIVALS, direction="bwd")


def against_the_floor() -> Iterator[tuple[str, Cell]]:
    for kernel in 3, 5, 7, 11, 15:
        window = f"{kernel}x{kernel} 1x1 {kernel // 2}x{kernel // 2}"
        yield "byte_plane", layer(f"max 1x1x2048x2048 {window}", "floor", type="u8")
    yield "byte_rgb", layer("max 1x3x1080x1920 3x3 1x1 1x1", "floor", type="u8", layout="nspc")
    yield "short_last_axis", layer("max 1x1x1024x1024x3 3x3x1 1x1x1 1x1x0", "floor")
    yield "global_pool", graph("global_average", 4096, "floor")


def against_twins() -> Iterator[tuple[str, Cell]]:
    usual: dict[str, str]
    for layout in "ncsp", "nspc":
        for shape, direction, data in [
            (STEM, "fwd", "nans"),
            (STEM, "train", "nans"),
            (STEM, "train", "edge"),
            (BRANCH, "fwd", "nans"),
            (BRANCH, "fwd", "infinities"),
        ]:
            usual = dict(layout=layout, direction=direction)
            yield "special_values", over(layer(shape, data=data, **usual), layer(shape, **usual))
        flat = layer(STEM, layout=layout, direction="train", form="flat")
        yield "flat_indices", over(flat, layer(STEM, layout=layout))
    shape, usual = "max 1x20x112x112 3x3 2x2 1x1", dict(layout="blocked16")
    yield "special_values", over(layer(shape, data="spare_nans", **usual), layer(shape, **usual))
    yield "fused_global", over(graph("relu_global_average", 4096), graph("global_average", 4096))
    yield from (("ten_times", over(large, small)) for large, small in ten_times())
    for type_ in NARROW_TYPES:
        for shape, layout, direction in LARGE_LAYERS:
            usual = dict(layout=layout, direction=direction)
            if direction == "fwd" or "8" not in type_:
                narrow = layer(shape, type=type_, **usual)
                yield f"narrow_{type_}", over(narrow, layer(shape, **usual))


def ten_times() -> Iterator[tuple[Cell, Cell]]:
    """The length with its window, the length, the window, the batch, the slices and the outputs.
    Both of a pair fit the last cache, since leaving it would cost more than the size does."""
    yield graph("wide_average", 1_000_000), graph("wide_average", 100_000)
    yield layer("max 1x1x50000 5000 1 0"), layer("max 1x1x5000 500 1 0")
    yield graph("adaptive_average", 4_000_000), graph("adaptive_average", 400_000)
    for direction in "fwd", "bwd":
        wide, narrow = (f"avg_include 1x8x10000 {kernel} 1 0" for kernel in (1010, 101))
        yield layer(wide, direction=direction), layer(narrow, direction=direction)
    yield layer("max 100000x1x4x4 2x2 2x2 0x0"), layer("max 10000x1x4x4 2x2 2x2 0x0")
    yield graph("slices_gradient", 200), graph("slices_gradient", 20)
    many, few = (f"max {images}x1x4x4 2x2 2x2 0x0" for images in (10000, 1000))
    yield layer(many, form="each_image"), layer(few, form="each_image")


def all_cells() -> Iterator[Cell]:
    for family, cell in [*against_peers(), *against_the_floor(), *against_twins()]:
        yield replace(cell, name=f"{family}: {cell.name}", traits={**cell.traits, "cliff": family})
