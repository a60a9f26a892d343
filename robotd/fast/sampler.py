"""The stages in LeRobot's place. Its own code still lays out the prefix, integrates and guides."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from unittest.mock import patch

import torch
from lerobot.policies.common.flow_matching import euler_integrate
from lerobot.policies.common.vla_utils import create_sinusoidal_pos_embedding
from torch import Tensor

from robotd.fast.stages import Cut, Denoise, Read, See

type Stage = Callable[..., tuple[Tensor, ...]]  # its results may last only until its next call
type Stages = Mapping[str, Stage]


def filler(slots: list[Tensor]) -> Callable[[Sequence[Tensor]], None]:
    """Copies a call's inputs into a compiled stage's own, unless they are there already."""
    given: list[Tensor | None] = [None] * len(slots)

    def fill(tensors: Sequence[Tensor]) -> None:
        for index, tensor in enumerate(tensors):
            if tensor is not given[index]:  # the prefix's cache is the same in every step
                slots[index].copy_(tensor.detach())
                given[index] = tensor

    return fill


class Sampler:
    """Stands in for `sample_actions`. The stages fit one set of cameras and one task."""

    def __init__(
        self,
        model: Any,
        stages: Stages | None = None,
        note: Callable[[str, Any], None] | None = None,
    ) -> None:
        """Without stages, it makes plain ones to fit its first call."""
        self._model, self._note, config = model, note, model.config
        self._compiled = bool(stages)
        self.stages: dict[str, Any] = dict(stages or {})
        self.features: list[Tensor] = []  # of the last call, for the check
        self.memory: tuple[Tensor, ...] = ()
        device = model.state_proj.weight.device
        times = [1.0 + step * (-1.0 / config.num_steps) for step in range(config.num_steps)]
        self._times = create_sinusoidal_pos_embedding(
            torch.tensor(times, dtype=torch.float32, device=device),
            model.vlm_with_expert.expert_hidden_size,
            config.min_period,
            config.max_period,
            device=device,
        ).float()[:, None, None]

    def __call__(self, *inputs: Any, **options: Any) -> Tensor:
        threads = torch.get_num_threads()
        # Torch's idle threads would spin on the cores that compiled stages need.
        torch.set_num_threads(1 if self._compiled else threads)
        try:
            return self._sample(*inputs, **options)
        finally:
            torch.set_num_threads(threads)

    def _sample(
        self,
        images: list[Tensor],
        present: list[Tensor],
        words: Tensor,
        real_words: Tensor,
        state: Tensor,
        noise: Tensor | None = None,
        **guidance: Any,
    ) -> Tensor:
        model, config, stages = self._model, self._model.config, self.stages
        if noise is None:
            noise = model.sample_noise((1, config.chunk_size, config.max_action_dim), state.device)
        if "see" not in stages:
            stages["cut"], stages["see"] = Cut(model, images[0]), See(model)
        shown = [bool(each) for each in present]
        self.features = [
            self._run("see", *self._run("cut", image))[0].clone()
            for image, it in zip(images, shown, strict=True)
            if it
        ]
        seen = iter(self.features)
        features = [next(seen) if it else self.features[0] for it in shown]  # the rest is masked
        with patch.object(model.vlm_with_expert, "embed_image", lambda tokens: tokens):
            prefix, kept, _ = model.embed_prefix(features, present, words, real_words, state)
        prefix = prefix[:, kept[0]]
        if "read" not in stages:
            stages["read"] = Read(model, prefix.shape[1])
            stages["denoise"] = Denoise(model, prefix.shape[1])
        self.memory = self._run("read", prefix)
        return euler_integrate(
            lambda x, _, step: self._run("denoise", x, self._times[step], *self.memory)[0],
            noise,
            config.num_steps,
            step_aware=True,
            rtc_processor=model.rtc_processor,
            rtc_enabled=model._rtc_enabled(),
            **guidance,
        )

    def _run(self, stage: str, *inputs: Tensor) -> Any:
        if self._note:
            self._note(stage, inputs)
        with torch.no_grad():  # LeRobot's guidance takes no gradient through the model either
            return self.stages[stage](*inputs)
