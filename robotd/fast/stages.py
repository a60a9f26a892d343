"""SmolVLA as four functions of tensors of fixed shape, made of the policy's own modules.

Masked tokens are left out, so every mask and position is a constant. No stage copies from the host
or branches on data, so each can be traced or captured.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from lerobot.policies.smolvla import smolvlm_with_expert
from torch import Tensor, nn
from torch.nn import functional


class Cut(nn.Module):  # type: ignore[misc]
    """A picture to its patches."""

    def __init__(self, model: Any, picture: Tensor) -> None:
        super().__init__()
        tower = model.vlm_with_expert.get_vlm_model().vision_model
        self.patches = tower.embeddings.patch_embedding
        grid = [side // tower.patch_size for side in picture.shape[2:]]
        with patch.object(self.patches, "forward", lambda _: picture.new_zeros(1, 1, *grid)):
            places = tower.embeddings(picture, picture.new_ones(1, *grid, dtype=torch.bool))
        self.places = places.to(tower.dtype)

    def forward(self, picture: Tensor) -> tuple[Tensor]:
        patches = self.patches(picture.to(self.places.dtype))
        return (patches.flatten(2).transpose(1, 2) + self.places,)


class See(nn.Module):  # type: ignore[misc]
    """Patches to the picture's tokens."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        vlm = model.vlm_with_expert.get_vlm_model()
        self.encoder, self.norm = vlm.vision_model.encoder, vlm.vision_model.post_layernorm
        self.connector = vlm.connector

    def forward(self, patches: Tensor) -> tuple[Tensor]:
        return (self.connector(self.norm(self.encoder(patches).last_hidden_state)),)


class Read(nn.Module):  # type: ignore[misc]
    """The prefix to each layer's keys and values, as the expert's attention takes them."""

    def __init__(self, model: Any, length: int) -> None:
        super().__init__()
        self._parts, device = [both := model.vlm_with_expert], model.state_proj.weight.device
        self.own = both.get_vlm_model().text_model.layers
        self.places = torch.arange(length, device=device)[None]
        self.mask = torch.ones(1, length, length, dtype=torch.bool, device=device)
        self.mask[:, :-1, -1] = False  # only the state sees the state
        self._rotate = _Rotation(both, self.places)

    def forward(self, prefix: Tensor) -> tuple[Tensor, ...]:
        [both] = self._parts
        with (
            _lean(both, self._rotate),
            patch.object(smolvlm_with_expert, "DynamicCache", _Cache),
        ):
            _, cache = both.forward(self.mask, self.places, None, [prefix, None], True)
        return for_expert(both, cache)


class Denoise(nn.Module):  # type: ignore[misc]
    """Noisy actions to their velocity."""

    def __init__(self, model: Any, length: int) -> None:
        super().__init__()
        self._parts, steps = [model], model.config.chunk_size  # in a list: not all of it is ours
        both = model.vlm_with_expert
        self.own = nn.ModuleList(
            [both.lm_expert, model.action_time_mlp_in, model.action_time_mlp_out]
        )
        device = model.state_proj.weight.device
        self.places = length + torch.arange(steps, device=device)[None]
        self.mask = torch.ones(1, steps, length + steps, dtype=torch.bool, device=device)
        self.mask = self.mask.tril(length)
        self._rotate = _Rotation(model.vlm_with_expert, self.places)

    def forward(self, actions: Tensor, time: Tensor, *memory: Tensor) -> tuple[Tensor]:
        [model], cache = self._parts, _Cache()
        both = model.vlm_with_expert
        for index in range(len(memory) // 2):
            cache.update(memory[2 * index], memory[2 * index + 1], index)
        tokens = model.action_in_proj(actions)
        tokens = model.action_time_mlp_in(torch.cat([tokens, time.expand_as(tokens)], dim=2))
        tokens = model.action_time_mlp_out(functional.silu(tokens))
        with _lean(both, self._rotate), ExitStack() as done_already:
            for pair in _cross_projections(both).values():
                for projection in pair:
                    done_already.enter_context(patch.object(projection, "forward", lambda x: x))
            (_, tokens), _ = both.forward(self.mask, self.places, cache, [None, tokens], True)
        return (model.action_out_proj(tokens.float()),)


def for_expert(both: Any, cache: Any) -> tuple[Tensor, ...]:
    """LeRobot projects these for cross-attention in every denoising step. Once is enough."""
    memory, projections = [], _cross_projections(both)
    for index, layer in enumerate(cache.layers):
        for which, heads in enumerate((layer.keys, layer.values)):
            if index in projections:
                project, tokens = projections[index][which], heads.transpose(1, 2)
                flat = project(tokens.flatten(2).to(project.weight.dtype))
                heads = flat.view(tokens.shape).transpose(1, 2)
            memory.append(heads)
    return tuple(memory)


def _cross_projections(both: Any) -> dict[int, tuple[Any, Any]]:
    layers = both.get_model_layers([both.get_vlm_model().text_model, both.lm_expert])[1]
    every = both.self_attn_every_n_layers
    return {
        index: (layer.self_attn.k_proj, layer.self_attn.v_proj)
        for index, layer in enumerate(layers)
        if layer and "cross" in both.attention_mode and (every <= 0 or index % every)
    }


@contextmanager
def _lean(both: Any, rotate: "_Rotation") -> Iterator[None]:
    with (
        patch.object(smolvlm_with_expert, "apply_rope", rotate),
        patch.object(both, "get_attention_interface", lambda: _attend),
    ):
        yield


class _Cache:
    """What LeRobot uses of a `DynamicCache`, which would start by copying from the host."""

    def __init__(self) -> None:
        self.layers: list[SimpleNamespace] = []

    def update(self, keys: Tensor, values: Tensor, index: int) -> tuple[Tensor, Tensor]:
        if index < len(self.layers):
            prefix = self.layers[index]
            return torch.cat([prefix.keys, keys], dim=2), torch.cat([prefix.values, values], dim=2)
        self.layers.append(SimpleNamespace(keys=keys, values=values))
        return keys, values


class _Rotation:
    """LeRobot's rotary embedding with its angles worked out once."""

    def __init__(self, both: Any, places: Tensor) -> None:
        self._places, self._half = places, both.config.text_config.head_dim // 2
        unit = (torch.arange(2 * self._half, device=places.device) < self._half).float()
        self._tables = []
        for at in (places, places - places.min()):  # cross-attention counts from 0
            turned = smolvlm_with_expert.apply_rope(unit.repeat(1, at.shape[1], 1, 1), at)
            cos, sin = turned.split(self._half, dim=-1)
            self._tables.append((torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)))

    def __call__(self, heads: Tensor, places: Tensor) -> Tensor:
        cos, sin = self._tables[places is not self._places]
        swapped = torch.cat(heads.split(self._half, dim=-1)[::-1], dim=-1)
        return (heads * cos + swapped * sin).to(heads.dtype)


def _attend(
    mask: Tensor, _batch: int, _width: int, query: Tensor, key: Tensor, value: Tensor
) -> Tensor:
    """Heads that share their keys are stacked as one long head, which saves copying the keys."""
    (_, length, heads, width), groups = map(int, query.shape), int(key.shape[2])
    stacked = query.transpose(1, 2).reshape(1, groups, -1, width)
    key, value = (each.transpose(1, 2).to(query.dtype) for each in (key, value))
    mask = mask.repeat(1, heads // groups, 1)[:, None]
    mixed = functional.scaled_dot_product_attention(stacked, key, value, mask)
    return mixed.reshape(1, heads, length, width).transpose(1, 2).flatten(2)
