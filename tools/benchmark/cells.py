"""What is timed. A cell is one piece of work, which every side does on the same data."""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

# The timer takes these values of the C enums.
KINDS = dict(max=0, avg_include=1, avg_exclude=2)
DIRECTIONS = dict(fwd=0, train=1, bwd=2)
TYPES = dict(f32=1, bf16=2, f16=3, f8_e4m3=4, f8_e5m2=5, s32=6, s8=7, u8=8)
LAYOUTS = dict(ncsp=1, nspc=2, blocked8=3, blocked16=4)
FORMS = dict(plain=0, flat=1, unpool=2, each_image=3)
DATA = dict(clean=0, nans=1, infinities=2, edge=3, spare_nans=4)
COMPILING = dict(uncached=1, cached=2)

SSIM_C1, SSIM_C2 = 1e-4, 9e-4  # as in tools/graphs

LAYERS = {
    "resnet_stem_b1": "max 1x64x112x112 3x3 2x2 1x1",
    "resnet_stem_b32": "max 32x64x112x112 3x3 2x2 1x1",
    "vgg_pool1": "max 1x64x224x224 2x2 2x2 0x0",
    "vgg_pool4": "max 8x512x28x28 2x2 2x2 0x0",
    "alexnet_pool1": "max 16x96x55x55 3x3 2x2 0x0",
    "googlenet_branch": "max 1x480x14x14 3x3 1x1 1x1",
    "inception_branch": "avg_exclude 8x288x35x35 3x3 1x1 1x1",
    "densenet_transition": "avg_include 8x128x56x56 2x2 2x2 0x0",
    "resnet_head": "avg_include 32x2048x7x7 7x7 1x1 0x0",
    "squeeze_excite": "avg_include 1x96x56x56 56x56 1x1 0x0",
    "yolo_sppf": "max 1x256x20x20 5x5 1x1 2x2",
    "yolo_spp13": "max 1x512x19x19 13x13 1x1 6x6",
    "centernet_peaks": "max 1x80x128x128 3x3 1x1 1x1",
    "superpoint_nms": "max 1x1x480x640 9x9 1x1 4x4",
    "rgb_downscale": "avg_include 4x3x720x1280 2x2 2x2 0x0",
    "unet3d_pool1": "max 1x64x64x64x64 2x2x2 2x2x2 0x0x0",
    "i3d_pool1": "max 1x64x16x112x112 1x3x3 2x2x2 0x1x1",
    "audio_pool": "max 8x128x8000 4 4 0",
    "series_moving_avg": "avg_include 32x512x120 25 1 0",
    "dilated_max": "max 1x64x56x56 3x3 1x1 0x0 2x2",
}

# These graphs keep a mean of their own, which compares across versions as the list grows.
CORE_GRAPHS = ["stem", "stem_train", "sppf", "spp", "poolformer", "centernet", "cbam", "psp"]
CORE_GRAPHS += ["pyramid", "ssim", "int8_branch", "blocked_to_plain"]

BARE_POOLS = {  # of the graphs that are built around one pool
    "stem": "max 32x64x112x112 3x3 2x2 1x1",
    "poolformer": "avg_exclude 8x64x56x56 3x3 1x1 1x1",
    "keypoints": "max 1x1x768x1024 9x9 1x1 4x4",
}


@dataclass(frozen=True)
class Layer:
    kind: str
    dims: list[int]
    kernel: list[int]
    stride: list[int]
    pad: list[int]
    end_pad: list[int]
    dilation: list[int]
    type: str = "f32"
    layout: str = "ncsp"
    direction: str = "fwd"
    bias: bool = False  # for each channel, after the pool
    relu: bool = False  # after that
    form: str = "plain"
    data: str = "clean"

    def command(self, compiling: int = 0) -> str:
        enums = LAYOUTS[self.layout], TYPES[self.type], DIRECTIONS[self.direction], KINDS[self.kind]
        window = self.kernel + self.stride + self.pad + self.end_pad + self.dilation
        numbers = [compiling, *enums, len(self.dims), *self.dims, *window, self.bias, self.relu]
        numbers += FORMS[self.form], DATA[self.data]
        return " ".join(["layer", *(f"{number:d}" for number in numbers)])

    def makes_sense(self) -> bool:
        """Only max has indices, and the 8-bit types have no gradient."""
        if self.direction == "train":
            return self.kind == "max"
        return self.direction == "fwd" or "8" not in self.type


@dataclass(frozen=True)
class Cell:
    name: str
    command: str  # for the timer
    traits: dict[str, str] = field(default_factory=dict)  # by which a report groups cells
    layer: Layer | None = None
    graph: str = ""  # the name of a graph that is run
    twin: "Cell | None" = None  # easier work, which tilepool does as the side `twin`
    sides: tuple[str, ...] | None = None  # the only ones, besides the release, that it takes


