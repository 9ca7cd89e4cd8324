"""Seeded PyTorch functions of two images, as source, with views and in-place ops."""

import random

import torch
import torch.nn.functional as F

UNARY = """-{0}; {0}.abs(); {0}.relu(); {0} * 1.5; 0.3 - {0}; {0} / 3; {0} / 4; {0} ** 2; {0} ** 3
{0}.tanh(); {0}.sigmoid(); ({0}.abs() + 1).log(); ({0} ** 2 + 1).sqrt(); ({0} ** 2 + 1).rsqrt()
({0}.abs() + 1) ** 1.5; 1 / ({0}.abs() + 1); (-{0}.abs()).exp(); {0}.clamp(-0.45, 0.65); {0}.clone()
F.leaky_relu({0}); F.silu({0}); {0}.masked_fill({0} > 0.27, -1); {0} * ({0} < 0.13); {0}.detach()
{0} * (({0} > 0.11) & ~({0} > 0.93)); {0}.contiguous(); {0}.transpose(-1, -2); {0}.to(torch.float64)
{0} - {0}.mean(); {0} - {0}.mean((2, -1), True); {0} + {0}.amax(1, True); {0} * {0}.amin(0)
{0} / (1 + {0}.abs().sum(-1, True)); {0} - {0}.flatten(2).mean(-1).view(*{0}.shape[:2], *ones({0}))
{0}.flatten(0, 1).unsqueeze(0); {0}[:, :1]; {0}[0].unsqueeze(0); {0}[:, -1:].expand_as({0})
{0}.chunk(2, 1)[-1]; torch.cat([{0}, {0} * 2], 1); {0} / {0}.shape[-1]; {0}.transpose(0, 1)
{0}.sin(); {0}.cumsum(-1) / 8; {0}.flip(-1); {0}.softmax(1); F.gelu({0})"""
BINARY = """{0} + {1}; {0} - {1}; {0} * {1}; {0} / (1 + {1} ** 2); torch.minimum({0}, {1})
torch.maximum({0}, {1}); torch.where({1} > 0.17, {0}, {1}); torch.add({0}, {1}, alpha=-0.5)"""
IN_PLACE = """{0}.mul_(0.5); {0}.relu_(); {0}[..., 1:-1].add_(1); {0}[:, :1].neg_(); {0}[0].zero_()
{0}[..., :2].copy_({0}[..., -2:] * 2); {0}.transpose(1, -1)[:, 1:].sub_(0.25)
{0}.clamp_(max=0.7)"""
SMALLEST, LARGEST = 6, 40


def _choose(rng, forms):
    return rng.choice(forms.replace("\n", "; ").split("; "))


