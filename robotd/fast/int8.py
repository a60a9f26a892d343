"""Linear layers in 8-bit integers.

Rounded plainly, SmolVLA's vision tower is ruined by a few large channels and tokens. So each input
is centred, its channels are balanced against the weights', a Hadamard transform spreads what still
stands out, and every token gets a scale of its own. The weights undo all but the rounding.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import gcd
from typing import Any
from unittest.mock import patch

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.nn import functional

BLOCK = 64  # channels that are mixed
SMALLEST = 200_000  # weights; below that, rounding the input takes longer than it saves


class Rounder:
    """For one input, which several layers may share."""

    def __init__(self, seen: Tensor, layers: list[Any]) -> None:
        self.centre = seen.median(dim=0).values
        inputs = functional.normalize(seen - self.centre, dim=1).square().mean(dim=0)
        weights = torch.cat([layer.weight for layer in layers]).square().mean(dim=0)
        # The floors keep a channel that was quiet on these pictures from being blown up on others.
        ratio = (weights + 0.01 * weights.mean()) / (inputs + 0.03 * inputs.mean() + 1e-12)
        self.gain = ratio**0.25
        size = gcd(len(self.gain), BLOCK)
        self._mixer = torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)
        self._last: tuple[Tensor, tuple[Tensor, Tensor]] | None = None

    def mixed(self, rows: Tensor) -> Tensor:
        return functional.linear(rows.reshape(-1, len(self._mixer)), self._mixer).view(rows.shape)

    def __call__(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Whole numbers, and each token's scale."""
        if not self._last or self._last[0] is not tokens:
            mixed = self.mixed(tokens * self.gain - self.centre * self.gain)
            scale = mixed.abs().amax(dim=-1, keepdim=True) / 127 + 1e-12
            whole = torch.fake_quantize_per_tensor_affine(mixed / scale, 1.0, 0, -128, 127)
            self._last = tokens, (whole, scale)
        return self._last[1]


@contextmanager
def in_int8(module: Any, examples: list[tuple[Tensor, ...]]) -> Iterator[None]:
    """`examples` are inputs like those to come."""
    with ExitStack() as stack:
        for layers, seen in _inputs(module, examples).items():
            rounder = Rounder(torch.cat(seen), list(layers))
            for layer in layers:
                stack.enter_context(patch.object(layer, "forward", _rounded(layer, rounder)))
        yield


def _inputs(module: Any, examples: list[tuple[Tensor, ...]]) -> dict[tuple[Any, ...], list[Tensor]]:
    """A sample of each input, under the layers that share it."""
    calls: list[tuple[list[Any], Tensor]] = []
    last = None

    def note(layer: Any, arguments: tuple[Tensor]) -> None:
        nonlocal last
        if arguments[0] is not last:
            rows = (last := arguments[0]).flatten(0, -2)
            calls.append(([], rows[:: len(rows) // 150 * 2 + 1].clone()))
        calls[-1][0].append(layer)

    with ExitStack() as hooks:
        for layer in module.modules():
            large = isinstance(layer, nn.Linear) and layer.weight.numel() >= SMALLEST
            if large and "forward" not in vars(layer):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        for inputs in examples:
            module(*inputs)
    found = defaultdict(list)
    for layers, rows in calls:
        found[tuple(layers)].append(rows)
    return found


def _rounded(layer: Any, rounder: Rounder) -> Callable[[Tensor], Tensor]:
    weight = rounder.mixed(layer.weight / rounder.gain)
    steps = weight.abs().amax(dim=1, keepdim=True) / 127 + 1e-12
    whole = (weight / steps).round().to(torch.int8)
    offset = functional.linear(rounder.centre, layer.weight, layer.bias)

    def forward(tokens: Tensor) -> Tensor:
        rounded, scale = rounder(tokens)
        return functional.linear(rounded, whole.float() * steps) * scale + offset

    return forward
