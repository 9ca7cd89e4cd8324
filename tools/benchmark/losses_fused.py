"""The losses of losses.py as functions of values, for tilepool.torch.fuse."""

import functools
from collections.abc import Callable

import numpy as np
from losses import NCC_WINDOW, SKELETON_ITERATIONS

import tilepool
from tilepool import Value, windows

GAUSSIAN = windows.gaussian(1.5, radius=5).astype(np.float32)
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)


def ssim_map(x: Value, y: Value, blur: Callable[[Value], Value], epsilon: float = 0) -> Value:
    mean_x, mean_y = blur(x), blur(y)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = blur(x * y) - product, blur(x * x + y * y) - squares
    above = (2 * product + 0.01**2) * (2 * covariance + 0.03**2)
    below = (squares + 0.01**2) * (variances + 0.03**2)
    return above / (below + epsilon if epsilon else below)


def msssim_ssim(prediction: Value, target: Value) -> Value:
    def blur(x: Value) -> Value:
        return x.correlate(GAUSSIAN[:, None]).correlate(GAUSSIAN[None, :])

    return 1 - ssim_map(prediction, target, blur).mean()


def kornia_ssim(prediction: Value, target: Value) -> Value:
    def blur(x: Value) -> Value:
        down = x.correlate(GAUSSIAN[:, None], padding=(5, 0), border="reflect")
        return down.correlate(GAUSSIAN[None, :], padding=(0, 5), border="reflect")

    return ((1 - ssim_map(prediction, target, blur, 1e-12)) / 2).clip(0, 1).mean()


def depth_ssim(prediction: Value, target: Value) -> Value:
    similarity = ssim_map(prediction, target, lambda x: x.avg_pool(3, 1, 1, border="reflect"))
    return ((1 - similarity) / 2).clip(0, 1).mean()


def kornia_box_blur(prediction: Value, target: Value) -> Value:
    x, y = (each.avg_pool(7, 1, 3, border="reflect") for each in (prediction, target))
    return (x - y).square().mean()


def kornia_nms(prediction: Value, target: Value) -> Value:
    """A peak is strictly above its neighbours, and kornia finds none on the border."""
    around = prediction.max_pool(
        stride=1, padding=1, border="constant", border_value=np.inf, footprint=NEIGHBOURS
    )
    return (tilepool.where(prediction > around, prediction, 0) - target).square().mean()


def soft_erode(x: Value) -> Value:
    rank = x.ndim - 2
    lines = ([3 if axis == along else 1 for axis in range(rank)] for along in range(rank))
    return functools.reduce(Value.minimum, (x.min_pool(line, 1, "same") for line in lines))


def soft_skeleton(x: Value) -> Value:
    eroded = soft_erode(x)
    skeleton = (x - eroded.max_pool(3, 1, 1)).relu()
    for _ in range(SKELETON_ITERATIONS):
        x, eroded = eroded, soft_erode(eroded)
        ridge = (x - eroded.max_pool(3, 1, 1)).relu()
        skeleton = skeleton + (ridge - skeleton * ridge).relu()
    return skeleton


def soft_cldice(prediction: Value, target: Value) -> Value:
    predicted, true = soft_skeleton(prediction), soft_skeleton(target)
    precision = ((predicted * target).sum() + 1) / (predicted.sum() + 1)
    sensitivity = ((true * prediction).sum() + 1) / (true.sum() + 1)
    return 1 - 2 * precision * sensitivity / (precision + sensitivity)


def local_ncc(prediction: Value, target: Value) -> Value:
    def box(x: Value) -> Value:
        return x.sum_pool(NCC_WINDOW, 1, NCC_WINDOW // 2)

    taps: int = NCC_WINDOW ** (prediction.ndim - 2)
    sum_i, sum_j = box(target), box(prediction)
    cross = box(target * prediction) - sum_i * sum_j / taps
    variance_i = box(target * target) - sum_i * sum_i / taps
    variance_j = box(prediction * prediction) - sum_j * sum_j / taps
    return -(cross * cross / (variance_i * variance_j + 1e-5)).mean()


FUNCTIONS: dict[str, Callable[[Value, Value], Value]] = {
    "msssim_ssim": msssim_ssim,
    "kornia_ssim": kornia_ssim,
    "depth_ssim": depth_ssim,
    "kornia_box_blur": kornia_box_blur,
    "kornia_nms": kornia_nms,
    "cldice_2d": soft_cldice,
    "cldice_3d": soft_cldice,
    "ncc_2d": local_ncc,
    "ncc_3d": local_ncc,
}