def _window(rng, example):
    axes, channels = example.ndim - 2, example.shape[1]

    def each(*choices):
        return tuple(rng.choice(choices) for _ in range(axes))

    kernel, stride, dilation = each(1, 2, 3, 3, 5), each(1, 1, 1, 2), each(1, 1, 1, 2)
    pads = tuple(rng.randint(0, size // 2) for size in kernel)
    sliding, coin = f"{kernel}, {stride}, {pads}", rng.choice([False, True])
    weights = f"weights({channels}, {kernel}, {rng.randrange(3)}, {{0}}.dtype)"
    bias = rng.choice(["None", f"torch.arange({channels}, dtype={{0}}.dtype)"])
    border = rng.choice(["'reflect'", "'replicate'", "'circular'", "'constant', 0.5"])
    return rng.choice(
        [
            f"F.max_pool{axes}d({{0}}, {sliding}, {dilation}, {coin})",
            f"F.max_pool{axes}d({{0}}[0], {sliding})[None]",
            f"with_indices(*F.max_pool{axes}d({{0}}, {sliding}, return_indices=True))",
            f"F.avg_pool{axes}d({{0}}, {sliding}, {coin}, {rng.choice([False, True])})",
            f"F.adaptive_{rng.choice(['max', 'avg'])}_pool{axes}d({{0}}, {each(6, 7, 8)})",
            *[f"F.conv{axes}d({{0}}, {weights}, {bias}, {stride}, {pads}, {dilation}, {channels})"]
            * 2,
            f"F.pad({{0}}, {each(0, 1, 3) + each(0, 1, 2)}, {border})",
            f"F.pad({{0}}, {each(-1, 0, 2) + each(-2, 0, 1) + (0, rng.randrange(2))})",
            f"{{0}}[..., {rng.randrange(3)}:{rng.choice(['', '-1'])}{rng.choice(['', '', ':2'])}]",
        ]
    )


def weights(channels, kernel, structure, dtype):
    """Uniform, an outer product, or neither."""
    result = torch.ones(channels, 1, *kernel, dtype=dtype)
    for axis, size in enumerate(kernel if structure else ()):
        line = (torch.arange(size, dtype=dtype) + axis + 0.5).sin()
        line = line.view(-1, *[1] * (len(kernel) - 1 - axis))
        result = result * line if structure == 1 else result + line
    scales = torch.arange(1, channels + 1, dtype=dtype).view(-1, 1, *[1] * len(kernel))
    return (result * scales / channels if structure else result) / torch.Size(kernel).numel()


def with_indices(values, indices):
    return values + indices.to(values.dtype) / 1024


def ones(x):
    return [1] * (x.ndim - 2)


def fit(x, like):
    """Where the shapes differ, a mean broadcasts."""
    return x if x.shape == like.shape else x.mean()


def make_inputs(seed, growth=0):
    """The second needs no gradient, so a program may write it."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    axes = rng.choice([1, 2, 2, 2, 3])
    sizes = [rng.randint(9, 12 if axes == 3 else 24) + growth for _ in range(axes)]
    shape = rng.randint(1, 3), rng.choice([1, 2, 3, 9]), *sizes
    dtype = rng.choice([torch.float32, torch.float64])
    x, y = torch.randn(2, *shape, generator=generator, dtype=dtype).unbind()
    if rng.random() < 0.3:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    return x.clone().requires_grad_(), y.clone()


def _compiled(lines, results):
    source = "\n    ".join(["def program(v0, v1):", *lines, f"return {', '.join(results)},"])
    names = dict(globals(), F=F)
    exec(source, names)
    return names["program"], source


def _is_valid(lines, names, seed):
    """Eager PyTorch takes it, forward and backward, and its tensors stay of a useful size."""
    try:
        for growth in 0, 3:
            values = _compiled(lines, names)[0](*make_inputs(seed, growth))
            sum(each.sum() for each in values).backward()
            sizes = values[-1].shape
            if not all(SMALLEST <= n <= LARGEST for n in sizes[2:]) or max(sizes[:2]) > LARGEST:
                return False
    except (RuntimeError, IndexError, AssertionError):
        return False
    return bool(values[-1].isfinite().all())


def make_program(seed, length=12):
    rng = random.Random(seed)
    lines, names = [], ["v0", "v1"]
    while len(lines) < length:
        a, b = rng.choice(names[-3:]), rng.choice(names)
        example = _compiled(lines, [a])[0](*make_inputs(seed))[0]
        name, draw = f"v{len(names)}", rng.random()
        if draw < 0.15:
            line, more = _choose(rng, IN_PLACE).format(rng.choice([a, b])), []
        else:
            form = (
                _choose(rng, UNARY if draw < 0.4 else BINARY)
                if draw < 0.65
                else _window(rng, example)
            )
            line, more = f"{name} = {form.format(a, f'fit({b}, {a})')}", [name]
        if _is_valid([*lines, line], names + more, seed):
            lines, names = [*lines, line], names + more
    results = [names[-1], f"{names[-2]}.mean() + v0.mean()", rng.choice(names[2:])]
    return _compiled(lines, results)


def outcome(program, seed, growth=0):
    """The results, the second input as the program left it, and the first one's gradient."""
    x, y = make_inputs(seed, growth)
    results = program(x, y)
    generator = torch.Generator().manual_seed(seed)
    scales = [torch.randn(each.shape, generator=generator) for each in results]
    sum((each * scale).sum() for each, scale in zip(results, scales, strict=True)).backward()
    return *results, y, x.grad