def parse_shape(text: str) -> Layer:
    found = re.fullmatch(r"(\w+) (\S+) (\S+) (\S+) ([^\s:]+)(?::(\S+))?(?: (\S+))?", text)
    if not found or found[1] not in KINDS:
        raise ValueError(f"expected {'|'.join(KINDS)} DIMS KERNEL STRIDE PAD[:END_PAD] [DILATION]")
    words = [*found.groups()[1:5], found[6] or found[5], found[7] or re.sub(r"\d+", "1", found[3])]
    dims, *window = ([int(number) for number in word.split("x")] for word in words)
    if not 3 <= len(dims) <= 5 or any(len(values) != len(dims) - 2 for values in window):
        raise ValueError("dims need 3 to 5 numbers, and the others one for each spatial axis")
    # The libraries disagree by default about a window with no real tap, so none may have one.
    for size, kernel, stride, pad, end_pad, dilation in zip(dims[2:], *window, strict=True):
        span = (kernel - 1) * dilation + 1
        is_positive = min(*dims, kernel, stride, dilation, pad + 1, end_pad + 1) > 0
        fits = max(pad, end_pad) < span <= size + pad + end_pad and size >= dilation
        if not (is_positive and fits):
            raise ValueError("each window must fit the padded input, and have a real tap")
    return Layer(found[1], dims, window[0], window[1], window[2], window[3], window[4])


def layer_cell(name: str, layer: Layer) -> Cell:
    is_core = layer.dims[1] >= 16 and max(layer.dilation) == 1
    plane = math.prod(layer.dims[2:]) ** (1 / max(len(layer.kernel), 2))  # a line as a square
    traits = {
        "type": layer.type,
        "direction": layer.direction,
        "layout": layer.layout,
        "kind": layer.kind,
        "rank": f"{len(layer.kernel)}D",
        "window": f"k{layer.kernel[-1]}",
        "stride": f"s{layer.stride[-1]}",
        "plane": "under 16" if plane < 15.5 else "under 64" if plane < 63.5 else "64 and over",
        "batch": "small" if math.prod(layer.dims) <= 1 << 22 else "large",
        "channels": f"c{layer.dims[1]}",
        "core": "core" if is_core else "other",
    }
    label = f"{name} {layer.type} {layer.direction} {layer.layout}"
    return Cell(label, layer.command(), traits, layer)


def graph_cell(name: str, layout: str) -> Cell:
    traits = {"layout": layout, "core": "core" if name in CORE_GRAPHS else "other"}
    return Cell(f"{name} {layout}", f"graph 0 {LAYOUTS[layout]} {name}", traits, graph=name)


def compile_cells(layers: dict[str, str], graphs: list[str]) -> Iterator[Cell]:
    for state, number in COMPILING.items():
        for name, shape in layers.items():
            layer = parse_shape(shape)
            yield Cell(f"{name}, {state}", layer.command(number))
            yield Cell(f"{name} + relu, {state}", replace(layer, relu=True).command(number))
        for name in graphs:
            yield Cell(f"{name}, {state}", f"graph {number} {LAYOUTS['ncsp']} {name}")


GRID_TRAITS = [
    "direction",
    "kind",
    "layout",
    "window",
    "stride",
    "plane",
    "channels",
    "rank",
    "batch",
]


