"""tools/bench --calls: what a cached call from Python costs, in microseconds."""

import functools
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

import tilepool

ROUNDS, CALLS = 300, 100
ONE_WINDOW, SMALL_IMAGE = (1, 1, 2, 2), (1, 16, 32, 32)

Call = Callable[[], object]
HELD: list[object] = []  # the arrays that bare runs know by address alone


def stem(x: tilepool.Value, scale: tilepool.Value, bias: tilepool.Value) -> tilepool.Value:
    return (x * scale + bias).relu().max_pool(2)


def compile_for(build: Callable[..., tilepool.Value], *arrays: Any) -> tuple[tilepool.Plan, Call]:
    """The plan, and its bare run: by addresses, into memory that is already there."""
    inputs = [tilepool.placeholder_like(array) for array in arrays]
    plan = tilepool.Plan(inputs, build(*inputs))
    held = [*arrays, plan(*arrays)]
    addresses = tuple(array.ctypes.data for array in held)
    HELD.append(held)
    return plan, functools.partial(plan._run_at, addresses)


def calls_and_runs(shape: tuple[int, ...]) -> dict[str, tuple[Call, Call]]:
    x, per_channel = np.ones(shape, np.float32), np.ones((shape[1], 1, 1), np.float32)
    narrow, out = x.astype(ml_dtypes.bfloat16), tilepool.max_pool(x, 2)
    plan, run = compile_for(lambda x: x.max_pool(2), x)
    _, narrow_run = compile_for(lambda x: x.max_pool(2), narrow)
    _, stem_run = compile_for(stem, x, per_channel, per_channel)
    fused = tilepool.fuse(stem)
    closure = tilepool.fuse(lambda x: (x * per_channel + per_channel).relu().max_pool(2))
    return {
        "plan(x)": (lambda: plan(x), run),
        "max_pool(x, 2)": (lambda: tilepool.max_pool(x, 2), run),
        "max_pool(x, 2, out=y)": (lambda: tilepool.max_pool(x, 2, out=out), run),
        "max_pool(bf16, 2)": (lambda: tilepool.max_pool(narrow, 2), narrow_run),
        "fused(x, scale, bias)": (lambda: fused(x, per_channel, per_channel), stem_run),
        "fused(x), closing over": (lambda: closure(x), stem_run),
    }


def best_turns(calls: Sequence[Call]) -> list[float]:
    turns = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
    return [min(seconds) / CALLS * 1e6 for seconds in zip(*turns, strict=True)]


def main() -> None:
    print(f"{'':24}{'whole, one window':>20}{'over the run, 1x16x32x32':>28}")
    tiny = calls_and_runs(ONE_WINDOW)
    for name, pair in calls_and_runs(SMALL_IMAGE).items():
        whole, call, run = best_turns([tiny[name][0], *pair])
        print(f"{name:24}{whole:20.2f}{call - run:28.2f}")


if __name__ == "__main__":
    main()
