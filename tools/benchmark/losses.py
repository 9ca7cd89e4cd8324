"""Windowed losses in plain PyTorch, as their users write them. The tests import them too.

Each takes a prediction and a target of one shape, with axes N, C and space, and gives a scalar.
"""

import importlib
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]
SKELETON_ITERATIONS = 3
NCC_WINDOW = 9


def msssim_ssim() -> Loss:
    ssim = importlib.import_module("pytorch_msssim").ssim

    def loss(prediction: Tensor, target: Tensor) -> Tensor:
        similarity: Tensor = ssim(prediction, target, data_range=1.0)
        return 1 - similarity

    return loss


def kornia_ssim() -> Loss:
    ssim_loss = importlib.import_module("kornia.losses").ssim_loss
    return lambda prediction, target: ssim_loss(prediction, target, 11)


def kornia_box_blur() -> Loss:
    """The error in the low frequencies."""
    box_blur = importlib.import_module("kornia.filters").box_blur
    return lambda prediction, target: F.mse_loss(box_blur(prediction, 7), box_blur(target, 7))


def kornia_nms() -> Loss:
    """The error of a heat map's peaks."""
    nms2d = importlib.import_module("kornia.geometry.subpix").nms2d
    return lambda prediction, target: F.mse_loss(nms2d(prediction, (3, 3)), target)


def depth_ssim(prediction: Tensor, target: Tensor) -> Tensor:
    """The photometric term of self-supervised monocular depth."""
    x, y = F.pad(prediction, (1, 1, 1, 1), "reflect"), F.pad(target, (1, 1, 1, 1), "reflect")
    mean_x, mean_y = F.avg_pool2d(x, 3, 1), F.avg_pool2d(y, 3, 1)
    variance_x = F.avg_pool2d(x**2, 3, 1) - mean_x**2
    variance_y = F.avg_pool2d(y**2, 3, 1) - mean_y**2
    covariance = F.avg_pool2d(x * y, 3, 1) - mean_x * mean_y
    above = (2 * mean_x * mean_y + 0.01**2) * (2 * covariance + 0.03**2)
    below = (mean_x**2 + mean_y**2 + 0.01**2) * (variance_x + variance_y + 0.03**2)
    return torch.clamp((1 - above / below) / 2, 0, 1).mean()


def soft_erode(x: Tensor) -> Tensor:
    if x.dim() == 4:
        down = -F.max_pool2d(-x, (3, 1), (1, 1), (1, 0))
        across = -F.max_pool2d(-x, (1, 3), (1, 1), (0, 1))
        return torch.min(down, across)
    deep = -F.max_pool3d(-x, (3, 1, 1), (1, 1, 1), (1, 0, 0))
    down = -F.max_pool3d(-x, (1, 3, 1), (1, 1, 1), (0, 1, 0))
    across = -F.max_pool3d(-x, (1, 1, 3), (1, 1, 1), (0, 0, 1))
    return torch.min(torch.min(deep, down), across)


def soft_open(x: Tensor) -> Tensor:
    max_pool = F.max_pool2d if x.dim() == 4 else F.max_pool3d
    opened: Tensor = max_pool(soft_erode(x), 3, 1, 1)
    return opened


def soft_skeleton(x: Tensor) -> Tensor:
    skeleton = F.relu(x - soft_open(x))
    for _ in range(SKELETON_ITERATIONS):
        x = soft_erode(x)
        ridge = F.relu(x - soft_open(x))
        skeleton = skeleton + F.relu(ridge - skeleton * ridge)
    return skeleton


def soft_cldice(prediction: Tensor, target: Tensor) -> Tensor:
    """The centreline Dice loss of Shit et al., for thin structures such as vessels."""
    predicted, true = soft_skeleton(prediction), soft_skeleton(target)
    precision = (torch.sum(predicted * target) + 1) / (torch.sum(predicted) + 1)
    sensitivity = (torch.sum(true * prediction) + 1) / (torch.sum(true) + 1)
    return 1 - 2 * precision * sensitivity / (precision + sensitivity)


def local_ncc(prediction: Tensor, target: Tensor) -> Tensor:
    """Squared local normalized cross-correlation, as image registration has it, on one channel."""
    rank = prediction.dim() - 2
    convolve = F.conv2d if rank == 2 else F.conv3d
    ones = torch.ones([1, 1] + [NCC_WINDOW] * rank, dtype=prediction.dtype)
    taps, padding = NCC_WINDOW**rank, NCC_WINDOW // 2
    sum_i = convolve(target, ones, padding=padding)
    sum_j = convolve(prediction, ones, padding=padding)
    sum_ii = convolve(target * target, ones, padding=padding)
    sum_jj = convolve(prediction * prediction, ones, padding=padding)
    sum_ij = convolve(target * prediction, ones, padding=padding)
    mean_i, mean_j = sum_i / taps, sum_j / taps
    cross = sum_ij - mean_j * sum_i - mean_i * sum_j + mean_i * mean_j * taps
    variance_i = sum_ii - 2 * mean_i * sum_i + mean_i * mean_i * taps
    variance_j = sum_jj - 2 * mean_j * sum_j + mean_j * mean_j * taps
    return -torch.mean(cross * cross / (variance_i * variance_j + 1e-5))


# A library is imported when its loss is made, and so before any compiler traces it.
MAKERS: dict[str, Callable[[], Loss]] = {
    "msssim_ssim": msssim_ssim,
    "kornia_ssim": kornia_ssim,
    "depth_ssim": lambda: depth_ssim,
    "kornia_box_blur": kornia_box_blur,
    "kornia_nms": kornia_nms,
    "cldice_2d": lambda: soft_cldice,
    "cldice_3d": lambda: soft_cldice,
    "ncc_2d": lambda: local_ncc,
    "ncc_3d": lambda: local_ncc,
}


def inputs(name: str, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """A prediction that needs a gradient, and a target that it resembles, both within 0 and 1."""
    dice = torch.Generator().manual_seed(0)
    target, noise = torch.rand((2, *shape), generator=dice)
    if name.startswith("cldice"):  # a segmentation's target is a mask
        smooth = F.avg_pool2d if len(shape) == 4 else F.avg_pool3d
        target = (smooth(target, 5, 1, 2) > 0.5).float()
    return (0.4 * target + 0.6 * noise).requires_grad_(), target.clone()


def step(loss: Loss, prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the loss and its gradient."""
    value = loss(prediction, target)
    return value.detach(), torch.autograd.grad(value, prediction)[0]