def grid_shapes(seed: int) -> Iterator[str]:
    """An endless sample of the grid of geometries. The same seed gives the same shapes."""
    dice = random.Random(seed)
    while True:
        axes, kernel = dice.choice([1, 2, 2, 2, 3]), dice.choice([*range(1, 10), 13, 25])
        stride, pad = dice.choice([1, 2, 3, 4, 5, kernel]), dice.choice([0, kernel // 2])
        side = round(4 * 64 ** dice.random()) ** (2 if axes == 1 else 1)
        image = [dice.choice([1, 3, 20, 64, 512]), *[side] * axes]
        batch = dice.choice([1 << 17, 1 << 17, 1 << 24]) // math.prod(image) or 1
        taps = batch * image[0] * (((side + 2 * pad - kernel) // stride + 1) * kernel) ** axes
        if side >= kernel and math.prod(image) <= 1 << 24 and taps <= 1 << 28:
            lists = [[batch, *image], [kernel] * axes, [stride] * axes, [pad] * axes]
            yield " ".join([dice.choice([*KINDS]), *("x".join(map(str, each)) for each in lists)])


def _bias_relu(cell: Cell) -> Layer | None:
    layer = cell.layer
    return replace(layer, bias=True, relu=True) if layer and layer.direction == "fwd" else None


def _batch_x10(cell: Cell) -> Layer | None:
    return cell.layer and replace(cell.layer, dims=[10 * cell.layer.dims[0], *cell.layer.dims[1:]])


def _bare_pool(cell: Cell) -> Layer | None:
    shape = BARE_POOLS.get(cell.graph)
    return replace(parse_shape(shape), layout=cell.traits["layout"]) if shape else None


# A twin is tilepool on a layer that differs from the cell in one respect.
TWINS: dict[str, Callable[[Cell], Layer | None]] = {
    "as_f32": lambda cell: cell.layer and replace(cell.layer, type="f32"),
    "bias_relu": _bias_relu,
    "batch_x10": _batch_x10,
    "bare_pool": _bare_pool,
}


LOOKUPS = [  # the shapes of lookup_graphs.c, in its order
    "32x64x112x112, max 3/2, avg 2/2",
    "16x64x112x112, max 3/1, avg 3/1",
    "1x64x56x56, max 3/1, max 2/2",
    "u8 4x3x1080x1920, max 3/1, max 2/2",
]
LOOKUP_TWINS = ("relu", "table_alone")


def lookup_cell(number: int, layout: str) -> Cell:
    return Cell(f"{LOOKUPS[number]}, {layout}", f"graph 0 {LAYOUTS[layout]} lookup:{number}")


def twin_command(cell: Cell, side: str) -> str:
    """Empty unless the side is a twin that the cell has."""
    if side == "twin":
        return cell.twin.command if cell.twin else ""
    if side in LOOKUP_TWINS and "lookup:" in cell.command:
        return cell.command.replace("lookup:", f"lookup_{side}:")
    layer = TWINS[side](cell) if side in TWINS else None
    return layer.command() if layer else ""


LAUNCHES = [
    Cell(f"{way}, {tasks}", f"launch 0 {batch} {seconds}")
    for tasks, seconds in [("empty tasks", 0), ("tasks of 5 us", 5e-6)]
    for way, batch in [("tp_run_kernel", 0), ("stream, 64 a wait", 64), ("stream, 1 a wait", 1)]
]

MODELS = {  # timm's name, the batch, and whether a step trains
    "resnet18_b1": ("resnet18", 1, False),
    "resnet18_b16": ("resnet18", 16, False),
    "poolformer_s12_train_b4": ("poolformer_s12", 4, True),
}

NETWORKS = {  # the same, for torch.compile; "head" is batch norm, relu and a global average
    "resnet18_b4": ("resnet18", 4, False),
    "resnet18_train_b4": ("resnet18", 4, True),
    "poolformer_s12_b4": ("poolformer_s12", 4, False),
    "poolformer_s12_train_b4": ("poolformer_s12", 4, True),
    "head_b16": ("head", 16, False),
    "head_train_b16": ("head", 16, True),
}

LOSS_SHAPES = {  # losses.py has the functions
    "msssim_ssim": (4, 3, 256, 256),
    "kornia_ssim": (4, 3, 256, 256),
    "depth_ssim": (4, 3, 192, 640),
    "kornia_box_blur": (4, 3, 256, 256),
    "kornia_nms": (4, 1, 480, 640),
    "cldice_2d": (4, 1, 256, 256),
    "cldice_3d": (2, 1, 64, 64, 64),
    "ncc_2d": (4, 1, 256, 256),
    "ncc_3d": (2, 1, 64, 64, 64),
}

IMAGE_SHAPES = {
    "grey": (2048, 2048),
    "rgb": (1080, 1920, 3),
    "volume": (256, 256, 256),
    "slices": (16, 1024, 1024),  # each is filtered by itself, as are the rows and the columns
    "rows": (512, 8192),
    "columns": (8192, 512),
    "series": (1 << 22,),
}
_PICTURE_WINDOWS = dict(max=[3, 7, 15, 51], min=[5, 25], box=[3, 7, 15, 51])
_PICTURE_WINDOWS |= dict(gaussian=[3, 7, 15, 51], disk=[5, 15], tophat=[7, 25])
_MOVING_WINDOWS = dict(move_mean=[5, 51], move_max=[5, 51])
IMAGE_WORK = [  # the peers, images and types, and the windows of each work
    ("opencv scipy", "grey rgb", "u8 u16 f32", _PICTURE_WINDOWS),
    ("scipy", "grey rgb", "f64", _PICTURE_WINDOWS),
    ("opencv", "grey rgb", "u8 u16 f32", dict(disk=[51], halve=[2])),
    ("diplib", "volume", "u8 u16 f32", dict(max=[3, 9], opening=[9], ball=[7])),
    ("tinybrain", "slices volume", "u8 u16 f32", dict(pyramid=[2])),
    ("bottleneck", "rows columns", "f32 f64", _MOVING_WINDOWS),
    ("bottleneck", "series", "f64", _MOVING_WINDOWS),
]


def image_cells() -> Iterator[Cell]:
    for peers, images, types, windows in IMAGE_WORK:
        for image, type_, work in itertools.product(images.split(), types.split(), windows):
            for size in windows[work]:
                traits = dict(work=work, window=f"k{size}", image=image, type=type_)
                yield Cell(" ".join(traits.values()), "", traits, sides=tuple(peers.split()))
