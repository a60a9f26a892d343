"""Linear layers in 8-bit integers.

Rounded plainly, SmolVLA's vision tower is ruined by a few large channels and tokens. So the mean of
the tokens, whose error no later layer would average out, is not rounded at all. Of the rest, the
channels are balanced against the weights', a Hadamard transform spreads what still stands out, and
every token gets a scale of its own. The weights undo all but the rounding.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import gcd
from typing import Any
from unittest.mock import patch

import torch
from scipy.linalg import hadamard
from torch import Tensor
from torch.nn import functional

BLOCK = 64  # channels that are mixed


class Rounder:
    """For one input, which several layers may share."""

    def __init__(self, inputs: Tensor, layers: list[Any]) -> None:
        """`inputs` is each channel's usual share of a token's energy."""
        weights = torch.cat([layer.weight for layer in layers]).square().mean(dim=0)
        # The floors keep a channel that was quiet on these pictures from being blown up on others.
        ratio = (weights + 0.01 * weights.mean()) / (inputs + 0.05 * inputs.mean() + 1e-12)
        self.gain = (ratio**0.25).bfloat16().float()  # as the processor may hold it
        size = gcd(len(self.gain), BLOCK)
        self._mixer = torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)
        self._last: tuple[Tensor, tuple[Tensor, ...]] | None = None

    def mixed(self, rows: Tensor) -> Tensor:
        return functional.linear(rows.reshape(-1, len(self._mixer)), self._mixer).view(rows.shape)

    def __call__(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """Whole numbers, each token's scale, and the mean."""
        if not self._last or self._last[0] is not tokens:
            mean = tokens.mean(dim=1, keepdim=True)
            mixed = self.mixed((tokens - mean) * self.gain)
            scale = mixed.abs().amax(dim=-1, keepdim=True) / 127 + 1e-12
            whole = torch.fake_quantize_per_tensor_affine(mixed / scale, 1.0, 0, -128, 127)
            self._last = tokens, (whole, scale, mean)
        return self._last[1]


@contextmanager
def in_int8(layers: list[Any], exercise: Callable[[], object]) -> Iterator[None]:
    """`exercise` runs the layers on inputs like those to come."""
    with ExitStack() as stack:
        for sharing, inputs in _inputs(layers, exercise).items():
            rounder = Rounder(inputs, list(sharing))
            for layer in sharing:
                stack.enter_context(patch.object(layer, "forward", _rounded(layer, rounder)))
        yield


def _inputs(layers: list[Any], exercise: Callable[[], object]) -> dict[tuple[Any, ...], Tensor]:
    calls: list[tuple[list[Any], Tensor]] = []
    last = None

    def note(layer: Any, arguments: tuple[Tensor]) -> None:
        nonlocal last
        if arguments[0] is not last:
            rows = (last := arguments[0])[0]
            shares = functional.normalize(rows - rows.mean(dim=0), dim=1).square()
            calls.append(([], shares.mean(dim=0)))
        calls[-1][0].append(layer)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        exercise()
    found: dict[tuple[Any, ...], Tensor] = {}
    for sharing, shares in calls:
        found[tuple(sharing)] = found.get(tuple(sharing), 0) + shares
    return found


def _rounded(layer: Any, rounder: Rounder) -> Callable[[Tensor], Tensor]:
    weight = rounder.mixed(layer.weight / rounder.gain)
    steps = weight.abs().amax(dim=1, keepdim=True) / 127 + 1e-12
    whole = (weight / steps).round().to(torch.int8)
    halves = layer.weight.bfloat16()

    def forward(tokens: Tensor) -> Tensor:
        rounded, scale, mean = rounder(tokens)
        offset = functional.linear(mean, halves.float(), layer.bias)
        return functional.linear(rounded, whole.float() * steps) * scale + offset

    return forward
