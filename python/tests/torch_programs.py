"""Programs that need a process of their own. The first argument names one."""

import copy
import datetime
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch_cases import plans_run

import tilepool.torch as tpt


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def page_faults(thread):
    fields = Path(f"/proc/self/task/{thread}/stat").read_text().rpartition(")")[2].split()
    return int(fields[7])


def threads_that_write(x):
    """A result too large for malloc to recycle has new pages, so whoever writes it faults."""
    before = {thread: page_faults(thread) for thread in thread_ids()}
    with plans_run(4):
        for _ in range(4):
            tpt.max_pool2d(x, 3, 1, 1)
    assert thread_ids() == set(before), "tilepool started a thread"
    return {thread for thread, faults in before.items() if page_faults(thread) > faults}


def threads():
    caller = {str(threading.get_native_id())}
    torch.set_num_threads(3)
    others = thread_ids()
    x = torch.ones(16, 64, 112, 112)
    team = thread_ids() - others
    assert len(team) == 2
    assert threads_that_write(x) >= team
    torch.set_num_threads(1)
    assert threads_that_write(x) == caller
    torch.set_num_threads(2)
    x.add_(1)
    assert len(threads_that_write(x) - caller) == 1


def python_threads():
    inputs = [torch.randn(4, 16, 64, 64) for _ in range(32)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda x: tpt.max_pool2d(x, 3, 2), inputs))
    assert all(torch.equal(y, F.max_pool2d(x, 3, 2)) for x, y in zip(inputs, results, strict=True))


def data_loader():
    images = torch.randn(8, 16, 128, 128)

    def collate(batch):
        with plans_run(1):
            return tpt.max_pool2d(torch.stack(batch), 2)

    torch.set_num_threads(2)
    collate(images[:2].unbind())  # the workers inherit a device that has run
    loader = torch.utils.data.DataLoader(
        images, 2, num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=60
    )
    batches = [tpt.max_pool2d(batch, 2) for batch in loader]
    assert torch.equal(torch.cat(batches), F.max_pool2d(images, 4))


def train(model, rank):
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=0.1)
    torch.manual_seed(1 + rank)
    for _ in range(5):
        optimizer.zero_grad()
        F.cross_entropy(parallel(torch.randn(4, 3, 32, 32)), torch.randint(5, (4,))).backward()
        optimizer.step()
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def distributed(rendezvous, rank):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{rendezvous}", timeout, world_size=2, rank=int(rank))
    torch.manual_seed(0)
    stock = nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(8, 8, 3), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(32, 5)),
    )
    replaced = tpt.replace_pooling(copy.deepcopy(stock))
    initial = nn.utils.parameters_to_vector(stock.parameters()).detach()
    with plans_run(30):
        weights = train(replaced, int(rank))
    torch.testing.assert_close(weights, train(stock, int(rank)))
    assert (weights - initial).abs().max() > 0.01
    of_first_rank = weights.clone()
    dist.broadcast(of_first_rank, 0)
    assert torch.equal(weights, of_first_rank)
    dist.barrier()
    # Gloo's threads outlive their group, and one that takes the GIL while Python finalizes aborts
    # the process. The other programs check an ordinary exit.
    os._exit(0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
