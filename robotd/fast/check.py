"""How far a way of running SmolVLA is from LeRobot's own in float32, and how long it takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor
from torch.nn import functional

from robotd.fast.sampler import Sampler
from robotd.fast.stages import for_expert

# An expert that barely looks at the pictures has the right actions whatever it is shown, so what
# it is shown is bounded too. Features and cache are relative, actions are normalised.
BOUNDS = {"image features": 0.05, "prefix cache": 0.05, "actions": 0.02}
ALIKE = 0.7  # the correlation of two coarse pictures

type Errors = dict[str, float]
type Outcome = dict[str, list[Tensor]]


@dataclass(frozen=True)
class Probe:
    inputs: tuple[Any, ...]  # of `sample_actions`, with the noise
    guidance: dict[str, Any]

    @classmethod
    def of(cls, policy: Any, batch: dict[str, Any], seed: int) -> "Probe":
        """An odd seed has real-time chunking on."""
        config, chance = policy.config, torch.Generator().manual_seed(seed)
        state = policy.prepare_state(batch)
        shape = 2, 1, config.chunk_size, config.max_action_dim
        noise, before = torch.randn(shape, generator=chance).to(state.device)
        words = batch[OBS_LANGUAGE_TOKENS], batch[OBS_LANGUAGE_ATTENTION_MASK]
        guidance = {
            "prev_chunk_left_over": before[:, : config.chunk_size // 2, :6],
            "inference_delay": config.chunk_size // 6,
            "execution_horizon": config.chunk_size // 3,
        }
        inputs = *policy.prepare_images(batch), *words, state, noise
        return cls(inputs, guidance if seed % 2 else {})

    def resembles(self, other: "Probe") -> bool:
        """Some camera shows much the same scene in both."""
        likeness = []
        for pair in zip(self.inputs[0], other.inputs[0], strict=True):
            coarse = functional.adaptive_avg_pool2d(torch.cat(pair).mean(dim=1), 16)
            unpadded = (coarse > -1).all(dim=0)
            likeness.append(torch.corrcoef(coarse[:, unpadded])[0, 1] if unpadded.sum() > 1 else 0)
        return any(each > ALIKE for each in likeness)

    def run(self, sample: Any) -> Tensor:
        with torch.no_grad():
            return sample(*self.inputs, **self.guidance)[..., :6].float().cpu()

    def seconds(self, sample: Any) -> float:
        started = time.perf_counter()
        self.run(sample)
        return time.perf_counter() - started

    def outcome(self, model: Any, sampler: Any = None) -> Outcome:
        """Stock's, without a `Sampler`."""
        if isinstance(sampler, Sampler):
            return _outcome(self.run(sampler), sampler.features, sampler.memory)
        both, features, steps = model.vlm_with_expert, [], []
        see, step = both.embed_image, model.denoise_step

        def seeing(image: Tensor) -> Tensor:
            features.append(see(image))
            return features[-1]

        def stepping(**arguments: Any) -> Tensor:
            steps.append(arguments)
            return step(**arguments)

        with (
            patch.object(both, "embed_image", seeing),
            patch.object(model, "denoise_step", stepping),
        ):
            actions = self.run(stock(model))
        kept = steps[0]["prefix_pad_masks"][0]
        memory = [each[:, :, kept] for each in for_expert(both, steps[0]["past_key_values"])]
        shown = [each for each, present in zip(features, self.inputs[1], strict=True) if present]
        return _outcome(actions, shown, memory)


def stock(model: Any) -> Any:
    return type(model).sample_actions.__get__(model)


def emulates_bfloat16(device: str) -> bool:
    """It then multiplies a hundred times slower, so stock is run in float32."""
    return device == "cpu" and not torch.cpu.get_capabilities().get("avx512_bf16")


def race(model: Any, sampler: Any, probes: list[Probe]) -> tuple[list[float], list[float]]:
    """The seconds that stock and `sampler` take, in turn."""
    with in_float32(model) if emulates_bfloat16(model.config.device) else nullcontext():
        times = [(probe.seconds(stock(model)), probe.seconds(sampler)) for probe in probes]
    return [pair[0] for pair in times], [pair[1] for pair in times]


@contextmanager
def in_float32(model: Any) -> Iterator[None]:
    stored = [(weights, weights.data) for weights in model.parameters()]
    unused = model.vlm_with_expert.vlm.lm_head.weight
    try:
        for weights, _ in stored:
            weights.data = weights.data if weights is unused else weights.data.float()
        yield
    finally:
        for weights, data in stored:
            weights.data = data


def errors(outcomes: list[Outcome], references: list[Outcome]) -> Errors:
    """The worst picture, layer and action."""
    found = {}
    for what in BOUNDS:
        gaps = [
            (got - want).abs().max() if what == "actions" else (got - want).norm() / want.norm()
            for outcome, reference in zip(outcomes, references, strict=True)
            for got, want in zip(outcome[what], reference[what], strict=True)
        ]
        found[what] = round(float(torch.stack(gaps).max().nan_to_num(1e9, 1e9)), 5)
    return found


def objection(found: Errors) -> str:
    over = (what for what, bound in BOUNDS.items() if found[what] > bound)
    return ", ".join(f"{what} off by {found[what]:.3g}, over {BOUNDS[what]}" for what in over)


def _outcome(actions: Tensor, features: Any, memory: Any) -> Outcome:
    parts = zip(BOUNDS, (features, memory, [actions]), strict=True)
    return {what: [each.to("cpu", torch.float32, copy=True) for each in it] for what, it in parts}
