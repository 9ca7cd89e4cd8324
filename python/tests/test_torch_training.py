"""Training with a fused loss: examples/denoiser.py, alone and under DistributedDataParallel.

Run as a program, this file is one rank.
"""

import copy
import datetime
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch_cases import plans_run

denoiser = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "examples/denoiser.py"))
)
STEPS, RANKS = 6, 2


def stock_ssim(x, y):
    taps = torch.exp(-(torch.arange(-5.0, 6.0) ** 2) / (2 * 1.5**2))
    window = torch.outer(taps, taps)[None, None] / taps.sum() ** 2
    mx, my, xx, yy, xy = (F.conv2d(each, window) for each in (x, y, x * x, y * y, x * y))
    above = (2 * mx * my + 1e-4) * (2 * (xy - mx * my) + 9e-4)
    return (above / ((mx**2 + my**2 + 1e-4) * (xx - mx**2 + yy - my**2 + 9e-4))).mean()


def test_the_example_learns_to_denoise(capsys):
    denoiser.main(steps=60)
    before, after = re.findall(r"SSIM (\S+), PSNR (\S+) dB", capsys.readouterr().out)
    assert float(after[0]) > float(before[0]) + 0.15
    assert float(after[1]) > float(before[1]) + 4


def test_two_ranks_train_to_the_weights_of_the_stock_loss(tmp_path):
    command = [sys.executable, __file__, tmp_path / "rendezvous"]
    processes = [subprocess.Popen([*command, str(rank)]) for rank in range(RANKS)]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0] * RANKS
    finally:
        for process in processes:
            process.kill()


def change_of_weights(model, ssim, batches):
    """Plain SGD, since Adam would hide a gradient of the wrong scale."""
    initial = nn.utils.parameters_to_vector(model.parameters()).detach()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for noisy, clean in batches:
        optimizer.zero_grad()
        (1 - ssim(model(noisy), clean)).backward()
        optimizer.step()
    return nn.utils.parameters_to_vector(model.parameters()).detach() - initial


def run_rank(rendezvous, rank):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{rendezvous}", timeout, world_size=RANKS, rank=rank)
    torch.manual_seed(0)
    model = denoiser.Denoiser(width=4)
    whole = [denoiser.pictures(2 * RANKS, size=32) for _ in range(STEPS)]
    own = [[each.chunk(RANKS)[rank] for each in batch] for batch in whole]

    # One process with the whole batch has the mean of the ranks' gradients.
    expected = change_of_weights(copy.deepcopy(model), stock_ssim, whole)
    unshared = change_of_weights(copy.deepcopy(model), stock_ssim, own)
    with plans_run(2 * STEPS):
        actual = change_of_weights(nn.parallel.DistributedDataParallel(model), denoiser.ssim, own)
    allowed = 1e-3 * expected.norm()
    assert torch.dist(actual, expected) < allowed
    assert torch.dist(unshared, expected) > 10 * allowed

    of_first_rank = actual.clone()
    dist.broadcast(of_first_rank, 0)
    assert torch.equal(actual, of_first_rank)
    dist.barrier()
    os._exit(0)  # a thread of Gloo's that takes the GIL while Python finalizes aborts the process


if __name__ == "__main__":
    run_rank(sys.argv[1], int(sys.argv[2]))
