"""Usage: python examples/denoiser.py

Trains a small convolutional denoiser with a fused SSIM loss, on pictures that it makes up, and
prints how much it improves pictures that it has not seen.
"""

import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import tilepool.torch
from tilepool import Value, windows

GAUSSIAN = windows.gaussian(1.5, radius=5).astype("float32")


def blur(x: Value) -> Value:
    return x.correlate(GAUSSIAN[:, None]).correlate(GAUSSIAN[None, :])


@tilepool.torch.fuse
def ssim(x: Value, y: Value) -> Value:
    """The mean structural similarity of pictures within 0 and 1. It is 1 if they are equal."""
    mean_x, mean_y = blur(x), blur(y)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (blur(x * y) - product) + 0.03**2) / (blur(x * x + y * y) - squares + 0.03**2)
    return (luminance * structure).mean()


def pictures(count: int, size: int = 48) -> tuple[Tensor, Tensor]:
    """Shaded blobs with sharp edges, with noise and without."""
    shade, blobs = F.interpolate(torch.rand(2, count, 5, 5), size, mode="bicubic").unsqueeze(2)
    clean = 0.1 + 0.4 * shade + 0.4 * (blobs > 0.5)
    return clean + 0.1 * torch.randn_like(clean), clean


class Denoiser(nn.Module):
    """It predicts the noise, and takes that away."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.noise = nn.Sequential(
            nn.Conv2d(1, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, 1, 3, padding=1),
        )

    def forward(self, noisy: Tensor) -> Tensor:
        return torch.sub(noisy, self.noise(noisy))


def train(steps: int) -> Denoiser:
    model = Denoiser()
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(steps):
        noisy, clean = pictures(8)
        loss = 1 - ssim(model(noisy), clean)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model


def quality(x: Tensor, clean: Tensor) -> str:
    return f"SSIM {ssim(x, clean):.3f}, PSNR {-10 * F.mse_loss(x, clean).log10():.1f} dB"


def main(steps: int = 200) -> None:
    torch.manual_seed(0)
    start = time.perf_counter()
    model = train(steps)
    print(f"{steps} steps took {time.perf_counter() - start:.1f} s")
    noisy, clean = pictures(32)
    with torch.no_grad():
        print("noisy:   ", quality(noisy, clean))
        print("denoised:", quality(model(noisy), clean))


if __name__ == "__main__":
    main()
